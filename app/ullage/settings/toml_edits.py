"""Changes keys in TOML text, and leaves every comment beside what it speaks of."""

import re
import tomllib
from collections.abc import Mapping, MutableMapping
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

Changes = Mapping[tuple[str, ...], Any]

_COMMENTS = re.compile(r"((?:^[ \t]*(?:#.*)?\n)+)(^\[.*\n)?", re.MULTILINE)


def edited(text: str, changes: Changes) -> str | None:
    """Apply the changes, or return None if the result would be wrong, as with some dotted keys."""
    text += "\n" * (text[-1:] not in ("", "\n"))
    wanted = tomllib.loads(text)
    _apply(wanted, changes)
    # tomlkit takes the comments above a table for the end of the one before. It would put new keys
    # below them, and remove them with that table, so it is not shown them.
    blocks = [(found[1], found[2]) for found in _COMMENTS.finditer(text) if found[2]]
    ending = "".join(found[1] for found in _COMMENTS.finditer(text) if found.end(1) == len(text))
    try:
        document = tomlkit.parse(_COMMENTS.sub(lambda found: found[2] or found[1], text))
        _apply(document, {keys: _inline(value) for keys, value in changes.items()})
        result = _with_comments(tomlkit.dumps(document), blocks)
        result += ending * (ending.strip() not in result)
        return result if _without_empty(tomllib.loads(result)) == _without_empty(wanted) else None
    except (TOMLKitError, ValueError):
        return None


def _apply(document: MutableMapping[str, Any], changes: Changes) -> None:
    for (*names, key), value in changes.items():
        table = document
        for name in names:
            table = table.get(name, {}) if value is None else table.setdefault(name, {})
        if value is None:
            table.pop(key, None)
        else:
            table[key] = value


def _inline(value: Any) -> Any:
    """A table of numbers, such as a price, reads best on one line."""
    if not (isinstance(value, dict) and all(isinstance(v, int | float) for v in value.values())):
        return value
    table = tomlkit.inline_table()
    table.update(value)
    return table


def _with_comments(text: str, blocks: list[tuple[str, str]]) -> str:
    """Put each block back above its header or, if that has gone, above the next."""
    parts, done, waiting = [], 0, ""
    for comments, header in blocks:
        waiting = waiting + comments if waiting.strip() else comments
        if (start := f"\n{text}".find(f"\n{header}", done)) >= 0:
            before = text[done:start]
            parts += [before[:-1] if before.endswith("\n\n") else before, waiting, header]
            done, waiting = start + len(header), ""
    return "".join([*parts, text[done:], waiting if waiting.strip() else ""])


def _without_empty(value: Any) -> Any:
    """Drop empty tables, which TOML may or may not write."""
    if not isinstance(value, dict):
        return value
    return {key: inner for key, each in value.items() if (inner := _without_empty(each)) != {}}
