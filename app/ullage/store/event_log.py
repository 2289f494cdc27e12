"""One conversation's append-only log, and the replay of the entries that form its context."""

import asyncio
import heapq
import json
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from typing import TypeVar

from ullage.domain.errors import UllageError
from ullage.domain.events import (
    Entry,
    ModelSet,
    ModeSet,
    QueueSet,
    StopConditions,
    TurnEnd,
    TurnStart,
    Usage,
)
from ullage.domain.frozen import Frozen
from ullage.domain.messages import AssistantMessage
from ullage.domain.modes import Mode
from ullage.domain.rewrites import Compaction, CompactionUndone, Instructions, Mark
from ullage.domain.titles import fork_title
from ullage.store import ledger
from ullage.store.database import Database
from ullage.store.rows import COLUMNS, from_row, to_row, type_name
from ullage_daemon.protocol.records import record

E = TypeVar("E", bound=Frozen)

_NO_END = 2**62

# A page is small enough that working through it does not stall the window.
_PAGE_ENTRIES = 100


@record
class EventLog:
    database: Database
    id: str
    workspace: str
    parent: str | None = None
    """For a sub-agent's log, the conversation that it works for, and is deleted with."""

    def append(self, entries: Sequence[Entry], title: str) -> asyncio.Future[None]:
        """Store the entries and their spend, all or none. They replace any partial reply."""

        def write(connection: sqlite3.Connection) -> None:
            if entries[0].seq == 1:
                self._create(connection, title, entries[-1].at_s)
            self._touch(connection, title, entries)
            connection.executemany(
                f"INSERT INTO events (conversation, {COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)",
                [(self.id, *to_row(entry)) for entry in entries],
            )
            # These can change while a reply streams, and that reply goes on.
            if not all(isinstance(e.event, ModeSet | QueueSet | StopConditions) for e in entries):
                connection.execute("DELETE FROM partial_replies WHERE conversation = ?", (self.id,))
            for entry in entries:
                if isinstance(entry.event, Usage) and entry.event.purpose != "delegated":
                    origin = ledger.SpendOrigin(entry.at_s, self.id, entry.turn, self.workspace)
                    ledger.enter(connection, origin, entry.event)

        stored = self.database.run(write)
        if isinstance(entries[-1].event, TurnEnd):
            self.database.run_unawaited(self._index)
        return stored

    async def inherit(self, parent_id: str, through_seq: int, title: str, at_s: float) -> None:
        """Start this log as a copy of another's beginning, with a title made from that one's.

        The spend stays the parent's.
        """

        def write(connection: sqlite3.Connection) -> None:
            taken = {row["title"] for row in connection.execute("SELECT title FROM conversations")}
            self._create(connection, title if self.parent else fork_title(title, taken), at_s)
            connection.execute(
                f"INSERT INTO events (conversation, {COLUMNS}) SELECT ?, {COLUMNS} FROM events "
                "WHERE conversation = ? AND seq <= ?",
                (self.id, parent_id, through_seq),
            )

        await self.database.run(write)

    async def extend_partial_reply(self, text: str, reasoning: str) -> None:
        await self.database.execute(
            "INSERT INTO partial_replies VALUES (?, ?, ?)", self.id, text, reasoning
        )

    async def partial_reply(self) -> AssistantMessage | None:
        """As much of a reply as was stored when its process died."""
        sql = "SELECT text, reasoning FROM partial_replies WHERE conversation = ? ORDER BY rowid"
        rows = await self.database.select(sql, self.id)
        if not rows:
            return None
        text, reasoning = map("".join, zip(*rows, strict=True))
        return AssistantMessage(text=text, reasoning=reasoning, interrupted=True)

    async def after(self, seq: int, limit: int = _PAGE_ENTRIES) -> list[Entry]:
        return await self._entries("seq > ? ORDER BY seq LIMIT ?", seq, limit)

    async def after_even_if_rewound(self, seq: int) -> list[Entry]:
        return await self._entries(
            "seq > ? ORDER BY seq LIMIT ?", seq, _PAGE_ENTRIES, table="events"
        )

    async def of_kinds_or_tool(
        self, kinds: Sequence[type[Frozen]], tool: str, after_seq: int
    ) -> list[Entry]:
        """A page of the entries, rewound or not, that are of these kinds or name this tool."""
        wanted = f"type IN ({', '.join('?' * len(kinds))}) OR instr(body, ?)"
        values = (after_seq, *map(type_name, kinds), f'"name":"{tool}"', _PAGE_ENTRIES)
        clause = f"seq > ? AND ({wanted}) ORDER BY seq LIMIT ?"
        return await self._entries(clause, *values, table="events")

    async def before(self, seq: int | None, limit: int) -> list[Entry]:
        """The last entries before `seq`, or of the whole log, oldest first."""
        clause = "seq < ? ORDER BY seq DESC LIMIT ?"
        newest_first = await self._entries(clause, seq or _NO_END, limit)
        return newest_first[::-1]

    async def latest(
        self, kind: type[E], *, before_seq: int = _NO_END, limit: int = -1
    ) -> list[tuple[Entry, E]]:
        """The entries of one kind, newest first, each with its event."""
        clause = "type = ? AND seq < ? ORDER BY seq DESC LIMIT ?"
        entries = await self._entries(clause, type_name(kind), before_seq, limit)
        return [(entry, entry.event) for entry in entries if isinstance(entry.event, kind)]

    async def between(
        self, kind: type[Frozen], after_seq: int, before_seq: int | None, limit: int
    ) -> list[Entry]:
        """The first entries of one kind that lie between two others, oldest first."""
        clause = "type = ? AND seq > ? AND seq < ? ORDER BY seq LIMIT ?"
        return await self._entries(clause, type_name(kind), after_seq, before_seq or _NO_END, limit)

    async def count(self, kind: type[Frozen], after_seq: int, before_seq: int) -> int:
        sql = (
            "SELECT count(*) FROM standing_events "
            "WHERE conversation = ? AND type = ? AND seq > ? AND seq < ?"
        )
        rows = await self.database.select(sql, self.id, type_name(kind), after_seq, before_seq)
        return int(rows[0][0])

    async def of_kinds(self, *kinds: type[Frozen]) -> list[Entry]:
        """All the entries of these kinds, oldest first.

        Unlike the other ways to read, it includes what was rewound: spend and undos still happened.
        """
        clause = f"type IN ({', '.join('?' * len(kinds))}) ORDER BY +seq"
        return await self._entries(clause, *map(type_name, kinds), table="events")

    async def last_even_if_rewound(self, *kinds: type[E]) -> E | None:
        """The newest event of these kinds. A rewind takes back neither the mode nor the queue."""
        clause = f"type IN ({', '.join('?' * len(kinds))}) ORDER BY +seq DESC LIMIT 1"
        entries = await self._entries(clause, *map(type_name, kinds), table="events")
        return next((entry.event for entry in entries if isinstance(entry.event, kinds)), None)

    async def last_mode(self) -> Mode | None:
        last = await self.last_even_if_rewound(TurnStart, ModeSet)
        return last.mode if isinstance(last, TurnStart | ModeSet) else None

    async def last_model(self) -> ModelSet | None:
        last = await self.last_even_if_rewound(TurnStart, ModelSet)
        if isinstance(last, TurnStart | ModelSet):
            return ModelSet(model=last.model, effort=last.effort)
        return None

    async def title(self) -> str:
        rows = await self.database.select("SELECT title FROM conversations WHERE id = ?", self.id)
        return str(rows[0]["title"])

    async def search(
        self, words: Iterable[str], match: Callable[[Entry], tuple[int, str] | None], limit: int
    ) -> list[str]:
        """Search for any of the words, in any case. `match` scores a record and excerpts it.

        The best come first, and of equals the newest.
        """
        needles = [json.dumps(word.casefold(), ensure_ascii=False)[1:-1] for word in words]

        def holds_any(row: sqlite3.Row) -> bool:
            body = row["body"].casefold()
            return any(needle in body for needle in needles)

        def scan(connection: sqlite3.Connection) -> list[str]:
            sql = f"SELECT {COLUMNS} FROM standing_events WHERE conversation = ? ORDER BY seq DESC"
            rows = connection.execute(sql, (self.id,))
            matches = filter(None, (match(from_row(row)) for row in rows if holds_any(row)))
            return [text for _, text in heapq.nlargest(limit, matches, key=lambda found: found[0])]

        return await self.database.run(scan)

    def _entries(
        self, clause: str, *parameters: object, table: str = "standing_events"
    ) -> asyncio.Future[list[Entry]]:
        sql = f"SELECT {COLUMNS} FROM {table} WHERE conversation = ? AND {clause}"
        return self.database.run(
            lambda connection: list(map(from_row, connection.execute(sql, (self.id, *parameters))))
        )

    def _create(self, connection: sqlite3.Connection, title: str, at_s: float) -> None:
        connection.execute(
            "INSERT OR IGNORE INTO conversations (id, workspace, title, updated_at_s, parent) "
            "VALUES (?, ?, ?, ?, ?)",
            (self.id, self.workspace, title, at_s, self.parent),
        )

    def _touch(self, connection: sqlite3.Connection, title: str, entries: Sequence[Entry]) -> None:
        """Update the conversation's row. An existing title stays, and a new turn unarchives it."""
        goes_on = any(isinstance(entry.event, TurnStart) for entry in entries)
        touched = connection.execute(
            "UPDATE conversations SET updated_at_s = ?, title = iif(title = '', ?, title), "
            "is_archived = is_archived AND NOT ? WHERE id = ?",
            (entries[-1].at_s, title, goes_on, self.id),
        )
        if not touched.rowcount:
            raise UllageError(
                "conversation_deleted",
                "This conversation has been deleted, so nothing can be added. Start a new one.",
            )

    def _index(self, connection: sqlite3.Connection) -> None:
        from ullage.store.search import index_some  # The first request need not wait for it.

        index_some(connection, self.id)


