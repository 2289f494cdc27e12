"""Reads source files for a server, and finds the others that an edit to one may have broken.

Checking a whole project takes seconds or minutes, so a few files are picked by a search for the
definitions that changed. A wrong pick costs only time, because the server decides what is an error.
"""

import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ullage_daemon import limits
from ullage_daemon.errors import RefusedError
from ullage_daemon.tools.textfile import Encoding, open_regular, read_bounded

_KEYWORDS = "def|class|function|fn|func|struct|enum|trait|type|interface|export const|pub const"
# A definition's header goes on through its parameters, even if each has a line of its own.
_DEFINITION = re.compile(
    rf"^[ \t]*(?:[\w()]+ ){{0,3}}?(?:{_KEYWORDS}) (?:\([^)\n]*\) )?(\w+)(?:.*[(,]\r?\n)*.*"
    r"|^(\w+)(?= ?[:=])",
    re.MULTILINE,
)
# Such a file is imported by its folder's name.
_PACKAGE_FILES = ("__init__", "index", "mod", "lib")
_MOST_NAMES, _MOST_READ, _SEARCH_TIMEOUT_S = 50, 200, 2


def changed_names(before: str, after: str) -> list[str]:
    """Return the names whose definitions are gone, or begin differently."""
    kept = {found[0] for found in _DEFINITION.finditer(after)}
    lost = (found[1] or found[2] for found in _DEFINITION.finditer(before) if found[0] not in kept)
    return list(dict.fromkeys(lost))[:_MOST_NAMES]


def files_using(
    names: Sequence[str], origin: Path, root: Path, extensions: Sequence[str], ripgrep: str
) -> Iterator[tuple[Path, str]]:
    """Yield each file that seems to use these names from `origin`, nearest first, with its text."""
    command = [ripgrep, "--no-config", "--files-with-matches", "--null", "--word-regexp"]
    command += [f"--max-filesize={limits.EDIT_CHECK_MAX_BYTES}", f"--regexp={'|'.join(names)}"]
    command += [*(f"--glob=*{extension}" for extension in extensions), str(root)]
    try:
        found = subprocess.run(
            command, input=b"", capture_output=True, timeout=_SEARCH_TIMEOUT_S, check=False
        ).stdout
    except (subprocess.TimeoutExpired, OSError):
        return
    paths = sorted(map(Path, os.fsdecode(found).split("\0")[:-1]))
    paths.sort(key=lambda path: -len(os.path.commonpath([path.parent, origin.parent])))
    is_package = origin.stem in _PACKAGE_FILES or origin.suffix == ".go"
    module = origin.parent.name if is_package else origin.stem
    for path in paths[:_MOST_READ]:
        text = read_source(path) if path != origin else None
        if text and (module in text or (is_package and path.parent == origin.parent)):
            yield path, text


def read_source(path: Path) -> str | None:
    with suppress(OSError, RefusedError), open_regular(path, path.name) as file:
        return source_text(read_bounded(file, limits.EDIT_CHECK_MAX_BYTES)[0])
    return None


def source_text(data: bytes | None) -> str | None:
    """Decode a file for a server, which takes only valid Unicode."""
    if data is None or (encoding := Encoding.of(data)) is None:
        return None
    return data[len(encoding.mark) :].decode(encoding.name, "replace")
