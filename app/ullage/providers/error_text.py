"""Finds the provider's own words in an error's body, however deeply gateways have wrapped them."""

import html
import json
import re
from collections.abc import Iterator
from urllib.parse import unquote

from ullage.domain.text import fix_surrogates, one_line
from ullage_daemon.protocol.records import record

_MAX_CHARS = 4000
_MAX_DEPTH = 32
_WORDS = {"", "message", "error", "errors", "detail", "msg", "raw", "title", "error_description"}
# These fields quote the request, whose own text must not decide what an error means.
_QUOTED = {"input", "failed_generation", "request", "body", "ctx", "flagged_input"}


@record
class ErrorText:
    words: str
    """The sentences that were meant for a person."""
    everything: str
    """Those sentences and every other field as a line `name: value`, all in lower case."""


def read_error(body: str) -> ErrorText:
    fields = list(dict.fromkeys(_fields("", body, 0)))
    words = "\n".join(dict.fromkeys(value for key, value in fields if key in _WORDS))[:_MAX_CHARS]
    others = "\n".join(f"{key}: {value}" for key, value in fields if key not in _WORDS)[:_MAX_CHARS]
    return ErrorText(fix_surrogates(words or others), f"{words}\n{others}".lower())


def _fields(key: str, value: object, depth: int) -> Iterator[tuple[str, str]]:
    if depth > _MAX_DEPTH or key in _QUOTED:
        return
    match value:
        case dict():
            for name, child in value.items():
                yield from _fields(name, child, depth + 1)
        case list():
            for child in value:
                yield from _fields(key, child, depth + 1)
        case str():
            before, nested = _split(value.strip().removeprefix("\ufeff"))
            if plain := _plain(before):
                yield key, plain
            yield from _fields(key, nested, depth + 1)
        case int() | float():
            yield f"{key} number" if key in _WORDS else key, str(value)


def _split(text: str) -> tuple[str, object]:
    """The text before any JSON that is inside it, and that JSON."""
    if opening := re.search(r'^"|\[\s*\{\s*"|\{\s*"', text):
        try:
            nested, end = json.JSONDecoder().raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            return text, None
        if not isinstance(nested, str) or end == len(text):
            return text[: opening.start()], [nested, text[end:].lstrip(". ")]
    return text, None


def _plain(text: str) -> str:
    if re.match(r"\s*<(!doctype|html|head|body|h1)", text, re.IGNORECASE):
        hidden = r"<(script|style)\b.*?(</\1>|\Z)|<!--.*?(-->|\Z)|<[^<>]*>"
        text = html.unescape(re.sub(hidden, " ", text, flags=re.IGNORECASE | re.DOTALL))
    elif "%20" in text and " " not in text:
        text = unquote(text)
    return one_line(text)
