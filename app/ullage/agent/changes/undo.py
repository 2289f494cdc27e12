"""Takes back what turns' calls did to files, and puts it back again."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from ullage.agent.changes.change_sets import ChangeSets, all_of_kind, changing_turns
from ullage.agent.job_lock import JobLock
from ullage.agent.state import ConversationState
from ullage.domain.events import Event, Notice, TurnEnd, Undone
from ullage.domain.messages import Note
from ullage.domain.text import shorten
from ullage.executor.client import Executor
from ullage_daemon.protocol.undo import PlanUndo, Undo, UndoItem

P = ParamSpec("P")
T = TypeVar("T")

_PATHS_CHARS = 600


def uncancellable(work: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Let work finish despite Stop: the daemon writes files anyway, and undo needs the record."""

    @wraps(work)
    async def to_the_end(*arguments: P.args, **keywords: P.kwargs) -> T:
        task = asyncio.create_task(work(*arguments, **keywords))
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            return await task

    return to_the_end


@dataclass(frozen=True)
class UndoResult:
    """What an undo or a redo did."""

    paths: list[str]
    events: list[Event]
    """These must be appended at once, because later undos rely on them."""
    notes: list[Note]
    """What to tell the model, if it still knows of the turns."""


class Undoer:
    """Undoes and redoes turns. Where `redo` is None, it goes the other way from last time."""

    def __init__(self, state: ConversationState, executor: Executor, job_lock: JobLock) -> None:
        self._state, self._executor, self._job_lock = state, executor, job_lock

    async def plan_undo(self, turn: int, *, redo: bool | None = None) -> list[UndoItem]:
        sets = await ChangeSets.of(self._state.log)
        redo = sets.is_undone(turn) if redo is None else redo
        return await self._executor.call(PlanUndo([sets.in_effect(turn, redo=redo)]))

    async def undo(
        self, turn: int, overwrite: Sequence[str] = (), *, redo: bool | None = None
    ) -> list[str]:
        """Return the paths restored."""
        return await self._job_lock.do(lambda: self._undo(turn, overwrite, redo))

    @uncancellable
    async def _undo(self, turn: int, overwrite: Sequence[str], redo: bool | None) -> list[str]:
        sets = await ChangeSets.of(self._state.log)
        redo = sets.is_undone(turn) if redo is None else redo
        done = await self._reverse(sets, [turn], overwrite, redo=redo)
        await self._state.append(*done.events, *done.notes)
        return done.paths

    async def undoable_turns(self, *, redo: bool, force: bool) -> list[int]:
        """List the turns that can be undone, newest first, or redone, oldest first."""
        log = self._state.log
        ends = [entry for entry, end in await log.latest(TurnEnd) if end.changed_files]
        reversals = (await all_of_kind(log, Undone))[::-1]
        is_undone = {undone.target_turn: not undone.redo for _, undone in reversed(reversals)}
        turns = sorted(
            (e.turn for e in ends if is_undone.get(e.turn, False) == redo), reverse=not redo
        )
        # Straight after an undo, `force` is about the conflicts which that one left.
        for entry, last in reversals[:1]:
            if force and last.redo == redo and all(end.seq < entry.seq for end in ends):
                turns.insert(0, last.target_turn)
        return turns

    async def plan_from(self, first_turn: int) -> list[UndoItem]:
        """Say what undoing this turn and every later one would do to each file."""
        if not (turns := await self._changing_from(first_turn)):
            return []
        sets = await ChangeSets.of(self._state.log)
        return await self._executor.call(PlanUndo(list(map(sets.in_effect, turns))))

    async def undo_from(self, first_turn: int, overwrite: Sequence[str] = ()) -> UndoResult:
        """Undo this turn and all later ones, each of which can be redone. No event is stored."""
        sets = await ChangeSets.of(self._state.log)
        turns = await self._changing_from(first_turn)
        return await self._reverse(sets, turns, overwrite, redo=False)

    async def _changing_from(self, first_turn: int) -> list[int]:
        return [turn for turn in await changing_turns(self._state) if turn >= first_turn]

    async def _reverse(
        self, sets: ChangeSets, turns: list[int], overwrite: Sequence[str], *, redo: bool
    ) -> UndoResult:
        outcome = await self._executor.call(
            Undo(
                [sets.in_effect(turn, redo=redo) for turn in turns],
                [sets.next_reversal(turn) for turn in turns],
                list(overwrite),
            )
        )
        events: list[Event] = [
            Undone(target_turn=turn, paths=tuple(paths), redo=redo)
            for turn, paths in reversed(list(zip(turns, outcome.restored, strict=True)))
            if paths
        ]
        if outcome.failed:
            message = (
                f"These could not be written, and are as they were: {path_list(outcome.failed)}."
            )
            events.append(Notice(kind="undo", message=message))
        restored = sorted({path for paths in outcome.restored for path in paths})
        text = f"The user {'restored' if redo else 'undid'} your changes to: {path_list(restored)}"
        return UndoResult(restored, events, [Note(text=text)] if restored else [])


def path_list(paths: Sequence[str]) -> str:
    return shorten(", ".join(paths), _PATHS_CHARS)
