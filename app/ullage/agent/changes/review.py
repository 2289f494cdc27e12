"""Shows the changes that a conversation's turns made to files, and quotes or reverts parts."""

import secrets
from collections.abc import AsyncIterator, Sequence
from typing import Literal

from ullage.agent.changes.undo import all_of_kind, changes_in_effect, changing_turns, uncancellable
from ullage.agent.job_lock import JobLock
from ullage.agent.state import ConversationState
from ullage.domain.comments import LineComment
from ullage.domain.errors import UllageError
from ullage.domain.events import Reverted
from ullage.domain.messages import Note
from ullage.executor.client import Executor
from ullage_daemon.protocol import review as protocol
from ullage_daemon.protocol.review import ChangedFile, DiffOutline, FileInReview, Row, Totals
from ullage_daemon.protocol.tools import MaskExcerpt
from ullage_daemon.protocol.undo import ChangeSetState, Undo

Scope = int | Literal["last", "uncommitted"] | None
"""A turn, the last that changed files, the working tree, or the whole conversation."""

# A quotation is cut at this length, since the model can read the rest in the file.
_QUOTED_MAX_LINES = 40


class Review:
    """A diff of the files as of the last `compare`. Close it to free the daemon's copy."""

    def __init__(self, state: ConversationState, executor: Executor, job_lock: JobLock) -> None:
        self._state, self._job_lock = state, job_lock
        self.turns: list[int] = []
        """These are the turns that the last `compare` covered."""
        self.changing_turns: list[int] = []
        self._name = secrets.token_hex(6)
        self._call = executor.call

    async def compare(self, scope: Scope) -> Totals:
        changing = self.changing_turns = await changing_turns(self._state)
        if scope == "uncommitted":
            self.turns = changing
            return await self._call(protocol.OpenReview(self._name, None, is_past=False))
        self.turns = changing if scope is None else changing[-1:] if scope == "last" else [scope]
        sets = await changes_in_effect(self._state.log, self.turns)
        is_past = self.turns[-1:] < changing[-1:]
        return await self._call(protocol.OpenReview(self._name, sets, is_past))

    async def aclose(self) -> None:
        await self._call(protocol.CloseReview(self._name))

    async def first_files(self) -> list[ChangedFile]:
        """List one page of the files, which for a summary is plenty."""
        return await self._call(protocol.ListChanged(self._name, 0))

    async def files(self) -> list[ChangedFile]:
        files: list[ChangedFile] = []
        while page := await self._call(protocol.ListChanged(self._name, len(files))):
            files += page
        return files

    async def outline(self, file: ChangedFile, opened: Sequence[int] = ()) -> DiffOutline:
        return await self._call(protocol.OutlineDiff(self._named(file), list(opened)))

    async def rows(
        self, file: ChangedFile, offset: int, opened: Sequence[int] = (), *, is_split: bool
    ) -> list[Row]:
        return await self._call(
            protocol.ReadRows(self._named(file), list(opened), is_split, offset)
        )

    async def pages(
        self, file: ChangedFile, wanted: range, opened: Sequence[int] = (), *, is_split: bool
    ) -> AsyncIterator[list[Row]]:
        for offset in wanted[:: protocol.ROWS_PAGE]:
            yield (await self.rows(file, offset, opened, is_split=is_split))[: wanted.stop - offset]

    async def patch(self, paths: Sequence[str], max_chars: int) -> str:
        return (await self._call(protocol.ReadPatch(self._name, list(paths), max_chars))).text

    async def start_comment(self, file: ChangedFile, rows: Sequence[Row]) -> LineComment:
        """Make a comment on these rows, which has no text yet."""
        new = [row.new.number for row in rows if row.new]
        numbers = new or [row.old.number for row in rows if row.old]
        lines = [line for row in rows for line in _diff_lines(row)][:_QUOTED_MAX_LINES]
        line = protocol.FingerprintLine(self._named(file), not new, numbers[-1])
        return LineComment(
            path=file.path,
            first=numbers[0],
            last=numbers[-1],
            is_old=not new,
            fingerprint=tuple(await self._call(line)),
            code=(await self._call(MaskExcerpt(file.paths, "\n".join(lines)))).text,
        )

    async def find_line(self, file: ChangedFile, comment: LineComment) -> int | None:
        """Return the number that the comment's last line has now, unless that line is gone."""
        line = self._named(file), comment.is_old, comment.last, list(comment.fingerprint)
        return await self._call(protocol.FindLine(*line))

    async def revert(self, file: ChangedFile, hunk: int | None = None) -> Reverted:
        name = f"{self._state.log.id}:revert:{secrets.token_hex(6)}"

        @uncancellable
        async def job() -> Reverted:
            what = await self._call(protocol.Revert(self._named(file), hunk, name))
            reverted = Reverted(change_set=name, path=file.path, what=what)
            await self._record(reverted)
            return reverted

        return await self._job_lock.do(job)

    async def bring_back(self, reverted: Reverted) -> None:
        @uncancellable
        async def job() -> None:
            name = reverted.change_set
            outcome = await self._call(Undo([ChangeSetState(name)], [f"{name}:back"], overwrite=[]))
            if not outcome.restored[0]:
                message = f"{reverted.what} was left as it is, because it has been edited since."
                raise UllageError("edited_since", message)
            await self._record(reverted.model_copy(update={"is_back": True}))

        await self._job_lock.do(job)

    async def reverts(self) -> list[Reverted]:
        """List the reverts that have not been brought back, newest first."""
        found = await all_of_kind(self._state.log, Reverted)
        latest = {each.change_set: each for _, each in found}
        return [each for each in reversed(latest.values()) if not each.is_back]

    async def _record(self, reverted: Reverted) -> None:
        verb = "restored" if reverted.is_back else "reverted"
        note = Note(text=f"The user {verb} your changes to: {reverted.what}")
        await self._state.append(reverted, note)

    def _named(self, file: ChangedFile) -> FileInReview:
        return FileInReview(self._name, file.path, file.version)


def _diff_lines(row: Row) -> list[str]:
    """Write a row as diff lines. A cut line is hidden, since part of a secret can't be masked."""
    cells = [(" ", row.new)] if row.kind == "same" else [("-", row.old), ("+", row.new)]
    return [sign + ("[a long line]" if cell.is_cut else cell.text) for sign, cell in cells if cell]
