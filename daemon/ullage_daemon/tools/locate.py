"""Finds the text that a model quotes from a file, or explains why it isn't there."""

import bisect
import difflib
import heapq
import itertools
import re
from collections import Counter
from functools import cached_property
from typing import NamedTuple

from ullage_daemon.errors import RefusedError
from ullage_daemon.tools import lookalikes
from ullage_daemon.tools.diff import split_lines

_PLACES_SHOWN = 5
_SHOWN_MAX_CHARS = 2000
_COMPARED_MAX_CHARS = 200
# Finding every match costs their number times their length, which repetitive text makes huge.
_MAX_MATCHES = 500_000
_MATCHED_MAX_CHARS = 200_000_000

_WORD_PAIR = re.compile(r"\w\w", re.ASCII)


class Match(NamedTuple):
    start: int
    end: int
    is_exact: bool = True
    """An inexact match runs from the quote's first word to its last."""


class OffsetMap:
    """Maps an offset in a shortened text back to the original, in which some runs were longer."""

    def __init__(self, original: str, runs: str) -> None:
        """Each match of the pattern `runs` was shortened to one character."""
        spans = [match.span() for match in re.finditer(runs, original)]
        self._lost = [0, *itertools.accumulate(end - start - 1 for start, end in spans)]
        self._starts = [start - lost for (start, _), lost in zip(spans, self._lost, strict=False)]

    def original(self, offset: int) -> int:
        return offset + self._lost[bisect.bisect_left(self._starts, offset)]


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n")


def squeezed(text: str) -> str:
    """Reduce each run of white space between words to one line break or one space."""
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.split("\n"))))


def edges(quote: str) -> tuple[str, str]:
    """Return a quote's leading and its trailing white space."""
    return quote[: len(quote) - len(quote.lstrip())], quote[len(quote.rstrip()) :]


def occurrences(text: str, quote: str) -> list[int]:
    """Return the offset of every occurrence of `quote`, including those that overlap."""
    found, at = [], text.find(quote)
    while at >= 0:
        found.append(at)
        if len(found) > _MAX_MATCHES or len(found) * len(quote) > _MATCHED_MAX_CHARS:
            raise RefusedError("That text matches in very many places. Quote something unique.")
        at = text.find(quote, at + 1)
    return found


class SourceText:
    """A file's text. It, and every quote that is looked for in it, has LF line ends."""

    def __init__(self, text: str) -> None:
        self.text = text

    def exact(self, quote: str) -> list[Match]:
        return [Match(at, at + len(quote)) for at in occurrences(self.text, quote)]

    def exact_lines(self, quote: str) -> list[Match]:
        """Find a quote of whole lines, which must include its last line break."""
        return [Match(at, at + len(quote)) for at in occurrences("\n" + self.text, "\n" + quote)]

    def inexact(self, quote: str, *, whole_lines: bool = False) -> list[Match]:
        """The places that have the same words on the same lines, whatever the white space."""
        words, text = squeezed(quote), self._squeezed
        if not words:
            return []
        lead, trail = edges(quote)
        # One leading space may only part two words. Anything more is indentation.
        starts_line, ends_line = whole_lines or lead not in ("", " "), whole_lines or "\n" in trail
        return [
            Match(self._unsqueezed(at), self._unsqueezed(at + len(words) - 1) + 1, is_exact=False)
            for at in occurrences(text, words)
            if _is_edge(text[at - 1 : at], words[0], lead, starts_line)
            and _is_edge(text[at + len(words) : at + len(words) + 1], words[-1], trail, ends_line)
        ]

    def line_at(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def places(self, matches: list[Match]) -> str:
        """The first few matches, each with a line either side, for an error message."""
        lines, shown = split_lines(self.text), ""
        for match in matches[:_PLACES_SHOWN]:
            line = self.line_at(match.start)
            around = "".join(lines[max(0, line - 2) : line + 1])
            is_short = len(around) <= _SHOWN_MAX_CHARS // _PLACES_SHOWN
            shown += f"\nAt line {line}:\n{around.rstrip() if is_short else '…'}"
        return shown

    def excerpt(self, start: int, end: int) -> str:
        """The end of an error message, which shows the whole lines that hold these offsets."""
        line, line_end = self.line_at(start), self.text.find("\n", end)
        shown = self.text[self.line_start(start) : line_end if line_end >= 0 else None]
        if len(shown) > _SHOWN_MAX_CHARS:
            lines = shown.count("\n") + 1
            return f"at line {line}. Read it with offset={line}, limit={lines}."
        return f"at line {line}:\n{shown}"

    def nearest(self, quote: str) -> str:
        """What to tell a model whose quote has no match."""
        if not self.text:
            return "The file is empty."
        if "\n" in quote and "\r" in self.text and "\n" not in self.text:
            return "The file's lines end in CR alone. Write \\r for each line break."
        return self._lookalike(quote) or self._similar(quote)

    def _lookalike(self, quote: str) -> str | None:
        words = squeezed(quote)
        at = lookalikes.find_lookalike(self._squeezed, words)
        if at is None or self._squeezed.startswith(words, at):
            return None
        difference = lookalikes.first_difference(self._squeezed[at:], words)
        last = min(at + len(words), len(self._squeezed)) - 1
        excerpt = self.excerpt(self._unsqueezed(at), self._unsqueezed(last))
        return f"The file has {difference}. The text is {excerpt}"

    def _similar(self, quote: str) -> str:
        lines = split_lines(self.text)
        wanted = [line.strip() for line in split_lines(quote)]
        first = _likeliest_start([line.strip() for line in lines], wanted)
        if first is None:
            return "Nothing like it is in the file. Read the file."
        start = sum(map(len, lines[:first]))
        found = "".join(lines[first : first + len(wanted)]).rstrip("\n")
        return f"The nearest match is {self.excerpt(start, start + len(found))}"

    @cached_property
    def _squeezed(self) -> str:
        return squeezed(self.text)

    @cached_property
    def _gaps(self) -> tuple[int, OffsetMap]:
        body = self.text.lstrip()
        return len(self.text) - len(body), OffsetMap(body, r"\s{2,}")

    def _unsqueezed(self, offset: int) -> int:
        lead, gaps = self._gaps
        return lead + gaps.original(offset)


def _is_edge(outside: str, inside: str, quoted_space: str, is_line_edge: bool) -> bool:
    """Whether a match may start or end between these two characters of the squeezed text."""
    if outside in ("", "\n"):
        return True
    if is_line_edge:
        return False
    return outside == " " if quoted_space else not _WORD_PAIR.match(outside + inside)


def _likeliest_start(lines: list[str], wanted: list[str]) -> int | None:
    """Guess where a quote starts: shared lines vote, or else the most similar line decides."""
    places = {line: index for index, line in enumerate(wanted) if line}
    votes: Counter[int] = Counter()
    for index, line in enumerate(lines):
        if line in places:
            votes[max(0, index - places[line])] += len(line)
    longest = max(wanted, key=len)
    if votes and (best := votes.most_common(1)[0])[1] * 4 >= len(longest):
        return best[0]

    words = set(re.findall(r"\w+", longest))
    candidates = heapq.nlargest(
        200, range(len(lines)), key=lambda i: len(words.intersection(re.findall(r"\w+", lines[i])))
    )
    starts = {lines[index][:_COMPARED_MAX_CHARS]: index for index in reversed(candidates)}
    close = difflib.get_close_matches(longest[:_COMPARED_MAX_CHARS], starts, n=1, cutoff=0.4)
    return max(0, starts[close[0]] - wanted.index(longest)) if close else None
