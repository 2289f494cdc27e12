"""Turns a match and the model's new text into a replacement in the file's own white space.

The quoted lines show how the model's indentation corresponds to the file's. Every mapping that fits
those lines is kept, and a new line is indented only if they all agree about it.
"""

import itertools
import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from ullage_daemon.errors import RefusedError
from ullage_daemon.protocol.records import record
from ullage_daemon.tools.diff import changes
from ullage_daemon.tools.locate import Match, SourceText, edges

_WORD = re.compile(r"(\S+)")
_SPACE = re.compile(r"\s*")
_BLANK_LINES = re.compile(r"\A\s*\n")
_BLOCK_BODY = re.compile(r"[^\n]*[:{]\n(?!#)([^\S\n]*)[^\s}]")
# A definition after a blank line belongs at the margin, as does a directive, or the end of a
# bracket, a tag or a string.
_AT_MARGIN = re.compile(r"(?P<blank>\n[^\S\n]*)?\n(?:(?P<closing>[)\]}#<'\"`])|\S)")
# It stands for the unquoted line whose indentation a quote ends with.
_NEXT_LINE = "\0"
_INDENT_MAX_CHARS = 400
_INDENTED_LINE = re.compile(r"\n([^\S\n]*)(\S[^\n]*)")
_STEPS = (2, 3, 4, 8)
# A file's style shows well before this, and a whole file may have megabytes.
_SAMPLE_CHARS = 100_000


class IndentedLine(NamedTuple):
    indent: str
    words: str


@record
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
    return list(itertools.starmap(IndentedLine, _INDENTED_LINE.findall(text)))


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


class Replacement(NamedTuple):
    start: int
    end: int
    text: str


def replacement(source: SourceText, match: Match, old: str, new: str) -> Replacement:
    """Work out the replacement for a match. Raise if the new text's indentation is ambiguous."""
    lead, trail = edges(old)
    indent = _indent_before(source, match.start)
    if match.is_exact and not (indent and _has_part_of_an_indent(old, new)):
        found: Replacement | None = Replacement(match.start, match.end, new)
    else:
        if match.is_exact:
            match = Match(match.start + len(lead), match.end - len(trail), is_exact=False)
        found = _adapted(source, match, old, new)
    if found and (unquoted := _indent_before(source, found.start)):
        if not new and old.endswith("\n"):  # Otherwise the next line would gain this indentation.
            return found._replace(start=found.start - len(unquoted))
        if not lead and _ignores_indent(unquoted, old, new):
            found = None
    if found is None:
        excerpt = source.excerpt(match.start, match.end - 1)
        raise RefusedError(
            f"It is unclear how to indent the new lines. Quote the old ones with their exact "
            f"indentation, and indent the new ones to match. They are {excerpt}"
        )
    return found


def _indent_before(source: SourceText, offset: int) -> str | None:
    """The white space between the line's start and `offset`, or None if there is more there."""
    before = source.text[max(0, offset - _INDENT_MAX_CHARS) : offset].rpartition("\n")[2]
    return None if before.strip() or len(before) == _INDENT_MAX_CHARS else before


def _has_part_of_an_indent(old: str, new: str) -> bool:
    """Whether the quote starts inside an indent, which matches but would misplace new lines."""
    lead = edges(old)[0]
    if lead in ("", " ", old) or "\n" in lead:
        return False
    quoted, written = ({line.indent for line in lines_after_breaks(t)} for t in (old, new))
    return bool(written - quoted)


def _ignores_indent(indent: str, old: str, new: str) -> bool:
    """Whether the new text seems to overlook the indentation that the quote starts after."""
    quoted = lines_after_breaks(old)
    if not all(line.indent for line in quoted):
        return False  # The quote reaches the margin, so the model knows where that is.
    if edges(new)[0] == indent and not quoted:
        return new.split() != old.split()
    if (body := _BLOCK_BODY.match(new)) and len(body[1]) <= len(indent) and not quoted:
        return True
    margin = _AT_MARGIN.search(new.lstrip("\n"))
    return bool(margin and not margin["closing"] and not margin["blank"])


