"""Reads a conversation into a timeline a page at a time, passing over the steps of long turns."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter

from ullage.domain.events import Entry, Notice, TurnEnd, TurnStart, Undone, Usage
from ullage.domain.live import Update
from ullage.domain.messages import AssistantMessage, ToolResult, UserMessage
from ullage.domain.rewrites import Compaction, CompactionUndone, Rewound
from ullage.ui.transcript.commands import TranscriptActions
from ullage.ui.transcript.timeline import Timeline
from ullage.ui.transcript.turn_facts import TurnFacts, UnreadSteps

PAGE_ENTRIES = 100


class Pager:
    """Holds one run of entries, and applies updates only if it reaches the log's end."""

    def __init__(self, commands: TranscriptActions) -> None:
        self._commands, self._conversation = commands, commands.conversation
        self._history = commands.conversation.history
        self.timeline = Timeline(commands)
        self.has_earlier = self.has_later = False
        self.uncounted: list[TurnFacts] = []
        """The turns that were read only in part, whose cost `count_spend` has yet to add up."""
        self._first_seq = 1
        self._is_open = False
        """This is False until the first page is read, and again after a rewind."""
        self._reading = asyncio.Lock()
        self._arrived: list[Entry] | None = None
        """The entries that are stored while a page that may be the last is being read."""

    def holds(self, seq: int | None) -> bool:
        """Whether an entry and its calls' results are loaded. None stands for the last entry."""
        if seq is None:
            return self._is_open and not self.has_later
        is_too_early = seq < self._first_seq and self.has_earlier
        is_too_late = seq + PAGE_ENTRIES // 4 > self.timeline.last_seq and self.has_later
        is_unread = any(steps.includes(seq) for steps in self.timeline.unread_steps)
        return self._is_open and not (is_too_early or is_too_late or is_unread)

    def receive(self, update: Update) -> None:
        if isinstance(update, Entry) and isinstance(update.event, Rewound):
            self._is_open = False
        if self._arrived is not None and isinstance(update, Entry):
            self._arrived.append(update)
        if self.holds(None):  # This applies during a read too, since that may be cancelled.
            self.timeline.apply(update)

    async def reach(self, seq: int | None) -> None:
        """Load the pages around an entry in place of the present ones, unless it is loaded."""
        async with self._reading:
            if not self.holds(seq):
                await self._open(Timeline(self._commands), seq)

    async def read_steps(self, turn: int, first_seq: int) -> None:
        """Load the start of a turn whose steps were passed over, with its work open."""
        async with self._reading:
            timeline = Timeline(self._commands)
            timeline.outline(turn).work.header.set_open(True)
            await self._open(timeline, first_seq)

    async def read_earlier(self) -> None:
        async with self._reading:
            if self.has_earlier:
                page = await self._history.before(self._first_seq, PAGE_ENTRIES)
                entries = await self._abridged(self.timeline, page)
                self.timeline.prepend([each for each in entries if each.seq < self._first_seq])
                self._first_seq = entries[0].seq if entries else 1
                self.has_earlier = len(page) == PAGE_ENTRIES

    async def read_later(self) -> None:
        async with self._reading:
            if self.has_later:
                with self._collecting() as arrived:
                    page = await self._history.after(self.timeline.last_seq, PAGE_ENTRIES)
                    entries = await self._abridged(self.timeline, page)
                self._append(entries, arrived if len(page) < PAGE_ENTRIES else None)

    async def count_spend(self, turn: TurnFacts) -> None:
        seq, end_seq = turn.start.seq if turn.start else 0, turn.end.seq if turn.end else None
        while usages := await self._history.between(Usage, seq, end_seq):
            for entry in usages:
                if entry.turn == turn.number:
                    turn.learn(entry)
            seq = usages[-1].seq
        turn.is_spend_partial = False
        turn.revision += 1

    async def _open(self, timeline: Timeline, around_seq: int | None) -> None:
        later = []
        if around_seq:  # An undo of these entries may lie on a page that is never read.
            timeline.learn(await self._history.of_kinds(Undone, CompactionUndone))
        with self._collecting() as arrived:
            earlier = await self._history.before(around_seq, PAGE_ENTRIES)
            if around_seq:
                later = await self._history.after(around_seq - 1, PAGE_ENTRIES)
            entries = await self._abridged(timeline, [*earlier, *later], around_seq)
        self.timeline = timeline
        self._first_seq = entries[0].seq if entries else 1
        self.has_earlier = len(earlier) == PAGE_ENTRIES
        self._is_open = not any(isinstance(each.event, Rewound) for each in arrived)
        self._append(entries, arrived if len(later) < PAGE_ENTRIES else None)

    async def _abridged(
        self, timeline: Timeline, page: list[Entry], wanted_seq: int | None = None
    ) -> list[Entry]:
        """Learn of the turns that a page cuts through, and leave out the steps of a long one."""
        bounds = Counter(each.turn for each in page if isinstance(each.event, TurnStart | TurnEnd))
        for edge in (each for each in page[:1] + page[-1:] if bounds[each.turn] < 2):
            turn = timeline.facts(edge.turn)
            if not turn.start:
                await self._learn_bounds(turn, edge.seq)
            if turn.unread or timeline.outline(turn.number).work.header.is_open:
                continue
            if not (beside := await self._beside_long_fold(turn)):
                continue
            first, last = beside[0].seq, beside[-1].seq
            calls = await self._history.count(ToolResult, first, turn.end.seq if turn.end else last)
            steps = UnreadSteps(range(first, last), calls, frozenset(e.seq for e in beside))
            if wanted_seq and steps.includes(wanted_seq):
                timeline.outline(turn.number).work.header.set_open(True)
            else:
                timeline.pass_over(turn, steps)
                outside = (each for each in page if not first <= each.seq <= last)
                page = sorted([*outside, *beside], key=attrgetter("seq"))
        return page

    async def _learn_bounds(self, turn: TurnFacts, seq: int) -> None:
        start = await self._history.last_before(TurnStart, seq + 1)
        if start and start.turn == turn.number:
            for entry in [start, *await self._history.between(TurnEnd, start.seq, None, 1)]:
                if entry.turn == turn.number:
                    turn.learn(entry)
            turn.is_spend_partial = True
            self.uncounted.append(turn)

    async def _beside_long_fold(self, turn: TurnFacts) -> list[Entry]:
        """For a long turn: its start, its last reply, and what shows between the two."""
        start, end = turn.start, turn.end
        if not (start and end and turn.is_long):
            return []
        answer = await self._history.last_before(AssistantMessage, end.seq)
        if answer is None or answer.seq < start.seq:
            return []
        between: list[Entry] = []
        for kind in (UserMessage, Notice, Compaction):
            between += await self._history.between(kind, start.seq, answer.seq)
        return [start, *between, answer]

    @contextmanager
    def _collecting(self) -> Iterator[list[Entry]]:
        self._arrived = []
        try:
            yield self._arrived
        finally:
            self._arrived = None

    def _append(self, entries: list[Entry], arrived: list[Entry] | None) -> None:
        """Add entries at the end. `arrived` is None unless they were the last in the log."""
        self.has_later = arrived is None
        rest = [] if arrived is None else [*arrived, *self._conversation.live]
        self.timeline.append([*entries, *rest])
