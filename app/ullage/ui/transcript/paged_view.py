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
    """Among the rows that show that entry."""
    y: int
    """Where that row begins, from the top of the view."""


def saved_place(conversation_id: str) -> ScrollPosition | None:
    """None if it was left at its end."""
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
    """It holds one unbroken run of entries, and takes updates only if that reaches the end."""

    def __init__(self, commands: TranscriptActions) -> None:
        self._commands, self._conversation = commands, commands.conversation
        self._history = commands.conversation.history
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
        """`arrived` is None unless the entries were the last there were."""
        self.has_later = arrived is None
        rest = [] if arrived is None else [*arrived, *self._conversation.live]
        self.timeline.append([*entries, *rest])


# Updates are drawn together, so that a fast stream costs no more than a slow one. With the time
# that a frame takes, this keeps pace with a 60 Hz screen.
_FRAME_MS = 10
_AT_REST_MS = 500


class PagedView(TranscriptView):
    def __init__(self, state: AppState, conversation: Conversation) -> None:
        super().__init__()
        self.commands = TranscriptActions(self, state, conversation, self.redraw, self.unfold)
        self._state, self._conversation = state, conversation
        self._pager = Pager(self.commands)
        self._first_reply = FirstReply(conversation.rendered)
        self._reads = 0
        self._saved_place = saved_place(conversation.id)
        self._frame = QTimer(self, singleShot=True)
        self._frame.timeout.connect(self.draw)
        self._at_rest = QTimer(self, singleShot=True, interval=_AT_REST_MS)
        self._at_rest.timeout.connect(self._save_place)
        self._unsubscribe = conversation.subscribe(self._receive)
        self.is_detached = False
        # Qt slides what it has painted only if that is opaque, and no splitter's handle is over it.
        self.setViewportMargins(XS, 0, 0, 0)
        self.viewport().setBackgroundRole(QPalette.ColorRole.Window)
        self.viewport().setAutoFillBackground(True)
        self.laid_out.connect(self._read_on)
        self.laid_out.connect(self._at_rest.start)
        self.verticalScrollBar().sliderReleased.connect(self._read_on)
        self._spawn_read(lambda: self._open_at(self._saved_place))

    @property
    def timeline(self) -> Timeline:
        return self._pager.timeline

    @property
    def is_at_end(self) -> bool:
        return self.following and not self._pager.has_later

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
            self._first_reply.drawn()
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
        """Have that entry, or else the last, among the rows. False if the view has gone."""
        await self._pager.reach(seq)
        self.draw()
        return not self.is_detached

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        self._first_reply.painted()

    def hideEvent(self, event: QHideEvent) -> None:
        self._save_place()

    async def _open_at(self, place: ScrollPosition | None = None) -> None:
        if place:
            await self.go_to(place)
        else:
            await self._pager.reach(None)
            self.following = True
            self.draw()

    def _read_on(self) -> None:
        bar = self.verticalScrollBar()
        # Not under a drag of the scroll bar, where each page would at once call for the next.
        if self._reads or bar.isSliderDown():
            return
        if self._pager.has_earlier and bar.value() < self.height():
            self._spawn_read(self._pager.read_earlier)
        elif self._pager.has_later and bar.maximum() - bar.value() < self.height():
            self._spawn_read(self._read_later)

    async def _read_later(self) -> None:
        await self._pager.read_later()
        self.following = False  # It was the end of a page that had come into view.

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
        if self._first_reply.begins_with(event, self._is_in_sight):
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
        place = None if self.is_at_end else ScrollPosition(*self.timeline.place_of(index), y)
        if place != self._saved_place:
            self._saved_place = place
            save_place(self._conversation.id, place)


class _Stage(Enum):
    AWAITED = auto()
    RECEIVED = auto()
    DRAWN = auto()
    DONE = auto()
    """It has been painted, or came out of sight, where a paint says nothing of speed."""


class FirstReply:
    def __init__(self, rendered: Callable[[], None]) -> None:
        self._rendered = rendered
        self._stage = _Stage.DONE

    def begins_with(self, event: object, is_in_sight: Callable[[], bool]) -> bool:
        is_reply = isinstance(event, TextDelta | ReasoningDelta | CallBegun | AssistantMessage)
        if isinstance(event, TurnStart):
            self._stage = _Stage.AWAITED
        elif is_reply and self._stage is _Stage.AWAITED:
            self._stage = _Stage.RECEIVED if is_in_sight() else _Stage.DONE
            return True
        return False

    def drawn(self) -> None:
        if self._stage is _Stage.RECEIVED:
            self._stage = _Stage.DRAWN

    def painted(self) -> None:
        if self._stage is _Stage.DRAWN:
            self._stage = _Stage.DONE
            self._rendered()
