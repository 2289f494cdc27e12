"""Works out which of the daemon's change sets belong to each turn, and are still in effect."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Self, TypeVar

from ullage.agent.state import ConversationState
from ullage.agent.tools.context import change_set_name
from ullage.domain.events import Entry, Forked, TurnEnd, Undone
from ullage.domain.frozen import Frozen
from ullage.store.event_log import EventLog
from ullage_daemon.protocol.undo import Reversal, Standing

E = TypeVar("E", bound=Frozen)


async def changing_turns(state: ConversationState) -> list[int]:
    """List the turns that may have changed files, oldest first. An open turn counts."""
    turns = {
        entry.turn for entry, end in await all_of_kind(state.log, TurnEnd) if end.changed_files
    }
    return sorted(turns | ({state.turn} if state.turn_is_open else set()))


@dataclass(frozen=True)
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

    def in_effect(self, turn: int, *, redo: bool = False) -> Standing:
        """Return what is in effect of the turn or, for a redo, of its first undo."""
        since = [
            Reversal(
                change_set_name(self._author(entry.seq), turn, number), put_back=undone.redo != redo
            )
            for number, (entry, undone) in enumerate(self._reversals[turn], 1)
        ]
        if redo:
            return Standing(since[0].change_set if since else self.next_reversal(turn), since[1:])
        author = next((author for fork, author in self._forks if turn <= fork.turn), self._own_id)
        return Standing(change_set_name(author, turn), since)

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


async def changes_in_effect(log: EventLog, turns: list[int]) -> list[Standing]:
    return list(map((await ChangeSets.of(log)).in_effect, turns))
