"""The rows that show Markdown (prose, tables and code), kept in step with a growing text."""

import asyncio
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import zip_longest

from PySide6.QtCore import QMargins, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QTextDocument, QTextLayout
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
from ullage.ui.transcript.controls import CopyButton
from ullage.ui.transcript.direction import is_right_to_left, with_code_isolated
from ullage.ui.transcript.highlight import Span, highlight, lexer_for
from ullage.ui.transcript.inline import inline_html, plain
from ullage.ui.transcript.listings import write_spans
from ullage.ui.transcript.markdown import MarkdownBlock, MarkdownStream
from ullage.ui.transcript.row import Panel, TranscriptRow
from ullage.ui.transcript.text_row import END, LinkedText, TextRow, TextWidget
from ullage.ui.widgets import Label, holder, row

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
        indent = marker_width() * max(self.block.indent - 1, 0)
        margin = self._text_left() if self.block.indent else 0
        self.direction = self._direction()
        if self.direction is Qt.LayoutDirection.RightToLeft:
            self.indent, self.padding = 0, QMargins(0, 0, indent + margin, 0)
        else:
            self.indent, self.padding = indent, QMargins(margin, 0, 0, 0)
        super().fill(widget)

    def _direction(self) -> Qt.LayoutDirection:
        ways = Qt.LayoutDirection
        return ways.RightToLeft if is_right_to_left(self.text) else ways.LeftToRight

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
        is_mirrored = self.direction is Qt.LayoutDirection.RightToLeft
        document.setHtml(with_code_isolated(self.html()) if is_mirrored else self.html())

    def decorate(self, painter: QPainter, widget: TextWidget) -> None:
        if "`" in self.text or any("`" in cell for cells in self.block.cells for cell in cells):
            _paint_code_chips(painter, widget)
        line = QColor(colors().border_strong)
        if self.block.kind == "rule":
            painter.fillRect(QRect(0, widget.height() // 2, widget.width(), 1), line)
            return
        # The marker and the quotation's bar lie in the margin where the lines start.
        margin = QRect(0, 0, self._text_left(), widget.height())
        if is_mirrored := self.direction is Qt.LayoutDirection.RightToLeft:
            margin.moveLeft(widget.width() - self.padding.right())
        if self.block.marker:
            painter.setFont(self.font())
            painter.setPen(QColor(colors().muted))
            width = painter.fontMetrics().horizontalAdvance(self.block.marker)
            baseline = widget.document.begin().layout().lineAt(0).ascent()
            left = margin.left() + S if is_mirrored else max(0, margin.width() - S - width)
            painter.setLayoutDirection(self.direction)
            painter.drawText(QPointF(left, baseline), self.block.marker)
        elif self.block.quoted:
            left = margin.right() - S - 2 if is_mirrored else S
            painter.fillRect(QRect(left, 0, 3, widget.height() - XS), line)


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
                for box in _boxes_around(block.layout(), span.start, span.length):
                    painter.drawRoundedRect(box.translated(corner).adjusted(-1, 0, 1, 1), XS, XS)
        block = block.next()


def _boxes_around(text: QTextLayout, start: int, length: int) -> Iterator[QRectF]:
    """Go line by line, because the layout's own box for a wrapped span holds other words too."""
    for number in range(text.lineForTextPosition(start).lineNumber(), text.lineCount()):
        line = text.lineAt(number)
        first = max(start, line.textStart())
        end = min(start + length, line.textStart() + line.textLength())
        if first >= end:
            return
        yield from (run.boundingRect() for run in line.glyphRuns(first, end - first))


class TableRow(ProseRow):
    line_spacing = 0

    def show(self, block: MarkdownBlock) -> None:
        super().show(block)
        self.runs_on, self.height = False, 30 * len(block.cells)

    def font(self) -> QFont:
        return font(BODY_PX)

    def _direction(self) -> Qt.LayoutDirection:
        return Qt.LayoutDirection.LayoutDirectionAuto  # Each cell has its own.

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


CODE_PANEL = Panel("sunken", "border")
_RECOLOUR_S = 0.08
"""Code that is still streaming is coloured again at this interval."""


class CodeHeaderRow(TranscriptRow):
    gap, panel = M, CODE_PANEL

    def __init__(self, block: MarkdownBlock, code: Callable[[], str]) -> None:
        self._code = code
        self.show(block)

    def show(self, block: MarkdownBlock) -> None:
        self.block, self.indent, self.stale = block, marker_width() * block.indent, True

    def create(self) -> QWidget:
        layout = row(Label(kind="caption"), None, CopyButton(self._code, "Copy code"))
        layout.setContentsMargins(M, XS, XS, 0)
        return holder(layout)

    def fill(self, widget: QWidget) -> None:
        for label in widget.findChildren(Label):
            label.setText(self.block.language[:40] or "text")


class CodeRow(TextRow):
    """A piece of code. It is shown at once, and coloured a moment later."""

    panel, line_spacing = CODE_PANEL, 4
    direction = Qt.LayoutDirection.LeftToRight

    def __init__(self, block: MarkdownBlock, redraw: Callable[[], None]) -> None:
        self._redraw = redraw
        self._lexed = ("", "")
        self._spans: list[Span] = []
        self._lexing: asyncio.Task[None] | None = None
        self.show(block)

    def show(self, block: MarkdownBlock) -> None:
        self.block, self.indent = block, marker_width() * block.indent
        self.padding = QMargins(M, XS if block.first else 0, M, S if block.last else 0)
        self.set_text(block.text, last=block.last)

    def font(self) -> QFont:
        return mono_font()

    def fill(self, widget: QWidget) -> None:
        super().fill(widget)
        wanted = (self.text, self.block.language)
        if self.block.language and self._lexed != wanted and self._lexing is None:
            self._lexing = asyncio.ensure_future(self._lex(*wanted))

    def write(self, document: QTextDocument) -> None:
        # While code streams in, the colours of its start stay, so that it doesn't flicker.
        spans = self._spans if self.text.startswith(self._lexed[0]) else []
        rest = self.text[sum(len(text) for text, _ in spans) :]
        write_spans(document, [*spans, (rest, "text")])

    async def _lex(self, code: str, language: str) -> None:
        """Colour the code. Only the lexer loads on a thread, since a busy thread stalls Qt."""
        await asyncio.to_thread(lexer_for, language)
        self._spans, self._lexed, self.stale = highlight(code, language), (code, language), True
        self._redraw()
        await asyncio.sleep(_RECOLOUR_S)
        self._lexing = None
        if self._lexed != (self.text, self.block.language):
            self.stale = True
            self._redraw()


BlockRow = ProseRow | CodeHeaderRow | CodeRow

# A huge text is parsed a slice at a time, for this long in each frame, so the window stays alive.
_SLICE_CHARS = 2000
_PARSING_S = 0.015
# What streams in a burst is spread over some frames, so that none has a screenful to lay out.
_STEP_CHARS = 240


class MarkdownRows:
    """The rows of a text that may still be growing. Those that didn't change stay the same."""

    def __init__(self, redraw: Callable[[], None], color: str = "text") -> None:
        self._redraw, self._color = redraw, color
        self._stream = MarkdownStream()
        self._rows: list[BlockRow] = []
        self._parts: list[str] = []
        self._unparsed = ""
        self._is_finished = False

    def add(self, text: str) -> None:
        self._parts.append(text)
        self._unparsed += text

    def finish(self, text: str) -> None:
        """Set the final text, which is usually the same as what was streamed."""
        if text != "".join(self._parts):
            self._stream, self._rows, self._unparsed = MarkdownStream(), [], text
        self._parts, self._is_finished = [], True

    def rows(self) -> list[BlockRow]:
        until_s = time.monotonic() + _PARSING_S
        while self._unparsed:
            step_chars = min(_SLICE_CHARS, max(_STEP_CHARS, len(self._unparsed) // 8))
            self._parse(_SLICE_CHARS if self._is_finished else step_chars)
            if self._unparsed and (not self._is_finished or time.monotonic() > until_s):
                self._redraw()
                break
        return self._rows

    def _parse(self, chars: int) -> None:
        text, self._unparsed = self._unparsed[:chars], self._unparsed[chars:]
        start = self._stream.extend(text)
        old = iter(self._rows[start:])
        blocks = enumerate(self._stream.blocks[start:], start)
        self._rows[start:] = [self._row(at, block, next(old, None)) for at, block in blocks]

    def _row(self, index: int, block: MarkdownBlock, old: BlockRow | None) -> BlockRow:
        if old and old.block.kind == block.kind:
            if old.block != block:
                old.show(block)
            return old
        match block.kind:
            case "code_header":
                return CodeHeaderRow(block, partial(self._stream.code_under, index))
            case "code":
                return CodeRow(block, self._redraw)
            case "table":
                return TableRow(block, self._color)
        return ProseRow(block, self._color)
