"""Carries out an undo plan's steps on disk."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import chain, islice
from pathlib import Path

from ullage_daemon.atomic import CREATE_FLAGS, draft_beside, replace_file
from ullage_daemon.limits import CHANGE_MAX_BYTES
from ullage_daemon.snapshots import versions
from ullage_daemon.snapshots.plan import Step, is_free_of_links
from ullage_daemon.snapshots.versions import ABSENT, PIECE_BYTES, Version, try_lstat

StreamCopy = Callable[[bytes], Iterator[bytes]]
"""Gives the pieces of the content that has a digest."""

AroundWrite = Callable[[Step], AbstractContextManager[None]]
"""Goes around each write, so that it can be undone in its turn."""


def restore(steps: list[Step], copies: StreamCopy, around: AroundWrite) -> list[Path]:
    """Do every step that can be done, and return their paths. Raises only if none can."""
    run = _Restoration(steps, copies, around)
    # A move needs its new folder to have been made, and its old one can go only afterwards.
    for _ in range(2 if any(step.moved_from for step in steps) else 1):
        for step in reversed(steps):
            run.clear(step)
        for step in steps:
            run.fill(step)
    if run.errors and all(run.found[step.path] == step.current for step in steps):
        raise run.errors[0]
    return [step.path for step in steps if run.found[step.path] == step.target]


class _Restoration:
    def __init__(self, steps: list[Step], copies: StreamCopy, around: AroundWrite) -> None:
        self._steps = {step.path: step for step in steps}
        self._copies, self._around = copies, around
        self.found = {step.path: step.current for step in steps}
        self.errors: list[OSError] = []

    def clear(self, step: Step) -> None:
        if _must_go_first(step) and self.found[step.path] == step.current and not step.is_moved:
            with self._noting_errors(), self._around(step):
                _expect(step.path, step.current)
                # A folder stays if it holds a conflict that the user chose to keep.
                if step.current.kind != "folder" or not any(step.path.iterdir()):
                    _remove(step)
                    self.found[step.path] = ABSENT

    def fill(self, step: Step) -> None:
        found = self.found[step.path]
        is_ready = found == ABSENT or not _must_go_first(step)
        if is_ready and step.target not in (ABSENT, found) and is_free_of_links(step.path.parent):
            with self._noting_errors(), self._around(step):
                if step.moved_from:
                    with self._around(self._steps[step.moved_from]):
                        _move(step.moved_from, step)
                    self.found[step.moved_from] = ABSENT
                # Restoring one of a file's hard links restores the others.
                elif _version(step.path) != step.target:
                    _expect(step.path, found)
                    _put(step, self._copies)
                self.found[step.path] = step.target

    @contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.errors.append(error)


def _must_go_first(step: Step) -> bool:
    """Whether a path must be removed first. Only content and modes can be changed in place."""
    in_place = step.current.kind == step.target.kind != "link" and not step.is_moved
    return step.current != ABSENT and not in_place


def _version(path: Path) -> Version:
    return versions.read(path, try_lstat(path))[0]


def _expect(path: Path, version: Version) -> None:
    if not is_free_of_links(path.parent) or _version(path) != version:
        raise OSError(f"{path} changed after the plan was made")


def _remove(step: Step) -> None:
    with _unlocked(step.path.parent):
        if step.current.kind == "folder":
            step.path.rmdir()
            return
        if os.name == "nt" and step.current.kind == "file":
            step.path.chmod(stat.S_IWRITE)  # Windows won't delete a read-only file.
        step.path.unlink()


def _move(source: Path, step: Step) -> None:
    _expect(step.path, ABSENT)
    if versions.identity(source.lstat()) != step.target.digest:
        raise OSError(f"{source} changed after the plan was made")
    step.path.parent.mkdir(parents=True, exist_ok=True)
    with _unlocked(source.parent), _unlocked(step.path.parent):
        source.rename(step.path)


def _put(step: Step, copies: StreamCopy) -> None:
    path, (kind, mode, digest) = step.path, step.target
    path.parent.mkdir(parents=True, exist_ok=True)
    with _unlocked(path.parent):
        if kind == "folder":
            path.mkdir(mode, exist_ok=True)
            path.chmod(mode)
        elif kind == "link":
            path.symlink_to(os.fsdecode(b"".join(copies(digest))))
        else:
            _put_file(step, copies(digest) if step.merged is None else iter([step.merged]))


def _put_file(step: Step, pieces: Iterator[bytes]) -> None:
    path, mode = step.path, step.target.mode
    first = list(islice(pieces, CHANGE_MAX_BYTES // PIECE_BYTES + 1))
    status = try_lstat(path)
    is_shared = status and step.replaced and status.st_nlink > 1
    if status and not is_shared and sum(map(len, first)) <= CHANGE_MAX_BYTES:
        replace_file(path, b"".join(first), mode)
        return
    # A deleted file is not flushed, as the store still has it and there may be thousands.
    with draft_beside(path) as draft:
        with os.fdopen(os.open(draft, CREATE_FLAGS, 0o600), "wb") as file:
            file.writelines(chain(first, pieces))
            if status:
                file.flush()
                os.fsync(file.fileno())
        draft.chmod(mode)
        draft.replace(path)


@contextmanager
def _unlocked(folder: Path) -> Iterator[None]:
    """Let a read-only folder be written in for a moment."""
    if os.access(folder, os.W_OK):
        yield
        return
    mode = stat.S_IMODE(folder.stat().st_mode)
    folder.chmod(mode | stat.S_IWUSR)
    try:
        yield
    finally:
        folder.chmod(mode)
