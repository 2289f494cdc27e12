"""The windows that conversations are moved to. They share the first window's agent."""

import asyncio
from collections.abc import Callable

from PySide6.QtCore import QObject, QPoint
from PySide6.QtGui import QCloseEvent

from ullage.ui import conversations
from ullage.ui.app_controller import catch_up
from ullage.ui.app_state import AppState
from ullage.ui.composer.draft_controller import DraftController
from ullage.ui.quitting import QuitGuard
from ullage.ui.update_router import UpdateRouter
from ullage.ui.window import MainWindow

_OFFSET = QPoint(40, 40)
_WIDTH_PX = 880


class LaterWindows(QObject):
    def __init__(
        self,
        first: MainWindow,
        drafts: DraftController,
        add_features: Callable[[MainWindow, DraftController], None],
    ) -> None:
        super().__init__(first)
        self._first, self._drafts, self._add_features = first, drafts, add_features
        self._running: dict[MainWindow, asyncio.Task[None]] = {}
        self._quits_with_last = False
        """The user closed the first window, which is only hidden for as long as others are open."""
        first.closing.connect(self._outlive_first)
        first.activated.connect(self._keep_running)
        self._offer_in(first.state)

    async def close(self) -> None:
        self._quits_with_last = False
        for window in self._running:
            window.close()
        await asyncio.gather(*self._running.values())

    def _offer_in(self, state: AppState) -> None:
        state.window_wanted.connect(lambda key: state.tasks.spawn(self._move(state, key)))

    async def _move(self, source: AppState, conversation_id: str) -> None:
        conversation = source.opened.get(conversation_id)
        if conversation and (holder := source.showing(conversation)):
            if holder is not source:
                holder.raise_wanted.emit()
                return
            await conversations.start_conversation(source, conversation.files.origin)
        window = MainWindow(self._first)
        window.resize(min(_WIDTH_PX, self._first.width()), self._first.height())
        window.move(self._first.pos() + _OFFSET * (len(self._running) + 1))
        closed = asyncio.Event()
        window.closed.connect(closed.set)
        work = self._first.state.tasks.reporting(self._run(window, conversation_id, closed))
        self._running[window] = asyncio.create_task(work)

    async def _run(self, window: MainWindow, conversation_id: str, closed: asyncio.Event) -> None:
        state = window.state
        assert state.agent
        drafts = DraftController(state, window.composer, self._drafts)
        self._add_features(window, drafts)
        self._offer_in(state)
        QuitGuard(window)
        window.quit_wanted.connect(self._first.quit_wanted)
        window.activated.connect(lambda: state.tasks.spawn(catch_up(state)))
        unsubscribe = state.agent.subscribe(UpdateRouter(state).route)
        window.show()
        state.listed.emit()
        try:
            await state.tasks.reporting(conversations.open_conversation(state, conversation_id))
            state.loaded.set()
            await drafts.restore()
            await closed.wait()
        finally:
            unsubscribe()
            conversations.clear_front(state)
            state.windows.remove(state)
            state.blockSignals(True)
            await asyncio.gather(*state.tasks.stop(), return_exceptions=True)
            await drafts.close()
            for owner in (window, state, state.tasks):
                owner.deleteLater()
            del self._running[window]
        if self._quits_with_last and not self._running:
            self._first.quit_wanted.emit()

    def _outlive_first(self, event: QCloseEvent) -> None:
        if event.spontaneous() and event.isAccepted() and self._running:
            event.ignore()
            self._first.hide()
            self._quits_with_last = True

    def _keep_running(self) -> None:
        self._quits_with_last = False
