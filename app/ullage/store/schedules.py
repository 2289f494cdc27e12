"""Scheduled tasks and their runs.

A run is claimed in one transaction, under a file lock for its task that lasts until it is tidied.
So two processes can't both start it, and an open run whose lock is free was interrupted.
"""

import sqlite3
from collections.abc import Callable, Sequence
from typing import NamedTuple

from filelock import BaseFileLock
from pydantic import ValidationError

from ullage.domain.errors import UllageError
from ullage.domain.schedules import (
    FAILURES_BEFORE_PAUSE,
    RunOutcome,
    ScheduledTask,
    TaskDefinition,
    TaskRun,
)
from ullage.store.database import Database

INTERRUPTED = "Ullage was closed or killed during this run. It is not started again."

_RUNS = """SELECT id, task, due_s, started_at_s, conversation, worktree, outcome, message,
    changed_files, is_tidied FROM task_runs"""
_UNREADABLE = "Its stored form can't be read. Remove it, and add it again."


class Due(NamedTuple):
    """Whether a task has a run due, and the time up to which that has been checked."""

    run_s: float | None
    """The scheduled time for which a run is owed, if one is."""
    checked_at_s: float


class Claim(NamedTuple):
    """The right to carry out a run or, if it has an outcome already, to tidy it."""

    run: TaskRun
    definition: TaskDefinition | None
    lock: BaseFileLock


async def tasks(database: Database) -> list[ScheduledTask]:
    return await database.run(_tasks)


async def save(database: Database, task_id: str, definition: TaskDefinition, now_s: float) -> None:
    """Add a task or change one. A new schedule starts from `now_s`, and owes no earlier run."""
    await database.execute(
        """INSERT INTO tasks (id, definition, checked_at_s) VALUES (?1, ?2, ?3)
        ON CONFLICT (id) DO UPDATE SET definition = ?2, failures = 0, checked_at_s = iif(
            json_extract(definition, '$.schedule') = json_extract(?2, '$.schedule'),
            checked_at_s, ?3
        )""",
        *(task_id, definition.model_dump_json(), now_s),
    )


async def pause(database: Database, task_id: str) -> None:
    await database.run(lambda connection: _pause(connection, task_id, ""))


async def resume(database: Database, task_id: str, now_s: float) -> None:
    """Resume a task. The times that passed during the pause get no run."""
    await database.execute(
        """UPDATE tasks SET pause_reason = NULL, failures = 0, checked_at_s = max(checked_at_s, ?)
        WHERE id = ? AND pause_reason IS NOT NULL""",
        *(now_s, task_id),
    )


async def remove(database: Database, task_id: str) -> None:
    await database.execute("DELETE FROM tasks WHERE id = ?", task_id)


async def claim_due(
    database: Database, now_s: float, decide: Callable[[TaskDefinition, float], Due]
) -> list[Claim]:
    """Claim each run that is due, and each interrupted one that is still to be tidied.

    `decide` takes a task and when it was last checked. If it raises, that task is paused.
    """

    def due_run(connection: sqlite3.Connection, task: ScheduledTask) -> TaskRun | None:
        if task.definition is None or task.pause_reason is not None:
            return None
        try:
            due = decide(task.definition, task.checked_at_s)
        except UllageError as error:
            run = _start(connection, task.id, None, now_s)
            assert run
            _pause(connection, task.id, error.message)
            return _end(connection, run, RunOutcome.FAILED, error.message)
        if due.checked_at_s != task.checked_at_s:
            sql = "UPDATE tasks SET checked_at_s = ? WHERE id = ?"
            connection.execute(sql, (due.checked_at_s, task.id))
        return None if due.run_s is None else _start(connection, task.id, due.run_s, now_s)

    return await _claim(database, None, due_run)


async def claim_now(database: Database, task_id: str, now_s: float) -> list[Claim]:
    """Claim a run outside the schedule, unless one of that task is under way."""
    return await _claim(
        database, task_id, lambda connection, _: _start(connection, task_id, None, now_s)
    )


async def note_start(
    database: Database, run: TaskRun, conversation_id: str, worktree: str | None
) -> TaskRun:
    sql = "UPDATE task_runs SET conversation = ?, worktree = ? WHERE id = ?"
    await database.execute(sql, conversation_id, worktree, run.id)
    return run._replace(conversation_id=conversation_id, worktree=worktree)


async def end(database: Database, run: TaskRun, outcome: RunOutcome, message: str) -> TaskRun:
    return await database.run(lambda connection: _end(connection, run, outcome, message))


async def note_tidied(database: Database, run: TaskRun) -> None:
    await database.execute(
        "UPDATE task_runs SET is_tidied = 1, worktree = ?, changed_files = ? WHERE id = ?",
        *(run.worktree, run.changed_files, run.id),
    )


async def running(database: Database) -> set[str]:
    """The ids of the tasks with a run under way. One whose process died is marked as such."""

    def work(connection: sqlite3.Connection) -> set[str]:
        connection.execute("BEGIN IMMEDIATE")
        sql = "SELECT task FROM task_runs WHERE NOT is_tidied AND outcome IS NULL"
        task_ids = {task_id for (task_id,) in connection.execute(sql)}
        for task_id in list(task_ids):
            if lock := database.try_lock(_lock_name(task_id)):
                lock.release()  # No one can claim the task while this transaction lasts.
                _abandoned(connection, task_id)
                task_ids.remove(task_id)
        return task_ids

    return await database.run(work)


