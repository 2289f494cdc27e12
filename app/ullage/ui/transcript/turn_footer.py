"""The line that ends a turn: its label, and what can be done with it."""

from collections.abc import Sequence

from PySide6.QtWidgets import QWidget

from ullage.domain.events import Outcome, TurnEnd
from ullage.domain.window import Occupancy
from ullage.ui.theme.tokens import S
from ullage.ui.transcript.commands import TranscriptActions
from ullage.ui.transcript.controls import IconButton
from ullage.ui.transcript.copy_button import CopyButton
from ullage.ui.transcript.row import TranscriptRow
from ullage.ui.widgets import Button, ElidedLabel, add_parts, row
from ullage.usage.labels import turn_label


class TurnFooter(TranscriptRow):
    gap = S

    def __init__(self, end: TurnEnd, seq: int, turn: int, commands: TranscriptActions) -> None:
        self.end, self.seq, self.turn, self.commands = end, seq, turn, commands
        self.label, self.is_undone = "", False
        self.answer, self.answer_seq = "", 0

    def set_occupancy(self, occupancy: Occupancy) -> None:
        self.label, self.stale = turn_label(occupancy), True

    def set_answer(self, answer: tuple[int, str]) -> None:
        (self.answer_seq, self.answer), self.stale = answer, True

    def set_undone(self, is_undone: bool) -> None:
        self.is_undone, self.stale = is_undone, True

    def rows(self) -> Sequence[TranscriptRow]:
        return [self]

    def create(self) -> QWidget:
        return _FooterLine(self)

    def fill(self, widget: QWidget) -> None:
        assert isinstance(widget, _FooterLine)
        widget.refresh()


class _FooterLine(QWidget):
    def __init__(self, footer: TurnFooter) -> None:
        super().__init__()
        self._footer = footer
        commands, going_back = footer.commands, footer.commands.going_back
        self._label, self._undo = ElidedLabel(kind="caption"), None
        self._fork, retry = IconButton("Fork from here", "fork"), IconButton("Retry…", "retry")
        self._copy = CopyButton(lambda: footer.answer, "Copy the reply")
        self._fork.clicked.connect(lambda: going_back.fork(footer.answer_seq))
        retry.clicked.connect(lambda: going_back.retry(footer.seq, retry))
        layout = row(self._label, None, spacing=0)
        if footer.end.changed_files:
            review, self._undo = Button("Review", "quiet", icon="changes"), Button(kind="quiet")
            review.clicked.connect(lambda: commands.review(footer.turn))
            self._undo.clicked.connect(lambda: commands.undo(footer.turn, footer.is_undone))
            add_parts(layout, [review, self._undo])
        add_parts(layout, [retry, self._fork, self._copy])
        self.setLayout(layout)

    def refresh(self) -> None:
        footer = self._footer
        stopped = "Stopped" if footer.end.outcome is Outcome.CANCELLED else ""
        self._label.setText("  ·  ".join(filter(None, [stopped, footer.label])))
        if self._undo:
            self._undo.present(*(("Redo", "redo") if footer.is_undone else ("Undo", "undo")))
        for button in (self._fork, self._copy):
            button.setVisible(bool(footer.answer))
