"""Full-text search of what was said in every conversation.

The index grows in short transactions: when a turn ends, as a window opens, and before a search.
"""

import json
import sqlite3
import time
from collections.abc import Iterator
from typing import NamedTuple

from ullage.domain.messages import AssistantMessage, ToolCall, UserMessage
from ullage.store.rows import COLUMNS, from_row
from ullage.store.terms import Excerpt, Query, terms

_BEHIND = """SELECT id, indexed_seq, (SELECT max(seq) FROM events WHERE conversation = id) AS seq
    FROM conversations WHERE parent IS NULL AND seq > indexed_seq"""
_IN_BATCH = "conversation = ? AND seq > ? AND seq <= ?"

# A turn's writes wait for the index about this long, or for one batch if that takes longer.
_SHARE_S = 0.02
_BATCH_ENTRIES = 200


class IndexedText(NamedTuple):
    seq: int
    excerpt: Excerpt


class _Batch(NamedTuple):
    conversation_id: str
    after_seq: int
    through_seq: int


def index_some(connection: sqlite3.Connection, conversation_id: str | None = None) -> bool:
    """Index, for a moment, what is new in one conversation or in all. True if there may be more."""
    behind = f"{_BEHIND} AND id = ?" if conversation_id else f"{_BEHIND} ORDER BY updated_at_s"
    parameters = [conversation_id] if conversation_id else []
    if not connection.execute(f"{behind} LIMIT 1", parameters).fetchall():
        return False
    connection.execute("BEGIN IMMEDIATE")  # Another process may be about to do the same.
    rows = connection.execute(behind, parameters).fetchall()
    deadline_s = time.monotonic() + _SHARE_S
    for id_, indexed_seq, last_seq in rows:
        for after_seq in range(indexed_seq, last_seq, _BATCH_ENTRIES):
            _index(connection, _Batch(id_, after_seq, min(after_seq + _BATCH_ENTRIES, last_seq)))
            if time.monotonic() > deadline_s:
                return True
    return False


def find(connection: sqlite3.Connection, query: Query, limit: int) -> dict[str, IndexedText]:
    """The latest message that matches, in each of the conversations where one last did."""
    matches = connection.execute(
        """SELECT conversation, seq FROM passage_index JOIN passages ON id = passage_index.rowid
        WHERE passage_index MATCH ? ORDER BY passage_index.rowid DESC""",
        (query.for_index,),
    )
    found: dict[str, IndexedText] = {}
    for conversation_id, seq in matches:
        if conversation_id not in found:
            row = connection.execute(
                f"SELECT {COLUMNS} FROM events WHERE conversation = ? AND seq = ?",
                (conversation_id, seq),
            ).fetchone()
            found[conversation_id] = IndexedText(seq, query.excerpt(_said(row)))
            if len(found) == limit:
                break
    matches.close()
    return found


def _index(connection: sqlite3.Connection, batch: _Batch) -> None:
    rewinds = f"SELECT 1 FROM events WHERE {_IN_BATCH} AND type = 'rewound'"
    if connection.execute(rewinds, batch).fetchall():
        connection.execute(
            """DELETE FROM passages WHERE conversation = :id
            AND seq NOT IN (SELECT seq FROM standing_events WHERE conversation = :id)""",
            {"id": batch.conversation_id},
        )
    connection.executemany(
        "INSERT INTO passages (conversation, seq, terms) VALUES (?, ?, ?)",
        _passages(connection, batch),
    )
    connection.execute(
        "UPDATE conversations SET indexed_seq = ? WHERE id = ?",
        (batch.through_seq, batch.conversation_id),
    )


def _passages(connection: sqlite3.Connection, batch: _Batch) -> Iterator[tuple[str, int, str]]:
    rows = connection.execute(
        f"""SELECT {COLUMNS} FROM standing_events WHERE {_IN_BATCH}
        AND type IN ('user_message', 'assistant_message') ORDER BY seq""",
        batch,
    )
    for row in rows:
        if found := terms(_said(row)):
            yield batch.conversation_id, row["seq"], " ".join(found)


def _said(row: sqlite3.Row) -> str:
    """Not reasoning, attached text or what tools returned: they would match nearly anything."""
    match from_row(row).event:
        case UserMessage(text=text, attachments=attachments):
            return "\n".join([text, *(attachment.name for attachment in attachments)])
        case AssistantMessage(text=text, tool_calls=calls):
            return "\n".join(filter(None, [text, *map(_subject, calls)]))
    return ""


def _subject(call: ToolCall) -> str:
    try:
        arguments = json.loads(call.arguments)
    except (ValueError, RecursionError):
        return ""
    match arguments:
        case {"command": str(subject)} | {"path": str(subject)}:
            return subject
    return ""
