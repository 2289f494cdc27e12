"""One turn of 3,000 steps in the real window: as its steps arrive, and opened afterwards.

Run: python -m benchmarks.long_turn (Linux, with unshare and ip)

The steps are stored as the agent would store them, with no model. All times are of the processor.
"""

import asyncio
import os
import statistics
import time
from pathlib import Path

from PySide6.QtWidgets import QApplication

from benchmarks import launch
from benchmarks.transcript import OPENINGS, opening_ms
from tests.ui.driver import Driver
from ullage.domain.events import Event, Outcome, TurnEnd, TurnStart
from ullage.domain.messages import AssistantMessage, ToolCall, ToolResult, UserMessage
from ullage.ui.loop import QtLoop
from ullage.ui.theme.style import follow_system

STEPS, MEASURED_STEPS, BATCH_STEPS = 3000, 50, 50


def step(number: int, says_every: int) -> list[Event]:
    call = ToolCall(id="a", name="read_file", arguments=f'{{"path": "src/{number}.py"}}')
    text = "I'll read these next." if number % says_every == 0 else ""
    return [
        AssistantMessage(text=text, reasoning="That file matters.", tool_calls=(call,)),
        ToolResult(call_id="a", name="read_file", text="a line of the file\n" * 20),
    ]


def drawing_ms(app: Driver) -> float:
    started_s = time.thread_time()
    app.transcript.draw()
    return (time.thread_time() - started_s) * 1000


async def measure(project: Path, name: str, says_every: int) -> None:
    app = Driver(project)
    await app.loaded()
    conversation = app.state.conversation
    await conversation.model()
    append = conversation._state.append
    await append(TurnStart(model="local", mode="auto"), UserMessage(text="Read it all."))
    for first in range(0, STEPS, BATCH_STEPS):
        numbers = range(first, first + BATCH_STEPS)
        await append(*(event for number in numbers for event in step(number, says_every)))
        await asyncio.sleep(0.02)
    changed_ms, unchanged_ms = [], []
    for number in range(STEPS, STEPS + MEASURED_STEPS):
        await append(*step(number, says_every))
        changed_ms.append(drawing_ms(app))
        unchanged_ms.append(drawing_ms(app))
    await append(AssistantMessage(text="It is all read."), TurnEnd(outcome=Outcome.COMPLETED))
    await app.close()
    opened_ms = [(await opening_ms(project, conversation.id))[1] for _ in range(OPENINGS)]
    figures = map(statistics.median, (changed_ms, unchanged_ms, opened_ms))
    print(f"{name:28}" + "".join(f"{each:14.1f}" for each in figures), flush=True)


async def measure_all(project: Path) -> None:
    print(f"{'Median, ms':28}{'A new step':>14}{'A frame':>14}{'Opening':>14}")
    for name, says_every in [("every step", 1), ("every 10th", 10), ("only the first", 2 * STEPS)]:
        await measure(project, f"Words at {name}", says_every)


if __name__ == "__main__":
    with launch.isolated() as folder:
        os.environ |= {"QT_QPA_PLATFORM": "offscreen", "ULLAGE_HOME": str(folder)}
        application = QApplication(["ullage", "-style", "fusion"])
        application.setQuitOnLastWindowClosed(False)
        follow_system(application)
        with asyncio.Runner(loop_factory=QtLoop) as runner:
            runner.run(measure_all(folder / "project"))
