"""Pairs each changed line with the one that it replaces, and marks the words that differ."""

import os
import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import accumulate

from ullage_daemon.protocol.review import Cell

# Wider than any screen. Minified code has lines of megabytes.
LINE_MAX_CHARS = 1000
_LEAD_CHARS = 20
# Below this similarity nearly every word would be marked, which says less than marking none.
_MIN_SIMILARITY = 0.4
# Chinese and Japanese have no spaces, so each character stands for a word.
_WORD = re.compile(r"[^\W\u2e80-\u9fff]+|\s+|.", re.DOTALL)
_UNDECODED = re.compile("[\udc80-\udcff]")
# Past about 50 lines a side it is a rewrite, whose lines are paired in order.
_MAX_COMPARISONS = 2_500


def plain_cell(number: int, line: str, start: int = 0) -> Cell:
    body = _body(line)
    is_cut = len(body) > LINE_MAX_CHARS
    if is_cut:
        end = start + LINE_MAX_CHARS
        body = "…" * (start > 0) + body[start:end] + "…" * (end < len(body))
    return Cell(number, legible(body), is_cut=is_cut)


def compared_cell(number: int, line: str, other: str, *, is_old: bool) -> Cell:
    """Make a cell with its differences marked. A long line is shown from its first difference."""
    is_long = len(line) > LINE_MAX_CHARS
    alike = len(os.path.commonprefix([line, other])) if is_long else 0  # noqa: RUF071 (not paths)
    start = max(0, alike - _LEAD_CHARS)
    cell, other_cell = plain_cell(number, line, start), plain_cell(0, other, start)
    marks = (
        _marks(cell.text, other_cell.text)[0] if is_old else _marks(other_cell.text, cell.text)[1]
    )
    ending = _ending(line) if _ending(line) != _ending(other) else ""
    return Cell(number, cell.text, marks, ending, cell.is_cut)


def legible(text: str) -> str:
    return _UNDECODED.sub("\ufffd", text)


def _marks(old: str, new: str) -> tuple[list[int], list[int]]:
    old_words, new_words = _WORD.findall(old), _WORD.findall(new)
    old_at, new_at = ([0, *accumulate(map(len, words))] for words in (old_words, new_words))
    old_marks: list[int] = []
    new_marks: list[int] = []
    alike = 0
    for tag, a, b, c, d in SequenceMatcher(None, old_words, new_words).get_opcodes():
        if tag == "equal":
            alike += len(old[old_at[a] : old_at[b]].strip())
        else:
            _extend(old_marks, old, old_at[a], old_at[b])
            _extend(new_marks, new, new_at[c], new_at[d])
    shortest = min(len(old.strip()), len(new.strip()))
    return (old_marks, new_marks) if alike and alike >= _MIN_SIMILARITY * shortest else ([], [])


def _extend(marks: list[int], text: str, start: int, end: int) -> None:
    """Add a mark, joining it to the last one if only white space is between them."""
    if start == end:
        return
    if marks and not text[marks[-1] : start].strip():
        marks[-1] = end
    else:
        marks += [start, end]


def _body(line: str) -> str:
    return line.removesuffix("\r\n").removesuffix("\n")


def _ending(line: str) -> str:
    return {0: "no line end", 1: "LF", 2: "CRLF"}[len(line) - len(_body(line))]


def pair_lines(fewer: Sequence[str], more: Sequence[str]) -> list[int]:
    """For each of `fewer`, a place in `more`: in order, and together as alike as can be."""
    spare = len(more) - len(fewer)
    if not spare or len(fewer) * (spare + 1) > _MAX_COMPARISONS:
        return list(range(len(fewer)))
    other_words = list(map(_words, more))
    # The best likeness, with its places, for each number of lines that may be passed over.
    best: list[tuple[float, list[int]]] = [(0, [])] * (spare + 1)
    for index, words in enumerate(map(_words, fewer)):
        for skipped, (similarity, places) in enumerate(best):
            other = other_words[index + skipped]
            similarity += len(words & other) / (len(words | other) or 1)
            is_better = not skipped or similarity > best[skipped - 1][0]
            best[skipped] = (
                (similarity, [*places, index + skipped]) if is_better else best[skipped - 1]
            )
    return best[-1][1]


def _words(line: str) -> set[str]:
    return set(re.findall(r"\w+", line[:LINE_MAX_CHARS]))
