"""Finds a text in a whole conversation, and takes a view from one match to the next."""

import asyncio
import re
import time
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from ullage.agent.api import describe_call
from ullage.context.wording import summary_note
from ullage.domain.events import Event, Failure, Notice, Paused
from ullage.domain.messages import AssistantMessage, ToolResult, UserMessage
from ullage.domain.rewrites import Compaction
from ullage.ui.transcript.calls import output_of
from ullage.ui.transcript.fold_header import FoldRow
from ullage.ui.transcript.inline import plain
from ullage.ui.transcript.paged_view import PagedView
from ullage.ui.transcript.pieces import pieces
from ullage.ui.transcript.row import TranscriptRow, whole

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

    async def _matches_in(self, seq: int) -> list[tuple[TranscriptRow, int, FoldRow | None]]:
        """Each with its row, its index there, and the closed fold that hides it."""
        matches, until_s = [], time.monotonic() + _SLICE_S
        for row, fold in await whole(partial(self._view.timeline.rows_within, seq)):
            matches += [(row, each, fold) for each in range(count_in(row.findable(), self.sought))]
            if time.monotonic() > until_s:
                await asyncio.sleep(0)
                until_s = time.monotonic() + _SLICE_S
        return matches


_FENCE = re.compile(r"^[ >]{0,20}(?:```|~~~).*$", re.MULTILINE)
_LINE_MARKUP = re.compile(r"^[ >]{0,20}(?:#{1,6} |[-*+] |\d{1,9}[.)] |[-|: ]+$)", re.MULTILINE)


def count_in(text: str, sought: str) -> int:
    return text.lower().count(sought.lower())


def count_in_event(event: Event, sought: str) -> int:
    """For Markdown it is an estimate, which its rows correct once they are looked at."""
    return sum(count_in(text, sought) for text in _texts(event))


def _texts(event: Event) -> Iterator[str]:
    match event:
        case UserMessage(text=text) | Notice(message=text) | Paused(message=text):
            yield text
        case AssistantMessage():
            yield from map(_shown, [event.reasoning, event.text])
            yield from (
                each.detail or each.subject for each in map(describe_call, event.tool_calls)
            )
        case ToolResult():
            yield output_of(event)
        case Failure():
            yield from (event.message, event.detail)
        case Compaction():
            yield summary_note(event).text


def _shown(markdown: str) -> str:
    """A piece at a time, because a pattern that runs on a thread still holds up the window."""
    parts, is_code = [], False
    for piece in pieces(markdown):
        for index, part in enumerate(_FENCE.split(piece)):
            is_code ^= index > 0
            parts.append(part if is_code else plain(_LINE_MARKUP.sub("", part)))
    return "".join(parts)
