"""Reads and edits config.toml. Each mistake is named by file, line and key."""

import bisect
import difflib
import re
import threading
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ullage.domain.errors import SetupError
from ullage.domain.frozen import first_problem
from ullage.settings.files import config_error, read_text_file, write_private_file
from ullage.settings.schema import Config, Table
from ullage_daemon.protocol.records import record

KeyPath = tuple[str, ...]

# Notices are limited, because finding each one's line parses the file again.
_MOST_NOTICES = 20

_editing = threading.Lock()

# The parser's time and memory grow with the square of a key's parts. Real keys have up to five.
MOST_KEY_PARTS = 100

_PART = r"""\.[ \t]*(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*"""


class BadValueError(SetupError):
    """An edit that the schema refuses. `problem` reads on from the setting's name."""

    def __init__(self, keys: KeyPath, problem: str) -> None:
        super().__init__("bad_config", f"{'.'.join(keys)} {problem}. Nothing was saved.")
        self.problem = problem


@record
class LoadedConfig:
    config: Config
    notices: tuple[str, ...] = ()


def load_config(path: Path) -> LoadedConfig:
    """Read the file, which need not exist. An unknown key is a notice; a bad value is an error."""
    text = read_text_file(path)
    config = _parse(path, text)
    unknown = (
        f"{_place(path, text, keys)} is not a setting, and is ignored.{hint}"
        for keys, hint in islice(_unknown_keys(config), _MOST_NOTICES)
    )
    return LoadedConfig(config, tuple(unknown))


def edit_config(path: Path, changes: Mapping[KeyPath, Any]) -> None:
    """Set each key, or remove it with None. Comments and layout stay as they were.

    The changes are made to the file as it is now, so other edits to it are kept. A file with a
    mistake is left alone.
    """
    from ullage.settings import toml_edits  # Slow to import, and not needed to read the file.

    with _editing:
        while True:
            text = read_text_file(path)
            _parse(path, text)
            if (edited := toml_edits.edited(text, changes)) is None:
                raise config_error(
                    f"Nothing was saved, because {path} is laid out in a way that the change would "
                    "upset. Make it by hand, or put each table under a [header] of its own."
                )
            try:
                Config.model_validate(tomllib.loads(edited))
            except ValidationError as error:
                raise BadValueError(*_fault(error)) from error
            if read_text_file(path) == text:  # Otherwise an editor has saved it meanwhile.
                break
        if edited != text:
            write_private_file(path, edited)


def suggest(name: str, known: list[str]) -> str:
    """A sentence that offers the known name nearest to a wrong one, if any is near."""
    by_folded = {choice.casefold(): choice for choice in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5)
    return f" Did you mean {by_folded[nearest[0]]}?" if nearest else ""


def _parse(path: Path, text: str) -> Config:
    try:
        return Config.model_validate(parse_toml(text))
    except ValidationError as error:
        keys, problem = _fault(error)
        raise config_error(f"{_place(path, text, keys)} {problem}.") from error
    except ValueError as error:
        raise config_error(f"{path} is not valid TOML: {error}. Correct that line.") from error


def _fault(error: ValidationError) -> tuple[KeyPath, str]:
    keys, problem = first_problem(error)
    match error.errors()[0]["type"]:
        case "missing":
            problem = f"needs {keys[-1]}"
        case "model_type" | "dict_type":
            problem = "should be a table"
    return keys, problem


def _unknown_keys(table: Table, prefix: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    known = list(type(table).model_fields)
    for key in table.model_extra or ():
        yield (*prefix, key), suggest(key, known)
    for key in known:
        value = getattr(table, key)
        if isinstance(value, Table):
            yield from _unknown_keys(value, (*prefix, key))
        elif isinstance(value, dict):
            for name, child in value.items():
                if isinstance(child, Table):
                    yield from _unknown_keys(child, (*prefix, key, name))


def _place(path: Path, text: str, keys: KeyPath) -> str:
    """Name the file, line and key. The key is as much of `keys` as the file has."""
    document = tomllib.loads(text)
    while not has_key(document, keys):
        keys = keys[:-1]
    line = line_of(text, keys)
    return f"{path}{f', line {line}' if line else ''}: {'.'.join(keys)}"


def parse_toml(text: str) -> dict[str, Any]:
    """Parse TOML, quickly whatever it holds. Raises `ValueError`, which says what is wrong."""
    if re.search(f"(?:{_PART}){{{MOST_KEY_PARTS}}}", text):
        raise ValueError(f"a key has over {MOST_KEY_PARTS} parts")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        raise
    except RecursionError as error:
        raise ValueError("a value is nested too deeply") from error
    except ValueError as error:
        raise ValueError("a number has too many digits") from error


def has_key(value: Any, keys: tuple[str, ...]) -> bool:
    for key in keys:
        if not isinstance(value, dict) or key not in value:
            return False
        value = value[key]
    return True


def line_of(text: str, keys: tuple[str, ...]) -> int | None:
    """Find the line that sets a key: the last that mentions it while it is still unset above."""
    lines = text.split("\n")
    mentions = [at for at, line in enumerate(lines) if keys and keys[-1] in line]

    def is_set_above(index: int) -> bool:
        for at in mentions[index:]:  # A mention may be inside a value of several lines.
            with suppress(tomllib.TOMLDecodeError):
                return has_key(tomllib.loads("\n".join(lines[:at])), keys)
        return True

    after = bisect.bisect_left(range(len(mentions)), True, key=is_set_above)
    return mentions[after - 1] + 1 if after else None
