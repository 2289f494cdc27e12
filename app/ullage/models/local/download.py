"""The models that Ullage offers to download, and a download that can be resumed.

huggingface-hub's own download starts afresh each time and can't be cancelled, so only its
addresses and its client are used.
"""

import asyncio
import hashlib
import importlib
import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING

import filelock

from ullage.domain.errors import UllageError
from ullage.settings.home import Home
from ullage.settings.programs import Progress, size_label
from ullage_resources import read_text

if TYPE_CHECKING:
    import httpx2

_CHUNK_BYTES = 2**20
_SILENCE_S = 30
_LOCK_TIMEOUT_S = 1  # A download that was just cancelled holds its file a moment longer.

# Firmware and built-in graphics keep some memory, so a system reports less than it was sold with.
_REPORTED_SHARE = 0.85


@dataclass(frozen=True, kw_only=True)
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
        # In pieces, so that a cancel need not wait for gigabytes.
        while chunk := await asyncio.to_thread(file.read, 16 * _CHUNK_BYTES):
            await asyncio.to_thread(digest.update, chunk)
    return digest.hexdigest()


def _partial(target: Path) -> Path:
    return target.with_suffix(".partial")


def _size(path: Path) -> int:
    return path.stat().st_size


def _failed(message: str, detail: str = "") -> UllageError:
    return UllageError("download_failed", message, detail)
