"""A transcript view that reads its conversation a page at a time and saves its scroll position."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from typing import NamedTuple

from PySide6.QtCore import QTimer
from PySide6.QtGui import QHideEvent, QPaintEvent, QPalette

from ullage.agent.api import Conversation, Status
from ullage.domain.events import Entry, TurnStart, Undone
from ullage.domain.live import CallBegun, Change, ReasoningDelta, TextDelta, Update
from ullage.domain.messages import AssistantMessage, UserMessage
from ullage.domain.rewrites import CompactionUndone, Rewound
from ullage.ui.app_state import REQUEST_FIRST_MS, AppState
from ullage.ui.theme.tokens import XS
from ullage.ui.transcript.commands import TranscriptActions
from ullage.ui.transcript.timeline import Timeline
from ullage.ui.transcript.view import TranscriptView
from ullage.ui.view_state import view_state


class ScrollPosition(NamedTuple):
    seq: int
    row: int
    """The row's index among the rows that show the entry."""
    y: int
    """The distance from the top of the view to the top of the row."""


def saved_place(conversation_id: str) -> ScrollPosition | None:
    """Return a conversation's saved scroll position, or None if it was left at its end."""
    try:
        return ScrollPosition(*map(int, str(view_state().value(_key(conversation_id))).split()))
    except (TypeError, ValueError):
        return None


def save_place(conversation_id: str, place: ScrollPosition | None) -> None:
    if place:
        view_state().setValue(_key(conversation_id), " ".join(map(str, place)))
    else:
        view_state().remove(_key(conversation_id))


def _key(conversation_id: str) -> str:
    return f"conversations/{conversation_id}/place"


PAGE_ENTRIES = 100


class Pager:
    """Holds one unbroken run of entries, and applies updates only if it reaches the log's end."""

    def __init__(self, commands: TranscriptActions) -> None:
        self._commands, self._conversation = commands, commands.conversation
        self._history = commands.conversation.history
        self.timeline = Timeline(commands)
        self.has_earlier = self.has_later = False
        self._first_seq = 1
        self._is_open = False
        """This is False until the first page is read, and again after a rewind."""
        self._reading = asyncio.Lock()
        self._arrived: list[Entry] | None = None
        """The entries that are stored while a page that may be the last is being read."""

    def holds(self, seq: int | None) -> bool:
        """Whether an entry and its calls' results are loaded. None stands for the last entry."""
        is_inside = seq is not None and seq + PAGE_ENTRIES // 4 <= self.timeline.last_seq
        is_too_early = seq is not None and seq < self._first_seq and self.has_earlier
        return self._is_open and not is_too_early and (is_inside or not self.has_later)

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
                await self._open(seq)

    async def _open(self, around_seq: int | None) -> None:
        timeline, later = Timeline(self._commands), []
        if around_seq:  # An undo of these entries may lie on a page that is never read.
            timeline.learn(await self._history.of_kinds(Undone, CompactionUndone))
        with self._collecting() as arrived:
            earlier = await self._history.before(around_seq, PAGE_ENTRIES)
            if around_seq:
                later = await self._history.after(around_seq - 1, PAGE_ENTRIES)
        self.timeline = timeline
        self._first_seq = earlier[0].seq if earlier else 1
        self.has_earlier = len(earlier) == PAGE_ENTRIES
        self._is_open = not any(isinstance(each.event, Rewound) for each in arrived)
        self._append([*earlier, *later], arrived if len(later) < PAGE_ENTRIES else None)

    async def read_earlier(self) -> None:
        async with self._reading:
            if self.has_earlier:
                entries = await self._history.before(self._first_seq, PAGE_ENTRIES)
                self.timeline.prepend(entries)
                self._first_seq = entries[0].seq if entries else 1
                self.has_earlier = len(entries) == PAGE_ENTRIES

    async def read_later(self) -> None:
        async with self._reading:
            if self.has_later:
                with self._collecting() as arrived:
                    entries = await self._history.after(self.timeline.last_seq, PAGE_ENTRIES)
                self._append(entries, arrived if len(entries) < PAGE_ENTRIES else None)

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


# Updates are drawn together, so that a fast stream costs no more than a slow one. With the time
# that a frame takes, this keeps pace with a 60 Hz screen.
_FRAME_MS = 10
_SAVE_DELAY_MS = 500


