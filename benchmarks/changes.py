"""How long the review pane takes to show a diff, and the longest that the window stalls meanwhile.

Run: python -m benchmarks.changes
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from benchmarks.offscreen import run_offscreen
from tests.fakes.provider import FakeProvider, call
from tests.repositories import make_repository
from tests.ui.driver import Driver
from ullage.agent.api import Scope
from ullage.settings.home import Home
from ullage.ui.changes.diff_view import DiffView

CASES = {
    "20 lines, first open": ("sed -i s/price/cost/ first.py", 10),
    "20 lines": ("sed -i s/price/cost/ small.py", 10),
    "100,000 lines": ("sed -i s/price/cost/ large.py", 50_000),
    "One line of 5 MB": ("yes 'f(1);' | tr -d '\\n' | head -c 5000000 > bundle.js", 0),
    "5,000 files": ("mkdir many; for n in $(seq 5000); do echo $n > many/$n.py; done", 0),
}


async def timed_ms(work: Callable[[], Awaitable[None]]) -> tuple[float, float]:
    """The whole, and the worst stall."""
    job = asyncio.ensure_future(work())
    start_s = last_s = time.perf_counter()
    worst_s = 0.0
    while not job.done():
        await asyncio.sleep(0.001)
        now_s = time.perf_counter()
        worst_s, last_s = max(worst_s, now_s - last_s), now_s
    job.result()
    return (last_s - start_s) * 1000, worst_s * 1000


def has_rows(view: DiffView) -> bool:
    """Whether every row in view has been fetched."""
    document = view.document
    parts = document.parts(view.shown) if document else ()
    return all(pages.outline and all(map(pages.row, share)) for pages, _, share in parts)


async def measure_turn(app: Driver, scope: Scope) -> tuple[float, float, float]:
    def view() -> DiffView:
        return app.window.panes.findChild(DiffView)

    async def drawn() -> None:
        await app.until(lambda: view() and view().document and has_rows(view()))
        view().viewport().repaint()

    async def show() -> None:
        app.state.changes_wanted.emit(scope)
        await drawn()

    async def scroll() -> None:
        bar = view().verticalScrollBar()
        for step in range(1, 21):
            bar.setValue(bar.maximum() * step // 20)
            await asyncio.sleep(0.016)
            await drawn()
        await asyncio.sleep(0.3)  # For the colours.

    open_ms, open_stall_ms = await timed_ms(show)
    _, scroll_stall_ms = await timed_ms(scroll)
    await app.click("Close the changes")
    return open_ms, open_stall_ms, scroll_stall_ms


def fill(project: Path) -> Path:
    project.mkdir()
    for command, lines in CASES.values():
        if lines:
            text = "".join(f"total_{n} = price * {n}  # in cents\n" for n in range(lines))
            (project / command.split()[-1]).write_text(text)
    make_repository(project, {})
    return project


def report(name: str, open_ms: float, stall_ms: float, scroll_ms: float) -> None:
    print(f"{name:22}{open_ms:6.0f}{stall_ms:13.0f}{scroll_ms:11.0f}")


async def measure(project: Path, provider: FakeProvider) -> None:
    provider.configure(Home.find(), context_window=200_000)
    app = Driver(project, size=(1400, 900))
    print(f"{'ms':22}{'Open':>6}{'Worst stall':>13}{'Scrolling':>11}")
    try:
        await app.loaded()
        for turn, (name, (command, _)) in enumerate(CASES.items(), 1):
            provider.script(call("terminal", command=command), "Done.")
            await app.ask("Go on.")
            report(name, *await measure_turn(app, turn))
        report("All that, uncommitted", *await measure_turn(app, "uncommitted"))
    finally:
        await app.close()


if __name__ == "__main__":
    run_offscreen(lambda folder, provider: measure(fill(folder / "project"), provider))
