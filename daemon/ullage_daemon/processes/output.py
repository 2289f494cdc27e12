"""A command's output as plain text in UTF-8, and the parts of it that fit in an answer.

What is final goes to a spool, which keeps its start and end in memory and its latest part on disk.
What may still be redrawn is on the screen.
"""

import contextlib
import tempfile
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import IO

from ullage_daemon import limits, truncation
from ullage_daemon.processes.screen import Screen
from ullage_daemon.protocol.records import record

# A prompt or a progress line is given again with what was added to it. Longer lines are data.
_REPEATED_MAX_BYTES = 1000
# A spool keeps this much of each end in memory, so that a result never needs the disk.
_EDGE_BYTES = 2 * limits.TERMINAL_MAX_BYTES
_GAP_NOTE_BYTES = 110
# More than anyone can read between two updates of a card.
_LIVE_MAX_BYTES = 32_768


class Spool:
    """A stream of any length, with a nameless ring file. Offsets count from its first byte."""

    def __init__(self, max_bytes: int = limits.SPOOL_MAX_BYTES) -> None:
        self.size = 0
        self._max_bytes = max_bytes
        self._lock = threading.Lock()
        self._start = b""
        self._end = bytearray()
        self._file: IO[bytes] | None = None
        self._disk_failed = False

    def write(self, chunk: bytes) -> None:
        with self._lock:
            if self.size + len(chunk) > _EDGE_BYTES and not self._disk_failed:
                try:
                    self._store(chunk)
                except OSError:
                    self._drop_file()
            self._start += chunk[: _EDGE_BYTES - len(self._start)]
            self._end += chunk
            del self._end[:-_EDGE_BYTES]
            self.size += len(chunk)

    def read(self, offset: int, count: int) -> tuple[int, bytes]:
        """Up to `count` bytes and where they start, which is later if `offset` was not kept."""
        with self._lock:
            oldest = self.size - (self._max_bytes if self._file else len(self._end))
            if offset < min(oldest, len(self._start)):
                return offset, self._start[offset : offset + count]
            offset = max(offset, oldest)
            count = min(count, self.size - offset)
            if (inside := offset - (self.size - len(self._end))) >= 0:
                return offset, bytes(self._end[inside : inside + count])
            assert self._file is not None
            self._file.seek(offset % self._max_bytes)
            data = self._file.read(count)
            self._file.seek(0)
            return offset, data + self._file.read(count - len(data))

    def close(self) -> None:
        with self._lock:
            self._drop_file()

    def _store(self, chunk: bytes) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the spool
            self._file.write(self._start)
        at = self.size % self._max_bytes
        self._file.seek(at)
        self._file.write(chunk[: self._max_bytes - at])
        self._file.seek(0)
        self._file.write(chunk[self._max_bytes - at :])
        self._file.flush()

    def _drop_file(self) -> None:
        if self._file:
            with contextlib.suppress(OSError):
                self._file.close()
        self._file, self._disk_failed = None, True


@record
class OutputView:
    """The output as it stood at one moment. Later output and redraws leave a view as it is."""

    spool: Spool
    final_bytes: int = 0
    screen: bytes = b""

    @property
    def size(self) -> int:
        return self.final_bytes + len(self.screen)

    def read(self, offset: int, count: int) -> tuple[int, bytes]:
        """Up to `count` bytes and where they start, which is later if `offset` was not kept."""
        data = b""
        if offset < self.final_bytes:
            offset, data = self.spool.read(offset, count)
            offset = min(offset, self.final_bytes)
            data = data[: self.final_bytes - offset]
        if (at := offset + len(data) - self.final_bytes) >= 0:
            data += self.screen[at : at + count - len(data)]
        return offset, data

    def ending(self, count: int) -> str:
        return self.read(max(0, self.size - count), count)[1].decode(errors="replace")

    def up_to(self, offset: int) -> "OutputView":
        screen = self.screen[: max(0, offset - self.final_bytes)]
        return replace(self, final_bytes=min(offset, self.final_bytes), screen=screen)

    def first_change(self, earlier: "OutputView") -> int:
        """The offset of the first byte that was added or redrawn since then, or else the size."""
        start, now = self.read(earlier.final_bytes, len(earlier.screen))
        if start != earlier.final_bytes or now == earlier.screen:
            return earlier.size
        pairs = enumerate(zip(now, earlier.screen, strict=False))
        return start + next((at for at, (new, old) in pairs if new != old), len(now))

    def first_changed_line(self, earlier: "OutputView") -> int:
        """As `first_change`, but from the start of that line."""
        change = self.first_change(earlier)
        start = earlier.final_bytes + earlier.up_to(change).screen.rfind(b"\n") + 1
        return start if change < self.size and change - start <= _REPEATED_MAX_BYTES else change


