"""Rewrites a message that is JSON to most parsers, but that the SDK would refuse whole."""

import json
from contextlib import suppress

from pydantic_core import from_json

from ullage.domain.text import fix_surrogates

# The SDK's parser gives up at 200. A schema that is cut here is still too deep to be offered.
_MOST_LEVELS = 150
_TOO_DEEP = "[left out: nested too deeply]"


def readable(message: bytes) -> bytes:
    """Repair bytes that are not UTF-8, very deep nesting, and the half of an emoji that JavaScript
    writes when it cuts a text. Anything else is returned as it is.
    """
    with suppress(ValueError):
        from_json(message)
        return message
    with suppress(ValueError, RecursionError):
        value = _cut(json.loads(message.decode("utf-8-sig", errors="replace")), _MOST_LEVELS)
        return fix_surrogates(json.dumps(value, ensure_ascii=False)).encode()
    return message


def _cut(value: object, levels: int) -> object:
    match value:
        case dict() | list() if not levels:
            return _TOO_DEEP
        case dict():
            return {key: _cut(child, levels - 1) for key, child in value.items()}
        case list():
            return [_cut(child, levels - 1) for child in value]
    return value
