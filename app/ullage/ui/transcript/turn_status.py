"""The line under a turn: what a running turn waits for, or a finished turn's footer."""

import math
import time
from collections.abc import Callable

from PySide6.QtCore import QRectF, Qt, QTimer
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from ullage.domain.events import Outcome, TurnEnd
from ullage.domain.live import Retrying
from ullage.domain.window import Occupancy
from ullage.ui.theme.icons import ICON_PX
from ullage.ui.theme.tokens import M, S, colors
from ullage.ui.transcript.commands import TranscriptActions
from ullage.ui.transcript.controls import CopyButton, IconButton
from ullage.ui.transcript.row import TranscriptRow
from ullage.ui.widgets import Button, ElidedLabel, Label, add_parts, row
from ullage.usage.labels import turn_label


class ActivityRow(TranscriptRow):
    gap = M

    def __init__(self, stop: Callable[[], None]) -> None:
        self.stop = stop
        self._retry_at_s: float | None = None
        self.set_text("Working…")

    def set_text(self, text: str) -> None:
        self._text, self._retry_at_s, self.stale = text, None, True

    def count_down(self, retry: Retrying) -> None:
        self.set_text(f"{retry.reason} Retry {retry.attempt} of {retry.max_attempts}")
        self._retry_at_s = time.monotonic() + retry.delay_s

    @property
    def is_retrying(self) -> bool:
        return self._retry_at_s is not None

    def text(self) -> str:
        if self._retry_at_s is None:
            return self._text
        left_s = math.ceil(self._retry_at_s - time.monotonic())
        return f"{self._text} in {left_s} s." if left_s > 0 else f"{self._text}…"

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


class TurnFooter(TranscriptRow):
    gap = S

    def __init__(self, end: TurnEnd, seq: int, turn: int, commands: TranscriptActions) -> None:
        self.end, self.seq, self.turn, self.commands = end, seq, turn, commands
        self.label, self.is_undone = "", False
        self.answer, self.answer_seq = "", 0

    def set_occupancy(self, occupancy: Occupancy) -> None:
        self.label, self.stale = turn_label(occupancy), True

    def set_answer(self, answer: tuple[int, str]) -> None:
        (self.answer_seq, self.answer), self.stale = answer, True

    def set_undone(self, is_undone: bool) -> None:
        self.is_undone, self.stale = is_undone, True

    def create(self) -> QWidget:
        return _FooterLine(self)

    def fill(self, widget: QWidget) -> None:
        assert isinstance(widget, _FooterLine)
        widget.refresh()


class _FooterLine(QWidget):
    def __init__(self, footer: TurnFooter) -> None:
        super().__init__()
        self._footer = footer
        commands, rewinding = footer.commands, footer.commands.rewinding
        self._label, self._undo = ElidedLabel(kind="caption"), None
        self._fork, retry = IconButton("Fork from here", "fork"), IconButton("Retry…", "retry")
        self._copy = CopyButton(lambda: footer.answer, "Copy the reply")
        self._fork.clicked.connect(lambda: rewinding.fork(footer.answer_seq))
        retry.clicked.connect(lambda: rewinding.retry(footer.seq, retry))
        layout = row(self._label, None, spacing=0)
        if footer.end.changed_files:
            review, self._undo = Button("Review", "quiet", icon="changes"), Button(kind="quiet")
            review.clicked.connect(lambda: commands.state.changes_wanted.emit(footer.turn))
            self._undo.clicked.connect(lambda: commands.undo(footer.turn, footer.is_undone))
            add_parts(layout, [review, self._undo])
        add_parts(layout, [retry, self._fork, self._copy])
        self.setLayout(layout)

    def refresh(self) -> None:
        footer = self._footer
        stopped = "Stopped" if footer.end.outcome is Outcome.CANCELLED else ""
        self._label.setText("  ·  ".join(filter(None, [stopped, footer.label])))
        if self._undo:
            self._undo.present(*(("Redo", "redo") if footer.is_undone else ("Undo", "undo")))
        for button in (self._fork, self._copy):
            button.setVisible(bool(footer.answer))
