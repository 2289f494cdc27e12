"""Programs that Ullage fetches from conda-forge when the system lacks them."""

import asyncio
import importlib
import math
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import filelock

from ullage.domain.errors import UllageError
from ullage.settings.home import Home
from ullage_daemon.protocol.records import record

if TYPE_CHECKING:
    from rattler import RepoDataRecord
    from rattler.install import InstallerReporter

CHANNEL = "conda-forge"

# Where conda packages put programs on Windows. The first is the usual one, and holds the DLLs.
_WINDOWS_FOLDERS = ("Library/bin", "bin", "Scripts")

Progress = Callable[[int], None]
"""A callback that takes the number of bytes received so far."""


@record
class FetchPlan:
    """A package and all that it depends on."""

    package: str
    records: "tuple[RepoDataRecord, ...]"

    @property
    def download_bytes(self) -> int:
        return sum(record.size or 0 for record in self.records)


def program_path(home: Home, package: str, executable: str) -> Path:
    """Where a fetched program is, or would be. It is there only once its install is whole."""
    prefix = home.programs_dir / package
    if sys.platform == "win32":
        return prefix / _WINDOWS_FOLDERS[0] / f"{executable}.exe"
    return prefix / "bin" / executable


def size_label(size_bytes: int) -> str:
    """A download's size, in the decimal units that download pages use."""
    megabytes = math.ceil(size_bytes / 1e6)
    return f"{megabytes} MB" if megabytes < 1_000 else f"{size_bytes / 1e9:.1f} GB"


async def plan_fetch(
    home: Home, package: str, version: str = "", *, channel: str = CHANNEL
) -> FetchPlan:
    """Work out what fetching would download. `version` is the rest of a conda match spec."""
    await asyncio.to_thread(importlib.import_module, "rattler")
    import rattler

    with _explained(package):
        records = await rattler.solve(
            [channel],
            [f"{package} {version}".strip()],
            gateway=rattler.Gateway(cache_dir=home.cache_dir / "conda" / "index"),
            virtual_packages=await asyncio.to_thread(rattler.VirtualPackage.detect),
        )
    return FetchPlan(package, tuple(records))


async def fetch_program(home: Home, plan: FetchPlan, on_progress: Progress | None = None) -> None:
    """Install the plan, all or nothing. After a cancel, finished packages are not fetched again."""
    import tempfile

    import rattler

    prefix = home.programs_dir / plan.package
    drafts = home.programs_dir / f".{plan.package}.drafts"
    with _explained(plan.package):
        drafts.parent.mkdir(parents=True, exist_ok=True)
        async with filelock.AsyncFileLock(drafts.with_suffix(".lock"), run_in_executor=False):
            # A cancelled install may go on writing for a moment, so no draft is used twice.
            await asyncio.to_thread(shutil.rmtree, drafts, ignore_errors=True)
            drafts.mkdir(exist_ok=True)
            draft = Path(tempfile.mkdtemp(dir=drafts))
            await rattler.install(
                list(plan.records),
                draft / "new",
                alternative_target_prefix=prefix,
                cache_dir=home.cache_dir / "conda" / "packages",
                show_progress=False,
                reporter=_reporter(plan, on_progress) if on_progress else None,
            )
            _publish(draft, prefix)
            await asyncio.to_thread(shutil.rmtree, drafts, ignore_errors=True)


def _publish(draft: Path, prefix: Path) -> None:
    new = draft / "new"
    if sys.platform == "win32":
        usual, *others = (new / folder for folder in _WINDOWS_FOLDERS)
        usual.mkdir(parents=True, exist_ok=True)
        for program in (path for folder in others for path in folder.glob("*.exe")):
            program.replace(usual / program.name)
    if prefix.exists():
        prefix.rename(draft / "old")
    new.rename(prefix)


def _reporter(plan: FetchPlan, on_progress: Progress) -> "InstallerReporter":
    from rattler.install import InstallerReporter

    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    names = [record.name.normalized for record in plan.records]
    arrived_bytes = [0] * len(names)

    def note(index: int, count: int) -> None:
        arrived_bytes[index] = count
        if task and not (task.done() or task.cancelling()):  # Downloads may outlast the install.
            on_progress(sum(arrived_bytes))

    class ProgressReporter(InstallerReporter):
        """Called on rattler's threads. Each token that it hands out is a place in the plan."""

        def on_populate_cache_start(self, operation: int, package_name: str) -> int:
            return names.index(package_name)

        def on_download_start(self, cache_entry: int) -> int:
            return cache_entry

        def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
            loop.call_soon_threadsafe(note, download_idx, progress)

        def on_populate_cache_complete(self, cache_entry: int) -> None:
            loop.call_soon_threadsafe(note, cache_entry, plan.records[cache_entry].size or 0)

    return ProgressReporter()  # type: ignore[abstract]  # The other methods do nothing, as they should.


@contextmanager
def _explained(package: str) -> Iterator[None]:
    from rattler import exceptions

    try:
        yield
    except exceptions.SolverError as error:
        raise UllageError(
            "program_unavailable",
            f"conda-forge has no {package} for this system. Install it yourself, on your PATH.",
            str(error),
        ) from error
    except (exceptions.GatewayError, exceptions.InstallerError, OSError) as error:
        raise UllageError(
            "fetch_failed",
            f"{package} could not be fetched from conda-forge. "
            "Check your connection and free disk space, then try again.",
            str(error).rpartition("Caused by:")[2].strip(),
        ) from error
