"""Undoes and redoes turns' changes to files, and tracks which change sets are in effect."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import replace
from functools import wraps
from typing import Any, ParamSpec, Self, TypeVar

from ullage.agent.job_lock import JobLock
from ullage.agent.state import ConversationState
from ullage.agent.tools.context import change_set_name
from ullage.domain.events import Entry, Event, Forked, Notice, TurnEnd, Undone
from ullage.domain.frozen import Frozen
from ullage.domain.messages import Note
from ullage.domain.text import shorten
from ullage.executor.client import Executor
from ullage.store.event_log import EventLog
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.undo import ChangeSetState, PlanUndo, Reversal, Undo, UndoItem

E = TypeVar("E", bound=Frozen)
P = ParamSpec("P")
T = TypeVar("T")
_PATHS_CHARS = 600


async def changing_turns(state: ConversationState) -> list[int]:
    """List the turns that may have changed files, oldest first. An open turn counts."""
    ends = await all_of_kind(state.log, TurnEnd)
    turns = {entry.turn for entry, end in ends if end.changed_files}
    return sorted(turns | ({state.turn} if state.turn_is_open else set()))


@record
class ChangeSets:
    """Each undo or redo is itself a change set, which the next one takes back.

    A name holds the conversation that made the change, which for a fork may be an ancestor.
    """

    _own_id: str
    _forks: list[tuple[Entry, str]]
    """Each fork is paired with the conversation that wrote the entry before it, oldest first."""
    _reversals: dict[int, list[tuple[Entry, Undone]]]

    @classmethod
    async def of(cls, log: EventLog) -> Self:
        forks = [(e, await _author(log, e.seq - 1)) for e, _ in await all_of_kind(log, Forked)]
        reversals = defaultdict(list)
        for entry, undone in await all_of_kind(log, Undone):
            reversals[undone.target_turn].append((entry, undone))
        return cls(log.id, forks, reversals)

    def is_undone(self, turn: int) -> bool:
        return any(not undone.redo for _, undone in self._reversals[turn][-1:])

    def in_effect(self, turn: int, *, redo: bool = False) -> ChangeSetState:
        """Return what is in effect of the turn or, for a redo, of its first undo."""
        since = [
            Reversal(
                change_set_name(self._author(entry.seq), turn, number), put_back=undone.redo != redo
            )
            for number, (entry, undone) in enumerate(self._reversals[turn], 1)
        ]
        if redo:
            return ChangeSetState(
                since[0].change_set if since else self.next_reversal(turn), since[1:]
            )
        author = next((author for fork, author in self._forks if turn <= fork.turn), self._own_id)
        return ChangeSetState(change_set_name(author, turn), since)

    def next_reversal(self, turn: int) -> str:
        return change_set_name(self._own_id, turn, len(self._reversals[turn]) + 1)

    def _author(self, seq: int) -> str:
        return next((author for fork, author in self._forks if seq < fork.seq), self._own_id)


async def _author(log: EventLog, seq: int) -> str:
    """Find the conversation that first wrote an entry, which may be older than the parent."""
    later = [fork for entry, fork in await all_of_kind(log, Forked) if entry.seq > seq]
    return await _author(replace(log, id=later[0].parent), seq) if later else log.id


async def all_of_kind(log: EventLog, kind: type[E]) -> list[tuple[Entry, E]]:
    """List events oldest first. Rewound ones count, since they affected the files all the same."""
    return [(e, e.event) for e in await log.of_kinds(kind) if isinstance(e.event, kind)]


async def changes_in_effect(log: EventLog, turns: list[int]) -> list[ChangeSetState]:
    return list(map((await ChangeSets.of(log)).in_effect, turns))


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


@record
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
        changes = [sets.in_effect(turn, redo=redo) for turn in turns]
        reversals = [sets.next_reversal(turn) for turn in turns]
        outcome = await self._executor.call(Undo(changes, reversals, list(overwrite)))
        events: list[Event] = [
            Undone(target_turn=turn, paths=tuple(paths), redo=redo)
            for turn, paths in reversed(list(zip(turns, outcome.restored, strict=True)))
            if paths
        ]
        if outcome.failed:
            failed = path_list(outcome.failed)
            message = f"These could not be written, and are as they were: {failed}."
            events.append(Notice(kind="undo", message=message))
        restored = sorted({path for paths in outcome.restored for path in paths})
        text = f"The user {'restored' if redo else 'undid'} your changes to: {path_list(restored)}"
        return UndoResult(restored, events, [Note(text=text)] if restored else [])


def path_list(paths: Sequence[str]) -> str:
    return shorten(", ".join(paths), _PATHS_CHARS)
