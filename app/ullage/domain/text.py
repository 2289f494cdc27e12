"""Makes text from users, models and servers safe to store, and honest to show."""

import re
from collections.abc import Callable
from typing import Any

_CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
# Unicode counts these as letters, marks or symbols, but a font draws nothing for them.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
_NOT_PLAIN = re.compile(r"\r(?!\n)|[^\t\n\r -~]")


def printable(text: str) -> str:
    """The text without the codes by which it could command a terminal."""
    return _CONTROL_CODES.sub("", text)


def one_line(text: str) -> str:
    """Put the text on one line, with single spaces and no control codes."""
    return " ".join(_CONTROL_CODES.sub(" ", text).split())


def shorten(text: str, max_chars: int) -> str:
    """One line of at most `max_chars`."""
    line = " ".join(text[: max_chars * 4].split())
    return line if len(line) <= max_chars else f"{line[: max_chars - 1]}…"


def shorten_middle(text: str, max_chars: int) -> str:
    """One line of at most `max_chars` that keeps both ends, as a chain of commands needs."""
    line = " ".join(text.split())
    if len(line) <= max_chars:
        return line
    end_chars = (max_chars - 1) // 2
    return f"{line[: max_chars - 1 - end_chars]}…{line[-end_chars:]}"


def spell_out_hidden(text: str, *, keep_lines: bool = False) -> str:
    """Show each invisible or reordering character as its code, for text that the user approves."""

    def spelled(character: str) -> str:
        is_visible = character.isprintable() and not _BLANK.match(character)
        return character if is_visible else f"⟨U+{ord(character):04X}⟩"

    pattern = _NOT_PLAIN if keep_lines else re.compile("[^ -~]")
    return pattern.sub(lambda found: spelled(found[0]), text)


def fix_surrogates(text: str) -> str:
    """The text without lone surrogates, which can be neither stored nor sent."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def first_word(text: str) -> tuple[str, str]:
    """Split a command into its first word, in lower case, and the rest."""
    word, rest = (*text.split(maxsplit=1), "", "")[:2]
    return word.lower(), rest.strip()


def backticks_around(text: str) -> str:
    """Return more backticks than the text has in a row."""
    return max(re.findall("`+", text), default="") + "`"


def code_block(text: str, language: str = "") -> str:
    """Make a Markdown block of code that nothing in the text can close."""
    fence = backticks_around(text).ljust(3, "`")
    return f"{fence}{language}\n{text}\n{fence}"


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """Copy a JSON value with each string changed. The keys of objects stay as they are."""
    match value:
        case dict():
            return {key: map_strings(child, change) for key, child in value.items()}
        case list() | tuple():
            return [map_strings(child, change) for child in value]
    return change(value) if isinstance(value, str) else value
