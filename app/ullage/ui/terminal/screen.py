"""A terminal's grid, cursor and scrollback, and the operations that escape sequences name."""

from collections import deque

from ullage.ui.terminal.lines import PLAIN, CellStyle, TerminalLine, cell_width, rewrapped

SCROLLBACK_LINES = 5000
_MAX_CELL_CHARS = 16

CellPosition = tuple[int, int]
"""A line's number, which stays the same as the screen scrolls, and a column."""


class TerminalScreen:
    def __init__(self, rows: int, columns: int) -> None:
        self.rows, self.columns = rows, columns
        self.lines = _blank_lines(rows)
        self.scrollback: deque[TerminalLine] = deque(maxlen=SCROLLBACK_LINES)
        self.top_number = 0
        """The number of the screen's first line, which counts all that have scrolled away."""
        self.x = self.y = 0
        """After a character in the last column, `x` is `columns` until the next one wraps."""
        self.style = PLAIN
        self.wraps, self.inserts = True, False
        self.top, self.bottom = 0, rows - 1
        """These are the first and the last row of the region that scrolls."""
        self._saved = 0, 0, PLAIN
        self._main: tuple[list[TerminalLine], int, int] | None = None

    @property
    def is_alternate(self) -> bool:
        """Whether a full-screen program has the screen, which then has no scrollback."""
        return self._main is not None

    @property
    def first_number(self) -> int:
        return self.top_number - (0 if self.is_alternate else len(self.scrollback))

    def line(self, number: int) -> TerminalLine:
        index = number - self.top_number
        if number < self.first_number or index >= self.rows:
            return TerminalLine()
        return self.lines[index] if index >= 0 else self.scrollback[index]

    def text(self, start: CellPosition, end: CellPosition) -> str:
        """The text between two positions, with wrapped lines joined again."""
        parts = []
        for number in range(max(start[0], self.first_number), end[0] + 1):
            line, is_last = self.line(number), number == end[0]
            cells = line.cells[start[1] if number == start[0] else 0 : end[1] if is_last else None]
            text = "".join(cells)
            parts.append(text if line.wraps else text.rstrip(" ") + "\n" * (not is_last))
        return "".join(parts)

    def write(self, text: str) -> None:
        cells, start = list(text) if text.isascii() else self._cells_of(text), 0
        while start < len(cells):
            is_wide = cells[start + 1 : start + 2] == [""]
            if self.x + is_wide >= self.columns:
                if self.wraps:
                    self.lines[self.y].wraps, self.x = True, 0
                    self.line_feed()
                else:
                    self.x = self.columns - 1 - is_wide
            end = start + self.columns - self.x
            end -= end < len(cells) and not cells[end]
            piece, start = cells[start:end], end
            if self.inserts:
                self.insert_cells(len(piece))
            self.lines[self.y].put(self.x, piece, self.style)
            self.x += len(piece)

    def move_to(self, x: int, y: int) -> None:
        self.x, self.y = max(0, min(x, self.columns - 1)), max(0, min(y, self.rows - 1))

    def move_by(self, right: int, down: int) -> None:
        """The cursor stops at the edge of the scrolling region, unless it is past that already."""
        top = self.top if self.y >= self.top else 0
        bottom = self.bottom if self.y <= self.bottom else self.rows - 1
        self.move_to(min(self.x, self.columns - 1) + right, max(top, min(self.y + down, bottom)))

    def save_cursor(self) -> None:
        self._saved = self.x, self.y, self.style

    def restore_cursor(self) -> None:
        x, y, self.style = self._saved
        self.move_to(x, y)

    def line_feed(self) -> None:
        if self.y == self.bottom:
            self.scroll_up(1)
        elif self.y < self.rows - 1:
            self.y += 1

    def reverse_line_feed(self) -> None:
        if self.y == self.top:
            self.insert_lines(self.top, 1)
        elif self.y:
            self.y -= 1

    def set_region(self, top: int, bottom: int) -> None:
        if top < (bottom := min(bottom, self.rows - 1)):
            self.top, self.bottom = top, bottom
            self.move_to(0, 0)

    def scroll_up(self, count: int) -> None:
        gone = self.delete_lines(self.top, count)
        if self.top == 0 and self._main is None:
            self._keep(gone)

    def delete_lines(self, y: int, count: int) -> list[TerminalLine]:
        gone = []
        for _ in range(min(count, self.bottom + 1 - y) if y >= self.top else 0):
            gone.append(self.lines.pop(y))
            self.lines.insert(self.bottom, self._erased_line())
        return gone

    def insert_lines(self, y: int, count: int) -> None:
        for _ in range(min(count, self.bottom + 1 - y) if y >= self.top else 0):
            del self.lines[self.bottom]
            self.lines.insert(y, self._erased_line())

    def insert_cells(self, count: int) -> None:
        line = self.lines[self.y]
        line.splice(self.x, self.x, [" "] * min(count, self.columns), self._erased_style())
        line.cut(self.columns)

    def delete_cells(self, count: int) -> None:
        line = self.lines[self.y]
        line.cut(self.columns)
        line.splice(self.x, self.x + count, [], PLAIN)
        self.erase_cells(max(self.x, self.columns - count), self.columns)

    def erase_cells(self, start: int, end: int) -> None:
        line, end = self.lines[self.y], min(end, self.columns)
        if end == self.columns > start:
            line.cut(start)
            line.wraps = False
        if start < end and (end < self.columns or self.style.background is not None):
            line.put(start, [" "] * (end - start), self._erased_style())

    def erase_line(self, how: int) -> None:
        """`how` is 0 for after the cursor, 1 for before it, and 2 for both."""
        self.erase_cells(0 if how else self.x, self.x + 1 if how == 1 else self.columns)

    def erase_screen(self, how: int) -> None:
        """`how` is as for a line, or 3 for the scrollback."""
        if how == 3:
            self.scrollback.clear()
            return
        self.erase_line(how)
        for y in range(0 if how else self.y + 1, self.y if how == 1 else self.rows):
            self.lines[y] = self._erased_line()

    def use_alternate(self, is_on: bool) -> None:
        if is_on and self._main is None:
            self._main, self.lines = (self.lines, self.x, self.y), _blank_lines(self.rows)
        elif self._main and not is_on:
            (self.lines, self.x, self.y), self._main = self._main, None

    def resize(self, rows: int, columns: int) -> None:
        alternate = (self.lines, self.x, self.y) if self.is_alternate else None
        self.use_alternate(False)
        self._resize_main(rows, columns)
        self.rows, self.columns, self.top, self.bottom = rows, columns, 0, rows - 1
        self.x = min(self.x, columns)
        if alternate:
            self.use_alternate(True)
            self.lines = (alternate[0] + self.lines)[:rows]
            self.move_to(*alternate[1:])

    def _resize_main(self, rows: int, columns: int) -> None:
        """Wrap what lies above the cursor's line again. The shell redraws that line itself."""
        start = self.y
        while start and self.lines[start - 1].wraps:
            start -= 1
        above, rest = [*self.scrollback, *self.lines[:start]], self.lines[start:]
        below_start, first_number = self.y - start, self.first_number
        was_full = self.y == self.rows - 1
        shown = sum(-(-len(line.cells) // columns) or 1 for line in self.lines[:start])
        if columns != self.columns:
            above = list(rewrapped(above, columns))
        while len(rest) > below_start + 1 and not rest[-1].cells:
            rest.pop()
        lines, cursor = above + rest, len(above) + below_start
        # A screen that was full takes lines back from the scrollback as it grows.
        top = max(len(lines) - rows, 0 if was_full else len(above) - shown, 0)
        top = min(top, cursor)
        self.scrollback.clear()
        self.top_number = first_number
        self._keep(lines[:top])
        self.lines, self.y = (lines[top:] + _blank_lines(rows))[:rows], cursor - top

    def _keep(self, lines: list[TerminalLine]) -> None:
        self.scrollback += lines
        self.top_number += len(lines)

    def _cells_of(self, text: str) -> list[str]:
        """An accent joins the cell before it, which may be on the screen already."""
        cells: list[str] = []
        for character in text:
            if width := cell_width(character):
                cells += (character, "") if width == 2 else character
                continue
            row, end = (cells, len(cells)) if cells else (self.lines[self.y].cells, self.x)
            if (
                0 < end <= len(row)
                and len(row[at := end - 1 - (not row[end - 1])]) < _MAX_CELL_CHARS
            ):
                row[at] += character
        return cells

    def _erased_style(self) -> CellStyle:
        return PLAIN if self.style.background is None else CellStyle(None, self.style.background)

    def _erased_line(self) -> TerminalLine:
        line = TerminalLine()
        if self.style.background is not None:
            line.put(0, [" "] * self.columns, self._erased_style())
        return line


def _blank_lines(count: int) -> list[TerminalLine]:
    return [TerminalLine() for _ in range(count)]
