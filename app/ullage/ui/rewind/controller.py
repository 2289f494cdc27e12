"""What the transcript's controls for going back do. Each takes the `seq` of an entry."""

from collections.abc import Awaitable
from dataclasses import dataclass

from PySide6.QtWidgets import QWidget

from ullage.agent.api import Conversation, CutPoint, FileRestore, Rewinder, Status
from ullage.domain.errors import UllageError
from ullage.ui.app_state import AppState
from ullage.ui.composer.pickers import pick_model
from ullage.ui.conversations import open_conversation
from ullage.ui.rewind import sheets
from ullage.ui.view_state import view_state
from ullage_daemon.protocol.undo import UndoItem

_being_forked: set[tuple[str, int]] = set()


@dataclass(frozen=True)
class RewindController:
    owner: QWidget
    state: AppState
    conversation: Conversation

    def edit(self, seq: int) -> None:
        self.state.tasks.spawn(self._edit(self.owner.window(), seq))

    def retry(self, seq: int, anchor: QWidget) -> None:
        window = self.owner.window()
        pick_model(
            anchor,
            self.state,
            lambda model: self.state.tasks.spawn(self._retry(window, seq, model)),
        )

    def rewind(self, seq: int) -> None:
        self.state.tasks.spawn(self._rewind(self.owner.window(), seq))

    def fork(self, seq: int) -> None:
        self.state.tasks.spawn(self._fork(seq))

    def open_earlier(self, seq: int) -> None:
        self.state.tasks.spawn(self._open_earlier(seq))

    async def _edit(self, window: QWidget, seq: int) -> None:
        rewinder, cut, plan = await self._plan(seq)

        def resend(text: str, restore: FileRestore | None) -> Awaitable[None]:
            return rewinder.resend(cut, restore, text=text)

        sheets.ask_to_edit(window, self.state, cut.said.text, plan, resend)

    async def _retry(self, window: QWidget, seq: int, model_id: str) -> None:
        rewinder, cut, plan = await self._plan(seq)

        async def retry(restore: FileRestore | None) -> None:
            await self.conversation.switch_model(model_id)
            await rewinder.resend(cut, restore)

        if plan or cut.first_turn < self.conversation.turn:
            sheets.ask_to_retry(
                window, plan, lambda restore: self.state.tasks.spawn(retry(restore))
            )
        else:
            await retry(None)

    async def _rewind(self, window: QWidget, seq: int) -> None:
        rewinder, cut, plan = await self._plan(seq)

        async def rewind(talk: bool, restore: FileRestore | None) -> None:
            await rewinder.rewind(cut, restore, talk=talk)
            if talk and self.state.conversation is self.conversation:
                self.state.quoted.emit(cut.said)

        sheets.ask_to_rewind(
            window,
            plan,
            lambda *how: self.state.tasks.spawn(rewind(*how)),
            is_mid_turn=cut.is_mid_turn,
        )

    async def _open_earlier(self, seq: int) -> None:
        """A fork from a rewind is the conversation as it was just before. One is enough."""
        key = f"conversations/{self.conversation.id}/earlier/{seq}"
        if (made := str(view_state().value(key))) in self.state.rows:
            await open_conversation(self.state, made)
        elif fork_id := await self._fork(seq):
            view_state().setValue(key, fork_id)

    async def _fork(self, seq: int) -> str | None:
        """Return its id, unless it is being made already, as after a double click."""
        place, agent = (self.conversation.id, seq), self.state.agent
        if agent is None or place in _being_forked:
            return None
        _being_forked.add(place)
        try:
            cut = await self.conversation.history.cut_at(seq)
            fork = await agent.fork(self.conversation, cut)
            await open_conversation(self.state, fork.id)
            if cut.message:
                self.state.quoted.emit(cut.message)
        finally:
            _being_forked.remove(place)
        return fork.id

    async def _plan(self, seq: int) -> tuple[Rewinder, CutPoint, list[UndoItem]]:
        if self.conversation.status is not Status.IDLE:
            raise UllageError(
                "busy", "The conversation can't go back during a turn. Stop it first."
            )
        cut = await self.conversation.history.cut_at(seq)
        rewinder = self.conversation.history.rewinder()
        return rewinder, cut, await rewinder.plan(cut)
