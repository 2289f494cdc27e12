"""Takes a conversation, its files or both back to an earlier message."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from ullage.agent.changes.cut_points import CutPoint
from ullage.agent.changes.undo import Undoer, UndoResult, all_of_kind, path_list, uncancellable
from ullage.agent.job_lock import JobLock
from ullage.agent.state import ConversationState
from ullage.agent.turn_runner import TurnRunner
from ullage.domain.errors import UllageError
from ullage.domain.events import Notice, Reverted, Undone
from ullage.domain.messages import Note
from ullage.domain.rewrites import Rewound
from ullage.domain.text import fix_surrogates
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.undo import UndoItem


@record
class FileRestore:
    """Asks for a rewind to restore the files as well."""

    overwrite: Sequence[str] = ()
    """These paths are restored even though they conflict."""


class Rewinder:
    def __init__(
        self, state: ConversationState, job_lock: JobLock, undoer: Undoer, runner: TurnRunner
    ) -> None:
        self._state, self._job_lock, self._undoer, self._runner = state, job_lock, undoer, runner
        self._planned_at_turn: int | None = None

    async def plan(self, cut: CutPoint) -> list[UndoItem]:
        """Say what restoring would do to each file. A later rewind does no more than this."""
        await self._job_lock.sync()
        self._planned_at_turn = self._state.turn
        return await self._undoer.plan_from(cut.first_turn)

    async def rewind(
        self, cut: CutPoint, restore: FileRestore | None, *, messages: bool = True
    ) -> list[str]:
        """Return the paths restored. Without `messages`, only files go back."""
        return await self._job_lock.do(lambda: self._rewind(cut, restore, messages=messages))

    async def resend(
        self, cut: CutPoint, restore: FileRestore | None, *, text: str | None = None
    ) -> None:
        """Go back and send the message again. Nothing is taken back for one that is too large."""

        async def go_back() -> None:
            await self._rewind(cut, restore, messages=True)
            if (job := asyncio.current_task()) and job.cancelling():
                raise UllageError("cancelled", "Stopped after going back. Nothing was sent.")

        if text is not None and not text.strip():
            raise UllageError("empty_message", "The message is empty. Say what you want done.")
        message = cut.required_message
        if text is not None:
            message = message.model_copy(update={"text": fix_surrogates(text)})
        await self._runner.check_size(message)
        await self._job_lock.do(go_back)
        await self._runner.start(message)

    @uncancellable
    async def _rewind(
        self, cut: CutPoint, restore: FileRestore | None, *, messages: bool
    ) -> list[str]:
        state, done = self._state, UndoResult([], [], [])
        if self._planned_at_turn not in (None, state.turn):
            raise UllageError("moved_on", "There has been another turn meanwhile. Try again.")
        if restore:
            done = await self._undoer.undo_from(cut.first_turn, restore.overwrite)
            await state.append(*done.events, *done.notes)
        if messages:
            notes = await self.notes_on_files(cut)
            await state.append(Rewound(to_seq=cut.through_seq))
            await state.close_cut_turn()
            # The rewind has just hidden the notice that some files could not be written.
            await state.append(*(e for e in done.events if isinstance(e, Notice)), *notes)
        return done.paths

    async def notes_on_files(self, cut: CutPoint) -> list[Note]:
        """Tell the model which files changed since the cut, or it would trust its old reads."""
        paths: set[str] = set()
        with suppress(UllageError):  # The folder may be out of reach, which a turn will say.
            plan = await self._undoer.plan_from(cut.first_turn - cut.is_mid_turn)
            paths.update(item.path for item in plan)
        for entry, undone in await all_of_kind(self._state.log, Undone):
            if entry.seq > cut.through_seq and undone.target_turn < cut.first_turn:
                paths.update(undone.paths)
        reverts = await all_of_kind(self._state.log, Reverted)
        paths.update(each.path for entry, each in reverts if entry.seq > cut.through_seq)
        text = f"These files have been changed: {path_list(sorted(paths))}"
        return [Note(text=text)] if paths else []
