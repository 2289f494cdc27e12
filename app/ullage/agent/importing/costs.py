"""What another agent's conversations cost at list prices, and what they would have cost here."""

from collections.abc import Iterable
from functools import cache, partial

from ullage.agent.importing.foreign import BilledRequest, ForeignConversation
from ullage.agent.importing.replay import replayed_requests
from ullage.models.prices import price_in, published_rates
from ullage.settings.schema import Config, Price
from ullage.usage.spend import Spend, cost_of, total

# Anthropic charges this multiple of the input price to cache a token for an hour.
_HOUR_CACHE_WRITE = 2


class CostComparer:
    """Prices one agent's conversations. A request that is in several logs counts in the first."""

    def __init__(self, api_url: str, config: Config) -> None:
        self._rates = cache(partial(published_rates, api_url))
        self._configured = {table.model or id_: table.price for id_, table in config.model.items()}
        self._counted: set[str | None] = {None}

    def compare(self, conversation: ForeignConversation) -> tuple[Spend, Spend]:
        """Return what it cost there, and the estimate for here."""
        requests = conversation.requests
        there = self._spend(requests)
        replayed = replayed_requests(conversation.items, self._price)
        here = self._spend([*replayed, *conversation.other_requests])
        here = here._replace(estimated=here.requests)
        # A fork's own total includes its parent's.
        if conversation.logged_cost and there.requests == len(requests):
            unlogged = max(0, conversation.logged_cost - there.cost)
            here = here if there.unpriced else here._replace(cost=here.cost + unlogged)
            there = there._replace(cost=there.cost + unlogged, unpriced=0)
        self._counted.update(request.key for request in requests if request.key)
        return there, here

    def _price(self, request: BilledRequest) -> Price | None:
        if not request.model:
            return None
        configured = self._configured.get(request.model)
        return configured or price_in(
            self._rates(request.model), request.counts.input, request.at_s
        )

    def _spend(self, requests: Iterable[BilledRequest]) -> Spend:
        return total(self._spend_of(each) for each in requests if each.key not in self._counted)

    def _spend_of(self, request: BilledRequest) -> Spend:
        counts = request.counts
        spend = Spend(1, counts.input, counts.cache_read, counts.output)
        if (price := self._price(request)) is None:
            return spend._replace(unpriced=1)
        surcharge = price.input * _HOUR_CACHE_WRITE - price.for_cache_write
        hour_cost = request.hour_cache_write * surcharge / 1_000_000
        return spend._replace(cost=cost_of(counts, price) + hour_cost)
