"""What the database holds across conversations: their list, prompts, rules and calibrations."""

import sqlite3
from collections.abc import Iterable
from typing import Literal

from ullage.domain.conversations import ConversationRow
from ullage.store.database import Database

_ROWS = """SELECT id, workspace, title, updated_at_s, coalesce(project, workspace), is_archived,
    is_unread, parent, is_pinned, is_fork, unfinished
    FROM conversations LEFT JOIN worktrees USING (workspace)"""
# A conversation with no message may be stored only for what a drafted commit message cost. It is
# worth listing if it has a worktree, or a revert that the user may want to bring back.
_HOLDS_WORK = """(title != '' OR project IS NOT NULL OR EXISTS (SELECT 1 FROM events
    WHERE conversation = id AND type IN ('user_message', 'reverted')))"""
_IS_ONLY_A_RUN = """(id IN (SELECT conversation FROM task_runs WHERE conversation IS NOT NULL)
    AND NOT EXISTS (SELECT 1 FROM events WHERE conversation = id AND turn > 1))"""
_PROJECT_COLUMNS = (
    ("conversations", "workspace"),
    ("permission_rules", "workspace"),
    ("worktrees", "project"),
)
_BODY = "iif(json_valid(body), body, '{}')"
MOST_PROMPTS = 200

# A conversation's latest prompts are all that can be among the project's latest.
_LATEST_PROMPTS = """
    SELECT CASE WHEN json_valid(body) THEN json_extract(body, '$.text') END FROM events
    WHERE rowid IN (
        SELECT events.rowid
        FROM (
            SELECT id FROM conversations LEFT JOIN worktrees USING (workspace)
            WHERE coalesce(project, workspace) = ?1 AND parent IS NULL
            ORDER BY updated_at_s DESC LIMIT ?2
        ) AS recent
        CROSS JOIN events ON events.rowid IN (
            SELECT rowid FROM events WHERE conversation = recent.id AND type = 'user_message'
            ORDER BY seq DESC LIMIT ?2
        )
        ORDER BY at_s DESC LIMIT ?2
    )
    ORDER BY at_s DESC, seq DESC
"""


async def conversations(
    database: Database, *, with_archived: bool = False
) -> list[ConversationRow]:
    """List conversations, newest first, without those of sub-agents."""
    clause = f"parent IS NULL AND is_archived <= ? AND {_HOLDS_WORK} ORDER BY updated_at_s DESC"
    return await _rows(database, clause, with_archived)


async def to_continue(database: Database, workspace: str | None) -> ConversationRow | None:
    """The latest conversation. A scheduled run that the user has not gone on with comes last."""
    clause = f"""parent IS NULL AND NOT is_archived AND workspace = coalesce(?, workspace)
        AND {_HOLDS_WORK} ORDER BY {_IS_ONLY_A_RUN}, updated_at_s DESC LIMIT 1"""
    return next(iter(await _rows(database, clause, workspace)), None)


async def conversation(database: Database, conversation_id: str) -> ConversationRow | None:
    return next(iter(await _rows(database, "id = ?", conversation_id)), None)


async def set_field(
    database: Database,
    conversation_id: str,
    field: Literal["title", "is_archived", "is_unread", "is_pinned"],
    value: str | bool,
) -> None:
    await database.execute(
        f"UPDATE conversations SET {field} = ? WHERE id = ?", value, conversation_id
    )


async def delete(database: Database, conversation_id: str) -> list[str]:
    """Delete a conversation and its sub-agents' conversations, and return their ids."""
    family = await _rows(database, "? IN (id, parent)", conversation_id)
    await database.execute("DELETE FROM conversations WHERE id = ?", conversation_id)
    return [row.id for row in family]


async def add_worktree(database: Database, workspace: str, project: str) -> None:
    """Have the conversations in a git worktree listed under the project that it was made from."""
    await database.execute("INSERT OR REPLACE INTO worktrees VALUES (?, ?)", workspace, project)


async def move_conversations(database: Database, old: str, new: str) -> None:
    await database.execute("UPDATE conversations SET workspace = ? WHERE workspace = ?", new, old)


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


async def move_project(database: Database, old: str, new: str) -> None:
    """Give a moved folder its conversations, worktrees and permissions. Spend stays as it was."""

    def move(connection: sqlite3.Connection) -> None:
        for table, column in _PROJECT_COLUMNS:
            statement = f"UPDATE OR REPLACE {table} SET {column} = ? WHERE {column} = ?"
            connection.execute(statement, (new, old))

    await database.run(move)


async def undoable_by(database: Database, conversation_id: str) -> set[str]:
    """The ids of this conversation and its fork parents, or none if it changed no file."""
    own = f"SELECT json_extract({_BODY}, ?) FROM events WHERE conversation = ? AND type = ?"
    ends = await database.select(own, "$.changed_files", conversation_id, "turn_end")
    forks = await database.select(own, "$.parent", conversation_id, "forked")
    starts = await database.select(own, "$.model", conversation_id, "turn_start")
    # A turn that never ended may have changed some.
    if len(starts) <= len(ends) and not any(changed for (changed,) in ends):
        return set()
    return {conversation_id, *(parent for (parent,) in forks if parent)}


async def referenced_ids(database: Database) -> set[str]:
    """The ids of all conversations, and of those, deleted or not, that any was forked from."""
    rows = await database.select(
        f"""SELECT id FROM conversations UNION SELECT json_extract({_BODY}, '$.parent')
        FROM conversations CROSS JOIN events ON conversation = id AND type = 'forked'"""
    )
    return {conversation_id for (conversation_id,) in rows}


async def recent_prompts(database: Database, workspace: str) -> list[str]:
    """The project's prompts, newest first and without repeats or prompts to sub-agents."""
    rows = await database.select(
        _LATEST_PROMPTS, await project_of(database, workspace), MOST_PROMPTS
    )
    return list(dict.fromkeys(text for (text,) in rows if text and text.strip()))


async def _rows(database: Database, clause: str, parameter: object) -> list[ConversationRow]:
    sql = f"{_ROWS} WHERE {clause}"
    return await database.run(
        lambda connection: list(map(ConversationRow._make, connection.execute(sql, (parameter,))))
    )
