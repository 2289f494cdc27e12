"""Shows a text with line numbers and colours, a slice at a time so that the window stays alive."""

import asyncio
import time
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import (
    QColor,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QTextBlock,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
    QTextFormat,
    QTextLayout,
)
from PySide6.QtWidgets import QPlainTextEdit, QTextEdit, QWidget

from ullage.ui.theme.tokens import M, S, colors, keep_styled, mono_font
from ullage.ui.transcript.highlight import by_line, language_of, lex, lexer_for
from ullage.ui.widgets import utf16_length

# Qt lays out a line whole, so a longer one, as in minified code, is shown as several rows.
_ROW_MAX_CHARS = 2000
_SLICE_ROWS, _SLICE_S = 200, 0.006
_MAX_MARKS = 300
# Qt would end a row at each of these, and the line numbers would then be wrong.
_NOT_LINE_ENDS = str.maketrans(dict.fromkeys("\u2028\u2029\ufdd0\ufdd1", "\ufffd"))
_Flag = Qt.TextInteractionFlag


class SourceView(QPlainTextEdit):
    def __init__(self) -> None:
        super().__init__(readOnly=True, undoRedoEnabled=False)
        self._rows: list[str] = []
        self._numbers: list[int] = []
        """Each row's line number. The rows of one long line have the same."""
        self._query, self._marked_row = "", -1
        self._gutter = _Gutter(self)
        self.setObjectName("source")
        self.setAccessibleName("File contents")
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.setTextInteractionFlags(_Flag.TextSelectableByMouse | _Flag.TextSelectableByKeyboard)
        self.updateRequest.connect(lambda: self._gutter.update())
        self.verticalScrollBar().valueChanged.connect(self._mark)
        keep_styled(self, self._restyle)

    @property
    def line(self) -> int:
        """The number of the line that the caret is on."""
        return self._number_at(self.textCursor().position())

    def selection(self) -> tuple[str, int, int]:
        """The selected text, and the numbers of its first and last lines."""
        start, end = self.textCursor().selectionStart(), self.textCursor().selectionEnd()
        row, pieces = self.document().findBlock(start).blockNumber(), []
        for index, piece in enumerate(self.textCursor().selectedText().split("\u2029"), row):
            pieces += ["\n" * (index > row and self._begins_line(index)), piece]
        return "".join(pieces), self._number_at(start), self._number_at(max(start, end - 1))

    async def load(self, text: str, first_line: int) -> None:
        self.clear()
        self._rows, self._numbers, self._marked_row = [], [], -1
        rows, cursor = _rows_of(text, first_line), QTextCursor(self.document())
        while batch := list(islice(rows, _SLICE_ROWS)):
            is_first = not self._rows
            self._numbers += (number for number, _ in batch)
            self._rows += (row for _, row in batch)
            cursor.insertText("\n" * (not is_first) + "\n".join(self._rows[-len(batch) :]))
            if is_first:
                self.moveCursor(QTextCursor.MoveOperation.Start)
            self._fit_gutter()
            await asyncio.sleep(0)
        self._mark()

    async def colour(self, name: str) -> None:
        """Colour what was loaded. A text with very long lines stays plain: it would take long."""
        lexer = await asyncio.to_thread(lambda: lexer_for(language_of(name)))
        if lexer is None or len(set(self._numbers)) < len(self._rows):
            return
        block, pause_at_s = self.document().begin(), 0.0
        for spans in by_line(lex("\n".join(self._rows) + "\n", lexer)):
            if time.monotonic() > pause_at_s:
                await asyncio.sleep(0)
                pause_at_s = time.monotonic() + _SLICE_S
            if not block.isValid():
                return
            self._paint_spans(block, spans)
            block = block.next()

    def go_to(self, line: int) -> None:
        rows = (row for row, number in enumerate(self._numbers) if number >= line)
        self._marked_row = next(rows, max(0, len(self._numbers) - 1))
        self.setTextCursor(QTextCursor(self.document().findBlockByNumber(self._marked_row)))
        self.centerCursor()
        self._mark()

    def search(self, query: str, *, backwards: bool, from_edge: bool) -> bool:
        """Select the next match, after the selection or from the text's edge, if there is one."""
        self._query, cursor = query, self.textCursor()
        if from_edge:
            edges = QTextCursor.MoveOperation
            cursor.movePosition(edges.End if backwards else edges.Start)
        flags = QTextDocument.FindFlag.FindBackward if backwards else QTextDocument.FindFlag(0)
        if is_found := not (found := self.document().find(query, cursor, flags)).isNull():
            self.setTextCursor(found)
        self._mark()
        return is_found

    def count(self, query: str) -> int:
        return "\n".join(self._rows).lower().count(query.lower())

    def paint_numbers(self, painter: QPainter) -> None:
        painter.setFont(self.font())
        painter.setPen(QColor(colors().faint))
        for block, box in self._visible_blocks():
            if (row := block.blockNumber()) < len(self._numbers) and self._begins_line(row):
                place = QRect(0, box.top(), self._gutter.width() - S, box.height())
                painter.drawText(place, Qt.AlignmentFlag.AlignRight, str(self._numbers[row]))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_gutter()

    def _begins_line(self, row: int) -> bool:
        return row == 0 or self._numbers[row] != self._numbers[row - 1]

    def _number_at(self, position: int) -> int:
        row = self.document().findBlock(position).blockNumber()
        return self._numbers[row] if 0 <= row < len(self._numbers) else 1

    def _visible_blocks(self) -> Iterator[tuple[QTextBlock, QRect]]:
        block = self.firstVisibleBlock()
        while block.isValid():
            box = self.blockBoundingGeometry(block).translated(self.contentOffset()).toRect()
            if box.top() > self.viewport().height():
                return
            yield block, box
            block = block.next()

    def _paint_spans(self, block: QTextBlock, spans: list[tuple[str, str]]) -> None:
        ranges, start = [], 0
        for text, color in spans:
            length = utf16_length(text)
            if color != "text":
                each = QTextLayout.FormatRange()
                each.start, each.length, each.format = (
                    start,
                    length,
                    _ink(getattr(self._theme, color)),
                )
                ranges.append(each)
            start += length
        if ranges:
            block.layout().setFormats(ranges)
            self.document().markContentsDirty(block.position(), block.length())

    def _mark(self) -> None:
        """Shade the line that was asked for, and the matches that are in sight."""
        marks = []
        if (block := self.document().findBlockByNumber(self._marked_row)).isValid():
            marks.append(_shaded(QTextCursor(block), colors().accent_soft))
            marks[0].format.setProperty(QTextFormat.Property.FullWidthSelection, True)
        for block, _ in self._visible_blocks() if self._query else ():
            start = 0
            for before in block.text().lower().split(self._query.lower())[:-1]:
                if len(marks) < _MAX_MARKS:
                    cursor, start = QTextCursor(block), start + utf16_length(before)
                    cursor.setPosition(block.position() + start)
                    start += utf16_length(self._query)
                    cursor.setPosition(block.position() + start, QTextCursor.MoveMode.KeepAnchor)
                    marks.append(_shaded(cursor, colors().pressed))
        self.setExtraSelections(marks)

    def _restyle(self) -> None:
        self._theme = colors()
        self.setFont(mono_font())
        self.setTabStopDistance(4 * self.fontMetrics().horizontalAdvance(" "))
        self._fit_gutter()
        self._mark()

    def _fit_gutter(self) -> None:
        digits = max(3, len(str(self._numbers[-1] if self._numbers else 0)))
        width = M + self.fontMetrics().horizontalAdvance("0" * digits) + S
        self.setViewportMargins(width, 0, 0, 0)
        self._gutter.setGeometry(0, self.viewport().y(), width, self.viewport().height())


class _Gutter(QWidget):
    def __init__(self, view: SourceView) -> None:
        super().__init__(view)
        self._view = view

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            self._view.paint_numbers(painter)


def _rows_of(text: str, first_line: int) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text.removesuffix("\n").split("\n"), first_line):
        for start in range(0, len(line) or 1, _ROW_MAX_CHARS):
            yield number, line[start : start + _ROW_MAX_CHARS].translate(_NOT_LINE_ENDS)


@lru_cache(maxsize=32)
def _ink(color: str) -> QTextCharFormat:
    ink = QTextCharFormat()
    ink.setForeground(QColor(color))
    return ink


def _shaded(cursor: QTextCursor, color: str) -> QTextEdit.ExtraSelection:
    mark = QTextEdit.ExtraSelection()
    mark.cursor = cursor
    mark.format.setBackground(QColor(color))
    return mark
