"""The calls that were made and what each changed. Used in a transaction."""

import os
import time
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from ullage_daemon.snapshots.blame import MOVED_IN, Change, RecordedCall
from ullage_daemon.snapshots.database import UndoDb
from ullage_daemon.snapshots.versions import LOSSES, Version, as_path

_EXPIRED = "The snapshots of this turn have been removed, to keep the undo store small."
_TABLES = ("calls", "changes", "gaps")


class Journal:
    def __init__(self, database: UndoDb) -> None:
        self._database = database
        self._execute = database.execute
        self.under_way: dict[int, int | None] = {}
        """This daemon's calls, each with the time that it ended if it just has.

        They are kept in memory, since a full disk may refuse to record an end.
        """

    def begin(self, change_set: str, path: bytes | None, *, is_guarded: bool = False) -> int:
        call: int = self._execute(
            "INSERT INTO calls (change_set, path, daemon, started_ns, is_guarded)"
            " VALUES (?, ?, ?, ?, ?)",
            (change_set, path, self._database.daemon, time.time_ns(), is_guarded),
        ).lastrowid  # type: ignore[assignment]
        self.under_way[call] = None
        return call

    def move_to_background(self, call: int) -> None:
        self._execute("UPDATE calls SET is_background = 1 WHERE id = ?", (call,))

    def end(self, call: int) -> None:
        self._execute("UPDATE calls SET ended_ns = ? WHERE id = ?", (time.time_ns(), call))

    def open_calls(self) -> dict[int, RecordedCall]:
        rows = self._execute(
            "SELECT id, daemon, change_set, path, started_ns, is_guarded, is_background"
            " FROM calls WHERE ended_ns IS NULL"
        ).fetchall()
        return {
            call: RecordedCall._make(
                (*fields, self._is_lost(call, daemon), self.under_way.get(call))
            )
            for call, daemon, *fields in rows
        }

    def add_change(
        self, change_set: str, path: bytes, change: Change, *, is_borrowed: bool = False
    ) -> None:
        """Record a change. `is_borrowed` says that only git has the earlier content."""
        self._execute(
            "INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                *(change_set, path, change.doubt, change.replaced),
                *(*change.before, *change.after, change.is_edit, is_borrowed),
            ),
        )

    def settle(self, path: bytes, pending: Version, version: Version, *, is_new: bool) -> None:
        """Fill in what a change left at a path, now that it has been read.

        Content that the store had seen before is not the only copy of a file moved in.
        """
        which = "path = ? AND new_kind = 'pending' AND new_digest = ?"
        self._execute(
            f"DELETE FROM changes WHERE {which} AND (old_kind, old_mode, old_digest) = (?, ?, ?)",
            (path, pending.digest, *version),
        )
        self._execute(
            "UPDATE changes SET new_kind = ?, new_mode = ?, new_digest = ?,"
            f" doubt = nullif(doubt, ?) WHERE {which}",
            (*version, "" if is_new else MOVED_IN, path, pending.digest),
        )

    def changes(self, change_set: str) -> dict[str, list[Change]]:
        """Each path's changes, oldest first."""
        found = defaultdict(list)
        for order, _, path, doubt, replaced, *versions, is_edit, _ in self._execute(
            "SELECT * FROM changes WHERE change_set = ? ORDER BY id", (change_set,)
        ):
            before, after = Version(*versions[:3]), Version(*versions[3:])
            found[os.fsdecode(path)].append(Change(before, after, replaced, doubt, order, is_edit))
        return found

    def latest_loss(self) -> int:
        """The order of the last change, in any change set, that deleted something with no copy."""
        kinds = ", ".join("?" * len(LOSSES))
        # What a call also made or moved, such as a temporary file, is no loss of the user's.
        query = (
            f"SELECT ifnull(max(id), 0) FROM changes WHERE old_kind IN ({kinds})"
            " AND new_kind = 'absent' AND old_digest NOT IN (SELECT new_digest FROM changes)"
        )
        return int(self._execute(query, [*LOSSES]).fetchone()[0])

    def borrowed(self) -> set[bytes]:
        """The digests of earlier versions that only git has."""
        rows = self._execute("SELECT old_digest FROM changes WHERE is_borrowed")
        return {digest for (digest,) in rows}

    def mark_copied(self, digest: bytes) -> None:
        query = "UPDATE changes SET is_borrowed = 0 WHERE is_borrowed AND old_digest = ?"
        self._execute(query, (digest,))

    def earlier_files_under(self, folder: bytes) -> dict[bytes, bytes]:
        """The first known content of each changed file in a folder, by its path from there."""
        rows = self._execute(
            "SELECT path, old_digest FROM changes WHERE old_kind = 'file' AND instr(path, ?) = 1"
            " ORDER BY id DESC",
            (folder + os.fsencode(os.sep),),
        )
        return {path[len(folder) + 1 :]: digest for path, digest in rows}

    def add_gap(self, change_set: str, path: Path, reason: str) -> None:
        """Note that the record of a change set is incomplete."""
        self._execute(
            "INSERT OR IGNORE INTO gaps VALUES (?, ?, ?)", (change_set, bytes(path), reason)
        )

    def gaps(self, change_set: str) -> list[tuple[Path, str]]:
        rows = self._execute("SELECT path, reason FROM gaps WHERE change_set = ?", (change_set,))
        return [(as_path(path), reason) for path, reason in rows]

    def finished_sets(self) -> list[tuple[str, int]]:
        """List the finished change sets, each with the time of its last call, oldest first."""
        return self._execute(
            "SELECT change_set, max(started_ns) AS last_ns FROM calls GROUP BY change_set"
            " HAVING count(ended_ns) = count(*) ORDER BY last_ns"
        ).fetchall()

    def expire(self, change_set: str, root: Path) -> None:
        for table in _TABLES:
            self._execute(f"DELETE FROM {table} WHERE change_set = ?", (change_set,))
        self.add_gap(change_set, root, _EXPIRED)

    def forget(self, prefixes: Collection[str]) -> None:
        for table in _TABLES:
            for prefix in prefixes:
                self._execute(f"DELETE FROM {table} WHERE instr(change_set, ?) = 1", (prefix,))

    def _is_lost(self, call: int, daemon: str) -> bool:
        if daemon == self._database.daemon:
            return call not in self.under_way
        return not self._database.is_alive(daemon)
