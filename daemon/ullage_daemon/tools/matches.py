"""Reads ripgrep's output as it comes, holding no more of a long line than is shown."""

import re
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

from ullage_daemon import cuts

_PIECE_BYTES = 65_536
_LINE = re.compile(rb"([^\0]+)\0(\d+)(?::(\d+):|-)")
_COUNT = re.compile(rb"([^\0]+)\0(\d+)\r?\n")
_BINARY = re.compile(rb"(.+?)(?:: |\0)(?:WARNING: stopped searching )?binary file ")


class NumberedLine(NamedTuple):
    number: int
    text: str


class Hit(NamedTuple):
    path: bytes
    line: int = 0
    """0 for a file as a whole."""
    text: str = ""
    context: tuple[NumberedLine, ...] = ()


def listed_files(stream: IO[bytes]) -> Iterator[Hit]:
    """For `--null` with `--files` or `--files-with-matches`."""
    rest = b""
    while piece := stream.read1(_PIECE_BYTES):  # type: ignore[attr-defined]
        *paths, rest = (rest + piece).split(b"\0")
        yield from map(Hit, paths)


def counted_files(stream: IO[bytes]) -> Iterator[Hit]:
    """For `--null --with-filename --count`. The count is each hit's text."""
    piece = b""
    for more in stream:
        piece += more
        if match := _COUNT.match(piece):
            yield Hit(match[1], 0, match[2].decode())
            piece = b""


def matching_lines(
    stream: IO[bytes], line_max_bytes: int, before: int, after: int
) -> Iterator[Hit]:
    """For `--null --with-filename --line-number --column --no-context-separator`."""
    lines = _printed_lines(stream, line_max_bytes)
    return _with_context(lines, after) if before or after else (hit for hit, _ in lines)


def _printed_lines(stream: IO[bytes], line_max_bytes: int) -> Iterator[tuple[Hit, bool]]:
    """Each line, and whether it is a match rather than context."""
    piece = b""
    while more := stream.readline(_PIECE_BYTES):
        piece += more
        if match := _LINE.match(piece):
            text = _excerpt(piece[match.end() :], int(match[3] or 1) - 1, stream, line_max_bytes)
            yield Hit(match[1], int(match[2]), text), bool(match[3])
        elif match := _BINARY.match(piece):
            yield Hit(match[1], 0, "[binary file matches]"), True
        else:
            continue  # The file's name has a line break in it.
        piece = b""


def _with_context(lines: Iterable[tuple[Hit, bool]], after: int) -> Iterator[Hit]:
    """A line of context goes to the match above it if that is near enough, or else to the next."""
    held: Hit | None = None
    context: list[NumberedLine] = []
    for hit, is_match in lines:
        if held and (is_match or hit.path != held.path or hit.line > held.line + after):
            yield held._replace(context=tuple(context))
            held, context = None, []
        if is_match:
            held = hit
        else:
            context.append(NumberedLine(hit.line, hit.text))
    if held:
        yield held._replace(context=tuple(context))


def _excerpt(piece: bytes, column: int, stream: IO[bytes], most: int) -> str:
    # Each line of a match that spans several is given the column at which the first one matched.
    column = 0 if piece.endswith(b"\n") and column >= len(piece) else column
    start = max(0, column - most)
    kept, seen = piece[start : column + 2 * most], len(piece)
    while not piece.endswith(b"\n") and (piece := stream.readline(_PIECE_BYTES)):
        kept += piece[max(0, start - seen) : max(0, column + 2 * most - seen)]
        seen += len(piece)
    kept = kept.rstrip(b"\r\n")
    if not start and len(kept) <= most:
        return cuts.as_text(kept)
    before, back = cuts.tail(kept[: column - start], most // 3)
    after, ahead = cuts.head(kept[column - start :], most - back)
    return "…" * (back < column) + before + after + "…" * (column - start + ahead < len(kept))
