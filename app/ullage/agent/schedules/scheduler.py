"""The user's scheduled tasks: adding, listing and changing them, and starting what is due."""

import asyncio
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby

from filelock import BaseFileLock

from ullage.agent.config_store import ConfigStore
from ullage.agent.conversation import Conversation
from ullage.agent.schedules.reports import RunReport, TaskReport
from ullage.agent.schedules.runs import ConversationSource, RunExecutor, require_folder
from ullage.agent.schedules.times import CORRECTION_S, due_at, times_after
from ullage.domain.errors import SetupError, UllageError
from ullage.domain.modes import Mode
from ullage.domain.schedules import ScheduledTask, TaskDefinition, TaskRun
from ullage.domain.text import fix_surrogates, one_line
from ullage.store import ledger, schedules
from ullage.store.database import Database
from ullage.store.schedules import Claim
from ullage.usage.spend import Spend
from ullage_daemon.protocol.git import ListBranches, ReadHead

MAX_TASKS = 100
MAX_PROMPT_CHARS = 100_000
LISTED_RUNS = 30


class Scheduler:
    """Only front ends call this. No tool does, so a model can't create or change a task."""

    def __init__(
        self, agent: ConversationSource, database: Database, config_store: ConfigStore
    ) -> None:
        self.change_stamp = database.path.with_name("schedules-changed")
        """Every process rewrites this file when a task or a run changes, for a window to watch."""
        self._agent, self._database, self._config_store = agent, database, config_store
        self._executor = RunExecutor(agent, database, self._announce)
        self._under_way: set[asyncio.Task[list[int]]] = set()

    @property
    def conversations(self) -> list[Conversation]:
        """The conversations of the runs that are under way in this process."""
        return list(self._executor.conversations.values())

    async def save(self, definition: TaskDefinition, task_id: str | None = None) -> ScheduledTask:
        """Add a task, or change the one with this id. Raise `SetupError` if it could not run.

        A folder that is not a git repository has no worktrees, so its runs work in it directly.
        """
        if task_id:
            await self.task(task_id)
        elif len(await schedules.tasks(self._database)) >= MAX_TASKS:
            raise SetupError("bad_task", f"There can be {MAX_TASKS} tasks at most. Remove one.")
        _validate(definition)
        await self._require_config()
        await require_folder(definition.folder)
        settled = {
            "prompt": fix_surrogates(definition.prompt).strip(),
            "model": await self._usable_model(definition),
            "worktree": definition.worktree and await self._can_have_worktrees(definition.folder),
        }
        task_id, now_s = task_id or secrets.token_hex(4), time.time()
        # A single time may have passed while the task was being written, and is still owed its run.
        since_s = min(now_s, (definition.schedule.at_s or now_s + 1) - 1)
        await schedules.save(
            self._database, task_id, definition.model_copy(update=settled), since_s
        )
        self._announce()
        return await self.task(task_id)

    async def task(self, task_id: str) -> ScheduledTask:
        for task in await schedules.tasks(self._database):
            if task.id == one_line(task_id).lower():
                return task
        raise SetupError(
            "no_such_task", f"There is no task {task_id!r}. `ullage schedule list` lists them."
        )

    async def tasks(self) -> list[TaskReport]:
        running = await schedules.running(self._database)
        tasks = await schedules.tasks(self._database)
        return [TaskReport(task, _next_run_s(task), task.id in running) for task in tasks]

    async def runs(self) -> list[RunReport]:
        """The latest runs of all tasks, newest first."""
        return await self._reports(await schedules.latest_runs(self._database, LISTED_RUNS))

    async def set_paused(self, task_id: str, is_paused: bool) -> None:
        task = await self.task(task_id)
        if is_paused:
            await schedules.pause(self._database, task.id)
        else:
            await schedules.resume(self._database, task.id, time.time())
        self._announce()

    async def remove(self, task_id: str) -> None:
        """Remove a task, and stop its run if this process has that. Its conversations stay."""
        task = await self.task(task_id)
        await schedules.remove(self._database, task.id)
        if conversation := self._executor.conversations.get(task.id):
            conversation.stop()
        self._announce()

    async def tick(self, *, attended: bool) -> list[RunReport]:
        """Run what is due, side by side, and return when all of that has ended.

        The result includes any earlier run that was found to have been interrupted.
        """
        await self._require_config()
        now_s = time.time()
        claims = await schedules.claim_due(
            self._database, now_s, lambda task, since_s: due_at(task.schedule, since_s, now_s)
        )
        return await self._carry_out(claims, attended=attended)

    async def run_now(self, task_id: str, *, attended: bool) -> list[RunReport]:
        """Run a task outside its schedule, even if it is paused."""
        await self._require_config()
        task = await self.task(task_id)
        if task.definition is None:
            raise SetupError("bad_task", f"That task can't run. {task.pause_reason}")
        if claims := await schedules.claim_now(self._database, task.id, time.time()):
            return await self._carry_out(claims, attended=attended)
        raise UllageError("task_running", "That task is running already. Wait for it to end.")

    async def close(self) -> None:
        for work in self._under_way:
            work.cancel()
        await asyncio.gather(*self._under_way, return_exceptions=True)

    async def _carry_out(self, claims: Sequence[Claim], *, attended: bool) -> list[RunReport]:
        if not claims:
            return []
        self._announce()
        started = []
        for lock, own in groupby(claims, lambda claim: claim.lock):
            work = asyncio.create_task(self._carry_out_in_order(list(own), attended=attended))
            work.add_done_callback(partial(self._finish, lock))
            self._under_way.add(work)
            started.append(work)
        await asyncio.wait(started)  # If the caller is cancelled, `close` ends the runs.
        ids = [run_id for work in started for run_id in work.result()]
        return await self._reports(await schedules.runs_with_ids(self._database, ids))

    async def _carry_out_in_order(self, claims: Sequence[Claim], *, attended: bool) -> list[int]:
        for claim in claims:
            await self._executor.carry_out(claim, attended=attended)
        return [claim.run.id for claim in claims]

    def _finish(self, lock: BaseFileLock, work: asyncio.Task[list[int]]) -> None:
        lock.release()
        self._under_way.discard(work)
        self._announce()

    async def _require_config(self) -> None:
        """With a mistake in config.toml the budgets may be unknown, so what is due has to wait."""
        if self._config_store.config_error and self._config_store.config_has_changed:
            await self._config_store.reload_config()
        if error := self._config_store.config_error:
            raise error

    async def _reports(self, runs: Sequence[TaskRun]) -> list[RunReport]:
        database, reports = self._database, []
        if runs:
            await ledger.settle_orphaned(database)
        tasks = {task.id: task for task in await schedules.tasks(database)}
        for run in (run for run in runs if run.task_id in tasks):
            sums = await ledger.sums_of(database, run.conversation_id or "")
            last_reply = await schedules.last_reply(database, run.conversation_id or "")
            reports.append(RunReport(run, tasks[run.task_id], Spend(*sums or ()), last_reply))
        return reports

    async def _usable_model(self, definition: TaskDefinition) -> str:
        """Return the model's id, which is stored so that a new default can't change the task."""
        model = (await self._config_store.open(definition.model)).model
        if definition.stop_conditions.max_cost:
            await model.look_up_price()
            if model.price_at(0) is None:
                await model.prepare()  # Its server's list may have a price.
            if model.price_at(0) is None:
                raise SetupError(
                    "no_price",
                    f"{model.name} has no known price, so a limit in dollars could not hold it. "
                    "Give the limit in tokens, or set the model's price.",
                )
        return model.id

    async def _can_have_worktrees(self, folder: str) -> bool:
        async with self._agent.borrow_project(folder) as project:
            await project.connect()
            try:
                head = await project.executor.call(ReadHead())
            except UllageError:
                return False
            if head.branch and not await project.executor.call(ListBranches()):
                raise SetupError(
                    "bad_task",
                    "A worktree starts from a commit, and this repository has none yet. "
                    "Commit first, or let the task work in the folder itself.",
                )
        return True

    def _announce(self) -> None:
        with suppress(OSError):  # A window also looks at its tasks every minute.
            self.change_stamp.write_text(secrets.token_hex(4))


def _validate(definition: TaskDefinition) -> None:
    conditions = definition.stop_conditions
    if not definition.prompt.strip():
        raise SetupError("bad_task", "Write a prompt: what the agent is to do at each run.")
    if len(definition.prompt) > MAX_PROMPT_CHARS:
        message = f"A task's prompt can have {MAX_PROMPT_CHARS:,} characters at most. Shorten it."
        raise SetupError("bad_task", message)
    if not (conditions.max_cost or conditions.max_tokens):
        raise SetupError("bad_task", "Give a limit for each run, in dollars or in tokens.")
    if conditions.check and definition.mode is Mode.PLAN:
        raise SetupError("bad_task", "Plan mode runs no commands, so it can't have a check.")
    if definition.mode is Mode.FULL:
        raise SetupError("bad_task", "A task runs in the sandbox, so it can't have full access.")


def _next_run_s(task: ScheduledTask) -> float | None:
    if task.definition is None or task.pause_reason is not None:
        return None
    now_s = time.time()
    since_s = now_s if task.checked_at_s - now_s > CORRECTION_S else task.checked_at_s
    try:
        return next(times_after(task.definition.schedule, since_s), None)
    except SetupError:  # The next tick pauses the task, and says why.
        return None
