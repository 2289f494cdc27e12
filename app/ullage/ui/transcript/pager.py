"""Reads a conversation a page at a time, from its end or from any place in it."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from ullage.domain.events import Entry, Undone
from ullage.domain.live import Update
from ullage.domain.rewrites import CompactionUndone, Rewound
from ullage.ui.transcript.commands import TranscriptActions
from ullage.ui.transcript.timeline import Timeline

PAGE_ENTRIES = 100


class Pager:
    """It holds one unbroken run of entries, and takes updates only if that reaches the end."""

    def __init__(self, commands: TranscriptActions) -> None:
        self._commands, self._conversation = commands, commands.conversation
        self._log = commands.conversation.history
        self.timeline = Timeline(commands)
        self.has_earlier = self.has_later = False
        self._first_seq = 1
        self._is_open = False
        """False until the first page is read, and again after a rewind."""
        self._reading = asyncio.Lock()
        self._arrived: list[Entry] | None = None
        """What is stored while a page that may be the last is read."""

    def holds(self, seq: int | None) -> bool:
        """That entry and the results of its calls, or else the last entry."""
        is_inside = seq is not None and seq + PAGE_ENTRIES // 4 <= self.timeline.last_seq
        is_too_early = seq is not None and seq < self._first_seq and self.has_earlier
        return self._is_open and not is_too_early and (is_inside or not self.has_later)

    def receive(self, update: Update) -> None:
        if isinstance(update, Entry) and isinstance(update.event, Rewound):
            self._is_open = False
        if self._arrived is not None and isinstance(update, Entry):
            self._arrived.append(update)
        if self.holds(None):  # Even under a read, which may be cancelled.
            self.timeline.apply(update)

    async def reach(self, seq: int | None) -> None:
        """Unless it holds that entry, start afresh around it."""
        async with self._reading:
            if not self.holds(seq):
                await self._open(seq)

    async def _open(self, around_seq: int | None) -> None:
        timeline, later = Timeline(self._commands), []
        if around_seq:  # What is said of these entries may lie on pages that are never read.
            timeline.learn(await self._log.of_kinds(Undone, CompactionUndone))
        with self._collecting() as arrived:
            earlier = await self._conversation.history.before(around_seq, PAGE_ENTRIES)
            if around_seq:
                later = await self._log.after(around_seq - 1, PAGE_ENTRIES)
        self.timeline = timeline
        self._first_seq = earlier[0].seq if earlier else 1
        self.has_earlier = len(earlier) == PAGE_ENTRIES
        self._is_open = not any(isinstance(each.event, Rewound) for each in arrived)
        self._append([*earlier, *later], arrived if len(later) < PAGE_ENTRIES else None)

    async def read_earlier(self) -> None:
        async with self._reading:
            if self.has_earlier:
                entries = await self._conversation.history.before(self._first_seq, PAGE_ENTRIES)
                self.timeline.prepend(entries)
                self._first_seq = entries[0].seq if entries else 1
                self.has_earlier = len(entries) == PAGE_ENTRIES

    async def read_later(self) -> None:
        async with self._reading:
            if self.has_later:
                with self._collecting() as arrived:
                    entries = await self._log.after(self.timeline.last_seq, PAGE_ENTRIES)
                self._append(entries, arrived if len(entries) < PAGE_ENTRIES else None)

    @contextmanager
    def _collecting(self) -> Iterator[list[Entry]]:
        self._arrived = []
        try:
            yield self._arrived
        finally:
            self._arrived = None

    def _append(self, entries: list[Entry], arrived: list[Entry] | None) -> None:
        """`arrived` is None unless the entries were the last there were."""
        self.has_later = arrived is None
        rest = [] if arrived is None else [*arrived, *self._conversation.live]
        self.timeline.append([*entries, *rest])
