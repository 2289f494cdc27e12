"""Loads the agent, opens the first conversation, and turns the agent's updates into signals."""

import asyncio
import importlib
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer, SignalInstance
from PySide6.QtGui import QGuiApplication

from ullage.domain.errors import UllageError
from ullage.domain.options import ConversationSpec, LaunchOptions
from ullage.ui import conversations
from ullage.ui.desk import AppState
from ullage.ui.settings.saving import list_models, reload_config
from ullage.ui.sidebar.scrubber import EraseScheduler
from ullage.ui.smoothness import REQUEST_FIRST_MS, favour_the_window
from ullage.ui.view_state import view_state

if TYPE_CHECKING:
    from ullage.agent.api import Conversation
    from ullage.domain.live import Update

# These are imported on a worker thread, while the user can already type. None of them touches Qt.
_SLOW_MODULES = [
    "ullage.agent.api",
    "ullage.ui.transcript.highlight",
    "ullage.ui.transcript.inline",
    "ullage.ui.transcript.markdown",
]


class AppController:
    def __init__(self, desk: AppState, options: LaunchOptions) -> None:
        self._desk, self._options = desk, options
        self._scrubber = EraseScheduler(desk)
        self._due: dict[type, SignalInstance] = {}
        """The signals that wait, during a turn, so that its request leaves before any redrawing."""
        self._tell_soon = QTimer(desk, singleShot=True, interval=REQUEST_FIRST_MS)
        self._tell_soon.timeout.connect(self._emit_due)
        desk.load_wanted.connect(lambda: desk.tasks.spawn(self.load()))

    async def load(self) -> None:
        desk = self._desk
        for name in _SLOW_MODULES:
            await asyncio.to_thread(importlib.import_module, name)
        from ullage.agent.api import Agent, load_features

        await asyncio.to_thread(load_features)
        try:
            desk.agent = await Agent.start(locked_window_tokens=self._options.context_window)
        except UllageError as error:
            desk.failure = error
        else:
            desk.failure = None
            desk.agent.subscribe(self._route)
            desk.agent.mcp.on_change = desk.servers_changed.emit
            desk.tasks.spawn(list_models(desk))
            await desk.tasks.reporting(self._open_first(self._options.conversation))
            desk.tasks.spawn(desk.agent.library.index())
            desk.tasks.spawn(self._scrubber.resume(desk.agent.library))
            if notice := desk.agent.storage_notice:
                desk.tasks.failed.emit(UllageError("storage_damaged", notice))
        desk.loaded.set()
        favour_the_window()
        if desk.conversation is None:
            desk.switched.emit()

    async def relaunch(self, options: LaunchOptions) -> None:
        """Do what a later launch was asked to do."""
        desk, spec = self._desk, options.conversation
        await desk.loaded.wait()
        front_folder = desk.conversation.workspace if desk.conversation else None
        if desk.agent and spec not in (ConversationSpec(), ConversationSpec(front_folder)):
            await self._open_first(spec)
        if options.context_window not in (None, self._options.context_window):
            raise UllageError(
                "already_open",
                "--context-window was not applied, because Ullage was open already. "
                "Quit it first, or click the meter to set the window's size.",
            )

    async def catch_up(self) -> None:
        """Take in what the command line has done meanwhile, and edits to config.toml."""
        desk = self._desk
        if desk.agent is None:
            return
        if desk.agent.config_has_changed:
            await reload_config(desk)
        await conversations.refresh_list(desk)
        await conversations.mark_front_read(desk)
        desk.spent.emit()
        if desk.conversation and not desk.is_new:
            await desk.conversation.sync()

    async def stop_work(self) -> None:
        """Cancel what is under way. The features hear nothing more."""
        self._desk.blockSignals(True)
        await asyncio.gather(*self._desk.tasks.stop(), return_exceptions=True)
        agent, self._desk.agent = self._desk.agent, None
        if agent:
            await agent.close()
            await self._desk.tasks.reporting(self._scrubber.settle(agent.library))

    async def _open_first(self, spec: ConversationSpec) -> None:
        desk = self._desk
        await conversations.refresh_list(desk)
        left_in_front = desk.rows.get(str(view_state().value("front")))
        latest = next((row for row in desk.summaries if spec.folder in (None, row.workspace)), None)
        if spec == ConversationSpec() and left_in_front and not left_in_front.is_archived:
            spec = replace(spec, resume=left_in_front.id)
        elif spec.continue_last:
            spec = replace(spec, continue_last=False, resume=latest and latest.id)
        if not spec.resume:
            spec = replace(spec, folder=spec.folder or (latest and latest.project))
        if spec.resume or spec.folder:
            await conversations.bring_forward(desk, spec)
        else:
            desk.unused_launch = spec

    def _route(self, conversation: "Conversation", update: "Update") -> None:
        from ullage.domain import live
        from ullage.domain.events import Entry, Outcome, TurnEnd, TurnStart, Usage

        desk = self._desk
        is_in_front = conversation is desk.conversation
        if desk.agent is None or (conversation.parent_id and not is_in_front):
            return
        if isinstance(update, live.TextDelta | live.ReasoningDelta):  # Thousands come in a second.
            self._emit_due()
            return
        desk.updated.emit(conversation, update)
        match update:
            case live.StatusChanged():
                self._emit(desk.status_changed, update, conversation)
            case _ if is_in_front and (signal := self._signals.get(type(update))) is not None:
                self._emit(signal, update, conversation)
            case Entry(event=Usage()):
                desk.spent.emit()
            case Entry(event=TurnStart()):
                desk.tasks.spawn(self._list_soon(conversation.id))
            case Entry(event=TurnEnd(outcome=outcome)):
                is_watched = is_in_front and QGuiApplication.focusWindow() is not None
                is_news = not is_watched and outcome is not Outcome.CANCELLED
                desk.tasks.spawn(conversations.set_unread(desk, conversation.id, is_news))

    @cached_property
    def _signals(self) -> dict[type, SignalInstance]:
        from ullage.domain import live

        return {
            live.ModeChanged: self._desk.mode_changed,
            live.ModelChanged: self._desk.model_changed,
            live.OccupancyChanged: self._desk.occupancy_changed,
            live.PlanChanged: self._desk.plan_changed,
            live.QueueChanged: self._desk.queue_changed,
            live.ProjectChanged: self._desk.project_changed,
        }

    def _emit(self, signal: SignalInstance, update: "Update", conversation: "Conversation") -> None:
        self._due[type(update)] = signal
        if conversation.status != "running":
            self._emit_due()
        elif not self._tell_soon.isActive():
            self._tell_soon.start()

    def _emit_due(self) -> None:
        while self._due:
            self._due.popitem()[1].emit()

    async def _list_soon(self, conversation_id: str) -> None:
        await asyncio.sleep(REQUEST_FIRST_MS / 1000)
        await conversations.refresh_row(self._desk, conversation_id)
