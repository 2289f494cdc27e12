"""Rows of fixed-width text: a command's output, a search's matches, and diffs."""

import re
from typing import Self

from PySide6.QtCore import QMargins, QRectF, Qt
from PySide6.QtGui import (
    QColor,
    QFont,
    QPainter,
    QTextBlock,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
)

from ullage.ui.theme.tokens import SMALL_PX, M, S, colors, mono_font
from ullage.ui.transcript.highlight import Span
from ullage.ui.transcript.links import FileReference
from ullage.ui.transcript.pieces import pieces
from ullage.ui.transcript.row import Panel
from ullage.ui.transcript.text_row import TextRow, TextWidget

_DIFF_COLORS = {"+": "added", "-": "danger", "@": "muted", "\\": "muted"}
# This starts a match or a line of context, and not a path such as 2024-01-31.md.
_NUMBERED = re.compile(r"(\d{1,9})(?::|-(?![\w/.-]+\.\w+$))")
_NOTE = re.compile(r"\[.*\]$|[A-Z]\w* .*\.$|--$")


class ListingRow(TextRow):
    line_spacing = 4
    direction = Qt.LayoutDirection.LeftToRight
    is_sunken = False
    """Whether the row has a darker background than the rest of its panel."""

    def font(self) -> QFont:
        return mono_font(SMALL_PX)

    def follow(self, above: Self | None) -> None:
        """Carry over any state that this row needs from the piece of the listing above it."""

    def decorate(self, painter: QPainter, widget: TextWidget) -> None:
        if self.is_sunken:
            painter.fillRect(widget.rect().adjusted(1, 0, -1, 0), QColor(colors().sidebar))


class MatchesRow(ListingRow):
    """A search's result: each file's path, and under it its lines with their numbers."""

    _first_path = ""

    def follow(self, above: Self | None) -> None:
        self._first_path = above._path_after(above.text.split("\n")) if above else ""

    def link_in(self, line: QTextBlock, at: int) -> str:
        if not (number := _NUMBERED.match(line.text())):
            return "" if _NOTE.match(line.text()) else FileReference(line.text()).address
        path = self._path_after(self.text.split("\n")[: line.blockNumber()])
        return FileReference(path, int(number[1])).address if at <= number.end() else ""

    def _path_after(self, lines: list[str]) -> str:
        paths = (line for line in reversed(lines) if line != "--" and not _NUMBERED.match(line))
        return next(paths, self._first_path)


class DiffRow(ListingRow):
    first_sign = ""
    """The sign of the line that this piece starts in, which may have begun in the piece above."""

    def follow(self, above: Self | None) -> None:
        self.first_sign = above.first_sign if above and above.runs_on else self.text[:1]

    def write(self, document: QTextDocument) -> None:
        lines = self.text.split("\n")
        signs = [self.first_sign] + [line[:1] for line in lines[1:]]
        spans = [
            ("\n" * bool(index) + line.removesuffix("\r"), _DIFF_COLORS.get(sign, "text"))
            for index, (line, sign) in enumerate(zip(lines, signs, strict=True))
        ]
        write_spans(document, spans)

    def decorate(self, painter: QPainter, widget: TextWidget) -> None:
        super().decorate(painter, widget)
        fills = {"+": colors().added_soft, "-": colors().danger_soft}
        layout, block = widget.document.documentLayout(), widget.document.begin()
        while block.isValid():
            if fill := fills.get(block.text()[:1] if block.position() else self.first_sign):
                box = layout.blockBoundingRect(block)
                top = box.top() + self.padding.top() - self.line_spacing / 2
                height = box.height() + self.line_spacing
                painter.fillRect(QRectF(1, top, widget.width() - 2, height), QColor(fill))
            block = block.next()


def write_spans(document: QTextDocument, spans: list[Span]) -> None:
    cursor, theme, style = QTextCursor(document), colors(), QTextCharFormat()
    for text, color in spans:
        style.setForeground(QColor(getattr(theme, color)))
        cursor.insertText(text, style)


def listing(text: str, panel: Panel, kind: type[ListingRow] = ListingRow) -> list[ListingRow]:
    """The rows that show all of `text` inside a panel."""
    parts = pieces(text.removesuffix("\n"))
    rows: list[ListingRow] = []
    for index, part in enumerate(parts):
        last = index == len(parts) - 1
        row = kind(part, last=last)
        row.panel, row.padding = panel, QMargins(M, 0 if index else S + 2, M, S if last else 0)
        row.follow(rows[-1] if rows else None)
        rows.append(row)
    return rows
