"""Cuts long text into pieces that are each quick to lay out."""

import re

MAX_CHARS = 4000
MAX_LINES = 60
_DENSE_CHARS = MAX_CHARS // 3
_LINES = re.compile(rf"(?:[^\n]*\n){{1,{MAX_LINES}}}")
# Code is coloured a piece at a time. Such a line is rarely inside a string or a comment.
_TOP_LEVEL_LINE = re.compile(r"\n\n(?=\S)")


def pieces(text: str) -> list[str]:
    """Cut `text` into pieces that join up to it, between lines or else words where possible."""
    result, start = [], 0
    while start < len(text):
        length = _first_length(text[start : start + MAX_CHARS + 1])
        result.append(text[start : start + length])
        start += length
    return result


def _first_length(text: str) -> int:
    # Chinese says as much in a third of the characters, and takes as long to lay out.
    is_dense = len(text[:_DENSE_CHARS].encode(errors="replace")) > 2 * _DENSE_CHARS
    limit = _DENSE_CHARS if is_dense else MAX_CHARS
    if len(text) <= limit and text.count("\n") < MAX_LINES:
        return len(text)
    if lines := _LINES.match(text, endpos=limit):
        top_level = _TOP_LEVEL_LINE.search(text, lines.end() // 2, lines.end())
        return (top_level or lines).end()
    return max(text.rfind(end, 0, limit) for end in " 。") + 1 or limit
