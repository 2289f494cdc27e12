"""Installs a local model: offers a choice, downloads it, checks that it runs, and saves it.

A download resumes where the last attempt ended. huggingface-hub's own starts afresh each time and
can't be cancelled, so only its addresses and its client are used.
"""

import asyncio
import hashlib
import importlib
import json
import shutil
from collections.abc import Callable, Sequence
from dataclasses import field
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING

import filelock

from ullage.domain.errors import SetupError, UllageError
from ullage.models.listing import list_models
from ullage.models.local.server import PACKAGE, LocalServer, check_gguf, find_server
from ullage.models.provider_options import save_gguf
from ullage.settings.home import Home
from ullage.settings.programs import (
    CHANNEL,
    FetchPlan,
    Progress,
    fetch_program,
    plan_fetch,
    size_label,
)
from ullage_daemon.protocol.records import record
from ullage_resources import read_text

if TYPE_CHECKING:
    import httpx2

NO_TOOLS = "model_without_tools"

Report = Callable[[str, float | None], None]
"""A callback that takes a status text and, where known, the fraction that is done."""

_CHUNK_BYTES = 2**20
_SILENCE_S = 30
_LOCK_TIMEOUT_S = 1  # A download that was just cancelled holds its file a moment longer.

# Firmware and built-in graphics keep some memory, so a system reports less than it was sold with.
_REPORTED_SHARE = 0.85


@record(kw_only=True)
class LocalModel:
    """One file on the Hugging Face Hub. It is pinned, since publishers rename and replace files."""

    name: str
    summary: str
    memory_gb: int
    """The smallest computer that runs it with room left for other work."""
    repository: str
    revision: str
    file: str
    size_bytes: int
    sha256: str

    def fits(self, memory_bytes: int) -> bool:
        return memory_bytes >= self.memory_gb * 2**30 * _REPORTED_SHARE

    def path(self, home: Home) -> Path:
        """The file's path. The file exists only once it is complete and verified."""
        return home.data_dir / "models" / self.file


def local_models() -> list[LocalModel]:
    """The models on offer, most capable first."""
    return [LocalModel(**row) for row in json.loads(read_text("local_models.json"))]


def recommend(models: Sequence[LocalModel], memory_bytes: int) -> LocalModel:
    """The ablest model that fits, or else the smallest."""
    return next((model for model in models if model.fits(memory_bytes)), models[-1])


def saved_bytes(home: Home, model: LocalModel) -> int:
    """How much of the model is on disk already."""
    target = model.path(home)
    return next((path.stat().st_size for path in (target, _partial(target)) if path.exists()), 0)


async def download_model(
    home: Home, model: LocalModel, on_progress: Progress, *, hub_url: str | None = None
) -> Path:
    """Return the whole, checked file. What a cancel or a failure leaves is kept for next time."""
    target = model.path(home)
    partial = _partial(target)
    lock = filelock.AsyncFileLock(
        target.with_suffix(".lock"), timeout=_LOCK_TIMEOUT_S, run_in_executor=False
    )
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        async with lock:
            if not target.exists():
                partial.touch()
                _check_room(partial, model)
                await _fill(partial, model, on_progress, hub_url)
                if await _sha256(partial) != model.sha256:
                    partial.unlink()
                    raise _failed(f"{model.name} arrived damaged. Download it again.")
                partial.rename(target)
    except filelock.Timeout as error:
        raise _failed(f"Another Ullage is downloading {model.name}. Let it finish.") from error
    except OSError as error:
        raise _failed(
            f"{model.name} can't be saved in {target.parent}: {error.strerror or error}."
        ) from error
    return target


async def _fill(partial: Path, model: LocalModel, on_progress: Progress, hub: str | None) -> None:
    await asyncio.to_thread(importlib.import_module, "huggingface_hub.file_download")
    import httpx2
    from huggingface_hub import get_async_session, hf_hub_url
    from huggingface_hub.errors import OfflineModeIsEnabled

    url = hf_hub_url(model.repository, model.file, revision=model.revision, endpoint=hub)
    async with await asyncio.to_thread(get_async_session) as client:
        while (before := _size(partial)) < model.size_bytes:
            problem = "The server sent nothing more."
            try:
                await _append(client, url, partial, model.size_bytes, on_progress)
            except httpx2.HTTPStatusError as error:
                raise _failed(
                    f"Hugging Face did not hand over {model.name} "
                    f"(status {error.response.status_code}). Try again later, or choose another."
                ) from error
            except (httpx2.HTTPError, OfflineModeIsEnabled) as error:
                problem = str(error)
            # A long download outlives its connections. Give up only on one that brought nothing.
            if _size(partial) <= before:
                raise _failed(
                    f"The download of {model.name} can't reach Hugging Face. Check your "
                    "connection and try again: it goes on from where it stopped.",
                    problem,
                )


