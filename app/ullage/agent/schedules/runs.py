"""Carries out one claimed run as an ordinary conversation, and tidies up after it."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from typing import Protocol

from ullage.agent.conversation import Conversation
from ullage.agent.project import Project, is_gone
from ullage.domain.errors import SetupError, UllageError
from ullage.domain.events import Checked, Entry, Event, Failure, Outcome, Paused, TurnEnd
from ullage.domain.live import Update
from ullage.domain.options import ConversationSpec
from ullage.domain.schedules import RunOutcome, TaskDefinition, TaskRun
from ullage.store import records, schedules
from ullage.store.database import Database
from ullage.store.schedules import Claim
from ullage.usage.labels import limit_label

_OWN_FAULT = "Ullage hit a fault of its own, which is in its log."


class ConversationSource(Protocol):
    """What scheduled work needs of the `Agent`."""

    async def open(self, spec: ConversationSpec) -> Conversation: ...

    def release(self, conversation: Conversation) -> None: ...

    def borrow_project(self, location: str) -> AbstractAsyncContextManager[Project]: ...

    async def drop_worktree(self, location: str, conversation_id: str) -> bool: ...


class RunExecutor:
    def __init__(
        self, agent: ConversationSource, database: Database, on_start: Callable[[], None]
    ) -> None:
        self.conversations: dict[str, Conversation] = {}
        """The conversation of each task that is running here, by the task's id."""
        self._agent, self._database, self._on_start = agent, database, on_start
        # Git can't add and remove several worktrees of one repository at once.
        self._worktree_lock = asyncio.Lock()

    async def carry_out(self, claim: Claim, *, attended: bool) -> None:
        """Run and tidy a claim. If cancelled, it is left as interrupted for a later tick."""
        run = claim.run
        try:
            if run.outcome is None:
                run = await self._run(run, claim.definition, attended=attended)
            with suppress(UllageError):  # A project that can't be reached keeps what it has.
                run = await self._tidy(run)
            await schedules.note_tidied(self._database, run)
        finally:
            if conversation := self.conversations.pop(run.task_id, None):
                self._agent.release(conversation)

    async def _run(
        self, run: TaskRun, definition: TaskDefinition | None, *, attended: bool
    ) -> TaskRun:
        conversation = None
        try:
            assert definition, "a task that can't be read is never started"
            conversation = await self._open(definition, attended=attended)
            self.conversations[run.task_id] = conversation
            worktree = conversation.workspace if definition.worktree else None
            run = await schedules.note_start(self._database, run, conversation.id, worktree)
            self._on_start()
            outcome, message = _ending(await _converse(conversation, definition.prompt), definition)
        except asyncio.CancelledError:
            if conversation:
                await conversation.close()
            await schedules.end(self._database, run, RunOutcome.INTERRUPTED, schedules.INTERRUPTED)
            raise
        except UllageError as error:
            outcome = RunOutcome.STOPPED if error.code == "cancelled" else RunOutcome.FAILED
            message = error.message
        except Exception:
            logging.getLogger(__name__).exception("A scheduled run failed.")
            outcome, message = RunOutcome.FAILED, _OWN_FAULT
        return await schedules.end(self._database, run, outcome, message)

    async def _open(self, definition: TaskDefinition, *, attended: bool) -> Conversation:
        await require_folder(definition.folder)
        conditions = definition.stop_conditions
        spec = ConversationSpec(
            definition.folder,
            worktree=definition.worktree,
            model=definition.model,
            effort=definition.effort,
            mode=definition.mode,
            attended=attended,
            max_cost=conditions.max_cost,
            max_tokens=conditions.max_tokens,
            check=conditions.check,
        )
        async with self._worktree_lock:
            return await self._agent.open(spec)

    async def _tidy(self, run: TaskRun) -> TaskRun:
        """Count what the run changed, and remove its worktree if that is nothing."""
        if run.conversation_id and await records.conversation(self._database, run.conversation_id):
            conversation = await self._agent.open(ConversationSpec(resume=run.conversation_id))
            self.conversations[run.task_id] = conversation
            await conversation.sync()
            if conversation.turn > 1 or conversation.queue.is_sending or conversation.queue.items:
                return run  # The user has taken it over.
            await conversation.stop_background()
            run = run._replace(changed_files=(await conversation.changes.count()).files)
        if run.worktree and run.conversation_id and not run.changed_files:
            async with self._worktree_lock:
                if await self._agent.drop_worktree(run.worktree, run.conversation_id):
                    run = run._replace(worktree=None)
        return run


async def require_folder(folder: str) -> None:
    if await is_gone(folder):
        raise SetupError(
            "no_such_folder",
            f"The folder {folder} is missing. Put it back, or give the task another.",
        )


async def _converse(conversation: Conversation, prompt: str) -> list[Event]:
    """Take one turn, and return the events that say how it ended."""
    events: list[Event] = []

    def see(update: Update) -> None:
        is_over = bool(events) and isinstance(events[-1], TurnEnd)
        event = update.event if isinstance(update, Entry) and not is_over else None
        if isinstance(event, Checked | Failure | Paused | TurnEnd):
            events.append(event)

    unsubscribe = conversation.subscribe(see)
    try:
        await conversation.run_task(prompt)
    finally:
        unsubscribe()
    await conversation.resume_when_freed(False)  # It could otherwise overlap the next run.
    return events


def _ending(events: Sequence[Event], task: TaskDefinition) -> tuple[RunOutcome, str]:
    """Say how a run ended, from its checks, its failure, its pause and the end of its turn."""
    match events:
        case [*_, Checked(passed=True) as checked, TurnEnd(outcome=Outcome.COMPLETED)]:
            return RunOutcome.COMPLETED, checked.message
        case [*_, TurnEnd(outcome=Outcome.COMPLETED)] if task.stop_conditions.check:
            return RunOutcome.FAILED, "The turn was ended before its check had passed."
        case [*_, TurnEnd(outcome=Outcome.COMPLETED)]:
            return RunOutcome.COMPLETED, ""
        case [*_, TurnEnd(outcome=Outcome.CANCELLED)]:
            return RunOutcome.STOPPED, ""
        case [*_, Paused(cause="budget", setting="--max-cost" | "--max-tokens"), TurnEnd()]:
            limit = limit_label(task.stop_conditions)
            return RunOutcome.LIMIT, f"The next request could have passed the limit of {limit}."
        case [*_, Paused(cause="budget", message=message), TurnEnd()]:
            return RunOutcome.BUDGET, message
        case [*_, Paused(cause="stuck", message=message), TurnEnd()]:
            return RunOutcome.STUCK, message
        case [*_, Paused(message=message) | Failure(message=message), TurnEnd()]:
            return RunOutcome.FAILED, message
    return RunOutcome.FAILED, _OWN_FAULT
