"""A scrolling column of rows, with a widget only for each row on screen."""

from collections.abc import Sequence

from PySide6.QtCore import QEvent, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea, QApplication, QFrame, QWidget

from ullage.ui.theme.tokens import COLUMN_WIDTH, XL, L, colors, look
from ullage.ui.transcript.row import TranscriptRow
from ullage.ui.widgets import height_at

_OUT_OF_SIGHT = -(2**14)


class RowScroller(QAbstractScrollArea):
    """The position is a row and where its top lies, never a distance from the start.

    So nothing on screen moves when rows above it are added, or turn out taller than estimated.
    """

    laid_out = Signal()
    side_margin = XL

    def __init__(self) -> None:
        super().__init__()
        self.rows: Sequence[TranscriptRow] = []
        self.widgets: dict[TranscriptRow, QWidget] = {}
        """The rows on screen, from the top."""
        self.following = True
        """Whether the view keeps to the end as rows are added."""
        self._anchor_index, self._anchor_y = 0, 0
        self._tops: dict[TranscriptRow, int] = {}
        self._parked: dict[TranscriptRow, QWidget] = {}
        self._laying_out = False
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.verticalScrollBar().setSingleStep(XL + L)
        self.viewport().setAutoFillBackground(False)
        look.changed.connect(self._restyle)

    def set_rows(self, rows: Sequence[TranscriptRow]) -> None:
        if not self.following:  # The first row on screen may have been folded away.
            anchor = next((row for row in self._tops if row in rows), None)
            if anchor is not None:
                self._anchor_index = rows.index(anchor)
                self._anchor_y = self._tops[anchor] - anchor.gap
        self.rows = rows
        self._lay_out()

    def follow(self) -> None:
        self.following = True
        self._lay_out()

    @property
    def anchor(self) -> tuple[int, int]:
        """The index of the first row on screen, and where its gap begins."""
        return self._anchor_index, self._anchor_y

    def scroll_to(self, index: int, y: int) -> None:
        self.following, self._anchor_index, self._anchor_y = False, index, y
        self._lay_out()

    def to_start(self) -> None:
        self.scroll_to(0, 0)

    def row_at(self, y: int) -> TranscriptRow | None:
        for row, widget in self.widgets.items():
            if widget.y() - row.gap <= y <= widget.geometry().bottom():
                return row
        return None

    def column(self) -> QRect:
        # The scroll bar counts as margin, so that the column lines up with the composer below.
        width = min(COLUMN_WIDTH, self.width() - 2 * self.side_margin)
        return QRect((self.width() - width) // 2 - self.viewport().x(), 0, width, self.height())

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        if not self._laying_out:
            bar = self.verticalScrollBar()
            self.following = bar.value() == bar.maximum()
            self._anchor_y += dy
            if bar.value() == 0:
                self._anchor_index = self._anchor_y = 0
            self._lay_out()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._lay_out()

    def event(self, event: QEvent) -> bool:
        if event.type() is QEvent.Type.LayoutRequest and any(
            height_at(widget, widget.width()) != row.height for row, widget in self.widgets.items()
        ):
            self._lay_out()
        return super().event(event)

    def _restyle(self) -> None:
        """Refill the rows on screen, whose documents hold the old theme's colours and sizes."""
        for row in self.widgets:
            row.stale = True
        self._lay_out()

    def _lay_out(self) -> None:
        if self._laying_out:
            return
        self._laying_out = True
        self._parked |= self.widgets
        before = {row: widget.geometry() for row, widget in self.widgets.items()}
        if self.following:
            self._anchor_at_end()
        if self._place() < self._bottom_y() and (self._anchor_index, self._anchor_y) != (0, 0):
            self.following = True  # The end has come into view, with room to spare.
            self._anchor_at_end()
            self._place()
        self._arrange(before)
        self._release_parked()
        self._set_scroll_bar()
        self._laying_out = False
        self.laid_out.emit()

    def _bottom_y(self) -> int:
        """Return the y at which the last row ends while the view follows the end."""
        return self.viewport().height() - L

    def _anchor_at_end(self) -> None:
        self._anchor_index, self._anchor_y = len(self.rows), self._bottom_y()

    def _place(self) -> int:
        """Find the rows on screen and their places, and return where the last one ends."""
        rows, height, column = self.rows, self.viewport().height(), self.column()
        index, y = min(self._anchor_index, len(rows)), self._anchor_y
        while y > 0 and index > 0:
            index -= 1
            if y - rows[index].height < height:  # Rows that a jump passes over stay unmeasured.
                self._measure(rows[index], column)
            y -= rows[index].gap + rows[index].height
        y = min(y, 0)
        if index < len(rows) and -y < 2 * height + rows[index].height:
            self._measure(rows[index], column)  # A low estimate could skip the anchor row.
        while index < len(rows) - 1 and y + rows[index].gap + rows[index].height <= 0:
            y += rows[index].gap + rows[index].height
            index += 1
        self._anchor_index, self._anchor_y = index, y
        self.widgets, self._tops = {}, {}
        while index < len(rows) and y < height:
            row = rows[index]
            self.widgets[row], self._tops[row] = self._measure(row, column), y + row.gap
            y += row.gap + row.height
            index += 1
        return y

    def _arrange(self, before: dict[TranscriptRow, QRect]) -> None:
        """Move the widgets into place. What has only slid up or down is not painted again."""
        viewport, column = self.viewport(), self.column()
        slide = next((y - before[row].y() for row, y in self._tops.items() if row in before), 0)
        viewport.scroll(0, slide)  # Scroll first, as Qt repaints everything after a resize.
        boxes = {row: box.translated(0, slide) for row, box in before.items()}
        for row, widget in self.widgets.items():
            left = row.left(column.width())
            box = QRect(column.x() + left, self._tops[row], column.width() - left, row.height)
            if box == boxes.get(row) == widget.geometry():
                del boxes[row]
            else:
                widget.setGeometry(box)
                widget.show()
                boxes[row] = box.united(boxes.get(row, box))
        for row, box in boxes.items():
            if row.panel:  # Its neighbours' corners may have changed with it.
                viewport.update(0, box.y() - L, viewport.width(), box.height() + 2 * L)

    def _measure(self, row: TranscriptRow, column: QRect) -> QWidget:
        if (widget := self._parked.get(row)) is None:
            widget = self._parked[row] = row.create()
            widget.setParent(self.viewport())
            widget.ensurePolished()
            row.stale = True
        if row.stale:
            row.stale = False
            row.fill(widget)
        width = column.width() - row.left(column.width())
        row.height = height_at(widget, width)
        return widget

    def _release_parked(self) -> None:
        """Delete the widgets that went off screen, unless the user is typing in one."""
        focus, parked, self._parked = QApplication.focusWidget(), self._parked, {}
        for row, widget in parked.items():
            if row in self.widgets:
                continue
            has_focus = focus is not None and widget.isAncestorOf(focus)
            if has_focus and row in self.rows:
                self._parked[row] = widget
                widget.move(0, _OUT_OF_SIGHT)
                continue
            if has_focus:
                self.setFocus()  # Or Qt would pass it to some button, for the next key to press.
            widget.hide()
            widget.deleteLater()

    def _set_scroll_bar(self) -> None:
        heights = [row.gap + row.height for row in self.rows]
        bar = self.verticalScrollBar()
        bar.setPageStep(self.viewport().height())
        bar.setRange(0, max(0, sum(heights) - self._bottom_y()))
        bar.setValue(sum(heights[: self._anchor_index]) - self._anchor_y)
        bar.setEnabled(bar.maximum() > 0)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            box = QRectF()
            for index, (row, widget) in enumerate(self.widgets.items(), self._anchor_index):
                if not row.panel:
                    continue
                if box.isNull() and self._shares_panel(index):
                    box = QRectF(widget.x(), -XL, 1, 1)
                box |= QRectF(widget.geometry())
                if not self._shares_panel(index + 1):
                    _paint_panel(painter, row, box)
                    box = QRectF()
                elif widget.geometry().bottom() >= self.viewport().height() - 1:
                    _paint_panel(painter, row, box.adjusted(0, 0, 0, XL))

    def _shares_panel(self, index: int) -> bool:
        """Whether this row lies in the panel of the row above it."""
        rows = self.rows
        if not 0 < index < len(rows):
            return False
        return rows[index].gap == 0 and rows[index].panel == rows[index - 1].panel


def _paint_panel(painter: QPainter, row: TranscriptRow, box: QRectF) -> None:
    assert row.panel
    painter.setBrush(QColor(getattr(colors(), row.panel.fill)))
    painter.setPen(QColor(getattr(colors(), row.panel.border)))
    painter.drawRoundedRect(box.adjusted(0.5, 0.5, -0.5, -0.5), row.panel.radius, row.panel.radius)
