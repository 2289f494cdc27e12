"""The store's picture of the project. Bringing a path up to date journals the difference."""

import os
import time
from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple

from ullage_daemon.snapshots.blame import Change, Evidence, RecordedCall, blame
from ullage_daemon.snapshots.database import IS_UNCOPIED, UndoDb
from ullage_daemon.snapshots.journal import Journal
from ullage_daemon.snapshots.packed_entries import PackedEntries
from ullage_daemon.snapshots.terminal_activity import TerminalActivity
from ullage_daemon.snapshots.versions import (
    ABSENT,
    NO_COPY,
    Kind,
    Version,
    changed_ns,
    is_settled,
    stamp,
    stat_version,
    try_lstat,
)

SEPARATOR = os.fsencode(os.sep)

FolderState = Literal[
    "listed", "rebuilt", "deferred", "unlisted", "unreadable", "hidden", "outside"
]
"""Only a listed folder's entries are complete and kept up to date.

A tool can make a rebuilt one again. A deferred one is listed in the background, an unlisted one is
past a limit, and a hidden one has programs' state in a home folder. One that is outside the scans
holds just the files that were edited there.
"""

_PUT_ENTRY = "INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
_WITH_PATHS = "entries JOIN folders ON folder = id"


class Folder(NamedTuple):
    id: int
    state: FolderState
    fingerprint: bytes | None
    """For a listed folder, a hash of its entries' stamps. For any other, its identity."""


class MirrorEntry(NamedTuple):
    version: Version
    stamp: int | None = None
    """The stamp that shows the version to be current, or None if the file was too new to trust."""
    inode: int | None = None
    links: int = 0
    is_borrowed: bool = False
    """Git has the content, and the store has no copy of its own."""


