"""Cuts bytes down to a cap as valid text, at the best place near it.

A cut falls at a line's end if it can, else between words, and never inside a character. Keeping
words whole also keeps a secret whole, so that masking still recognises it.
"""

import re
from collections.abc import Callable

from ullage_daemon import limits

Render = Callable[[bytes], str]

_WORD = re.compile(rb"[\w+/=.~-]*")
# Longer than any key. Past this, a run of letters is data, and may be cut anywhere.
_WORD_MAX_BYTES = 256


def as_text(data: bytes) -> str:
    return data.decode(errors="replace")


def cap(asked_bytes: int, limit_bytes: int) -> int:
    return max(limits.RESULT_MIN_BYTES, min(asked_bytes, limit_bytes))


def head(data: bytes, max_bytes: int, render: Render = as_text) -> tuple[str, int]:
    """The start of `data` within `max_bytes` once rendered, and how many bytes of it that took."""
    room = max_bytes
    while True:
        end = len(data) if len(data) <= room else _cut_before(data, room)
        text = render(data[:end])
        if (size := len(text.encode())) <= max_bytes:
            return text, end
        room = end * max_bytes // size


def tail(data: bytes, max_bytes: int, render: Render = as_text) -> tuple[str, int]:
    """Return the end of `data` within `max_bytes` once rendered, and the bytes that it took."""
    room = max_bytes
    while True:
        start = 0 if len(data) <= room else _cut_after(data, len(data) - room)
        text = render(data[start:])
        if (size := len(text.encode())) <= max_bytes:
            return text, len(data) - start
        room = (len(data) - start) * max_bytes // size


def _cut_before(data: bytes, at: int) -> int:
    if line_end := data.rfind(b"\n", 0, at) + 1:
        return line_end
    word = _word_bytes(data[max(0, at - _WORD_MAX_BYTES) : at][::-1])
    return at - (word or _continuation_bytes(data[max(0, at - 3) : at + 1][::-1]))


def _cut_after(data: bytes, at: int) -> int:
    if line_start := data.find(b"\n", at - 1, len(data) - 1) + 1:
        return line_start
    word = _word_bytes(data[at : at + _WORD_MAX_BYTES])
    return at + (word or _continuation_bytes(data[at : at + 4]))


def _word_bytes(data: bytes) -> int:
    """The length of the word that `data` starts with, or 0 if it has no end there."""
    rest = _WORD.sub(b"", data, count=1)
    return len(data) - len(rest) if rest else 0


def _continuation_bytes(data: bytes) -> int:
    return next((index for index, byte in enumerate(data) if byte & 0xC0 != 0x80), 0)
