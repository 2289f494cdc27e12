"""Keeps a row for each block of a Markdown text."""

import time
from collections.abc import Callable
from functools import partial

from ullage.ui.transcript.blocks import MarkdownBlock
from ullage.ui.transcript.code_rows import CodeHeaderRow, CodeRow
from ullage.ui.transcript.markdown import MarkdownStream
from ullage.ui.transcript.prose_rows import ProseRow, TableRow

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
        """Settle on the whole text, which is usually just what was added."""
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
