"""One changed file, read and compared: what to show of it, and what of it can be reverted."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ullage_daemon.errors import RefusedError
from ullage_daemon.limits import CHANGE_MAX_BYTES
from ullage_daemon.protocol.review import DiffOutline
from ullage_daemon.review.pairs import FilePair
from ullage_daemon.review.rows import Diff, Edit, Rows
from ullage_daemon.snapshots import versions
from ullage_daemon.snapshots.plan import ReadCopy, Step, no_copy
from ullage_daemon.snapshots.undo import TooLargeError
from ullage_daemon.snapshots.versions import ABSENT, NO_COPY, Version, try_lstat
from ullage_daemon.tools.textfile import Encoding

_EDITED_SINCE = "This includes later edits, by you or another turn. Those can't be reverted here."
_NOT_TEXT = "It is not text, so there are no lines to show."
_TOO_LARGE = f"It is larger than {CHANGE_MAX_BYTES // 2**20} MB, so its lines are not shown."
_AS_LEFT = "This is the file as the turn left it. It has changed since, so it can't be reverted."


class OutOfDateError(RefusedError):
    def __init__(self) -> None:
        super().__init__("That file has changed since it was shown. Look at it again first.")


class _Text(NamedTuple):
    text: str
    encoding: Encoding


class Comparison:
    def __init__(self, pair: FilePair, copies: ReadCopy) -> None:
        self.pair, self._copies = pair, copies
        self._is_too_large = False
        self._old, self._new = self._text(pair.old), self._text(pair.new)
        self.diff = _diff(self._old, self._new)
        self._rows: Rows | None = None

    def rows(self, opened: list[int]) -> Rows:
        if (rows := self._rows) is None or rows.opened != opened:
            rows = self._rows = Rows(self.diff, opened)
        return rows

    def outline(self, opened: list[int]) -> DiffOutline:
        diff, rows = self.diff, self.rows(opened)
        return DiffOutline(
            unified_rows=rows.count(is_split=False),
            split_rows=rows.count(is_split=True),
            last_number=max(len(diff.old), len(diff.new)),
            notes=self._notes(),
            can_revert=self.can_revert(None),
        )

    def lines(self, *, is_old: bool) -> list[str]:
        return self.diff.old if is_old else self.diff.new

    def can_revert(self, hunk: int | None) -> bool:
        """Whether a revert would take back only the change sets' own edits, and could be undone."""
        pair, numbers = self.pair, range(len(self.diff.hunks))
        if self._uncopied or pair.step.verdict == "unrestorable" or self._is_as_left:
            return False
        if hunk is not None and not (hunk in numbers and self._shares_encoding):
            return False
        if not pair.step.is_entangled:
            return True
        asked = numbers if hunk is None else [hunk]
        return bool(asked) and all(self.diff.edits(each) <= self._own_edits for each in asked)

    def reverting(self, hunk: int | None) -> list[Step]:
        pair = self.pair
        if not self.can_revert(hunk):
            raise RefusedError(f"That was not reverted. {' '.join(self._notes())}")
        if hunk is None or not pair.old.kind == pair.new.kind == "file":
            return [pair.step, *filter(None, [pair.origin])]
        assert self._new
        content = self._new.encoding.encode(self.diff.without(hunk))
        target = pair.new._replace(digest=versions.digest_of(content))
        return [pair.step._replace(target=target, merged=content)]

    @property
    def _uncopied(self) -> str | None:
        sides = (self.pair.old, self.pair.new)
        return next((no_copy(each) for each in sides if each.kind in NO_COPY), None)

    @property
    def _is_as_left(self) -> bool:
        return self.pair.step.is_entangled and self.pair.new != self.pair.step.current

    @property
    def _shares_encoding(self) -> bool:
        sides = zip((self.pair.old, self.pair.new), (self._old, self._new), strict=True)
        return (
            len({text.encoding.name for version, text in sides if text and version != ABSENT}) < 2
        )

    @cached_property
    def _own_edits(self) -> set[Edit]:
        diffs = (_diff(self._text(each.before), self._text(each.after)) for each in self.pair.made)
        return {edit for diff in diffs for at in range(len(diff.hunks)) for edit in diff.edits(at)}

    def _notes(self) -> list[str]:
        step, old, new = self.pair.step, self.pair.old, self.pair.new
        if self._uncopied:
            return [self._uncopied]
        notes = []
        if step.is_entangled:
            notes.append(_AS_LEFT if self._is_as_left else _EDITED_SINCE)
        elif step.verdict != "restore":
            notes.append(step.detail)
        return notes + self._notes_on_content() if old.digest or new.digest else notes

    def _notes_on_content(self) -> list[str]:
        old, new, notes = self.pair.old, self.pair.new, []
        if self.pair.origin and old.digest == new.digest:
            notes.append("It was moved, and its content is the same.")
        elif not (self._old and self._new):
            notes.append(_TOO_LARGE if self._is_too_large else _NOT_TEXT)
        elif ABSENT in (old, new):
            notes += [] if self.diff.hunks else ["It is empty."]
        elif self._old.encoding != self._new.encoding:
            notes.append("Its encoding or its byte order mark changed.")
        if "link" in (old.kind, new.kind):
            notes.append("It is a symbolic link, shown as the path that it leads to.")
        elif ABSENT not in (old, new) and old.mode != new.mode:
            notes.append(f"Its permissions went from {old.mode:o} to {new.mode:o}.")
        return notes

    def _text(self, version: Version) -> _Text | None:
        """Decode a version, or return None unless it is text that encodes to the same bytes."""
        if version.kind in NO_COPY:
            return None
        try:
            content = self._content(version)
        except TooLargeError:
            self._is_too_large = True
            return None
        with suppress(UnicodeError):
            if encoding := Encoding.of(content):
                text = encoding.decode(content)
                return _Text(text, encoding) if encoding.encode(text) == content else None
        return None

    def _content(self, version: Version) -> bytes:
        step = self.pair.step
        if not version.digest:
            return b""
        if version == step.target and step.merged is not None:
            return step.merged
        if version == step.current and (content := _small_content(step.path, version)):
            return content
        try:
            return self._copies(version.digest)
        except TooLargeError:
            raise
        except OSError:
            found, content = versions.read(step.path, try_lstat(step.path))
        if found != version:
            raise OutOfDateError
        if not content and version.digest != versions.digest_of(b""):
            raise TooLargeError
        return content


def _small_content(path: Path, version: Version) -> bytes:
    """Read a file that still is this version, which is quicker than asking undo's store."""
    with suppress(OSError):
        status = try_lstat(path)
        if status and status.st_size <= versions.PIECE_BYTES:
            found, content = versions.read(path, status)
            return content if found == version else b""
    return b""


def _diff(old: _Text | None, new: _Text | None) -> Diff:
    return Diff(old.text, new.text) if old and new else Diff("", "")
