"""A long conversation in the real window: opening it, sending, streaming, and leaving it open.

Run: python -m benchmarks.transcript (Linux, with Xvfb, chromium, unshare and ip)

A stall is the time between two ticks of a 1 ms timer. The server is another process.
"""

import asyncio
import itertools
import os
import statistics
import sys
import time
from pathlib import Path

import psutil
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication

from benchmarks import launch, paced_server
from benchmarks.long_conversation import store_conversation
from benchmarks.paced_server import CLOCK, REPLIES, TOKENS
from tests.ui.driver import Driver
from ullage.domain.messages import AssistantMessage
from ullage.settings.home import Home
from ullage.ui.conversations import open_conversation, start_conversation
from ullage.ui.loop import QtLoop
from ullage.ui.theme.style import follow_system

EVENTS = [50_000, 500_000]
OPENINGS, SENDINGS = 5, 9
IDLE_S = 5
CONFIG = '[model.local]\nbase_url = "http://127.0.0.1:{port}/v1"\ncontext_window = 1_000_000\n'


async def opening_ms(project: Path, conversation_id: str) -> list[float]:
    """From the click until its end is painted, in a window that has not had it open."""
    app = Driver(project)
    await app.loaded()
    await asyncio.sleep(1)
    starts_s = {clock: clock() for clock in (time.perf_counter, time.process_time)}
    await open_conversation(app.state, conversation_id)
    await app.until(lambda: app.transcript.widgets)
    app.window.repaint()
    elapsed_ms = [(clock() - start_s) * 1000 for clock, start_s in starts_s.items()]
    await app.close()
    return elapsed_ms


async def sending_ms(app: Driver) -> float:
    """From the press of Enter until the server has the whole request."""
    app.type(CLOCK)
    await asyncio.sleep(0.3)
    pressed_s = time.monotonic()
    app.press("Return")
    await asyncio.sleep(0.3)  # Looking at the window meanwhile would slow it.
    await app.idle()
    [(_, answer)] = await app.state.conversation._state.log.latest(AssistantMessage, limit=1)
    return (float(answer.text) - pressed_s) * 1000


async def show_sendings(app: Driver) -> None:
    """It starts in a long conversation, and ends in a new one."""
    long = [await sending_ms(app) for _ in range(SENDINGS)]
    new = []
    for _ in range(SENDINGS):
        await start_conversation(app.state, app.state.conversation.workspace)
        new.append(await sending_ms(app))
    show("Enter to request sent, first of a launch, ms", long[0], 10)
    show("Enter to request sent, long conversation, ms", statistics.median(long), 10)
    show("Enter to request sent, new conversation, ms", statistics.median(new), 10)


async def stalls_ms(app: Driver, message: str) -> list[list[float]]:
    """By the clock, and by the processor's time, which other programs don't add to."""
    ticks: list[tuple[float, float]] = []
    timer = QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks.append((time.perf_counter(), time.thread_time())))
    conversation = app.state.conversation
    timer.start()
    await conversation.submit(message)
    await conversation.wait()
    await asyncio.sleep(0.2)
    timer.stop()
    entries = await conversation.history.before(limit=3)
    if not any(len(getattr(entry.event, "text", "")) >= TOKENS for entry in entries):
        sys.exit(f"The reply did not arrive: {entries}")
    return [
        [(b - a) * 1000 for a, b in itertools.pairwise(clock)] for clock in zip(*ticks, strict=True)
    ]


async def in_the_window(project: Path, ids: list[str]) -> None:
    streamed = await store_conversation(Home.find().database, str(project), EVENTS[0])
    app = Driver(project, resume=streamed)
    await app.loaded()
    await asyncio.sleep(2)
    await show_sendings(app)
    await open_conversation(app.state, streamed)
    for name in REPLIES:
        clock, cpu = await stalls_ms(app, name)
        show(f"Stall in {name}, p99, ms", p99(clock), 16, p99(cpu))
        show(f"Stall in {name}, worst, ms", max(clock), 50, max(cpu))
    await app.close()
    for events, each in zip(EVENTS, ids, strict=True):
        runs = [await opening_ms(project, each) for _ in range(OPENINGS)]
        clock_ms, cpu_ms = map(statistics.median, zip(*runs, strict=True))
        show(f"Open {events:,} events, ms", clock_ms, 200, cpu_ms)


def from_outside(screen: launch.Screen, project: Path, conversation_id: str) -> None:
    ullage = [sys.executable, "-m", "ullage", str(project), "--resume", conversation_id]
    with screen.showing(ullage) as (_, process):
        time.sleep(2 * launch.SETTLE_S)  # The caret has stopped blinking by then.
        before_s = cpu_s(process)
        time.sleep(IDLE_S)
        show("Idle, % of a core", (cpu_s(process) - before_s) / IDLE_S * 100, 0)
    ours_mb, chromium_mb = screen.memory_mb(ullage), screen.memory_mb(launch.CHROMIUM)
    show(f"PSS with daemon, MB; Chromium {chromium_mb:.0f}", ours_mb, round(chromium_mb / 2))


def cpu_s(process: psutil.Process) -> float:
    return sum(sum(each.cpu_times()[:2]) for each in [process, *process.children(recursive=True)])


def p99(values: list[float]) -> float:
    return statistics.quantiles(values, n=100)[-1]


def show(name: str, value: float, goal: int, cpu: float | None = None) -> None:
    print(f"{name:44}{value:9.1f}{goal:6}{'' if cpu is None else f'{cpu:8.1f}'}", flush=True)


def measure(folder: Path) -> None:
    project = folder / "project"
    (folder / "config.toml").write_text(CONFIG.format(port=paced_server.start()))
    database = Home.at(folder).database
    ids = [asyncio.run(store_conversation(database, str(project), events)) for events in EVENTS]
    print(f"{'':44}{'Ullage':>9}{'Goal':>6}{'Of CPU':>8}")
    with launch.virtual_screen(folder) as screen:
        from_outside(screen, project, ids[0])
    # On no display, so that the figures are the window's own and not an X server's.
    os.environ |= {"QT_QPA_PLATFORM": "offscreen", "ULLAGE_HOME": str(folder)}
    app = QApplication(["ullage", "-style", "fusion"])
    app.setQuitOnLastWindowClosed(False)
    follow_system(app)
    with asyncio.Runner(loop_factory=QtLoop) as runner:
        runner.run(in_the_window(project, ids))


if __name__ == "__main__":
    with launch.isolated() as empty:
        measure(empty)
