"""The messages that wait for the turn to end, and the buttons that choose when one is sent."""

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from ullage.domain.errors import UllageError
from ullage.ui.app_state import AppState
from ullage.ui.composer.composer import Composer
from ullage.ui.composer.line_card import LineCard
from ullage.ui.composer.notes import glimpse
from ullage.ui.widgets import Button, Icon, Label, Part, row
from ullage.ui.wording import count

if TYPE_CHECKING:
    from ullage.agent.api import Conversation
    from ullage.domain.conversations import QueuedMessage


class QueueList(LineCard):
    def __init__(self, state: AppState) -> None:
        super().__init__("Queued messages")
        self._state = state
        self._shown: tuple[QueuedMessage, ...] = ()
        state.watch(self._refresh, state.queue_changed)

    def _refresh(self) -> None:
        conversation = self._state.conversation
        items = conversation.queue.items if conversation else ()
        if conversation and (items or self._shown):
            self._shown = items
            self.present([self._line(conversation, item) for item in items])
            if problems := [item.problem for item in items if item.problem]:
                self._state.tasks.failed.emit(UllageError("not_sent", problems[0]))

    def _line(self, conversation: "Conversation", item: "QueuedMessage") -> list[Part]:
        text = glimpse(item.message.gist)
        attached = len(item.message.attachments)
        parts: list[Part] = [
            Icon("pause", "warning") if item.is_held else Icon("queue", "accent"),
            Label("Not sent:" if item.is_held else "After this turn:", "caption"),
            text,
            *([Label(f"+ {count(attached, 'attachment')}", "caption")] if attached else []),
            None,
        ]
        actions = [
            ("Send", "arrow-up", lambda: conversation.queue.release(item.id)),
            ("Edit", "edit", lambda: self._edit(conversation, item)),
            ("Remove", "close", lambda: conversation.queue.remove(item.id)),
        ]
        buttons = []
        for name, icon, act in actions[not item.is_held :]:
            buttons.append(button := Button(name * (name == "Send"), "quiet", icon=icon))
            button.setAccessibleName(f"{name} the queued message: {text.text()}")
            button.setToolTip(name)
            button.clicked.connect(act)
        return [*parts, row(*buttons, spacing=0)]

    def _edit(self, conversation: "Conversation", item: "QueuedMessage") -> None:
        if conversation.queue.remove(item.id):
            self._state.quoted.emit(item.message)


class SendChoices(QWidget):
    """Shown during a turn, when the send button has become Stop."""

    def __init__(self, state: AppState, composer: Composer) -> None:
        super().__init__()
        self._state, self._composer = state, composer
        steer = Button("Steer now", "quiet", icon="arrow-up")
        steer.setToolTip("The model gets it at its next step (Enter)")
        steer.clicked.connect(lambda: composer.send(False))
        queue = Button("Queue for after the turn", "quiet", icon="queue")
        queue.setToolTip("It gets a turn of its own, once this one ends well (Alt+Enter)")
        queue.clicked.connect(lambda: composer.send(True))
        self.setLayout(row(queue, steer, spacing=0))
        state.watch(self._refresh, state.status_changed, composer.changed)
        self.hide()

    def _refresh(self) -> None:
        self.setVisible(self._state.is_busy and not self._composer.is_empty)
