"""Replaces a file's content so that a crash or a full disk leaves the old content whole.

The new content is first written to a draft beside the file. Each draft is noted in the daemon's
scratch folder, so that those which a killed daemon leaves can be removed.
"""

import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

CREATE_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
DRAFT_NAME = re.compile(r"\.ullage-\w+\.tmp$")

_notes_dirs: list[Path] = []


def replace_file(path: Path, content: bytes, mode: int | None = None) -> None:
    """Give `path` this content, keeping its owner, attributes, hard links and, unless given, mode.

    Missing folders are made. A symbolic link at `path` is replaced, not followed.
    """
    try:
        old = path.lstat()
    except FileNotFoundError:
        path.parent.mkdir(parents=True, exist_ok=True)
        old = None
    if old is None or not stat.S_ISREG(old.st_mode):
        _swap_in(path, content, mode, None)
    elif old.st_nlink > 1:
        _overwrite(path, content, old.st_size)
        if mode is not None:
            path.chmod(mode)
    else:
        try:
            _swap_in(path, content, stat.S_IMODE(old.st_mode) if mode is None else mode, old)
        except PermissionError:
            if sys.platform != "win32":
                raise
            # Windows won't replace a file that a program has open, though most let it be written.
            _overwrite(path, content, old.st_size)


def _swap_in(path: Path, content: bytes, mode: int | None, old: os.stat_result | None) -> None:
    with draft_beside(path) as draft:
        descriptor = os.open(draft, CREATE_FLAGS, 0o666 if mode is None else 0o600)
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        if old is not None:
            _copy_ownership(path, draft, old)
        if mode is not None:
            draft.chmod(mode)
        draft.replace(path)


def _copy_ownership(source: Path, draft: Path, old: os.stat_result) -> None:
    """Copy the owner and attributes as far as allowed: only root can give a file away."""
    if sys.platform != "win32":
        for owner in (-1, old.st_uid):
            with suppress(OSError):
                os.chown(draft, owner, old.st_gid)
    if sys.platform == "linux":
        with suppress(OSError):
            for name in os.listxattr(source):
                os.setxattr(draft, name, os.getxattr(source, name))


def _overwrite(path: Path, content: bytes, old_size_bytes: int) -> None:
    """Write in place, since a rename would part the file from its other names.

    What the file grows by goes first, so that a full disk is met before any old byte is lost.
    """
    try:
        with path.open("ab") as file:
            file.write(content[old_size_bytes:])
    except OSError:
        os.truncate(path, old_size_bytes)
        raise
    with path.open("r+b") as file:
        file.write(content[:old_size_bytes])
        file.truncate(len(content))
        file.flush()
        os.fsync(file.fileno())


def note_drafts_in(folder: Path) -> None:
    """Keep a note of each later draft in `folder`, so that `remove_noted` can find leftovers."""
    _notes_dirs[:] = [folder]


@contextmanager
def draft_beside(path: Path) -> Iterator[Path]:
    """Yield an unused name beside `path`, and afterwards delete any file that still has it."""
    draft = path.with_name(f".ullage-{os.urandom(6).hex()}.tmp")
    notes = [folder / draft.name for folder in _notes_dirs]
    try:
        for note in notes:
            with suppress(OSError):  # The write matters more than its note.
                note.write_bytes(bytes(draft))
        yield draft
    finally:
        for leftover in (draft, *notes):
            with suppress(OSError):
                leftover.unlink()


def remove_noted(folder: Path) -> None:
    for note in folder.glob(".ullage-*"):
        with suppress(OSError):
            if (draft := Path(os.fsdecode(note.read_bytes()))).name == note.name:
                draft.unlink()
