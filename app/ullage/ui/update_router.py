"""Turns the agent's updates into the signals of one window's `AppState`."""

import asyncio
from functools import cached_property
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer, SignalInstance
from PySide6.QtGui import QGuiApplication

from ullage.ui import conversations
from ullage.ui.app_state import REQUEST_FIRST_MS, AppState

if TYPE_CHECKING:
    from ullage.agent.api import Conversation
    from ullage.domain.live import Update


class UpdateRouter:
    def __init__(self, state: AppState) -> None:
        self._state = state
        self._due: dict[type, SignalInstance] = {}
        """These signals are delayed during a turn, so that its request leaves before any redraw."""
        self._emit_timer = QTimer(state, singleShot=True, interval=REQUEST_FIRST_MS)
        self._emit_timer.timeout.connect(self._emit_due)

    def route(self, conversation: "Conversation", update: "Update") -> None:
        from ullage.domain import live
        from ullage.domain.events import (
            Dismissed,
            Entry,
            Outcome,
            Reverted,
            TurnEnd,
            TurnStart,
            Usage,
        )
        from ullage.domain.rewrites import Rewound

        state = self._state
        is_in_front = conversation is state.conversation
        if state.agent is None or (conversation.parent_id and not is_in_front):
            return
        if isinstance(update, live.TextDelta | live.ReasoningDelta):  # Thousands come in a second.
            self._emit_due()
            return
        state.updated.emit(conversation, update)
        match update:
            case live.StatusChanged():
                self._emit(state.status_changed, update, conversation)
            case _ if is_in_front and (signal := self._signals.get(type(update))) is not None:
                self._emit(signal, update, conversation)
            case Entry(event=Usage()):
                state.spent.emit()
            case _ if state is not state.windows[0]:  # One window keeps the list for all.
                pass
            case Entry(event=TurnStart() | Dismissed() | Rewound() | Reverted()):
                state.tasks.spawn(self._list_soon(conversation.id))
            case Entry(event=TurnEnd(outcome=outcome)):
                is_watched = state.showing(conversation) and QGuiApplication.focusWindow()
                is_unread = not is_watched and outcome is not Outcome.CANCELLED
                state.tasks.spawn(conversations.set_unread(state, conversation.id, is_unread))

    @cached_property
    def _signals(self) -> dict[type, SignalInstance]:
        from ullage.domain import live

        return {
            live.ModeChanged: self._state.mode_changed,
            live.ModelChanged: self._state.model_changed,
            live.StopConditionsChanged: self._state.stop_conditions_changed,
            live.OccupancyChanged: self._state.occupancy_changed,
            live.PlanChanged: self._state.plan_changed,
            live.QueueChanged: self._state.queue_changed,
            live.ProjectChanged: self._state.project_changed,
        }

    def _emit(self, signal: SignalInstance, update: "Update", conversation: "Conversation") -> None:
        self._due[type(update)] = signal
        if conversation.status != "running":
            self._emit_due()
        elif not self._emit_timer.isActive():
            self._emit_timer.start()

    def _emit_due(self) -> None:
        while self._due:
            self._due.popitem()[1].emit()

    async def _list_soon(self, conversation_id: str) -> None:
        await asyncio.sleep(REQUEST_FIRST_MS / 1000)
        await conversations.refresh_row(self._state, conversation_id)
