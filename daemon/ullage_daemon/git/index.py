"""Reads a checkout's index file, which lists its tracked files. No program is run."""

import hashlib
import os
import re
import struct
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

_HEADER = struct.Struct(">4sII")
# The change time, modification time, inode and size that a file had when git last read it.
_STATUS = struct.Struct(">IIII4xI12xI")
_ENTRY = struct.Struct(f"{_STATUS.format}20sB")
_SIZE_AND_BLOB = struct.Struct(">36xI20s")
_MODE = slice(24, 28)
_SHA1_BYTES, _SHA256_BYTES = 20, 32
# The first byte of an entry's flags has assume-unchanged, "more flags follow" and the merge stage.
_UNUSUAL, _EXTENDED = 0xF0, 0x40
_SHA256_SETTING = re.compile(rb"(?im)^\s*objectformat\s*=\s*sha256")


class GitIndex:
    """Git's index, with names relative to the checkout. A damaged one is read as far as it goes."""

    def __init__(self, data: bytes = b"", written_ns: int = 0, id_bytes: int = _SHA1_BYTES) -> None:
        self._data, self._written_ns, self._id_bytes = data, written_ns, id_bytes
        self._offsets: dict[bytes, int] = {}
        self._end = 0
        with suppress(ValueError, IndexError, struct.error):
            self._offsets.update(self._entries())

    def __len__(self) -> int:
        return len(self._offsets)

    def tracks(self, name: str) -> bool:
        return os.fsencode(name) in self._offsets

    def tracks_under(self, folder: str) -> bool:
        prefix = os.fsencode(folder) + b"/"
        at = bisect_left(self._sorted_names, prefix)
        return any(name.startswith(prefix) for name in self._sorted_names[at : at + 1])

    def ending_in(self, suffix: bytes) -> list[bytes]:
        return [name for name in self._offsets if name.endswith(suffix)]

    def staged(self) -> list[tuple[bytes, bytes, bytes]]:
        """Each entry's name, mode, and blob with flags. Empty if git would call the file corrupt.

        Unlike the file's bytes, `git status` does not alter this.
        """
        data, flags_at = self._data, _STATUS.size + self._id_bytes
        body, checksum = data[: -self._id_bytes], data[-self._id_bytes :]
        algorithm = "sha1" if self._id_bytes == _SHA1_BYTES else "sha256"
        # With `index.skipHash`, git writes zeros in the checksum's place.
        if (
            any(checksum)
            and checksum != hashlib.new(algorithm, body, usedforsecurity=False).digest()
        ):
            return []
        entries = (
            (name, data[at : at + flags_at + (4 if data[at + flags_at] & _EXTENDED else 2)])
            for name, at in self._offsets.items()
        )
        return [(name, entry[_MODE], entry[_STATUS.size :]) for name, entry in entries]

    def blob_sizes(self) -> list[tuple[bytes, int]]:
        """Each entry's SHA-1 blob id, with the size of the file that the blob was made from."""
        read, data = _SIZE_AND_BLOB.unpack_from, self._data
        return [read(data, at)[::-1] for at in self._offsets.values()]

    def blobs_of(
        self, prefix: bytes, statuses: Mapping[bytes, os.stat_result]
    ) -> dict[bytes, bytes]:
        """The SHA-1 id of the blob that git made of each file in a folder that is unchanged."""
        found: dict[bytes, bytes] = {}
        if self._id_bytes != _SHA1_BYTES:
            return found
        # The loop runs for every file in a project, so it looks nothing up twice.
        offset_of, read, data = self._offsets.get, _ENTRY.unpack_from, self._data
        for name, status in statuses.items():
            if at := offset_of(prefix + name):
                changed_s, changed_ns, written_s, written_ns, inode, size, blob, flags = read(
                    data, at
                )
                # A file that is as new as the index may have been written again in the same tick.
                if (
                    changed_s * 10**9 + changed_ns == status.st_ctime_ns
                    and written_s * 10**9 + written_ns == status.st_mtime_ns < self._written_ns
                    and inode == status.st_ino & 0xFFFFFFFF
                    and size == status.st_size
                    and not flags & _UNUSUAL
                ):
                    found[name] = blob
        return found

    def shared_name(self) -> str | None:
        """The file beside a split index that holds most of its entries."""
        start = self._end + 8
        is_split = self._data[self._end : self._end + 4] == b"link"
        return f"sharedindex.{self._data[start : start + self._id_bytes].hex()}" * is_split or None

    def include(self, shared: "GitIndex") -> None:
        """Take in the names of a split index's other part. No blob is vouched for after this."""
        self._offsets = dict.fromkeys(filter(None, [*shared._offsets, *self._offsets]), 0)
        self._written_ns = -(2**63)

    @cached_property
    def _sorted_names(self) -> list[bytes]:
        return sorted(self._offsets)

    def _entries(self) -> Iterator[tuple[bytes, int]]:
        data, at, name = self._data, _HEADER.size, b""
        signature, version, count = _HEADER.unpack_from(data)
        flags_at = _STATUS.size + self._id_bytes
        for _ in range(count if signature == b"DIRC" else 0):
            start = at + flags_at + (4 if data[at + flags_at] & _EXTENDED else 2)
            if version < 4:
                end = data.index(0, start)
                yield data[start:end], at
                at += (end - at + 8) & ~7
            else:  # A name is stored as how much to cut off the one before, and what to add.
                cut, start = _varint(data, start)
                end = data.index(0, start)
                name = name[: len(name) - cut] + data[start:end]
                yield name, at
                at = end + 1
        self._end = at


def read_index(top: Path) -> GitIndex:
    """The index of the checkout at `top`, which is empty if there is none."""
    try:
        file = git_dir(top) / "index"
        status = file.stat()
        return _read(file, status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino)
    except (OSError, ValueError):
        return GitIndex()


def git_dir(top: Path) -> Path:
    """Where a checkout's index and HEAD are. A worktree's `.git` is a file that names it."""
    return _pointed_to(top / ".git", b"gitdir:") or top / ".git"


def common_dir(folder: Path) -> Path:
    """Where the objects and refs are that go with a `git_dir`."""
    return _pointed_to(folder / "commondir", b"") or folder


def small_file(path: Path) -> bytes:
    """Read a file, or return nothing unless it is a regular one: a command may have left a FIFO."""
    with suppress(OSError, ValueError):
        return path.read_bytes() if path.is_file() else b""
    return b""


def _pointed_to(file: Path, prefix: bytes) -> Path | None:
    target = os.fsdecode(small_file(file).removeprefix(prefix).strip().replace(b"\0", b""))
    return Path(os.path.realpath(file.parent / target)) if target else None


@lru_cache(maxsize=2)
def _read(file: Path, written_ns: int, *_identity: int) -> GitIndex:
    is_sha256 = _SHA256_SETTING.search(small_file(common_dir(file.parent) / "config"))
    id_bytes = _SHA256_BYTES if is_sha256 else _SHA1_BYTES
    index = GitIndex(small_file(file), written_ns, id_bytes)
    if shared := index.shared_name():
        index.include(GitIndex(small_file(file.with_name(shared)), 0, id_bytes))
    return index


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = data[at] & 0x7F
    while data[at] & 0x80:
        at += 1
        value = (value + 1) << 7 | data[at] & 0x7F
    return value, at + 1
