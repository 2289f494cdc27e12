"""The largest things in the context, and what can be done about each."""

from collections.abc import Sequence

from PySide6.QtWidgets import QWidget

from ullage.agent.api import Conversation
from ullage.context.breakdown import ContextItem
from ullage.domain.rewrites import Marking
from ullage.ui.app_state import AppState
from ullage.ui.theme.tokens import XS, S
from ullage.ui.widgets import Button, ElidedLabel, Label, column, plain_tip, row

_SHOWN = 6


class LargestItems(QWidget):
    def __init__(self, state: AppState, conversation: Conversation) -> None:
        super().__init__()
        self._lines = [_ItemLine(state, conversation) for _ in range(_SHOWN)]
        self._empty = Label(
            "Nothing yet. Messages and tool results will be listed here.", "muted", wrap=True
        )
        self.setLayout(column(self._empty, *self._lines, spacing=2))

    def present(self, items: Sequence[ContextItem]) -> None:
        self._empty.setVisible(not items)
        for index, line in enumerate(self._lines):
            line.setVisible(index < len(items))
        for line, item in zip(self._lines, items, strict=False):
            line.present(item)


class _ItemLine(QWidget):
    _item: ContextItem

    def __init__(self, state: AppState, conversation: Conversation) -> None:
        super().__init__()
        self._state, self._conversation = state, conversation
        self._label, self._size = ElidedLabel(), Label(kind="muted")
        self._size.setContentsMargins(S, 0, S, 0)
        self._pin, self._leave = Button("Pin", "quiet"), Button("Leave out", "quiet")
        self._fold = Button("Fold", "quiet")
        self._pin.setCheckable(True)
        self._leave.setCheckable(True)
        self._pin.setToolTip("Keep it word for word, through folds and compactions")
        self._leave.setToolTip("Stop sending it to the model")
        self._fold.setToolTip("Send one line in place of this call. The model can recall the rest.")
        self._pin.clicked.connect(lambda is_on: self._mark("pinned" if is_on else None))
        self._leave.clicked.connect(lambda is_on: self._mark("left_out" if is_on else None))
        self._fold.clicked.connect(
            lambda: state.tasks.spawn(conversation.context.fold(self._item.seq))
        )
        layout = row(self._label, self._size, self._pin, self._leave, self._fold, spacing=XS)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self.hide()

    def present(self, item: ContextItem) -> None:
        self._item = item
        self._label.setText(item.label)
        self._label.setToolTip(plain_tip(item.label))
        state = "pinned · " if item.pinned else "left out · " if item.left_out else ""
        self._size.setText(f"{state}~{item.tokens:,}")
        self._pin.setChecked(item.pinned)
        self._leave.setChecked(item.left_out)
        for button in (self._pin, self._leave, self._fold):
            button.setAccessibleName(f"{button.text()} {item.label}")
            button.setEnabled(not self._state.is_busy)
        if not item.is_call or item.pinned or item.left_out:
            self._fold.setEnabled(False)

    def _mark(self, marking: Marking | None) -> None:
        self._state.tasks.spawn(self._conversation.context.mark(self._item.seq, marking))
