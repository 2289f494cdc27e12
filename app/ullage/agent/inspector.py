"""Answers questions about one conversation's context and usage. It changes nothing."""

import time

from ullage.agent.default_instructions import least_instructions
from ullage.agent.metered_model import MeteredModel
from ullage.agent.state import ConversationState
from ullage.agent.tools.builtin.catalog import describe_call
from ullage.context import breakdown, estimate
from ullage.context.breakdown import ContextItem, PartKind
from ullage.context.state import Context
from ullage.context.token_features import TokenFeatures
from ullage.context.window_budget import WindowBudget
from ullage.domain.events import Entry, TurnEnd, Usage
from ullage.domain.rewrites import Compaction, Fold
from ullage.domain.window import Occupancy
from ullage.usage.spend import TurnUsage, turn_usages, uncached_cost
from ullage_daemon.protocol.records import record

# A smaller context costs a few cents to send uncached, which is not worth a warning.
LARGE_TOKENS = 20_000


@record
class ColdSend:
    """What the next message will be billed for afresh, because the cache no longer holds it."""

    tokens: int
    cost: float | None


@record
class ContextInspector:
    _state: ConversationState
    metered: MeteredModel
    _effort: str | None

    @property
    def room(self) -> WindowBudget:
        return self.metered.room

    @property
    def context(self) -> Context:
        """The conversation's context or, before its first turn, the least that it will hold."""
        context = self._state.context
        if context.instructions.system or context.blocks:
            return context
        bare = Context(describe_call)
        bare.apply(Entry(1, 0, 0, least_instructions(self.room)))
        return bare

    @property
    def occupancy(self) -> Occupancy:
        model = self.metered.model
        return estimate.occupancy(self.context, model.id, self.metered.calibration, model.window)

    @property
    def cache_expires_at_s(self) -> float:
        """When the provider's cache expires, or 0 if this model has nothing cached."""
        model = self.metered.model
        return self._state.context.cache_expires_at_s(model.id, model.cache_lifetime_s)

    def parts(self) -> dict[PartKind, int]:
        """Return the tokens of each kind of content. They add up to the meter's figure."""
        return breakdown.parts(self.context, self.metered.calibration, self.occupancy.used_tokens)

    def largest_items(self) -> list[ContextItem]:
        return breakdown.largest_items(self._state.context, self.metered.calibration)

    def draft_tokens(self, measure: TokenFeatures) -> tuple[int, bool]:
        """What a message would take, and whether it fits beside the fixed prompt and a reply."""
        tokens = self.metered.calibration.tokens
        return tokens(measure), self.room.fits(tokens(self.context.preamble) + tokens(measure))

    def cold_send(self) -> ColdSend | None:
        """Price the next send if the context is large and uncached. Folding may yet lower it."""
        if time.time() <= self.cache_expires_at_s:
            return None
        tokens = self.metered.next_request(self._state.context).tokens
        price = self.metered.model.price_at(tokens)
        cost = uncached_cost(tokens, price) if price else None
        return ColdSend(tokens, cost) if tokens >= LARGE_TOKENS and cost != 0 else None

    async def timeline(self) -> list[Entry]:
        """The requests for replies, the folds and the compactions, in order."""
        entries = await self._state.log.of_kinds(Usage, Fold, Compaction)
        return [e for e in entries if not isinstance(e.event, Usage) or e.event.purpose == "reply"]

    async def turns(self) -> list[TurnUsage]:
        return turn_usages(await self._state.log.of_kinds(Usage, TurnEnd))

    async def next_request(self) -> str:
        """The body that would be sent if the model were asked to go on now."""
        context = self.context
        return await self.metered.model.preview(
            context.prompt(),
            conversation_id=self._state.log.id,
            estimated_input=self.metered.next_request(context).tokens,
            compacted=context.compaction is not None,
            effort=self._effort,
        )
