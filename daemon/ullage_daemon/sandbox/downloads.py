"""The folders that keep what a project's sandboxed commands download, from one run to the next."""

import contextlib
import itertools
import os
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path

_KEEP_DAYS = 30


@contextlib.contextmanager
def claimed_folder(cache_dir: Path) -> Iterator[str]:
    """Yield a folder that no other daemon has, because two can't share an overlay's."""
    for number in itertools.count():
        folder = cache_dir / "sandbox" / str(number)
        folder.mkdir(parents=True, exist_ok=True)
        with _locked(folder) as is_free:
            if is_free:
                folder.touch()
                yield str(folder)
                return


def remove_idle_folders(cache_dir: Path) -> None:
    """Remove every project's idle folders, because a project may never be opened again."""
    before_s = time.time() - _KEEP_DAYS * 86_400
    for folder in cache_dir.parent.glob("*/sandbox/*"):
        with contextlib.suppress(OSError):
            if folder.stat().st_mtime < before_s:
                with _locked(folder) as is_free:
                    if is_free:
                        _remove(folder)


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[bool]:
    assert sys.platform != "win32"
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_free = True
        except BlockingIOError:
            is_free = False
        yield is_free
    finally:
        os.close(descriptor)


def _remove(top: Path) -> None:
    # Go makes the folders of its modules read-only.
    for folder, names, _ in os.walk(top):
        for path in (Path(folder, name) for name in names):
            if not path.is_symlink():
                path.chmod(0o700)
    shutil.rmtree(top)
