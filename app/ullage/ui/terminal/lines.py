"""A terminal's lines of styled cells, and how they are wrapped again at another width."""

import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

CellColor = int | tuple[int, int, int] | None
"""A number in the palette of 256, a red, green and blue, or None for the theme's own."""


class CellStyle(NamedTuple):
    foreground: CellColor = None
    background: CellColor = None
    bold: bool = False
    dim: bool = False
    italic: bool = False
    underline: bool = False
    reverse: bool = False
    hidden: bool = False
    strike: bool = False


PLAIN = CellStyle()


class TerminalLine:
    """A line is only as long as what was written. A wide character is followed by an empty cell."""

    __slots__ = ("cells", "styles", "wraps")

    def __init__(self) -> None:
        self.cells: list[str] = []
        self.styles: list[CellStyle] = []
        self.wraps = False
        """The text goes on in the next line, because it reached the right edge."""

    def put(self, x: int, cells: list[str], style: CellStyle) -> None:
        self.splice(x, x + len(cells), cells, style)

    def splice(self, start: int, end: int, cells: list[str], style: CellStyle) -> None:
        if (gap := start - len(self.cells)) > 0:
            self.cells += " " * gap
            self.styles += [PLAIN] * gap
        for edge in (start, end) if gap < 0 else ():
            if 0 < edge < len(self.cells) and not self.cells[edge]:  # This halves a wide character.
                self.cells[edge - 1 : edge + 1] = "  "
        self.cells[start:end] = cells
        self.styles[start:end] = [style] * len(cells)

    def cut(self, length: int) -> None:
        if length < len(self.cells):
            self.splice(length, len(self.cells), [], PLAIN)


@lru_cache(maxsize=4096)
def cell_width(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in ("W", "F") else 1


def rewrapped(lines: Iterable[TerminalLine], columns: int) -> Iterator[TerminalLine]:
    whole = None
    for line in lines:
        if whole is None:
            whole = line
        else:
            whole.cells += line.cells
            whole.styles += line.styles
        if not line.wraps:
            yield from _divided(whole, columns)
            whole = None
    if whole:
        yield from _divided(whole, columns)


def _divided(whole: TerminalLine, columns: int) -> Iterator[TerminalLine]:
    cells, styles, start = whole.cells, whole.styles, 0
    whole.wraps = False
    if len(cells) <= columns:
        yield whole
        return
    while len(cells) > columns and cells[-1] == " ":  # Padding needs no line of its own.
        del cells[-1], styles[-1]
    while start < len(cells):
        end = start + columns
        end -= end < len(cells) and not cells[end]
        line = TerminalLine()
        line.cells, line.styles, line.wraps = cells[start:end], styles[start:end], end < len(cells)
        yield line
        start = end
