"""Parses streaming Markdown into flat blocks, each short enough to lay out at once.

Only the end of the text is parsed again as it grows, so each update costs the same.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, takewhile
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from ullage.ui.transcript.pieces import pieces
from ullage_daemon.protocol.records import record

TABLE_ROWS = 8
_TASKS = {"[ ] ": "☐", "[x] ": "☑", "[X] ": "☑"}
# A column's share of a table, in characters: its padding, and no more text than this.
_CELL_PADDING, _WIDEST_CELL = 5, 40


@record(slots=True)
class MarkdownBlock:
    kind: Literal["paragraph", "heading", "code_header", "code", "table", "rule"]
    text: str = ""
    """The block's inline Markdown or, in a code block, its code."""
    level: int = 0
    language: str = ""
    cells: tuple[tuple[str, ...], ...] = ()
    """A table's rows. Its first piece starts with the header."""
    alignments: tuple[str, ...] = ()
    widths: tuple[int, ...] = ()
    """Each column's share of a table that is in pieces, so that they line up."""
    indent: int = 0
    """The number of lists and quotes that the block lies in."""
    quoted: bool = False
    marker: str = ""
    """The bullet or number, on the first block of a list item."""
    first: bool = True
    last: bool = True
    """`first` and `last` give the block's place among the pieces of a long text or table."""


class _Section(NamedTuple):
    """A place from which parsing can start again: a top-level block, or an item of such a list."""

    node: SyntaxTreeNode
    number: int | None
    blocks: list[MarkdownBlock]

    @property
    def lines(self) -> tuple[int, int]:
        return self.node.map or (0, 0)


def _sections_of(root: SyntaxTreeNode, first_number: int | None) -> Iterator[_Section]:
    """Yield the document's top-level sections, whose long blocks are not yet cut into pieces."""
    for index, node in enumerate(root.children):
        if node.type.endswith("_list"):
            yield from _items(node, 1, None if index else first_number)
        else:
            yield _Section(node, None, list(_blocks(node, 0)))


def _cut(block: MarkdownBlock) -> list[MarkdownBlock]:
    if len(block.cells) > TABLE_ROWS:
        columns = zip(*block.cells[:TABLE_ROWS], strict=True)
        widths = tuple(_CELL_PADDING + min(max(map(len, each)), _WIDEST_CELL) for each in columns)
        parts = [
            replace(block, cells=block.cells[at : at + TABLE_ROWS], widths=block.widths or widths)
            for at in range(0, len(block.cells), TABLE_ROWS)
        ]
    elif len(texts := pieces(block.text)) > 1:
        parts = [replace(block, text=text) for text in texts]
    else:
        return [block]
    rest = [replace(part, first=False, last=part is parts[-1], marker="") for part in parts[1:]]
    return [replace(parts[0], last=False), *rest]


def _blocks(node: SyntaxTreeNode, indent: int) -> Iterator[MarkdownBlock]:
    match node.type:
        case "paragraph":
            yield MarkdownBlock("paragraph", node.children[0].content, indent=indent)
        case "heading":
            level = int(node.tag[1])
            yield MarkdownBlock("heading", node.children[0].content, level, indent=indent)
        case "fence" | "code_block":
            language = next(iter(node.info.split()), "")
            yield MarkdownBlock("code_header", language=language, indent=indent)
            code = node.content.removesuffix("\n")
            yield MarkdownBlock("code", code, language=language, indent=indent)
        case "bullet_list" | "ordered_list":
            yield from (block for item in _items(node, indent + 1) for block in item.blocks)
        case "blockquote":
            yield from (replace(block, quoted=True) for block in _inside(node, indent + 1))
        case "table":
            yield _table(node, indent)
        case "hr":
            yield MarkdownBlock("rule", indent=indent)


def _inside(node: SyntaxTreeNode, indent: int) -> list[MarkdownBlock]:
    return [block for child in node.children for block in _blocks(child, indent)]


def _items(node: SyntaxTreeNode, indent: int, start: int | None = None) -> Iterator[_Section]:
    for number, item in enumerate(node.children, start or int(node.attrs.get("start", 1))):
        blocks = _inside(item, indent)
        if not blocks or blocks[0].marker or blocks[0].kind != "paragraph":
            blocks.insert(0, MarkdownBlock("paragraph", indent=indent))
        text, marker = blocks[0].text, "•"
        if node.type == "ordered_list":
            marker = f"{number}."
        elif text[:4] in _TASKS:
            text, marker = text[4:], _TASKS[text[:4]]
        blocks[0] = replace(blocks[0], text=text, marker=marker)
        yield _Section(item, number, blocks)


