"""Decides, from a background command's output, when a call has waited long enough for it."""

import time

from ullage_daemon.processes.output import OutputView
from ullage_daemon.tools.prompts import ends_in_prompt

# A program that has printed a prompt and then nothing for this long is waiting.
_PROMPT_QUIET_S = 0.1
# Without a prompt to go by, an answer is taken to be whole after this long a pause.
_ANSWER_QUIET_S = 1.0
_SEARCH_BYTES = 2**20
_LAST_LINE_BYTES = 1000


class OutputWatch:
    """Follows the output from one view on. A terminal's echo of `typed` is not an answer."""

    def __init__(self, since: OutputView, typed: str = "", sought: str = "") -> None:
        self._since = self._latest = since
        self._typed = typed
        self._sought = sought.encode()
        self._changed_at_s = time.monotonic()
        self._finds_needed = 1 + (typed.count(sought) if sought else 0)

    def update(self, view: OutputView) -> None:
        change = view.first_change(self._latest)
        if change < max(view.size, self._latest.size):
            self._changed_at_s = time.monotonic()
        if self._sought and change < view.size:
            self._search(view, change)
        self._latest = view

    def has_news(self) -> bool:
        return self._latest.first_change(self._since) < self._latest.size

    def has_found(self) -> bool:
        return self._finds_needed <= 0

    def is_at_prompt(self, quiet_s: float = _ANSWER_QUIET_S) -> bool:
        ending = self._latest.ending(_LAST_LINE_BYTES)
        return self._is_quiet(quiet_s) and self.has_news() and ends_in_prompt(ending)

    def is_stuck_in_line(self) -> bool:
        """Whether the typed text stands there, waiting for the Enter that it lacks."""
        line = self._typed.rpartition("\n")[2]
        is_echoed = bool(line) and self._latest.ending(len(line.encode())) == line
        return is_echoed and self._is_quiet(_ANSWER_QUIET_S)

    def has_answered(self) -> bool:
        new_bytes = self._latest.size - self._latest.first_change(self._since)
        is_more_than_echo = new_bytes > len(self._typed.encode()) or not self._typed.endswith("\n")
        return self.is_at_prompt(_PROMPT_QUIET_S) or (
            self.has_news() and is_more_than_echo and self._is_quiet(_ANSWER_QUIET_S)
        )

    def _is_quiet(self, for_s: float) -> bool:
        return time.monotonic() - self._changed_at_s >= for_s

    def _search(self, view: OutputView, offset: int) -> None:
        """Count each place where the text ends at or after `offset`."""
        overlap = len(self._sought) - 1
        while offset < view.size and not self.has_found():
            start, data = view.read(max(0, offset - overlap), _SEARCH_BYTES + overlap)
            self._finds_needed -= data.count(self._sought)
            # Where the spool has a gap, the piece before it may end before `offset`.
            offset = start + len(data) if start + len(data) > offset else offset + overlap + 1
