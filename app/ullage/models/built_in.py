"""What Ullage knows of models without asking: `default_models.json`, then genai-prices' data."""

import asyncio
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import Field

from ullage import __version__
from ullage.domain.effort import ReasoningSupport
from ullage.domain.frozen import Frozen
from ullage.models.json_cache import read_saved, save
from ullage.models.prices import Rate, published_rates
from ullage.providers.addresses import host_of
from ullage_daemon.protocol.records import record
from ullage_resources import read_text


@record(kw_only=True)
class BuiltIn:
    id: str
    name: str
    provider: str
    window_tokens: int | None = None
    threshold_percent: int | None = None
    is_retired: bool = False
    """It is no longer offered, and stays for the settings and conversations that name it."""


@cache
def _data() -> Any:
    return json.loads(read_text("default_models.json"))


@cache
def built_in_models() -> dict[str, BuiltIn]:
    """The built-in models by id. Each provider's first model is its default."""
    return {row["id"]: BuiltIn(**row) for row in _data()["models"]}


def common_name(model: str) -> str:
    """A model's id without what a host adds: `us.anthropic.claude-opus-4-5-20251101-v1:0`."""
    name = re.sub(r"^([a-z]+\.)+|[:@].*", "", model.lower().rpartition("/")[2])
    return re.sub(r"(-\d{4}-?\d\d-?\d\d)?(-v\d)?$", "", name).replace(".", "-")


@cache
def built_in_reasoning(model: str) -> ReasoningSupport | None:
    name = common_name(model)
    for group in _data()["reasoning"]:
        if name in group["models"]:
            return ReasoningSupport(tuple(group["efforts"]), by_budget="by_budget" in group)
    return None


def input_cap(model: str, window_tokens: int) -> int:
    """How much of a window the prompt may fill: OpenAI keeps part of it for the output alone."""
    for rule in _data()["input_caps"]:
        family = model.rpartition("/")[2].startswith(rule["prefix"])
        if family and window_tokens == rule["window_tokens"]:
            return int(rule["input_tokens"])
    return window_tokens


class _CachedAnswers(Frozen):
    edition: str = ""
    windows: dict[str, int | None] = Field(default_factory=dict)
    rates: dict[str, tuple[Rate, ...]] = Field(default_factory=dict)


class KnownModels:
    """Answers from genai-prices, cached on disk because it takes 200 ms to import."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._answers = _CachedAnswers()
        self._writing = asyncio.Lock()

    def window_tokens(self, base_url: str, model: str) -> int | None:
        built_in = built_in_models().get(model)
        looked_up = self._answers.windows.get(_key(base_url, model))
        tokens = built_in.window_tokens if built_in else looked_up
        return tokens and input_cap(model, tokens)

    def rates(self, base_url: str, model: str) -> tuple[Rate, ...]:
        return self._answers.rates.get(f"{base_url} {model}", ())

    def load(self) -> None:
        saved, edition = read_saved(self._path, _CachedAnswers), _library_version()
        self._answers = (
            saved if saved and saved.edition == edition else _CachedAnswers(edition=edition)
        )

    async def look_up_windows(self, models: Iterable[tuple[str, str]]) -> None:
        """Make `window_tokens` able to answer for each of these pairs of address and model."""
        new = [
            (base_url, model)
            for base_url, model in models
            if model not in built_in_models() and _key(base_url, model) not in self._answers.windows
        ]
        if new:
            found = await asyncio.to_thread(
                lambda: {_key(*pair): published_window(*pair) for pair in new}
            )
            await self._keep(windows=self._answers.windows | found)

    async def look_up_rates(self, models: Iterable[tuple[str, str]]) -> None:
        """Make `rates` able to answer for each of these pairs of address and model."""
        if new := [pair for pair in models if " ".join(pair) not in self._answers.rates]:
            found = await asyncio.to_thread(lambda: {" ".join(p): published_rates(*p) for p in new})
            await self._keep(rates=self._answers.rates | found)

    async def _keep(self, **answers: object) -> None:
        self._answers = self._answers.model_copy(update=answers)
        async with self._writing:
            await asyncio.to_thread(save, self._path, self._answers)


def _key(base_url: str, model: str) -> str:
    return f"{host_of(base_url)} {model}"


def _library_version() -> str:
    """A value that changes when genai-prices is upgraded, found without importing it."""
    spec = find_spec("genai_prices")
    with suppress(OSError):
        return str(Path(str(spec and spec.origin)).stat().st_mtime_ns)
    return __version__  # In a bundle, the library changes only with the app.


def published_window(base_url: str, model: str) -> int | None:
    from genai_prices.data_snapshot import get_snapshot

    # The host's own figure is best; a gateway's model is known by its name, perhaps after a prefix.
    for name, address in ((model, base_url), (model, None), (model.rpartition("/")[2], None)):
        with suppress(LookupError):
            _, found = get_snapshot().find_provider_model(name, None, None, address)
            if found.context_window:
                return found.context_window
    return None
