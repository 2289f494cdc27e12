"""Rows for Markdown's paragraphs, headings, list items and tables."""

from itertools import zip_longest

from PySide6.QtCore import QMargins, QPointF, QRect, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QTextDocument
from PySide6.QtWidgets import QWidget

from ullage.ui.theme.tokens import (
    BODY_PX,
    PROSE_PX,
    XL,
    XS,
    L,
    M,
    S,
    colors,
    font,
    mono_font,
    scaled,
)
from ullage.ui.transcript.blocks import MarkdownBlock
from ullage.ui.transcript.inline import inline_html, plain
from ullage.ui.transcript.linked_text import LinkedText
from ullage.ui.transcript.text_row import END, TextRow, TextWidget

_HEADING_PX = {1: 20, 2: 17, 3: 15}


def marker_width() -> int:
    return scaled(XL + XS)


class ProseRow(TextRow):
    """A paragraph, a heading or a rule."""

    is_verbatim = False

    def __init__(self, block: MarkdownBlock, color: str) -> None:
        self._base_color = color
        self.show(block)

    def show(self, block: MarkdownBlock) -> None:
        self.block = block
        self.set_text(block.text, last=block.last)
        self.color = "muted" if block.quoted else self._base_color
        self.prefix = f"{'  ' * (block.indent - 1)}{block.marker} " if block.marker else ""
        self.gap = L if block.kind == "heading" else XS if block.marker else M
        if not block.first:
            self.gap = 0

    def findable(self) -> str:
        return plain(self.text)

    def create(self) -> QWidget:
        return LinkedText(self)

    def fill(self, widget: QWidget) -> None:
        self.indent = marker_width() * max(self.block.indent - 1, 0)
        self.padding = QMargins(self._text_left() if self.block.indent else 0, 0, 0, 0)
        super().fill(widget)

    def _text_left(self) -> int:
        """Numbers from 100 on need more room than a bullet."""
        return marker_width() + scaled(9) * max(0, len(self.block.marker) - 3)

    def font(self) -> QFont:
        if self.block.kind == "heading":
            return font(_HEADING_PX.get(self.block.level, PROSE_PX), QFont.Weight.DemiBold)
        return super().font()

    def html(self) -> str:
        return f"<p>{inline_html(self.text)}</p>"

    def write(self, document: QTextDocument) -> None:
        theme, families = colors(), ", ".join(f'"{name}"' for name in mono_font().families())
        document.setDefaultStyleSheet(
            f"p {{ white-space: pre-wrap; margin: 0 }} a {{ color: {theme.accent} }}"
            "code a { text-decoration: none }"
            f"strong, th {{ font-weight: 600 }} th {{ background-color: {theme.sunken} }}"
            f"td, th {{ padding: 6px 10px; border-bottom: 1px solid {theme.border} }}"
            f"code {{ font-family: {families}, monospace;"
            f" font-size: {self.font().pixelSize() - 1}px }}"
        )
        document.setHtml(self.html())

    def decorate(self, painter: QPainter, widget: TextWidget) -> None:
        if "`" in self.text or any("`" in cell for cells in self.block.cells for cell in cells):
            _paint_code_chips(painter, widget)
        line = QColor(colors().border_strong)
        if self.block.kind == "rule":
            painter.fillRect(QRect(0, widget.height() // 2, widget.width(), 1), line)
        elif self.block.marker:
            painter.setFont(self.font())
            painter.setPen(QColor(colors().muted))
            width = painter.fontMetrics().horizontalAdvance(self.block.marker)
            baseline = widget.document.begin().layout().lineAt(0).ascent()
            painter.drawText(
                QPointF(max(0, self._text_left() - S - width), baseline), self.block.marker
            )
        elif self.block.quoted:
            painter.fillRect(QRect(S, 0, 3, widget.height() - XS), line)


def _paint_code_chips(painter: QPainter, widget: TextWidget) -> None:
    """Round off the background of inline code, which Qt could only draw tight and square."""
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(colors().hover))
    block, layout = widget.document.begin(), widget.document.documentLayout()
    origin = QPointF(widget.row.padding.left(), widget.row.padding.top())
    while block.isValid():
        for span in block.textFormats():
            if span.format.font().families()[-1:] == ["monospace"]:
                corner = layout.blockBoundingRect(block).topLeft() + origin
                for run in block.layout().glyphRuns(span.start, span.length):
                    box = run.boundingRect().translated(corner)
                    painter.drawRoundedRect(box.adjusted(-1, 0, 1, 1), XS, XS)
        block = block.next()


class TableRow(ProseRow):
    line_spacing = 0

    def show(self, block: MarkdownBlock) -> None:
        super().show(block)
        self.runs_on, self.height = False, 30 * len(block.cells)

    def font(self) -> QFont:
        return font(BODY_PX)

    def findable(self) -> str:
        return "\n".join(plain(cell) for cells in self.block.cells for cell in cells)

    def html(self) -> str:
        block = self.block
        widths = [f' width="{100 * each / sum(block.widths):.2f}%"' for each in block.widths]
        columns = list(zip_longest(block.alignments, widths, fillvalue=""))
        lines = [
            "".join(
                f'<{tag} align="{alignment}"{width}>{inline_html(cell)}</{tag}>'
                for cell, (alignment, width) in zip(cells, columns, strict=True)
            )
            for index, cells in enumerate(block.cells)
            for tag in ["th" if block.first and not index else "td"]
        ]
        body = "".join(f"<tr>{line}</tr>" for line in lines)
        return f'<table width="100%" style="border-collapse: collapse">{body}</table>'

    def copy(self, start: int = 0, end: int = END) -> str:
        return super().copy(start, end).strip("\n")  # Qt keeps an empty line on each side.
