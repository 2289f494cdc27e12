"""Parses Markdown as it grows. Only its end is parsed again, so each update costs the same."""

import re
from dataclasses import replace
from itertools import islice, takewhile

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from ullage.ui.transcript.blocks import MarkdownBlock, Part, cut, parts_of

# One quote or list item that is longer than this goes on as a new one.
MAX_OPEN_CHARS = 16_000
# More than any model writes at once. The rest is shown as written, in far fewer blocks.
MAX_FORMATTED_CHARS = 600_000
# A little deeper than this, the parser drops text. No real document comes near.
_MAX_NESTING = 90
_LINE_END = re.compile(r"\r\n?")
_FENCE = re.compile(r"^(?:> ?| {0,3})(?:```|~~~).*\n", re.MULTILINE)
# Before the rest of a paragraph, so that its first word can't be taken for a bullet or the like.
_GUARD = "\N{WORD JOINER}"
# Inline markup is parsed later, for the blocks on screen. Link definitions stay visible as text.
_PARSER = MarkdownIt("js-default").disable(["inline", "text_join", "reference"])


class MarkdownStream:
    def __init__(self) -> None:
        self.blocks: list[MarkdownBlock] = []
        self._settled = 0
        """So many blocks will never change. The others come of the open text."""
        self._open_text = ""
        self._open_number: int | None = None
        self._ended_in_return = False
        self._chars = 0
        self._is_plain = False

    def extend(self, text: str) -> int:
        """Add `text`, and return the index of the first block that may have changed."""
        changed = self._settled
        if len(self._open_text) > MAX_OPEN_CHARS:
            self._start_afresh()
        if text:
            rest = text.removeprefix("\n") if self._ended_in_return else text
            self._open_text += _LINE_END.sub("\n", rest)
            self._ended_in_return = text.endswith("\r")
        self._chars += len(text)
        if self._chars > MAX_FORMATTED_CHARS:
            self._show_plain()
            return changed
        parts = self._parse(self._open_text)
        # The last two stay open: more text can still join them, as "2" does when it becomes "2.".
        if parts and not self._settle_inside(parts[-1]) and len(parts) > 2:
            self._settled += sum(len(part.blocks) for part in parts[:-2])
            self._open_text, self._open_number = self._text_from(parts[-2]), parts[-2].number
        return changed

    def code_under(self, header_index: int) -> str:
        below = islice(self.blocks, header_index + 1, None)
        return "".join(each.text for each in takewhile(lambda block: block.kind == "code", below))

    def _parse(self, text: str) -> list[Part]:
        """Put the blocks of `text` in place of the open ones."""
        tokens = _PARSER.parse(text)
        if any(token.level >= _MAX_NESTING for token in tokens):
            self.blocks[self._settled :] = cut(MarkdownBlock("paragraph", text))
            return []
        tokens = [token for token in tokens if token.tag != "td"]  # The tree is slow to build.
        parts = list(parts_of(SyntaxTreeNode(tokens), self._open_number))
        if parts and self._settled and not (before := self.blocks[self._settled - 1]).last:
            parts[0].blocks[:] = [_resumed(parts[0].blocks[-1], before)]
        for part in parts:
            part.blocks[:] = [piece for block in part.blocks for piece in cut(block)]
        self.blocks[self._settled :] = [block for part in parts for block in part.blocks]
        return parts

    def _settle_inside(self, part: Part) -> bool:
        """Of a long paragraph, listing or table, keep open only the pieces that may change."""
        # A piece with one row may vanish, when that line turns out to be something else.
        kept = 1 if part.blocks and len(part.blocks[-1].cells) > 1 else 2
        done = [block for block in part.blocks[:-kept] if block.kind != "code_header"]
        if not done:
            return False
        text, done_chars = self._text_from(part), sum(len(block.text) for block in done)
        if part.node.type == "paragraph":
            text = text.lstrip() if done[0].first else text.removeprefix(_GUARD)
            self._open_text = _GUARD + text[done_chars:]
        elif part.node.type == "fence" and not text.startswith(" "):
            fence, _, code = text.partition("\n")
            self._open_text = f"{fence}\n{code[done_chars:]}"
        elif part.node.type == "table":
            lines, (start, end) = text.split("\n"), part.lines
            open_rows = sum(len(block.cells) for block in part.blocks[-kept:])
            self._open_text = "\n".join(lines[:2] + lines[end - start - open_rows :])
        else:
            return False
        self._settled, self._open_number = len(self.blocks) - kept, None
        return True

    def _show_plain(self) -> None:
        if not self._is_plain:
            lines, _, rest = self._open_text.rpartition("\n")
            self._parse(lines)
            self.blocks.append(
                MarkdownBlock("code_header", language="too long to format from here on")
            )
            self._settled, self._is_plain = len(self.blocks), True
            self._open_text = rest.removeprefix(_GUARD)
        blocks = cut(MarkdownBlock("code", self._open_text, first=False))
        self.blocks[self._settled :] = blocks
        self._settled, self._open_text = len(self.blocks) - 1, blocks[-1].text

    def _start_afresh(self) -> None:
        """Settle every whole line. Code that they end in goes on under a fence of its own."""
        end = self._open_text.rfind("\n", MAX_OPEN_CHARS // 2) + 1 or len(self._open_text)
        text = self._open_text[:end]
        self._parse(text)
        fences = _FENCE.findall(text)
        self._open_text = (fences[-1] if len(fences) % 2 else "") + self._open_text[end:]
        self._settled, self._open_number = len(self.blocks), None

    def _text_from(self, part: Part) -> str:
        return self._open_text.split("\n", part.lines[0])[-1]


def _resumed(block: MarkdownBlock, before: MarkdownBlock) -> MarkdownBlock:
    """The rest of a block, without the lines that were repeated to parse it."""
    text = block.text if block.kind == "code" else block.text.removeprefix(_GUARD)
    return replace(block, text=text, cells=block.cells[1:], widths=before.widths, first=False)
