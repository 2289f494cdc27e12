"""What undo's snapshots cost, beside `git status`. Run: python -m benchmarks.snapshots"""

import resource
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from benchmarks.repositories import file_name, git, make
from ullage_daemon.protocol.undo import ChangeSetState
from ullage_daemon.snapshots.history import History
from ullage_daemon.snapshots.undo import UndoRunner


def elapsed_ms(job: Callable[[], object]) -> float:
    start_s = time.perf_counter()
    job()
    return (time.perf_counter() - start_s) * 1000


def measure(base: Path, files: int) -> dict[str, float]:
    root = base / "project"
    make(root, files)
    path = root / file_name(0)

    with closing(History(root, base / "state", git_program=lambda: shutil.which("git"))) as history:

        def idle_command() -> None:
            with history.running("turn"):
                pass

        def writing_command() -> None:
            with history.running("turn"):
                path.write_text(str(time.time_ns()))

        def edit() -> None:
            with history.editing("turn", path):
                path.write_text(str(time.time_ns()))

        def median_ms(job: Callable[[], object]) -> float:
            return statistics.median(elapsed_ms(job) for _ in range(9))

        first_ms = elapsed_ms(history.prepare)
        # Taken in turns, so that a busy moment slows both.
        pairs = [
            (elapsed_ms(lambda: git(root, "status")), elapsed_ms(idle_command) / 2)
            for _ in range(9)
        ]
        git_ms, snapshot_ms = (statistics.median(times) for times in zip(*pairs, strict=True))
        peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return {
            "first snapshot, in the background (ms)": first_ms,
            "git status (ms)": git_ms,
            "snapshot, nothing changed (ms)": snapshot_ms,
            "snapshot / git status": snapshot_ms / git_ms,
            "added to a command that writes (ms)": median_ms(writing_command),
            "added to an edit (ms)": median_ms(edit),
            "plan (ms)": median_ms(lambda: UndoRunner(history).plan([ChangeSetState("turn")])),
            "peak memory (MB)": peak_bytes / (2**20 if sys.platform == "darwin" else 2**10),
        }


def main() -> None:
    columns = {}
    for files in (100, 50_000):
        with tempfile.TemporaryDirectory() as base:
            columns[files] = measure(Path(base), files)
    print(f"{'files':40}", *(f"{files:10,}" for files in columns))
    for row in columns[100]:
        print(f"{row:40}", *(f"{column[row]:10.2f}" for column in columns.values()))


if __name__ == "__main__":
    main()
