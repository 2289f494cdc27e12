"""Stops a command before it fills a disk."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterable
from pathlib import Path

from ullage_daemon import limits
from ullage_daemon.processes.command import Command

# The wait between two checks of a disk is what a fast one would take to use up its free space.
_FASTEST_BYTES_PER_S = 4 * 2**30
_MIN_WAIT_S, _MAX_WAIT_S = 0.005, 2.0
_FILES_RESERVE = 10_000
# A command that has written less than this is not the cause, when something else fills the disk.
_HARMLESS_BYTES = 2**20


def guard_disks(command: Command, folders: Iterable[Path]) -> None:
    """Watch the disks that hold these folders, on a thread, until the command has finished."""
    if sys.platform != "win32":
        reserves = {}
        for folder in folders:
            free_bytes, free_files = _free_space(folder)
            # On a disk that is nearly full already, commands can still use half of what is left.
            reserves[folder] = (
                min(limits.COMMAND_DISK_RESERVE_BYTES, free_bytes // 2),
                min(_FILES_RESERVE, free_files // 2),
            )
        if not command.finished.wait(_MIN_WAIT_S):  # A quick command needs no thread.
            threading.Thread(target=_watch_disks, args=(command, reserves), daemon=True).start()


def _watch_disks(command: Command, reserves: dict[Path, tuple[int, int]]) -> None:
    wait_s = 0.0
    while not command.finished.wait(wait_s):
        wait_s = _MAX_WAIT_S
        for folder, (reserve_bytes, reserve_files) in reserves.items():
            free_bytes, free_files = _free_space(folder)
            is_short = free_bytes < reserve_bytes and _has_written(command)
            if is_short or free_files < reserve_files:
                room = f"{free_bytes // 2**20:,} MB" if is_short else f"{free_files:,} more files"
                command.stop_reason = f"the disk was filling up, and had room for only {room}"
                command.stop(at_once=True)
                return
            if reserve_bytes:
                room_s = abs(free_bytes - reserve_bytes) / _FASTEST_BYTES_PER_S
                wait_s = max(min(wait_s, room_s), _MIN_WAIT_S)


def _free_space(folder: Path) -> tuple[int, int]:
    """The bytes and the files that a disk has room for. Some disks report no files at all."""
    assert sys.platform != "win32"
    with contextlib.suppress(OSError):
        status = os.statvfs(folder)
        return status.f_bavail * status.f_frsize, status.f_favail
    return 0, 0


def _has_written(command: Command) -> bool:
    written_bytes = command.tree.written_bytes()
    return written_bytes is None or written_bytes > _HARMLESS_BYTES
