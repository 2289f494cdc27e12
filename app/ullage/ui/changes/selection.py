"""Which text of a diff is selected. Pure."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from ullage_daemon.protocol.review import Cell, Row

Side = Literal["old", "new"]
LINE_END = 2**30


class DiffPosition(NamedTuple):
    row: int
    column: int


class Selection(NamedTuple):
    anchor: DiffPosition = DiffPosition(0, 0)
    caret: DiffPosition = DiffPosition(0, 0)
    side: Side | None = None
    """None where the two versions are one column."""

    @property
    def rows(self) -> range:
        """Without a last row of which nothing is taken."""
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
