"""Reads a text in each of the usual encodings, so that what is encoded in it can be searched for.

Decoding the text once costs the same however many secrets there are, and finds a secret wherever
it falls in something larger that was encoded. Most of what comes out is noise, which matches
nothing. Patterns are compiled at their first use, to keep them out of the start-up time.
"""

import binascii
import functools
import re
import string
from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import NamedTuple

Span = tuple[int, int]


class Decoding(NamedTuple):
    data: bytes
    locate: Callable[[int, int], Span]
    """Gives the part of the original that a part of `data` came from."""


def decodings(data: bytes) -> Iterator[Decoding]:
    """The text as it is, and then as each encoding that it may hold."""
    yield Decoding(data, lambda start, end: (start, end))
    for radix in _RADIXES:
        yield from _from_digits(data, radix)
    for sign, pattern, decode in _ESCAPES:
        if sign in data and (escapes := list(re.finditer(pattern, data))):
            yield _unescaped(data, escapes, decode)
    if lines := list(re.finditer(_DUMP_LINE, b"\n" + data)):
        yield _from_dump(lines)


class _Radix(NamedTuple):
    bits: int
    digits_per_group: int
    """After this many digits, the bytes and the digits line up again."""
    zero: bytes
    decode: Callable[[bytes], bytes]
    classes: bytes
    """A table that turns each digit into `d`, and each byte that may stand between two into `_`."""
    run: bytes
    """Finds a run of digits in those classes. Its plain beginning makes the search fast."""
    gaps: tuple[bytes, ...]
    """Pairs of bytes that may stand between digits too."""


def _classes(digits: str, gaps: str, spaces: str = "") -> bytes:
    names = {**dict.fromkeys(digits, "d"), **dict.fromkeys(gaps, "_"), **dict.fromkeys(spaces, " ")}
    return "".join(names.get(chr(byte), ".") for byte in range(256)).encode()


def _base64(digits: bytes) -> bytes:
    return binascii.a2b_base64(digits.translate(bytes.maketrans(b"-_", b"+/")))


def _base32(digits: bytes) -> bytes:
    table = bytes.maketrans(
        _BASE32.encode(), (string.digits + string.ascii_uppercase[:22]).encode()
    )
    return int(digits.translate(table), 32).to_bytes(len(digits) * 5 // 8, "big")


_BASE32 = string.ascii_uppercase + "234567"
_BASE64 = string.ascii_letters + string.digits + "+/-_"
_WRAPPED = rb"(?:_+ *d+)*"
_RADIXES = (
    _Radix(
        6, 4, b"A", _base64, _classes(_BASE64, "\r\n", " \t"), b"dddddddd+" + _WRAPPED, (b"\\n",)
    ),
    _Radix(5, 8, b"A", _base32, _classes(_BASE32, "\r\n"), b"d" * 12 + b"+" + _WRAPPED, ()),
    _Radix(
        4,
        2,
        b"0",
        binascii.a2b_hex,
        _classes(string.hexdigits, " \r\n:,-"),
        rb"dd(?:_*dd){6}[d_]*",
        (b"0x", b"\\x"),
    ),
)


def _from_digits(data: bytes, radix: _Radix) -> Iterator[Decoding]:
    """Decode the runs of digits, joined with zeros between them, from each possible start."""
    for gap in radix.gaps:
        data = data.replace(gap, b"\n\n")
    classes = data.translate(radix.classes)
    if not (runs := [found.span() for found in re.finditer(radix.run, classes)]):
        return
    group = radix.digits_per_group
    zeros = radix.zero * group
    digits = zeros.join([data[start:end] for start, end in runs]).translate(None, b" \t\r\n:,")
    digits = (digits.replace(b"-", b"") if radix.bits == 4 else digits) + zeros

    @functools.cache
    def pieces() -> tuple[list[int], list[Span]]:
        """Each unbroken piece of a run: its place among the digits, and its place in the text."""
        places, spans, at = [], [], 0
        for run in runs:
            for piece in re.compile(b"d+").finditer(classes, *run):
                places.append(at)
                spans.append(piece.span())
                at += len(piece[0])
            at += group
        return places, spans

    def offset(digit: int) -> int:
        places, spans = pieces()
        index = bisect_right(places, digit) - 1
        return min(spans[index][0] + digit - places[index], spans[index][1] - 1)

    def locate(shift: int, start: int, end: int) -> Span:
        first, last = start * 8 // radix.bits, (end * 8 - 1) // radix.bits
        return offset(shift + first), offset(shift + last) + 1

    for shift in range(group):
        whole_groups = (len(digits) - shift) // group * group
        decoded = radix.decode(digits[shift : shift + whole_groups])
        yield Decoding(decoded, functools.partial(locate, shift))


_CONTROLS = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"0": b"\0"}
_ENTITIES = {b"amp": b"&", b"lt": b"<", b"gt": b">", b"quot": b'"', b"apos": b"'"}