class Mirror:
    """The stored file tree. Call it in a transaction. Paths are bytes, which are far cheaper."""

    def __init__(self, database: UndoDb, journal: Journal, terminal: TerminalActivity) -> None:
        self._database, self._journal, self._terminal = database, journal, terminal
        self._execute = database.execute
        self._packed = PackedEntries(database)
        self._calls: tuple[int, list[RecordedCall]] = (-1, [])
        self.newly_uncopied: set[bytes] = set()
        """The paths that have come to lack a copy since the reader last emptied this."""
        self.has_fewer_uncopied = False

    @property
    def calls(self) -> list[RecordedCall]:
        """The tool calls that are under way in any daemon."""
        if self._calls[0] != self._database.turn:
            self.reload_calls()
        return self._calls[1]

    def reload_calls(self) -> None:
        self._calls = self._database.turn, list(self._journal.open_calls().values())

    def folder(self, path: bytes) -> Folder | None:
        query = "SELECT id, state, fingerprint FROM folders WHERE path = ?"
        row = self._execute(query, (path,)).fetchone()
        return Folder._make(row) if row else None

    def put_folder(
        self, path: bytes, known: Folder | None, state: FolderState, fingerprint: bytes | None
    ) -> Folder:
        """Store a folder's state. `known` is the folder as it is stored now."""
        if known is None:
            query = "INSERT INTO folders VALUES (NULL, ?, ?, ?)"
            number = self._execute(query, (path, state, fingerprint)).lastrowid
            assert number is not None
        else:
            number = known.id
            if known[1:] != (state, fingerprint):
                query = "UPDATE folders SET state = ?, fingerprint = ? WHERE id = ?"
                self._execute(query, (state, fingerprint, number))
        if known and known.state != state:
            self.has_fewer_uncopied = True
        if state not in ("listed", "rebuilt", "outside"):
            self.newly_uncopied.add(path)
        return Folder(number, state, fingerprint)

    def folders_in_state(self, state: FolderState) -> list[bytes]:
        """List the folders in a state, which can be any but "listed"."""
        query = "SELECT path FROM folders WHERE state != 'listed' AND state = ?"
        return [path for (path,) in self._execute(query, (state,))]

    def has_entries(self, folder: Folder) -> bool:
        query = (
            "SELECT 1 FROM entries WHERE folder = :id"
            " UNION ALL SELECT 1 FROM packed_entries WHERE folder = :id LIMIT 1"
        )
        return bool(self._execute(query, {"id": folder.id}).fetchone())

    def stamps(self, folder: Folder) -> dict[bytes, int | None]:
        self._packed.unpack(folder.id)
        return dict(self._execute("SELECT name, stamp FROM entries WHERE folder = ?", (folder.id,)))

    def entry(self, path: bytes) -> MirrorEntry:
        row = self._execute(
            "SELECT id, kind, mode, digest, stamp, inode, links, is_borrowed FROM folders"
            " LEFT JOIN entries ON folder = id AND name = ? WHERE path = ?",
            os.path.split(path)[::-1],
        ).fetchone()
        if row and row[1]:
            return MirrorEntry(Version._make(row[1:4]), *row[4:])
        return self.entry(path) if row and self._packed.unpack(row[0]) else MirrorEntry(ABSENT)

    def add_found(
        self,
        path: bytes,
        known: Folder | None,
        statuses: Mapping[bytes, os.stat_result],
        blobs: dict[bytes, bytes],
        fingerprint: bytes | None,
        now_ns: int,
    ) -> None:
        """List a folder, with what no call made in it. `blobs` names the content that git has."""
        folder = self.put_folder(path, known, "listed", fingerprint)
        if blobs:
            self._packed.add(folder.id, blobs, map(statuses.__getitem__, blobs))
            if known:  # The folder may have older rows of the same names.
                self._packed.unpack(folder.id)
        rows = []
        for name in statuses.keys() - blobs.keys():
            version = stat_version(status := statuses[name])
            if version.kind != "folder":
                self.newly_uncopied.add(path)
            rows.append(_row(folder.id, name, status, version, is_settled(status, now_ns)))
        if rows:
            self._database.execute_many(_PUT_ENTRY, rows)

    def update(
        self, path: bytes, status: os.stat_result | None, *, watched: bool | None = None
    ) -> MirrorEntry | None:
        """Record what stands at a path, and journal a change for whoever may have made it.

        A file's content stays pending until it is copied. Commands are blamed only where the path
        is `watched`, which by default is in a listed folder. Returns the entry that was replaced,
        unless nothing changed.
        """
        old = self.entry(path)
        if old.stamp == stamp(status) if status else old.version == ABSENT:
            return None
        place, name = os.path.split(path)
        parent = self.folder(place) or self.put_folder(place, None, "outside", None)
        watched = parent.state == "listed" if watched is None else watched
        before, after = old.version, stat_version(status)
        if before.kind == "folder" and after.kind != "folder":
            before = self._remove_contents(path) or before
        if status:
            self._put(path, parent.id, status, after)
        else:
            self._execute("DELETE FROM entries WHERE folder = ? AND name = ?", (parent.id, name))
            self.newly_uncopied.discard(path)
        self.has_fewer_uncopied |= before.kind in NO_COPY
        is_same = before == after or (before.kind in NO_COPY and before.digest == after.digest)
        if is_same or not self.calls:
            return old
        change = Change(before, after, replaced=(status and hash(status.st_ino)) != old.inode)
        at_ns, written_ns = (changed_ns(status), status.st_mtime_ns) if status else (0, None)
        evidence = Evidence(watched, at_ns, written_ns, self._terminal.was_busy(at_ns))
        blamed = blame(self.calls, path, change, evidence)
        for change_set, each in blamed.items():
            self._journal.add_change(change_set, path, each, is_borrowed=old.is_borrowed)
        if blamed and watched and after.kind == "folder" != before.kind:
            # Whatever turns up in a folder that a call made is new too.
            self.put_folder(path, self.folder(path), "listed", None)
        return old

    def settle(
        self, path: bytes, status: os.stat_result, version: Version, *, is_new: bool
    ) -> None:
        """Record what came of reading a file, unless the file has been seen to change meanwhile."""
        known, parent = self.entry(path), self.folder(os.path.dirname(path))  # noqa: PTH120
        if parent and (known.version == stat_version(status) or known.stamp == stamp(status)):
            if path not in self.newly_uncopied:
                self.has_fewer_uncopied = True
            self._put(path, parent.id, status, version, may_vouch=known.stamp is not None)
            self._journal.settle(path, known.version, version, is_new=is_new)

    def others_with_inode(self, inodes: Collection[int]) -> list[bytes]:
        """List the names of these inodes, since a write is reported under only one hard link."""
        self._packed.unpack_where(lambda file: file.inode in inodes)
        rows = self._execute(
            f"SELECT path, name FROM {_WITH_PATHS} WHERE state = 'listed' AND kind != 'folder'"
            f" AND inode IN ({','.join(map(str, inodes))})"
        )
        return [join(place, name) for place, name in rows]

    def pending_total(self, most_files: int) -> tuple[int, int]:
        """How many files are pending and their size in bytes, counting no further than asked."""
        files, size_bytes = self._execute(
            "SELECT count(*), ifnull(sum(size), 0) FROM"
            f" (SELECT size FROM entries WHERE {IS_UNCOPIED} AND kind = 'pending' LIMIT ?)",
            (most_files,),
        ).fetchone()
        return files, size_bytes

    def pending_bytes_by_folder(self) -> dict[bytes, int]:
        return dict(
            self._execute(
                f"SELECT path, sum(size) FROM {_WITH_PATHS}"
                f" WHERE {IS_UNCOPIED} AND kind = 'pending' GROUP BY folder"
            )
        )

    def uncopied_counts(self) -> list[tuple[bytes, Kind, int]]:
        """How many files of each kind without a copy each listed folder has."""
        return self._execute(
            "SELECT path, kind, files FROM (SELECT kind, folder, count(*) AS files FROM entries"
            f" WHERE {IS_UNCOPIED} GROUP BY kind, folder) CROSS JOIN folders ON folder = id"
            " WHERE state = 'listed'"
        ).fetchall()

    def uncopied_in(self, folder: bytes) -> list[tuple[bytes, Kind, int]]:
        """Each file's path, kind and size, smallest first."""
        rows = self._execute(
            f"SELECT name, kind, size FROM {_WITH_PATHS} WHERE path = ? AND {IS_UNCOPIED}"
            " ORDER BY size",
            (folder,),
        )
        return [(join(folder, name), kind, size_bytes) for name, kind, size_bytes in rows]

    def mark_no_room(self, folder: bytes) -> None:
        """Note that there is no room for the files that are pending in a folder."""
        self._execute(
            "UPDATE entries SET kind = 'no room' WHERE kind = 'pending'"
            " AND folder = (SELECT id FROM folders WHERE path = ?)",
            (folder,),
        )
        self.has_fewer_uncopied = True

    def retry_no_room(self) -> None:
        self._execute(
            f"UPDATE entries SET kind = 'pending' WHERE {IS_UNCOPIED} AND kind = 'no room'"
        )

    def copied_bytes(self) -> int:
        query = "SELECT ifnull(sum(size), 0) FROM entries WHERE kind = 'file' AND NOT is_borrowed"
        return int(self._execute(query).fetchone()[0])

    def borrowed_sizes(self) -> list[tuple[bytes, int]]:
        unpacked = self._execute("SELECT digest, size FROM entries WHERE is_borrowed")
        return [*unpacked, *((file.blob, file.size_bytes) for _, file in self._packed.files())]

    def stop_borrowing(self, digests: Collection[bytes]) -> None:
        """Make pending the files whose content git turns out not to have."""
        self._packed.unpack_where(lambda file: file.blob in digests)
        query = f"SELECT path, name, digest FROM {_WITH_PATHS} WHERE is_borrowed"
        for place, name, digest in self._execute(query).fetchall():
            if digest in digests:
                path = join(place, name)
                if (status := try_lstat(path)) and self.entry(path).stamp == stamp(status):
                    self.settle(path, status, stat_version(status), is_new=True)

    def forget_unwatched(self) -> None:
        """Drop what edits left here about files that no scan keeps up to date."""
        if not self.calls:
            self._execute(
                "DELETE FROM entries WHERE kind != 'folder'"
                " AND folder IN (SELECT id FROM folders WHERE state != 'listed')"
            )

    def _put(
        self,
        path: bytes,
        folder_id: int,
        status: os.stat_result,
        version: Version,
        *,
        may_vouch: bool = True,
    ) -> None:
        is_vouched = may_vouch and is_settled(status, time.time_ns())
        name = os.path.basename(path)  # noqa: PTH119 (it is bytes)
        self._execute(_PUT_ENTRY, _row(folder_id, name, status, version, is_vouched))
        if version.kind in NO_COPY:
            self.newly_uncopied.add(path)
        else:
            self.newly_uncopied.discard(path)

    def _remove_contents(self, path: bytes) -> Version | None:
        """Record that all in a folder is gone. Return its version if its content was unknown."""
        folder = self.folder(path)
        for name in self.stamps(folder) if folder and folder.state == "listed" else ():
            self._database.let_others_in()
            self.update(join(path, name), None)
        start = path + SEPARATOR
        bounds = (path, start, path + bytes([start[-1] + 1]))
        below = "path = ? OR (path >= ? AND path < ?)"
        for table in ("entries", "packed_entries"):
            query = f"DELETE FROM {table} WHERE folder IN (SELECT id FROM folders WHERE {below})"
            self._execute(query, bounds)
        self._execute(f"DELETE FROM folders WHERE {below}", bounds)
        if folder is None or folder.state in ("listed", "outside"):
            return None
        kind: Kind = "rebuilt" if folder.state == "rebuilt" else "unlisted"
        return Version(kind, 0, folder.fingerprint or b"")


def _row(
    folder_id: int, name: bytes, status: os.stat_result, version: Version, is_vouched: bool
) -> tuple[object, ...]:
    vouching = stamp(status) if is_vouched else None
    facts = (vouching, hash(status.st_ino), status.st_nlink, status.st_size, False)
    return (folder_id, name, *version, *facts)


def join(folder: bytes, name: bytes) -> bytes:
    return folder.rstrip(SEPARATOR) + SEPARATOR + name


def is_within(path: bytes, folder: bytes) -> bool:
    return path == folder or path.startswith(join(folder, b""))
