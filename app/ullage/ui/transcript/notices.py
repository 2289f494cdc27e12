"""What the app itself has to say: notices and errors."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QMargins, QRectF
from PySide6.QtGui import QFont, QPainter

from ullage.domain.events import Failure
from ullage.ui.theme.icons import ICON_PX, paint_icon
from ullage.ui.theme.tokens import M, S, colors, font
from ullage.ui.transcript.listings import listing
from ullage.ui.transcript.row import ButtonRow, Panel, TranscriptRow
from ullage.ui.transcript.text_row import TextRow, TextWidget

_TEXT_LEFT = M + ICON_PX + S
WARNING = Panel("warning_soft", "warning_soft")
_ERROR = Panel("danger_soft", "danger_soft")


class NoticeItem(TextRow):
    """A sentence or two beside an icon. It is an item of one row."""

    gap, line_spacing = M, 3

    def __init__(self, text: str, icon: str, icon_color: str, panel: Panel | None = None) -> None:
        super().__init__(text)
        self._icon, self._icon_color, self.panel = icon, icon_color, panel
        self.color = "text" if panel else "muted"
        self.padding = (
            QMargins(_TEXT_LEFT, M, M, M - 1) if panel else QMargins(ICON_PX + S, 0, 0, 0)
        )

    def font(self) -> QFont:
        return font()

    def decorate(self, painter: QPainter, widget: TextWidget) -> None:
        box = QRectF(self.padding.left() - ICON_PX - S, self.padding.top(), ICON_PX, ICON_PX)
        paint_icon(painter, self._icon, getattr(colors(), self._icon_color), box)

    def rows(self) -> Sequence[TranscriptRow]:
        return [self]


def warning(message: str) -> NoticeItem:
    return NoticeItem(message, "warning", "warning", WARNING)


def quotation(text: str, panel: Panel) -> Sequence[TranscriptRow]:
    """Another program's own words, under a remark."""
    rows = listing(text, panel)
    for index, each in enumerate(rows):
        each.color = "muted"
        each.padding = QMargins(_TEXT_LEFT, 0, M, M if index == len(rows) - 1 else 0)
    return rows


class ErrorCard:
    """What to do about a failure, then the provider's own words, then a way to try again."""

    def __init__(self, failure: Failure, try_again: Callable[[], None]) -> None:
        self.can_retry, self.detail = False, failure.detail
        self._rows = [
            NoticeItem(failure.message, "warning", "danger", _ERROR),
            *quotation(failure.detail, _ERROR),
        ]
        self._button = ButtonRow(
            "Try again", "retry", try_again, _ERROR, QMargins(_TEXT_LEFT, 0, M, M)
        )

    def rows(self) -> Sequence[TranscriptRow]:
        return [*self._rows, self._button] if self.can_retry else self._rows


class CommandReply:
    """What a slash command answered. It is not stored."""

    def __init__(self, command: str, reply: str) -> None:
        self._rows = listing(f"{command}\n{reply}", Panel("sunken", "border"))
        self._rows[0].gap = M

    def rows(self) -> Sequence[TranscriptRow]:
        return self._rows
