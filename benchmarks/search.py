"""Searching and listing 1,000 conversations, and what indexing and erasing cost.

Run: python -m benchmarks.search
"""

import asyncio
import random
import time
from functools import partial
from pathlib import Path

from benchmarks.headless import scratch
from benchmarks.ledger import median_ms
from ullage.agent.library.library import ConversationLibrary
from ullage.domain.events import Entry
from ullage.domain.messages import AssistantMessage, ToolResult, UserMessage
from ullage.store.database import Database
from ullage.store.event_log import EventLog

CONVERSATIONS, TURNS = 1000, 20
ROOT = Path(__file__).parent.parent
QUERIES = [
    "the",
    "th",
    "a",
    "conversation",
    "daemon window token",
    "self._",
    ".",
    "的",
    "上下文",
    "zzz",
]


def lines_of(paths) -> list[str]:
    lines = (line.strip() for path in sorted(paths) for line in path.read_text().splitlines())
    return list(filter(None, lines))


async def fill(database: Database) -> list[str]:
    """With this project's own prose and code, and Chinese in every tenth."""
    pick = random.Random(1).choices
    prose, code = lines_of(ROOT.glob("docs/*.md")), lines_of(ROOT.glob("app/**/*.py"))
    chinese = lines_of([ROOT / "benchmarks/chinese.txt"])
    ids = [f"{number:012x}" for number in range(CONVERSATIONS)]
    for number, conversation_id in enumerate(ids):
        said, events = prose if number % 10 else chinese, []
        for _ in range(TURNS):
            events += [
                UserMessage(text=" ".join(pick(said, k=2))),
                ToolResult(call_id="1", name="read_file", text="\n".join(pick(code, k=60))),
                AssistantMessage(text="\n".join(pick(said, k=6) + pick(code, k=6))),
            ]
        entries = [Entry(seq, 1, time.time(), event) for seq, event in enumerate(events, 1)]
        log = EventLog(database, conversation_id, f"/project{number % 12}")
        await log.append(entries, events[0].text[:60])
    return ids


async def main() -> None:
    with scratch() as place:
        database = Database(place.root / "ullage.db")
        library, ids = ConversationLibrary(database), iter(await fill(database))
        indexing_ms = await median_ms(library.index, 1)
        rows = {"index all, as after an upgrade": indexing_ms}
        rows["of which, a turn"] = indexing_ms / CONVERSATIONS / TURNS
        for query in QUERIES:
            rows[f"search {query}"] = await median_ms(partial(library.search, query), 9)
        rows["list"] = await median_ms(library.everything, 9)
        rows["delete one"] = await median_ms(lambda: library.delete(next(ids)), 3)
        rows["erase its traces"] = await median_ms(library.scrub, 1)
        for name, time_ms in rows.items():
            print(f"{time_ms:9.2f} ms  {name}")
        print(f"{database.path.stat().st_size / 1e6:9.0f} MB  the database")
        await database.close()


if __name__ == "__main__":
    asyncio.run(main())
