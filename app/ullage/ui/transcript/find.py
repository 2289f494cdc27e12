"""Find in conversation: the search bar, and the search through the whole log behind it."""

import asyncio
import re
import time
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit

from ullage.agent.api import describe_call
from ullage.context.wording import summary_note
from ullage.domain.events import Entry, Event, Failure, Notice, Paused, TurnEnd
from ullage.domain.live import Update
from ullage.domain.messages import AssistantMessage, ToolResult, UserMessage
from ullage.domain.rewrites import Compaction, Rewound
from ullage.ui.theme.tokens import XS, L, S, scaled
from ullage.ui.transcript.calls import output_of
from ullage.ui.transcript.fold_header import FoldRow
from ullage.ui.transcript.inline import plain
from ullage.ui.transcript.paged_view import PagedView
from ullage.ui.transcript.pieces import pieces
from ullage.ui.transcript.row import TranscriptRow, all_rows
from ullage.ui.widgets import ENTER_KEYS, Card, Label, icon_button, row

MAX_CHARS = 500
_TYPING_MS = 120


class FindBar(Card):
    def __init__(self, view: PagedView) -> None:
        super().__init__(kind="raised", margin=XS)
        self.setParent(view)
        self.setObjectName("find_bar")
        self._view, self._commands = view, view.commands
        self._finder: Finder | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._counting, self._stepping = asyncio.Lock(), asyncio.Lock()
        self._field = QLineEdit(placeholderText="Find in this conversation", maxLength=MAX_CHARS)
        self._field.setAccessibleName("Text to find")
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)  # A click on a button leaves the caret here.
        self.setFocusProxy(self._field)
        self._count = Label(kind="caption")
        previous = icon_button("chevron-up", "Previous match", lambda: self.step(-1))
        following = icon_button("chevron-down", "Next match", lambda: self.step(1))
        self._steps, close = [previous, following], icon_button("close", "Close find", self.dismiss)
        self._count.setContentsMargins(0, 0, S, 0)
        self.body.addLayout(row(self._field, self._count, *self._steps, close, spacing=0))
        self._typing = QTimer(self, singleShot=True, interval=_TYPING_MS)
        self._typing.timeout.connect(self._start)
        self._field.textEdited.connect(lambda: self._typing.start())
        view.laid_out.connect(self._place)
        self._unsubscribe: Callable[[], None] | None = None
        self.hide()

    def present(self) -> None:
        if selected := self._view.selected_line():
            self._field.setText(selected)
        if selected or self.isHidden():
            self._start()
        self._place()
        self.show()
        self._field.selectAll()
        self._field.setFocus(Qt.FocusReason.ShortcutFocusReason)

    def step(self, direction: int) -> None:
        if self.isHidden():
            self.present()
        elif self._typing.isActive():
            self._start()
        elif finder := self._finder:
            self._spawn(self._stepping, partial(finder.step, direction))

    def end(self) -> None:
        """Cancel the search, and stop following the conversation's updates."""
        self._typing.stop()
        for task in self._tasks:
            task.cancel()
        if self._unsubscribe:
            self._unsubscribe()
        self._finder = self._unsubscribe = None

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ENTER_KEYS:
            self.step(-1 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1)
        else:
            super().keyPressEvent(event)

    def _start(self) -> None:
        self.end()
        self._view.mark(query := self._field.text())
        if query:
            self._finder = Finder(self._view, query)
            self._unsubscribe = self._commands.conversation.subscribe(self._receive)
            self._count_new()
        self._refresh()

    def _receive(self, update: Update) -> None:
        match update:
            case Entry(event=Rewound()):
                self.dismiss()
            case Entry(event=UserMessage() | AssistantMessage() | ToolResult() | TurnEnd()):
                self._count_new()

    def _count_new(self) -> None:
        if (finder := self._finder) is not None:
            self._spawn(self._counting, partial(finder.count, self._refresh))

    def _spawn(self, lock: asyncio.Lock, work: Callable[[], Awaitable[None]]) -> None:
        finder = self._finder

        async def run() -> None:
            if (task := asyncio.current_task()) and finder is self._finder:
                self._tasks.add(task)
                task.add_done_callback(self._tasks.discard)
                async with lock:
                    await work()
                self._refresh()

        self._commands.state.tasks.spawn(run())

    def _refresh(self) -> None:
        self._count.setText("" if self._finder is None else self._finder.label)
        for button in self._steps:
            button.setEnabled(self._finder is not None and self._finder.has_matches)

    def dismiss(self) -> None:
        self.end()
        self._view.mark("")
        self._view.setFocus()
        self.hide()

    def _place(self) -> None:
        width = min(scaled(400), self._view.width() - 2 * L)
        self.setGeometry(self._view.width() - width - L, S, width, self.sizeHint().height())


