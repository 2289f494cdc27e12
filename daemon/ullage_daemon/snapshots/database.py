"""The SQLite file behind undo, shared by threads and daemons, any of which may be killed."""

import math
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

_LOCK_WAIT_S = 5
_POLL_S = 0.001
# A long job holds the database for this long at a time, so that another daemon barely waits.
_TURN_S = 0.1

FILE_NAME = "undo-2.sqlite"
# SQLite uses a partial index only for a query that repeats its condition.
# With `IN`, it would also build a table of these for every row that is written.
IS_UNCOPIED = "(kind = 'pending' OR kind = 'large' OR kind = 'no room' OR kind = 'unreadable')"

PATH_COLUMNS = (
    ("lenders", "objects"),
    *((table, "path") for table in ("folders", "calls", "changes", "gaps")),
)

# Paths are bytes, since a file's name need not be text.
_SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
PRAGMA journal_size_limit = 8000000;
PRAGMA synchronous = NORMAL;
PRAGMA secure_delete = ON;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS pieces (digest BLOB PRIMARY KEY, packed BLOB);
CREATE TABLE IF NOT EXISTS parts (
    digest BLOB, number INT, piece BLOB, PRIMARY KEY (digest, number)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS lenders (objects BLOB PRIMARY KEY);
CREATE TABLE IF NOT EXISTS folders (
    id INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB UNIQUE, state TEXT, fingerprint BLOB
);
CREATE INDEX IF NOT EXISTS unread_folders ON folders (state) WHERE state != 'listed';
CREATE TABLE IF NOT EXISTS entries (
    folder INT, name BLOB, kind TEXT, mode INT, digest BLOB,
    stamp INT, inode INT, links INT, size INT, is_borrowed INT, PRIMARY KEY (folder, name)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS uncopied_entries ON entries (kind, folder) WHERE {IS_UNCOPIED};
CREATE TABLE IF NOT EXISTS packed_entries (
    folder INTEGER PRIMARY KEY, names BLOB, blobs BLOB, statuses BLOB
);
CREATE TABLE IF NOT EXISTS calls (
    id INTEGER PRIMARY KEY AUTOINCREMENT, change_set TEXT, path BLOB, daemon TEXT,
    started_ns INT, ended_ns INT, is_guarded INT DEFAULT 0, is_background INT DEFAULT 0
);
CREATE INDEX IF NOT EXISTS open_calls ON calls (id) WHERE ended_ns IS NULL;
CREATE TABLE IF NOT EXISTS changes (
    id INTEGER PRIMARY KEY, change_set TEXT, path BLOB, doubt TEXT, replaced INT,
    old_kind TEXT, old_mode INT, old_digest BLOB, new_kind TEXT, new_mode INT, new_digest BLOB,
    is_edit INT, is_borrowed INT
);
CREATE INDEX IF NOT EXISTS changes_by_set ON changes (change_set);
CREATE INDEX IF NOT EXISTS pending_changes ON changes (path) WHERE new_kind = 'pending';
CREATE INDEX IF NOT EXISTS borrowed_changes ON changes (old_digest) WHERE is_borrowed;
CREATE TABLE IF NOT EXISTS gaps (
    change_set TEXT, path BLOB, reason TEXT, PRIMARY KEY (change_set, path, reason)
) WITHOUT ROWID;
COMMIT;
"""


class UndoDb:
    """The undo store's database. Every failure is raised as an `OSError`, like a disk's."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.Lock()
        self._began_s = 0.0
        self._closing = False
        self.turn = 0
        """Counts transactions. What was read in an earlier one may be out of date."""
        self._waiting: list[None] = []
        """Has an item for each thread that wants the lock."""
        self.daemon = os.urandom(8).hex()
        self._lock_file = folder / f"{self.daemon}.alive"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
        with self._explained():
            self._connection = _connect(folder / FILE_NAME)
            self.execute, self.execute_many = self._connection.execute, self._connection.executemany
            self._when_free(_SCHEMA)
            self._held_lock = _hold(self._lock_file)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._waiting.append(None)
        with self._explained(), self._lock:
            self._waiting.pop()
            self._begin()
            with self._connection:
                yield

    def let_others_in(self) -> None:
        """Commit and queue up again if this transaction has had its turn."""
        if time.monotonic() >= self._began_s + (_POLL_S if self._waiting else _TURN_S):
            self.pause(2 * _POLL_S)

    def pause(self, pause_s: float) -> None:
        """Commit, and begin again after this long."""
        self._connection.commit()
        self._lock.release()
        time.sleep(pause_s)
        self._lock.acquire()
        self._begin()

    def keep_others_out(self) -> None:
        """Make the transaction that is under way all or nothing."""
        self._began_s = math.inf

    def was_removed(self) -> bool:
        """Whether another process has removed the store, as idle or with its last conversation."""
        return not self._lock_file.exists()

    def revision(self) -> int:
        """Return a number that changes whenever another daemon writes."""
        return int(self.execute("PRAGMA data_version").fetchone()[0])

    def used_bytes(self) -> int:
        pages, free, page_bytes = (
            int(self.execute(f"PRAGMA {name}").fetchone()[0])
            for name in ("page_count", "freelist_count", "page_size")
        )
        return (pages - free) * page_bytes

    def shrink(self) -> None:
        """Give the file's unused pages back to the disk."""
        for _ in range(self.execute("PRAGMA freelist_count").fetchone()[0]):
            self.execute("PRAGMA incremental_vacuum(1)").fetchall()
            self.let_others_in()

    def is_alive(self, daemon: str) -> bool:
        """Whether a daemon still holds its lock, which the system drops however it ends."""
        file = self.folder / f"{daemon}.alive"
        try:
            _hold(file).close()
        except sqlite3.OperationalError:
            return True
        with suppress(OSError):
            file.unlink()
        return False

    def sweep(self, before_ns: int) -> None:
        """Delete the lock files that killed daemons left."""
        for file in self.folder.glob("*.alive"):
            with suppress(FileNotFoundError):
                if file.stat().st_mtime_ns < before_ns:
                    self.is_alive(file.stem)

    def close(self) -> None:
        self._closing = True
        with self._lock, closing(self._connection):
            self._held_lock.close()
            with suppress(OSError):
                self._lock_file.unlink()

    def _begin(self) -> None:
        if self._closing:
            raise sqlite3.OperationalError("it was closed")
        self._when_free("BEGIN IMMEDIATE")
        self._began_s = time.monotonic()
        self.turn += 1

    def _when_free(self, script: str) -> None:
        # SQLite's own wait backs off to 100 ms, and would miss the pauses in another's long job.
        deadline_s = time.monotonic() + _LOCK_WAIT_S
        while True:
            try:
                self._connection.executescript(script)
                return
            except sqlite3.OperationalError as error:
                if "locked" not in str(error) or time.monotonic() > deadline_s:
                    raise
            time.sleep(_POLL_S)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise OSError(
                f"the undo store failed ({error}). Check the disk's free space; if this goes on, "
                f"close the project and delete {self.folder}"
            ) from error


def _connect(file: Path) -> sqlite3.Connection:
    return sqlite3.connect(file, timeout=0, isolation_level=None, check_same_thread=False)


def _hold(file: Path) -> sqlite3.Connection:
    """Lock a file until the result is closed. SQLite has the only portable lock in Python."""
    connection = _connect(file)
    try:
        connection.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.Error:
        connection.close()
        raise
    return connection
