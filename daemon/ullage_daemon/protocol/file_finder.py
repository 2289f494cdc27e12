"""Finds files by name in any letter case, alike in a project and in the user's own folders."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

# A search below one folder ends here, in case a link leads to the whole disk.
MOST_FOLDERS = 200


class FileFinder:
    """It lists each folder once, so many patterns cost little more than one."""

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def find(self, folder: Path, pattern: str) -> Iterator[Path]:
        """A part of `pattern` is a name, `*`, `*` with an ending, or `**` for any folders."""
        return self._matches(folder, [part for part in pattern.split("/") if part not in ("", ".")])

    def names(self, folder: Path) -> dict[str, list[str]]:
        """Group the names in a folder by their lower-case form."""
        if (names := self._listings.get(folder)) is None:
            names = self._listings[folder] = {}
            with contextlib.suppress(OSError, ValueError):
                for name in os.listdir(folder):  # noqa: PTH208 (names are enough, and far quicker)
                    names.setdefault(name.lower(), []).append(name)
        return names

    def _matches(self, path: Path, parts: Sequence[str]) -> Iterator[Path]:
        if not parts:
            yield path
            return
        part = parts[0].lower()
        if part == "..":
            found = [path.parent]
        elif part == "**":
            found = _folders_from(path)
        elif part.startswith("*"):
            groups = (names for key, names in self.names(path).items() if key.endswith(part[1:]))
            found = [path / name for name in sorted(name for names in groups for name in names)]
        else:
            found = [path / name for name in sorted(self.names(path).get(part, ()))]
        for each in found:
            yield from self._matches(each, parts[1:])


def _folders_from(top: Path) -> list[Path]:
    """List a folder and those below it. Links are followed, but never to a folder twice."""
    folders: dict[str, Path] = {}
    for folder, inner, _ in os.walk(top, followlinks=True):
        is_new = (real := os.path.realpath(folder)) not in folders
        folders.setdefault(real, Path(folder))
        inner[:] = sorted(name for name in inner if is_new and not name.startswith("."))
        if len(folders) == MOST_FOLDERS:
            break
    return list(folders.values())
