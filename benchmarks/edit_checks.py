"""How long an edit waits for language servers, and how long their findings take.

Run: python -m benchmarks.edit_checks [PROJECT FILE]

It edits a copy of the project, which is Ullage's own source by default, with each server for the
file that is on the PATH. The edits add a line with an error, or rename the file's definitions.
"""

import asyncio
import json
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.daemon.harness import DaemonHarness
from ullage.settings.home import Home
from ullage_daemon.language_servers.sources import changed_names
from ullage_daemon.language_servers.table import SERVERS
from ullage_daemon.protocol.edit_checks import TakeEditErrors
from ullage_daemon.protocol.workspace import PrepareUndo

RUNS = 9
SNAPSHOT_S = 3
# Each of these uses a name that is not defined.
WRONG_LINES = {".py": "{}()", ".ts": "{}();", ".go": "var _ = {}", ".rs": "mod {};"}


async def timed(state: DaemonHarness, file: str, text: str, options: dict) -> tuple[float, ...]:
    """Return the milliseconds until the answer and until the findings, and the lines found."""
    start_s = time.perf_counter()
    outputs = [await state.write(file, text, **options)]
    answered_s = time.perf_counter()
    while outputs[-1].is_checking:
        await asyncio.sleep(0.01)
        outputs.append(await state.executor.call(TakeEditErrors("benchmark")))
    assert not any(each.is_error or each.notices for each in outputs), outputs
    errors = sum(each.text.count("\n> ") for each in outputs)
    return (answered_s - start_s) * 1000, (time.perf_counter() - start_s) * 1000, errors


def row(name: str, runs: list[tuple[float, ...]]) -> None:
    answer_ms, findings_ms, errors = map(statistics.median, zip(*runs, strict=True))
    worst = f"(at most {max(run[0] for run in runs):.1f})"
    print(f"{name:<28}{answer_ms:6.1f} ms {worst:<17}{errors:.0f} errors in {findings_ms:,.0f} ms")


async def measure(root: Path, file: str, name: str, options: dict) -> None:
    state = DaemonHarness(root, root.parent, Home.at(root.with_name("home")))
    original = (root / file).read_text()
    await state.executor.call(PrepareUndo())
    await asyncio.sleep(SNAPSHOT_S)
    line = WRONG_LINES.get(Path(file).suffix, "int {0}_user = {0};")
    wrong = [f"{original}\n{line.format(f'missing{number}')}\n" for number in range(RUNS + 1)]
    row(f"{name}, first edit", [await timed(state, file, wrong[0], options)])
    row(f"{name}, later edits", [await timed(state, file, text, options) for text in wrong[1:]])
    renamed = original
    for definition in changed_names(original, ""):
        renamed = renamed.replace(f" {definition}(", f" {definition}_2(")
    row(f"{name}, renaming", [await timed(state, file, renamed, options)])
    await state.executor.close()
    (root / file).write_text(original)


async def main(root: Path, file: str) -> None:
    await measure(root, file, "checks off", {})
    specs = [spec for spec in SERVERS if Path(file).suffix in spec.extensions]
    for name in ["no server", *(spec.name for spec in specs if shutil.which(spec.command[0]))]:
        settings = {spec.name: {"enabled": False} for spec in specs if spec.name != name}
        options = {"check_for": "benchmark", "servers_json": json.dumps(settings)}
        await measure(root, file, name, options)


if __name__ == "__main__":
    project, edited = sys.argv[1:] or (Path(__file__).parents[1] / "app", "ullage/domain/text.py")
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(project, Path(scratch, "project").resolve(), symlinks=True)
        asyncio.run(main(copy, edited))
