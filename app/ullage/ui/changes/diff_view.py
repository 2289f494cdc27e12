"""The widget that scrolls through every file's diff, drawing only the rows in view."""

from collections.abc import Iterator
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

from ullage.ui.changes.comments import InlineComments
from ullage.ui.changes.drawing import DiffRowPainter, header_height, row_height
from ullage.ui.changes.pages import (
    HEADER,
    LINE_END,
    DiffDocument,
    DiffPosition,
    Selection,
    Side,
    cell_of,
)
from ullage.ui.changes.wording import file_title, heading_of
from ullage.ui.theme.tokens import colors, keep_styled
from ullage_daemon.protocol.review import Cell, Row

_NOTCH = 120


class Band(NamedTuple):
    """The vertical position and the height of a row, with its comment, in the viewport."""

    row: int
    top: int
    height: int


Key = Qt.Key


class DiffView(QAbstractScrollArea):
    """The scroll bar counts rows, as a row's height is known only once it is near the view.

    The wheel moves by pixels, so that a row taller than the view can be read. The first row starts
    a header's height above the view, so that the panel's bar stands in for the top file's header.
    """

    scrolled = Signal()
    activated = Signal()
    """The user wants to comment on the selected lines, or to show those that a heading hides."""
    revert_wanted = Signal()
    """The user wants to revert the hunk that the caret is in, or the file whose header it is on."""

    def __init__(self, comments: InlineComments) -> None:
        super().__init__()
        self.setObjectName("diff")
        self.setAccessibleName("Diff")
        self.document: DiffDocument | None = None
        self.selection = Selection()
        self._comments = comments
        self._pointer: QPoint | None = None
        self._hovered: tuple[int, int] | None = None
        self._is_dragging = False
        self._cut_px = 0  # This much of the first row is scrolled away.
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.viewport().setMouseTracking(True)
        comments.editor.setParent(self.viewport())
        comments.changed.connect(self.measure)
        comments.closing.connect(self.setFocus)
        self.scrolled.connect(self._place_editor)
        keep_styled(self, self.measure)

    @property
    def row_count(self) -> int:
        return self.document.row_count if self.document else 0

    def show_document(self, document: DiffDocument | None) -> None:
        """Show other files, or the same ones anew, and stay at the same place in them."""
        earlier, self.document = self.document, document
        first, caret, cut_px = self.verticalScrollBar().value(), self.selection.caret.row, 0
        if earlier and document:
            first, caret = (document.place_of(at, earlier) for at in (first, caret))
            cut_px = self._cut_px
        else:
            first = caret = 0
        self.verticalScrollBar().setMaximum(self.row_count)
        self._go_to(first, cut_px)
        self.measure()
        self._select_row(caret)

    def show_file(self, index: int) -> None:
        if self.document:
            self._go_to(self.document.starts[index], 0)
            self._select_row(self.document.starts[index])

    def select(self, selection: Selection) -> None:
        self.selection = selection
        if self.document:
            self.setAccessibleDescription(self._describe(self.document, selection.caret.row))
        self.viewport().update()

    def select_all(self) -> None:
        """Select the file that the caret is in."""
        if document := self.document:
            index = document.index_at(self.selection.caret.row)
            start, end = document.starts[index : index + 2]
            ends = DiffPosition(start, 0), DiffPosition(end - 1, LINE_END)
            self.select(Selection(*ends, self.selection.side))

    def point_at(self, point: QPoint) -> None:
        """Move the caret to `point`, unless the row there is selected already."""
        if self.document:
            side = self._side_at(point)
            place = self._place(point, side)
            if place.row not in self.selection.rows or side != self.selection.side:
                self.select(Selection(place, place, side))

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.document:
            with QPainter(self.viewport()) as painter:
                for band in self.bands():
                    self._draw(painter, self.document, band)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._is_dragging = False
        if not self.document or event.button() != Qt.MouseButton.LeftButton:
            return
        side = self._side_at(point := event.position().toPoint())
        place = self._place(point, side)
        if self._is_on_revert(point):
            self.select(Selection(place, place, side))
            self.revert_wanted.emit()
        elif self._is_on_comment(point):
            self.select(Selection(place, place, side))
            self.activated.emit()
        elif self._is_on_button(point):
            self.point_at(point)
            self.activated.emit()
        else:
            self._is_dragging = True
            extends = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
            self.select(Selection(self.selection.anchor if extends else place, place, side))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Select a word. On a button do nothing, since another hunk may be there by now."""
        point = event.position().toPoint()
        if not self._is_on_button(point) and (cell := self._cell_at(point, self.selection.side)):
            self.select(self.selection.on_word(cell.text, self.selection.caret))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = self._pointer = event.position().toPoint()
        if self.document and self._is_dragging and event.buttons() & Qt.MouseButton.LeftButton:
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
        elif key in (Key.Key_BracketLeft, Key.Key_BracketRight):
            side: Side = "old" if key == Key.Key_BracketLeft else "new"
            self.select(self.selection._replace(side=side))
        else:
            super().keyPressEvent(event)

    def _drawing(self, at: int) -> tuple[DiffRowPainter, int]:
        """Return the painter of a row's file, and the row's number in that file."""
        assert self.document
        pages, within = self.document.locate(at)
        return DiffRowPainter(pages, max(2, self.viewport().width())), within

    def _draw(self, painter: QPainter, document: DiffDocument, band: Band) -> None:
        (at, top, height), theme = band, colors()
        pages, (drawing, within) = document.locate(at)[0], self._drawing(at)
        box, side = QRect(0, top, drawing.width, drawing.height_of(within)), self.selection.side
        if within == HEADER:
            drawing.draw_header(painter, box)
        elif row := pages.row(within):
            drawing.draw(painter, within, row, box, (pages.side(side), self.selection.columns(at)))
            below = QRect(0, box.bottom() + 1, box.width(), height - box.height())
            self._comments.draw(painter, pages.spec.file.path, row, below)
            pointer = self._pointer
            if pointer and box.contains(pointer) and cell_of(row, drawing.side_at(pointer.x())):
                drawing.draw_comment_mark(painter, top, drawing.side_at(pointer.x()), theme.muted)
        if at == self.selection.caret.row and self.hasFocus():
            row = pages.row(within)
            is_on_right = pages.side(side) == "new" and row and row.kind != "hunk"
            left = drawing.column_width if is_on_right else 0
            painter.fillRect(left, top, 2, box.height(), QColor(theme.accent))

    def _describe(self, document: DiffDocument, at: int) -> str:
        pages, within = document.locate(at)
        if (row := pages.row(within)) is None:
            return f"{file_title(pages.spec.file)} {pages.notes}"
        if (cell := cell_of(row, pages.side(self.selection.side))) is None:
            return " ".join(heading_of(row))
        kind = "Line" if row.kind == "same" else "Added" if cell is row.new else "Removed"
        comments = (
            f"Comment: {each.text}" for each in self._comments.on(pages.spec.file.path, row)
        )
        return " ".join([f"{kind} {cell.number}: {cell.text}", *comments])

    def _select_row(self, at: int) -> None:
        caret = DiffPosition(self._within(at), 0)
        self.select(Selection(caret, caret))

    def _move_caret(self, place: DiffPosition, extends: bool) -> None:
        anchor = self.selection.anchor if extends else place
        self.select(Selection(anchor, place, self.selection.side))

    def _within(self, at: int) -> int:
        return max(0, min(at, self.row_count - 1))

    def _row_at(self, point: QPoint) -> Row | None:
        return self.document.row(self.band_at(point.y()).row) if self.document else None

    def _side_at(self, point: QPoint) -> Side | None:
        return self._drawing(self.band_at(point.y()).row)[0].side_at(point.x())

    def _cell_at(self, point: QPoint, side: Side | None) -> Cell | None:
        if not self.document or (row := self._row_at(point)) is None:
            return None
        return cell_of(row, self.document.locate(self.band_at(point.y()).row)[0].side(side))

    def _is_on_revert(self, point: QPoint) -> bool:
        at, top, _ = self.band_at(point.y())
        drawing, within = self._drawing(at)
        if within == HEADER:
            return drawing.is_on_revert_file(point - QPoint(0, top))
        return drawing.is_on_revert(self._row_at(point), point.x())

    def _is_on_comment(self, point: QPoint) -> bool:
        at, top, _ = self.band_at(point.y())
        drawing, within = self._drawing(at)
        return self._row_at(point) is not None and point.y() - top >= drawing.height_of(within)

    def _is_on_button(self, point: QPoint) -> bool:
        if not self.document:
            return False
        drawing, x = self._drawing(self.band_at(point.y()).row)[0], point.x()
        is_on_number = self._cell_at(point, drawing.side_at(x)) and drawing.is_in_gutter(x)
        is_on_opener = (row := self._row_at(point)) and drawing.is_on_opener(row, x)
        is_on_line_button = bool(is_on_number or is_on_opener)
        return is_on_line_button or self._is_on_revert(point) or self._is_on_comment(point)

    def _place(self, point: QPoint, side: Side | None) -> DiffPosition:
        at, top, _ = self.band_at(point.y())
        if at > self._within(at):
            return DiffPosition(self._within(at), LINE_END)
        cell, inside = self._cell_at(point, side), point - QPoint(0, top)
        column = self._drawing(at)[0].column_at(cell, side, inside) if cell else 0
        return DiffPosition(max(0, at), column)

    @property
    def shown(self) -> range:
        first = self.verticalScrollBar().value()
        return range(first, first + sum(1 for _ in self.bands()))

    def height_of(self, at: int) -> int:
        if not self.document:
            return row_height()
        pages, (drawing, within) = self.document.locate(at)[0], self._drawing(at)
        row, path = pages.row(within), pages.spec.file.path
        below = self._comments.height_below(path, row, drawing.width) if row else 0
        return drawing.height_of(within) + below

    def bands(self) -> Iterator[Band]:
        row, top = self.verticalScrollBar().value(), -self._cut_px - header_height()
        while top < self.viewport().height() and row < self.row_count:
            yield (band := Band(row, top, self.height_of(row)))
            row, top = row + 1, top + band.height

    def band_at(self, y: int) -> Band:
        """Return the row at `y` or, outside the view, the row that would scroll in next."""
        band = Band(self.verticalScrollBar().value() - 1, y, 0)
        for band in self.bands():
            if y < band.top + band.height:
                return band
        return Band(band.row + 1, y, 0)

    def reveal(self, row: int) -> None:
        if row <= self.band_at(0).row:
            self._go_to(row, 0)
            if self.document and self.document.locate(row)[1] != HEADER:
                self.scroll_by(-header_height())
        elif (first := self._first_with(row)) > self.verticalScrollBar().value():
            self._go_to(first, 0)

    def scroll_by(self, px: int) -> None:
        bar = self.verticalScrollBar()
        first, cut_px = bar.value(), self._cut_px + px
        while cut_px < 0 < first:
            first -= 1
            cut_px += self.height_of(first)
        while first < bar.maximum() and cut_px >= self.height_of(first):
            cut_px -= self.height_of(first)
            first += 1
        if first == bar.maximum():
            rest_px = sum(map(self.height_of, range(first, min(first + 3, self.row_count))))
            cut_px = min(cut_px, rest_px - self._room_px)
        self._go_to(first, max(0, cut_px))

    def measure(self) -> None:
        """Update the scroll bar after heights have changed. The last file can reach the top."""
        bar, last_file = self.verticalScrollBar(), self.document.starts[-2] if self.document else 0
        is_at_end = last_file < bar.value() == bar.maximum()
        bar.setPageStep(self.viewport().height() // row_height())
        bar.setMaximum(max(last_file, self._first_with(max(0, self.row_count - 1), last_file)))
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

    @property
    def _room_px(self) -> int:
        return self.viewport().height() + header_height()

    def _go_to(self, first: int, cut_px: int) -> None:
        self.verticalScrollBar().setValue(first)
        self._cut_px = cut_px
        self.viewport().update()
        self.scrolled.emit()

    def _first_with(self, last: int, earliest: int = 0) -> int:
        """Return the earliest top row that leaves the whole of row `last` in view."""
        first, spare_px = last, self._room_px - self.height_of(last)
        while first > earliest and (spare_px := spare_px - self.height_of(first - 1)) >= 0:
            first -= 1
        # A row at the very top would start behind the panel's bar.
        return min(first, max(0, last - 2))

    def _place_editor(self) -> None:
        """Keep the editor under its line. Out of view it is not hidden, so it keeps the focus."""
        editor, document = self._comments.editor, self.document
        if editor.isHidden() or not document:
            return
        height = editor.sizeHint().height()
        top = 0 if self._comments.is_orphaned else -height
        for at, row_top, row_px in self.bands():
            pages, within = document.locate(at)
            if (row := pages.row(within)) and self._comments.is_editing(pages.spec.file.path, row):
                top = row_top + row_px - height
        editor.setGeometry(0, top, self.viewport().width(), height)
