"""Spend over time, across every conversation and process: reports, and how the budgets stand."""

import time
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from functools import cached_property
from sqlite3 import Row
from typing import TYPE_CHECKING

from ullage.agent.config_store import ConfigStore
from ullage.domain.gauge import Gauge
from ullage.store import ledger
from ullage.store.database import Database
from ullage.usage.budgets import WEEK_S, Amount, Spent, budgets_of
from ullage.usage.spend import Spend, SpendReport, total
from ullage.usage.tables import CSV_KEYS, spend_csv

if TYPE_CHECKING:
    from ullage.agent.billing import FoldingSavings
    from ullage.usage.charges import Charge


class UsageReports:
    def __init__(self, database: Database, config_store: ConfigStore) -> None:
        self._database = database
        self._config_store = config_store

    async def report(self, days: int | None = None) -> SpendReport:
        """Report the spend of the last `days`, today included, or of all time."""
        await ledger.settle_orphaned(self._database)
        by_day, by_model, by_project = [
            _spends(await ledger.sums_by(self._database, column, _first_day(days)))
            for column in ("day", "model", "project")
        ]
        return SpendReport(
            total(by_day.values()), by_day, _largest_first(by_model), _largest_first(by_project)
        )

    async def folding_saving(self, days: int | None = None) -> "Charge":
        """How much more those days would have cost with folding off. It may be negative."""
        return await self._savings.since(date.fromisoformat(_first_day(days)) if days else None)

    @cached_property
    def _savings(self) -> "FoldingSavings":
        from ullage.agent.billing import FoldingSavings

        return FoldingSavings(self._database, self._config_store)

    async def csv(self, days: int | None = None) -> str:
        await ledger.settle_orphaned(self._database)
        rows = await ledger.sums_by_conversation(self._database, _first_day(days))
        return spend_csv((row[: len(CSV_KEYS)], Spend(*row[len(CSV_KEYS) :])) for row in rows)

    async def gauges(self) -> list[Gauge]:
        """The daily and weekly budgets that are set."""
        budgets = [b for b in budgets_of(self._config_store.config.budget) if b.period != "turn"]
        if not budgets:
            return []
        now_s = time.time()
        spent = spent_of(await ledger.totals(self._database, period_starts(now_s)), Amount())
        tomorrow_s = midnight_s(now_s, days_on=1)
        return [b.gauge(spent, tomorrow_s if b.period == "day" else None) for b in budgets]


def period_starts(now_s: float) -> ledger.PeriodStarts:
    return ledger.PeriodStarts(midnight_s(now_s), now_s - WEEK_S, now_s)


def spent_of(totals: ledger.LedgerTotals, turn: Amount) -> Spent:
    return {
        "turn": turn,
        "conversation": Amount(*totals.conversation),
        "day": Amount(*totals.day),
        "week": Amount(*totals.week),
    }


def midnight_s(now_s: float, days_on: int = 0) -> float:
    """The start of today, or of a later day, in this machine's time zone."""
    return datetime.combine(_day(now_s) + timedelta(days_on), datetime.min.time()).timestamp()


def _day(at_s: float) -> date:
    return datetime.fromtimestamp(at_s).date()  # noqa: DTZ006 - the user's day is the local one


def _first_day(days: int | None) -> str:
    return (_day(time.time()) - timedelta(days - 1)).isoformat() if days else ""


def _spends(rows: Iterable[Row]) -> dict[str, Spend]:
    return {name: Spend(*sums) for name, *sums in rows}


def _largest_first(spends: dict[str, Spend]) -> dict[str, Spend]:
    return dict(sorted(spends.items(), key=lambda item: (-item[1].cost, -item[1].total)))