class Output:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._screen = Screen()
        self._spool = Spool()
        self.nothing = OutputView(self._spool)
        """The view from before anything was printed."""

    def write(self, chunk: bytes) -> bytes:
        """Add output, and return what a terminal would send back to the program."""
        with self._lock:
            self._spool.write(self._screen.feed(chunk).encode())
            return self._screen.take_answers().encode()

    def end(self) -> None:
        with self._lock:
            self._spool.write(self._screen.close().encode())

    def view(self) -> OutputView:
        with self._lock:
            return OutputView(self._spool, self._spool.size, self._screen.text().encode())

    def discard(self) -> None:
        """Free the part that is on disk."""
        self._spool.close()


def head_and_tail(view: OutputView, start: int, max_bytes: int, number: int) -> tuple[str, bool]:
    """The output from `start` on, with its middle left out if need be, and whether it was."""
    first, opening = view.read(start, max_bytes + 1)
    text, used = truncation.head(opening, max_bytes)
    if first == start and start + used == view.size:
        return text, False
    # Errors and summaries come last, so the end gets more of the room.
    room = max(max_bytes - _GAP_NOTE_BYTES, 0)
    head, used = truncation.head(opening if first == start else b"", room // 3)
    closing, closing_used = tail(view, start + used, room - len(head.encode()))
    note = (
        f"[truncated: true. {view.size - closing_used - start - used:,} bytes omitted: "
        f"read_terminal id={number}, offset={start + used}]"
    )
    return f"{with_final_newline(head)}{note}\n{closing}", True


def tail(view: OutputView, start: int, max_bytes: int) -> tuple[str, int]:
    """The end of the output from `start` on, and how many of its bytes that is."""
    start = max(start, view.size - max_bytes - 1)
    return truncation.tail(view.read(start, view.size - start)[1], max_bytes)


def page(view: OutputView, offset: int, max_bytes: int, number: int) -> tuple[str, int, bool]:
    """The output from `offset` on, where that page ends, and whether there is more."""
    start, data = view.read(offset, max_bytes + 1)
    lost = f"[{start - offset:,} bytes were not kept]\n" if start > offset else ""
    text, used = truncation.head(data, max(max_bytes - len(lost), 0))
    if start + used >= view.size:
        return lost + text, start + used, False
    text, used = truncation.head(data, max(max_bytes - len(lost) - _GAP_NOTE_BYTES // 2 - 15, 0))
    note = f"[truncated: true. Next: id={number}, offset={start + used}]"
    return f"{lost}{text}\n{note}", start + used, True


def with_final_newline(text: str) -> str:
    return text if not text or text.endswith("\n") else text + "\n"


class LiveOutput:
    """Passes on what is new in a command's output, and skips ahead when the command floods it.

    What has been passed on can't be taken back, so a line that was redrawn is passed on again.
    """

    def __init__(self, shown: OutputView, show: Callable[[str], None]) -> None:
        self._shown = shown
        self._show = show
        self._is_in_line = False

    def update(self, view: OutputView) -> None:
        start, opening = view.first_change(self._shown), ""
        if start < self._shown.size:
            start, opening = view.first_changed_line(self._shown), "\n" * self._is_in_line
        self._shown = view
        text, used = tail(view, start, _LIVE_MAX_BYTES)
        if skipped := view.size - start - used:
            opening = f"\n[{skipped:,} bytes skipped]\n"
        if text := opening + text:
            self._is_in_line = not text.endswith("\n")
            self._show(text)
