"""Flattens parsed Markdown into blocks, and cuts those that are too long to lay out at once."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from markdown_it.tree import SyntaxTreeNode

from ullage.ui.transcript.pieces import pieces

TABLE_ROWS = 8
_TASKS = {"[ ] ": "☐", "[x] ": "☑", "[X] ": "☑"}
# A column's share of a table, in characters: its padding, and no more text than this.
_CELL_PADDING, _WIDEST_CELL = 5, 40


@dataclass(frozen=True, slots=True)
class MarkdownBlock:
    kind: Literal["paragraph", "heading", "code_header", "code", "table", "rule"]
    text: str = ""
    """Inline Markdown, or code."""
    level: int = 0
    language: str = ""
    cells: tuple[tuple[str, ...], ...] = ()
    """A table's rows. Its first piece starts with the header."""
    alignments: tuple[str, ...] = ()
    widths: tuple[int, ...] = ()
    """Each column's share of a table that is in pieces, so that they line up."""
    indent: int = 0
    """How many lists and quotes it lies in."""
    quoted: bool = False
    marker: str = ""
    """The bullet or number, on the first block of a list item."""
    first: bool = True
    last: bool = True
    """With `first`, its place among the pieces of one long paragraph, listing or table."""


class Part(NamedTuple):
    """A place from which parsing can start again: a top-level block, or an item of such a list."""

    node: SyntaxTreeNode
    number: int | None
    blocks: list[MarkdownBlock]

    @property
    def lines(self) -> tuple[int, int]:
        return self.node.map or (0, 0)


def parts_of(root: SyntaxTreeNode, first_number: int | None) -> Iterator[Part]:
    """Their blocks are not cut yet."""
    for index, node in enumerate(root.children):
        if node.type.endswith("_list"):
            yield from _items(node, 1, None if index else first_number)
        else:
            yield Part(node, None, list(_blocks(node, 0)))


def cut(block: MarkdownBlock) -> list[MarkdownBlock]:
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
            yield MarkdownBlock(
                "heading", node.children[0].content, int(node.tag[1]), indent=indent
            )
        case "fence" | "code_block":
            language = next(iter(node.info.split()), "")
            yield MarkdownBlock("code_header", language=language, indent=indent)
            yield MarkdownBlock(
                "code", node.content.removesuffix("\n"), language=language, indent=indent
            )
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


def _items(node: SyntaxTreeNode, indent: int, start: int | None = None) -> Iterator[Part]:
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
        yield Part(item, number, blocks)


def _table(node: SyntaxTreeNode, indent: int) -> MarkdownBlock:
    """Only the header's cells have nodes around their text."""
    head, *body = [row.children for section in node.children for row in section.children]
    rows = [[cell.children[0] for cell in head], *body]
    cells = tuple(tuple(cell.content for cell in row) for row in rows)
    alignments = tuple(
        str(cell.attrs.get("style", "left")).removeprefix("text-align:") for cell in head
    )
    return MarkdownBlock("table", cells=cells, alignments=alignments, indent=indent)
