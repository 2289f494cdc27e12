"""A diff as hunks and as numbered rows, any of which is made only when it is asked for. Pure."""

from bisect import bisect
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import accumulate
from typing import Literal, NamedTuple

from ullage_daemon.protocol.review import Cell, Row
from ullage_daemon.review.word_diff import compared_cell, pair_lines, plain_cell
from ullage_daemon.tools.diff import LineChange, changes, hunks, split_lines, with_context

# About half a screen, so that the hunk stays in view.
_OPENED_LINES = 20
Edit = tuple[tuple[str, ...], tuple[str, ...]]
"""The lines that a change took out, and those that it put in."""


class Run(NamedTuple):
    kind: Literal["hunk", "same", "changed"]
    hunk: int
    old: range
    new: range


class Diff:
    def __init__(self, old_text: str, new_text: str) -> None:
        self.old, self.new = split_lines(old_text), split_lines(new_text)
        self.hunks = hunks(list(changes(self.old, self.new)))

    def line_counts(self) -> tuple[int, int]:
        """Return the numbers of added and of removed lines."""
        found = [change for hunk in self.hunks for change in hunk]
        return sum(d - c for _, _, c, d in found), sum(b - a for a, b, _, _ in found)

    def row_counts(self) -> tuple[int, int]:
        """Return the numbers of rows in one column and in two, before any lines are expanded."""
        if not (self.old and self.new):  # Thousands of new files must not take long.
            lines = len(self.old or self.new)
            return (lines + 1, lines + 1) if lines else (0, 0)
        rows = Rows(self, [])
        return rows.count(is_split=False), rows.count(is_split=True)

    def extent(self, hunk: int) -> LineChange:
        return with_context(self.hunks[hunk], len(self.old))

    def title(self, hunk: int) -> str:
        a, b, c, d = self.extent(hunk)
        lines = range(c, d) or range(a, b)
        return f"Lines {lines.start + 1}–{lines.stop}" if len(lines) > 1 else f"Line {lines.stop}"

    def runs(self, hunk: int) -> Iterator[Run]:
        old_at, old_end, new_at, new_end = self.extent(hunk)
        for a, b, c, d in [*self.hunks[hunk], LineChange(old_end, old_end, new_end, new_end)]:
            yield Run("same", hunk, range(old_at, a), range(new_at, c))
            yield Run("changed", hunk, range(a, b), range(c, d))
            old_at, new_at = b, d

    def edits(self, hunk: int) -> set[Edit]:
        return {(tuple(self.old[a:b]), tuple(self.new[c:d])) for a, b, c, d in self.hunks[hunk]}

    def without(self, hunk: int) -> str:
        """The new text, with one hunk as it was in the old."""
        first, last = self.hunks[hunk][0], self.hunks[hunk][-1]
        was = self.old[first.old_start : last.old_end]
        return "".join([*self.new[: first.new_start], *was, *self.new[last.new_end :]])

    def patch_lines(self) -> Iterator[str]:
        for hunk in range(len(self.hunks)):
            yield f"@@ {self.title(hunk)} @@\n"
            for run in self.runs(hunk):
                if run.kind == "same":
                    yield from (f" {self.new[at]}" for at in run.new)
                else:
                    yield from (f"-{self.old[at]}" for at in run.old)
                    yield from (f"+{self.new[at]}" for at in run.new)


class Rows:
    def __init__(self, diff: Diff, opened: list[int]) -> None:
        self._diff, self.opened = diff, opened
        self._partners = lru_cache(1)(self._find_partners)
        self._runs = list(self._all_runs()) if diff.hunks else []
        self._starts = {
            is_split: [0, *accumulate(_row_count(run, is_split) for run in self._runs)]
            for is_split in (False, True)
        }

    def count(self, *, is_split: bool) -> int:
        return self._starts[is_split][-1]

    def read(self, wanted: range, is_split: bool, can_revert: Callable[[int], bool]) -> list[Row]:
        starts, rows = self._starts[is_split], []
        for at in range(max(0, wanted.start), min(wanted.stop, starts[-1])):
            index = bisect(starts, at) - 1
            run = self._runs[index]
            if run.kind == "hunk":
                title = self._diff.title(run.hunk) if run.hunk < len(self._diff.hunks) else ""
                rows.append(
                    Row("hunk", run.hunk, None, None, title, can_revert(run.hunk), len(run.new))
                )
            else:
                rows.append(self._row(run, at - starts[index], is_split))
        return rows

    def _all_runs(self) -> Iterator[Run]:
        """Yield the runs of rows. A heading stands for the lines hidden between two hunks."""
        diff, old_at, new_at = self._diff, 0, 0
        for hunk in range(len(diff.hunks) + 1):
            is_end = hunk == len(diff.hunks)
            old_end = len(diff.old) if is_end else diff.extent(hunk).old_start
            gap, asked = old_end - old_at, self.opened.count(hunk) * _OPENED_LINES
            old, new = range(old_at, old_end), range(new_at, new_at + gap)
            start = min(asked, gap) if hunk else 0
            stop = gap if is_end else max(start, gap - asked)
            yield Run("same", hunk - 1, old[:start], new[:start])
            if start < stop or not is_end:
                yield Run("hunk", hunk, old[start:stop], new[start:stop])
            if not is_end:
                yield Run("same", hunk, old[stop:], new[stop:])
                yield from diff.runs(hunk)
                _, old_at, _, new_at = diff.extent(hunk)

    def _row(self, run: Run, at: int, is_split: bool) -> Row:
        if run.kind == "same":
            line = self._diff.new[run.new[at]]
            old, new = (plain_cell(side[at] + 1, line) for side in (run.old, run.new))
            return Row("same", run.hunk, old, new)
        old_of, new_of = self._partners(run)
        if not is_split:
            old_line = run.old[at] if at < len(run.old) else None
            new_line = run.new[at - len(run.old)] if old_line is None else None
        elif len(run.old) < len(run.new):
            old_line, new_line = old_of.get(run.new[at]), run.new[at]
        else:
            old_line, new_line = run.old[at], new_of.get(run.old[at])
        old_cell = self._cell(old_line, new_of, is_old=True)
        return Row("changed", run.hunk, old_cell, self._cell(new_line, old_of, is_old=False))

    def _find_partners(self, run: Run) -> tuple[dict[int, int], dict[int, int]]:
        """Each new line's old one, and each old line's new one, where it has one."""
        old, new = [self._diff.old[at] for at in run.old], [self._diff.new[at] for at in run.new]
        if len(old) < len(new):
            new_of = {run.old[at]: run.new[to] for at, to in enumerate(pair_lines(old, new))}
        else:
            new_of = {run.old[to]: run.new[at] for at, to in enumerate(pair_lines(new, old))}
        return {line: source for source, line in new_of.items()}, new_of

    def _cell(self, line: int | None, other_of: dict[int, int], *, is_old: bool) -> Cell | None:
        if line is None:
            return None
        own, other = (self._diff.old, self._diff.new)[:: 1 if is_old else -1]
        if line not in other_of:
            return plain_cell(line + 1, own[line])
        return compared_cell(line + 1, own[line], other[other_of[line]], is_old=is_old)


def _row_count(run: Run, is_split: bool) -> int:
    if run.kind != "changed":
        return 1 if run.kind == "hunk" else len(run.new)
    return max(len(run.old), len(run.new)) if is_split else len(run.old) + len(run.new)
