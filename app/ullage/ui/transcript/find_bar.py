"""The bar in which the user types what to find in the conversation."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit

from ullage.domain.events import Entry, TurnEnd
from ullage.domain.live import Update
from ullage.domain.messages import AssistantMessage, ToolResult, UserMessage
from ullage.domain.rewrites import Rewound
from ullage.ui.theme.tokens import XS, L, S, scaled
from ullage.ui.transcript.controls import IconButton
from ullage.ui.transcript.finder import Finder
from ullage.ui.transcript.paged_view import PagedView
from ullage.ui.widgets import Card, Label, row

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
        self._steps = [
            IconButton("Previous match", "chevron-up"),
            IconButton("Next match", "chevron-down"),
        ]
        close = IconButton("Close find", "close")
        self._steps[0].clicked.connect(lambda: self.step(-1))
        self._steps[1].clicked.connect(lambda: self.step(1))
        close.clicked.connect(self.dismiss)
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
        """Stop looking."""
        self._typing.stop()
        for task in self._tasks:
            task.cancel()
        if self._unsubscribe:
            self._unsubscribe()
        self._finder = self._unsubscribe = None

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.step(-1 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1)
        else:
            super().keyPressEvent(event)

    def _start(self) -> None:
        self.end()
        self._view.mark(sought := self._field.text())
        if sought:
            self._finder = Finder(self._view, sought)
            self._unsubscribe = self._commands.conversation.subscribe(self._receive)
            self._count_on()
        self._refresh()

    def _receive(self, update: Update) -> None:
        match update:
            case Entry(event=Rewound()):
                self.dismiss()
            case Entry(event=UserMessage() | AssistantMessage() | ToolResult() | TurnEnd()):
                self._count_on()

    def _count_on(self) -> None:
        if (finder := self._finder) is not None:
            self._spawn(self._counting, partial(finder.count, self._refresh))

    def _spawn(self, turn: asyncio.Lock, work: Callable[[], Awaitable[None]]) -> None:
        finder = self._finder

        async def run() -> None:
            if (task := asyncio.current_task()) and finder is self._finder:
                self._tasks.add(task)
                task.add_done_callback(self._tasks.discard)
                async with turn:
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