async def _append(
    client: "httpx2.AsyncClient", url: str, partial: Path, size_bytes: int, on_progress: Progress
) -> None:
    rest = {"Range": f"bytes={_size(partial)}-", "Accept-Encoding": "identity"}
    async with client.stream("GET", url, headers=rest, timeout=_SILENCE_S) as response:
        response.raise_for_status()
        # A server that ignores the range sends the file from its start.
        resumed = response.status_code == HTTPStatus.PARTIAL_CONTENT
        with partial.open("ab" if resumed else "wb") as file:
            async for chunk in response.aiter_bytes(_CHUNK_BYTES):
                await asyncio.to_thread(file.write, chunk)
                on_progress(file.tell())
                if file.tell() > size_bytes:  # It is some other file, which may never end.
                    return


def _check_room(partial: Path, model: LocalModel) -> None:
    short_bytes = model.size_bytes - _size(partial) - shutil.disk_usage(partial.parent).free
    if short_bytes > 0:
        raise _failed(
            f"{model.name} does not fit in {partial.parent}. Free {size_label(short_bytes)} "
            "on that disk, or choose a smaller model."
        )


async def _sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        # The file is read in pieces, so that a cancel need not wait for gigabytes.
        while chunk := await asyncio.to_thread(file.read, 16 * _CHUNK_BYTES):
            await asyncio.to_thread(digest.update, chunk)
    return digest.hexdigest()


def _partial(target: Path) -> Path:
    return target.with_suffix(".partial")


def _size(path: Path) -> int:
    return path.stat().st_size


def _failed(message: str, detail: str = "") -> UllageError:
    return UllageError("download_failed", message, detail)


@record(kw_only=True)
class Downloads:
    """What there is to download, and where from."""

    models: Sequence[LocalModel] = field(default_factory=local_models)
    hub_url: str | None = None
    channel: str = CHANNEL


class Installer:
    def __init__(self, home: Home, downloads: Downloads, report: Report) -> None:
        self._home, self._downloads, self._report = home, downloads, report
        self._plan: FetchPlan | None = None
        self.server_bytes = 0 if find_server(home) else None
        """What llama.cpp adds to the download; None until `size_server` has found out."""

    async def size_server(self) -> None:
        self._report("Looking up the size of llama.cpp…", None)
        self._plan = await plan_fetch(self._home, PACKAGE, channel=self._downloads.channel)
        self.server_bytes = self._plan.download_bytes

    async def install(self, choice: LocalModel | Path, *, needs_tools: bool) -> str:
        """Install the model, and return the id that it was saved under."""
        if isinstance(choice, Path):
            await asyncio.to_thread(check_gguf, choice)
        if self._plan:
            progress = self._progress(PACKAGE, 0, self._plan.download_bytes)
            await fetch_program(self._home, self._plan, progress)
            self._plan, self.server_bytes = None, 0
        if isinstance(choice, Path):
            name, path = choice.stem, choice
        else:
            name, hub_url = choice.name, self._downloads.hub_url
            progress = self._progress(name, saved_bytes(self._home, choice), choice.size_bytes)
            path = await download_model(self._home, choice, progress, hub_url=hub_url)
        self._report(f"Loading {name}, to see that it runs…", None)
        if not await self._calls_tools(path) and needs_tools:
            raise SetupError(
                NO_TOOLS,
                f"{name} runs, but its chat template has no tool calls, so it can talk but not "
                "read or change files. Choose another model, or use it anyway.",
            )
        return await save_gguf(self._home, path, name)

    async def _calls_tools(self, path: Path) -> bool:
        server = LocalServer(self._home, path, None)
        try:
            listed = await list_models(await server.start())
        finally:
            await server.stop()
        return all(model.supports_tools is not False for model in listed)

    def _progress(self, name: str, start_bytes: int, total_bytes: int) -> Progress:
        def show(count: int) -> None:
            if count < total_bytes:
                sizes = f"{size_label(count)} of {size_label(total_bytes)}"
                self._report(f"Downloading {name}: {sizes}", count / total_bytes)
            else:
                self._report(f"Checking {name}…", None)

        show(start_bytes)
        return show
