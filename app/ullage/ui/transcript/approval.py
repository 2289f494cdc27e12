"""The cards that wait for the user: the approval of a tool call, and the model's question."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QMargins, QSize, Qt, QTimer
from PySide6.QtGui import QFontMetrics, QKeySequence, QPainter, QPaintEvent, QShortcut
from PySide6.QtWidgets import QLineEdit, QSizePolicy, QWidget

from ullage.domain.live import Answer, ApprovalRequest, Question, Verdict
from ullage.domain.text import spell_out_hidden
from ullage.ui.theme.tokens import CARD_RADIUS, SMALL_PX, XS, L, M, S, colors, font
from ullage.ui.transcript.calls import diff_body
from ullage.ui.transcript.listings import DiffRow, ListingRow, listing
from ullage.ui.transcript.row import Panel, TranscriptRow, WidgetRow
from ullage.ui.widgets import (
    Button,
    ButtonKind,
    Icon,
    Label,
    column,
    holder,
    keys_label,
    row,
    write_line,
)

_PANEL = Panel("surface", "accent", CARD_RADIUS)
# A click or a key that was meant for whatever was there before must not answer the prompt.
ARMING_MS = 350


class ApprovalCard:
    def __init__(self, request: ApprovalRequest, answer: Callable[[Answer], None]) -> None:
        text = spell_out_hidden(request.subject, keep_lines=True)
        shown, kind = (diff_body(text), DiffRow) if request.is_diff else (text, ListingRow)
        subject = listing(shown, _PANEL, kind)
        for each in subject:
            each.padding += QMargins(XS, 0, XS, 0)
            each.is_sunken = True
        self._rows = [
            WidgetRow(lambda: _question(request), M, _PANEL),
            *subject,
            WidgetRow(lambda: _ApprovalButtons(request, answer), 0, _PANEL),
        ]

    def rows(self) -> Sequence[TranscriptRow]:
        return self._rows


def _question(request: ApprovalRequest) -> QWidget:
    title = row(Icon("shield", "accent"), Label(request.title, "strong", wrap=True))
    layout = column(title, Label(request.reason, "muted", wrap=True), spacing=XS)
    layout.setContentsMargins(L, M, L, M)
    return holder(layout)


class _KeyedButton(Button):
    """A button that shows its keyboard shortcut, dimmed, after its name."""

    def __init__(self, text: str, kind: ButtonKind, keys: QKeySequence) -> None:
        super().__init__(text, kind)
        self._keys = keys_label(keys)
        width = QFontMetrics(font(SMALL_PX)).horizontalAdvance(self._keys)
        self.setStyleSheet(f"padding-right: {S + width + M}px")

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        is_filled = self.property("kind") == "primary" and self.isEnabled()
        with QPainter(self) as painter:
            painter.setFont(font(SMALL_PX))
            painter.setOpacity(0.75)
            color = colors().on_accent if is_filled else colors().muted
            write_line(painter, self.rect().adjusted(0, 0, -M, 0), self._keys, color, at_end=True)


class _ApprovalButtons(QWidget):
    """The buttons never take the focus and their shortcuts need Ctrl, so typing can't answer."""

    def __init__(self, request: ApprovalRequest, answer: Callable[[Answer], None]) -> None:
        super().__init__()
        self._answer = answer
        self._reason = QLineEdit(placeholderText="Tell the model why, or what to do instead")
        self._reason.setAccessibleName("Reason")
        self._reason.returnPressed.connect(self._refuse)
        refuse = Button("Send refusal")
        refuse.clicked.connect(self._refuse)
        self._refusal = holder(row(self._reason, refuse))

        once = self._choice("Allow once", 1, lambda: answer(Answer(Verdict.ONCE)))
        buttons = row(once)
        if request.always:
            always = "Always for this project"
            buttons.addWidget(self._choice(always, 2, lambda: answer(Answer(Verdict.ALWAYS))))
        buttons.addWidget(self._choice("No…", 3, self._ask_why))
        buttons.addStretch()
        layout = column(buttons, self._refusal)
        if request.always:
            layout.addWidget(Label(f"Always allows: {request.always}", "caption", wrap=True))
        layout.setContentsMargins(L, M, L, M)
        self.setLayout(layout)
        self._refusal.hide()
        self.setEnabled(False)
        QTimer.singleShot(ARMING_MS, self, lambda: self.setEnabled(True))

    def _choice(self, text: str, digit: int, chosen: Callable[[], None]) -> Button:
        keys = QKeySequence(f"Ctrl+{digit}")
        button = _KeyedButton(text, "primary" if digit == 1 else "normal", keys)
        button.clicked.connect(chosen)
        QShortcut(keys, button, chosen, autoRepeat=False)
        return button

    def _ask_why(self) -> None:
        self._refusal.show()
        self._reason.setFocus(Qt.FocusReason.OtherFocusReason)

    def _refuse(self) -> None:
        self._answer(Answer(Verdict.NO, self._reason.text().strip()))


def question_card(question: Question, answer: Callable[[Answer], None]) -> TranscriptRow:
    return WidgetRow(lambda: _QuestionForm(question, answer), M, _PANEL)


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
    """A button whose text is a label, because a button's own text can't wrap."""

    def __init__(self, text: str, keys: QKeySequence) -> None:
        super().__init__()
        self.setAccessibleName(text)
        shortcut = Label(keys_label(keys), "caption")
        self._row = row(Label(text, wrap=True), shortcut)
        self._row.setStretch(0, 1)
        self._row.setContentsMargins(M, S, M, S)
        self.setLayout(self._row)
        for label in self.findChildren(Label):
            label.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def sizeHint(self) -> QSize:
        return self._row.sizeHint()
