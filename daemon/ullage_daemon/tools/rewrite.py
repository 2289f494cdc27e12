"""What a write or an edit makes of a file's text. Whatever it doesn't mean to change is kept."""

from collections.abc import Iterable

from ullage_daemon.errors import RefusedError
from ullage_daemon.tools.diff import changes, split_lines
from ullage_daemon.tools.locate import Match, OffsetMap, SourceText, with_lf
from ullage_daemon.tools.whitespace import Replacement, replacement


def overwrite(old: str, new: str) -> str:
    """`new`, with the file's line ends. Unchanged lines keep their own, or their lack of one."""
    if not old or new in (old + "\n", old.removesuffix("\n").removesuffix("\r")):
        return with_line_ends(new, line_end(old)) if old else new
    end = line_end(old)
    old_lines = split_lines(old)
    lines = split_lines(with_line_ends(new, end) if "\n" in old else new)
    bare = [[with_lf(line).removesuffix("\n") for line in side] for side in (old_lines, lines)]
    result = _keeping_unchanged(old_lines, lines, *bare)
    ended = [line if line.endswith("\n") else line + end for line in result[:-1]]
    return "".join(ended + result[-1:])


def edit(text: str, old_text: str, new_text: str, replace_all: bool) -> tuple[str, int]:
    """The edited text and the number of places changed. LF and CRLF match each other."""
    if not old_text:
        if text:
            raise RefusedError("old_text is empty. Quote the text to replace, or use write_file.")
        return new_text, 1
    source, old, new = SourceText(with_lf(text)), with_lf(old_text), with_lf(new_text)
    matches = source.exact(old) or source.inexact(old)
    if not matches:
        raise RefusedError(f"old_text was not found. {source.nearest(old)}")
    if len(matches) > 1 and not replace_all:
        raise RefusedError(
            f"old_text matches {len(matches)} places. Add neighbouring lines to it, or set "
            f"replace_all.{source.places(matches)}"
        )
    if len({source.text[m.start : m.end] for m in matches if not m.is_exact}) > 1:
        raise RefusedError(
            f"old_text matches no place exactly, and {len(matches)} with other white space. "
            f"Quote one of them exactly.{source.places(matches)}"
        )
    replacements: list[Replacement] = []
    for match in matches:
        if not replacements or match.start >= replacements[-1].end:
            replacements.append(replace_match(source, match, old, new))
    return splice(text, replacements), len(replacements)


def replace_match(source: SourceText, match: Match, old: str, new: str) -> Replacement:
    found = replacement(source, match, old, new)
    # An edit that only indents or wraps its text would match inexactly again when it is repeated.
    around = max(0, found.end - len(new)), found.start + len(new)
    if not match.is_exact and new != old and source.text.find(new, *around) >= 0:
        raise RefusedError(f"The new text is already there, {source.excerpt(*match[:2])}")
    return found


def splice(text: str, replacements: Iterable[Replacement]) -> str:
    """Make replacements that are in order, and were worked out on `text` with LF line ends."""
    offsets, usual_end = OffsetMap(text, "\r\n"), line_end(text)
    pieces, done = [], 0
    for each in replacements:
        start, end = offsets.original(each.start), offsets.original(each.end)
        if start < done:
            raise RefusedError("Two of the changes overlap. Make them as one.")
        old = text[start:end]
        new = with_line_ends(each.text, line_end(old, usual_end))
        if 0 < old.count("\r\n") < old.count("\n"):
            sides = split_lines(old), split_lines(new)
            new = "".join(_keeping_unchanged(*sides, *(list(map(with_lf, s)) for s in sides)))
        pieces += [text[done:start], new]
        done = end
    return "".join(pieces) + text[done:]


def line_end(text: str, default: str = "\n") -> str:
    """The commoner of LF and CRLF."""
    ends = text.count("\n")
    if not ends:
        return default
    return "\r\n" if text.count("\r\n") * 2 > ends else "\n"


def with_line_ends(text: str, end: str) -> str:
    return with_lf(text).replace("\n", end)


def _keeping_unchanged(
    old: list[str], new: list[str], old_keys: list[str], new_keys: list[str]
) -> list[str]:
    """The new lines, but the old ones wherever their keys say that nothing changed."""
    lines: list[str] = []
    at = 0
    for change in changes(old_keys, new_keys):
        lines += old[at : change.old_start] + new[change.new_start : change.new_end]
        at = change.old_end
    return lines + old[at:]
