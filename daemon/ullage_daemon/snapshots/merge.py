"""A three-way merge that takes one edit back out of a text that was edited since. Pure."""

from itertools import pairwise
from typing import NamedTuple

from ullage_daemon.tools.diff import changes

# A larger file would be slow to compare, so the user is asked instead.
_MAX_BYTES = 2**20


class _Hunk(NamedTuple):
    start: int
    end: int
    lines: tuple[bytes, ...]


def revert(before: bytes, after: bytes, current: bytes) -> bytes | None:
    """`current` without the edit from `before` to `after`; None if later edits touch its lines."""
    if any(len(text) > _MAX_BYTES or b"\0" in text for text in (before, after, current)):
        return None
    base = after.splitlines(keepends=True)
    back = _hunks(base, before.splitlines(keepends=True))
    since = _hunks(base, current.splitlines(keepends=True))
    hunks = sorted({*back, *since})
    if any(_collide(first, second) for first, second in pairwise(hunks)):
        return None
    for hunk in reversed(hunks):
        base[hunk.start : hunk.end] = hunk.lines
    return b"".join(base)


def _collide(first: _Hunk, second: _Hunk) -> bool:
    """Whether two hunks conflict. Adjacent ones do, unless each replaces lines one for one."""
    if first.end == second.start:
        return any(len(hunk.lines) != hunk.end - hunk.start for hunk in (first, second))
    return first.end > second.start


def _hunks(old: list[bytes], new: list[bytes]) -> list[_Hunk]:
    return [
        _Hunk(c.old_start, c.old_end, tuple(new[c.new_start : c.new_end]))
        for c in changes(old, new)
    ]
