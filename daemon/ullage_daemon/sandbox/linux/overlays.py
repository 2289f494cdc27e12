"""Lets commands use the user's real caches, while what they write there goes somewhere else."""

import contextlib
import os
import shutil
import sys
import time
from collections.abc import Mapping

from ullage_daemon.sandbox.linux.helper import NamespaceHelper
from ullage_daemon.sandbox.policy import Exposure, Mount

assert sys.platform == "linux"

# Looking for outdated changes takes at most this share of the time, however many there are.
_PRUNING_SHARE = 0.005


class Overlays:
    """The caches' overlays. Each is mounted once, outside every command's view, and shared."""

    def __init__(self, helper: NamespaceHelper) -> None:
        self._helper = helper
        self._mounted: dict[str, tuple[tuple[int, ...], str]] = {}
        """By its folder of changes: the real folder's identity, and what commands are shown."""
        self._next_pruning_s = 0.0

    def is_supported(self, folder: str) -> bool:
        """Try an overlay in a folder. It takes Linux 5.11, and a suitable file system."""
        with contextlib.suppress(OSError):
            os.makedirs(f"{folder}/empty")
        return self._mount(f"{folder}/empty", f"{folder}/changes") is not None

    def prepare(self, mounts: Mapping[str, Mount]) -> dict[str, str]:
        """Bring the overlays up to date, and return the folder to show for each cache."""
        caches = {path: each for path, each in mounts.items() if each.exposure is Exposure.CACHE}
        if (started_s := time.monotonic()) >= self._next_pruning_s:
            for path, mount in caches.items():
                _drop_outdated(mount.source, path)
            self._next_pruning_s = started_s + (time.monotonic() - started_s) / _PRUNING_SHARE
        for path, (_, changes, identity) in caches.items():
            if changes not in self._mounted or self._mounted[changes][0] != identity:
                # Where no overlay can be mounted over a cache, commands get an empty one.
                self._mounted[changes] = identity, self._mount(path, changes) or changes
        if merged := [shown for changes, (_, shown) in self._mounted.items() if shown != changes]:
            self._helper.refresh_overlays(merged)
        return {path: self._mounted[mount.source][1] for path, mount in caches.items()}

    def _mount(self, real: str, changes: str) -> str | None:
        folder = os.path.dirname(changes)
        try:
            shutil.rmtree(f"{folder}/work", ignore_errors=True)
            for name in ("changes", "work", "merged"):
                os.makedirs(f"{folder}/{name}", exist_ok=True)
            with contextlib.suppress(FileExistsError):
                os.symlink(os.path.realpath(real), f"{folder}/real")
            self._helper.mount_overlay(folder)
        except OSError:
            return None
        return f"{folder}/merged"


def _drop_outdated(changes: str, real: str) -> None:
    """Delete each change to a file that the user has changed since, so that theirs shows."""
    with contextlib.suppress(OSError), os.scandir(changes) as entries:
        for entry in entries:
            with contextlib.suppress(OSError):
                real_status = os.lstat(f"{real}/{entry.name}")
                is_folder = entry.is_dir(follow_symlinks=False)
                if is_folder and not _hides_real_folder(entry.path):
                    _drop_outdated(entry.path, f"{real}/{entry.name}")
                elif real_status.st_ctime_ns > entry.stat(follow_symlinks=False).st_ctime_ns:
                    (shutil.rmtree if is_folder else os.unlink)(entry.path)


def _hides_real_folder(path: str) -> bool:
    return "user.overlay.opaque" in os.listxattr(path)
