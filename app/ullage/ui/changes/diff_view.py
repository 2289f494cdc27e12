"""The widget that scrolls through a diff of any length, drawing only the rows in view."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from PySide6.QtCore import QEvent, QPoint, QRect, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QApplication

from ullage.ui.changes.drawing import DiffRowPainter, row_height
from ullage.ui.changes.pages import LINE_END, DiffPages, DiffPosition, Selection, Side, cell_of
from ullage.ui.changes.wording import heading_of
from ullage.ui.theme.tokens import colors, keep_styled
from ullage_daemon.protocol.review import Row

_NOTCH = 120


class Band(NamedTuple):
    """The vertical position and the height of a row in the viewport."""

    row: int
    top: int
    height: int


Key = Qt.Key


class DiffView(QAbstractScrollArea):
    """The scroll bar counts rows, as a row's height is known only once it is near the view.

    The wheel moves by pixels, so that a row taller than the view can be read.
    """

    scrolled = Signal()
    activated = Signal()
    """The user wants to comment on the selected lines, or to show those that a heading hides."""
    revert_wanted = Signal()
    """The user wants to revert the hunk that the caret is in."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("diff")
        self.setAccessibleName("Diff")
        self.pages: DiffPages | None = None
        self.selection = Selection()
        self.commented: set[tuple[str, int | None, int | None]] = set()
        """The rows that have a comment, each as a path and its old and new line numbers."""
        self._pointer: QPoint | None = None
        self._hovered: tuple[int, int] | None = None
        self._is_dragging = False
        self._cut_px = 0  # This much of the first row is above the view.
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.viewport().setMouseTracking(True)
        keep_styled(self, self.measure)

    @property
    def row_count(self) -> int:
        return self.pages.row_count if self.pages else 0

    def heights(self) -> Callable[[int], int]:
        """Return a function that gives any row's height at the present width."""
        return self._drawing().height_of if self.pages else lambda _: row_height()

    def show_pages(self, pages: DiffPages | None, first_row: int = 0, caret_row: int = 0) -> None:
        self.pages = pages
        self.measure()
        self.reveal(0)
        self.verticalScrollBar().setValue(first_row)
        caret = DiffPosition(self._within(caret_row), 0)
        self.select(Selection(caret, caret, "new" if pages and pages.is_split else None))

    def select(self, selection: Selection) -> None:
        self.selection = selection
        if row := self.pages and self.pages.row(selection.caret.row):
            cell = cell_of(row, selection.side)
            kind = "Line" if row.kind == "same" else "Added" if cell is row.new else "Removed"
            text = f"{kind} {cell.number}: {cell.text}" if cell else " ".join(heading_of(row))
            self.setAccessibleDescription(text)
        self.viewport().update()

    def select_all(self) -> None:
        if self.pages and self.pages.row_count:
            end = DiffPosition(self.pages.row_count - 1, LINE_END)
            self.select(self.selection._replace(anchor=DiffPosition(0, 0), caret=end))

    def point_at(self, point: QPoint) -> None:
        """Move the caret to `point`, unless the row there is selected already."""
        if self.pages:
            side = self._drawing().side_at(point.x())
            place = self._place(point, side)
            if place.row not in self.selection.rows or side != self.selection.side:
                self.select(Selection(place, place, side))

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.pages:
            return
        drawing, theme = self._drawing(), colors()
        with QPainter(self.viewport()) as painter:
            for at, top, height in self.bands():
                if (row := self.pages.row(at)) is None:
                    continue
                drawing.draw(painter, at, row, QRect(0, top, drawing.width, height), self.selection)
                if at == self.selection.caret.row and self.hasFocus():
                    is_on_right = self.selection.side == "new" and row.kind != "hunk"
                    left = drawing.column_width if is_on_right else 0
                    painter.fillRect(left, top, 2, height, QColor(theme.accent))
                side = drawing.side_at(self._pointer.x()) if self._pointer else None
                if self.key_of(row) in self.commented:
                    own = drawing.sides[-1 if row.new else 0]
                    drawing.draw_comment_mark(painter, top, own, theme.accent)
                elif self._pointer and 0 <= self._pointer.y() - top < height and cell_of(row, side):
                    drawing.draw_comment_mark(painter, top, side, theme.muted)

    def key_of(self, row: Row) -> tuple[str, int | None, int | None]:
        assert self.pages
        old, new = (cell.number if cell else None for cell in (row.old, row.new))
        return self.pages.spec.file.path, None if new else old, new

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._is_dragging = False
        if not self.pages or event.button() != Qt.MouseButton.LeftButton:
            return
        point, drawing = event.position().toPoint(), self._drawing()
        side = drawing.side_at(point.x())
        place = self._place(point, side)
        if drawing.is_on_revert(self._row_at(point), point.x()):
            self.select(Selection(place, place, side))
            self.revert_wanted.emit()
        elif self._is_on_button(point):
            self.point_at(point)
            self.activated.emit()
        else:
            self._is_dragging = True
            extends = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
            self.select(Selection(self.selection.anchor if extends else place, place, side))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Select a word. On a button do nothing, since another hunk may be there by now."""
        point, (at, column) = event.position().toPoint(), self.selection.caret
        row = self._row_at(point)
        if row and not self._is_on_button(point) and (cell := cell_of(row, self.selection.side)):
            self.select(self.selection.on_word(cell.text, DiffPosition(at, column)))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = self._pointer = event.position().toPoint()
        if self.pages and self._is_dragging and event.buttons() & Qt.MouseButton.LeftButton:
            self._move_caret(self._place(point, self.selection.side), extends=True)
            if not 0 <= point.y() < self.viewport().height():
                self.scroll_by(point.y() - max(0, min(point.y(), self.viewport().height())))
        shapes = Qt.CursorShape
        shape = shapes.PointingHandCursor if self._is_on_button(point) else shapes.IBeamCursor
        self.viewport().setCursor(shape)
        hovered = self.band_at(point.y()).row, 2 * point.x() // self.viewport().width()
        if hovered != self._hovered:
            self._hovered = hovered
            self.viewport().update()

    def leaveEvent(self, event: QEvent) -> None:
        self._pointer = self._hovered = None
        self.viewport().update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, extends = event.key(), bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
        steps: dict[int, int] = {Key.Key_Up: -1, Key.Key_Home: -LINE_END}
        steps |= {Key.Key_Down: 1, Key.Key_End: LINE_END}
        if key in steps:
            self.reveal(at := self._within(self.selection.caret.row + steps[key]))
            self._move_caret(DiffPosition(at, LINE_END * (extends and key == Key.Key_End)), extends)
        elif key in (Key.Key_PageUp, Key.Key_PageDown):
            page_px = self.viewport().height() - 2 * row_height()
            self.scroll_by(page_px if key == Key.Key_PageDown else -page_px)
            at = self.band_at(page_px if key == Key.Key_PageDown else 0).row
            self._move_caret(DiffPosition(self._within(at), 0), extends)
        elif self.selection.side and key in (Key.Key_BracketLeft, Key.Key_BracketRight):
            side: Side = "old" if key == Key.Key_BracketLeft else "new"
            self.select(self.selection._replace(side=side))
        else:
            super().keyPressEvent(event)

    def _drawing(self) -> DiffRowPainter:
        assert self.pages
        return DiffRowPainter(self.pages, max(2, self.viewport().width()))

    def _move_caret(self, place: DiffPosition, extends: bool) -> None:
        anchor = self.selection.anchor if extends else place
        self.select(Selection(anchor, place, self.selection.side))

    def _within(self, at: int) -> int:
        return max(0, min(at, self.row_count - 1))

    def _row_at(self, point: QPoint) -> Row | None:
        return self.pages.row(self.band_at(point.y()).row) if self.pages else None

    def _is_on_button(self, point: QPoint) -> bool:
        if (row := self._row_at(point)) is None:
            return False
        drawing, x = self._drawing(), point.x()
        has_line = cell_of(row, drawing.side_at(x)) is not None
        is_on_number = has_line and drawing.is_in_gutter(x)
        return drawing.is_on_revert(row, x) or is_on_number or drawing.is_on_opener(row, x)

    def _place(self, point: QPoint, side: Side | None) -> DiffPosition:
        at, top, _ = self.band_at(point.y())
        if at > self._within(at):
            return DiffPosition(self._within(at), LINE_END)
        cell = (row := self._row_at(point)) and cell_of(row, side)
        inside = point - QPoint(0, top)
        column = self._drawing().column_at(cell, side, inside) if cell else 0
        return DiffPosition(max(0, at), column)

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
        """Return the row at `y` or, outside the view, the row that would scroll in next."""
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
        """Update the scroll bar after heights have changed. A view at the end stays there."""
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
        """Return the earliest top row that leaves the whole of row `last` in view."""
        height_of = self.heights()
        first, spare_px = last, self.viewport().height() - height_of(last)
        while first > 0 and (spare_px := spare_px - height_of(first - 1)) >= 0:
            first -= 1
        return first
