"""Which lines differ between two texts, and the unified diff of them."""

import bisect
import difflib
import itertools
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from ullage_daemon import limits, truncation

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_CONTEXT_LINES = 3
# difflib's time grows faster than the lines on one side times those on the other.
_COMPARED_MAX_PAIRS = 40_000


class LineChange(NamedTuple):
    """`old[old_start:old_end]` became `new[new_start:new_end]`."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def split_lines(text: str) -> list[str]:
    """Split text into lines with their ends. A form feed or a lone CR ends no line."""
    return _LINE.findall(text)


def changes(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[LineChange]:
    """A patience diff: lines that occur once on each side pin the two together."""
    i, old_end, j, new_end = _trimmed(old, new, LineChange(0, len(old), 0, len(new)))
    anchors = [(i + a, j + b) for a, b in _anchors(old[i:old_end], new[j:new_end])]
    for old_at, new_at in [*anchors, (old_end, new_end)]:
        if (i, j) != (old_at, new_at):
            yield from _between_anchors(old, new, LineChange(i, old_at, j, new_at))
        i, j = old_at + 1, new_at + 1


def _anchors(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[int, int]]:
    """Return the longest run of unique lines that are in the same order on both sides."""
    if not (old and new):
        return []
    old_counts, new_counts = Counter(old), Counter(new)
    places = {line: at for at, line in enumerate(new) if new_counts[line] == old_counts[line] == 1}
    pairs = [(at, places[line]) for at, line in enumerate(old) if line in places]
    pile_tops: list[int] = []
    piles = []
    for _, new_at in pairs:
        piles.append(bisect.bisect(pile_tops, new_at))
        pile_tops[piles[-1] : piles[-1] + 1] = [new_at]
    chain: list[tuple[int, int]] = []
    for pair, pile in zip(reversed(pairs), reversed(piles), strict=True):
        if pile == len(pile_tops) - 1 - len(chain):
            chain.append(pair)
    return chain[::-1]


def _trimmed(old: Sequence[Hashable], new: Sequence[Hashable], gap: LineChange) -> LineChange:
    """Narrow a gap by the lines that both of its sides start and end with."""
    i, old_end, j, new_end = gap
    while i < old_end and j < new_end and old[i] == new[j]:
        i, j = i + 1, j + 1
    while i < old_end and j < new_end and old[old_end - 1] == new[new_end - 1]:
        old_end, new_end = old_end - 1, new_end - 1
    return LineChange(i, old_end, j, new_end)


def _between_anchors(
    old: Sequence[Hashable], new: Sequence[Hashable], gap: LineChange
) -> Iterator[LineChange]:
    i, old_end, j, new_end = _trimmed(old, new, gap)
    if 1 < (old_end - i) * (new_end - j) <= _COMPARED_MAX_PAIRS:
        steps = difflib.SequenceMatcher(None, old[i:old_end], new[j:new_end]).get_opcodes()
        yield from (
            LineChange(i + a, i + b, j + c, j + d) for tag, a, b, c, d in steps if tag != "equal"
        )
    elif i < old_end or j < new_end:
        yield LineChange(i, old_end, j, new_end)


def hunks(found: list[LineChange]) -> list[list[LineChange]]:
    """The changes, in groups that are too close to be shown apart."""
    breaks = [
        index
        for index in range(1, len(found))
        if found[index].old_start - found[index - 1].old_end > 2 * _CONTEXT_LINES
    ]
    return [found[a:b] for a, b in itertools.pairwise([0, *breaks, len(found)] if found else [])]


def with_context(hunk: list[LineChange], old_lines: int) -> LineChange:
    """All the lines that are shown of a hunk."""
    first, last = hunk[0], hunk[-1]
    before = min(_CONTEXT_LINES, first.old_start)
    after = min(_CONTEXT_LINES, old_lines - last.old_end)
    return LineChange(
        first.old_start - before,
        last.old_end + after,
        first.new_start - before,
        last.new_end + after,
    )


def unified(
    name: str,
    old_text: str | None,
    new_text: str | None,
    *,
    old_name: str | None = None,
    max_bytes: int = limits.DIFF_MAX_BYTES,
) -> str:
    """Return a unified diff within `max_bytes`. A text is None where there is no file."""
    old, new = split_lines(old_text or ""), split_lines(new_text or "")
    lines = [
        "--- /dev/null\n" if old_text is None else f"--- a/{old_name or name}\n",
        "+++ /dev/null\n" if new_text is None else f"+++ b/{name}\n",
    ]
    for group in hunks(list(changes(old, new))):
        lines += _hunk(old, new, group)
    data = "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    ).encode(errors="surrogateescape")
    text, used = truncation.head(data, max_bytes)
    return text if used == len(data) else f"{text}\\ {len(data) - used:,} more bytes not shown\n"


def _hunk(old: list[str], new: list[str], group: list[LineChange]) -> list[str]:
    at, old_end, new_start, new_end = with_context(group, len(old))
    lines = [f"@@ -{_span(at, old_end)} +{_span(new_start, new_end)} @@\n"]
    for change in group:
        lines += [" " + line for line in old[at : change.old_start]]
        lines += ["-" + line for line in old[change.old_start : change.old_end]]
        lines += ["+" + line for line in new[change.new_start : change.new_end]]
        at = change.old_end
    return lines + [" " + line for line in old[at:old_end]]


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"
