"""A command's output within a cap: all at once, a page at a time, or as it comes."""

from collections.abc import Callable

from ullage_daemon import cuts
from ullage_daemon.processes.output import OutputView

_GAP_NOTE_BYTES = 110
# More than anyone can read between two updates of a card.
_LIVE_MAX_BYTES = 32_768


def head_and_tail(view: OutputView, start: int, max_bytes: int, number: int) -> tuple[str, bool]:
    """The output from `start` on, with its middle left out if need be, and whether it was."""
    first, opening = view.read(start, max_bytes + 1)
    text, used = cuts.head(opening, max_bytes)
    if first == start and start + used == view.size:
        return text, False
    # Errors and summaries come last, so the end gets more of the room.
    room = max(max_bytes - _GAP_NOTE_BYTES, 0)
    head, used = cuts.head(opening if first == start else b"", room // 3)
    closing, closing_used = tail(view, start + used, room - len(head.encode()))
    note = (
        f"[truncated: true. {view.size - closing_used - start - used:,} bytes omitted: "
        f"read_terminal id={number}, offset={start + used}]"
    )
    return f"{ending_line(head)}{note}\n{closing}", True


def tail(view: OutputView, start: int, max_bytes: int) -> tuple[str, int]:
    """The end of the output from `start` on, and how many of its bytes that is."""
    start = max(start, view.size - max_bytes - 1)
    return cuts.tail(view.read(start, view.size - start)[1], max_bytes)


def page(view: OutputView, offset: int, max_bytes: int, number: int) -> tuple[str, int, bool]:
    """The output from `offset` on, where that page ends, and whether there is more."""
    start, data = view.read(offset, max_bytes + 1)
    lost = f"[{start - offset:,} bytes were not kept]\n" if start > offset else ""
    text, used = cuts.head(data, max(max_bytes - len(lost), 0))
    if start + used >= view.size:
        return lost + text, start + used, False
    text, used = cuts.head(data, max(max_bytes - len(lost) - _GAP_NOTE_BYTES // 2 - 15, 0))
    note = f"[truncated: true. Next: id={number}, offset={start + used}]"
    return f"{lost}{text}\n{note}", start + used, True


def ending_line(text: str) -> str:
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
