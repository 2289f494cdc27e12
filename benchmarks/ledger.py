"""A budget check and a spend report, with a million requests in the ledger.

Run: python -m benchmarks.ledger
"""

import asyncio
import statistics
import time

from benchmarks.headless import scratch
from ullage.agent.config_store import ConfigStore
from ullage.agent.usage_reports import UsageReports, period_starts
from ullage.settings.home import Home
from ullage.store import ledger
from ullage.store.database import Database

REQUESTS = 1_000_000

# One every 30 seconds for a year, among 5 models and 12 projects.
FILL = """
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
INSERT INTO spend SELECT ? - i * 30, 'c' || (i / 200), 1, '/project' || (i % 12),
    'model' || (i % 5), 'reply', 900, 20000, 0, 300, 0, 0, 0.01, 5000, 0 FROM n
"""


async def median_ms(work, runs: int) -> float:
    times = []
    for _ in range(runs):
        start_s = time.perf_counter()
        await work()
        times.append((time.perf_counter() - start_s) * 1000)
    return statistics.median(times)


async def main() -> None:
    with scratch() as place:
        home = Home.at(place.root / "home")
        database = Database(home.database)
        await database.execute(FILL, REQUESTS, time.time())
        usage_reports = UsageReports(database, ConfigStore(home, database, None))
        rows = {
            "a budget check": (
                lambda: ledger.reserve(database, period_starts(time.time()), lambda _: (0, None)),
                500,
            ),
            "the report for 30 days": (lambda: usage_reports.report(30), 9),
            "the report for all time": (usage_reports.report, 9),
            "CSV for all time": (usage_reports.csv, 1),
        }
        for name, (work, runs) in rows.items():
            print(f"{name:<26}{await median_ms(work, runs):9.2f} ms")
        await database.close()


if __name__ == "__main__":
    asyncio.run(main())
