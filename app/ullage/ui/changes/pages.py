"""The model behind the diff view: its selection, its pages of rows and their syntax colours.

Pages are fetched as they come into view, and then coloured.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from pygments.lexers import find_lexer_class_for_filename

from ullage.agent.api import Review
from ullage.ui.transcript.highlight import highlight
from ullage_daemon.protocol.review import ROWS_PAGE, Cell, ChangedFile, DiffOutline, Row

Side = Literal["old", "new"]
LINE_END = 2**30


class DiffPosition(NamedTuple):
    row: int
    column: int


class Selection(NamedTuple):
    anchor: DiffPosition = DiffPosition(0, 0)
    caret: DiffPosition = DiffPosition(0, 0)
    side: Side | None = None
    """The column that holds the selection, or None if both versions share one column."""

    @property
    def rows(self) -> range:
        """The selected rows, leaving out a last row of which no character is selected."""
        start, end = sorted((self.anchor, self.caret))
        return range(start.row, max(start.row + 1, end.row + (end.column > 0)))

    def columns(self, row: int) -> tuple[int, int]:
        start, end = sorted((self.anchor, self.caret))
        if not start.row <= row <= end.row:
            return 0, 0
        return start.column if row == start.row else 0, end.column if row == end.row else LINE_END

    def on_word(self, line: str, place: DiffPosition) -> "Selection":
        spans = (word.span() for word in re.finditer(r"\w+", line))
        around = (span for span in spans if span[0] <= place.column <= span[1])
        start, end = next(around, (0, LINE_END))
        return Selection(DiffPosition(place.row, start), DiffPosition(place.row, end), self.side)

    def lines(self, first_row: int, rows: Iterable[Row]) -> Iterator[str]:
        for at, row in enumerate(rows, first_row):
            if cell := cell_of(row, self.side):
                yield cell.text[slice(*self.columns(at))]


def cell_of(row: Row, side: Side | None) -> Cell | None:
    return row.old if side == "old" else row.new if side == "new" else row.new or row.old


Tint = tuple[int, int, str]
"""A run of characters in a line: its start, its end and the name of its theme colour."""
Tints = dict[tuple[Side, int], list[Tint]]
"""The tints of each line, keyed by the file's version and the line's number in it."""


def tints_of(path: str, rows: Sequence[Row]) -> Tints:
    """Find the syntax colours of some rows. It can be slow, so call it off the event loop.

    Each version of each hunk is lexed alone, so one that starts inside a string may be off.
    """
    tints: Tints = {}
    sides: list[Side] = ["old", "new"] if (language := _language(PurePosixPath(path).name)) else []
    for side in sides:
        for _, hunk in groupby(rows, lambda row: row.hunk):
            cells = [cell for row in hunk if (cell := cell_of(row, side)) and not cell.is_cut]
            lines = _by_line(highlight("\n".join(cell.text for cell in cells), language))
            tints |= {(side, cell.number): line for cell, line in zip(cells, lines, strict=False)}
    return tints


def _by_line(spans: Sequence[tuple[str, str]]) -> list[list[Tint]]:
    lines: list[list[Tint]] = [[]]
    at = 0
    for text, color in spans:
        for number, piece in enumerate(text.split("\n")):
            if number:
                lines.append([])
                at = 0
            if piece and color != "text":
                lines[-1].append((at, at + len(piece), color))
            at += len(piece)
    return lines


@lru_cache(maxsize=64)
def _language(name: str) -> str:
    aliases = getattr(find_lexer_class_for_filename(name), "aliases", None)
    return aliases[0] if aliases else ""


# This many pages fill several screens, however tall the screen is.
_PAGES_KEPT = 8


class DiffSpec(NamedTuple):
    review: Review
    file: ChangedFile
    is_split: bool
    opened: tuple[int, ...] = ()


@dataclass
class _Page:
    rows: list[Row]
    tints: Tints | None = None


@dataclass
class DiffPages:
    spec: DiffSpec
    outline: DiffOutline
    _pages: dict[int, _Page] = field(default_factory=dict)

    @property
    def is_split(self) -> bool:
        """A file with only one version has one column."""
        return self.spec.is_split and self.spec.file.status in ("modified", "renamed")

    @property
    def row_count(self) -> int:
        return self.outline.split_rows if self.is_split else self.outline.unified_rows

    def row(self, at: int) -> Row | None:
        page = self._pages.get(at // ROWS_PAGE)
        return page.rows[at % ROWS_PAGE] if page and 0 <= at < self.row_count else None

    def tints(self, at: int) -> Tints:
        return self._pages[at // ROWS_PAGE].tints or {}

    def between(self, wanted: range) -> AsyncIterator[list[Row]]:
        """Yield the wanted rows a page at a time, without caching them."""
        review, file, _, opened = self.spec
        return review.pages(file, wanted, opened, is_split=self.is_split)

    async def fetch(self, in_view: range) -> bool:
        """Fetch one missing page of these rows. Return False if none is missing."""
        for number in self._numbers(in_view):
            if number not in self._pages:
                review, file, _, opened = self.spec
                rows = await review.rows(file, number * ROWS_PAGE, opened, is_split=self.is_split)
                self._pages[number] = _Page(rows)
                if len(self._pages) > _PAGES_KEPT:
                    del self._pages[max(self._pages, key=lambda other: abs(other - number))]
                return True
        return False

    async def colour(self, in_view: range) -> bool:
        """Colour one page of these rows. Return False if all are coloured already."""
        for page in map(self._pages.get, self._numbers(in_view)):
            if page and page.tints is None:
                page.tints = await asyncio.to_thread(tints_of, self.spec.file.path, page.rows)
                return True
        return False

    def _numbers(self, in_view: range) -> range:
        end = min(in_view.stop, self.row_count)
        return range(max(0, in_view.start) // ROWS_PAGE, (end - 1) // ROWS_PAGE + 1)
