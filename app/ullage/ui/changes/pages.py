"""One file's diff in one layout. Pages are fetched as they come into view, and then coloured."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ullage.agent.api import Review
from ullage.ui.changes.colouring import Tints, tints_of
from ullage_daemon.protocol.review import ROWS_PAGE, ChangedFile, DiffOutline, Row

# Several screens, however tall.
_PAGES_KEPT = 8


class ShownRow(NamedTuple):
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
    shown: ShownRow
    outline: DiffOutline
    _pages: dict[int, _Page] = field(default_factory=dict)

    @property
    def is_split(self) -> bool:
        """A file with only one version has one column."""
        return self.shown.is_split and self.shown.file.status in ("modified", "renamed")

    @property
    def row_count(self) -> int:
        return self.outline.split_rows if self.is_split else self.outline.unified_rows

    def row(self, at: int) -> Row | None:
        page = self._pages.get(at // ROWS_PAGE)
        return page.rows[at % ROWS_PAGE] if page and 0 <= at < self.row_count else None

    def tints(self, at: int) -> Tints:
        return self._pages[at // ROWS_PAGE].tints or {}

    def between(self, wanted: range) -> AsyncIterator[list[Row]]:
        """Page by page, and not kept."""
        review, file, _, opened = self.shown
        return review.pages(file, wanted, opened, is_split=self.is_split)

    async def fetch(self, in_view: range) -> bool:
        """Get one page that is missing for these rows. False if none is."""
        for number in self._numbers(in_view):
            if number not in self._pages:
                review, file, _, opened = self.shown
                rows = await review.rows(file, number * ROWS_PAGE, opened, is_split=self.is_split)
                self._pages[number] = _Page(rows)
                if len(self._pages) > _PAGES_KEPT:
                    del self._pages[max(self._pages, key=lambda other: abs(other - number))]
                return True
        return False

    async def colour(self, in_view: range) -> bool:
        """Colour one page of these rows. False if all are coloured."""
        for page in map(self._pages.get, self._numbers(in_view)):
            if page and page.tints is None:
                page.tints = await asyncio.to_thread(tints_of, self.shown.file.path, page.rows)
                return True
        return False

    def _numbers(self, in_view: range) -> range:
        end = min(in_view.stop, self.row_count)
        return range(max(0, in_view.start) // ROWS_PAGE, (end - 1) // ROWS_PAGE + 1)
