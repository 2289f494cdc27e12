"""Chooses the names that the recogniser is primed with. It is pure."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import PurePosixPath

# Whisper reads the priming anew for each utterance, so more of it would delay the words.
MAX_CHARS = 300
_SCANNED_CHARS = 20_000
_WORD = re.compile(r"[^\W\d][\w.]*\w")
_LOOKS_LIKE_CODE = re.compile(r"\w_\w|[a-z][A-Z]|\w\w\.[a-z]")
# What is longer, or has more digits, is a hash or a key, which nobody says aloud.
_NAME_MAX_CHARS, _NAME_MAX_DIGITS = 32, 2


def vocabulary_of(texts: Iterable[str], paths: Iterable[str]) -> str:
    """List identifiers from the texts, and then file names. Both come most relevant first."""
    identifiers = (
        word
        for text in texts
        for word in _WORD.findall(text[:_SCANNED_CHARS])
        if _LOOKS_LIKE_CODE.search(word)
    )
    from_texts = list(_within(identifiers, MAX_CHARS * 2 // 3))
    names = list(_within(chain(from_texts, _file_names(paths)), MAX_CHARS))
    return f"{', '.join(names)}." if names else ""


def _file_names(paths: Iterable[str]) -> Iterator[str]:
    """Give each suffix once. Whisper takes up a pattern that repeats, in place of the speech."""
    suffixes = set()
    for path in map(PurePosixPath, paths):
        if path.name[:1].isalnum():
            yield path.stem if path.suffix in suffixes else path.name
            suffixes.add(path.suffix)


def _within(names: Iterable[str], max_chars: int) -> Iterator[str]:
    seen = set()
    for name in names:
        is_sayable = (
            len(name) <= _NAME_MAX_CHARS and sum(map(str.isdigit, name)) <= _NAME_MAX_DIGITS
        )
        if name in seen or not (is_sayable and name.isprintable()):
            continue
        if (max_chars := max_chars - len(name) - len(", ")) < 0:
            return
        seen.add(name)
        yield name
