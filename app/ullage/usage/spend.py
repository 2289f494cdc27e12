"""What one request cost, and spend summed over requests and over each turn."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ullage.domain.events import Entry, Outcome, TurnEnd, Usage
from ullage.domain.tokens import TokenCounts
from ullage.domain.window import Occupancy
from ullage.settings.schema import Price
from ullage_daemon.protocol.records import record


class Spend(NamedTuple):
    requests: int = 0
    input: int = 0
    cached_input: int = 0
    output: int = 0
    cost: float = 0.0
    """This is the cost in dollars of the requests whose cost is known."""
    unpriced: int = 0
    """This counts the requests whose cost is not known."""
    estimated: int = 0
    """How many requests' tokens are our own figures."""
    folded_tokens: int = 0
    """The folded tokens, summed over requests. It is no saving: a window could not hold them."""
    in_plan: int = 0
    """This counts the requests that a subscription paid for, which add nothing to `cost`."""

    @classmethod
    def of(cls, usage: Usage) -> "Spend":
        counts = usage.counts
        return cls(
            requests=1,
            input=counts.input,
            cached_input=counts.cache_read,
            output=counts.output,
            cost=usage.cost or 0.0,
            unpriced=int(usage.cost is None),
            estimated=int(usage.is_estimated),
            folded_tokens=usage.folded_tokens,
            in_plan=int(usage.in_plan),
        )

    @property
    def total(self) -> int:
        return self.input + self.output

    @property
    def known_cost(self) -> float | None:
        """The cost, or None if there were requests outside a plan and none has a known cost."""
        return None if 0 < self.unpriced == self.requests - self.in_plan else self.cost

    @property
    def cache_hit_rate(self) -> float | None:
        return self.cached_input / self.input if self.input else None


def total(spends: Iterable[Spend]) -> Spend:
    return Spend(*map(sum, zip(*spends, strict=True)))


@record
class SpendReport:
    total: Spend
    by_day: Mapping[str, Spend]
    """The keys are ISO dates, oldest first, in the time zone where each request was made."""
    by_model: Mapping[str, Spend]
    by_project: Mapping[str, Spend]


def cost_of(counts: TokenCounts, price: Price) -> float:
    """Return the cost of a request in dollars."""
    return (
        counts.fresh_input * price.input
        + counts.cache_read * price.for_cache_read
        + counts.cache_write * price.for_cache_write
        + counts.output * price.output
    ) / 1_000_000


def uncached_cost(input_tokens: int, price: Price) -> float:
    """The most that a prompt can cost: read afresh, or written to the cache if that is dearer."""
    ways = (TokenCounts(fresh_input=input_tokens), TokenCounts(cache_write=input_tokens))
    return max(cost_of(counts, price) for counts in ways)


@record
class TurnUsage:
    turn: int
    spend: Spend
    """This covers all the turn's requests: replies, summaries, sub-agents' and failed ones."""
    context: Occupancy | None
    """This is how full the window was at the turn's last request for a reply."""
    outcome: Outcome | None
    """The outcome is None while the turn runs."""
    first_render_ms: int | None


def turn_usages(entries: Iterable[Entry]) -> list[TurnUsage]:
    """Sum each turn's usage from ordered entries, of which only `Usage` and `TurnEnd` matter."""
    usages: dict[int, list[Usage]] = defaultdict(list)
    ends: dict[int, TurnEnd] = {}
    for entry in entries:
        if isinstance(entry.event, Usage):
            usages[entry.turn].append(entry.event)
        elif isinstance(entry.event, TurnEnd):
            ends[entry.turn] = entry.event
    return [_turn(turn, usages[turn], ends.get(turn)) for turn in sorted({*usages, *ends})]


def _turn(turn: int, usages: list[Usage], end: TurnEnd | None) -> TurnUsage:
    replies = [usage for usage in usages if usage.purpose in ("reply", "failed")]
    return TurnUsage(
        turn,
        total(map(Spend.of, usages)),
        replies[-1].occupancy if replies else None,
        end.outcome if end else None,
        end.first_render_ms if end else None,
    )