async def logs_with_folds(database: Database, since_s: float) -> list[tuple[EventLog, float]]:
    """The logs that hold a fold and have changed since then, each with the time of that change."""
    rows = await database.select(
        """SELECT id, workspace, updated_at_s FROM conversations WHERE updated_at_s >= ? AND EXISTS
        (SELECT 1 FROM events WHERE conversation = conversations.id AND type = 'fold')""",
        since_s,
    )
    return [(EventLog(database, row["id"], row["workspace"]), row["updated_at_s"]) for row in rows]


async def entries_in_context(log: EventLog) -> AsyncIterator[Entry]:
    """Yield entries in order, without undone compactions or what the active one replaced."""
    undone = await _undone(log)
    active = await active_compaction(log)
    # A fork that kept its parent's prefix needs events from both sides of the summarised span.
    seq = active[1].span.through_seq if active and not active[1].span.after_seq else 0
    still_binding = [
        *await log.latest(Instructions, before_seq=seq + 1, limit=1),
        *await log.latest(TurnStart, before_seq=seq + 1, limit=1),
        *await log.latest(Mark, before_seq=seq + 1),
    ]
    for entry in sorted((entry for entry, _ in still_binding), key=lambda entry: entry.seq):
        yield entry
    while entries := await log.after(seq):
        for entry in entries:
            if entry.seq not in undone:
                yield entry
        seq = entries[-1].seq


async def active_compaction(log: EventLog) -> tuple[Entry, Compaction] | None:
    """The latest compaction that has not been undone."""
    undone = await _undone(log)
    latest = await log.latest(Compaction, limit=len(undone) + 1)
    return next((found for found in latest if found[0].seq not in undone), None)


async def _undone(log: EventLog) -> set[int]:
    return {undo.target_seq for _, undo in await log.latest(CompactionUndone)}
