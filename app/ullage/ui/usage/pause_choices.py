"""What the card of a paused turn offers. Each choice applies to that turn alone."""

import time

from PySide6.QtCore import QMargins, QTimer
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QCheckBox, QWidget

from ullage.agent.api import Conversation
from ullage.domain.events import Paused
from ullage.ui.app_state import AppState
from ullage.ui.remedies import remedy_buttons
from ullage.ui.theme.tokens import M
from ullage.ui.usage.budget_sheet import BudgetSheet
from ullage.ui.usage.stop_conditions import StopConditionsSheet
from ullage.ui.widgets import Button, Label, column, row
from ullage.ui.wording import duration

_HOUR_S = 3600


class PauseChoices(QWidget):
    def __init__(
        self, pause: Paused, state: AppState, conversation: Conversation, padding: QMargins
    ) -> None:
        super().__init__()
        self._pause, self._state, self._conversation = pause, state, conversation
        remedies = {
            "budget": ("Raise the limit…", self._raise_limit),
            "no_price": ("Go on without a price", self._go_on_unpriced),
        }
        buttons = remedy_buttons(pause.cause, state)
        if remedy := remedies.get(pause.cause):
            buttons.insert(0, Button(remedy[0], "primary", on_click=remedy[1]))
        buttons.append(Button("Resume", "normal" if remedy else "primary", on_click=self._resume))
        cancel = Button("Cancel", on_click=lambda: state.tasks.spawn(conversation.dismiss()))
        cancel.setToolTip("End this turn here. What it has done is kept.")
        layout = column(row(*buttons, cancel, None), spacing=M)
        if pause.frees_at_s is not None:
            self._by_itself = QCheckBox("Resume by itself when the wait is over")
            self._by_itself.clicked.connect(self._choose)
            layout.addLayout(column(_Countdown(pause.frees_at_s), self._by_itself))
            state.status_changed.connect(self._show_choice)
            self._show_choice()
        layout.setContentsMargins(padding)
        self.setLayout(layout)

    def _resume(self) -> None:
        self._state.tasks.spawn(self._conversation.retry())

    def _raise_limit(self) -> None:
        if self._pause.setting in ("--max-cost", "--max-tokens"):
            StopConditionsSheet(self, self._state, self._conversation, resumes=True)
        elif agent := self._state.agent:
            BudgetSheet(self, self._state, agent, self._pause.setting, self._conversation)

    def _go_on_unpriced(self) -> None:
        self._conversation.allow_unpriced()
        self._resume()

    def _choose(self, is_wanted: bool) -> None:
        state, conversation = self._state, self._conversation

        async def choose() -> None:
            await conversation.resume_when_freed(is_wanted)
            state.status_changed.emit()  # The box is cleared if there was no pause to resume.

        state.tasks.spawn(choose())

    def _show_choice(self) -> None:
        self._by_itself.setChecked(self._conversation.will_resume)


class _Countdown(Label):
    """A countdown that ticks only while it is visible, and no faster than its text changes."""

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
