"""The controls that a setting can have, and how each kind of value is written and parsed.

A control shows a value with `present`, returns it from `read`, and signals when the user sets it.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

from PySide6.QtCore import QPoint, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPaintEvent, QPen, QWheelEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QStyledItemDelegate, QWidget

from ullage.domain.amounts import parse_dollars
from ullage.domain.errors import UllageError
from ullage.domain.window import parse_tokens
from ullage.settings.schema import Price
from ullage.ui.theme.tokens import XS, colors, keep_styled, scaled
from ullage.ui.widgets import Label, column, row
from ullage.ui.wording import decimal_text, money_text
from ullage_daemon.protocol.records import record

_NARROW_PX, _WIDE_PX = 130, 216
_PRICES = {
    "input": "Input",
    "output": "Output",
    "cached_input": "Cached input",
    "cache_write": "Cache write",
}


_SIZE = QSize(42, 26)
_RING_PX = 3


@record
class Notation:
    parse: Callable[[str], Any]
    """The parser returns None for text that it can't read. The schema checks the range."""
    write: Callable[[Any], str]
    example: str = ""
    """Only numbers have an example. A notation without one gets a wider field."""

    def read(self, text: str) -> Any:
        """Parse `text`. An empty field gives None, which leaves the setting at its default."""
        if not (text := text.strip()):
            return None
        if (value := self.parse(text)) is None:
            raise UllageError("bad_number", f"This should be a number, such as {self.example}.")
        return value


def _integer(text: str) -> int | None:
    return 0 if text == "0" else parse_tokens(text)


def _percent(text: str) -> int | None:
    return _integer(text.removesuffix("%").strip())


def _share(text: str) -> float | None:
    return percent / 100 if (percent := _percent(text)) and percent <= 100 else None


TEXT = Notation(str, str)
NAMES = Notation(re.compile(r"[^\s,]+").findall, ", ".join)
COUNT = Notation(_integer, "{:,}".format, "32000, 128k or 1m")
DECIMAL = Notation(parse_dollars, decimal_text, "1 or 0.7")
DOLLARS = Notation(parse_dollars, lambda amount: f"${money_text(amount)}", "5 or 0.50")
PERCENT = Notation(_percent, "{}%".format, "80%")
SHARE = Notation(_share, lambda value: f"{value:.0%}", "80%, from 1 to 100")


class Switch(QCheckBox):
    """A check box that is drawn as a switch."""

    def __init__(self, name: str = "") -> None:
        super().__init__(name)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setFixedSize(_SIZE)

    def hitButton(self, position: QPoint) -> bool:  # noqa: N802
        return self.rect().contains(position)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, is_on = colors(), self.isChecked()
        track = QRectF(self.rect()).adjusted(_RING_PX, _RING_PX, -_RING_PX, -_RING_PX)
        radius = track.height() / 2
        knob_x = track.right() - radius if is_on else track.left() + radius
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setOpacity(1 if self.isEnabled() else 0.4)
            if self.hasFocus():
                painter.setPen(QPen(QColor(theme.accent), 1.5))
                painter.drawRoundedRect(track.adjusted(-2, -2, 2, 2), radius + 2, radius + 2)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(theme.accent if is_on else theme.border_strong))
            painter.drawRoundedRect(track, radius, radius)
            painter.setBrush(QColor(theme.on_accent if is_on else "white"))
            painter.drawEllipse(QPointF(knob_x, track.center().y()), radius - 3, radius - 3)


class Toggle(Switch):
    committed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.clicked.connect(self.committed)

    def present(self, value: bool) -> None:
        self.setChecked(value)

    def read(self) -> bool:
        return self.isChecked()


class Choice(QComboBox):
    committed = Signal()

    def __init__(self, options: Mapping[Any, str] | Callable[[], Mapping[Any, str]]) -> None:
        """`options` maps each value to the name that is shown for it."""
        super().__init__(maxVisibleItems=12)
        self._options = options
        self._shown: dict[Any, str] = {}
        self.setItemDelegate(QStyledItemDelegate(self))  # The usual one ignores the style sheet.
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.activated.connect(self.committed)
        keep_styled(self, lambda: self.setFixedWidth(scaled(_WIDE_PX)))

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


class TextEntry(QLineEdit):
    """A text field that is committed by Enter or by leaving it. Esc reverts what was typed."""

    committed = Signal()

    def __init__(self, notation: Notation = TEXT, when_empty: str = "") -> None:
        super().__init__(placeholderText=when_empty)
        self._notation, self._saved = notation, ""
        self.editingFinished.connect(self.committed)
        keep_styled(self, self._fit)

    def present(self, value: Any) -> None:
        """Show the saved value, unless the user is typing another."""
        self._saved = "" if value is None else self._notation.write(value)
        if not self.isModified() and self.text() != self._saved:
            self.setText(self._saved)
            self.setCursorPosition(0)

    def read(self) -> Any:
        return self._notation.read(self.text())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and self.text() != self._saved:
            self.setText(self._saved)
            self.committed.emit()
        else:
            super().keyPressEvent(event)

    def _fit(self) -> None:
        self.setFixedWidth(scaled(_NARROW_PX if self._notation.example else _WIDE_PX))


class _Amount(TextEntry):
    def _fit(self) -> None:
        """Keep a flexible width, because the price fields share one line."""


class Prices(QWidget):
    """A price is one value, since its input and its output are needed together."""

    committed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._entries = {key: _Amount(DOLLARS) for key in _PRICES}
        line = row()
        for key, entry in self._entries.items():
            entry.setAccessibleName(f"{_PRICES[key]} price")
            entry.committed.connect(self.committed)
            line.addLayout(column(Label(_PRICES[key], "caption"), entry, spacing=XS))
        self.setLayout(line)

    def present(self, value: Price | None) -> None:
        for key, entry in self._entries.items():
            entry.present(value and getattr(value, key))

    def read(self) -> dict[str, float] | None:
        amounts = {key: entry.read() for key, entry in self._entries.items()}
        return {key: amount for key, amount in amounts.items() if amount is not None} or None


Control = Toggle | Choice | TextEntry | Prices
