"""Translates the indentation that a model wrote into the indentation that the file uses.

The quoted lines show how the two correspond. Every mapping that fits those lines is kept, and a
new line is indented only if they all agree about it.
"""

import itertools
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ullage_daemon.tools.diff import changes

_LINE = re.compile(r"\n([^\S\n]*)(\S[^\n]*)")
_STEPS = (2, 3, 4, 8)
# A file's style shows well before this, and a whole file may have megabytes.
_SAMPLE_CHARS = 100_000


class IndentedLine(NamedTuple):
    indent: str
    words: str


@dataclass(frozen=True)
class _IndentMapping:
    """Supposes that the model writes `step` columns for each `unit` of the file's."""

    step: int
    unit: str
    quoted_base: str
    actual_base: str

    def translate(self, indent: str) -> str | None:
        levels, columns = divmod(self._width(indent) - self._width(self.quoted_base), self.step)
        if levels >= 0:
            return self.actual_base + self.unit * levels + " " * columns
        removed = self.unit * -levels
        if not self.actual_base.startswith(removed):
            return None
        return self.actual_base.removeprefix(removed) + " " * columns

    def is_plausible(self, indent: str, deepest: str) -> bool:
        """Only aligned continuations, and the stars of a comment, fall between two levels."""
        columns = (self._width(indent) - self._width(self.quoted_base)) % self.step
        is_aligned = "\t" not in self.unit and self._width(indent) > self._width(deepest)
        return columns <= 1 or is_aligned

    def _width(self, indent: str) -> int:
        return len(indent.expandtabs(self.step))


def lines_after_breaks(text: str) -> list[IndentedLine]:
    """The lines that are not blank, apart from one that no line break precedes."""
    return list(itertools.starmap(IndentedLine, _LINE.findall(text)))


def translate_indents(
    actual: list[IndentedLine], old: list[IndentedLine], new: list[IndentedLine], file_text: str
) -> list[str] | None:
    """The indentation for each new line, or None if that is open to doubt.

    `old` is the model's quote of the file's lines `actual`.
    """
    pairs = {(quoted.indent, line.indent) for quoted, line in zip(old, actual, strict=True)}
    if all(quoted == real for quoted, real in pairs):
        return [line.indent for line in new]
    if _keeps_its_shape(old, new):
        return [line.indent for line in actual]
    known = dict(sorted(pairs, key=lambda pair: _columns(pair[0])))
    widths = [_columns(real) for real in known.values()]
    if len(known) < len(pairs) or any(a >= b for a, b in itertools.pairwise(widths)):
        return None  # The model has misjudged which lines are inside which.
    if new and _is_reindented(old, new, known):
        return None
    increases = [*_increases(old), *_increases(new)]
    unit = _unit(actual, file_text) or next(iter(increases), "    ")
    translate = _agreed_translator(known, unit, increases)
    for indent in {line.indent for line in new} - known.keys():
        if (translated := translate(indent)) is None:
            return None
        known[indent] = translated
    return [known[line.indent] for line in new]


def _keeps_its_shape(old: list[IndentedLine], new: list[IndentedLine]) -> bool:
    """Whether lines only change where they stand, so that each can keep its indentation."""
    if [line.indent for line in old] != [line.indent for line in new]:
        return False
    found = changes([line.words for line in old], [line.words for line in new])
    return all((c.old_start, c.old_end) == (c.new_start, c.new_end) for c in found)


def _is_reindented(old: list[IndentedLine], new: list[IndentedLine], known: dict[str, str]) -> bool:
    """Whether the new indentation may be a correction, in the file's terms and not the quote's."""
    same_words = [line.words.split() for line in old] == [line.words.split() for line in new]
    moves = any(before.indent != after.indent for before, after in zip(old, new, strict=False))
    return (same_words and moves) or new[0].indent not in known


def _agreed_translator(
    known: dict[str, str], unit: str, increases: list[str]
) -> Callable[[str], str | None]:
    (quoted_base, actual_base), deepest = next(iter(known.items())), next(reversed(known))
    mappings = [_IndentMapping(step, unit, quoted_base, actual_base) for step in _STEPS]
    mappings = [r for r in mappings if all(r.translate(q) == real for q, real in known.items())]
    # The model's own lines show its step, wherever one is indented under another.
    steps = {len(increase) for increase in increases}
    mappings = [mapping for mapping in mappings if mapping.step in steps][:1] or mappings

    def translate(indent: str) -> str | None:
        results = {r.translate(indent) for r in mappings if r.is_plausible(indent, deepest)}
        results.discard(None)
        return results.pop() if len(results) == 1 else None

    return translate


def _unit(actual: list[IndentedLine], file_text: str) -> str | None:
    """What the file adds for one level, in the kind of white space that the matched lines have."""
    used = "".join(line.indent for line in actual)
    if "\t" in used:
        return "\t"
    increases = _increases(lines_after_breaks("\n" + file_text[:_SAMPLE_CHARS]))
    units = Counter(
        each for each in increases if (each == "\t" and not used) or _is_step_of_spaces(each)
    )
    return units.most_common(1)[0][0] if units else None


def _is_step_of_spaces(increase: str) -> bool:
    return len(increase) in _STEPS and "\t" not in increase


def _increases(lines: list[IndentedLine]) -> list[str]:
    return [
        inner.indent.removeprefix(outer.indent)
        for outer, inner in itertools.pairwise(lines)
        if inner.indent != outer.indent and inner.indent.startswith(outer.indent)
    ]


def _columns(indent: str) -> int:
    return len(indent.expandtabs())
