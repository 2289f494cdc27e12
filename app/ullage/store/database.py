"""The SQLite connection, its locks, and what happens when the file fails or is damaged.

The connection has a thread of its own, so that the event loop never waits for a disk.
"""

import asyncio
import errno
import os
import secrets
import shutil
import sqlite3
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, suppress
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import TypeVar

from filelock import BaseFileLock, FileLock, Timeout

from ullage.domain.errors import UllageError
from ullage.store.schema import migrate, version_of

T = TypeVar("T")

# Another process holds a lock for milliseconds or, to scrub a large file, for seconds.
# This long means that it is stuck.
_BUSY_TIMEOUT_S = 60

# SQLite reports some failures on a full disk as plain I/O errors. Under this, it is taken as full.
_FULL_BYTES = 256 * 1024


class StorageError(UllageError):
    """The database could not be read or written."""


def sqlite_code(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def is_damage(error: BaseException) -> bool:
    return sqlite_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def storage_error(error: sqlite3.DatabaseError | OSError, path: Path) -> StorageError:
    return StorageError("storage_failed", _message(error, path))


def _message(error: sqlite3.DatabaseError | OSError, path: Path) -> str:
    if is_damage(error):
        return (
            f"Part of Ullage's database, {path}, is damaged. Export the conversations that you "
            "need, and restart Ullage: it will keep the file aside and go on with a new one."
        )
    if sqlite_code(error) == sqlite3.SQLITE_BUSY:
        return f"Another program is holding Ullage's database, {path}. Close it, then try again."
    folder = next(parent for parent in path.parents if os.access(parent, os.F_OK))
    if sqlite_code(error) == sqlite3.SQLITE_READONLY or not os.access(folder, os.W_OK):
        return (
            f"Ullage can't save conversations, because {path.parent} is read-only. Make it and its "
            "files writable, or set ULLAGE_HOME to a folder that is, then try again."
        )
    if (
        sqlite_code(error) == sqlite3.SQLITE_FULL
        or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        or shutil.disk_usage(folder).free < _FULL_BYTES
    ):
        return (
            f"Ullage can't save conversations, because the disk that holds {path.parent} is full. "
            "What was saved before is safe. Free some disk space, then try again."
        )
    return (
        f"Ullage can't use its database, {path}: {error}. "
        "Check that the disk has room and that you may write to that folder."
    )


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.user = f"process-{secrets.token_hex(8)}"
        """This process's name, under which it holds a lock while the database is open."""
        self.notice: str | None = None
        """A notice for the user if a damaged file was set aside at opening."""
        self._process_lock: BaseFileLock | None = None
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="database")

    async def open(self) -> None:
        """Create or migrate the file now, and not at its first use."""
        try:
            await self.run(lambda _: None)
        except StorageError as error:
            if self.notice:  # The next start would no longer know where the old one went.
                raise StorageError(error.code, f"{self.notice} {error.message}") from error
            raise

    def run(self, work: Callable[[sqlite3.Connection], T]) -> asyncio.Future[T]:
        """Run `work` as one transaction, after all that were asked for before it."""
        return asyncio.wrap_future(self._thread.submit(self._transact, work))

    def run_unawaited(self, work: Callable[[sqlite3.Connection], object]) -> None:
        """Run `work` without waiting. If the database is failing, the next `run` will say so."""
        self._thread.submit(self._transact, work)

    def select(self, sql: str, *parameters: object) -> asyncio.Future[list[sqlite3.Row]]:
        return self.run(lambda connection: connection.execute(sql, parameters).fetchall())

    async def execute(self, sql: str, *parameters: object) -> None:
        await self.select(sql, *parameters)

    def lock_file(self, name: str) -> Path:
        return self.path.parent / "locks" / name

    def try_lock(self, name: str) -> BaseFileLock | None:
        """Take a lock that is freed when this process dies, or return None if it is held."""
        lock = FileLock(self.lock_file(name), thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return None
        return lock

    def has_exited(self, user: str) -> bool:
        """Whether the process with that name has closed the database, or died."""
        if lock := self.try_lock(user):
            lock.release()
            self.lock_file(user).unlink(missing_ok=True)
        return lock is not None

    async def close(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._close))

    def _close(self) -> None:
        if connection := vars(self).pop("_connection", None):
            connection.close()
        if self._process_lock:
            self._process_lock.release()
            self._process_lock = None
            with suppress(OSError):
                self.lock_file(self.user).unlink()

    def _transact(self, work: Callable[[sqlite3.Connection], T]) -> T:
        try:
            with self._connection as connection:
                return work(connection)
        except (sqlite3.DatabaseError, OSError) as error:
            if is_damage(error):
                mark_suspect(self.path)
            raise storage_error(error, self.path) from error

    @cached_property
    def _connection(self) -> sqlite3.Connection:
        self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        # One process at a time, so that none opens a file that another is moving or setting up.
        with FileLock(self.lock_file("opening"), _BUSY_TIMEOUT_S):
            if is_damaged(self.path):
                self._quarantine()
            self._process_lock = self._process_lock or self.try_lock(self.user)
            return _connect(self.path)

    def _quarantine(self) -> None:
        users = {lock.name for lock in self.lock_file("").glob("process-*")} - {self.user}
        if not all(map(self.has_exited, users)):
            raise StorageError(
                "storage_failed",
                f"Ullage's database, {self.path}, is damaged, and another Ullage window or command "
                "has it open. Close that one and try again: the file will then be kept aside.",
            )
        self.notice = (
            f"Ullage's database was damaged. It is kept as it was in {quarantine(self.path)}"
            ", and Ullage goes on with a new one, without earlier conversations and spend."
        )


