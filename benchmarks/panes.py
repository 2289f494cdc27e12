"""The longest that the terminal and Files panes hold up the window, under the heaviest use.

python -m benchmarks.panes

A stall is the time between two turns of the event loop. Its CPU time is given too, since that
leaves out the time for which a busy machine runs other programs.
"""

import asyncio
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import pairwise
from pathlib import Path

import psutil
from PySide6.QtCore import Qt, QTimer

from benchmarks.offscreen import run_offscreen
from tests.fakes.provider import FakeProvider
from tests.ui.driver import Driver
from ullage.settings.home import Home

_FILES, _LARGE_LINES = 100_000, 1_000_000
_PROMPT = "ready>"


@asynccontextmanager
async def _measured(name: str) -> AsyncIterator[None]:
    ticks = [(time.perf_counter(), time.thread_time())]
    timer = QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks.append((time.perf_counter(), time.thread_time())))
    timer.start()
    yield
    took_s = time.perf_counter() - ticks[0][0]
    await asyncio.sleep(0.1)
    timer.stop()
    wall, cpu = (max(b[i] - a[i] for a, b in pairwise(ticks)) * 1000 for i in (0, 1))
    print(f"{name:44}{took_s * 1000:10.0f}{wall:10.1f}{cpu:10.1f}")


def _make_project(root: Path) -> None:
    (root / "flat").mkdir(parents=True)
    for number in range(_FILES):
        (root / "flat" / f"file{number}.txt").touch()
    lines = (f'value_{n:07} = compute("some text", {n:07}) # a note\n' for n in range(_LARGE_LINES))
    (root / "large.py").write_text("".join(lines) + "needle = 1\n")
    (root / "one_line.json").write_text('{"key":[1,2]},' * (50 * 2**20 // 14))


async def _measure_terminal(app: Driver) -> None:
    async with _measured("Open the terminal, to its prompt"):
        app.press("Ctrl+`")
        await app.until(lambda: app.window.focusWidget().accessibleName() == "Terminal")
        view = app.window.focusWidget()
        await app.until(lambda: view.shown_text.endswith(_PROMPT))
    for name, command in [
        ("yes", "yes"),
        ("yes, in colour", "yes $(printf '\\033[3%dm文word ' 1 2 3 4 5 6 1 2 3 4 5 6)"),
    ]:
        async with _measured(f"{name}, for 3 s"):
            app.send(command)
            await asyncio.sleep(3)
        async with _measured("  Ctrl+C, to the prompt"):
            app.press("Ctrl+C")
            await app.until(lambda: view.shown_text.endswith(_PROMPT))


async def _measure_files(app: Driver) -> None:
    async with _measured("Open the tree"):
        app.press("Ctrl+Shift+B")
        await app.until(lambda: app.window.focusWidget().accessibleName() == "Project files")
        tree = app.window.focusWidget()
        await app.until(tree.topLevelItem(0).childCount)
        folder = tree.topLevelItem(0).child(0)
    async with _measured(f"Open a folder of {_FILES:,} files"):
        folder.setExpanded(True)
        await app.until(folder.childCount)
    async with _measured("Go to file, with the first listing"):
        app.press("Ctrl+P")
        await app.sees("large.py")
    async with _measured("Open 50 MB of Python"):
        app.send("large")
        source = await app.ready("File contents")
        await app.until(lambda: source.blockCount() > 1)
    async with _measured("  load and colour its first part"):
        await app.until(lambda: source.document().lastBlock().layout().formats())
    async with _measured("  find its last line"):
        app.press("Ctrl+F")
        app.type("needle")
        await app.until(lambda: source.line > _LARGE_LINES)
    async with _measured("Open 50 MB on one line"):
        app.state.file_wanted.emit("one_line.json", None)
        await app.until(lambda: source.document().lastBlock().text().count("key") > 1)


async def _measure(folder: Path, provider: FakeProvider) -> None:
    _make_project(root := folder / "project")
    os.environ.update(SHELL="/bin/bash", LC_ALL="C.UTF-8")
    (folder / ".bashrc").write_text(f"PS1='{_PROMPT} '\n")
    provider.configure(Home.find(), context_window=32_000)
    app = Driver(root, size=(1600, 900))
    try:
        await app.loaded()
        await asyncio.sleep(1)
        before = psutil.Process().memory_info().rss
        print(f"{'':44}{'took ms':>10}{'stall ms':>10}{'its CPU':>10}")
        await _measure_terminal(app)
        await _measure_files(app)
        grown_mb = (psutil.Process().memory_info().rss - before) / 2**20
        print(f"The window's memory grew by {grown_mb:.0f} MB.")
    finally:
        await app.close()


if __name__ == "__main__":
    run_offscreen(_measure)
