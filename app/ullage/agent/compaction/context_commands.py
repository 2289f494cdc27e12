"""What the user can do to the context by hand: compact it, undo that, pin and leave out."""

import time
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from ullage.agent.compaction.compactor import Compactor
from ullage.agent.compaction.memory import Memory, as_fact
from ullage.agent.inspector import ContextInspector
from ullage.agent.job_lock import JobLock
from ullage.agent.metered_model import MeteredModel
from ullage.agent.model_choice import ModelChoice
from ullage.agent.state import ConversationState
from ullage.context.compaction_planner import Summary
from ullage.context.state import Context
from ullage.domain.errors import UllageError
from ullage.domain.events import SummaryDraft
from ullage.domain.messages import Note
from ullage.domain.rewrites import Compaction, CompactionUndone, Fold, Mark, Marking
from ullage.store.event_log import active_compaction

P = ParamSpec("P")
T = TypeVar("T")
Method = Callable[Concatenate["ContextCommands", P], Coroutine[Any, Any, T]]


def _as_job(method: Method[P, T]) -> Method[P, T]:
    @wraps(method)
    async def job(commands: "ContextCommands", /, *arguments: P.args, **keywords: P.kwargs) -> T:
        return await commands._job_lock.do(lambda: method(commands, *arguments, **keywords))

    return job


class ContextCommands:
    def __init__(
        self,
        state: ConversationState,
        job_lock: JobLock,
        choice: ModelChoice,
        compactor: Compactor,
        memory: Memory,
    ) -> None:
        self.memory = memory
        self._state, self._job_lock = state, job_lock
        self._choice, self._compactor = choice, compactor

    @property
    def current(self) -> Context:
        """What the model would be sent now, to be read and not changed."""
        return self._state.context

    @property
    def inspector(self) -> ContextInspector | None:
        """The inspector is None while there is no model, or the conversation is being read."""
        metered = self._choice.metered if self._state.is_loaded else None
        return ContextInspector(self._state, metered, self._choice.effort) if metered else None

    async def inspect(self) -> ContextInspector:
        """Return the inspector once the conversation is read. Raise `SetupError` if no model."""
        return ContextInspector(self._state, await self._choice.current(), self._choice.effort)

    async def remember(self, text: str) -> None:
        """Add a fact to the project's memory. A conversation that has begun is told of it too."""
        await self.memory.add(as_fact(text))
        if self._state.is_stored:
            self._state.defer(Note(text=f"The user asks you to remember: {text}"))
            if not self._job_lock.job:
                await self._job_lock.store_deferred()

    @_as_job
    async def compact(self, focus: str = "") -> None:
        metered = await self._choice.current()
        since_s = time.monotonic()
        summary = await self._summarise(metered, focus)
        planner = metered.planner(self._state.context)
        await self._compactor.apply(summary, planner, "manual", since_s, focus)

    @_as_job
    async def draft(self, focus: str = "") -> str:
        """Write a summary for the user to edit, and change nothing yet."""
        summary = await self._summarise(await self._choice.current(), focus)
        await self._state.append(SummaryDraft(**vars(summary)))
        return summary.text

    @_as_job
    async def apply_draft(self, edited: str | None = None) -> None:
        metered = await self._choice.current()
        log = self._state.log
        drafts = await log.latest(SummaryDraft, limit=1)
        changes = [
            *await log.latest(Compaction, limit=1),
            *await log.latest(CompactionUndone, limit=1),
        ]
        if not drafts or any(entry.seq > drafts[0][0].seq for entry, _ in changes):
            raise UllageError(
                "no_draft", "There is no summary to apply. Use /compact preview first."
            )
        draft = drafts[0][1]
        text = draft.text if edited is None else edited.strip()
        tokens, most_tokens = metered.calibration.text_tokens(text), metered.room.summary_tokens
        if not text or (edited is not None and tokens > most_tokens):
            raise UllageError(
                "bad_summary",
                f"That summary is about {tokens:,} tokens. Give one of 1 to {most_tokens:,}.",
            )
        summary = Summary(draft.span, text, draft.model, draft.facts)
        await self._compactor.apply(summary, metered.planner(self._state.context), "manual", None)

    @_as_job
    async def undo_compaction(self) -> None:
        latest = await active_compaction(self._state.log)
        if latest is None:
            raise UllageError("nothing_to_undo", "There is no compaction to undo.")
        await self._state.append(CompactionUndone(target_seq=latest[0].seq))

    @_as_job
    async def mark(self, seq: int, mark: Marking | None) -> None:
        block = self._state.context.block_at(seq)
        if block is None or (mark == "pinned" and not block.is_whole(seq)):
            raise UllageError(
                "not_in_context",
                f"Item {seq} is not in the context as it was written: it has been folded or "
                "summarised, or is not a message. /context lists what is.",
            )
        await self._state.append(Mark(target_seq=seq, mark=mark))

    async def unmark(self, seq: int, mark: Marking) -> None:
        """Take back this mark, and no other: unpinning must not send what was left out."""
        await self._state.load()
        context = self._state.context
        if seq in (context.left_out if mark == "pinned" else context.pinned):
            state, command = ("left out", "include") if mark == "pinned" else ("pinned", "unpin")
            message = f"Item {seq} is {state}, and stays so. To change that, use /{command} {seq}."
            raise UllageError("other_mark", message)
        await self.mark(seq, None)

    @_as_job
    async def fold(self, seq: int) -> None:
        metered = await self._choice.current()
        block = self._state.context.block_at(seq)
        if block is None or seq not in block.whole:
            raise UllageError("not_foldable", f"Item {seq} is not a tool call that is still whole.")
        saved_tokens = metered.calibration.tokens(block.whole[seq].measure)
        await self._state.append(Fold(results=(seq,), saved_tokens=saved_tokens))

    async def _summarise(self, metered: MeteredModel, focus: str) -> Summary:
        planner = metered.planner(self._state.context)
        if planner.span is None:
            raise UllageError("nothing_to_compact", "There is nothing to compact yet.")
        return await self._compactor.summarise_now(metered, planner, planner.span, focus)
