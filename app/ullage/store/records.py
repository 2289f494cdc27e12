"""What the database holds across conversations: their list, permission rules and calibrations."""

import sqlite3
from collections.abc import Iterable
from typing import Literal

from ullage.domain.conversations import ConversationRow
from ullage.store.database import Database

_ROWS = """SELECT id, workspace, title, updated_at_s, coalesce(project, workspace), is_archived,
    is_unread, parent FROM conversations LEFT JOIN worktrees USING (workspace)"""
_PROJECT_COLUMNS = (
    ("conversations", "workspace"),
    ("permission_rules", "workspace"),
    ("worktrees", "project"),
)


async def conversations(
    database: Database, *, with_archived: bool = False
) -> list[ConversationRow]:
    """Newest first, and without those of sub-agents."""
    clause = "parent IS NULL AND is_archived <= ? ORDER BY updated_at_s DESC"
    return await _rows(database, clause, with_archived)


async def conversation(database: Database, conversation_id: str) -> ConversationRow | None:
    return next(iter(await _rows(database, "id = ?", conversation_id)), None)


async def set_field(
    database: Database,
    conversation_id: str,
    field: Literal["title", "is_archived", "is_unread"],
    value: str | bool,
) -> None:
    await database.execute(
        f"UPDATE conversations SET {field} = ? WHERE id = ?", value, conversation_id
    )


async def delete(database: Database, conversation_id: str) -> list[str]:
    """Return the ids that are gone: its own, and its sub-agents'."""
    family = await _rows(database, "? IN (id, parent)", conversation_id)
    await database.execute("DELETE FROM conversations WHERE id = ?", conversation_id)
    return [row.id for row in family]


async def add_worktree(database: Database, workspace: str, project: str) -> None:
    """Have the conversations in a git worktree listed under the project that it was made from."""
    await database.execute("INSERT OR REPLACE INTO worktrees VALUES (?, ?)", workspace, project)


async def project_of(database: Database, workspace: str) -> str:
    rows = await database.select("SELECT project FROM worktrees WHERE workspace = ?", workspace)
    return str(rows[0]["project"]) if rows else workspace


async def permission_rules(database: Database, workspace: str) -> list[str]:
    rows = await database.select("SELECT rule FROM permission_rules WHERE workspace = ?", workspace)
    return [row["rule"] for row in rows]


async def add_permission_rules(database: Database, workspace: str, rules: Iterable[str]) -> None:
    for rule in rules:
        await database.execute(
            "INSERT OR IGNORE INTO permission_rules VALUES (?, ?)", workspace, rule
        )


async def remove_permission_rule(database: Database, workspace: str, rule: str) -> None:
    await database.execute(
        "DELETE FROM permission_rules WHERE workspace = ? AND rule = ?", workspace, rule
    )


async def clear_permission_rules(database: Database, workspace: str) -> None:
    await database.execute("DELETE FROM permission_rules WHERE workspace = ?", workspace)


async def calibration(database: Database, model: str) -> str | None:
    rows = await database.select("SELECT state FROM calibrations WHERE model = ?", model)
    return rows[0]["state"] if rows else None


async def save_calibration(database: Database, model: str, state: str) -> None:
    await database.execute("INSERT OR REPLACE INTO calibrations VALUES (?, ?)", model, state)


async def _rows(database: Database, clause: str, parameter: object) -> list[ConversationRow]:
    sql = f"{_ROWS} WHERE {clause}"
    return await database.run(
        lambda connection: list(map(ConversationRow._make, connection.execute(sql, (parameter,))))
    )


async def move_project(database: Database, old: str, new: str) -> None:
    """Give a moved folder its conversations, worktrees and permissions. Spend stays as it was."""

    def move(connection: sqlite3.Connection) -> None:
        for table, column in _PROJECT_COLUMNS:
            statement = f"UPDATE OR REPLACE {table} SET {column} = ? WHERE {column} = ?"
            connection.execute(statement, (new, old))

    await database.run(move)
