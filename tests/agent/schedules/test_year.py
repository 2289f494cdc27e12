"""A seeded year in which two processes tick, are killed, sleep, and have their clock changed.

Every run is claimed in the real database. The weekly task's runs are real conversations too, with
a model that spends all it can. The others' only take time.
"""

import asyncio
import random
import time
from bisect import bisect_right
from collections import Counter
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.agent.test_budgets import PRICE
from tests.fakes.provider import call, reply
from ullage.agent.schedules.runs import RunExecutor
from ullage.agent.schedules.times import CORRECTION_S, due_at
from ullage.domain.events import StopConditions
from ullage.domain.schedules import RunOutcome, Schedule, TaskDefinition
from ullage.store import schedules
from ullage.store.database import Database

ZONE = ZoneInfo("Europe/Berlin")
HOUR_S, DAY_S = 3600, 86_400
START_S = datetime(2030, 1, 1, 0, 5, tzinfo=ZONE).timestamp()
ONCE_S = START_S + 200 * DAY_S
LIMIT = 0.30


def times_by_hand(hours, minute, weekdays=range(7)):
    """Work the times out without the cron library, for the years that a wrong clock may show."""
    days = (date(2026, 1, 1) + timedelta(n) for n in range(9 * 365))
    times = []
    for day in (day for day in days if day.weekday() in weekdays):
        for hour in hours:
            at = datetime(day.year, day.month, day.day, hour, minute, tzinfo=ZONE)
            is_skipped = datetime.fromtimestamp(at.timestamp(), ZONE).hour != hour
            times.append((at.replace(hour=3, minute=0) if is_skipped else at).timestamp())
    return times


TASKS = {
    "nightly": ({"cron": "30 2 * * *"}, times_by_hand([2], 30)),
    "office": ({"cron": "0 9,10,17 * * 1-5"}, times_by_hand([9, 10, 17], 0, range(5))),
    "weekly": ({"cron": "0 9 * * 1"}, times_by_hand([9], 0, [0])),
    "once": ({"at_s": ONCE_S}, [ONCE_S]),
}


