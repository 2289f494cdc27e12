"""What the transcript is made of: items, which are lists of rows."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from PySide6.QtCore import QMargins
from PySide6.QtWidgets import QWidget

from ullage.ui.theme.tokens import RADIUS
from ullage.ui.transcript.links import FileReference
from ullage.ui.widgets import Button, row

T = TypeVar("T")


@dataclass(frozen=True)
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
    """The space above it."""
    indent = 0
    panel: Panel | None = None
    height = 32
    """An estimate, until it has been on screen."""
    stale = False
    """Set this after a change, and the view will call `fill` and measure it again."""

    def create(self) -> QWidget:
        raise NotImplementedError

    def fill(self, widget: QWidget) -> None:
        """Make a widget from `create` show the row as it is now."""

    def findable(self) -> str:
        """The text in it that Find looks through."""
        return ""

    def left(self, column_width: int) -> int:
        """How far from the column's left edge it starts."""
        return min(self.indent, column_width // 2)


class WidgetRow(TranscriptRow):
    """A row that never changes, or whose widget keeps itself up to date."""

    def __init__(self, create: Callable[[], QWidget], gap: int, panel: Panel | None = None) -> None:
        self._create, self.gap, self.panel = create, gap, panel

    def create(self) -> QWidget:
        return self._create()


class ButtonRow(TranscriptRow):
    """One button, at the foot of a panel."""

    def __init__(
        self, text: str, icon: str, press: Callable[[], None], panel: Panel, padding: QMargins
    ) -> None:
        self._text, self._icon, self._press = text, icon, press
        self.panel, self._padding = panel, padding

    def create(self) -> QWidget:
        button, widget = Button(self._text, icon=self._icon), QWidget()
        button.clicked.connect(lambda: self._press())
        widget.setLayout(row(button, None))
        widget.setContentsMargins(self._padding)
        return widget


class TranscriptItem(Protocol):
    """One thing that happened, such as a message or a tool call."""

    def rows(self) -> Sequence[TranscriptRow]:
        """Asked for at each redraw. An unchanged row must be the same object each time."""


async def whole(rows: Callable[[], Sequence[T]]) -> Sequence[T]:
    """All that `rows` will give. A huge reply has more each time that it is asked."""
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
        """Likewise, but keep what is on screen in place, because the user opened something."""

    def open_file(self, file: FileReference) -> None: ...
