"""Times the exec daemon's tools through the real client, and watches its memory.

Needs ripgrep, and 1.3 GB of room in the temporary folder.
"""

import asyncio
import statistics
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import psutil

from ullage.executor.client import Executor
from ullage.settings.home import Home
from ullage_daemon.protocol.tools import ReadFile, Ripgrep, Terminal
from ullage_daemon.protocol.workspace import Resolve

GIGABYTE_LINES = 10_000_000
TREE_FILES = 20_000


def row(measure: str, result: str, goal: str = "") -> None:
    print(f"{measure:<42}{result:<28}{goal}".rstrip())


def executor_for(root: Path) -> Executor:
    root.mkdir(exist_ok=True)
    home = Home.at(root.with_name("home"))
    return Executor(str(root), home, allow_env=[], secrets=list, on_background=lambda _: None)


async def median_ms(runs: int, *jobs: Callable[[], Awaitable[object]]) -> list[float]:
    """The jobs take turns, so that noise falls on each alike. The first round is a warm-up."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(runs + 1):
        for job, taken in zip(jobs, times, strict=True):
            start = time.perf_counter()
            await job()
            taken.append((time.perf_counter() - start) * 1000)
    return [statistics.median(taken[1:]) for taken in times]


def plain(*arguments: str, cwd: Path) -> Callable[[], Awaitable[object]]:
    return lambda: asyncio.to_thread(
        subprocess.run, arguments, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True
    )


async def small_calls(root: Path) -> None:
    executor = executor_for(root)
    (root / "small.py").write_text("print('hello')\n" * 100)
    start_ms, _ = await median_ms(10, executor.initialize, executor.close)
    row("Start and handshake", f"{start_ms:.0f} ms")
    (read_ms,) = await median_ms(1000, lambda: executor.call(ReadFile(path="small.py")))
    row("A small read, there and back", f"{read_ms:.2f} ms", "under 1 ms")
    (resolve_ms,) = await median_ms(1000, lambda: executor.call(Resolve("small.py")))
    row("Resolving a path", f"{resolve_ms:.2f} ms")

    def echo(sandboxed: bool) -> Callable[[], Awaitable[object]]:
        request = Terminal(command="echo ok", change_set="", sandboxed=sandboxed)
        return lambda: executor.call(request)

    ours_ms, bash_ms = await median_ms(100, echo(False), plain("bash", "-c", "echo ok", cwd=root))
    row("`echo ok`, with its snapshots", f"{ours_ms:.1f} ms (bash: {bash_ms:.1f})")
    if (await executor.initialize()).no_sandbox_reason is None:
        row("The same in the sandbox", f"{(await median_ms(50, echo(True)))[0]:.1f} ms")
    await executor.close()


async def search(root: Path) -> None:
    executor = executor_for(root)
    filler = "def function(argument):\n    return argument + 1\n" * 200
    for number in range(TREE_FILES):
        path = root / f"package{number % 200}" / f"module{number}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(filler + "needle = 1\n" * (number % 200 == 0))
    await executor.initialize()
    await daemon_is_idle()
    ours_ms, rg_ms = await median_ms(
        20, lambda: executor.call(Ripgrep(pattern="needle")), plain("rg", "-n", "needle", cwd=root)
    )
    result = f"{ours_ms / rg_ms:.2f} × rg's {rg_ms:.0f} ms"
    row(f"ripgrep over {TREE_FILES:,} files", result, "within 1.2 ×")
    await executor.close()


async def gigabytes(root: Path) -> None:
    executor = executor_for(root)
    with (root / "big.log").open("wb") as file:
        file.writelines([(b"x" * 99 + b"\n") * 10_000] * (GIGABYTE_LINES // 10_000))
    for name, request in {
        "A command that prints 1 GB": Terminal(
            command="cat big.log", change_set="", sandboxed=False
        ),
        "A read near the end of a 1 GB file": ReadFile(path="big.log", offset=GIGABYTE_LINES - 9),
    }.items():
        await executor.initialize()
        start, peak_bytes = time.perf_counter(), 0
        call, process = asyncio.create_task(executor.call(request, lambda _: None)), daemon()
        while not call.done():
            await asyncio.wait([call], timeout=0.01)
            peak_bytes = max(peak_bytes, process.memory_info().rss)
        assert not call.result().is_error
        result = f"{peak_bytes / 1e6:.0f} MB, {time.perf_counter() - start:.1f} s"
        row(name, result, "under 80 MB")
    await executor.close()


def daemon() -> psutil.Process:
    return next(child for child in psutil.Process().children() if "-m" in child.cmdline())


async def daemon_is_idle() -> None:
    """Its first snapshot would compete with whatever is being timed."""
    process = daemon()
    while await asyncio.to_thread(process.cpu_percent, 1):
        pass


async def main() -> None:
    row("Measure", "Result", "Goal")
    for benchmark in (small_calls, search, gigabytes):
        with tempfile.TemporaryDirectory() as folder:
            await benchmark(Path(folder, "workspace"))


if __name__ == "__main__":
    asyncio.run(main())