async def latest_runs(database: Database, limit: int) -> list[TaskRun]:
    """The last `limit` runs, and each task's last, which a more frequent task must not hide."""
    await running(database)
    clause = """WHERE id IN (
        SELECT id FROM (SELECT id FROM task_runs ORDER BY id DESC LIMIT ?)
        UNION SELECT max(id) FROM task_runs GROUP BY task
    ) ORDER BY id DESC"""
    return await database.run(lambda connection: _select(connection, clause, limit))


async def runs_with_ids(database: Database, ids: Sequence[int]) -> list[TaskRun]:
    clause = f"WHERE id IN ({', '.join('?' * len(ids))}) ORDER BY id"
    return await database.run(lambda connection: _select(connection, clause, *ids))


async def last_reply(database: Database, conversation_id: str) -> str | None:
    """The start of a conversation's last reply, or None if it is not stored."""
    rows = await database.select(
        """SELECT (
            SELECT iif(json_valid(body), substr(json_extract(body, '$.text'), 1, 1000), '')
            FROM events WHERE conversation = ?1 AND type = 'assistant_message'
            ORDER BY seq DESC LIMIT 1
        ) FROM conversations WHERE id = ?1""",
        conversation_id,
    )
    return (rows[0][0] or "") if rows else None


async def _claim(
    database: Database,
    task_id: str | None,
    new_run: Callable[[sqlite3.Connection, ScheduledTask], TaskRun | None],
) -> list[Claim]:
    claims: list[Claim] = []
    locks: list[BaseFileLock] = []

    def work(connection: sqlite3.Connection) -> None:
        connection.execute("BEGIN IMMEDIATE")
        for task in _tasks(connection):
            if task_id in (None, task.id) and (lock := database.try_lock(_lock_name(task.id))):
                locks.append(lock)
                found = [*_abandoned(connection, task.id), new_run(connection, task)]
                claims.extend(Claim(run, task.definition, lock) for run in found if run)
                if not any(found):  # Another process may look as soon as this transaction ends.
                    locks.pop().release()

    def release_all(_: sqlite3.Connection) -> None:
        for lock in locks:
            lock.release()

    try:
        await database.run(work)
    except BaseException:
        # This is queued behind the work, which goes on even if the wait for it was cancelled.
        database.run_unawaited(release_all)
        raise
    return claims


def _lock_name(task_id: str) -> str:
    return f"task-{task_id}"


def _tasks(connection: sqlite3.Connection) -> list[ScheduledTask]:
    return list(map(_task, connection.execute("SELECT * FROM tasks ORDER BY rowid")))


def _task(row: sqlite3.Row) -> ScheduledTask:
    try:
        definition = TaskDefinition.model_validate_json(row["definition"])
    except ValidationError:
        return ScheduledTask(row["id"], None, row["checked_at_s"], _UNREADABLE)
    return ScheduledTask(row["id"], definition, row["checked_at_s"], row["pause_reason"])


def _select(connection: sqlite3.Connection, clause: str, *parameters: object) -> list[TaskRun]:
    found = map(TaskRun._make, connection.execute(f"{_RUNS} {clause}", parameters))
    return [run._replace(outcome=run.outcome and RunOutcome(run.outcome)) for run in found]


def _abandoned(connection: sqlite3.Connection, task_id: str) -> list[TaskRun]:
    """End and return the runs that were left untidied. No process may be running the task."""
    return [
        run if run.outcome else _end(connection, run, RunOutcome.INTERRUPTED, INTERRUPTED)
        for run in _select(connection, "WHERE task = ? AND NOT is_tidied", task_id)
    ]


def _start(
    connection: sqlite3.Connection, task_id: str, due_s: float | None, now_s: float
) -> TaskRun | None:
    """Return None if that time has had its run, as it may have after the clock was set back."""
    added = connection.execute(
        "INSERT OR IGNORE INTO task_runs (task, due_s, started_at_s) VALUES (?, ?, ?)",
        (task_id, due_s, now_s),
    )
    return _select(connection, "WHERE id = ?", added.lastrowid)[0] if added.rowcount else None


def _end(
    connection: sqlite3.Connection, run: TaskRun, outcome: RunOutcome, message: str
) -> TaskRun:
    sql = "UPDATE task_runs SET outcome = ?, message = ? WHERE id = ?"
    connection.execute(sql, (outcome, message, run.id))
    if outcome is RunOutcome.COMPLETED:
        connection.execute("UPDATE tasks SET failures = 0 WHERE id = ?", (run.task_id,))
    elif outcome.is_failure:
        connection.execute("UPDATE tasks SET failures = failures + 1 WHERE id = ?", (run.task_id,))
        sql = "SELECT 1 FROM tasks WHERE id = ? AND failures >= ?"
        if connection.execute(sql, (run.task_id, FAILURES_BEFORE_PAUSE)).fetchone():
            _pause(connection, run.task_id, f"{FAILURES_BEFORE_PAUSE} runs in a row failed.")
    return run._replace(outcome=outcome, message=message)


def _pause(connection: sqlite3.Connection, task_id: str, reason: str) -> None:
    sql = "UPDATE tasks SET pause_reason = coalesce(pause_reason, ?) WHERE id = ?"
    connection.execute(sql, (reason, task_id))
