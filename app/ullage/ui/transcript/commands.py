"""The actions that the transcript's buttons and menus call, such as undo, fork and retry."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from PySide6.QtWidgets import QWidget

from ullage.agent.api import Conversation
from ullage.domain.errors import UllageError
from ullage.domain.live import Answer
from ullage.domain.rewrites import Marking
from ullage.ui.app_state import AppState
from ullage.ui.conversations import open_conversation
from ullage.ui.overlay import is_covered
from ullage.ui.rewind import RewindController
from ullage.ui.transcript.controls import Control
from ullage.ui.transcript.links import FileReference
from ullage.ui.undo import UndoSheet


@dataclass
class TranscriptActions:
    owner: QWidget
    state: AppState
    conversation: Conversation
    redraw: Callable[[], None]
    unfold: Callable[[], None]

    @property
    def rewinding(self) -> RewindController:
        return RewindController(self.owner, self.state, self.conversation)

    def fork_control(self, seq: int) -> Control:
        return Control("Fork from here", "fork", partial(self.rewinding.fork, seq))

    def request_controls(self, seq: int) -> list[Control]:
        return [
            Control("Edit and resend", "edit", partial(self.rewinding.edit, seq)),
            self.fork_control(seq),
            Control("Rewind to here…", "rewind", partial(self.rewinding.rewind, seq)),
        ]

    def open_file(self, file: FileReference) -> None:
        self.state.file_wanted.emit(*file)

    def open_conversation(self, conversation_id: str) -> None:
        self.state.tasks.spawn(open_conversation(self.state, conversation_id))

    def answer(self, call_id: str, answer: Answer) -> None:
        self.conversation.answer(call_id, answer)
        self.redraw()

    def mark(self, seq: int, marking: Marking | None) -> None:
        self.state.tasks.spawn(self.conversation.context.mark(seq, marking))

    def try_again(self) -> None:
        self.state.tasks.spawn(self.conversation.retry())

    def undo(self, turn: int, is_undone: bool) -> None:
        state, conversation, window = self.state, self.conversation, self.owner.window()

        def go(overwrite: list[str]) -> None:
            state.tasks.spawn(conversation.changes.undo(turn, overwrite))

        async def ask() -> None:
            if state.is_busy:
                raise UllageError("busy", "Files can't be restored during a turn. Stop it first.")
            plan = await conversation.changes.plan_undo(turn)
            if state.conversation is conversation and not is_covered(window):
                UndoSheet(window, "Redo" if is_undone else "Undo", plan, go)

        state.tasks.spawn(ask())

    def undo_compaction(self) -> None:
        self.state.tasks.spawn(self.conversation.context.undo_compaction())
