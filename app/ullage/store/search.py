"""Full-text search of what was said in every conversation.

The index grows in short transactions: when a turn ends, as a window opens, and before a search.
A term is a word, a sign, or one character of a script that is written without spaces. Each part of
a query must match a run of terms, so `C++` and `木桶` find just what they spell.
"""

import json
import re
import sqlite3
import time
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from ullage.domain.messages import AssistantMessage, ToolCall, UserMessage
from ullage.domain.text import one_line
from ullage.store.rows import COLUMNS, from_row
from ullage_daemon.protocol.records import record

_BEHIND = """SELECT id, indexed_seq, (SELECT max(seq) FROM events WHERE conversation = id) AS seq
    FROM conversations WHERE parent IS NULL AND seq > indexed_seq"""
_IN_BATCH = "conversation = ? AND seq > ? AND seq <= ?"

# A turn's writes wait for the index about this long, or for one batch if that takes longer.
_SHARE_S = 0.02
_BATCH_ENTRIES = 200

# Thai and Lao, Burmese, Khmer, and the scripts of Chinese, Japanese and Korean.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
_TERM = re.compile(rf"[^\W_{_UNSPACED}]+|[^\s\x00-\x1f\x7f\ud800-\udfff]")
_ACCENT = re.compile("[\u0300-\u036f]")

_CHARS_BEFORE_MATCH, _EXCERPT_CHARS = 24, 160
# A call is stored as the model wrote it, which may be in another agent's terms.
_SUBJECT_KEYS = ("command", "cmd", "path", "file_path", "filePath", "filename")


def terms(text: str) -> list[str]:
    return _TERM.findall(_folded(text))


@record
class Excerpt:
    before: str
    match: str
    after: str

    @property
    def span(self) -> tuple[int, int]:
        """The match's start and end in the excerpt's text."""
        return len(self.before), len(self.before) + len(self.match)

    def __str__(self) -> str:
        return self.before + self.match + self.after


class Query:
    def __init__(self, text: str) -> None:
        self._parts = list(filter(None, map(terms, text.split())))
        self._patterns = [re.compile(r"\s*".join(map(re.escape, part))) for part in self._parts]

    def __bool__(self) -> bool:
        return bool(self._parts)

    @property
    def for_index(self) -> str:
        """The query in FTS5's syntax. A part matches as a prefix unless it ends in one letter."""
        return " ".join(
            '"{}"{}'.format(" ".join(part).replace('"', '""'), "*" * (len(part[-1]) > 1))
            for part in self._parts
        )

    def is_in(self, text: str) -> bool:
        folded = _folded(text)
        return all(pattern.search(folded) for pattern in self._patterns)

    def excerpt(self, text: str) -> Excerpt:
        """One line around the place where the first part matches."""
        folded, pattern = _folded(text), self._patterns[0]
        found = re.search(rf"(?<![a-z]){pattern.pattern}", folded) or pattern.search(folded)
        start, end = found.span() if found else (0, 0)
        if len(folded) != len(text):
            start, end = _unfolded(text, start), _unfolded(text, end)
        first, last = max(0, start - _CHARS_BEFORE_MATCH), end + _EXCERPT_CHARS
        if first:
            first = max(first, text.find(" ", first, start) + 1)
        # The marks keep the spaces on either side of the match.
        before, after = one_line(f"{text[first:start]}|")[:-1], one_line(f"|{text[end:last]}")[1:]
        return Excerpt(
            "…" * (first > 0) + before, one_line(text[start:end]), after + "…" * (last < len(text))
        )


def _folded(text: str) -> str:
    """Remove case, accents, and the difference between narrow and wide forms."""
    if text.isascii():
        return text.lower()
    plain = _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", plain)


def _unfolded(text: str, offset: int) -> int:
    """The place in `text` that is at `offset` once it is folded."""
    return bisect_right(range(len(text) + 1), offset, key=lambda at: len(_folded(text[:at]))) - 1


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
    """Find the latest matching message of each conversation, newest matches first."""
    matches = connection.execute(
        """SELECT conversation, seq FROM passage_index JOIN passages ON id = passage_index.rowid
        WHERE passage_index MATCH ? ORDER BY passage_index.rowid DESC""",
        (query.for_index,),
    )
    found: dict[str, IndexedText] = {}
    for conversation_id, seq in matches:
        if conversation_id not in found:
            sql = f"SELECT {COLUMNS} FROM events WHERE conversation = ? AND seq = ?"
            row = connection.execute(sql, (conversation_id, seq)).fetchone()
            found[conversation_id] = IndexedText(seq, query.excerpt(_indexed_text(row)))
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
        if found := terms(_indexed_text(row)):
            yield batch.conversation_id, row["seq"], " ".join(found)


def _indexed_text(row: sqlite3.Row) -> str:
    """The text to index. Reasoning, attachments and tool results would match nearly anything."""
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
    values = (arguments.get(key) for key in _SUBJECT_KEYS if isinstance(arguments, dict))
    return next((value for value in values if isinstance(value, str)), "")
