"""Moves the record of a store of the first format into today's store.

Its mirror is not needed, since a scan makes a new one. Its digests were of another kind, so each
copy that a change refers to is stored again under its new one.
"""

import sqlite3
import zlib
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

from ullage_daemon.snapshots.blame import Change
from ullage_daemon.snapshots.content_store import ContentStore
from ullage_daemon.snapshots.database import UndoDb
from ullage_daemon.snapshots.journal import Journal
from ullage_daemon.snapshots.versions import PIECE_BYTES, Kind, Version, as_path

_OLD_FILE = "undo-1.sqlite"
_CUT_SHORT = "A call was interrupted before Ullage was updated, so its changes may be missing."


def migrate(database: UndoDb, journal: Journal, copies: ContentStore, root: Path) -> None:
    file = database.folder / _OLD_FILE
    if not file.exists():
        return
    # One transaction takes it all, and a gap under no change set's name marks it as taken, so
    # neither a crash nor a second daemon can bring a change in twice.
    with database.transaction(), suppress(FileNotFoundError):
        file.stat()  # Another daemon may have just taken it.
        database.keep_others_out()
        with closing(sqlite3.connect(file)) as old:
            mark = _mark(old)
            if mark and (root, mark) not in journal.gaps(""):
                _take_over(old, database, journal, _converter(old, copies), root)
                journal.add_gap("", root, mark)
    for part in database.folder.glob(f"{_OLD_FILE}*"):
        with suppress(OSError):
            part.unlink()


def _mark(old: sqlite3.Connection) -> str | None:
    """What tells this store from another, or None if it has nothing that can be read."""
    try:
        return str(old.execute("SELECT count(*), max(started_ns) FROM calls").fetchone())
    except sqlite3.DatabaseError as error:
        if "not a database" in str(error) or "no such table" in str(error):
            return None
        raise


def _take_over(
    old: sqlite3.Connection,
    database: UndoDb,
    journal: Journal,
    converted: Callable[[Kind, int, bytes], Version],
    root: Path,
) -> None:
    edits = set()
    for change_set, path, started_ns, ended_ns in old.execute(
        "SELECT change_set, path, started_ns, ended_ns FROM calls ORDER BY id"
    ):
        database.execute(
            "INSERT INTO calls (change_set, path, started_ns, ended_ns) VALUES (?, ?, ?, ?)",
            (change_set, path, started_ns, ended_ns or started_ns),
        )
        edits.add((change_set, path))
        if ended_ns is None:
            journal.add_gap(change_set, root, _CUT_SHORT)
    for _, change_set, path, doubt, replaced, *versions in old.execute(
        "SELECT * FROM changes ORDER BY id"
    ):
        before, after = converted(*versions[:3]), converted(*versions[3:])
        change = Change(before, after, replaced, doubt, is_edit=(change_set, path) in edits)
        journal.add_change(change_set, path, change)
    for change_set, path, reason in old.execute("SELECT * FROM gaps"):
        journal.add_gap(change_set, as_path(path), reason)


def _converter(
    old: sqlite3.Connection, copies: ContentStore
) -> Callable[[Kind, int, bytes], Version]:
    @cache
    def converted(kind: Kind, mode: int, digest: bytes) -> Version:
        query = "SELECT piece FROM copies WHERE digest = ? ORDER BY start"
        rows = old.execute(query, (digest,)).fetchall() if kind in ("file", "link") else []
        if not rows:
            return Version(kind, mode, digest)
        content = b"".join(zlib.decompress(piece) for (piece,) in rows)
        pieces = (content[at : at + PIECE_BYTES] for at in range(0, len(content), PIECE_BYTES))
        return Version(kind, mode, copies.add(len(content), pieces, lambda _: True)[0])

    return converted
