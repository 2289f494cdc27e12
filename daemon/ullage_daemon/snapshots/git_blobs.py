"""Lets git's blobs stand in for copies of a large repository's clean tracked files.

That is safe because git's object files are in the mirror like any others: each is either copied
or kept from commands. Once a command changes such a file, its blob is copied into the store.
"""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from ullage_daemon.git.index import GitIndex
from ullage_daemon.git.objects import BlobSource, ObjectReader, reading
from ullage_daemon.snapshots.content_store import ContentStore
from ullage_daemon.snapshots.database import UndoDb
from ullage_daemon.snapshots.journal import Journal
from ullage_daemon.snapshots.mirror import SEPARATOR, Mirror, is_within
from ullage_daemon.snapshots.scope import Scope
from ullage_daemon.snapshots.versions import FILE_MAX_BYTES, PIECE_BYTES, Version, as_path, hasher


class GitBlobStore:
    """Uses git's blobs as copies. Only `blobs` and `after_scan` need the caller's transaction."""

    def __init__(
        self,
        scope: Scope,
        database: UndoDb,
        journal: Journal,
        mirror: Mirror,
        copies: ContentStore,
    ) -> None:
        self._scope, self._database, self._journal = scope, database, journal
        self._mirror, self._copies = mirror, copies
        self._lenders: dict[bytes, BlobSource | None] = {}
        self.is_unchecked = False
        """Some blobs were taken on trust, and `check` has yet to run."""

    def blobs(
        self, top: bytes, index: GitIndex, prefix: bytes, statuses: Mapping[bytes, os.stat_result]
    ) -> dict[bytes, bytes]:
        """The blob of each of a folder's files that git has exactly."""
        if top not in self._lenders:
            if not index.blobs_of(prefix, statuses):
                return {}
            self._lenders[top] = self._lender(top)
        lender = self._lenders[top]
        return lender.blobs(prefix, statuses, FILE_MAX_BYTES) if lender else {}

    def after_scan(self, earlier: Mapping[bytes, Version]) -> bool:
        """Say whether any of a lender's objects are gone or altered, so that `check` must run."""
        self._lenders = {}
        if not any(b"objects" in path or path.endswith(b".git") for path in earlier):
            return False
        folders = self._folders()
        return any(
            version.kind not in ("absent", "pending")
            and any(is_within(path, each) or is_within(each, path) for each in folders)
            and self._mirror.entry(path).version[::2] != version[::2]
            for path, version in earlier.items()
        )

    def check(self) -> None:
        """Have the files copied whose blobs git lacks, or has in another size."""
        with self._database.transaction():
            sizes, folders = self._mirror.borrowed_sizes(), self._folders()
        differing = {blob for blob, _ in sizes}
        with suppress(OSError), self._reading(folders) as reader:
            differing = reader.differing(sizes)
        if differing:
            with self._database.transaction():
                self._mirror.stop_borrowing(differing)
        self.is_unchecked = False

    def copy_changed(self, has_room: Callable[[int], bool]) -> set[bytes]:
        """Copy the blobs that the journal needs. Return those that are nowhere to be had."""
        with self._database.transaction():
            if not (wanted := self._journal.borrowed()):
                return set()
            folders = self._folders()
        with suppress(OSError), self._reading(folders) as reader:
            self._copy(reader, wanted, has_room)
            if wanted:  # The command that changed the files has destroyed git's objects too.
                for folder in folders:
                    self._unpack(folder, reader.own_objects, wanted)
                self._copy(reader, wanted, has_room)
            return wanted
        return set()

    def content(self, digest: bytes) -> Iterator[bytes]:
        """Stream a blob straight from git, for one that there was no room to copy."""
        with self._database.transaction():
            folders = self._folders()
        with self._reading(folders) as reader:
            for size_bytes, pieces in reader.contents([digest], PIECE_BYTES):
                content_hash = hasher(size_bytes)
                for piece in pieces:
                    content_hash.update(piece)
                    yield piece
                if content_hash.digest() == digest:
                    return
        raise OSError("its copy is no longer in the undo store")

    def _lender(self, top: bytes) -> BlobSource | None:
        if not (program := self._scope.git_program()):
            return None
        with suppress(OSError):
            lender = BlobSource(as_path(top), program, self._scope.state_dir)
            objects = Path(os.path.realpath(lender.objects))
            is_covered = any(map(objects.is_relative_to, self._scope.covered()))
            if is_covered and not (objects / "info/alternates").exists():
                self._database.execute("INSERT OR IGNORE INTO lenders VALUES (?)", [bytes(objects)])
                self.is_unchecked |= not lender.is_checked
                return lender
        return None

    def _folders(self) -> list[bytes]:
        return [folder for (folder,) in self._database.execute("SELECT objects FROM lenders")]

    def _reading(self, folders: list[bytes]) -> AbstractContextManager[ObjectReader]:
        if not folders or not (program := self._scope.git_program()):
            raise OSError("its copy is no longer in the undo store")
        return reading(program, map(as_path, folders), self._scope.state_dir)

    def _copy(
        self, reader: ObjectReader, wanted: set[bytes], has_room: Callable[[int], bool]
    ) -> None:
        """Copy the wanted blobs into the store, removing each copied one from `wanted`."""
        with self._database.transaction():
            for size_bytes, pieces in reader.contents(wanted, PIECE_BYTES):
                self._database.let_others_in()
                digest, _ = self._copies.add(size_bytes, pieces, has_room)
                self._journal.mark_copied(digest)
                wanted.discard(digest)

    def _unpack(self, objects: bytes, target: Path, wanted: Collection[bytes]) -> None:
        """Write out a folder's earlier packs, and those of its loose objects that are wanted."""
        loose = {blob.hex().encode() for blob in wanted}
        with self._database.transaction(), suppress(OSError):
            earlier = self._journal.earlier_files_under(objects)
            for name, digest in earlier.items():
                if name.startswith(b"pack") or name.replace(SEPARATOR, b"") in loose:
                    self._database.let_others_in()
                    file = target / as_path(name)
                    file.parent.mkdir(exist_ok=True)
                    with suppress(OSError), file.open("wb") as stream:
                        stream.writelines(self._copies.content(digest))
            # Git reads a pack only beside its index, and a command may have spared one of the two.
            for name in os.listdir(objects + SEPARATOR + b"pack"):  # noqa: PTH208 (it is bytes)
                with suppress(OSError):
                    spared = as_path(objects) / "pack" / as_path(name)
                    (target / "pack" / spared.name).symlink_to(spared)
