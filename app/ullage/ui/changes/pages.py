"""The model behind the diff view: its selection, each file's rows and their syntax colours.

Pages are fetched as they come into view, and then coloured.
"""

import asyncio
import re
from bisect import bisect
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from ullage.agent.api import Review
from ullage.domain.errors import UllageError
from ullage.ui.transcript.highlight import Span, by_line, highlight, language_of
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

    def lines(self, first_row: int, rows: Iterable[Row], side: Side | None) -> Iterator[str]:
        for at, row in enumerate(rows, first_row):
            if cell := cell_of(row, side):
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
    sides: list[Side] = (
        ["old", "new"] if (language := language_of(PurePosixPath(path).name)) else []
    )
    for side in sides:
        for _, hunk in groupby(rows, lambda row: row.hunk):
            cells = [cell for row in hunk if (cell := cell_of(row, side)) and not cell.is_cut]
            lines = map(
                _tints, by_line(highlight("\n".join(cell.text for cell in cells), language))
            )
            tints |= {(side, cell.number): line for cell, line in zip(cells, lines, strict=False)}
    return tints


def _tints(spans: list[Span]) -> list[Tint]:
    ends = accumulate(len(text) for text, _ in spans)
    return [
        (end - len(text), end, color)
        for end, (text, color) in zip(ends, spans, strict=True)
        if text and color != "text"
    ]


# This many pages fill several screens, however tall the screen is.
_PAGES_KEPT = 8
_FILES_KEPT = 100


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
    """One file's rows."""

    spec: DiffSpec
    outline: DiffOutline | None = None
    has_failed: bool = False
    _pages: dict[int, _Page] = field(default_factory=dict)

    @property
    def is_split(self) -> bool:
        """A file with only one version has one column."""
        return self.spec.is_split and self.spec.file.status in ("modified", "renamed")

    @property
    def row_count(self) -> int:
        counts = self.outline if self.outline and self.spec.opened else self.spec.file
        return counts.split_rows if self.is_split else counts.unified_rows

    @property
    def notes(self) -> str:
        return " ".join(self.outline.notes) if self.outline else ""

    @property
    def can_revert(self) -> bool:
        return bool(self.outline and self.outline.can_revert)

    def side(self, chosen: Side | None) -> Side | None:
        """Return this file's column for a selection that may have begun in another file."""
        return (chosen or "new") if self.is_split else None

    def row(self, at: int) -> Row | None:
        page, within = self._pages.get(at // ROWS_PAGE), at % ROWS_PAGE
        return page.rows[within] if page and within < len(page.rows) else None

    def tints(self, at: int) -> Tints:
        return self._pages[at // ROWS_PAGE].tints or {}

    def between(self, wanted: range) -> AsyncIterator[list[Row]]:
        """Yield the wanted rows a page at a time, without caching them."""
        review, file, _, opened = self.spec
        return review.pages(file, wanted, opened, is_split=self.is_split)

    async def fetch(self, in_view: range) -> bool:
        """Fetch the outline and the pages of these rows. Return False if none was missing."""
        review, file, _, opened = self.spec
        missing = [number for number in self._numbers(in_view) if number not in self._pages]
        if self.outline and not missing:
            return False
        try:
            self.outline = self.outline or await review.outline(file, opened)
            for number in missing:
                rows = await review.rows(file, number * ROWS_PAGE, opened, is_split=self.is_split)
                self._pages[number] = _Page(rows)
                if len(self._pages) > _PAGES_KEPT:
                    del self._pages[max(self._pages, key=lambda other: abs(other - number))]
        except UllageError as error:
            self.outline = DiffOutline(0, 0, 0, [error.message], can_revert=False)
            self._pages |= {number: _Page([]) for number in missing}
            self.has_failed = True
        return True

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


HEADER = -1
"""In a file's own numbering, this is the row that has its name and its notes."""


class DiffDocument:
    """Every file's header and rows, numbered as one. Only files near the view are held."""

    def __init__(
        self,
        review: Review,
        files: Sequence[ChangedFile],
        is_split: bool,
        earlier: Iterable[DiffPages] = (),
    ) -> None:
        """Of the `earlier` pages, those that still show a file as it is are kept."""
        self.review, self.files, self.is_split = review, files, is_split
        self.index_of = {file.path: at for at, file in enumerate(files)}
        self.held: dict[int, DiffPages] = {}
        for pages in earlier:
            at = self.index_of.get(pages.spec.file.path)
            if at is not None and pages.spec[:2] == (review, files[at]) and not pages.has_failed:
                spec = pages.spec._replace(is_split=is_split)
                self.held[at] = pages if spec == pages.spec else DiffPages(spec, pages.outline)
        counts = [file.split_rows if is_split else file.unified_rows for file in files]
        for at, pages in self.held.items():
            counts[at] = pages.row_count
        self.starts = [0, *accumulate(count + 1 for count in counts)]
        """Each file's header row, and then the number of rows."""

    @property
    def row_count(self) -> int:
        return self.starts[-1]

    def shows(self, review: Review, files: Sequence[ChangedFile], is_split: bool) -> bool:
        is_same = (review, files, is_split) == (self.review, self.files, self.is_split)
        return is_same and not any(pages.has_failed for pages in self.held.values())

    def index_at(self, at: int) -> int:
        return max(0, min(bisect(self.starts, at), len(self.files)) - 1)

    def locate(self, at: int) -> tuple[DiffPages, int]:
        """Return the file that a row is in, and the row's number there."""
        if (index := self.index_at(at)) not in self.held:
            spec = DiffSpec(self.review, self.files[index], self.is_split)
            self.held[index] = DiffPages(spec)
        return self.held[index], at - self.starts[index] + HEADER

    def row(self, at: int) -> Row | None:
        pages, within = self.locate(at)
        return pages.row(within)

    def parts(self, wanted: range) -> Iterator[tuple[DiffPages, int, range]]:
        """Yield each file in these rows, the number of its row 0, and its share of the rows."""
        for index in range(self.index_at(wanted.start), self.index_at(wanted.stop - 1) + 1):
            first, end = self.starts[index] - HEADER, self.starts[index + 1]
            share = range(max(wanted.start, first) - first, min(wanted.stop, end) - first)
            yield self.locate(self.starts[index])[0], first, share

    def place_of(self, at: int, earlier: "DiffDocument") -> int:
        """Return the row that stands for one of an earlier document."""
        was, within = earlier.locate(at)
        if (index := self.index_of.get(was.spec.file.path)) is None:
            return self.starts[min(earlier.index_at(at), len(self.files) - 1)]
        now = self.locate(self.starts[index])[0]
        if was.is_split != now.is_split and within > 0:
            within = within * now.row_count // max(1, was.row_count)
        return self.starts[index] - HEADER + min(within, now.row_count - 1)

    async def fetch(self, in_view: range) -> bool:
        """Fetch what these rows lack. Return False if that was nothing."""
        near = self.index_at(in_view.start)
        for index, pages in list(self.held.items()):
            if abs(index - near) > _FILES_KEPT and not pages.spec.opened:
                del self.held[index]
        return any([await pages.fetch(share) for pages, _, share in self.parts(in_view)])

    async def colour(self, in_view: range) -> bool:
        return any([await pages.colour(share) for pages, _, share in self.parts(in_view)])
