"""Times what masking adds to a command's step, in a small and a large project, and to a flood."""

import asyncio
import base64
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.daemon import executor_for, row
from ullage.executor.launch import env_rules, local_launch
from ullage.settings.home import Home
from ullage_daemon.environment import Environment
from ullage_daemon.masking.project import ProjectSecrets, ResultMasker
from ullage_daemon.protocol.tools import Terminal, ToolOutput
from ullage_daemon.snapshots.history import History
from ullage_daemon.workspace import Workspace

KEYS = [base64.b64encode(os.urandom(24)).decode() for _ in range(30)]
DOTENV = "DB_PASSWORD=postgres\n" + "".join(f"KEY_{n}={key}\n" for n, key in enumerate(KEYS))
SOURCE = Path(statistics.__file__).read_text(encoding="utf-8") * 2
FLOOD_BYTES = 50_000_000


def make_project(root: Path, files: int) -> None:
    for number in range(files):
        folder = root / f"package{number // 2500}" / f"part{number // 25}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"module{number}.py").write_text(f"value = {number}\n")
    (root / ".gitignore").write_text(".env\n")
    (root / "package0" / ".env").write_text(DOTENV)
    for arguments in (["init", "-q"], ["add", "-A"]):
        subprocess.run(["git", *arguments], cwd=root, check=True)


def timed_ms(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return (time.perf_counter() - start) * 1000


def steps(root: Path, files: int) -> None:
    make_project(root, files)
    hello = local_launch(
        str(root), Home.at(root.with_name("home")), env_rules([], [], [])
    ).initialize
    workspace = Workspace(hello, root.with_name("scratch"))
    history = History(workspace.root, workspace.state_dir)
    masker = ResultMasker(workspace, ProjectSecrets(workspace, Environment(hello), history))
    request = Terminal(command="make", change_set="", sandboxed=False)

    def step(text: str) -> Callable[[], object]:
        return lambda: masker.answer(request, lambda _: ToolOutput(text, command_id=1))

    step("")()
    time.sleep(30 if files > 10_000 else 3)  # The first snapshot would compete for the cores.
    for name, text in {"2 KB": SOURCE[:2000], "64 KB": SOURCE[:64_000]}.items():
        median_ms = statistics.median(timed_ms(step(text)) for _ in range(50))
        row(f"{files:,} files: a result of {name}", f"{median_ms:.2f} ms")
    first_ms, again_ms = timed_ms(step(DOTENV)), timed_ms(step(DOTENV))
    row(f"{files:,} files: secrets, first and again", f"{first_ms:.0f} ms, {again_ms:.1f} ms")
    history.close()


async def flood(root: Path) -> None:
    executor = executor_for(root)
    (root / ".env").write_text(DOTENV)
    for name, text in {"text": SOURCE, "secrets": DOTENV}.items():
        root.with_name("log").write_text(text * (FLOOD_BYTES // len(text)))
        await executor.call(Terminal(command="true", change_set="", sandboxed=False))
        start = time.perf_counter()
        request = Terminal(command="cat ../log", change_set="", sandboxed=False)
        await executor.call(request, lambda _: None)
        row(f"A command that prints 50 MB of {name}", f"{time.perf_counter() - start:.2f} s")
    await executor.close()


def main() -> None:
    row("Measure", "Result")
    for files in (500, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            steps(Path(folder, "workspace"), files)
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(flood(Path(folder, "workspace")))


if __name__ == "__main__":
    main()
