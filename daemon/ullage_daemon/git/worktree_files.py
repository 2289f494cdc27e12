"""The files that a worktree needs and git does not check out: what to copy, and what is missing."""

import filecmp
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from ullage_daemon.errors import RefusedError
from ullage_daemon.git.running import Git
from ullage_daemon.protocol.git import MissingFiles
from ullage_daemon.protocol.sensitive import has_secret_name
from ullage_daemon.snapshots.plan import is_free_of_links
from ullage_daemon.snapshots.versions import readable

_INCLUDE_FILE = ".worktreeinclude"
# A build or an editor makes these as it goes, so a worktree does not miss them.
_BY_PRODUCTS = frozenset(
    {"__pycache__", "build", "dist", "out", "target", "obj", "coverage", "htmlcov", "tmp", "logs"}
    | {".DS_Store", "Thumbs.db", ".idea", ".vscode", ".coverage", ".tox", ".nox", ".gradle"}
    | {".next", ".nuxt", ".svelte-kit", ".turbo", ".hypothesis"}
)
_BY_PRODUCT_ENDINGS = (
    *("cache", ".log", ".pyc", ".o", ".class", ".egg-info", ".tsbuildinfo"),
    *(".swp", ".orig", ".bak", ".tmp", "~"),
)
# Such a folder has its own path written into it, so a copy would run the project's code.
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


def copy_included(project: Git, top: Path) -> None:
    """Copy the ignored files that `.worktreeinclude` names. `missing_files` reports any failure."""
    if not (project.top / _INCLUDE_FILE).is_file():
        return
    options = "--others", "--ignored", f"--exclude-from={_INCLUDE_FILE}"
    named = project.query("ls-files", "-z", *options).split("\0")[:-1]
    ignored = set(map(PurePosixPath, _ignored(project)))
    for path in map(PurePosixPath, named):
        if path in ignored or not ignored.isdisjoint(path.parents):
            with suppress(OSError):
                _copy(project.top / path, top / path)


def missing_files(worktree: Git, project: Git) -> MissingFiles:
    """List what the project's checkout has and the worktree lacks, files of secrets first."""
    ignored = [name for name in _ignored(project) if _is_missing(name, worktree.top)]
    ignored.sort(key=lambda name: (not has_secret_name(PurePosixPath(name)), name.count("/")))
    environments = [
        name
        for name in ignored
        if any(os.path.lexists(project.top / name / mark) for mark in _ENVIRONMENT_MARKS)
    ]
    submodules = [
        f"{name}/"
        for name in _submodules(worktree)
        if (project.top / name / ".git").exists() and not (worktree.top / name / ".git").exists()
    ]
    return MissingFiles(
        to_copy=[readable(name) for name in ignored if name not in environments],
        to_set_up=list(map(readable, environments + submodules)),
    )


def copy_missing(worktree: Git, project: Git) -> None:
    wanted = set(missing_files(worktree, project).to_copy)
    for name in (name for name in _ignored(project) if readable(name) in wanted):
        if worktree.cancelled.is_set():
            return
        try:
            _copy(project.top / name, worktree.top / name)
        except OSError as error:
            raise RefusedError(f"{readable(name)} could not be copied: {error}") from error


def is_copy(path: Path, original: Path) -> bool:
    """Whether all that is at `path` is at `original` too, so that removing it loses nothing."""
    with suppress(OSError):
        if path.is_symlink():
            return path.readlink() == original.readlink()
        if path.is_dir():
            return all(is_copy(child, original / child.name) for child in path.iterdir())
        # The original may be a link to this very file.
        return filecmp.cmp(path, original, shallow=False) and not path.samefile(original)
    return False


def _ignored(git: Git) -> list[str]:
    """List what git ignores. A folder stands for all that is in it, and ends in a slash."""
    states = git.status("--untracked-files=all", "--ignored=matching")
    return [name for name, state in states.items() if state == "!!"]


def _is_missing(name: str, top: Path) -> bool:
    path = PurePosixPath(name)
    is_by_product = path.name in _BY_PRODUCTS or path.name.endswith(_BY_PRODUCT_ENDINGS)
    return not is_by_product and (top / path.parent).is_dir() and not os.path.lexists(top / path)


def _submodules(git: Git) -> Iterable[str]:
    listing = git.find(
        "config", "--file=.gitmodules", "-z", "--get-regexp", r"^submodule\..*\.path$"
    )
    return (entry.partition("\n")[2] for entry in (listing or "").split("\0") if entry)


def _copy(source: Path, destination: Path) -> None:
    """Copy links as links, write through none, replace nothing, and leave no half of a copy."""
    if os.path.lexists(destination) or not is_free_of_links(destination.parent):
        return
    destination.parent.mkdir(parents=True, exist_ok=True)
    is_folder = source.is_dir() and not source.is_symlink()
    try:
        if is_folder:
            shutil.copytree(source, destination, symlinks=True, copy_function=_copy_file)
        else:
            _copy_file(source, destination)
    except OSError:
        if is_folder:
            shutil.rmtree(destination, ignore_errors=True)
        else:
            destination.unlink(missing_ok=True)
        raise


def _copy_file(source: str | Path, destination: str | Path) -> None:
    if Path(source).is_symlink() or Path(source).is_file():  # A socket can't be copied.
        shutil.copy2(source, destination, follow_symlinks=False)
