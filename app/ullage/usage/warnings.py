"""Warnings about spend and context. Each is given once, as its threshold is crossed."""

from ullage.domain.events import Notice
from ullage.domain.window import Occupancy
from ullage.settings.schema import BudgetTable
from ullage.usage.budgets import Amount, Spent, budgets_of
from ullage.usage.labels import BAR_FROM_PERCENT, dollars_label, gauge_label


def spend_warnings(table: BudgetTable, spent: Spent, latest: Amount) -> list[Notice]:
    """Warn of each threshold that the `latest` part of what is `spent` has crossed."""
    notices = []
    for budget in budgets_of(table):
        used, mark = budget.used(spent), budget.limit * table.usage_warning_threshold
        if used - latest.in_unit(budget.unit) < mark <= used:
            message = f"Work will pause at the limit of the {gauge_label(budget.gauge(spent))}."
            notices.append(Notice(kind="budget", message=message))
    today = spent["day"].dollars
    if 0 < table.daily_cost_notice <= today < table.daily_cost_notice + latest.dollars:
        message = f"Today's spend has reached {dollars_label(today)}. This notice stops nothing."
        notices.append(Notice(kind="spend", message=message))
    return notices


def context_warnings(before: Occupancy | None, after: Occupancy) -> list[Notice]:
    if not (before.percent if before else 0) < BAR_FROM_PERCENT <= after.percent:
        return []
    message = (
        f"The context is {after.percent}% full. Older history will be summarised to make room."
    )
    return [Notice(kind="context", message=message)]
