"""Scrolls through rows whose heights are known only once they are near the view."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QAbstractScrollArea, QApplication

from ullage.ui.changes.drawing import row_height

_NOTCH = 120


class Band(NamedTuple):
    """Where a row is in the view."""

    row: int
    top: int
    height: int


class DiffScroller(QAbstractScrollArea):
    """The bar counts rows. The wheel moves by pixels, so a row taller than the view can be read."""

    scrolled = Signal()
    """Other rows may be in view."""

    def __init__(self) -> None:
        super().__init__()
        self._cut_px = 0
        """How much of the first row is above the view."""
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    @property
    def row_count(self) -> int:
        raise NotImplementedError

    def heights(self) -> Callable[[int], int]:
        """Of any row, at the present width."""
        raise NotImplementedError

    @property
    def shown(self) -> range:
        first = self.verticalScrollBar().value()
        return range(first, first + sum(1 for _ in self.bands()))

    def bands(self) -> Iterator[Band]:
        row, top, height_of = self.verticalScrollBar().value(), -self._cut_px, self.heights()
        while top < self.viewport().height():
            yield (band := Band(row, top, height_of(row)))
            row, top = row + 1, top + band.height

    def band_at(self, y: int) -> Band:
        """Outside the view, it is the row that would come into it next."""
        band = Band(self.verticalScrollBar().value() - 1, y, 0)
        if y >= 0:
            for band in self.bands():
                if y < band.top + band.height:
                    return band
            return Band(band.row + 1, y, 0)
        return band

    def reveal(self, row: int) -> None:
        bar = self.verticalScrollBar()
        if row <= bar.value():
            self._go_to(row, 0)
        elif (first := self._first_with(row)) > bar.value():
            self._go_to(first, 0)

    def scroll_by(self, px: int) -> None:
        bar, height_of = self.verticalScrollBar(), self.heights()
        first, cut_px = bar.value(), self._cut_px + px
        while cut_px < 0 < first:
            first -= 1
            cut_px += height_of(first)
        while first < bar.maximum() and cut_px >= height_of(first):
            cut_px -= height_of(first)
            first += 1
        if first == bar.maximum():
            cut_px = min(cut_px, height_of(first) - self.viewport().height())
        self._go_to(first, max(0, cut_px))

    def measure(self) -> None:
        """Call it when heights may have changed. A view that is at the end stays there."""
        bar = self.verticalScrollBar()
        is_at_end = 0 < bar.value() == bar.maximum()
        bar.setPageStep(self.viewport().height() // row_height())
        bar.setMaximum(self._first_with(max(0, self.row_count - 1)))
        if is_at_end:
            bar.setValue(bar.maximum())
        self.scroll_by(0)

    def wheelEvent(self, event: QWheelEvent) -> None:
        notch_px = QApplication.wheelScrollLines() * row_height()
        self.scroll_by(-(event.pixelDelta().y() or event.angleDelta().y() * notch_px // _NOTCH))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.measure()

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        self._cut_px = 0
        self.viewport().update()
        self.scrolled.emit()

    def _go_to(self, first: int, cut_px: int) -> None:
        self.verticalScrollBar().setValue(first)
        self._cut_px = cut_px
        self.viewport().update()
        self.scrolled.emit()

    def _first_with(self, last: int) -> int:
        """The earliest first row that leaves all of this one in view."""
        height_of = self.heights()
        first, spare_px = last, self.viewport().height() - height_of(last)
        while first > 0 and (spare_px := spare_px - height_of(first - 1)) >= 0:
            first -= 1
        return first
