"""The file tools, through the real daemon, on a small file and a large one.

Run: python -m benchmarks.file_tools
"""

import asyncio
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.daemon.harness import DaemonHarness
from tests.fakes.documents import docx, paragraph, pdf
from tests.fakes.pictures import noise
from ullage.agent.attachments.images import image_for_model
from ullage.agent.tools.pdf import read_pdf
from ullage.settings.home import Home

RUNS = 7


async def report(name, work, prepare=lambda: None):
    times_ms = []
    for _ in range(RUNS):
        prepare()
        start_s = time.perf_counter()
        await work()
        times_ms.append((time.perf_counter() - start_s) * 1000)
    print(f"{name}: {statistics.median(times_ms):.1f} ms")


async def main(folder: Path) -> None:
    (folder / "project").mkdir()
    state = DaemonHarness(folder / "project", folder, Home.at(folder / "home"))
    for lines in (500, 100_000):
        text = "".join(f"def f{n}(x):\n    return x + {n}\n" for n in range(lines // 2))
        last = f"def f{lines // 2 - 1}(x):"
        for name, work in {
            "read": partial(state.read, "a.py"),
            "exact edit": partial(state.edit, "a.py", last, "def g(x):"),
            "edit with tabs": partial(state.edit, "a.py", f"{last}\n\treturn", f"{last}\n\tyield"),
            "edit with no match": partial(state.edit, "a.py", "def g(y):\n    return y", ""),
            "search with no match": partial(state.search, "absent"),
        }.items():
            await report(f"{lines:,} lines, {name}", work, partial(state.put, "a.py", text))
    line = "Some ordinary words, about as many as a line of a report has on it."
    state.put("a.docx", docx(paragraph(line) * 5000))
    await report("Word, 5,000 paragraphs", partial(state.read, "a.docx"))
    await state.executor.close()
    pages, image = pdf(*[f"{line}\n" * 50] * 100), noise((1800, 1200))
    await report("PDF, 100 pages", partial(asyncio.to_thread, read_pdf, "a", pages, None))
    await report("PNG, 6.5 MB", partial(asyncio.to_thread, image_for_model, image))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch).resolve()))
