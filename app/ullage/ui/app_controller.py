"""Loads the agent, opens the first conversation, and closes the agent.

It also tunes Python for the window, and schedules the erasure of deleted conversations.
"""

import asyncio
import gc
import importlib
import sys
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer

from ullage.domain.errors import UllageError
from ullage.domain.options import ConversationSpec, LaunchOptions
from ullage.ui import conversations
from ullage.ui.app_state import AppState
from ullage.ui.settings.config_sync import list_models, reload_config
from ullage.ui.update_router import UpdateRouter
from ullage.ui.view_state import view_state

if TYPE_CHECKING:
    from ullage.agent.api import ConversationLibrary

# These are imported on a worker thread, while the user can already type. None makes a widget.
_SLOW_MODULES = [
    "ullage.agent.api",
    "ullage.providers.chat_completions",  # Most providers speak it, and Enter would wait for it.
    "ullage.ui.composer.window_commands",
    "ullage.ui.transcript.highlight",
    "ullage.ui.transcript.inline",
    "ullage.ui.transcript.markdown",
]
# Every call from Qt into Python waits this long while a worker thread is busy. Python's is 5 ms.
_SWITCH_INTERVAL_S = 0.0005
# Erasing waits this long, so that several conversations can be deleted in a row.
_ERASE_DELAY_MS = 5000


class AppController:
    def __init__(self, state: AppState, options: LaunchOptions) -> None:
        self._state, self._options = state, options
        self._erase_scheduler = EraseScheduler(state)
        self._router = UpdateRouter(state)
        state.load_wanted.connect(lambda: state.tasks.spawn(self.load()))

    async def load(self) -> None:
        state = self._state
        for name in _SLOW_MODULES:
            await asyncio.to_thread(importlib.import_module, name)
        from ullage.agent.api import Agent, load_features

        await asyncio.to_thread(load_features)
        try:
            state.agent = await Agent.start(locked_window_tokens=self._options.context_window)
        except UllageError as error:
            state.failure = error
        else:
            state.failure = None
            state.agent.subscribe(self._router.route)
            state.agent.mcp.on_change = self._tell_of_servers
            state.tasks.spawn(list_models(state))
            await state.tasks.reporting(self._open_first(self._options.conversation))
            state.tasks.spawn(state.agent.library.index())
            state.tasks.spawn(self._erase_scheduler.resume(state.agent.library))
            if notice := state.agent.storage_notice:
                state.tasks.failed.emit(UllageError("storage_damaged", notice))
        state.loaded.set()
        tune_for_window()
        if state.conversation is None:
            state.switched.emit()

    async def relaunch(self, options: LaunchOptions) -> None:
        """Apply the options that a later launch handed over to this window."""
        state, spec = self._state, options.conversation
        await state.loaded.wait()
        front_folder = state.conversation.workspace if state.conversation else None
        if state.agent and spec not in (ConversationSpec(), ConversationSpec(front_folder)):
            await self._open_first(spec)
        if options.context_window not in (None, self._options.context_window):
            raise UllageError(
                "already_open",
                "--context-window was not applied, because Ullage was open already. "
                "Quit it first, or click the meter to set the window's size.",
            )

    async def stop_work(self) -> None:
        """Cancel all work and close the agent. The features get no more signals."""
        self._state.blockSignals(True)
        await asyncio.gather(*self._state.tasks.stop(), return_exceptions=True)
        agent, self._state.agent = self._state.agent, None
        if agent:
            await agent.close()
            await self._state.tasks.reporting(self._erase_scheduler.erase_if_pending(agent.library))

    def _tell_of_servers(self) -> None:
        for window in self._state.windows:
            window.servers_changed.emit()

    async def _open_first(self, spec: ConversationSpec) -> None:
        state = self._state
        await conversations.refresh_list(state)
        left_in_front = state.rows.get(str(view_state().value("front")))
        latest = await state.agent.library.to_continue(spec.folder) if state.agent else None
        if spec == ConversationSpec() and left_in_front and not left_in_front.is_archived:
            spec = replace(spec, resume=left_in_front.id)
        elif spec.continue_last:
            spec = replace(spec, continue_last=False, resume=latest and latest.id)
        if not spec.resume:
            spec = replace(spec, folder=spec.folder or (latest and latest.project))
        if spec.resume or spec.folder:
            await conversations.bring_forward(state, spec)
        else:
            state.unused_launch = spec


async def catch_up(state: AppState) -> None:
    """Take in what the command line has done meanwhile, and edits to config.toml."""
    if state.agent is None:
        return
    if state.agent.config_has_changed:
        await reload_config(state)
    await conversations.refresh_list(state)
    await conversations.mark_front_read(state)
    state.spent.emit()
    if state.conversation and not state.is_new:
        await state.conversation.sync()


@cache
def tune_for_window() -> None:
    """Tune Python's thread switching and garbage collection. Call it once the agent is loaded."""
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    # A full collection would walk all that was imported, for a tenth of a second, and free none.
    gc.freeze()


class EraseScheduler(QTimer):
    """Erases the traces of deleted conversations when the app is idle, so that no turn waits."""

    def __init__(self, state: AppState) -> None:
        super().__init__(state, singleShot=True, interval=_ERASE_DELAY_MS)
        self._state = state
        self._is_pending = False
        self.timeout.connect(self._erase_if_idle)
        state.deleted.connect(self.schedule)
        state.watch(lambda: self.start() if self._is_pending else None, state.status_changed)

    def schedule(self) -> None:
        self._is_pending = True
        self.start()

    async def resume(self, library: "ConversationLibrary") -> None:
        """Schedule an erasure that the last run was killed too soon to do."""
        if await library.owes_scrub():
            self.schedule()

    async def erase_if_pending(self, library: "ConversationLibrary") -> None:
        if self._is_pending:
            self._is_pending = False
            await library.scrub()

    def _erase_if_idle(self) -> None:
        if (agent := self._state.agent) and not agent.running:
            self._state.tasks.spawn(self.erase_if_pending(agent.library))
