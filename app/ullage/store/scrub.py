"""Leaves no trace in the database's files of what has been deleted from its tables."""

import asyncio
import sqlite3
from pathlib import Path

from ullage.store.database import Database, StorageError


async def is_owed(database: Database) -> bool:
    return bool(await database.select("SELECT 1 FROM unscrubbed LIMIT 1"))


async def scrub(path: Path) -> None:
    """Rewrite the whole file, on a separate connection so that reads go on meanwhile."""
    database = Database(path)
    try:
        await asyncio.shield(database.run(lambda connection: _scrub(connection, path)))
    finally:
        await database.close()


def _scrub(connection: sqlite3.Connection, path: Path) -> None:
    [(last_owed,)] = connection.execute("SELECT max(id) FROM unscrubbed")
    if last_owed is None:
        return
    # Until its parts are merged, the index only marks terms as deleted. And `secure_delete` misses
    # the copies that a row leaves behind when it moves between pages.
    connection.executescript(
        "INSERT INTO passage_index (passage_index) VALUES ('optimize'); VACUUM"
    )
    if connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()["busy"]:
        raise StorageError("storage_failed", f"Another program is reading {path}.")
    connection.execute("DELETE FROM unscrubbed WHERE id <= ?", (last_owed,))
