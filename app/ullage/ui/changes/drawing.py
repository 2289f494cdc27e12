"""Lays out and paints one row of a diff, wrapping long lines of code."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import cast

from PySide6.QtCore import QPoint, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontMetrics,
    QFontMetricsF,
    QPainter,
    QTextLayout,
    QTextLine,
    QTextOption,
)

from ullage.ui.changes.pages import HEADER, DiffPages, Side, Tint, cell_of
from ullage.ui.changes.wording import file_title, heading_of
from ullage.ui.theme.icons import paint_icon
from ullage.ui.theme.tokens import RADIUS, SMALL_PX, XS, M, S, colors, font, mono_font, scaled
from ullage.ui.widgets import utf16_length, write_line
from ullage.ui.wording import signed_counts
from ullage_daemon.protocol.review import Cell, Row

# These characters would break a line, hide in it, or reorder it on screen.
_INVISIBLE = [*range(9), *range(10, 32), 0x85, *range(0x2028, 0x202F), *range(0x2066, 0x206A)]
_REPLACEMENTS = dict.fromkeys(_INVISIBLE, "\ufffd")


class WrappedLine:
    def __init__(
        self, text: str, font: QFont, width: int, pitch: int, tints: Sequence[Tint] = ()
    ) -> None:
        """Wrap one line of code to `width`, in rows that are each `pitch` pixels high."""
        self._text, self._pitch = text, pitch
        self.layout, option = QTextLayout(text.translate(_REPLACEMENTS), font), QTextOption()
        option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        option.setTextDirection(Qt.LayoutDirection.LeftToRight)
        option.setTabStopDistance(4 * QFontMetricsF(font).horizontalAdvance("0"))
        self.layout.setTextOption(option)
        self.layout.setFormats(list(map(self._format, tints)))
        self.lines: list[QTextLine] = []
        self.layout.beginLayout()
        left = 0.0
        while (line := self.layout.createLine()).isValid():
            line.setLineWidth(width - left)
            line.setPosition(QPointF(left, len(self.lines) * pitch + (pitch - line.height()) / 2))
            self.lines.append(line)
            # The rest hangs under the line's start, since indentation means something in code.
            left = left or min(_x_of(line, len(text) - len(text.lstrip())), width / 2)
        self.layout.endLayout()

    def boxes(self, span: tuple[int, int]) -> Iterator[QRectF]:
        """Yield the rectangles that a span of characters covers, one for each wrapped row."""
        start, end = map(self._units, span)
        for at, line in enumerate(self.lines):
            ends = max(start, line.textStart()), min(end, line.textStart() + line.textLength())
            if ends[0] < ends[1]:
                left, right = (_x_of(line, each) for each in ends)
                yield QRectF(left, at * self._pitch, right - left, self._pitch)

    def column_at(self, point: QPoint) -> int:
        if (at := point.y() // self._pitch) >= len(self.lines):
            return len(self._text)
        units = self.lines[at].xToCursor(point.x())
        return len(self._text.encode("utf-16-le")[: 2 * units].decode("utf-16-le", "ignore"))

    def _format(self, tint: Tint) -> QTextLayout.FormatRange:
        start, end, color = tint
        span = QTextLayout.FormatRange()
        span.start = self._units(start)
        span.length = self._units(end) - span.start
        span.format.setForeground(QColor(getattr(colors(), color)))
        return span

    def _units(self, characters: int) -> int:
        return utf16_length(self._text[:characters])


def _x_of(line: QTextLine, units: int) -> float:
    return cast(tuple[float, int], line.cursorToX(units))[0]


@lru_cache(maxsize=512)  # Each move of the pointer asks about every row in view.
def rows_needed(text: str, font: QFont, width: int) -> int:
    return len(WrappedLine(text, font, width, 1).lines)


_ROW_HEIGHT, _HEADER_HEIGHT = 20, 40
_WRAPPED = Qt.TextFlag.TextWordWrap
_REVERT_WIDTH = 76
_MARK_ALPHA = 56
_SIGNS = {"old": ("−", "danger"), "new": ("+", "added")}
_AT_END = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter

_Fill = tuple[tuple[int, int], QColor]


class DiffRowPainter:
    """A painter is made for each paint or click, so it has the current theme and sizes."""

    def __init__(self, pages: DiffPages, width: int) -> None:
        self._pages, self.width = pages, width
        self._theme, self._mono, self._small = colors(), mono_font(SMALL_PX), font(SMALL_PX)
        self.sides: list[Side | None] = ["old", "new"] if pages.is_split else [None]
        self.column_width = width // len(self.sides)
        digits = max(2, len(str(pages.outline.last_number if pages.outline else 0)))
        self._number_width = round(digits * QFontMetricsF(self._mono).horizontalAdvance("0")) + S
        self._numbers_width = self._number_width * (1 if pages.is_split else 2)
        self._gutter_width = self._numbers_width + row_height()
        self._text_width = max(row_height(), self.column_width - self._gutter_width - XS - S)

    def height_of(self, at: int) -> int:
        """Return a row's height, which is that of one line until the row has been fetched."""
        if at == HEADER:
            notes = self._pages.notes
            return header_height() + (_prose_height(notes, self.width - 2 * M) + 2 * S) * bool(
                notes
            )
        row = self._pages.row(at)
        cells = [cell for side in self.sides if row and (cell := cell_of(row, side))]
        needed = (rows_needed(cell.text, self._mono, self._text_width) for cell in cells)
        return max(needed, default=1) * row_height()

    def side_at(self, x: int) -> Side | None:
        return self.sides[-1] if x >= self.column_width else self.sides[0]

    def is_in_gutter(self, x: int) -> bool:
        return x % self.column_width < self._gutter_width

    def is_on_revert(self, row: Row | None, x: int) -> bool:
        return bool(row and row.can_revert and x > self.width - scaled(_REVERT_WIDTH))

    def is_on_opener(self, row: Row, x: int) -> bool:
        words = filter(None, heading_of(row))
        end = M + sum(QFontMetrics(self._small).horizontalAdvance(each) + S for each in words)
        return row.hidden_lines > 0 and x < end

    def column_at(self, cell: Cell, side: Side | None, point: QPoint) -> int:
        """Return the column of text at `point`, measured from the row's top left corner."""
        wrapped = WrappedLine(cell.text, self._mono, self._text_width, row_height())
        return wrapped.column_at(point - QPoint(self._text_left(self._left(side)), 0))

    def is_on_revert_file(self, point: QPoint) -> bool:
        """Whether a point, measured from the header's top left corner, is on its button."""
        is_at_end = point.x() > self.width - scaled(_REVERT_WIDTH)
        return self._pages.can_revert and is_at_end and point.y() < header_height()

    def draw_header(self, painter: QPainter, band: QRect) -> None:
        theme, file = self._theme, self._pages.spec.file
        bar = QRect(0, band.top(), self.width, header_height())
        painter.fillRect(band, QColor(theme.sunken))
        painter.fillRect(bar, QColor(theme.canvas))
        for y in (bar.top(), bar.bottom(), band.bottom()):
            painter.fillRect(0, y, self.width, 1, QColor(theme.border))
        free = bar.adjusted(M, 0, -S, 0)
        painter.setFont(self._small)
        if self._pages.can_revert:
            write_line(painter, free, "Revert file", theme.accent, at_end=True)
            free.adjust(0, 0, -S, 0)
        for text, color in reversed(signed_counts(file.added, file.removed)):
            write_line(painter, free, text, getattr(theme, color), at_end=True)
        painter.setFont(font(weight=QFont.Weight.DemiBold))
        write_line(painter, free, file_title(file), theme.text)
        painter.setFont(font())
        painter.setPen(QColor(theme.muted))
        painter.drawText(band.adjusted(M, bar.height() + S, -M, 0), _WRAPPED, self._pages.notes)

    def draw(
        self,
        painter: QPainter,
        at: int,
        row: Row,
        band: QRect,
        selected: tuple[Side | None, tuple[int, int]],
    ) -> None:
        """Draw one of the file's rows. `selected` has the selection's column and its characters."""
        top, height, theme = band.top(), band.height(), self._theme
        if row.kind == "hunk":
            self._draw_heading(painter, row, band)
            return
        for side in self.sides:
            box = QRect(self._left(side), top, self.column_width, height)
            if cell := cell_of(row, side):
                version = _version_of(row, cell)
                fills = self._marks(cell, version)
                if side == selected[0]:
                    fills.append((selected[1], QColor(theme.selection)))
                tints = self._pages.tints(at).get((version, cell.number), [])
                self._draw_gutter(painter, row, cell, box)
                self._draw_text(painter, cell, tints, fills, box)
            else:
                painter.fillRect(box, QColor(theme.sunken))
        if self._pages.is_split:
            painter.fillRect(self.column_width, top, 1, height, QColor(theme.border))

    def draw_comment_mark(self, painter: QPainter, top: int, side: Side | None, color: str) -> None:
        size = row_height()
        box = QRectF(self._left(side) + self._numbers_width + 2, top, size - 2, size)
        painter.fillRect(box, QColor(self._theme.surface))
        paint_icon(painter, "comment", color, box.adjusted(2, 3, -2, -3))

    def _left(self, side: Side | None) -> int:
        return self.column_width if side == "new" else 0

    def _text_left(self, column_left: int) -> int:
        return column_left + self._gutter_width + XS

    def _draw_heading(self, painter: QPainter, row: Row, box: QRect) -> None:
        theme = self._theme
        painter.fillRect(box, QColor(theme.sunken))
        painter.setFont(self._small)
        free = box.adjusted(M, 0, -S, 0)
        if row.can_revert:
            write_line(painter, free, "Revert", theme.accent, at_end=True)
        for text, color in zip(heading_of(row), (theme.muted, theme.accent), strict=True):
            if text:
                write_line(painter, free, text, color)

    def _draw_gutter(self, painter: QPainter, row: Row, cell: Cell, box: QRect) -> None:
        theme, (sign, color) = self._theme, _SIGNS[_version_of(row, cell)]
        painter.setFont(self._mono)
        if row.kind == "changed":
            painter.fillRect(box, QColor(getattr(theme, f"{color}_soft")))
            painter.setPen(QColor(getattr(theme, color)))
            slot = QRect(box.left() + self._numbers_width, box.top(), row_height(), row_height())
            painter.drawText(slot, Qt.AlignmentFlag.AlignCenter, sign)
        painter.setPen(QColor(theme.muted))
        slot = QRect(box.left(), box.top(), self._number_width, row_height())
        for numbered in [cell] if self._pages.is_split else [row.old, row.new]:
            if numbered:
                painter.drawText(slot, _AT_END, str(numbered.number))
            slot.translate(self._number_width, 0)

    def _draw_text(
        self, painter: QPainter, cell: Cell, tints: list[Tint], fills: list[_Fill], box: QRect
    ) -> None:
        wrapped = WrappedLine(cell.text, self._mono, self._text_width, row_height(), tints)
        corner = QPoint(self._text_left(box.left()), box.top())
        for span, fill in fills:
            for filled in wrapped.boxes(span):
                painter.fillRect(filled.translated(corner), fill)
        painter.setPen(QColor(self._theme.text))
        wrapped.layout.draw(painter, corner)
        if cell.ending:
            top = box.top() + (len(wrapped.lines) - 1) * row_height()
            after = QRect(box.left(), top, box.width(), row_height())
            after.setLeft(corner.x() + round(wrapped.lines[-1].naturalTextRect().right()) + M)
            painter.setFont(self._small)
            write_line(painter, after, cell.ending, self._theme.muted)

    def _marks(self, cell: Cell, version: Side) -> list[_Fill]:
        color = QColor(getattr(self._theme, _SIGNS[version][1]))
        color.setAlpha(_MARK_ALPHA)
        return [(span, color) for span in zip(cell.marks[::2], cell.marks[1::2], strict=True)]


def row_height() -> int:
    return scaled(_ROW_HEIGHT)


def header_height() -> int:
    return scaled(_HEADER_HEIGHT)


def comment_height(text: str, width: int) -> int:
    """Return the height of a comment's card and its margins, in a view of this width."""
    return _prose_height(text, width - 4 * M) + 3 * S


def draw_comment(painter: QPainter, text: str, box: QRect) -> None:
    theme, card = colors(), box.adjusted(M, XS, -M, -XS)
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QColor(theme.border))
    painter.setBrush(QColor(theme.accent_soft))
    painter.drawRoundedRect(QRectF(card).adjusted(0.5, 0.5, -0.5, -0.5), RADIUS, RADIUS)
    painter.setFont(font())
    painter.setPen(QColor(theme.text))
    painter.drawText(card.adjusted(M, S, -M, 0), _WRAPPED, text)
    painter.restore()


def _prose_height(text: str, width: int) -> int:
    return QFontMetrics(font()).boundingRect(QRect(0, 0, width, 0), _WRAPPED, text).height()


def _version_of(row: Row, cell: Cell) -> Side:
    return "new" if cell is row.new else "old"
