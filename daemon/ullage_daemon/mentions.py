"""Finds files by a few letters of their paths.

The list is kept in a temporary file, shortest path first, where it takes no memory and ripgrep can
search it several times faster than Python could.
"""

import re
import subprocess
import tempfile
import threading
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import IO

from ullage_daemon.errors import RefusedError
from ullage_daemon.protocol.mentions import FindFiles

# Enough for a million files. A workspace that takes longer is a whole disk, or a slow mount.
_LIST_TIMEOUT_S = 10
_CANDIDATES = 200
_QUERY_MAX_CHARS = 200
_LIST = ("--no-config", "--files", "--hidden", "--no-require-git", "--null", "--glob=!.git")
_FIND = ("--no-config", "--text", "--ignore-case", "--encoding=none", f"--max-count={_CANDIDATES}")


class FileList:
    def __init__(self, root: Path, find_ripgrep: Callable[[], str | None]) -> None:
        self._root, self._find_ripgrep = root, find_ripgrep
        self._listed: tuple[str, IO[bytes]] | None = None
        self._fingerprint: int | None = None
        self._listing, self._reading = threading.Lock(), threading.Lock()

    def refresh(self) -> bool:
        if (ripgrep := self._find_ripgrep()) is None:
            raise RefusedError("Files can't be listed: install ripgrep (rg) where the project is.")
        with self._listing:
            names, is_complete = _list(ripgrep, self._root)
            # Ordering a large list holds up the searches meanwhile, and it has seldom changed.
            if (fingerprint := sum(map(hash, names))) != self._fingerprint:
                file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - kept until the next one
                file.write("".join(f"{path}\n" for path in _with_folders(names)).encode())
                self._keep((ripgrep, file))
                self._fingerprint = fingerprint
        return is_complete

    def find(self, request: FindFiles) -> list[str]:
        query = unicodedata.normalize("NFC", request.query[:_QUERY_MAX_CHARS]).replace("\\", "/")
        letters = list(map(_spellings, query))
        contiguous = "".join(letters)
        found: set[str] = set()
        # A closer kind of match need be sought only if the looser had too many to give them all.
        patterns = (".*".join(letters), contiguous, contiguous and f"{contiguous}[^/]*/?$")
        for pattern in dict.fromkeys(patterns):
            found.update(matches := self._matching(pattern))
            if len(matches) < _CANDIDATES:
                break
        return sorted(found, key=_ranking(query))[: request.limit]

    def close(self) -> None:
        self._keep(None)

    def _keep(self, listed: tuple[str, IO[bytes]] | None) -> None:
        with self._reading:
            if self._listed:
                self._listed[1].close()
            self._listed = listed

    def _matching(self, pattern: str) -> list[str]:
        with self._reading:
            if self._listed is None:
                return []
            ripgrep, file = self._listed
            file.seek(0)
            # Unicode's rules of case make the search three times slower.
            plain = ["--no-unicode"] if pattern.isascii() else []
            command = [ripgrep, *_FIND, *plain, f"--regexp={pattern}", "-"]
            lines = subprocess.run(command, stdin=file, capture_output=True, check=False).stdout
        return lines.decode().split("\n")[:-1]


def _list(ripgrep: str, root: Path) -> tuple[list[str], bool]:
    if not root.is_dir():
        raise RefusedError(f"Files can't be listed: {root} is gone. Open another folder.")
    try:
        done = subprocess.run(
            [ripgrep, *_LIST, "--path-separator=/"],
            cwd=root,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_LIST_TIMEOUT_S,
            check=False,
        )
        output, is_complete = done.stdout, True
    except subprocess.TimeoutExpired as expired:
        output, is_complete = expired.stdout or b"", False
    names = output.decode(errors="replace").split("\0")[:-1]
    # A name that is not text, or not one line, could not be written in a message.
    return [name for name in names if "\n" not in name and "\ufffd" not in name], is_complete


def _with_folders(files: list[str]) -> list[str]:
    folders: set[str] = set()
    level = set(files)
    while level := {path.rpartition("/")[0] for path in level} - folders - {""}:
        folders |= level
    return sorted([*files, *(f"{folder}/" for folder in folders)], key=len)


def _spellings(letter: str) -> str:
    """Return a pattern for a letter, composed or not: macOS stores accents separately."""
    if letter.isascii():
        return rf"\x{ord(letter):02x}"
    apart = unicodedata.normalize("NFD", letter)
    return f"(?:{letter}|{re.escape(apart)})" if apart != letter else letter


def _ranking(query: str) -> Callable[[str], tuple[list[bool], int, str]]:
    query = query.casefold()
    in_order = re.compile("".join(f"[^{letter}]*{letter}" for letter in map(re.escape, query)))

    def rank(path: str) -> tuple[list[bool], int, str]:
        folded = unicodedata.normalize("NFC", path).casefold()
        name = folded.rstrip("/").rpartition("/")[2]
        merits = [
            name.startswith(query),
            query in name,
            query in folded,
            in_order.match(name),
            not path.startswith("."),
        ]
        return [not merit for merit in merits], len(path), path

    return rank
