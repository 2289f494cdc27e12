"""A turn that a limit has paused, and the ways to go on."""

import time
from collections.abc import Sequence
from typing import Protocol

from PySide6.QtCore import QTimer
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QCheckBox, QWidget

from ullage.domain.events import Paused
from ullage.ui.theme.icons import ICON_PX
from ullage.ui.theme.tokens import M, S
from ullage.ui.transcript.notices import WARNING, NoticeItem, quotation
from ullage.ui.transcript.row import TranscriptRow, WidgetRow
from ullage.ui.widgets import Button, Label, column, row
from ullage.ui.wording import duration

_HOUR_S = 3600


class ResumeActions(Protocol):
    @property
    def resumes_by_itself(self) -> bool: ...
    def set_resumes_by_itself(self, is_on: bool) -> None: ...
    def try_again(self) -> None: ...
    def edit_budget(self, key: str | None) -> None: ...
    def go_on_unpriced(self) -> None: ...


class PauseCard:
    def __init__(
        self, pause: Paused, detail: str, resumer: ResumeActions, *, is_repeat: bool
    ) -> None:
        self.can_retry = False
        message = NoticeItem(
            "It can't go on yet. " * is_repeat + pause.message, "pause", "warning", WARNING
        )
        self._rows = [message, *quotation(detail, WARNING)]
        self._choices = WidgetRow(lambda: _PauseButtons(pause, resumer), 0, WARNING)

    def rows(self) -> Sequence[TranscriptRow]:
        return [*self._rows, self._choices] if self.can_retry else self._rows


class _PauseButtons(QWidget):
    def __init__(self, pause: Paused, resumer: ResumeActions) -> None:
        super().__init__()
        resume = Button("Resume", "primary" if pause.cause in ("quota", "stuck") else "normal")
        resume.clicked.connect(resumer.try_again)
        buttons = row(resume, None)
        layout = column(buttons, spacing=M)
        if pause.cause == "budget":
            raise_limit = Button("Raise the limit…", "primary")
            raise_limit.clicked.connect(lambda: resumer.edit_budget(pause.setting))
            buttons.insertWidget(0, raise_limit)
        elif pause.cause == "no_price":
            go_on = Button("Go on without a price", "primary")
            go_on.clicked.connect(resumer.go_on_unpriced)
            buttons.insertWidget(0, go_on)
        elif pause.frees_at_s is not None:
            switch = QCheckBox("Resume by itself when a quota is renewed")
            switch.setChecked(resumer.resumes_by_itself)
            switch.toggled.connect(resumer.set_resumes_by_itself)
            layout.addWidget(switch)
        if pause.frees_at_s is not None:
            buttons.addWidget(_Countdown(pause.frees_at_s))
        layout.setContentsMargins(M + ICON_PX + S, 0, M, M)
        self.setLayout(layout)


class _Countdown(Label):
    """It ticks only while it is in sight, and no faster than its text changes."""

    def __init__(self, until_s: float) -> None:
        super().__init__(kind="muted")
        self._until_s = until_s
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._tick)

    def showEvent(self, event: QShowEvent) -> None:
        self._tick()

    def hideEvent(self, event: QHideEvent) -> None:
        self._timer.stop()

    def _tick(self) -> None:
        left_s = self._until_s - time.time()
        self.setText(f"Frees in {duration(left_s)}" if left_s > 0 else "The wait is over")
        if left_s > 0:
            self._timer.start(20_000 if left_s > _HOUR_S + 20 else 1000)
