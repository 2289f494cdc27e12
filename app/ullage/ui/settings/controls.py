"""The controls that a setting can have. Each shows a value, and says when the user gives one."""

from collections.abc import Callable, Mapping
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent, QWheelEvent
from PySide6.QtWidgets import QComboBox, QLineEdit, QStyledItemDelegate, QWidget

from ullage.settings.schema import Price
from ullage.ui.settings.notation import DOLLARS, TEXT, Notation
from ullage.ui.settings.switch import Switch
from ullage.ui.theme.tokens import XS, keep_styled, scaled
from ullage.ui.widgets import Label, column, row

_NARROW_PX, _WIDE_PX = 130, 216
_PRICES = {
    "input": "Input",
    "output": "Output",
    "cached_input": "Cached input",
    "cache_write": "Cache write",
}


class Toggle(Switch):
    given = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.clicked.connect(self.given)

    def present(self, value: bool) -> None:
        self.setChecked(value)

    def read(self) -> bool:
        return self.isChecked()


class Choice(QComboBox):
    given = Signal()

    def __init__(self, options: Mapping[Any, str] | Callable[[], Mapping[Any, str]]) -> None:
        """The options are values, with their names."""
        super().__init__(maxVisibleItems=12)
        self._options = options
        self._shown: dict[Any, str] = {}
        self.setItemDelegate(QStyledItemDelegate(self))  # The usual one ignores the style sheet.
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.activated.connect(self.given)
        keep_styled(self, self._fit)

    def present(self, value: Any) -> None:
        """A value from the file that is not among the options is shown as one more."""
        options = dict(self._options() if callable(self._options) else self._options)
        options.setdefault(value, str(value))
        if options != self._shown:
            self._shown = options
            self.clear()
            self.addItems(list(options.values()))
        self.setCurrentIndex(list(options).index(value))

    def read(self) -> Any:
        return list(self._shown)[self.currentIndex()]

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # Scrolling the page must not change a setting.

    def _fit(self) -> None:
        self.setFixedWidth(scaled(_WIDE_PX))


class TextEntry(QLineEdit):
    """Its value is given with Enter, or by leaving it. Esc takes back what was typed."""

    given = Signal()

    def __init__(self, notation: Notation = TEXT, when_empty: str = "") -> None:
        super().__init__(placeholderText=when_empty)
        self._notation, self._saved = notation, ""
        self.editingFinished.connect(self.given)
        keep_styled(self, self._fit)

    def present(self, value: Any) -> None:
        """What is being typed stays."""
        self._saved = "" if value is None else self._notation.write(value)
        if not self.isModified() and self.text() != self._saved:
            self.setText(self._saved)
            self.setCursorPosition(0)

    def read(self) -> Any:
        return self._notation.read(self.text())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and self.text() != self._saved:
            self.setText(self._saved)
            self.given.emit()
        else:
            super().keyPressEvent(event)

    def _fit(self) -> None:
        self.setFixedWidth(scaled(_NARROW_PX if self._notation.example else _WIDE_PX))


class _Amount(TextEntry):
    def _fit(self) -> None:
        """It shares a line with the others."""


class Prices(QWidget):
    """A price is one value, since its input and its output are needed together."""

    given = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._entries = {key: _Amount(DOLLARS) for key in _PRICES}
        line = row()
        for key, entry in self._entries.items():
            entry.setAccessibleName(f"{_PRICES[key]} price")
            entry.given.connect(self.given)
            line.addLayout(column(Label(_PRICES[key], "caption"), entry, spacing=XS))
        self.setLayout(line)

    def present(self, value: Price | None) -> None:
        for key, entry in self._entries.items():
            entry.present(value and getattr(value, key))

    def read(self) -> dict[str, float] | None:
        amounts = {key: entry.read() for key, entry in self._entries.items()}
        return {key: amount for key, amount in amounts.items() if amount is not None} or None


Control = Toggle | Choice | TextEntry | Prices
