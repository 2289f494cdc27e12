"""Rows for a block of code."""

import asyncio
from collections.abc import Callable

from PySide6.QtCore import QMargins
from PySide6.QtGui import QFont, QTextDocument
from PySide6.QtWidgets import QWidget

from ullage.ui.theme.tokens import (
    XS,
    M,
    S,
    mono_font,
)
from ullage.ui.transcript.blocks import MarkdownBlock
from ullage.ui.transcript.copy_button import CopyButton
from ullage.ui.transcript.highlight import Span, highlight, lexer_for
from ullage.ui.transcript.listings import write_spans
from ullage.ui.transcript.prose_rows import marker_width
from ullage.ui.transcript.row import Panel, TranscriptRow
from ullage.ui.transcript.text_row import TextRow
from ullage.ui.widgets import Label, row

CODE_PANEL = Panel("sunken", "border")
_RECOLOUR_S = 0.08
"""How often code that is still growing is coloured."""


class CodeHeaderRow(TranscriptRow):
    gap, panel = M, CODE_PANEL

    def __init__(self, block: MarkdownBlock, code: Callable[[], str]) -> None:
        self._code = code
        self.show(block)

    def show(self, block: MarkdownBlock) -> None:
        self.block, self.indent, self.stale = block, marker_width() * block.indent, True

    def create(self) -> QWidget:
        widget = QWidget()
        layout = row(Label(kind="caption"), None, CopyButton(self._code, "Copy code"))
        layout.setContentsMargins(M, XS, XS, 0)
        widget.setLayout(layout)
        return widget

    def fill(self, widget: QWidget) -> None:
        for label in widget.findChildren(Label):
            label.setText(self.block.language[:40] or "text")


class CodeRow(TextRow):
    """A piece of code. It is shown at once, and coloured a moment later."""

    panel, line_spacing = CODE_PANEL, 4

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
        """Only the loading is on a thread, where it makes each of Qt's calls into Python wait."""
        await asyncio.to_thread(lexer_for, language)
        self._spans, self._lexed, self.stale = highlight(code, language), (code, language), True
        self._redraw()
        await asyncio.sleep(_RECOLOUR_S)
        self._lexing = None
        if self._lexed != (self.text, self.block.language):
            self.stale = True
            self._redraw()
