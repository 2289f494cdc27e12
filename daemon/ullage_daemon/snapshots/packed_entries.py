"""Keeps a folder's borrowed files in one row until one of them is needed. Used in a transaction.

Most files of a large repository are never touched, and a row for each would double the time that
the first command waits.
"""

import os
import struct
from collections.abc import Callable, Iterable, Iterator
from itertools import starmap
from operator import attrgetter
from typing import NamedTuple

from ullage_daemon.snapshots.database import UndoDb
from ullage_daemon.snapshots.versions import STAMP_FIELDS

_STATUS = struct.Struct("<qqQQII")
_status_fields = attrgetter(*STAMP_FIELDS, "st_nlink")
_BLOB_BYTES = 20


class BorrowedFile(NamedTuple):
    name: bytes
    blob: bytes
    mode: int
    stamp: int
    inode: int
    links: int
    size_bytes: int


class PackedEntries:
    def __init__(self, database: UndoDb) -> None:
        self._database = database
        self._execute = database.execute

    def add(
        self, folder_id: int, blobs: dict[bytes, bytes], statuses: Iterable[os.stat_result]
    ) -> None:
        """Store a folder's borrowed files. `blobs` is by name, and `statuses` is in its order."""
        packed = b"".join(starmap(_STATUS.pack, map(_status_fields, statuses)))
        row = (folder_id, b"\0".join(blobs), b"".join(blobs.values()), packed)
        self._execute("INSERT INTO packed_entries VALUES (?, ?, ?, ?)", row)

    def unpack(self, folder_id: int) -> bool:
        """Give each of a folder's files a row of its own, and say whether there were any."""
        query = "SELECT names, blobs, statuses FROM packed_entries WHERE folder = ?"
        if not (row := self._execute(query, (folder_id,)).fetchone()):
            return False
        self._database.execute_many(
            "INSERT OR REPLACE INTO entries"
            " (folder, name, digest, mode, stamp, inode, links, size, kind, is_borrowed)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, 'file', 1)",
            ((folder_id, *file) for file in _files(*row)),
        )
        self._execute("DELETE FROM packed_entries WHERE folder = ?", (folder_id,))
        return True

    def unpack_where(self, is_needed: Callable[[BorrowedFile], bool]) -> None:
        for folder_id in {folder_id for folder_id, file in self.files() if is_needed(file)}:
            self.unpack(folder_id)

    def files(self) -> Iterator[tuple[int, BorrowedFile]]:
        """Yield every packed file, with the id of its folder."""
        for folder_id, *row in self._execute("SELECT * FROM packed_entries"):
            yield from ((folder_id, file) for file in _files(*row))


def _files(names: bytes, blobs: bytes, statuses: bytes) -> Iterator[BorrowedFile]:
    starts = range(0, len(blobs), _BLOB_BYTES)
    for name, at, fields in zip(
        names.split(b"\0"), starts, _STATUS.iter_unpack(statuses), strict=True
    ):
        _, _, size_bytes, inode, mode, links = fields
        stamp = hash(fields[:-1])  # This is what `versions.stamp` makes of the same status.
        facts = (mode & 0o7777, stamp, hash(inode), links, size_bytes)
        yield BorrowedFile(name, blobs[at : at + _BLOB_BYTES], *facts)
