"""Pure: which of a file's errors are new after an edit, and how they are put to the model."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence

from ullage_daemon import limits
from ullage_daemon.protocol.records import record

_LINE_END = re.compile(r"\r\n?|\n")
# A message may say where something else is, as in "first defined on line 12" or "a.go:12:3".
_POSITION = re.compile(r"(?:\b[Ll]ine |(?<=\w):)\d+")
_CONTROL_CODES = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


@record
class Diagnostic:
    """An error in a file. Warnings and hints are never kept."""

    line: int
    """Lines are counted from 1."""
    message: str


def new_errors(
    old_text: str, old: Sequence[Diagnostic] | None, new_text: str, new: Sequence[Diagnostic]
) -> list[Diagnostic]:
    """Return the errors in `new` that are not those in `old`, wherever they have moved.

    If `old` is unknown, only the errors on lines that the old text did not have count as new.
    """
    old_lines, new_lines = _LINE_END.split(old_text), _LINE_END.split(new_text)
    if old is None:
        known = {line.strip() for line in old_lines}
        return sorted((e for e in new if _code_at(e, new_lines) not in known), key=_line)
    # Where there are more of one error than before, the ones outside the edit are the old ones.
    edited = _edited_lines(old_lines, new_lines)
    new = sorted(new, key=lambda error: error.line in edited)
    keys: list[Callable[[Diagnostic, list[str]], Hashable]] = [
        lambda error, lines: (_gist(error), _code_at(error, lines)),
        lambda error, _: _gist(error),
    ]
    for key in keys:
        old_keys, new_keys = [key(e, old_lines) for e in old], [key(e, new_lines) for e in new]
        old, new = _unmatched(old, old_keys, new_keys), _unmatched(new, new_keys, old_keys)
    return sorted(new, key=_line)


def one_line(message: str) -> str:
    """Fit a server's words, once they are masked, on one short line.

    The cut is made between words, since the app can't mask the half of a key that only it knows.
    """
    line = " ".join(_CONTROL_CODES.sub(" ", _first_paragraph(message)).split())
    if len(line) <= limits.EDIT_ERROR_MAX_CHARS:
        return line
    return line[: limits.EDIT_ERROR_MAX_CHARS].rpartition(" ")[0] + "…"


def report(heading: str, lines: Sequence[str], count: int) -> str:
    """List the first of `count` errors. They are quoted, so that none borrows the app's voice."""
    shown = [f"> {line}" for line in lines[: limits.EDIT_ERRORS_SHOWN]]
    more = [f"[and {count - len(shown):,} more]"] if count > len(shown) else []
    return "\n".join([heading, *shown, *more])


def _unmatched(
    errors: Sequence[Diagnostic], keys: Sequence[Hashable], other_keys: Sequence[Hashable]
) -> list[Diagnostic]:
    spare, left = Counter(other_keys), []
    for error, key in zip(errors, keys, strict=True):
        spare[key] -= 1
        if spare[key] < 0:
            left.append(error)
    return left


def _edited_lines(old: list[str], new: list[str]) -> range:
    """The numbers of the new lines from the first that differs to the last."""
    start = _same_at_start(old, new)
    return range(start + 1, len(new) - _same_at_start(old[start:][::-1], new[start:][::-1]) + 1)


def _same_at_start(old: list[str], new: list[str]) -> int:
    differing = (at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))


def _gist(error: Diagnostic) -> str:
    return _POSITION.sub("", _first_paragraph(error.message))


def _first_paragraph(message: str) -> str:
    """What follows a blank line is background, such as each folder that ty searched."""
    return message.strip().partition("\n\n")[0]


def _code_at(error: Diagnostic, lines: list[str]) -> str:
    return lines[error.line - 1].strip() if 0 < error.line <= len(lines) else ""


def _line(error: Diagnostic) -> int:
    return error.line
