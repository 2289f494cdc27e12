"""Erases the traces of deleted conversations at a moment when no turn would wait for it."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer

from ullage.ui.app_state import AppState

if TYPE_CHECKING:
    from ullage.agent.api import ConversationLibrary

# Long enough to delete several in a row.
_QUIET_MS = 5000


class EraseScheduler(QTimer):
    """It times out when the desk has been still for a while."""

    def __init__(self, state: AppState) -> None:
        super().__init__(state, singleShot=True, interval=_QUIET_MS)
        self._state = state
        self._is_owed = False
        self.timeout.connect(self._when_quiet)
        state.deleted.connect(self.owe)
        state.watch(lambda: self.start() if self._is_owed else None, state.status_changed)

    def owe(self) -> None:
        self._is_owed = True
        self.start()

    async def resume(self, library: "ConversationLibrary") -> None:
        """The last run may have been killed before its moment came."""
        if await library.owes_scrub():
            self.owe()

    async def settle(self, library: "ConversationLibrary") -> None:
        if self._is_owed:
            self._is_owed = False
            await library.scrub()

    def _when_quiet(self) -> None:
        if (agent := self._state.agent) and not agent.running:
            self._state.tasks.spawn(self.settle(agent.library))
