"""Finds a commented line again after the lines around it have moved. Pure."""

import zlib
from collections.abc import Sequence

# Fewer than a hunk's lines of context, so that reverting another hunk never touches them.
_NEIGHBOURS = 2
# A fingerprint is stored with the comment, and so few bits give nothing of a secret away.
_MASK = 0xFFFF


def fingerprint(lines: Sequence[str], number: int) -> list[int]:
    """Return a short hash of a line and of each of its neighbours."""
    around = range(number - 1 - _NEIGHBOURS, number + _NEIGHBOURS)
    return [_hash(lines[at]) if 0 <= at < len(lines) else -1 for at in around]


def find_line(lines: Sequence[str], number: int, wanted: Sequence[int]) -> int | None:
    """Find the line that still has its neighbours on at least one side, and is the nearest."""
    if fingerprint(lines, number) == list(wanted):
        return number
    hashes = [*[-1] * _NEIGHBOURS, *map(_hash, lines), *[-1] * _NEIGHBOURS]
    above, below = list(wanted[: _NEIGHBOURS + 1]), list(wanted[_NEIGHBOURS:])

    def sides(at: int) -> int:
        own = at + _NEIGHBOURS
        return (hashes[at : own + 1] == above) + (hashes[own : own + len(below)] == below)

    found = [(-n, abs(at + 1 - number), at + 1) for at in range(len(lines)) if (n := sides(at))]
    return min(found)[-1] if found else None


def _hash(line: str) -> int:
    return zlib.crc32(line.rstrip("\r\n").encode(errors="replace")) & _MASK
