"""Makes summaries, at once or in the background, and puts them in place."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from ullage.agent.budget_guard import BudgetGuard
from ullage.agent.compaction.memory import Memory
from ullage.agent.compaction.summariser import Summariser
from ullage.agent.config_store import ConfigStore
from ullage.agent.metered_model import MeteredModel
from ullage.agent.state import ConversationState
from ullage.context.compaction_planner import CompactionPlanner, Summary
from ullage.context.history_text import HistoryText, without_a_model
from ullage.context.window_budget import WindowBudget
from ullage.domain.events import Notice
from ullage.domain.live import Summarising
from ullage.domain.rewrites import Span, Strategy
from ullage.store.event_log import entries_in_context
from ullage_daemon.protocol.records import record

if TYPE_CHECKING:
    from ullage.agent.hooks.conversation_hooks import ConversationHooks

_TRUNCATED = (
    "Room was needed now, so older history was put away without a summary. "
    "The model can still recall all of it."
)


@record
class _Speculation:
    task: asyncio.Task[Summary]
    basis: object


class Compactor:
    def __init__(
        self,
        state: ConversationState,
        config_store: ConfigStore,
        memory: Memory,
        budget_guard: BudgetGuard,
        find_hooks: "Callable[[], Awaitable[ConversationHooks | None]]",
    ) -> None:
        self._find_hooks = find_hooks
        self._state = state
        self._config_store = config_store
        self._memory = memory
        self._budget_guard = budget_guard
        self._speculation: _Speculation | None = None

    @property
    def speculation(self) -> asyncio.Task[Summary] | None:
        """The summary being made in the background, or made and not yet taken."""
        return self._speculation.task if self._speculation else None

    def would_hold_up(self, metered: MeteredModel) -> bool:
        """Whether a summary would take the one slot of the server that the work is waiting for."""
        named = self._config_store.config.context.summary_model
        return metered.model.one_slot and named in (None, metered.model.id)

    async def summarise_now(
        self, metered: MeteredModel, planner: CompactionPlanner, span: Span, focus: str = ""
    ) -> Summary:
        await self.drop_speculation()
        self._state.publish(Summarising())
        return await self._write(metered, planner.room, span, _history(planner, span), focus)

    def speculate(self, metered: MeteredModel, planner: CompactionPlanner, span: Span) -> None:
        writing = self._write(metered, planner.room, span, _history(planner, span), "")
        self._speculation = _Speculation(asyncio.create_task(writing), self._basis())

    async def take_speculation(self) -> Summary | None:
        """Wait for the background summary. Return None if the context has changed under it."""
        speculation = self._speculation
        if not speculation or speculation.basis != self._basis():
            await self.drop_speculation()
            return None
        await asyncio.wait([speculation.task])  # Stop ends this wait, and not the summary.
        self._speculation = None
        return speculation.task.result()

    async def drop_speculation(self) -> None:
        if task := self.speculation:
            self._speculation = None
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    async def apply(
        self,
        summary: Summary,
        planner: CompactionPlanner,
        strategy: Strategy,
        waited_since_s: float | None,
        focus: str = "",
    ) -> None:
        hooks, trigger = await self._find_hooks(), "manual" if strategy == "manual" else "auto"
        if hooks:
            await hooks.before_compaction(trigger, focus)
        context = planner.context
        notices = await self._memory.propose(summary.facts)
        if context.rules != context.instructions.rules:  # The cache is about to break anyway.
            await self._state.append(
                context.instructions.model_copy(update={"rules": context.rules})
            )
        waited_ms = round((time.monotonic() - waited_since_s) * 1000) if waited_since_s else 0
        await self._state.append(planner.compaction(summary, strategy, waited_ms), *notices)
        if hooks:
            await hooks.after_compaction(trigger, summary.text)

    async def truncate(self, planner: CompactionPlanner, span: Span, since_s: float) -> None:
        text = without_a_model(
            planner.context, span, planner.calibration, planner.room.summary_tokens
        )
        self._state.defer(Notice(kind="context", message=_TRUNCATED))
        await self.apply(Summary(span, text, model=None), planner, "truncation", since_s)

    def _basis(self) -> object:
        """Return the state whose change makes a background summary stale. A fold does not."""
        context = self._state.context  # A rewind makes a new one.
        return context, context.compaction, frozenset(context.left_out)

    async def _write(
        self,
        metered: MeteredModel,
        room: WindowBudget,
        span: Span,
        history: HistoryText,
        focus: str,
    ) -> Summary:
        settings = self._config_store.config.context
        if settings.summary_model:
            metered = await self._config_store.open(settings.summary_model)
        entries = [entry async for entry in entries_in_context(self._state.log)]
        text, facts = await Summariser(
            metered=metered,
            budget_guard=self._budget_guard,
            conversation_id=self._state.log.id,
            summary_tokens=room.summary_tokens,
            piece_bytes=settings.piece_bytes,
            with_facts=settings.memory and room.memory_chars > 0,
            focus=focus,
            on_usage=self._state.defer,
        ).summarise(await asyncio.to_thread(history.of, entries))
        return Summary(span, text, metered.model.id, facts)


def _history(planner: CompactionPlanner, span: Span) -> HistoryText:
    return HistoryText(planner.context, span, planner.room.originals_chars)
