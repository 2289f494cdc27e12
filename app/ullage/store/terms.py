"""How text is cut into terms for the search index, and how a query is matched against it.

A term is a word, a sign, or one character of a script that is written without spaces. Each part of
a query must match a run of terms, so `C++` and `木桶` find just what they spell.
"""

import re
import unicodedata
from bisect import bisect_right
from dataclasses import dataclass

from ullage.domain.text import one_line

# Thai and Lao, Burmese, Khmer, and the scripts of Chinese, Japanese and Korean.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
_TERM = re.compile(rf"[^\W_{_UNSPACED}]+|[^\s\x00-\x1f\x7f\ud800-\udfff]")
_ACCENT = re.compile("[\u0300-\u036f]")

_CHARS_BEFORE_MATCH, _EXCERPT_CHARS = 24, 160


def terms(text: str) -> list[str]:
    return _TERM.findall(_folded(text))


@dataclass(frozen=True)
class Excerpt:
    before: str
    match: str
    after: str

    @property
    def span(self) -> tuple[int, int]:
        """Where the match is in the whole."""
        return len(self.before), len(self.before) + len(self.match)

    def __str__(self) -> str:
        return self.before + self.match + self.after


class Query:
    def __init__(self, text: str) -> None:
        self._parts = list(filter(None, map(terms, text.split())))
        self._patterns = [re.compile(r"\s*".join(map(re.escape, part))) for part in self._parts]

    def __bool__(self) -> bool:
        return bool(self._parts)

    @property
    def for_index(self) -> str:
        """In FTS5's syntax. A part may stop in the middle of a word, but not after one letter."""
        return " ".join(
            '"{}"{}'.format(" ".join(part).replace('"', '""'), "*" * (len(part[-1]) > 1))
            for part in self._parts
        )

    def is_in(self, text: str) -> bool:
        folded = _folded(text)
        return all(pattern.search(folded) for pattern in self._patterns)

    def excerpt(self, text: str) -> Excerpt:
        """One line around the place where the first part matches."""
        folded, pattern = _folded(text), self._patterns[0]
        found = re.search(rf"(?<![a-z]){pattern.pattern}", folded) or pattern.search(folded)
        start, end = found.span() if found else (0, 0)
        if len(folded) != len(text):
            start, end = _unfolded(text, start), _unfolded(text, end)
        first, last = max(0, start - _CHARS_BEFORE_MATCH), end + _EXCERPT_CHARS
        if first:
            first = max(first, text.find(" ", first, start) + 1)
        # The marks keep the spaces on either side of the match.
        before, after = one_line(f"{text[first:start]}|")[:-1], one_line(f"|{text[end:last]}")[1:]
        return Excerpt(
            "…" * (first > 0) + before, one_line(text[start:end]), after + "…" * (last < len(text))
        )


def _folded(text: str) -> str:
    """Without case, accents, or the difference between narrow and wide forms."""
    if text.isascii():
        return text.lower()
    plain = _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", plain)


def _unfolded(text: str, offset: int) -> int:
    """The place in `text` that is at `offset` once it is folded."""
    return bisect_right(range(len(text) + 1), offset, key=lambda at: len(_folded(text[:at]))) - 1
