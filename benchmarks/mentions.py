"""How soon `@` answers in a project of 100,000 files, through the real daemon.

python -m benchmarks.mentions
"""

import asyncio
import os
import random
import statistics
import tempfile
import time
from collections.abc import Awaitable
from pathlib import Path
from typing import Any

from ullage.executor.client import Executor
from ullage.settings.home import Home
from ullage_daemon.protocol.base import Request
from ullage_daemon.protocol.mentions import FindFiles, ListFiles

_FOLDERS, _FILES_EACH = 5_000, 20
_WORDS = (
    *("src", "lib", "core", "test", "components", "server", "client", "models", "views", "api"),
    *("internal", "packages", "widgets", "render", "parser", "config", "storage", "文档"),
)
# The last ones match little or nothing, so every kind of match is sought through the whole list.
_QUERIES = ("", "s", "parser", "core/api", "文档", "srvcfg19py", "componentsrenderparserq", "zzz")
_REPEATS = 15


def _make_project(root: Path) -> None:
    choose = random.Random(1).choices
    for number in range(_FOLDERS):
        folder = root.joinpath(*choose(_WORDS, k=2 + number % 4), str(number))
        folder.mkdir(parents=True)
        for index in range(_FILES_EACH):
            (folder / f"{'_'.join(choose(_WORDS, k=2))}{index}.py").touch()


async def _timed(work: Awaitable[object]) -> tuple[float, float]:
    """How long it took in all, and how much of that was this process's own work, in ms."""
    start_s, cpu_s = time.perf_counter(), time.process_time()
    await work
    return (time.perf_counter() - start_s) * 1000, (time.process_time() - cpu_s) * 1000


async def _measure(root: Path, home: Home) -> None:
    executor = Executor(str(root), home, allow_env=(), secrets=list, on_background=lambda _: None)
    try:
        await executor.initialize()
        print(f"{'':28}{'median ms':>10}{'worst ms':>10}{'in the app ms':>15}")
        requests: list[Request[Any]] = [
            ListFiles(),
            *(FindFiles(query, 30) for query in _QUERIES),
        ]
        for request in requests:
            repeats = _REPEATS if isinstance(request, FindFiles) else 3
            runs = [await _timed(executor.call(request)) for _ in range(repeats)]
            waits, own = zip(*runs, strict=True)
            name = f"@{request.query}" if isinstance(request, FindFiles) else "listing afresh"
            print(f"{name:28}{statistics.median(waits):10.1f}{max(waits):10.1f}{max(own):15.1f}")
        # Each `@` lists the project afresh, and the last list answers meanwhile.
        listing, meanwhile = asyncio.create_task(executor.call(ListFiles())), []
        while not listing.done():
            meanwhile.append((await _timed(executor.call(FindFiles("parser", 30))))[0])
        middle, worst = statistics.median(meanwhile), max(meanwhile)
        print(f"{'@parser while listing':28}{middle:10.1f}{worst:10.1f}")
    finally:
        await executor.close()


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ULLAGE_HOME"] = f"{scratch}/home"
        _make_project(root := Path(scratch, "project"))
        asyncio.run(_measure(root, Home.find()))


if __name__ == "__main__":
    main()