def _table(node: SyntaxTreeNode, indent: int) -> MarkdownBlock:
    """Build a table's block. Only header cells have a node, as `td` tokens are dropped."""
    head, *body = [row.children for section in node.children for row in section.children]
    rows = [[cell.children[0] for cell in head], *body]
    cells = tuple(tuple(cell.content for cell in row) for row in rows)
    alignments = tuple(
        str(cell.attrs.get("style", "left")).removeprefix("text-align:") for cell in head
    )
    return MarkdownBlock("table", cells=cells, alignments=alignments, indent=indent)


# One quote or list item that is longer than this goes on as a new one.
MAX_OPEN_CHARS = 16_000
# No model writes this much at once. Text past it is shown unformatted, in far fewer blocks.
MAX_FORMATTED_CHARS = 600_000
# A little deeper than this, the parser drops text. No real document comes near.
_MAX_NESTING = 90
_LINE_END = re.compile(r"\r\n?")
_FENCE = re.compile(r"^(?:> ?| {0,3})(?:```|~~~).*\n", re.MULTILINE)
# This goes before the rest of a cut paragraph, so its first word isn't parsed as a bullet.
_GUARD = "\N{WORD JOINER}"
# Inline markup is parsed later, for the blocks on screen. Link definitions stay visible as text.
_PARSER = MarkdownIt("js-default").disable(["inline", "text_join", "reference"])


class MarkdownStream:
    def __init__(self) -> None:
        self.blocks: list[MarkdownBlock] = []
        self._settled = 0
        """This many blocks are final. The rest are parsed again from the open text."""
        self._open_text = ""
        self._open_number: int | None = None
        self._ended_in_return = False
        self._chars = 0
        self._is_plain = False

    def extend(self, text: str) -> int:
        """Add `text`, and return the index of the first block that may have changed."""
        changed = self._settled
        if len(self._open_text) > MAX_OPEN_CHARS:
            self._restart_parse()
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

    def _parse(self, text: str) -> list[_Section]:
        """Put the blocks of `text` in place of the open ones."""
        tokens = _PARSER.parse(text)
        if any(token.level >= _MAX_NESTING for token in tokens):
            self.blocks[self._settled :] = _cut(MarkdownBlock("paragraph", text))
            return []
        tokens = [token for token in tokens if token.tag != "td"]  # The tree is slow to build.
        parts = list(_sections_of(SyntaxTreeNode(tokens), self._open_number))
        if parts and self._settled and not (before := self.blocks[self._settled - 1]).last:
            parts[0].blocks[:] = [_resumed(parts[0].blocks[-1], before)]
        for part in parts:
            part.blocks[:] = [piece for block in part.blocks for piece in _cut(block)]
        self.blocks[self._settled :] = [block for part in parts for block in part.blocks]
        return parts

    def _settle_inside(self, part: _Section) -> bool:
        """Settle the early pieces of a long paragraph, listing or table. Return True if any."""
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
            note = "too long to format from here on"
            self.blocks.append(MarkdownBlock("code_header", language=note))
            self._settled, self._is_plain = len(self.blocks), True
            self._open_text = rest.removeprefix(_GUARD)
        blocks = _cut(MarkdownBlock("code", self._open_text, first=False))
        self.blocks[self._settled :] = blocks
        self._settled, self._open_text = len(self.blocks) - 1, blocks[-1].text

    def _restart_parse(self) -> None:
        """Settle every whole line. Code that they end in goes on under a fence of its own."""
        end = self._open_text.rfind("\n", MAX_OPEN_CHARS // 2) + 1 or len(self._open_text)
        text = self._open_text[:end]
        self._parse(text)
        fences = _FENCE.findall(text)
        self._open_text = (fences[-1] if len(fences) % 2 else "") + self._open_text[end:]
        self._settled, self._open_number = len(self.blocks), None

    def _text_from(self, part: _Section) -> str:
        return self._open_text.split("\n", part.lines[0])[-1]


def _resumed(block: MarkdownBlock, before: MarkdownBlock) -> MarkdownBlock:
    """The rest of a block, without the lines that were repeated to parse it."""
    text = block.text if block.kind == "code" else block.text.removeprefix(_GUARD)
    return replace(block, text=text, cells=block.cells[1:], widths=before.widths, first=False)
