"""The user's limits on spend: what a request may use, and when to warn."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from ullage.domain.events import StopConditions, Usage
from ullage.domain.gauge import Gauge
from ullage.settings.schema import BudgetTable, Price
from ullage.usage.spend import uncached_cost
from ullage_daemon.protocol.records import record

Period = Literal["turn", "conversation", "day", "week"]
Unit = Literal["tokens", "dollars"]

WEEK_S = 7 * 86_400

# A reply with less room than this would be paid for and be of no use.
LEAST_OUTPUT_TOKENS = 256


class Amount(NamedTuple):
    tokens: int = 0
    """Input that was not read from a cache, plus output."""
    dollars: float = 0.0

    @classmethod
    def of(cls, usage: Usage) -> "Amount":
        return cls(usage.counts.total - usage.counts.cache_read, usage.cost or 0.0)

    def plus(self, other: "Amount", times: int = 1) -> "Amount":
        return Amount(self.tokens + other.tokens * times, self.dollars + other.dollars * times)

    def in_unit(self, unit: Unit) -> float:
        return self.tokens if unit == "tokens" else self.dollars


Spent = Mapping[Period, Amount]


@record
class Budget:
    setting: str
    period: Period
    unit: Unit
    limit: float

    def used(self, spent: Spent) -> float:
        return spent[self.period].in_unit(self.unit)

    def gauge(self, spent: Spent, resets_at_s: float | None = None) -> Gauge:
        period = {"day": "daily", "week": "7-day"}.get(self.period, f"{self.period}'s")
        return Gauge(
            kind="budget",
            name=f"{period} {'token' if self.unit == 'tokens' else 'cost'} budget",
            unit=self.unit,
            used=self.used(spent),
            limit=self.limit,
            resets_at_s=resets_at_s,
        )


# The longest period comes first, so that a pause names the limit that takes longest to lift.
_SETTINGS: Mapping[str, tuple[Period, Unit]] = {
    "cost_budget_per_user_7d": ("week", "dollars"),
    "token_budget_per_user_7d": ("week", "tokens"),
    "cost_budget_per_user": ("day", "dollars"),
    "token_budget_per_user": ("day", "tokens"),
    "cost_budget": ("turn", "dollars"),
    "token_budget": ("turn", "tokens"),
}


def budgets_of(table: BudgetTable) -> list[Budget]:
    """Return the budgets that the configuration sets."""
    limits = {setting: getattr(table, setting) for setting in _SETTINGS}
    return [Budget(s, *_SETTINGS[s], limit) for s, limit in limits.items() if limit is not None]


def conversation_budgets(conditions: StopConditions) -> list[Budget]:
    """Return the limits on one conversation with its sub-agents, named by their options."""
    limits: list[tuple[str, Unit, float | None]] = [
        ("--max-cost", "dollars", conditions.max_cost),
        ("--max-tokens", "tokens", conditions.max_tokens),
    ]
    return [Budget(name, "conversation", unit, n) for name, unit, n in limits if n is not None]


@record
class CostEstimate:
    """A request about to be made, at its worst: no cache, and all the output that it may have."""

    input_tokens: int
    output_tokens: int
    price: Price | None
    can_limit_output: bool = True
    """If the server takes no limit, a budget must have room for all of `output_tokens`."""

    def amount(self, output_tokens: int) -> Amount:
        if self.price is None:
            return Amount(self.input_tokens + output_tokens)
        dollars = uncached_cost(self.input_tokens, self.price)
        dollars += output_tokens * self.price.output / 1_000_000
        return Amount(self.input_tokens + output_tokens, dollars)

    @property
    def least(self) -> Amount:
        if not self.can_limit_output:
            return self.amount(self.output_tokens)
        return self.amount(min(self.output_tokens, LEAST_OUTPUT_TOKENS))


class Granted(NamedTuple):
    output_tokens: int
    amount: Amount
    """The worst case with that much output."""


class Exhausted(NamedTuple):
    budget: Budget
    gauge: Gauge


Ruling = Granted | Exhausted | None


def rule(
    budgets: Sequence[Budget], spent: Spent, in_flight: Spent, estimate: CostEstimate
) -> Ruling:
    """Grant or refuse a request. None means that it must wait for other requests' reservations."""
    if budget := _blocking(budgets, spent, estimate):
        return Exhausted(budget, budget.gauge(spent))
    committed = {period: amount.plus(in_flight[period]) for period, amount in spent.items()}
    if _blocking(budgets, committed, estimate):
        return None
    output_tokens = _affordable_output(budgets, committed, estimate)
    return Granted(output_tokens, estimate.amount(output_tokens))


def _blocking(budgets: Iterable[Budget], spent: Spent, estimate: CostEstimate) -> Budget | None:
    """Find a budget without room for the request's least output. A free request always fits."""
    least = estimate.least
    charged = (budget for budget in budgets if least.in_unit(budget.unit))
    return next((b for b in charged if b.used(spent) + least.in_unit(b.unit) > b.limit), None)


def _affordable_output(budgets: Iterable[Budget], spent: Spent, estimate: CostEstimate) -> int:
    """The limit on output that keeps the request within every budget."""
    bare = estimate.amount(0)
    each = estimate.amount(1_000_000).plus(bare, -1)
    limits = [
        int((b.limit - b.used(spent) - bare.in_unit(b.unit)) * 1_000_000 / each.in_unit(b.unit))
        for b in budgets
        if each.in_unit(b.unit)
    ]
    return max(1, min([estimate.output_tokens, *limits]))


def frees_at_s(
    budget: Budget, estimate: CostEstimate, week: Sequence[tuple[float, Amount]], midnight_s: float
) -> float | None:
    """When the budget will have room again. `week` is the spend, oldest first, by latest time."""
    room = budget.limit - estimate.least.in_unit(budget.unit)
    if budget.period in ("turn", "conversation") or room < 0:
        return None
    if budget.period == "day":
        return midnight_s
    used = sum(amount.in_unit(budget.unit) for _, amount in week)
    for at_s, amount in week:
        used -= amount.in_unit(budget.unit)
        if used <= room:
            return at_s + WEEK_S
    return None