_SLICE_S = 0.01


class Finder:
    """Steps through matches, each an entry's `seq` and an index. A result counts as its call."""

    def __init__(self, view: PagedView, query: str) -> None:
        self._view, self.query = view, query
        history = view.commands.conversation.history
        self._scan = history.scan(query, partial(count_in_event, query=query))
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
        """Count the matches in unread entries. The first count also shows the nearest above."""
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
        """Go to the next match (1) or the previous one (-1), wrapping round at either end."""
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
        """Scroll to a match. Return False if the entry's rows turn out not to have it."""
        view = self._view
        await view.reach(seq)
        matches = await self._matches_in(seq)
        self._counts[seq] = len(matches)
        if not matches:
            del self._counts[seq]
        if not matches or index >= len(matches):
            return False
        row, index_in_row, folds = matches[index]
        self._current = (seq, index % len(matches))
        for fold in folds:
            fold.set_open(True)
        view.unfold()
        view.mark(self.query, (row, index_in_row))
        return True

    async def _matches_in(self, seq: int) -> list[tuple[TranscriptRow, int, list[FoldRow]]]:
        """Return an entry's matches, each as its row, its index there and what hides it."""
        matches, until_s = [], time.monotonic() + _SLICE_S
        for found, folds in await all_rows(partial(self._view.timeline.rows_within, seq)):
            count = count_in(found.findable(), self.query)
            matches += [(found, each, folds) for each in range(count)]
            if time.monotonic() > until_s:
                await asyncio.sleep(0)
                until_s = time.monotonic() + _SLICE_S
        return matches


_FENCE = re.compile(r"^[ >]{0,20}(?:```|~~~).*$", re.MULTILINE)
_LINE_MARKUP = re.compile(r"^[ >]{0,20}(?:#{1,6} |[-*+] |\d{1,9}[.)] |[-|: ]+$)", re.MULTILINE)


def count_in(text: str, query: str) -> int:
    return text.lower().count(query.lower())


def count_in_event(event: Event, query: str) -> int:
    """Count an event's matches. For Markdown it is an estimate, which its rows later correct."""
    return sum(count_in(text, query) for text in _texts(event))


def _texts(event: Event) -> Iterator[str]:
    match event:
        case UserMessage(text=text) | Notice(message=text) | Paused(message=text):
            yield text
        case AssistantMessage():
            yield from map(_visible_text, [event.reasoning, event.text])
            calls = map(describe_call, event.tool_calls)
            yield from (call.detail or call.subject for call in calls)
        case ToolResult():
            yield output_of(event)
        case Failure():
            yield from (event.message, event.detail)
        case Compaction():
            yield summary_note(event).text


def _visible_text(markdown: str) -> str:
    """Strip markup a piece at a time, because a long regex on a thread still stalls the UI."""
    parts, is_code = [], False
    for piece in pieces(markdown):
        for index, part in enumerate(_FENCE.split(piece)):
            is_code ^= index > 0
            parts.append(part if is_code else plain(_LINE_MARKUP.sub("", part)))
    return "".join(parts)
