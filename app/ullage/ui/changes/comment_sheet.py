"""Asks what to tell the model about some lines."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from ullage.agent.api import Quote
from ullage.ui.changes.writing_sheet import WritingSheet
from ullage.ui.theme.tokens import SMALL_PX, S, mono_font
from ullage.ui.widgets import Card, ElidedLabel

_SHOWN_LINES = 5


class CommentSheet(WritingSheet):
    def __init__(self, owner: QWidget, quote: Quote, add: Callable[[str], None]) -> None:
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