class Year:
    def __init__(self, seed, agent, provider):
        self.random, self.provider = random.Random(seed), provider
        self.true_s, self.error_s = START_S, 0.0
        self.processes = [Database(agent.home.database) for _ in range(2)]
        self.executor = RunExecutor(agent, self.processes[0], lambda: None)
        self.under_way = {}
        """Each task's claim, with the process that holds it."""
        self.ran = {name: set() for name in TASKS}
        self.last_look_s = dict.fromkeys(TASKS, START_S)
        self.looks_s = []
        self.killed, self.found_killed = set(), set()
        self.events = Counter()
        self.bills = []

    def now_s(self):
        return self.true_s + self.error_s

    def pass_time(self):
        roll, uniform = self.random.random(), self.random.uniform
        self.true_s += uniform(0, 12 * HOUR_S)
        if roll < 0.02:
            self.events["sleep"] += 1
            self.true_s += uniform(1, 6) * DAY_S
        elif roll < 0.05:
            self.events["small step back"] += 1
            self.error_s = self.looks_s[-1] - uniform(0, 2 * HOUR_S) - self.true_s
        elif roll < 0.07:
            self.events["wrong clock"] += 1
            self.error_s = self.random.choice([-1, 1]) * self.random.choice([0.2, 3, 900]) * DAY_S
        elif roll < 0.4:
            self.error_s = 0

    async def tick(self):
        now_s, busy = self.now_s(), set(self.under_way)

        def decide(task, since_s):
            return due_at(task.schedule, since_s, now_s)

        ticks = [schedules.claim_due(process, now_s, decide) for process in self.processes]
        for process, claims in zip(self.processes, await asyncio.gather(*ticks), strict=True):
            for claim in claims:
                await self.take(process, claim, claims)
        for name in TASKS.keys() - busy:
            self.require_nothing_lost(name)
        self.looks_s.append(now_s)

    async def take(self, process, claim, claims):
        run, name = claim.run, claim.run.task_id
        if run.outcome:
            assert run.outcome is RunOutcome.INTERRUPTED
            self.found_killed.add(run.id)
            await schedules.note_tidied(process, run)
            if [other for other in claims if other.lock is claim.lock][-1] is claim:
                claim.lock.release()
            return
        assert name not in self.under_way, "Two runs overlap."
        assert run.due_s not in self.ran[name], "A run is doubled."
        assert run.due_s == self.latest_s(name), "Missed runs did not become the latest one."
        self.ran[name].add(run.due_s)
        self.under_way[name] = process, claim

    def latest_s(self, name):
        times = TASKS[name][1]
        return times[index - 1] if (index := bisect_right(times, self.now_s())) else 0

    def require_nothing_lost(self, name):
        latest_s = self.latest_s(name)
        if self.last_look_s[name] < latest_s and latest_s not in self.ran[name]:
            # The clock passed this time shortly before it was set back, and a later run covered it.
            assert any(0 <= at_s - latest_s <= CORRECTION_S for at_s in self.looks_s), "It is lost."
        self.last_look_s[name] = self.now_s()

    async def work(self):
        """Which process won a claim is left to chance, so nothing here may depend on that."""
        for name, (process, claim) in sorted(self.under_way.items()):
            if self.random.random() < 0.05:
                self.killed.add(claim.run.id)  # All that a kill leaves is a lock that is free.
            elif self.random.random() < 0.2:
                self.events["long run"] += 1
                continue
            elif name == "weekly":
                await self.converse(claim)
            else:
                await schedules.end(process, claim.run, RunOutcome.COMPLETED, "")
                await schedules.note_tidied(process, claim.run)
            claim.lock.release()
            del self.under_way[name]

    async def converse(self, claim):
        steps, bill = self.random.choice([0, 99]), []

        def spend(request):
            output = min(request.output_limit, 1_000)
            bill.append((request.tokens * PRICE["input"] + output * PRICE["output"]) / 1e6)
            step = call("read_file", path=f"{len(bill)}") if len(bill) <= steps else reply("Done.")
            return step.but(usage=(request.tokens, output))

        self.provider.respond_with(spend)
        await self.executor.carry_out(claim, attended=False)
        self.bills.append(sum(bill))

    async def resume_what_paused(self):
        """The user resumes a task as soon as three failures have paused it."""
        for task in await schedules.tasks(self.processes[0]):
            if task.pause_reason:
                self.events["pause"] += 1
                runs = await schedules.latest_runs(self.processes[0], 10**6)
                ended = [run for run in runs if run.task_id == task.id and run.outcome]
                assert [run.outcome.is_failure for run in ended[:3]] == [True] * 3
                await schedules.resume(self.processes[0], task.id, self.now_s())


@pytest.mark.parametrize("seed", [1])
async def test_no_run_is_doubled_lost_or_over_its_limit(
    seed, start, provider, home, project, monkeypatch
):
    provider.configure(home, context_window=200_000, price=PRICE)
    year = Year(seed, (await start()).agent, provider)
    monkeypatch.setattr(time, "time", year.now_s)
    for name, (when, _) in TASKS.items():
        task = TaskDefinition(
            prompt=name,
            folder=str(project),
            schedule=Schedule(**when, zone=ZONE.key),
            stop_conditions=StopConditions(max_cost=LIMIT),
            worktree=False,
        )
        await schedules.save(year.processes[0], name, task, START_S)

    try:
        while year.true_s < START_S + 365 * DAY_S:
            await year.tick()
            await year.work()
            await year.resume_what_paused()
            year.pass_time()
        await year.tick()
        runs = await schedules.latest_runs(year.processes[0], 10**6)
    finally:
        for _, claim in year.under_way.values():
            claim.lock.release()
        for process in year.processes:
            await process.close()

    assert len(runs) == sum(map(len, year.ran.values())) > 600
    assert year.ran["once"] == {ONCE_S}
    assert year.found_killed == year.killed
    assert {run.id for run in runs if run.outcome is RunOutcome.INTERRUPTED} == year.killed
    assert 0.6 * LIMIT < max(year.bills) <= LIMIT
    assert {RunOutcome.LIMIT, RunOutcome.COMPLETED} < {run.outcome for run in runs}
    assert min(len(year.bills), len(year.killed), *year.events.values()) > 0
    assert len(year.events) == 5
