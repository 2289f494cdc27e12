"""A tick with nothing due, and the lists of the Schedules page, with few tasks and with many.

Run: python -m benchmarks.schedules
"""

import asyncio
import os
import time

from benchmarks.headless import scratch
from benchmarks.ledger import median_ms
from ullage.agent.api import Agent, ceiling_label
from ullage.domain.events import StopConditions
from ullage.domain.schedules import Schedule, TaskDefinition
from ullage.store import schedules
from ullage.store.database import Database

FILL = """
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
INSERT INTO task_runs (task, due_s, started_at_s, outcome, is_tidied)
SELECT id, i, i, 'completed', 1 FROM n, tasks
"""


async def measure(tasks: int, runs_each: int) -> None:
    with scratch() as place:
        os.environ["ULLAGE_HOME"] = str(place.root / "home")
        agent = await Agent.start()
        database, scheduler = Database(agent.home.database), agent.scheduler
        task = TaskDefinition(
            prompt="Fix any failing test.",
            folder=str(place.root),
            schedule=Schedule(cron="0 9 * * 1-5", zone="Europe/Berlin"),
            stop_conditions=StopConditions(max_cost=1),
        )
        for number in range(tasks):
            await schedules.save(database, str(number), task, time.time())
        await database.execute(FILL, runs_each)

        async def page() -> None:
            await scheduler.runs()
            for _ in await scheduler.tasks():
                ceiling_label(task.schedule, task.stop_conditions, time.time())

        tick_ms = await median_ms(lambda: scheduler.tick(attended=False), 9)
        page_ms = await median_ms(page, 9)
        print(f"{tasks} tasks, {runs_each} runs each: tick {tick_ms:.1f} ms, page {page_ms:.1f} ms")
        await database.close()
        await agent.close()


if __name__ == "__main__":
    asyncio.run(measure(3, 10))
    asyncio.run(measure(100, 5000))
