"""What stands at a path at one moment, and how to tell cheaply that it still does."""

import errno
import hashlib
import os
import stat
from collections.abc import Collection, Iterator
from operator import attrgetter
from pathlib import Path
from typing import Literal, NamedTuple

from ullage_daemon.limits import CHANGE_MAX_BYTES

# A larger file would hold up each command that changes it for seconds, and crowd the store.
FILE_MAX_BYTES = 256 * 2**20
# Files are read and stored in pieces, so a growing log or a database shares most of its copies.
PIECE_BYTES = 256 * 2**10

# The coarsest file system clock, FAT's, ticks every two seconds.
TICK_NS = 2_100_000_000
_WINDOWS_JUNCTION = 0xA0000003
# A file may be swapped for a link or a FIFO between the look at it and the read.
_READ_FLAGS = sum(getattr(os, flag, 0) for flag in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))

Kind = Literal[
    "absent",
    "file",
    "link",
    "folder",
    "pending",
    "large",
    "no room",
    "unreadable",
    "unlisted",
    "left to git",
    "ignored",
    "rebuilt",
    "special",
]

NO_COPY: dict[Kind, str] = {
    "pending": "its snapshot was not finished",
    "large": f"it is larger than {FILE_MAX_BYTES // 2**20} MB",
    "no room": "the undo store or the disk was short of room",
    "unreadable": "it could not be read",
    "unlisted": "the snapshots did not reach into this folder",
    "left to git": "git had its content, and no longer does",
    "ignored": "an earlier version of Ullage left out ignored files",
    "rebuilt": "a tool can make this folder again",
    "special": "it is not an ordinary file",
}
"""Each kind that undo can't bring back, with the reason as a clause."""

LOSSES = NO_COPY.keys() - {"rebuilt", "special"}
"""The kinds whose content is lost when they are changed or deleted."""


class Version(NamedTuple):
    kind: Kind
    mode: int = 0
    digest: bytes = b""
    """The digest of a file's content or a link's target, or the `identity` of one with no copy."""


ABSENT = Version("absent")

STAMP_FIELDS = ("st_ctime_ns", "st_mtime_ns", "st_size", "st_ino", "st_mode")
_stamp_fields = attrgetter(*STAMP_FIELDS)


def stamp(status: os.stat_result) -> int:
    """A value that differs once a settled file has been written to, in every process alike."""
    return hash(_stamp_fields(status))


def fingerprint(statuses: Collection[os.stat_result]) -> bytes:
    """A value that differs once any of these files' stamps does."""
    return b"%x %x" % (sum(map(hash, map(_stamp_fields, statuses))), len(statuses))


def is_settled(status: os.stat_result, now_ns: int) -> bool:
    """Whether a write from now on is sure to alter the stamp.

    It need not while the clock is still on the tick of the last write.
    """
    return now_ns - status.st_ctime_ns > TICK_NS and abs(now_ns - status.st_mtime_ns) > TICK_NS


def identity(status: os.stat_result) -> bytes:
    """A value that stays the same when a file is moved, and differs once it is written to."""
    return b"%x %x %x" % (status.st_ino, status.st_size, status.st_mtime_ns)


def changed_ns(status: os.stat_result) -> int:
    """When the file last changed. Windows keeps the time of creation in `st_ctime`."""
    if os.name == "nt":
        return max(status.st_ctime_ns, status.st_mtime_ns)
    return status.st_ctime_ns


def is_folder(status: os.stat_result) -> bool:
    return stat.S_ISDIR(status.st_mode) and (
        getattr(status, "st_reparse_tag", 0) != _WINDOWS_JUNCTION
    )


def try_lstat(path: bytes | str | Path) -> os.stat_result | None:
    """The status of a path itself; None if it leads nowhere."""
    try:
        return os.lstat(path)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG):
            return None
        raise


def as_path(stored: bytes) -> Path:
    return Path(os.fsdecode(stored))


def readable(path: str | Path) -> str:
    """A name as valid text, whatever bytes it has."""
    return os.fsencode(path).decode(errors="backslashreplace")


def hasher(size_bytes: int) -> "hashlib._Hash":
    """Start a hash that gives git's blob id, so that git's blobs can stand in for copies."""
    return hashlib.sha1(b"blob %d\0" % size_bytes, usedforsecurity=False)


def digest_of(content: bytes) -> bytes:
    digest = hasher(len(content))
    digest.update(content)
    return digest.digest()


def stat_version(status: os.stat_result | None) -> Version:
    """The version as far as a status tells it. A file or a link is pending until it is read."""
    if status is None:
        return ABSENT
    if stat.S_ISREG(status.st_mode):
        kind: Kind = "large" if status.st_size > FILE_MAX_BYTES else "pending"
    elif is_folder(status):
        return Version("folder", stat.S_IMODE(status.st_mode))
    else:
        kind = "pending" if stat.S_ISLNK(status.st_mode) else "special"
    return Version(kind, 0, identity(status))


def with_digest(status: os.stat_result, digest: bytes) -> Version:
    """The version of a file or a link whose content is known."""
    if stat.S_ISLNK(status.st_mode):
        return Version("link", 0, digest)
    return Version("file", stat.S_IMODE(status.st_mode), digest)


def content_of(path: bytes | str | Path, status: os.stat_result) -> tuple[int, Iterator[bytes]]:
    """The size and the pieces of a file's content or a link's target. No link is followed."""
    if stat.S_ISLNK(status.st_mode):
        target = os.readlink(os.fsencode(path))  # noqa: PTH115 (a Path would tidy `./a/`)
        return len(target), iter([target])
    return status.st_size, _pieces(path, status.st_size)


def read(path: str | Path, status: os.stat_result | None) -> tuple[Version, bytes]:
    """The version at a path, and its content unless that is too large to hold in memory."""
    version = stat_version(status)
    if status is None or version.kind != "pending":
        return version, b""
    try:
        size_bytes, pieces = content_of(path, status)
        held = list(pieces) if size_bytes <= CHANGE_MAX_BYTES else []
        digest = hasher(size_bytes)
        for piece in held or pieces:
            digest.update(piece)
    except FileNotFoundError:
        return ABSENT, b""
    except OSError:
        return version._replace(kind="unreadable"), b""
    return with_digest(status, digest.digest()), b"".join(held)


def _pieces(path: bytes | str | Path, size_bytes: int) -> Iterator[bytes]:
    descriptor = os.open(path, _READ_FLAGS)
    try:
        while size_bytes and (piece := os.read(descriptor, min(size_bytes, PIECE_BYTES))):
            size_bytes -= len(piece)
            yield piece
    finally:
        os.close(descriptor)
