"""Two offers of one line each: to approve a plan, and to leave a sub-agent's conversation."""

from collections.abc import Callable

from ullage.ui.app_state import AppState
from ullage.ui.conversations import open_conversation
from ullage.ui.theme.tokens import M, S
from ullage.ui.widgets import Button, Card, Label, row


class _Bar(Card):
    def __init__(self, state: AppState, button: Button, act: Callable[[], None]) -> None:
        self._message = Label(kind="muted", wrap=True)
        parts = row(self._message, button)
        parts.setStretch(0, 1)
        super().__init__(parts)
        self.body.setContentsMargins(M, S, S, S)
        self._state = state
        button.clicked.connect(lambda: act())
        self.hide()

    def _say(self, text: str) -> None:
        self._message.setText(text)
        self.setVisible(bool(text))


class PlanApproval(_Bar):
    def __init__(self, state: AppState) -> None:
        super().__init__(state, Button("Approve and start", "primary"), self._approve)
        state.watch(self._refresh, state.plan_changed, state.status_changed, state.mode_changed)

    def _refresh(self) -> None:
        conversation, text = self._state.conversation, ""
        if conversation and conversation.awaits_approval and not self._state.is_busy:
            text = f"Start on this plan in {conversation.working_mode} mode, or say what to change."
        self._say(text)

    def _approve(self) -> None:
        if conversation := self._state.conversation:
            self.hide()
            self._state.tasks.spawn(conversation.approve_plan())


class SubAgentBar(_Bar):
    def __init__(self, state: AppState) -> None:
        super().__init__(state, Button("Back to the conversation"), self._go_back)
        state.watch(self._refresh, state.status_changed)

    @property
    def _parent_id(self) -> str | None:
        return self._state.conversation.parent_id if self._state.conversation else None

    def _refresh(self) -> None:
        if not (parent_id := self._parent_id):
            self._say("")
        elif self._state.status_of(parent_id) == "waiting":
            self._say("This is a sub-agent's work. A question waits for you in its conversation.")
        else:
            self._say("This is a sub-agent's work. Only its last message goes back.")

    def _go_back(self) -> None:
        if parent_id := self._parent_id:
            self._state.tasks.spawn(open_conversation(self._state, parent_id))
