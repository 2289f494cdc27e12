"""`ullage usage`."""

import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from ullage.cli.arguments import ShowUsage
from ullage.cli.started_agent import started_agent
from ullage.cli.status import ExitStatus
from ullage.domain.gauge import Gauge
from ullage.domain.text import printable
from ullage.usage.bill import saving_sentence
from ullage.usage.budgets import Amount, budgets_of
from ullage.usage.charges import Charge
from ullage.usage.labels import amount_label, gauge_label, spend_label
from ullage.usage.spend import Spend, SpendReport
from ullage.usage.tables import spend_table


async def run_usage(request: ShowUsage) -> int:
    async with started_agent() as agent:
        if agent.config_error:
            raise agent.config_error
        if request.form == "csv":
            sys.stdout.buffer.write((await agent.usage_reports.csv(request.days)).encode())
            return ExitStatus.DONE
        report = await agent.usage_reports.report(request.days)
        saved = await agent.usage_reports.folding_saving(request.days)
        gauges = await agent.usage_reports.gauges()
    of_a_turn = (b for b in budgets_of(agent.config.budget) if b.period == "turn")
    unused = [budget.gauge({"turn": Amount()}) for budget in of_a_turn]
    if request.form == "json":
        text = _as_json(report, saved, gauges + unused)
    else:
        text = _as_text(report, saved, gauges, unused)
    sys.stdout.write(f"{text}\n")
    return ExitStatus.DONE


def _groups(report: SpendReport) -> dict[str, Mapping[str, Spend]]:
    return {"day": report.by_day, "model": report.by_model, "project": report.by_project}


def _as_text(
    report: SpendReport, saved: Charge, gauges: Sequence[Gauge], of_a_turn: Sequence[Gauge]
) -> str:
    limits = (f"each {gauge.name}: {amount_label(gauge.limit, gauge.unit)}" for gauge in of_a_turn)
    budgets = "\n".join([*map(gauge_label, gauges), *limits]) or "No budget is set."
    total = report.total
    if not total.requests:
        return f"Nothing has been spent in this time.\n{budgets}"
    tables = (spend_table(by, spends) for by, spends in _groups(report).items())
    savings = f"{total.cache_hit_rate or 0:.0%} of input was read from a cache. "
    savings += saving_sentence(saved)
    return printable("\n\n".join([*tables, f"{spend_label(total)}\n{savings}", budgets]))


def _as_json(report: SpendReport, saved: Charge, gauges: Sequence[Gauge]) -> str:
    groups = {
        f"by_{by}": [{by: name, **_fields(spend)} for name, spend in spends.items()]
        for by, spends in _groups(report).items()
    }
    budgets = [vars(gauge) | {"left": gauge.left} for gauge in gauges]
    saving = {"dollars": saved.dollars, "tokens": round(saved.tokens)}
    return json.dumps(
        {"total": _fields(report.total), **groups, "folding_saving": saving, "budgets": budgets}
    )


def _fields(spend: Spend) -> dict[str, Any]:
    return spend._asdict() | {"total": spend.total, "cost": spend.known_cost}