def _backslashed(escape: bytes) -> bytes:
    """Decode a backslash escape as JSON, Python, C and shells write them."""
    if len(escape) == 2:
        return _CONTROLS.get(escape[1:], escape[1:])
    if escape.startswith(b"\\u"):
        units = bytes.fromhex(escape.replace(b"\\u", b"").decode())
        return units.decode("utf-16-be", "replace").encode()
    if escape.startswith(b"\\x"):
        return binascii.a2b_hex(escape[2:])
    return bytes([int(escape[1:], 8)])


def _entity(escape: bytes) -> bytes:
    name = escape[1:-1]
    if name in _ENTITIES:
        return _ENTITIES[name]
    number = int(name.lstrip(b"#x"), 16 if b"x" in name else 10)
    return chr(number).encode(errors="replace")


_ESCAPES: tuple[tuple[bytes, bytes, Callable[[bytes], bytes]], ...] = (
    (b"%", rb"%[0-9A-Fa-f]{2}", lambda escape: binascii.a2b_hex(escape[1:])),
    (
        b"\\",
        rb"\\(?:u[dD][89abAB][0-9A-Fa-f]{2}\\u[0-9A-Fa-f]{4}|u[0-9A-Fa-f]{4}|x[0-9A-Fa-f]{2}"
        rb"|[0-3][0-7]{2}|[ -~])",
        _backslashed,
    ),
    (b"&", rb"&(?:amp|lt|gt|quot|apos|#\d{1,6}|#x[0-9A-Fa-f]{1,5});", _entity),
)


def _unescaped(
    data: bytes, escapes: list[re.Match[bytes]], decode: Callable[[bytes], bytes]
) -> Decoding:
    """Decode the escapes, leaving out lines that have none, which were searched as they are."""
    parts, origins, at = [], [], data.rfind(b"\n", 0, escapes[0].start()) + 1
    for escape in [*escapes, None]:
        end = escape.start() if escape else len(data)
        if line_end := data.find(b"\n", at, end) + 1:
            parts.append(data[at:line_end])
            origins.append(at)
            at = data.rfind(b"\n", 0, end) + 1 if escape else end
        parts += data[at:end], decode(escape[0]) if escape else b""
        origins += at, end
        at = escape.end() if escape else end
    starts = list(accumulate(map(len, parts), initial=0))

    def offset(decoded_at: int) -> int:
        index = bisect_right(starts, decoded_at, hi=len(parts)) - 1
        return origins[index] + decoded_at - starts[index]

    return Decoding(b"".join(parts), lambda start, end: (offset(start), offset(end)))


# A line of xxd, hexdump or od has an offset and then numbers, or is in `od -c`'s cells.
_CELL = rb"(?:   [ -~]|  \\[0abfnrtv]| [0-3][0-7]{2})"
_NUMBERS = rb"[0-9a-fA-F]{2,}(?: [0-9a-fA-F]{2,}|  [0-9a-f]{2}(?= [0-9a-f ]{2} |\n))*"
_DUMP_LINE = (
    rb"\n(?:(?:0[0-9a-f]{5,7})?(?P<cells>(?!    {4})" + _CELL + rb"{1,64})(?=\n|\Z)"
    rb"|0[0-9a-fA-F]{5,7}(?P<colon>:)? {1,2}(?P<line>(?P<numbers>" + _NUMBERS + rb")[^\n]*))"
)


def _from_dump(lines: list[re.Match[bytes]]) -> Decoding:
    """Decode a hex dump. A span maps back to whole lines, since a dump may show a byte twice."""
    parts, starts, size = [], [], 0
    for line in lines:
        parts.append(_cells(line["cells"]) if line["cells"] else _numbers(line))
        starts.append(size)
        size += len(parts[-1])

    def locate(start: int, end: int) -> Span:
        first, last = (lines[bisect_right(starts, at) - 1] for at in (start, end - 1))
        # The lines were found behind an added line end, which moved them by one.
        return first.start("cells" if first["cells"] else "line") - 1, last.end() - 1

    return Decoding(b"".join(parts), locate)


def _cells(cells: bytes) -> bytes:
    words = (cells[at : at + 4].strip() or b" " for at in range(0, len(cells), 4))
    return b"".join(
        word if len(word) == 1 else _backslashed(b"\\" + word.lstrip(b"\\")) for word in words
    )


def _numbers(line: re.Match[bytes]) -> bytes:
    """xxd, which has a colon, keeps the bytes in order. The others print little-endian words."""
    words = line["numbers"].split()
    if len(words[0]) == 6 and re.fullmatch(rb"(?:[01][0-7]{5} ?)+", line["numbers"]):
        return b"".join(int(word, 8).to_bytes(2, "little") for word in words)
    order = 1 if line["colon"] else -1
    return b"".join(binascii.a2b_hex(word)[::order] for word in words if len(word) % 2 == 0)
