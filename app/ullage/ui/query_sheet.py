"""A sheet near the top of the window, with a field to type in and the lines that it finds."""

from collections.abc import Sequence

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit, QWidget

from ullage.ui.line_list import LINE_HEIGHT, LineList, ListLine
from ullage.ui.overlay import Sheet
from ullage.ui.theme.tokens import XL, XS, S, scaled
from ullage.ui.widgets import Icon, Label, row

_WIDTH_PX, _TOP_PX = 620, 72
_VISIBLE_LINES = 11
_STEPS = {
    Qt.Key.Key_Up: -1,
    Qt.Key.Key_Down: 1,
    Qt.Key.Key_PageUp: -_VISIBLE_LINES,
    Qt.Key.Key_PageDown: _VISIBLE_LINES,
}


class QuerySheet(Sheet):
    """A subclass answers `query.textChanged` with `list_lines`."""

    def __init__(self, owner: QWidget, query: QLineEdit, results_name: str) -> None:
        super().__init__(owner, _WIDTH_PX)
        self.query, self.status = query, Label(kind="caption", wrap=True)
        self._results = results = LineList(results_name, is_picker=True)
        query.setObjectName("sheet_query")
        query.returnPressed.connect(self._choose)
        results.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        results.chosen.connect(self._choose)
        self.status.setContentsMargins(S, 0, S, XS)
        search = row(Icon("search"), query)
        search.setContentsMargins(S, 0, 0, 0)
        self.card.body.setContentsMargins(S, S, S, S)
        self.card.body.setSpacing(S)
        self.present(search, results, self.status, focus=query)

    def take(self, index: int) -> None:
        """Act on the line that was chosen."""
        raise NotImplementedError

    def list_lines(self, lines: Sequence[ListLine], status: str) -> None:
        max_px = min(scaled(_VISIBLE_LINES * LINE_HEIGHT), self.height() - _TOP_PX - scaled(5 * XL))
        self._results.set_lines(lines)
        self._results.setCurrentRow(0)
        self._results.setFixedHeight(min(max_px, sum(line.height for line in lines)))
        self._results.setVisible(bool(lines))
        self.status.present(status)

    def origin(self) -> QPoint:
        """Fix the card's top, so that the field stays still while the results change."""
        return QPoint(super().origin().x(), _TOP_PX)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if (step := _STEPS.get(Qt.Key(event.key()))) and (count := self._results.count()):
            wanted = self._results.currentRow() + step
            within = max(0, min(wanted, count - 1))
            self._results.setCurrentRow(wanted % count if abs(step) == 1 else within)
        else:
            super().keyPressEvent(event)

    def _choose(self) -> None:
        if self._results.count():
            self.dismiss()
            self.take(self._results.currentRow())
