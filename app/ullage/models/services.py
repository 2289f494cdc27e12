"""What all of a catalog's models share: the HTTP client, the caches and background tasks."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, TypeVar

from ullage.domain.errors import SetupError
from ullage.models.built_in import KnownModels
from ullage.models.removals import LearnedRemovals
from ullage.models.window_sources import LearnedWindows
from ullage.providers.client import Client
from ullage.settings.home import Home
from ullage.settings.schema import BudgetTable

Result = TypeVar("Result")

_MAX_TOKENS = 1_000_000_000


class ModelServices:
    def __init__(
        self,
        home: Home,
        environ: Mapping[str, str],
        locked_tokens: int | None,
        clock: Callable[[], float],
        budget: BudgetTable,
    ) -> None:
        self.budget = budget
        self.home = home
        self.environ = environ
        self.clock = clock
        self.locked_tokens = locked_tokens or _number(environ, "DEBUG_CONTEXT_WINDOW", _MAX_TOKENS)
        self.threshold_percent = _number(environ, "AUTO_COMPACT_THRESHOLD_PERCENT", 100)
        self.client = Client()
        self.known = KnownModels(home.cache_dir / "known_models.json")
        self.learned = LearnedWindows(home.data_dir / "learned_windows.json")
        self.removals = LearnedRemovals(home.cache_dir / "removals.json")
        self.secrets: set[str] = set()
        self._loading: asyncio.Future[None] | None = None
        self._tasks: dict[asyncio.Task[Any], bool] = {}

    async def load(self) -> None:
        """Read the caches that earlier runs saved. Later calls do nothing."""
        if self._loading is None:
            self._loading = asyncio.get_running_loop().run_in_executor(None, self._load)
        await asyncio.shield(self._loading)

    def start(
        self, work: Coroutine[Any, Any, Result], *, must_finish: bool = False
    ) -> asyncio.Task[Result]:
        """Run something in the background. Closing cancels it, unless it must finish."""
        task = asyncio.create_task(work)
        self._tasks[task] = must_finish
        task.add_done_callback(self._tasks.pop)
        return task

    async def close(self) -> None:
        for task, must_finish in self._tasks.items():
            if not must_finish:
                task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.client.close()

    def _load(self) -> None:
        self.known.load()
        self.learned.load()
        self.removals.load()


def _number(environ: Mapping[str, str], suffix: str, most: int) -> int | None:
    for name in (f"ULLAGE_{suffix}", f"GROK_{suffix}"):
        if text := environ.get(name, "").strip():
            if not (text.isdecimal() and len(text) <= len(str(most)) and 1 <= int(text) <= most):
                raise SetupError(
                    "bad_environment",
                    f"{name} is {text[:40]!r}, but should be a whole number from 1 to {most}. "
                    "Correct it, or unset it.",
                )
            return int(text)
    return None
