"""Makes room before each request: folds if it can, and summarises if it must."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace

from ullage.agent.instructions import SystemPromptBuilder
from ullage.agent.journal import ConversationState
from ullage.agent.metered import MeteredModel
from ullage.agent.owner import JobLock
from ullage.agent.purse import PausedError
from ullage.agent.roster import ConfigStore
from ullage.agent.upkeep.compactor import Compactor
from ullage.context.breakdown import what_fills
from ullage.context.folding import FoldPlanner
from ullage.context.outlook import CompactionPlanner
from ullage.domain.errors import UllageError
from ullage.domain.events import Notice
from ullage.domain.live import Summarising
from ullage.domain.rewrites import Fold, Span, Strategy
from ullage.providers.interface import ErrorCode, ProviderError

# A script sends its next prompt, or exits, well within this time.
_IDLE_AFTER_S = 1


class AutoCompactor:
    def __init__(
        self,
        journal: ConversationState,
        roster: ConfigStore,
        owner: JobLock,
        instructor: SystemPromptBuilder,
        compactor: Compactor,
    ) -> None:
        self.more_turns_to_come = True
        self._journal = journal
        self._roster = roster
        self._owner = owner
        self._idle_work: asyncio.Task[None] | None = None
        self._instructor = instructor
        self._compactor = compactor
        # So that each is said, and a failing summariser is tried, once a turn.
        self._futile_in_turn: int | None = None
        self._failed_in_turn: int | None = None

    async def make_room(self, metered: MeteredModel) -> None:
        was_basic = self._instructor.registry.is_basic(metered.room)
        outlook = await self._refresh_and_shrink(metered)
        # Its first fold or summary brings a small model the full tools, which need room too.
        if was_basic and not self._instructor.registry.is_basic(metered.room):
            outlook = await self._refresh_and_shrink(metered)
        _require_room(outlook)
        work_goes_on = self.more_turns_to_come or outlook.is_mid_turn
        if work_goes_on and not self._compactor.would_hold_up(metered):
            self._speculate(metered)

    async def after_overflow(self, metered: MeteredModel, error: ProviderError) -> None:
        """Whatever the window is said to be, the server has just refused this much."""
        refused = self._journal.context.instructions
        await self._instructor.refresh(metered)
        outlook = self._outlook(metered)
        window_tokens = min(outlook.room.window_tokens, outlook.used_tokens)
        outlook = replace(outlook, room=replace(outlook.room, window_tokens=window_tokens))
        if outlook.span:
            await self._compact(metered, outlook, outlook.span, "overflow")
        elif outlook.context.instructions == refused:  # Else they were cut to the new window.
            raise error
        _require_room(self._outlook(metered))

    async def withdraw_tools(self, metered: MeteredModel, error: ProviderError) -> bool:
        """Whether the refusal was of MCP tools, which the next request then lacks."""
        if notice := self._instructor.registry.withdraw(metered, error):
            await self._journal.append(notice)
            await self._instructor.refresh(metered)
        return notice is not None

    def summarise_while_idle(self, metered: MeteredModel) -> None:
        """Summarise while the user reads and types, so that the next turn need not."""

        async def summarise() -> None:
            await asyncio.sleep(_IDLE_AFTER_S)
            self._speculate(metered)
            if summary := self._compactor.speculation:
                await asyncio.wait([summary])
                with suppress(UllageError):  # The next turn tries again, and can say what is wrong.
                    async with self._owner.owning():
                        await self._adopt_ready_summary(metered)

        self._idle_work = asyncio.create_task(summarise())

    async def make_way_for_turn(self, metered: MeteredModel) -> None:
        """A summary that is under way goes on, unless it holds the server's only slot."""
        if self._idle_work:
            self._idle_work.cancel()
        summary = self._compactor.speculation
        if summary and not summary.done() and self._compactor.would_hold_up(metered):
            await self._compactor.drop_speculation()

    async def close(self) -> None:
        if self._idle_work:
            self._idle_work.cancel()
            await asyncio.wait([self._idle_work])
        await self._compactor.drop_speculation()

    def _speculate(self, metered: MeteredModel) -> None:
        """Start on a summary in the background, if one is called for."""
        wanted = self._roster.config.context.speculation and not self._compactor.speculation
        if wanted and self._failed_in_turn != self._journal.turn:
            outlook = self._outlook(metered)
            if span := outlook.span_to_speculate_on():
                self._compactor.speculate(metered, outlook, span)

    async def _adopt_ready_summary(self, metered: MeteredModel) -> None:
        if (task := self._compactor.speculation) and task.done():
            await self._adopt(metered, waited_since_s=None)

    async def _refresh_and_shrink(self, metered: MeteredModel) -> CompactionPlanner:
        await self._instructor.refresh(metered)
        await self._adopt_ready_summary(metered)
        await self._fold(self._timely_fold(metered))
        if self._compactor.speculation and self._outlook(metered).at_threshold:
            self._journal.publish(Summarising())
            await self._adopt(metered, waited_since_s=time.monotonic())
        if not (outlook := self._outlook(metered)).at_threshold:
            return outlook
        await self._relieve(metered, outlook)
        return self._outlook(metered)

    def _timely_fold(self, metered: MeteredModel) -> Fold | None:
        context, model = self._journal.context, metered.model
        planner = FoldPlanner(context, metered.calibration)
        if self._outlook(metered).is_short and (fold := planner.for_room(metered.room)):
            return fold
        cached = time.time() <= context.cache_expires_at_s(model.id, model.cache_lifetime_s)
        return planner.when_it_pays(metered.cache_prices) if cached else planner.for_free()

    async def _fold(self, fold: Fold | None) -> None:
        if fold and self._roster.config.context.folding:
            await self._journal.append(fold)

    async def _relieve(self, metered: MeteredModel, outlook: CompactionPlanner) -> None:
        """At the threshold."""
        turn = self._journal.turn
        if span := outlook.span_to_wait_for():
            if self._failed_in_turn != turn or not outlook.fits:
                await self._compact(metered, outlook, span, "threshold")
            return
        planner = FoldPlanner(outlook.context, outlook.calibration)
        await self._fold(planner.to_free(outlook.used_tokens - outlook.room.threshold_tokens + 1))
        outlook = self._outlook(metered)
        if outlook.fits and self._futile_in_turn != turn:
            self._futile_in_turn = turn
            message = f"Compacting can't make much more room. {_account(outlook)}"
            await self._journal.append(Notice(kind="context", message=message))

    async def _compact(
        self, metered: MeteredModel, outlook: CompactionPlanner, span: Span, strategy: Strategy
    ) -> None:
        since_s = time.monotonic()
        try:
            summary = await self._compactor.summarise_now(metered, outlook, span)
        except PausedError:
            raise  # Once it is resumed, there can be a summary after all.
        except UllageError as error:
            await self._report_failure(error)
            if not outlook.fits:
                await self._compactor.truncate(outlook, span, since_s)
        else:
            await self._compactor.apply(summary, outlook, strategy, since_s)

    async def _adopt(self, metered: MeteredModel, waited_since_s: float | None) -> None:
        try:
            summary = await self._compactor.take_speculation()
        except UllageError as error:
            await self._report_failure(error)
            return
        if summary:
            # More may have been added meanwhile than the plan allowed for.
            outlook = self._outlook(metered)
            excess_tokens = outlook.tokens_after(summary) - outlook.target_tokens
            planner = FoldPlanner(outlook.context, outlook.calibration)
            await self._fold(planner.to_free(excess_tokens, after_seq=summary.span.through_seq))
            await self._compactor.apply(summary, outlook, "speculative", waited_since_s)

    async def _report_failure(self, error: UllageError) -> None:
        self._failed_in_turn = self._journal.turn
        message = f"No summary could be made. {error.message} {error.detail}".strip()
        await self._journal.append(Notice(kind="context", message=message))

    def _outlook(self, metered: MeteredModel) -> CompactionPlanner:
        return metered.outlook(self._journal.context)


def _require_room(outlook: CompactionPlanner) -> None:
    if not outlook.fits:
        message = f"There is no room left for a reply. {_account(outlook)}"
        raise UllageError(ErrorCode.CONTEXT_TOO_LARGE, message)


def _account(outlook: CompactionPlanner) -> str:
    return (
        f"About {outlook.used_tokens:,} of {outlook.room.window_tokens:,} tokens are taken: "
        f"{what_fills(outlook.context, outlook.calibration, outlook.used_tokens)}. "
        "Shorten or unpin the largest, or use a model with a larger window."
    )
