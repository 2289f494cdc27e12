"""One SQLite connection, on a thread of its own so that the event loop never waits for a disk."""

import asyncio
import secrets
import sqlite3
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from filelock import BaseFileLock, FileLock, Timeout

from ullage.domain.errors import UllageError
from ullage.store import damage
from ullage.store.faults import StorageError, explained, is_damage
from ullage.store.schema import migrate

T = TypeVar("T")

# Another process holds a lock for milliseconds or, to scrub a large file, for seconds.
# This long means that it is stuck.
_BUSY_TIMEOUT_S = 60


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.user = f"process-{secrets.token_hex(8)}"
        """Names this user of the database, which holds a lock by that name while it is open."""
        self.notice: str | None = None
        """What the user must be told of how it was opened."""
        self._presence: BaseFileLock | None = None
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
        """For what need not succeed: if the database is failing, the next `run` will say so."""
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

    def has_gone(self, user: str) -> bool:
        """Whether that user has closed the database, or died."""
        if lock := self.try_lock(user):
            lock.release()
            self.lock_file(user).unlink(missing_ok=True)
        return lock is not None

    async def close(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._close))

    def _close(self) -> None:
        if connection := vars(self).pop("_connection", None):
            connection.close()
        if self._presence:
            self._presence.release()
            self._presence = None
            with suppress(OSError):
                self.lock_file(self.user).unlink()

    def _transact(self, work: Callable[[sqlite3.Connection], T]) -> T:
        try:
            with self._connection as connection:
                return work(connection)
        except (sqlite3.DatabaseError, OSError) as error:
            if is_damage(error):
                damage.suspect(self.path)
            raise explained(error, self.path) from error

    @cached_property
    def _connection(self) -> sqlite3.Connection:
        self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        # One process at a time, so that none opens a file that another is moving or setting up.
        with FileLock(self.lock_file("opening"), _BUSY_TIMEOUT_S):
            if damage.is_damaged(self.path):
                self._keep_aside()
            self._presence = self._presence or self.try_lock(self.user)
            return _connect(self.path)

    def _keep_aside(self) -> None:
        users = {lock.name for lock in self.lock_file("").glob("process-*")} - {self.user}
        if not all(map(self.has_gone, users)):
            raise StorageError(
                "storage_failed",
                f"Ullage's database, {self.path}, is damaged, and another Ullage window or command "
                "has it open. Close that one and try again: the file will then be kept aside.",
            )
        self.notice = (
            f"Ullage's database was damaged. It is kept as it was in {damage.keep_aside(self.path)}"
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
