"""Installs a local model: fetches it and llama.cpp, checks that it runs, and saves it."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ullage.domain.errors import SetupError
from ullage.models.listing import list_models
from ullage.models.local.download import LocalModel, download_model, local_models, saved_bytes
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

NO_TOOLS = "model_without_tools"

Report = Callable[[str, float | None], None]
"""A callback that takes a status text and, where known, the fraction that is done."""


@dataclass(frozen=True, kw_only=True)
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