def _connect(path: Path) -> sqlite3.Connection:
    if not path.exists():
        path.touch(mode=0o600)
    connection = sqlite3.connect(path, _BUSY_TIMEOUT_S, isolation_level="IMMEDIATE")
    connection.row_factory = sqlite3.Row
    try:
        connection.execute("PRAGMA secure_delete = ON")
        migrate(connection)
        connection.execute("PRAGMA journal_mode = WAL")
        # With WAL this survives any crash of ours; a power cut can lose the last moments.
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA foreign_keys = ON")
    except BaseException:
        connection.close()
        raise
    return connection


class ConversationBusyError(UllageError):
    def __init__(self) -> None:
        super().__init__(
            "conversation_busy",
            "This conversation is at work, here or in another Ullage window or command. "
            "Wait for that to finish, or stop it.",
        )


@asynccontextmanager
async def lease(database: Database, conversation_id: str) -> AsyncIterator[None]:
    lock = await database.run(lambda _: database.try_lock(conversation_id))
    if lock is None:
        raise ConversationBusyError
    try:
        yield
    finally:
        lock.release()


def mark_suspect(path: Path) -> None:
    """Have the next start check the whole file, which is too slow to do at every start."""
    with suppress(OSError):
        _beside(path, "-suspect").touch()


def is_damaged(path: Path) -> bool:
    """Check the file read-only, as a writing connection would merge and delete the -wal file."""
    if not _size(path):
        return _size(_beside(path, "-wal")) > 0
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as connection:
        try:
            if version_of(connection):
                connection.execute("SELECT count(title) FROM conversations").fetchall()
            if _beside(path, "-suspect").exists():
                if connection.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
                    return True
                _beside(path, "-suspect").unlink()
        except sqlite3.DatabaseError as error:
            return is_damage(error)
    return False


def quarantine(path: Path) -> Path:
    """Move the database to a new folder, and return that. No process may have it open."""
    stem = time.strftime("damaged-%Y-%m-%d")
    folders = (path.with_name(stem + f"-{number}" * (number > 1)) for number in count(1))
    folder = next(folder for folder in folders if not folder.exists())
    folder.mkdir(mode=0o700)
    for file in (path, _beside(path, "-wal"), _beside(path, "-journal")):
        with suppress(FileNotFoundError):
            file.rename(folder / file.name)
    for ending in ("-shm", "-suspect"):
        _beside(path, ending).unlink(missing_ok=True)
    return folder


def _beside(path: Path, ending: str) -> Path:
    return path.with_name(path.name + ending)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
