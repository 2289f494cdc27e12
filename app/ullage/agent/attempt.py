"""One request to a model: what came of it so far, and what it used, however it ends."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, field

from ullage.agent.budget_guard import BudgetGuard
from ullage.agent.metered_model import MeteredModel
from ullage.context.estimate import Estimate
from ullage.context.token_features import measure_message, measure_preamble, total
from ullage.context.usage_validation import can_show
from ullage.domain.events import Notice, Purpose, Usage
from ullage.domain.live import CallBegun, ReasoningDelta, TextDelta
from ullage.domain.messages import AssistantMessage, Prompt
from ullage.providers.interface import Accepted, ArgumentsGrew, Finished, Reported, StreamItem
from ullage.usage.budgets import CostEstimate
from ullage.usage.spend import cost_of

Delta = TextDelta | ReasoningDelta | CallBegun


@dataclass
class RequestAttempt:
    metered: MeteredModel
    budget_guard: BudgetGuard
    estimate: Estimate
    folded_tokens: int = 0
    cut_short_by_budget: bool = False
    """Whether the budgets lowered the request's limit on output."""
    accepted: bool = False
    began_a_call: bool = False
    text: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    reported: Reported | None = None
    finished: Finished | None = None
    _reservation: str = field(default_factory=lambda: secrets.token_hex(8))

    async def send(
        self,
        prompt: Prompt,
        *,
        conversation_id: str,
        compacted: bool,
        max_output_tokens: int | None = None,
        effort: str | None = None,
        on_delta: Callable[[Delta], Awaitable[None]] | None = None,
    ) -> Finished:
        """Stream the request. The caller must call `settle` afterwards, even if this raises."""
        stream = self.metered.model.stream(
            prompt,
            conversation_id=conversation_id,
            estimated_input=self.estimate.tokens,
            compacted=compacted,
            max_output_tokens=await self._reserve(max_output_tokens),
            is_budgeted=self.budget_guard.has_budgets,
            effort=effort,
        )
        try:
            async with aclosing(stream):
                async for item in stream:
                    self._record(item)
                    if on_delta and isinstance(item, Delta):
                        await on_delta(item)
        except asyncio.CancelledError:
            self.accepted = True  # The server may bill for a prompt that it is still reading.
            raise
        assert self.finished, "a stream ends with its reply or with an error"
        return self.finished

    def settle(self, purpose: Purpose) -> list[Usage]:
        """Settle the reservation. Return the usage to store, unless the server took no request."""
        usage = self._usage(purpose) if self.accepted else None
        self.budget_guard.settle(self._reservation, usage)
        return [usage] if usage else []

    def partial_reply(self) -> AssistantMessage | None:
        if not self.text and not self.reasoning:
            return None
        text, reasoning = "".join(self.text), "".join(self.reasoning)
        return AssistantMessage(text=text, reasoning=reasoning, interrupted=True)

    async def _reserve(self, max_output_tokens: int | None) -> int | None:
        if not self.budget_guard.has_budgets:
            await self.budget_guard.note(self._reservation, self._usage("failed"))
            return max_output_tokens
        model = self.metered.model
        input_tokens = self.estimate.most_tokens(self.metered.calibration)
        wanted = model.most_output_tokens(max_output_tokens, self.estimate.tokens)
        price = model.price_at(input_tokens)
        cost = CostEstimate(input_tokens, wanted, price, model.takes_output_limit)
        allowed = await self.budget_guard.reserve(self._reservation, cost, self._usage("failed"))
        self.cut_short_by_budget = allowed < wanted
        return allowed

    def _record(self, item: StreamItem | Notice) -> None:
        match item:
            case TextDelta():
                self.text.append(item.text)
            case ReasoningDelta():
                self.reasoning.append(item.text)
            case CallBegun():
                self.began_a_call = True
            case ArgumentsGrew():
                self.arguments.append(item.text)
            case Accepted():
                self.accepted = True
            case Reported(counts) if can_show(counts, self.metered.model.window.tokens):
                self.reported = item
            case Finished():
                self.finished = item
            case Notice():
                self.notices.append(item)

    def _usage(self, purpose: Purpose) -> Usage:
        model, calibration = self.metered.model, self.metered.calibration
        written = "".join([*self.reasoning, *self.text, *self.arguments])
        usage = Usage(
            model=model.id,
            reported=self.reported.counts if self.reported else None,
            estimated_input=self.estimate.tokens,
            estimated_output=calibration.text_tokens(written),
            window=model.window,
            cost=self.reported.cost if self.reported else None,
            purpose=purpose,
            folded_tokens=self.folded_tokens,
            reservation=self._reservation,
            keeps_reasoning=bool(self.finished and self.finished.message.echo),
            in_plan=model.spec.in_plan,
        )
        if usage.cost is None and (price := model.price_at(usage.counts.input)):
            return usage.model_copy(update={"cost": cost_of(usage.counts, price)})
        return usage


def estimate_of(prompt: Prompt, metered: MeteredModel) -> Estimate:
    preamble = measure_preamble(prompt.system, prompt.tools)
    measure = preamble.plus(total(map(measure_message, prompt.messages)))
    return Estimate.of(measure, metered.calibration)


async def send_side_request(
    prompt: Prompt,
    metered: MeteredModel,
    budget_guard: BudgetGuard,
    *,
    conversation_id: str,
    max_output_tokens: int,
    on_usage: Callable[[Usage], None],
    effort: str | None = None,
) -> Finished:
    """Send a one-off request. It counts as spend however it ends, but not in the context meter."""
    attempt = RequestAttempt(metered, budget_guard, estimate_of(prompt, metered))
    try:
        return await attempt.send(
            prompt,
            # With the conversation's own id, this would evict the conversation from the cache.
            conversation_id=f"{conversation_id}-summary",
            compacted=True,
            max_output_tokens=max_output_tokens,
            effort=effort or metered.low_effort,
        )
    finally:
        for usage in attempt.settle("summary"):
            on_usage(usage)
