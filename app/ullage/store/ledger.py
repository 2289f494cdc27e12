"""The spend ledger: a row for each request, its running totals, and what is reserved."""

import sqlite3
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from ullage.domain.events import Usage
from ullage.store.database import Database
from ullage_daemon.protocol.records import record

T = TypeVar("T")

# Every time zone's midnight falls on a quarter of an hour.
QUARTER_S = 900

# Spend that lies ahead of the clock counts as of when that was first seen. So setting the clock
# back frees nothing, and what was recorded under a clock that ran ahead still expires.
_QUARTERS_SINCE = """SELECT coalesce(seen_in, quarter) AS counts_in, tokens, cost
    FROM spend_by_quarter LEFT JOIN future_quarters USING (quarter)
    WHERE quarter >= ?1 AND counts_in >= ?1"""
_FAMILY = "conversation IN (SELECT ?1 UNION SELECT id FROM conversations WHERE parent = ?1)"

_SUMS = """sum(requests), sum(input), sum(cached_input), sum(output), total(cost), sum(unpriced),
    sum(estimated), sum(folded_tokens), sum(in_plan)"""

Sum = tuple[int, float]
"""Tokens that count against a budget, and dollars."""


class PeriodStarts(NamedTuple):
    day_s: float
    week_s: float
    now_s: float


class SpendOrigin(NamedTuple):
    """When and for what a request was made."""

    at_s: float
    conversation: str
    turn: int
    workspace: str


@record
class LedgerTotals:
    day: Sum
    week: Sum
    in_flight: Sum
    """What is reserved for unfinished requests. It is in none of the other sums."""
    conversation: Sum
    """What one conversation and its sub-agents have used, if that was asked for."""


@record
class Reservation:
    origin: SpendOrigin
    amount: Sum
    usage: Usage
    """The usage to record if the process dies. It holds the reservation's id."""
    is_exact: bool = False
    """Whether the amount is the request's real price, and so counts as spent from the start."""


def enter(connection: sqlite3.Connection, origin: SpendOrigin, usage: Usage) -> None:
    """Enter a request in place of its reservation. Triggers keep the totals."""
    connection.execute(
        """INSERT INTO spend VALUES (:at_s, :conversation, :turn, :workspace, :model, :purpose,
        :fresh_input, :cache_read, :cache_write, :output, :reasoning, :estimated, :cost,
        :folded_tokens, :in_plan)""",
        {**origin._asdict(), **dict(usage), **dict(usage.counts), "estimated": usage.is_estimated},
    )
    connection.execute("DELETE FROM reservations WHERE id = ?", (usage.reservation,))


async def totals(database: Database, since: PeriodStarts) -> LedgerTotals:
    return await reserve(database, since, lambda totals: (totals, None))


async def reserve(
    database: Database,
    since: PeriodStarts,
    decide: Callable[[LedgerTotals], tuple[T, Reservation | None]],
    conversation: str | None = None,
) -> T:
    """Decide and reserve in one transaction, so that no two processes spend the same money."""

    def work(connection: sqlite3.Connection) -> T:
        _settle_orphaned(database, connection)
        decision, reservation = decide(_totals(connection, since, conversation))
        if reservation:
            _hold(database, connection, reservation)
        return decision

    return await database.run(work)


async def hold(database: Database, reservation: Reservation) -> None:
    """Reserve without checking a budget, so that a crash still leaves a record."""
    await database.run(lambda connection: _hold(database, connection, reservation))


def settle(database: Database, usage: Usage, amount: Sum) -> None:
    """Lower a reservation to what was used, for as long as its event waits to be stored."""
    database.run_unawaited(
        lambda connection: connection.execute(
            "UPDATE reservations SET tokens = ?, cost = ?, in_flight = 0, usage = ? WHERE id = ?",
            (*amount, usage.model_dump_json(), usage.reservation),
        )
    )


def release(database: Database, reservation: str) -> None:
    database.run_unawaited(
        lambda connection: connection.execute(
            "DELETE FROM reservations WHERE id = ?", (reservation,)
        )
    )


async def settle_orphaned(database: Database) -> None:
    """Record the requests of processes that died before they could."""
    await database.run(lambda connection: _settle_orphaned(database, connection))


