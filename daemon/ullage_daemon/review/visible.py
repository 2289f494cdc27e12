"""Which changed files a review shows: those that git would, and any that a file tool wrote."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from ullage_daemon.git.index import GitIndex, git_dir, read_index
from ullage_daemon.snapshots.blame import Change
from ullage_daemon.snapshots.git_state import Changes
from ullage_daemon.snapshots.ignore import IgnoredFiles
from ullage_daemon.snapshots.reverser import Reverser


def visible(changes: Changes, checkout: Path, reverser: Reverser) -> Changes:
    ordinary, _ = reverser.split(changes)
    ignored = IgnoredFiles(checkout)

    @cache
    def indexes(top: Path) -> list[GitIndex]:
        """A file that the changes took out of the index is still in the last commit."""
        found = [read_index(top)]
        for first in changes.get(str(git_dir(top) / "index"), [])[:1]:
            with suppress(OSError):
                found.append(GitIndex(b"".join(reverser.stream_copy(first.before.digest))))
        return found

    return {
        name: made
        for name, made in changes.items()
        if any(change.is_edit for change in made)
        or (name in ordinary and _is_content(made) and _git_shows(Path(name), ignored, indexes))
    }


def _is_content(made: list[Change]) -> bool:
    """Git shows no sockets, and nobody reviews a folder that a tool makes."""
    return {made[0].before.kind, made[-1].after.kind}.isdisjoint({"rebuilt", "special"})


def _git_shows(
    path: Path, ignored: IgnoredFiles, indexes: Callable[[Path], list[GitIndex]]
) -> bool:
    if not ignored.ignores(path):
        return True
    top = ignored.checkout_of(path)
    return any(index.tracks(path.relative_to(top).as_posix()) for index in indexes(top))
