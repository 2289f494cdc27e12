"""Usage, written the same way wherever it is shown."""

from ullage.domain.events import StopConditions
from ullage.domain.gauge import Gauge
from ullage.domain.window import Occupancy
from ullage.usage.spend import Spend

BAR_FROM_PERCENT = 80
_BAR_CELLS = 6


def turn_label(occupancy: Occupancy) -> str:
    """Write `tokens 1234/8000 (15%)`, with `~` for an estimate and a bar when nearly full."""
    used = f"{_tilde(occupancy.estimated)}{occupancy.used_tokens}"
    label = f"tokens {used}/{occupancy.window.tokens} ({occupancy.percent}%)"
    if occupancy.percent < BAR_FROM_PERCENT:
        return label
    filled = min(_BAR_CELLS, occupancy.percent * _BAR_CELLS // 100)
    return f"{label} [{'█' * filled}{'░' * (_BAR_CELLS - filled)}]"


def compaction_label(before: int, after: int) -> str:
    return f"compacted {before} → {after}"


def spend_label(spend: Spend) -> str:
    return (
        f"total {_tilde(spend.estimated > 0)}{spend.total} tokens "
        f"in {spend.requests} request{'' if spend.requests == 1 else 's'}: "
        f"input {spend.input} ({spend.cached_input} cached), output {spend.output}, "
        f"cost {cost_label(spend)}"
    )


def cost_label(spend: Spend) -> str:
    """Write the cost, so that an unknown cost or a plan's never reads as zero."""
    if spend.in_plan:
        others = spend._replace(requests=spend.requests - spend.in_plan, in_plan=0)
        return f"{cost_label(others)} + plan" if others.requests else "in your plan"
    if spend.known_cost is None:
        return "unknown"
    known = f"{_tilde(spend.estimated > 0)}{dollars_label(spend.cost)}"
    return f"{known} + unknown" if spend.unpriced else known


def dollars_label(dollars: float) -> str:
    """Write a sum of dollars, with more digits if it is small."""
    if 0 < dollars < 0.0001:
        return "under $0.0001"
    return f"${dollars:.4f}" if 0 < dollars < 0.1 else f"${dollars:,.2f}"


def amount_label(amount: float, unit: str) -> str:
    return dollars_label(amount) if unit == "dollars" else f"{amount:,.0f} {unit}"


def limit_label(conditions: StopConditions, times: int = 1) -> str:
    """Write a conversation's limit, or what so many such conversations may use. It may be empty."""
    limits = {"dollars": conditions.max_cost, "tokens": conditions.max_tokens}
    return " or ".join(amount_label(n * times, unit) for unit, n in limits.items() if n)


def gauge_label(gauge: Gauge) -> str:
    """Write a gauge as `daily cost budget: $4.10 of $5.00 used, $0.90 left`."""
    amounts = (gauge.used, gauge.limit, gauge.left)
    if gauge.unit == "dollars":  # All to one precision, so that they are seen to add up.
        digits = 4 if gauge.limit < 1 or 0 < gauge.left < 0.01 else 2
        used, limit, left = (f"${n:,.{digits}f}" for n in amounts)
    else:
        used, limit, left = (f"{n:,.0f}" for n in amounts)
        limit += f" {gauge.unit}"
    return f"{gauge.name}: {used} of {limit} used, {left} left"


def _tilde(estimated: bool) -> str:
    return "~" if estimated else ""
