"""The line under a running turn, which says what is being waited for."""

import math
import time
from collections.abc import Callable

from PySide6.QtCore import QRectF, Qt, QTimer
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from ullage.domain.live import Retrying
from ullage.ui.theme.icons import ICON_PX
from ullage.ui.theme.tokens import M, colors
from ullage.ui.transcript.row import TranscriptRow
from ullage.ui.widgets import Button, Label, row


class ActivityRow(TranscriptRow):
    gap = M

    def __init__(self, stop: Callable[[], None]) -> None:
        self.stop = stop
        self._retry_at_s: float | None = None
        self.say("Working…")

    def say(self, text: str) -> None:
        self._text, self._retry_at_s, self.stale = text, None, True

    def count_down(self, retry: Retrying) -> None:
        self.say(f"{retry.reason} Retry {retry.attempt} of {retry.max_attempts}")
        self._retry_at_s = time.monotonic() + retry.delay_s

    @property
    def is_retrying(self) -> bool:
        return self._retry_at_s is not None

    def text(self) -> str:
        if self._retry_at_s is None:
            return self._text
        left_s = math.ceil(self._retry_at_s - time.monotonic())
        return f"{self._text} in {left_s} s." if left_s > 0 else f"{self._text}…"

    def rows(self) -> list[TranscriptRow]:
        return [self]

    def create(self) -> QWidget:
        return _ActivityLine(self)

    def fill(self, widget: QWidget) -> None:
        assert isinstance(widget, _ActivityLine)
        widget.refresh()


class _ActivityLine(QWidget):
    def __init__(self, activity: ActivityRow) -> None:
        super().__init__()
        self._activity = activity
        self._spinner, self._label = _Spinner(), Label(kind="muted", wrap=True)
        self._cancel = Button("Cancel")
        self._cancel.clicked.connect(lambda: activity.stop())
        layout = row(self._spinner, self._label, self._cancel)
        layout.setStretchFactor(self._label, 1)
        self.setLayout(layout)
        tick = QTimer(self, interval=60)
        tick.timeout.connect(self.refresh)
        tick.start()

    def refresh(self) -> None:
        self._spinner.update()
        self._label.setText(self._activity.text())
        self._cancel.setVisible(self._activity.is_retrying)


class _Spinner(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setFixedSize(ICON_PX, ICON_PX)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(colors().accent), 1.8, c=Qt.PenCapStyle.RoundCap))
            degrees = int(time.monotonic() * 300) % 360
            painter.drawArc(QRectF(self.rect()).adjusted(2, 2, -2, -2), -degrees * 16, 260 * 16)
