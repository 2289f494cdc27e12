"""A question from the model, with its choices."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QLineEdit, QSizePolicy, QWidget

from ullage.domain.live import Answer, Question, Verdict
from ullage.ui.theme.tokens import CARD_RADIUS, L, M, S
from ullage.ui.transcript.approval import ARMING_MS
from ullage.ui.transcript.row import Panel, TranscriptRow, WidgetRow
from ullage.ui.widgets import Button, Icon, Label, column, row

_PANEL = Panel("surface", "accent", CARD_RADIUS)


class QuestionCard:
    def __init__(self, question: Question, answer: Callable[[Answer], None]) -> None:
        self._rows = [WidgetRow(lambda: _QuestionForm(question, answer), M, _PANEL)]

    def rows(self) -> Sequence[TranscriptRow]:
        return self._rows


class _QuestionForm(QWidget):
    def __init__(self, question: Question, answer: Callable[[Answer], None]) -> None:
        super().__init__()
        self._answer = answer
        title = row(Icon("comment", "accent"), Label(question.text, "strong", wrap=True))
        layout = column(title, spacing=S)
        for digit, text in enumerate(question.choices, start=1):
            keys = QKeySequence(f"Ctrl+{digit}")
            choice = _ChoiceButton(text, keys)
            choice.clicked.connect(partial(self._give, text))
            QShortcut(keys, choice, choice.click, autoRepeat=False)
            layout.addWidget(choice)
        hint = "Or answer in your own words" if question.choices else "Your answer"
        self._words = QLineEdit(placeholderText=hint)
        self._words.setAccessibleName("Your answer")
        self._words.returnPressed.connect(self._give_words)
        send = Button("Answer")
        send.clicked.connect(self._give_words)
        layout.addLayout(row(self._words, send))
        layout.setContentsMargins(L, M, L, M)
        self.setLayout(layout)
        self.setEnabled(False)
        QTimer.singleShot(ARMING_MS, self, lambda: self.setEnabled(True))

    def _give_words(self) -> None:
        if words := self._words.text().strip():
            self._give(words)

    def _give(self, words: str) -> None:
        self._answer(Answer(Verdict.ONCE, words))


class _ChoiceButton(Button):
    """Its text is a label, which unlike a button's own can wrap."""

    def __init__(self, text: str, keys: QKeySequence) -> None:
        super().__init__()
        self.setAccessibleName(text)
        shortcut = Label(keys.toString(QKeySequence.SequenceFormat.NativeText), "caption")
        self._row = row(Label(text, wrap=True), shortcut)
        self._row.setStretch(0, 1)
        self._row.setContentsMargins(M, S, M, S)
        self.setLayout(self._row)
        for label in self.findChildren(Label):
            label.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def sizeHint(self) -> QSize:
        return self._row.sizeHint()
