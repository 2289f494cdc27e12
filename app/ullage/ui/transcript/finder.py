"""Finds a text in a whole conversation, and takes a view from one match to the next."""

import asyncio
import time
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable
from functools import partial

from ullage.ui.transcript.fold_header import FoldRow
from ullage.ui.transcript.matches import count_in, count_in_event
from ullage.ui.transcript.paged_view import PagedView
from ullage.ui.transcript.row import Row, whole

_SLICE_S = 0.01


class Finder:
    """A match is an entry's `seq` and an index. A tool's result counts with its call."""

    def __init__(self, view: PagedView, sought: str) -> None:
        self._view, self.sought = view, sought
        history = view.commands.conversation.history
        self._scan = history.scan(sought, partial(count_in_event, sought=sought))
        self._counts = Counter[int]()
        self._current: tuple[int, int] | None = None
        self._is_counting = True

    @property
    def label(self) -> str:
        total = f"{self._counts.total():,}{'+' * self._is_counting}"
        if self._current is None:
            found = f"{total} found" if self._counts else "No matches"
            return "Looking…" if self._is_counting else found
        seq, index = self._current
        before = sum(count for each, count in self._counts.items() if each < seq)
        return f"{before + index + 1:,} of {total}"

    @property
    def has_matches(self) -> bool:
        return bool(self._counts)

    async def count(self, progressed: Callable[[], None]) -> None:
        """Count in what has not been read yet, and stop at the match that is nearest above."""
        view = self._view
        here = view.timeline.place_of(view.anchor[0] + len(view.widgets) - 1)[0]
        is_first = self._is_counting
        async for counts in self._scan.batches():
            self._counts.update(counts)
            if is_first and self._current is None and min(counts, default=here + 1) <= here:
                await self._go_from(here + 1, -1)
            progressed()
        if is_first and self._current is None:
            await self._go_from(here, 1)
        self._is_counting = False
        progressed()

    async def step(self, direction: int) -> None:
        """1 is down, and -1 up. Either goes round at the end."""
        seq, index = self._current or (0, -1)
        is_inside = 0 <= index + direction < self._counts[seq]
        if not (is_inside and await self._show(seq, index + direction)):
            await self._go_from(seq, direction)

    async def _go_from(self, seq: int, direction: int) -> None:
        while seqs := sorted(self._counts):
            at = bisect_right(seqs, seq) if direction > 0 else bisect_left(seqs, seq) - 1
            seq = seqs[at % len(seqs)]
            if await self._show(seq, 0 if direction > 0 else -1):
                return
        self._current = None

    async def _show(self, seq: int, index: int) -> bool:
        """False if the entry's rows turn out to have no such match."""
        view = self._view
        await view.reach(seq)
        matches = await self._matches_in(seq)
        self._counts[seq] = len(matches)
        if not matches:
            del self._counts[seq]
        if not matches or index >= len(matches):
            return False
        row, index_in_row, fold = matches[index]
        self._current = (seq, index % len(matches))
        if fold:
            fold.open()
        view.unfold()
        view.mark(self.sought, (row, index_in_row))
        return True

    async def _matches_in(self, seq: int) -> list[tuple[Row, int, FoldRow | None]]:
        """Each with its row, its index there, and the closed fold that hides it."""
        matches, until_s = [], time.monotonic() + _SLICE_S
        for row, fold in await whole(partial(self._view.timeline.rows_within, seq)):
            matches += [(row, each, fold) for each in range(count_in(row.findable(), self.sought))]
            if time.monotonic() > until_s:
                await asyncio.sleep(0)
                until_s = time.monotonic() + _SLICE_S
        return matches
