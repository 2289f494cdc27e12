"""Compares the working tree with the last commit, whoever changed it.

Git checks the committed versions out into a scratch folder, so they have the line endings and the
encoding that a checkout would give them. No hook or filter runs.
"""

import os
import stat
import tempfile
import threading
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ullage_daemon.git.running import Git
from ullage_daemon.review.pairs import FilePair, with_renames
from ullage_daemon.snapshots import versions
from ullage_daemon.snapshots.blame import Change
from ullage_daemon.snapshots.history import History
from ullage_daemon.snapshots.plan import Step, is_free_of_links
from ullage_daemon.snapshots.undo import UndoRunner
from ullage_daemon.snapshots.versions import ABSENT, Version, try_lstat

# More than this is nearly always a dependency folder that `.gitignore` lacks.
_COMPARED_MAX_FILES = 20_000
_TOO_MANY = f"Only {_COMPARED_MAX_FILES:,} files are shown. Does .gitignore lack a folder?"
_NO_FILE, _SUBMODULE = "000000", "160000"
_IS_SUBMODULE = "It is a repository of its own. A commit records which of its commits is in use."
_IS_FILTERED = "Git stores it through a filter, such as Git LFS, so it is not compared here."
_NO_CONTENT = Version("file", 0o644)


class _Entry(NamedTuple):
    """A path that git lists, with its mode and its blob in the last commit."""

    name: str
    mode: str = _NO_FILE
    blob: str = ""
    is_submodule: bool = False


class WorkingTree(UndoRunner):
    """It reverts as undo does, but reads earlier versions from git and not from undo's store."""

    def __init__(self, history: History, scratch_dir: Path) -> None:
        super().__init__(history)
        self._scratch_dir = scratch_dir
        self._committed: dict[_Entry, Version] = {}
        self._files: dict[bytes, Path] = {}
        """A file that has, or had, each content."""
        self._lock = threading.Lock()

    def compare(self, git: Git) -> tuple[list[FilePair], list[str]]:
        """Return each uncommitted file's versions, and the reasons why some may be missing."""
        listed = _status(git)
        entries = sorted(listed[:_COMPARED_MAX_FILES])
        tracked = [each for each in entries if each.mode != _NO_FILE and not each.is_submodule]
        filtered = _filtered(git, [each.name for each in tracked])
        with self._lock:
            self._check_out(git, [each for each in tracked if each not in self._committed])
        reachable = cache(is_free_of_links)
        pairs = []
        for entry in entries:
            path = git.top / entry.name
            if entry.is_submodule or entry.name in filtered:
                pairs.append(_without_lines(path, entry))
            elif pair := self._pair(
                path, entry, try_lstat(path) if reachable(path.parent) else None
            ):
                pairs.append(pair)
        return with_renames(pairs, self.read_copy), [_TOO_MANY] * (len(listed) > len(entries))

    def stream_copy(self, digest: bytes) -> Iterator[bytes]:
        if (path := self._files.get(digest)) is None:
            raise OSError("git has no such version")
        size_bytes, pieces = versions.content_of(path, path.lstat())
        found = versions.hasher(size_bytes)
        for piece in pieces:
            found.update(piece)
            yield piece
        if found.digest() != digest:
            raise OSError("it has changed since it was compared")

    def write(self, steps: list[Step], name_for: Callable[[Step], str]) -> list[Path]:
        """The changes may be the user's own, so each is overwritten only once it has a copy."""
        return super().write([step._replace(verdict="conflict") for step in steps], name_for)

    def _pair(self, path: Path, entry: _Entry, status: os.stat_result | None) -> FilePair | None:
        old, current = self._committed.get(entry, ABSENT), versions.read(path, status)[0]
        new = ABSENT if current.kind == "folder" else current
        if old.kind == new.kind == "file" and not (old.mode ^ new.mode) & stat.S_IXUSR:
            old = old._replace(mode=new.mode)  # Git records no other permission.
        if old == new:
            return None
        if not self._files.get(new.digest, path).is_relative_to(self._scratch_dir):
            self._files[new.digest] = path
        return FilePair(
            Step(path, "restore", "", current, old), old, new, [Change(old, new, False)]
        )

    def _check_out(self, git: Git, entries: list[_Entry]) -> None:
        if not entries:
            return
        folder = Path(tempfile.mkdtemp(prefix="committed-", dir=self._scratch_dir))
        index = {"GIT_INDEX_FILE": str(folder / "index")}
        listing = "".join(f"{each.mode} {each.blob}\t{each.name}\0" for each in entries)
        plain = "-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false"
        git.query(*plain, "update-index", "-z", "--index-info", stdin_text=listing, env=index)
        git.query(*plain, "checkout-index", "--all", f"--prefix={folder}/files/", env=index)
        for entry in entries:
            path = folder / "files" / entry.name
            version = self._committed[entry] = versions.read(path, try_lstat(path))[0]
            self._files[version.digest] = path


def _status(git: Git) -> list[_Entry]:
    """List what differs from the last commit, with the tracked files first."""
    listing = git.query(
        *("status", "--porcelain=v2", "-z", "--no-renames", "--untracked-files=all"),
        "--ignore-submodules=dirty",
    )
    entries: dict[str, _Entry] = {}
    for line in listing.split("\0"):
        if line.startswith("1 "):
            _, _, _, mode, _, mode_now, blob, _, name = line.split(" ", 8)
        elif line.startswith("u "):  # In a conflict, the second stage is the last commit's.
            _, _, _, _, mode, _, mode_now, _, blob, _, name = line.split(" ", 10)
        elif line.startswith("? "):
            mode, blob, name = _NO_FILE, "", line[2:].removesuffix("/")
            mode_now = _SUBMODULE if line.endswith("/") else ""
        else:
            continue
        entries.setdefault(name, _Entry(name, mode, blob, _SUBMODULE in (mode, mode_now)))
    return list(entries.values())


def _filtered(git: Git, names: list[str]) -> set[str]:
    asked = "".join(f"{name}\0" for name in names)
    found = asked and git.query("check-attr", "-z", "--stdin", "filter", stdin_text=asked)
    fields = found.split("\0")
    pairs = zip(fields[::3], fields[2::3], strict=False)
    return {name for name, value in pairs if value not in ("unspecified", "unset")}


def _without_lines(path: Path, entry: _Entry) -> FilePair:
    old = ABSENT if entry.mode == _NO_FILE else _NO_CONTENT
    new = _NO_CONTENT if os.path.lexists(path) or old == ABSENT else ABSENT
    step = Step(path, "unrestorable", _IS_SUBMODULE if entry.is_submodule else _IS_FILTERED)
    return FilePair(step, old, new, [Change(old, new, False)])
