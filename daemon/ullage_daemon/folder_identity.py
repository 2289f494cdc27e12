"""Tells a folder from every other on its machine, whatever it is renamed to."""

import struct
import sys
from contextlib import suppress
from pathlib import Path

_AT_FDCWD = -100
_STATX_BTIME = 0x800
_STATX_BYTES = 256
_BTIME_OFFSET = 80


def folder_id(folder: Path) -> str:
    """An inode's number is reused, so its time of birth goes with it. Empty if that is unknown."""
    with suppress(OSError, AttributeError):
        return f"{folder.stat().st_ino}-{_birth_time(folder)}"
    return ""


def _birth_time(folder: Path) -> str:
    if sys.platform != "linux":
        status = folder.stat()
        # Before Python 3.12, Windows gives the time of creation as `st_ctime`.
        return str(getattr(status, "st_birthtime", status.st_ctime))
    from ullage_daemon.sandbox.linux import libc

    answer = bytes(_STATX_BYTES)
    libc.call("statx", _AT_FDCWD, bytes(folder), 0, _STATX_BTIME, answer)
    if not struct.unpack_from("I", answer)[0] & _STATX_BTIME:
        raise OSError("This file system keeps no time of birth.")
    return "{}.{}".format(*struct.unpack_from("qI", answer, _BTIME_OFFSET))
