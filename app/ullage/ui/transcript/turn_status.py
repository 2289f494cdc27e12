"""The line under a turn: what a running turn waits for, or a finished turn's footer."""

import math
import time
from collections.abc import Callable, Sequence

from PySide6.QtCore import QRectF, Qt, QTimer
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from ullage.domain.events import Outcome, TurnEnd
from ullage.domain.live import Retrying
from ullage.ui.theme.icons import ICON_PX
from ullage.ui.theme.tokens import M, S, colors
from ullage.ui.transcript.changed_files import ChangedFiles
from ullage.ui.transcript.commands import TranscriptActions
from ullage.ui.transcript.controls import CopyButton
from ullage.ui.transcript.row import TranscriptRow
from ullage.ui.transcript.turn_facts import TurnFacts
from ullage.ui.widgets import Button, ElidedLabel, Label, icon_button, row
from ullage.ui.wording import duration
from ullage.usage.labels import cost_label, turn_label

_SEPARATOR = "  ·  "


def _cost(turn: TurnFacts) -> str:
    if turn.is_spend_partial or not turn.spend.requests:
        return ""
    label = cost_label(turn.spend)
    return "cost unknown" if label == "unknown" else label


class ActivityRow(TranscriptRow):
    gap = M

    def __init__(self, stop: Callable[[], None]) -> None:
        self.stop = stop
        self.turn: TurnFacts | None = None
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

    def progress(self) -> str:
        """The time that the running turn has taken so far, and what it has cost."""
        turn = self.turn
        if turn is None or turn.start is None or turn.end:
            return ""
        elapsed = duration(max(0, math.floor(time.time() - turn.start.at_s)))
        return _SEPARATOR.join(filter(None, [elapsed, _cost(turn)]))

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
        self._progress = Label(kind="caption")
        self._cancel = Button("Cancel")
        self._cancel.clicked.connect(lambda: activity.stop())
        layout = row(self._spinner, self._label, self._progress, self._cancel)
        layout.setStretchFactor(self._label, 1)
        self.setLayout(layout)
        tick = QTimer(self, interval=60)
        tick.timeout.connect(self.refresh)
        tick.start()

    def refresh(self) -> None:
        self._spinner.update()
        self._label.setText(self._activity.text())
        self._progress.setText(self._activity.progress())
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

    def __init__(
        self, end: TurnEnd, seq: int, turn: TurnFacts, commands: TranscriptActions
    ) -> None:
        self.seq, self.turn, self.commands = seq, turn, commands
        self._changes = ChangedFiles(turn, commands) if end.changed_files else None
        self._revision = turn.revision

    def rows(self) -> Sequence[TranscriptRow]:
        if self._revision != self.turn.revision:
            self._revision, self.stale = self.turn.revision, True
        return [*self._changes.rows(), self] if self._changes else [self]

    def label(self) -> str:
        turn, duration_s = self.turn, self.turn.duration_s
        parts = [
            "Stopped" if turn.outcome is Outcome.CANCELLED else "",
            "" if duration_s is None else duration(max(1, duration_s)),
            _cost(turn),
            turn_label(turn.occupancy) if turn.occupancy else "",
        ]
        return _SEPARATOR.join(filter(None, parts))

    def create(self) -> QWidget:
        if self._changes:  # Only the turns that come on screen are compared.
            self._changes.look_up()
        return _FooterLine(self)

    def fill(self, widget: QWidget) -> None:
        assert isinstance(widget, _FooterLine)
        widget.refresh()


class _FooterLine(QWidget):
    def __init__(self, footer: TurnFooter) -> None:
        super().__init__()
        self._footer = footer
        turn, rewinding = footer.turn, footer.commands.rewinding
        self._label = ElidedLabel(kind="caption")
        self._fork, retry = icon_button("fork", "Fork from here"), icon_button("retry", "Retry…")
        self._copy = CopyButton(lambda: turn.answer, "Copy the reply")
        self._fork.clicked.connect(lambda: rewinding.fork(turn.answer_seq))
        retry.clicked.connect(lambda: rewinding.retry(footer.seq, retry))
        self.setLayout(row(self._label, None, retry, self._fork, self._copy, spacing=0))

    def refresh(self) -> None:
        self._label.setText(self._footer.label())
        for button in (self._fork, self._copy):
            button.setVisible(bool(self._footer.turn.answer))
