"""Reads a conversation's stored entries, rewinds it, and copies it into a fork."""

import time
from collections.abc import Callable
from dataclasses import replace

from ullage.agent.changes.cut_points import CutPoint, cut_at, cut_before_turn, last_turn_end
from ullage.agent.changes.rewind import Rewinder
from ullage.agent.changes.undo import Undoer
from ullage.agent.job_lock import JobLock
from ullage.agent.project import Project
from ullage.agent.state import ConversationState
from ullage.agent.tools.builtin.catalog import describe_call
from ullage.agent.turn_runner import TurnRunner
from ullage.domain.events import Entry, Event, Forked, ModeSet, QueueSet, StopConditions
from ullage.domain.frozen import Frozen
from ullage.domain.messages import Note
from ullage.store.event_log import EventLog
from ullage.store.records import recent_prompts
from ullage.store.scan import LogScan


class ConversationHistory:
    def __init__(
        self, state: ConversationState, project: Project, job_lock: JobLock, runner: TurnRunner
    ) -> None:
        self._state, self._log, self._job_lock, self._runner = state, state.log, job_lock, runner
        self._undoer = Undoer(state, project.executor, job_lock)

    @property
    def turn_is_open(self) -> bool:
        return self._state.turn_is_open

    @property
    def unstored_commands(self) -> list[Note]:
        """The user's shell commands since the last entry. They are stored with the next."""
        return [each for each in self._state.deferred if isinstance(each, Note) and each.command]

    async def before(self, seq: int | None = None, limit: int = 200) -> list[Entry]:
        """The last entries before `seq`, or of the whole conversation, oldest first."""
        return await self._log.before(seq, limit)

    async def after(self, seq: int, limit: int = 100) -> list[Entry]:
        return await self._log.after(seq, limit)

    async def last_before(self, kind: type[Frozen], seq: int) -> Entry | None:
        found = await self._log.latest(kind, before_seq=seq, limit=1)
        return found[0][0] if found else None

    async def between(
        self, kind: type[Frozen], after_seq: int, before_seq: int | None, limit: int = 100
    ) -> list[Entry]:
        """The first entries of one kind that lie between two others, oldest first."""
        return await self._log.between(kind, after_seq, before_seq, limit)

    async def count(self, kind: type[Frozen], after_seq: int, before_seq: int) -> int:
        return await self._log.count(kind, after_seq, before_seq)

    async def of_kinds(self, *kinds: type[Frozen]) -> list[Entry]:
        """All the entries of these kinds, oldest first, with those that were rewound."""
        return await self._log.of_kinds(*kinds)

    def scan(self, text: str, count: Callable[[Event], int]) -> LogScan:
        """Start to look for a text in all of it. `count` says how often an event holds it."""
        return LogScan(self._log, text, count)

    async def recent_prompts(self) -> list[str]:
        """What the user has asked in any of the project's conversations, newest first."""
        return await recent_prompts(self._log.database, self._log.workspace)

    async def cut_at(self, seq: int) -> CutPoint:
        return await cut_at(self._log, seq)

    async def cut_before_turn(self, turn: int | None) -> CutPoint:
        return await cut_before_turn(self._log, turn)

    def rewinder(self) -> Rewinder:
        return Rewinder(self._state, self._job_lock, self._undoer, self._runner)

    async def share(self, log: EventLog, through_seq: int, title: str) -> ConversationState:
        """Start a sub-agent's log as a copy of this one, up to a place in the running turn."""
        cut = CutPoint(through_seq, self._state.turn + 1, is_mid_turn=True)
        return await self.copy_into(log, cut, title)

    async def copy_into(
        self, log: EventLog, cut: CutPoint | None, title: str = ""
    ) -> ConversationState:
        """Start a new log as a fork. With no cut, all that is finished is copied."""
        source = self._state
        if cut is None:
            cut = await last_turn_end(self._log)
            cut = cut if source.turn_is_open else replace(cut, through_seq=source.last_seq)
        await log.inherit(self._log.id, cut.through_seq, title or source.title, time.time())
        state = ConversationState(log, describe_call, await log.title(), is_new=False)
        await state.load()
        await state.close_cut_turn()
        notes = await self.rewinder().notes_on_files(cut)
        # A fork starts with its parent's latest mode, model, limit and check, but not its queue.
        mode, model = await self._log.last_mode(), await self._log.last_model()
        settings = [ModeSet(mode=mode)] if mode and mode != await log.last_mode() else []
        models = [model] if model and model != await log.last_model() else []
        queue = await log.last_even_if_rewound(QueueSet)
        emptied = [QueueSet(messages=())] if queue and queue.messages else []
        conditions = await self._log.last_even_if_rewound(StopConditions)
        if conditions and conditions != state.stop_conditions:
            state.defer(conditions)
        await state.append(Forked(parent=self._log.id), *notes, *settings, *models, *emptied)
        return state
