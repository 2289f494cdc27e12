"""The transcript's base types: items, their rows, search highlights and context status."""

import asyncio
from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import NamedTuple, Protocol, TypeVar

from PySide6.QtCore import QMargins
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QFrame, QWidget

from ullage.context.state import Context
from ullage.ui.theme.tokens import RADIUS, colors
from ullage.ui.transcript.links import FileReference
from ullage.ui.widgets import Button, holder, row
from ullage_daemon.protocol.records import record

T = TypeVar("T")


@record
class Panel:
    """A rounded background, in the theme's colours of these names.

    Rows with the same panel and no gap between them share one.
    """

    fill: str
    border: str
    radius: int = RADIUS


class TranscriptRow:
    """One strip of the transcript. It has a widget only while it is on screen."""

    gap = 0
    """The space above the row, in pixels."""
    indent = 0
    panel: Panel | None = None
    height = 32
    """The row's height, which is an estimate until it has been on screen."""
    stale = False
    """Set this after a change, and the view will call `fill` and measure it again."""

    def create(self) -> QWidget:
        raise NotImplementedError

    def fill(self, widget: QWidget) -> None:
        """Make a widget from `create` show the row as it is now."""

    def rows(self) -> "Sequence[TranscriptRow]":
        """A row can stand as an item by itself."""
        return [self]

    def findable(self) -> str:
        """Return the row's text that Find looks through."""
        return ""

    def left(self, column_width: int) -> int:
        """Return how far from the column's left edge the row starts."""
        return min(self.indent, column_width // 2)


class WidgetRow(TranscriptRow):
    """A row that never changes, or whose widget keeps itself up to date."""

    def __init__(self, create: Callable[[], QWidget], gap: int, panel: Panel | None = None) -> None:
        self._create, self.gap, self.panel = create, gap, panel

    def create(self) -> QWidget:
        return self._create()


def rule() -> QWidget:
    line = QFrame()
    line.setObjectName("transcript_rule")
    return holder(row(line))


def button_row(
    text: str, icon: str, press: Callable[[], None], panel: Panel, padding: QMargins
) -> TranscriptRow:
    """Return a row with one button, for the foot of a panel."""

    def create() -> QWidget:
        button = Button(text, icon=icon)
        button.clicked.connect(lambda: press())
        widget = holder(row(button, None))
        widget.setContentsMargins(padding)
        return widget

    return WidgetRow(create, 0, panel)


class TranscriptItem(Protocol):
    """One thing that happened, such as a message or a tool call."""

    def rows(self) -> Sequence[TranscriptRow]:
        """Return the item's rows, at each redraw. An unchanged row must be the same object."""


async def all_rows(rows: Callable[[], Sequence[T]]) -> Sequence[T]:
    """Call `rows` until it stops growing, since a huge reply is parsed a slice at each call."""
    count = -1
    while len(result := rows()) != count:
        count = len(result)
        await asyncio.sleep(0)
    return result


class ItemHost(Protocol):
    """What an item can ask of the transcript that it is in."""

    def redraw(self) -> None:
        """Show the rows as they are now, soon."""

    def unfold(self) -> None:
        """Redraw now, keeping what is on screen in place, because the user opened something."""

    def open_file(self, file: FileReference) -> None: ...


class SearchHighlight(NamedTuple):
    text: str = ""
    current: int | None = None
    """Which of the row's matches the user is at."""

    def is_current(self, index: int, matches: int) -> bool:
        return self.current is not None and index == min(self.current, matches - 1)


def match_colors(*, is_current: bool) -> tuple[QColor, QColor]:
    """Return the background colour and the text colour of a match."""
    fill = QColor(colors().accent)
    fill.setAlphaF(1 if is_current else 0.28)
    return fill, QColor(colors().on_accent if is_current else colors().text)


class ContextStatus(StrEnum):
    """How the model sees a message, if not as written. Each value is shown to the user."""

    PINNED = "pinned"
    LEFT_OUT = "left out of the context"
    FOLDED = "folded"
    SUMMARISED = "summarised"


def context_status_of(context: Context, seq: int) -> ContextStatus | None:
    if seq in context.pinned:
        return ContextStatus.PINNED
    if (block := context.block_at(seq)) is None:
        is_covered = context.compaction and seq <= context.compaction.span.through_seq
        return ContextStatus.SUMMARISED if is_covered else None
    if seq in context.left_out:
        return ContextStatus.LEFT_OUT
    return None if block.is_whole(seq) else ContextStatus.FOLDED


class Markable:
    """An item that the model is sent, which the user can pin or leave out."""

    seq: int | None = None
    """The `seq` of the item's entry, or None until it is stored."""
    context_status: ContextStatus | None = None

    def set_context_status(self, context_status: ContextStatus | None) -> None:
        self.context_status = context_status
