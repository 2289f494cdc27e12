"""Makes room before each request: folds if it can, and summarises if it must."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace

from ullage.agent.budget_guard import PausedError
from ullage.agent.compaction.compactor import Compactor
from ullage.agent.config_store import ConfigStore
from ullage.agent.job_lock import JobLock
from ullage.agent.metered_model import MeteredModel
from ullage.agent.state import ConversationState
from ullage.agent.system_prompt import SystemPromptBuilder
from ullage.context.breakdown import what_fills
from ullage.context.compaction_planner import CompactionPlanner
from ullage.context.folding import FoldPlanner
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
        state: ConversationState,
        config_store: ConfigStore,
        job_lock: JobLock,
        prompt_builder: SystemPromptBuilder,
        compactor: Compactor,
    ) -> None:
        self.more_turns_to_come = True
        self._state = state
        self._config_store = config_store
        self._job_lock = job_lock
        self._idle_work: asyncio.Task[None] | None = None
        self._prompt_builder = prompt_builder
        self._compactor = compactor
        # With these, each warning is given, and a failing summariser is tried, once a turn.
        self._futile_in_turn: int | None = None
        self._failed_in_turn: int | None = None

    async def make_room(self, metered: MeteredModel) -> None:
        was_basic = self._prompt_builder.registry.is_basic(metered.room)
        planner = await self._refresh_and_shrink(metered)
        # Its first fold or summary brings a small model the full tools, which need room too.
        if was_basic and not self._prompt_builder.registry.is_basic(metered.room):
            planner = await self._refresh_and_shrink(metered)
        _require_room(planner)
        work_goes_on = self.more_turns_to_come or planner.is_mid_turn
        if work_goes_on and planner.is_short and not self._compactor.would_hold_up(metered):
            self._speculate(metered)

    async def after_overflow(self, metered: MeteredModel, error: ProviderError) -> None:
        """Compact after the server refused a request as too large, whatever the window's size."""
        refused = self._state.context.instructions
        await self._prompt_builder.refresh(metered)
        planner = self._planner(metered)
        window_tokens = min(planner.room.window_tokens, planner.used_tokens)
        planner = replace(planner, room=replace(planner.room, window_tokens=window_tokens))
        if planner.span:
            await self._compact(metered, planner, planner.span, "overflow")
        elif planner.context.instructions == refused:  # Nothing has become smaller.
            raise error
        _require_room(self._planner(metered))

    async def withdraw_tools(self, metered: MeteredModel, error: ProviderError) -> bool:
        """Withdraw the MCP tools that the provider refused. Return whether there were any."""
        if notice := self._prompt_builder.registry.withdraw(metered, error):
            await self._state.append(notice)
            await self._prompt_builder.refresh(metered)
        return notice is not None

    def summarise_while_idle(self, metered: MeteredModel) -> None:
        """Summarise while the user reads and types, so that the next turn need not."""

        async def summarise() -> None:
            await asyncio.sleep(_IDLE_AFTER_S)
            self._speculate(metered)
            if summary := self._compactor.speculation:
                await asyncio.wait([summary])
                with suppress(UllageError):  # The next turn tries again, and can say what is wrong.
                    async with self._job_lock.holding():
                        await self._adopt_ready_summary(metered)

        self._idle_work = asyncio.create_task(summarise())

    async def make_way_for_turn(self, metered: MeteredModel) -> None:
        """Stop idle work. A running summary goes on, unless it holds the server's only slot."""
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
        wanted = self._config_store.config.context.speculation and not self._compactor.speculation
        if wanted and self._failed_in_turn != self._state.turn:
            planner = self._planner(metered)
            if span := planner.span_to_speculate_on():
                self._compactor.speculate(metered, planner, span)

    async def _adopt_ready_summary(self, metered: MeteredModel) -> None:
        if (task := self._compactor.speculation) and task.done():
            await self._adopt(metered, waited_since_s=None)

    async def _refresh_and_shrink(self, metered: MeteredModel) -> CompactionPlanner:
        if self._state.context.has_speech:
            from ullage.context.spoken import fold_old_speech

            if fold := fold_old_speech(self._state.context):
                await self._state.append(fold)
        await self._prompt_builder.refresh(metered)
        await self._adopt_ready_summary(metered)
        planner = self._planner(metered)
        if await self._fold(self._timely_fold(metered, planner)):
            planner = self._planner(metered)
        if self._compactor.speculation and planner.at_threshold:
            self._state.publish(Summarising())
            await self._adopt(metered, waited_since_s=time.monotonic())
            planner = self._planner(metered)
        if not planner.at_threshold:
            return planner
        await self._shrink_at_threshold(metered, planner)
        return self._planner(metered)

    def _timely_fold(self, metered: MeteredModel, planner: CompactionPlanner) -> Fold | None:
        context, model = self._state.context, metered.model
        cached = time.time() <= context.cache_expires_at_s(model.id, model.cache_lifetime_s)
        return FoldPlanner(context, metered.calibration).timely(
            metered.room if planner.is_short else None, metered.cache_prices if cached else None
        )

    async def _fold(self, fold: Fold | None) -> bool:
        """Return whether anything was folded."""
        if not (fold and self._config_store.config.context.folding):
            return False
        await self._state.append(fold)
        return True

    async def _shrink_at_threshold(self, metered: MeteredModel, planner: CompactionPlanner) -> None:
        turn = self._state.turn
        if span := planner.span_to_wait_for():
            if self._failed_in_turn != turn or not planner.fits:
                await self._compact(metered, planner, span, "threshold")
            return
        folds = FoldPlanner(planner.context, planner.calibration)
        await self._fold(folds.to_free(planner.used_tokens - planner.room.threshold_tokens + 1))
        planner = self._planner(metered)
        if planner.fits and self._futile_in_turn != turn:
            self._futile_in_turn = turn
            message = f"Compacting can't make much more room. {_usage_sentence(planner)}"
            await self._state.append(Notice(kind="context", message=message))

    async def _compact(
        self, metered: MeteredModel, planner: CompactionPlanner, span: Span, strategy: Strategy
    ) -> None:
        since_s = time.monotonic()
        try:
            summary = await self._compactor.summarise_now(metered, planner, span)
        except PausedError:
            raise  # Once it is resumed, there can be a summary after all.
        except UllageError as error:
            await self._report_failure(error)
            if not planner.fits:
                await self._compactor.truncate(planner, span, since_s)
        else:
            await self._compactor.apply(summary, planner, strategy, since_s)

    async def _adopt(self, metered: MeteredModel, waited_since_s: float | None) -> None:
        try:
            summary = await self._compactor.take_speculation()
        except UllageError as error:
            await self._report_failure(error)
            return
        if summary:
            # More may have been added meanwhile than the plan allowed for.
            planner = self._planner(metered)
            excess_tokens = planner.tokens_after(summary) - planner.target_tokens
            folds = FoldPlanner(planner.context, planner.calibration)
            await self._fold(folds.to_free(excess_tokens, after_seq=summary.span.through_seq))
            await self._compactor.apply(summary, planner, "speculative", waited_since_s)

    async def _report_failure(self, error: UllageError) -> None:
        self._failed_in_turn = self._state.turn
        message = f"No summary could be made. {error.message} {error.detail}".strip()
        await self._state.append(Notice(kind="context", message=message))

    def _planner(self, metered: MeteredModel) -> CompactionPlanner:
        return metered.planner(self._state.context)


def _require_room(planner: CompactionPlanner) -> None:
    if not planner.fits:
        message = f"There is no room left for a reply. {_usage_sentence(planner)}"
        raise UllageError(ErrorCode.CONTEXT_TOO_LARGE, message)


def _usage_sentence(planner: CompactionPlanner) -> str:
    return (
        f"About {planner.used_tokens:,} of {planner.room.window_tokens:,} tokens are taken: "
        f"{what_fills(planner.context, planner.calibration, planner.used_tokens)}. "
        "Shorten or unpin the largest, or use a model with a larger window."
    )