async def quarters(database: Database, since_s: float) -> list[tuple[float, Sum]]:
    """Each quarter of an hour in which something was spent, by the time at which it ends."""
    rows = await database.select(f"{_QUARTERS_SINCE} ORDER BY counts_in", since_s // QUARTER_S)
    return [((quarter + 1) * QUARTER_S, (tokens, cost)) for quarter, tokens, cost in rows]


async def sums_of(database: Database, conversation: str) -> sqlite3.Row | None:
    """The fields of a `Spend` for a conversation with its sub-agents, if it has made a request."""
    sql = f"SELECT {_SUMS} FROM spend_as_sums WHERE {_FAMILY}"
    [sums] = await database.select(sql, conversation)
    return sums if sums[0] else None


async def sums_by(database: Database, column: str, since_day: str) -> list[sqlite3.Row]:
    """Rows of `column` (`day`, `model` or `project`), followed by the fields of a `Spend`."""
    sql = f"""SELECT {column}, {_SUMS} FROM ({_with_project("spend_by_day")})
        WHERE day >= ? GROUP BY 1 ORDER BY 1"""
    return await database.select(sql, since_day)


async def sums_by_conversation(database: Database, since_day: str) -> list[sqlite3.Row]:
    """Rows of day, project, conversation, title and model, followed by the fields of a `Spend`."""
    return await database.select(
        f"""SELECT day, project, conversation, coalesce(title, ''), model, {_SUMS}
        FROM ({_with_project("spend_as_sums")}) LEFT JOIN conversations ON id = conversation
        WHERE day >= ? GROUP BY day, conversation, model ORDER BY day, min(at_s)""",
        since_day,
    )


def _with_project(table: str) -> str:
    """Select spend with its project, which for a worktree is the folder that it was made from."""
    return f"""SELECT {table}.*, coalesce(project, workspace) AS project
        FROM {table} LEFT JOIN worktrees USING (workspace)"""


def _hold(database: Database, connection: sqlite3.Connection, held: Reservation) -> None:
    connection.execute(
        "INSERT INTO reservations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            held.usage.reservation,
            database.user,
            *held.origin,
            *held.amount,
            not held.is_exact,
            held.usage.model_dump_json(),
        ),
    )


def _settle_orphaned(database: Database, connection: sqlite3.Connection) -> None:
    connection.execute("BEGIN IMMEDIATE")
    others = connection.execute("SELECT * FROM reservations WHERE holder != ?", (database.user,))
    for row in others.fetchall():
        if database.has_exited(row["holder"]):
            origin = SpendOrigin(*(row[name] for name in SpendOrigin._fields))
            enter(connection, origin, Usage.model_validate_json(row["usage"]))


def _totals(
    connection: sqlite3.Connection, since: PeriodStarts, conversation: str | None
) -> LedgerTotals:
    now = (since.now_s // QUARTER_S,)
    connection.execute("DELETE FROM future_quarters WHERE quarter <= ?1 OR seen_in > ?1", now)
    connection.execute(
        "INSERT OR IGNORE INTO future_quarters "
        "SELECT quarter, ?1 FROM spend_by_quarter WHERE quarter > ?1",
        now,
    )
    settled = "SELECT tokens, cost FROM reservations WHERE NOT in_flight"
    spent = f"SELECT tokens, cost FROM ({_QUARTERS_SINCE}) UNION ALL {settled}"
    own = f"""SELECT input - cached_input + output AS tokens, cost FROM spend_as_sums
        WHERE {_FAMILY} UNION ALL {settled} AND {_FAMILY}"""
    return LedgerTotals(
        _sum(connection, spent, (since.day_s // QUARTER_S,)),
        _sum(connection, spent, (since.week_s // QUARTER_S,)),
        _sum(connection, "SELECT tokens, cost FROM reservations WHERE in_flight", ()),
        _sum(connection, own, (conversation,)) if conversation else (0, 0.0),
    )


def _sum(connection: sqlite3.Connection, rows: str, parameters: tuple[object, ...]) -> Sum:
    query = f"SELECT total(tokens), total(cost) FROM ({rows})"
    tokens, cost = connection.execute(query, parameters).fetchone()
    return int(tokens), cost
