"""How much of a file the model has seen, which decides whether it may replace that file.

Conversations store these records, so the names of their fields are part of the stored format.
"""

from ullage_daemon.protocol.records import record


@record
class SeenFile:
    path: str
    """The resolved path."""
    digest: str
    """Names the version of the file that was seen."""
    unread: tuple[tuple[int, int], ...] = ()
    """The byte ranges of its text that the model has not been shown, in order."""

    def after(self, earlier: "SeenFile | None") -> "SeenFile":
        """Combine this record with an earlier one, unless that was of another version."""
        if earlier is None or earlier.digest != self.digest:
            return self
        overlaps = (
            (max(start, other_start), min(end, other_end))
            for start, end in self.unread
            for other_start, other_end in earlier.unread
        )
        unread = tuple((start, end) for start, end in overlaps if start < end)
        return SeenFile(self.path, self.digest, unread)