class PagedView(TranscriptView):
    def __init__(self, state: AppState, conversation: Conversation) -> None:
        super().__init__()
        self.commands = TranscriptActions(self, state, conversation, self.redraw, self.unfold)
        self._state, self._conversation = state, conversation
        self._pager = Pager(self.commands)
        self._first_paint = FirstPaintTracker(conversation.rendered)
        self._reads = 0
        self._saved_place = saved_place(conversation.id)
        self._frame = QTimer(self, singleShot=True)
        self._frame.timeout.connect(self.draw)
        self._save_timer = QTimer(self, singleShot=True, interval=_SAVE_DELAY_MS)
        self._save_timer.timeout.connect(self._save_place)
        self._unsubscribe = conversation.subscribe(self._receive)
        self.is_detached = False
        # Qt slides what it has painted only if that is opaque, and no splitter's handle is over it.
        self.setViewportMargins(XS, 0, 0, 0)
        self.viewport().setBackgroundRole(QPalette.ColorRole.Window)
        self.viewport().setAutoFillBackground(True)
        self.laid_out.connect(self._read_more)
        self.laid_out.connect(self._save_timer.start)
        self.verticalScrollBar().sliderReleased.connect(self._read_more)
        self._spawn_read(lambda: self._open_at(self._saved_place))

    @property
    def timeline(self) -> Timeline:
        return self._pager.timeline

    def detach(self) -> None:
        self._save_place()
        self.is_detached = True
        self._unsubscribe()
        self.deleteLater()

    def redraw(self) -> None:
        if not self.is_detached and not self._frame.isActive():
            self._frame.start(_FRAME_MS)

    def unfold(self) -> None:
        self.following = False
        self.draw()

    def draw(self) -> None:
        if not self.is_detached:
            self._first_paint.drawn()
            is_busy = self._conversation.status is not Status.IDLE
            self.set_rows(self.timeline.rows(is_busy=is_busy, is_last=not self._pager.has_later))

    def follow(self) -> None:
        if self._pager.holds(None):
            super().follow()
        else:
            self._spawn_read(self._open_at)

    def to_start(self) -> None:
        self.reveal(1)

    def reveal(self, seq: int) -> None:
        self._spawn_read(lambda: self.go_to(ScrollPosition(seq, 0, 0)))

    async def go_to(self, place: ScrollPosition) -> None:
        if await self.reach(place.seq):
            self.scroll_to(self.timeline.index_of(place.seq, place.row), place.y)

    async def reach(self, seq: int | None) -> bool:
        """Load the rows of an entry, or of the last if None. Return False if the view has gone."""
        await self._pager.reach(seq)
        self.draw()
        return not self.is_detached

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        self._first_paint.painted()

    def hideEvent(self, event: QHideEvent) -> None:
        self._save_place()

    async def _open_at(self, place: ScrollPosition | None = None) -> None:
        if place:
            await self.go_to(place)
        else:
            await self._pager.reach(None)
            self.following = True
            self.draw()

    def _read_more(self) -> None:
        bar = self.verticalScrollBar()
        # No page is read while the scroll bar is dragged, or each would at once call for the next.
        if self._reads or bar.isSliderDown():
            return
        if self._pager.has_earlier and bar.value() < self.height():
            self._spawn_read(self._pager.read_earlier)
        elif self._pager.has_later and bar.maximum() - bar.value() < self.height():
            self._spawn_read(self._read_later)

    async def _read_later(self) -> None:
        await self._pager.read_later()
        self.following = False  # Only the end of a page had come into view.

    def _spawn_read(self, read: Callable[[], Awaitable[None]]) -> None:
        async def read_and_draw() -> None:
            try:
                await read()
            finally:
                self._reads -= 1
            self.draw()

        self._reads += 1
        self._state.tasks.spawn(read_and_draw())

    def _receive(self, update: Update) -> None:
        event = update.event if isinstance(update, Entry) else update
        if self._first_paint.begins_with(event, self._is_in_sight):
            QTimer.singleShot(0, self, self.draw)  # The first word does not wait for a frame.
        self._pager.receive(update)
        if isinstance(event, UserMessage | Rewound):
            self.following = True
            if not self._pager.holds(None):
                self.follow()
        if not self._frame.isActive():
            is_opening = isinstance(event, Change | TurnStart | UserMessage)
            self._frame.start(REQUEST_FIRST_MS if is_opening else _FRAME_MS)

    def _is_in_sight(self) -> bool:
        return self.isVisible() and not self.window().isMinimized()

    def _save_place(self) -> None:
        if self.is_detached or self._reads or not self.rows:
            return
        index, y = self.anchor
        is_at_end = self.following and not self._pager.has_later
        place = None if is_at_end else ScrollPosition(*self.timeline.place_of(index), y)
        if place != self._saved_place:
            self._saved_place = place
            save_place(self._conversation.id, place)


class _ReplyProgress(Enum):
    AWAITED = auto()
    RECEIVED = auto()
    DRAWN = auto()
    DONE = auto()
    """The reply was painted, or it arrived out of sight, where a paint says nothing of speed."""


class FirstPaintTracker:
    def __init__(self, rendered: Callable[[], None]) -> None:
        self._rendered = rendered
        self._progress = _ReplyProgress.DONE

    def begins_with(self, event: object, is_in_sight: Callable[[], bool]) -> bool:
        is_reply = isinstance(event, TextDelta | ReasoningDelta | CallBegun | AssistantMessage)
        if isinstance(event, TurnStart):
            self._progress = _ReplyProgress.AWAITED
        elif is_reply and self._progress is _ReplyProgress.AWAITED:
            self._progress = _ReplyProgress.RECEIVED if is_in_sight() else _ReplyProgress.DONE
            return True
        return False

    def drawn(self) -> None:
        if self._progress is _ReplyProgress.RECEIVED:
            self._progress = _ReplyProgress.DRAWN

    def painted(self) -> None:
        if self._progress is _ReplyProgress.DRAWN:
            self._progress = _ReplyProgress.DONE
            self._rendered()
