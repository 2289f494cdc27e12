"""The content that undo keeps, each piece of it once. Used in a transaction."""

import zlib
from collections.abc import Callable, Iterable, Iterator

from ullage_daemon.snapshots.database import UndoDb
from ullage_daemon.snapshots.versions import digest_of, hasher

# Photos, archives and git's objects don't shrink, and trying is the slowest part of a copy.
_SAMPLE_BYTES = 1024


class NoRoomError(OSError):
    pass


class ContentStore:
    """Content of one piece is stored under its own digest. Longer content lists its `parts`."""

    def __init__(self, database: UndoDb) -> None:
        self._database = database
        self._execute = database.execute

    def add(
        self, size_bytes: int, pieces: Iterable[bytes], has_room: Callable[[int], bool]
    ) -> tuple[bytes, bool]:
        """Return the content's digest, and whether any of it was new to the store.

        Other transactions may run between two pieces.
        """
        content_hash, parts, is_new = hasher(size_bytes), list[bytes](), False
        for piece in pieces:
            if parts:
                self._database.let_others_in()
            content_hash.update(piece)
            parts.append(content_hash.digest() if len(piece) == size_bytes else digest_of(piece))
            is_new |= self._add_piece(parts[-1], piece, has_room)
        digest = content_hash.digest()
        if not parts:
            is_new = self._add_piece(digest, b"", has_room)
        elif parts != [digest]:
            if not all(map(self._has_piece, parts)):
                raise NoRoomError("the store was pruned while a copy was being made")
            rows = ((digest, number, part) for number, part in enumerate(parts))
            self._database.execute_many("INSERT OR IGNORE INTO parts VALUES (?, ?, ?)", rows)
        return digest, is_new

    def parts(self, digest: bytes) -> list[bytes]:
        """The digests of the content's pieces. Empty if there is no copy."""
        if self._has_piece(digest):
            return [digest]
        rows = self._execute("SELECT piece FROM parts WHERE digest = ? ORDER BY number", (digest,))
        return [piece for (piece,) in rows]

    def piece(self, digest: bytes) -> bytes:
        row = self._execute("SELECT packed FROM pieces WHERE digest = ?", (digest,)).fetchone()
        if row is None:
            raise OSError("its copy is no longer in the undo store")
        return zlib.decompress(row[0])

    def content(self, digest: bytes) -> Iterator[bytes]:
        return map(self.piece, self.parts(digest) or [digest])

    def drop_unused(self) -> None:
        used = (
            "SELECT digest FROM entries WHERE NOT is_borrowed"
            " UNION SELECT old_digest FROM changes UNION SELECT new_digest FROM changes"
        )
        self._execute(f"DELETE FROM parts WHERE digest NOT IN ({used})")
        query = (
            f"SELECT rowid FROM pieces WHERE digest NOT IN ({used} UNION SELECT piece FROM parts)"
        )
        self._execute(f"DELETE FROM pieces WHERE rowid IN ({query})")

    def _has_piece(self, digest: bytes) -> bool:
        return bool(self._execute("SELECT 1 FROM pieces WHERE digest = ?", (digest,)).fetchone())

    def _add_piece(self, digest: bytes, piece: bytes, has_room: Callable[[int], bool]) -> bool:
        if self._has_piece(digest):
            return False
        if not has_room(len(piece)):
            raise NoRoomError("there is no room for a copy")
        sample = piece[-_SAMPLE_BYTES:]
        is_dense = len(piece) > 8 * _SAMPLE_BYTES and len(zlib.compress(sample, 1)) > len(sample)
        packed = zlib.compress(piece, 0 if is_dense else 1)
        self._execute("INSERT OR IGNORE INTO pieces VALUES (?, ?)", (digest, packed))
        return True
