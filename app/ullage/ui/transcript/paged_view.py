"""A transcript view that reads its conversation a page at a time and saves its scroll position."""

from collections.abc import Awaitable, Callable
from enum import Enum, auto
from typing import NamedTuple

from PySide6.QtCore import QTimer
from PySide6.QtGui import QHideEvent, QPaintEvent, QPalette

from ullage.agent.api import Conversation, Status
from ullage.domain.events import Entry, TurnEnd, TurnStart
from ullage.domain.live import CallBegun, Change, ReasoningDelta, TextDelta, Update
from ullage.domain.messages import AssistantMessage, UserMessage
from ullage.domain.rewrites import Rewound
from ullage.ui.app_state import REQUEST_FIRST_MS, AppState
from ullage.ui.theme.tokens import XS
from ullage.ui.transcript.commands import TranscriptActions
from ullage.ui.transcript.pager import Pager
from ullage.ui.transcript.timeline import Timeline
from ullage.ui.transcript.turn_facts import TurnFacts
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
        self._moves = 0
        """How many of those reads will scroll the view. Its place is not saved until they have."""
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
        if turn := self.timeline.opened_but_unread():
            self._spawn_read(lambda: self._read_steps(turn))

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
            self.timeline.expose(place.seq)
            await self._put_at(lambda: self.timeline.index_of(place.seq, place.row), place.y)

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

    async def _read_steps(self, turn: TurnFacts) -> None:
        """Read the steps under a line that the user opened, and keep that line where it is."""
        line = self.widgets.get(self.timeline.outline(turn.number).work.header)
        y, has_focus = (line.y(), line.hasFocus()) if line else (0, False)
        await self._pager.read_steps(turn.number, turn.start.seq if turn.start else 1)
        header = self.timeline.outline(turn.number).work.header
        await self._put_at(
            lambda: self.rows.index(header) if header in self.rows else 0, y - header.gap
        )
        if has_focus and not self.is_detached and (line := self.widgets.get(header)):
            line.setFocus()

    async def _put_at(self, index_of_row: Callable[[], int], y: int) -> None:
        """Scroll to a row, once enough is read around it. A page may fold into a single line."""
        pager = self._pager
        while not self.is_detached:
            self.draw()
            index, heights = index_of_row(), [row.gap + row.height for row in self.rows]
            if pager.has_earlier and sum(heights[:index]) < y:
                await pager.read_earlier()
            elif pager.has_later and y + sum(heights[index:]) < self.height():
                await pager.read_later()
            else:
                self.scroll_to(index, y)
                return

    async def _count_spend(self, turn: TurnFacts) -> None:
        await self._pager.count_spend(turn)
        self.redraw()

    def _read_more(self) -> None:
        while self._pager.uncounted:
            self._state.tasks.spawn(self._count_spend(self._pager.uncounted.pop()))
        bar = self.verticalScrollBar()
        # No page is read while the scroll bar is dragged, or each would at once call for the next.
        if self._reads or bar.isSliderDown():
            return
        if self._pager.has_earlier and bar.value() < self.height():
            self._spawn_read(self._pager.read_earlier, moves=False)
        elif self._pager.has_later and bar.maximum() - bar.value() < self.height():
            self._spawn_read(self._read_later, moves=False)

    async def _read_later(self) -> None:
        await self._pager.read_later()
        self.following = False  # Only the end of a page had come into view.

    def _spawn_read(self, read: Callable[[], Awaitable[None]], *, moves: bool = True) -> None:
        async def read_and_draw() -> None:
            try:
                await read()
            finally:
                self._reads -= 1
                self._moves -= moves
            self.draw()

        self._reads += 1
        self._moves += moves
        self._state.tasks.spawn(read_and_draw())

    def _receive(self, update: Update) -> None:
        event = update.event if isinstance(update, Entry) else update
        if self._first_paint.begins_with(event, self._is_in_sight):
            QTimer.singleShot(0, self, self.draw)  # The first word does not wait for a frame.
        if isinstance(update, Entry) and isinstance(event, TurnEnd):
            is_reading = self._is_reading(update.turn)
            self.timeline.outline(update.turn).keep_open(event.outcome, is_being_read=is_reading)
        self._pager.receive(update)
        if isinstance(event, UserMessage | Rewound):
            self.following = True
            if not self._pager.holds(None):
                self.follow()
        if not self._frame.isActive():
            is_opening = isinstance(event, Change | TurnStart | UserMessage)
            self._frame.start(REQUEST_FIRST_MS if is_opening else _FRAME_MS)

    def _is_reading(self, turn: int) -> bool:
        """Whether the user has scrolled up, and has some of this turn on screen."""
        start = self.timeline.facts(turn).start
        bottom_seq, _ = self.timeline.place_of(self.anchor[0] + len(self.widgets) - 1)
        return not self.following and start is not None and bottom_seq > start.seq

    def _is_in_sight(self) -> bool:
        return self.isVisible() and not self.window().isMinimized()

    def _save_place(self) -> None:
        if self.is_detached or self._moves or not self.rows:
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