def _adapted(source: SourceText, match: Match, old: str, new: str) -> Replacement | None:
    text = source.text
    if "\n" in edges(old)[0] and text.rfind("\n", 0, match.start) < 0:
        old, new = _BLANK_LINES.sub("", old), _BLANK_LINES.sub("", new)
    lead, trail = edges(old)
    start, end = _start(text, match.start, lead), _end(text, match.end, trail)
    ending = _NEXT_LINE if "\n" in trail and not trail.endswith("\n") else ""
    if ending and "\n" not in text[match.end : end]:
        old, new, ending = old.rstrip(), new.rstrip(), ""

    def attempt(start: int, opening: str) -> Replacement | None:
        actual, quoted, wanted = (opening + each + ending for each in (text[start:end], old, new))
        lines = map(lines_after_breaks, (actual, quoted, wanted))
        indents = translate_indents(next(lines), next(lines), next(lines), text)
        if indents is None:
            return None
        merged = _merged(actual, quoted, wanted, indents)
        return Replacement(start, end, merged[len(opening) : len(merged) - len(ending)])

    indent = _indent_before(source, match.start)
    if indent is None or "\n" in lead:
        return attempt(start, "")
    # A quote that starts with a word may leave out just its first line's indentation. If its
    # other lines have theirs right, it does. If not, it may all be shifted to the left.
    later = [line.indent for line in lines_after_breaks(old)]
    if indent and not lead and later == [e.indent for e in lines_after_breaks(text[start:end])]:
        return attempt(start, "")
    from_line_start = attempt(match.start - len(indent), "\n")
    if from_line_start or lead or not indent:
        return from_line_start
    return attempt(start, "") if later and all(later) else None


def _start(text: str, word_start: int, lead: str) -> int:
    """Take in as much of the white space before the first word as the quote does."""
    start = word_start
    while lead and start and text[start - 1].isspace():
        start -= 1
    lines = text[start:word_start].split("\n")[-lead.count("\n") - 1 :]
    if lead.startswith("\n") and len(lines) > 1:
        lines[0] = ""
    return word_start - len("\n".join(lines))


def _end(text: str, word_end: int, trail: str) -> int:
    """Take in as much of the white space after the last word as the quote does."""
    gap = _SPACE.match(text, word_end)
    if not (trail and gap):
        return word_end
    if "\n" in trail and not trail.endswith("\n"):
        return gap.end()
    lines = gap[0].split("\n")[: trail.count("\n") + 1]
    if len(lines) > 1:
        lines[-1] = ""
    return word_end + len("\n".join(lines))


class _Gap(NamedTuple):
    """The white space between two words, apart from the second one's indentation."""

    spaces: str
    """What follows the first word on its own line."""
    breaks: str
    """The line break, if there is one, and any blank lines."""

    @classmethod
    def of(cls, gap: str) -> "_Gap":
        spaces = gap.partition("\n")[0]
        return cls(spaces, gap[len(spaces) : gap.rfind("\n") + 1])


def _merged(actual: str, old: str, new: str, indents: list[str]) -> str:
    """Join the new words, using the file's own gap wherever the model kept the quoted one."""
    actual_gaps, old_gaps = (list(map(_Gap.of, _WORD.split(t)[::2])) for t in (actual, old))
    parts = _WORD.split(new)
    partners = _partners(old.split(), parts[1::2])
    pending_indents, used = iter(indents), set[int]()
    for index, written in enumerate(parts[::2]):
        spaces, breaks = gap = _Gap.of(written)
        # These are the quote's gaps after the word on the left, and before the word on the right.
        left = partners[index - 1] + 1 if index - 1 in partners else None
        right = partners.get(index)
        parts_words = not breaks and 0 < index < len(parts) // 2
        for at in (left, None if breaks else right):
            is_kept = at is not None and at not in used and _is_spaced_alike(old_gaps[at], gap)
            # At the quote's edge the file may have no space at all, which would run words together.
            if at is not None and is_kept and (actual_gaps[at].spaces or not parts_words):
                spaces = actual_gaps[at].spaces
                used.add(at)
                break
        if breaks and right is not None and old_gaps[right].breaks == breaks:
            breaks = actual_gaps[right].breaks
        indent = next(pending_indents, written.rpartition("\n")[2]) if gap.breaks else ""
        parts[index * 2] = spaces + breaks + indent
    return "".join(parts)


def _is_spaced_alike(old: _Gap, new: _Gap) -> bool:
    return old.spaces == new.spaces and bool(old.breaks) == bool(new.breaks)


def _partners(old: list[str], new: list[str]) -> dict[int, int]:
    """For each new word that keeps or replaces just one old word, the index of that word.

    The two ends of the text count as words, at -1 and at the length.
    """
    partners, old_at, new_at = dict[int, int](), -1, -1
    for change in changes(old, new):
        if change.old_end - change.old_start != change.new_end - change.new_start:
            partners |= {new_at + n: old_at + n for n in range(change.new_start - new_at)}
            old_at, new_at = change.old_end, change.new_end
    return partners | {new_at + n: old_at + n for n in range(len(new) + 1 - new_at)}
