"""What the composer shows of work that is waiting: queued, steering and background.

The notes on steering also warn when the next message would find the cache cold.
"""

import time
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QScrollArea, QWidget

from ullage.domain.errors import UllageError
from ullage.ui.app_state import AppState
from ullage.ui.composer.composer import Composer
from ullage.ui.dev_servers import address_buttons
from ullage.ui.theme.tokens import SMALL_PX, XS, M, S, keep_styled, mono_font, scaled
from ullage.ui.widgets import (
    Button,
    Card,
    ElidedLabel,
    Icon,
    Label,
    Part,
    column,
    holder,
    plain_tip,
    refill,
    row,
)
from ullage.ui.wording import count

if TYPE_CHECKING:
    from ullage.agent.api import Conversation
    from ullage.domain.conversations import QueuedMessage
    from ullage_daemon.protocol.tools import BackgroundCommand


_LINE_HEIGHT = 28
_VISIBLE_LINES = 3
_SHOWN_MESSAGES = 3
_MAX_DELAY_S = 86_400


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
        assert self._state.conversation
        links = address_buttons(self._state, self._state.conversation.files, command.addresses)
        return [Icon("terminal", "accent"), Label("Running", "caption"), text, None, *links, stop]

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
            button = Button(name * (name == "Send"), "quiet", icon=icon, on_click=act)
            button.setAccessibleName(f"{name} the queued message: {text.text()}")
            button.setToolTip(name)
            buttons.append(button)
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


class SendNotes(QWidget):
    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._state = state
        self._shown: tuple[list[str], str] = [], ""
        self._column = column(spacing=XS)
        self._column.setContentsMargins(S, 0, S, 0)
        self.setLayout(self._column)
        self._expiry = QTimer(self, singleShot=True)
        self._expiry.timeout.connect(self._refresh)
        signals = state.queue_changed, state.status_changed, state.model_changed
        state.watch(self._refresh, *signals, state.occupancy_changed, state.spent)
        self.hide()

    def _refresh(self) -> None:
        conversation = self._state.conversation
        waiting = conversation.queue.steering if conversation else ()
        notes = [message.gist for message in waiting], self._cold_cache_note()
        if notes != self._shown:
            steering, cold = self._shown = notes
            lines = [_steering_line(text) for text in steering[-_SHOWN_MESSAGES:]]
            if cold:
                lines.append(_line(Icon("clock", "warning"), Label(cold, "caption", wrap=True)))
            refill(self._column, lines)
            self.setVisible(bool(lines))

    def _cold_cache_note(self) -> str:
        self._expiry.stop()
        conversation = self._state.conversation
        inspector = conversation.context.inspector if conversation else None
        if inspector is None or self._state.is_busy or self._state.is_new:
            return ""
        if (left_s := inspector.cache_expires_at_s - time.time()) > 0:
            self._expiry.start(round(min(left_s, _MAX_DELAY_S) * 1000) + 50)
        if (cold := inspector.cold_send()) is None:
            return ""
        from ullage.usage.labels import dollars_label  # It imports the settings, which is slow.

        cost = "at an unknown cost" if cold.cost is None else f"for ~{dollars_label(cold.cost)}"
        return f"Nothing is cached now: sending bills ~{cold.tokens:,} tokens afresh, {cost}."


def _steering_line(text: str) -> QWidget:
    return _line(
        Icon("arrow-up", "accent"), Label("At the next step:", "caption"), preview_label(text)
    )


def preview_label(text: str) -> Label:
    """Make a label with the start of `text` on one line, and more of it as a tool tip."""
    label = ElidedLabel(" ".join(text[:200].split()))
    label.setToolTip(plain_tip(text[:2000]))
    return label


def _line(*parts: QWidget) -> QWidget:
    layout = row(*parts)
    layout.setStretch(len(parts) - 1, 1)
    return holder(layout)
