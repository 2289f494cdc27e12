"""Sheets with text to write, which Ctrl+Enter accepts, such as a comment on some lines."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from ullage.agent.api import QuotedCode
from ullage.ui.overlay import Sheet
from ullage.ui.theme.tokens import SMALL_PX, S, mono_font, scaled
from ullage.ui.widgets import Button, Card, ElidedLabel, row


class WritingSheet(Sheet):
    def __init__(self, owner: QWidget, name: str, height: int) -> None:
        super().__init__(owner, 600)
        self.editor = QPlainTextEdit(tabChangesFocus=True)
        self.editor.setAccessibleName(name)
        self.editor.setFixedHeight(scaled(height))
        self.editor.installEventFilter(self)
        self.accept_button, cancel = Button(kind="primary"), Button("Cancel")
        cancel.clicked.connect(self.dismiss)
        self.buttons = row(None, cancel, self.accept_button)

    @property
    def text(self) -> str:
        return self.editor.toPlainText().strip()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.type() is QEvent.Type.KeyPress:
            is_enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
            if is_enter and event.modifiers() & Qt.KeyboardModifier.ControlModifier:
                self.accept_button.click()
                return True
        return super().eventFilter(watched, event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """A stray click beside it does not throw away what was written."""
        if not self.text:
            super().mousePressEvent(event)


_SHOWN_LINES = 5


class CommentSheet(WritingSheet):
    def __init__(self, owner: QWidget, quote: QuotedCode, add: Callable[[str], None]) -> None:
        super().__init__(owner, "Comment", height=96)
        self.editor.setPlaceholderText("What should the model do or know about this?")
        self.editor.textChanged.connect(lambda: self.accept_button.setEnabled(bool(self.text)))
        self.accept_button.present("Add to message")
        self.accept_button.setEnabled(False)
        self.accept_button.clicked.connect(self.dismiss)
        self.accept_button.clicked.connect(lambda: add(self.text))
        lines = quote.code.splitlines() or ["The code is left out, as it may hold secrets."]
        shown = lines[:_SHOWN_LINES] + ["…"] * (len(lines) > _SHOWN_LINES)
        labels = [ElidedLabel(line.expandtabs(4), "muted") for line in shown]
        for label in labels:
            label.setFont(mono_font(SMALL_PX))
        code = Card(*labels, margin=S)
        code.body.setSpacing(0)
        heading = ElidedLabel(f"Comment on {quote.place}", "heading")
        self.present(heading, code, self.editor, self.buttons, focus=self.editor)
