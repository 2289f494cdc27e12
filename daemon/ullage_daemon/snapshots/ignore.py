"""`.gitignore` patterns, by which a review leaves files out, in plain folders too."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ullage_daemon.git.index import common_dir, git_dir, small_file
from ullage_daemon.protocol.globs import Pattern, parse_patterns


class IgnoredFiles:
    """Says which files git would leave out, by the rules as they are when first asked."""

    def __init__(self, top: Path) -> None:
        """Above `top`, no `.gitignore` counts."""
        self._top = top
        self._rules_in = cache(self._read_rules)

    def ignores(self, path: Path) -> bool:
        """Whether the rules match a file. Git shows it all the same if it is tracked."""
        return path.is_relative_to(self._top) and self._rules_in(path.parent).ignores(path.name)

    def in_folder(self, folder: Path) -> Callable[[str], bool]:
        """Return `ignores` for the names in one folder, which is quicker for thousands of them."""
        is_inside = folder.is_relative_to(self._top)
        return self._rules_in(folder).ignores if is_inside else lambda _: False

    def checkout_of(self, path: Path) -> Path:
        return self._rules_in(path.parent).top

    def _read_rules(self, folder: Path) -> "_Rules":
        own = _patterns_in(folder / ".gitignore")
        if folder == self._top or os.path.lexists(folder / ".git"):
            config_home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")  # noqa: PTH111
            files = (common_dir(git_dir(folder)) / "info/exclude", Path(config_home, "git/ignore"))
            return _Rules(folder, [((), each) for each in (own, *map(_patterns_in, files))])
        above = self._rules_in(folder.parent)
        if above.ignores(folder.name, is_folder=True):
            return above._replace(ignores_all=True)
        inherited = (((*way, folder.name), patterns) for way, patterns in above.layers)
        return _Rules(above.top, [((), own), *inherited])


class _Rules(NamedTuple):
    """The patterns in force in one folder."""

    top: Path
    layers: list[tuple[tuple[str, ...], tuple[Pattern, ...]]]
    """Each file's patterns, strongest first, with the names from its folder down to this one."""
    ignores_all: bool = False

    def ignores(self, name: str, *, is_folder: bool = False) -> bool:
        if self.ignores_all:
            return True
        for way, patterns in self.layers:
            names = (*way, name)
            for pattern in patterns:
                if (is_folder or not pattern.only_folders) and pattern.matches(names):
                    return pattern.ignores
        return False


def _patterns_in(file: Path) -> tuple[Pattern, ...]:
    return parse_patterns(small_file(file).decode("utf-8-sig", "replace"))
