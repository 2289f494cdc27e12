"""Replaces a file's content so that a crash or a full disk leaves the old content whole."""

import contextlib
import os
import stat
import sys
from pathlib import Path

from ullage_daemon.drafts import draft_beside

_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)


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
        _swap_in(path, content, stat.S_IMODE(old.st_mode) if mode is None else mode, old)


def _swap_in(path: Path, content: bytes, mode: int | None, old: os.stat_result | None) -> None:
    with draft_beside(path) as draft:
        descriptor = os.open(draft, _CREATE, 0o666 if mode is None else 0o600)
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
            with contextlib.suppress(OSError):
                os.chown(draft, owner, old.st_gid)
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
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
