"""Charges in dollars or, where a request has no price, in input tokens at list price."""

from collections.abc import Iterable
from typing import NamedTuple

from ullage.domain.events import Usage
from ullage.domain.tokens import TokenCounts
from ullage.settings.schema import Price
from ullage.usage.spend import cost_of

# These are the commonest ratios between prices. At them, an uncached input token costs 1.
_IN_TOKENS = Price(input=1e6, cached_input=0.1e6, cache_write=1.25e6, output=5e6)


class Charge(NamedTuple):
    """A sum over requests. Each counts in one of the two fields, and either may be negative."""

    dollars: float = 0.0
    tokens: float = 0.0
    """This covers the requests that were free or had no price."""

    def plus(self, other: "Charge", times: float = 1) -> "Charge":
        return Charge(self.dollars + other.dollars * times, self.tokens + other.tokens * times)


def total_charge(charges: Iterable[Charge]) -> Charge:
    return Charge(*map(sum, zip(*charges, strict=True)))


def charge_of(usage: Usage) -> Charge:
    return Charge(usage.cost) if usage.cost else Charge(tokens=cost_of(usage.counts, _IN_TOKENS))


def charge_like(usage: Usage, counts: TokenCounts, price: Price | None) -> Charge:
    """What `counts` would have been charged in place of a request that was really made.

    The price gives only the ratios between kinds of token. The level is that of the real charge,
    which holds even if the provider stated its own figure, or the price has changed since.
    """
    if not (usage.cost and price and cost_of(usage.counts, price)):
        price = _IN_TOKENS
    real = cost_of(usage.counts, price)
    return Charge().plus(charge_of(usage), cost_of(counts, price) / real if real else 0)
