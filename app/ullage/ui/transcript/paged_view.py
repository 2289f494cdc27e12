"""Keeps a view's rows in step with a conversation, of which it reads only what is looked at."""

from collections.abc import Awaitable, Callable
from enum import Enum, auto

from PySide6.QtCore import QTimer
from PySide6.QtGui import QHideEvent, QPaintEvent, QPalette

from ullage.agent.api import Conversation, Status
from ullage.domain.events import Entry, TurnStart
from ullage.domain.live import CallBegun, Change, ReasoningDelta, TextDelta, Update
from ullage.domain.messages import AssistantMessage, UserMessage
from ullage.domain.rewrites import Rewound
from ullage.ui.app_state import AppState
from ullage.ui.gc_tuning import REQUEST_FIRST_MS
from ullage.ui.theme.tokens import XS
from ullage.ui.transcript.commands import TranscriptActions
from ullage.ui.transcript.pager import Pager
from ullage.ui.transcript.scroll_position import ScrollPosition, save_place, saved_place
from ullage.ui.transcript.timeline import Timeline
from ullage.ui.transcript.view import TranscriptView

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

    @property
    def has_unread_pages(self) -> bool:
        return self._pager.has_earlier or self._pager.has_later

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
