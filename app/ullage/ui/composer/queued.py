"""The cards that list queued messages and background commands, and the Steer and Queue buttons."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QScrollArea, QWidget

from ullage.domain.errors import UllageError
from ullage.ui.app_state import AppState
from ullage.ui.composer.composer import Composer
from ullage.ui.composer.notes import preview_label
from ullage.ui.theme.tokens import SMALL_PX, XS, M, keep_styled, mono_font, scaled
from ullage.ui.widgets import Button, Card, Icon, Label, Part, column, holder, row
from ullage.ui.wording import count

if TYPE_CHECKING:
    from ullage.agent.api import Conversation
    from ullage.domain.conversations import QueuedMessage
    from ullage_daemon.protocol.tools import BackgroundCommand


_LINE_HEIGHT = 28
_VISIBLE_LINES = 3


class LineCard(Card):
    def __init__(self, name: str) -> None:
        self._area = QScrollArea(widgetResizable=True)
        self._area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        super().__init__(self._area, margin=XS)
        self._lines: list[QWidget] = []
        self.setAccessibleName(name)
        keep_styled(self, self._fit)
        self.hide()

    def present(self, lines: Sequence[Sequence[Part]]) -> None:
        self._lines = [holder(row(*parts)) for parts in lines]
        for line in self._lines:
            line.setContentsMargins(M, 0, 0, 0)
        if old := self._area.takeWidget():  # One of its buttons may be in the middle of a click.
            old.setParent(self)
            old.deleteLater()
        self._area.setWidget(holder(column(*self._lines, spacing=0)))
        self._fit()
        self.setVisible(bool(lines))

    def _fit(self) -> None:
        for line in self._lines:
            line.setFixedHeight(scaled(_LINE_HEIGHT))
        self._area.setFixedHeight(scaled(_LINE_HEIGHT) * min(len(self._lines), _VISIBLE_LINES))


class BackgroundList(LineCard):
    def __init__(self, state: AppState) -> None:
        super().__init__("Background commands")
        self._state = state
        self._shown: tuple[BackgroundCommand, ...] = ()
        state.watch(self._refresh, state.project_changed)

    def _refresh(self) -> None:
        commands = self._state.conversation.files.background if self._state.conversation else ()
        if commands != self._shown:
            self._shown = commands
            self.present(list(map(self._line, commands)))

    def _line(self, command: "BackgroundCommand") -> list[Part]:
        text = preview_label(command.command)
        keep_styled(text, lambda: text.setFont(mono_font(SMALL_PX)))
        stop = Button("Stop", "quiet", icon="stop", on_click=partial(self._stop, command.id))
        stop.setAccessibleName(f"Stop {text.text()}")
        return [Icon("terminal", "accent"), Label("Running", "caption"), text, None, stop]

    def _stop(self, command_id: int) -> None:
        if conversation := self._state.conversation:
            self._state.tasks.spawn(conversation.files.stop_background(command_id))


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
        text = preview_label(item.message.gist)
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
    """The Steer and Queue buttons, shown during a turn, when the send button has become Stop."""

    def __init__(self, state: AppState, composer: Composer) -> None:
        super().__init__()
        self._state, self._composer = state, composer
        steer = Button("Steer now", "quiet", icon="arrow-up", on_click=lambda: composer.send(False))
        steer.setToolTip("The model gets it at its next step (Enter)")
        queue = Button("Queue for after the turn", "quiet", icon="queue")
        queue.setToolTip("It gets a turn of its own, once this one ends well (Alt+Enter)")
        queue.clicked.connect(lambda: composer.send(True))
        self.setLayout(row(queue, steer, spacing=0))
        state.watch(self._refresh, state.status_changed, composer.changed)
        self.hide()

    def _refresh(self) -> None:
        self.setVisible(self._state.is_busy and not self._composer.is_empty)
