"""Reads one entry of any provider's list of models."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, get_args

from ullage.domain.effort import ReasoningSupport
from ullage.domain.frozen import Frozen
from ullage.models.prices import Rate, listed_rates
from ullage.models.reasoning import listed_reasoning
from ullage.providers.reply import count
from ullage.settings.schema import Backend

_MAX_MODELS = 5000
_MAX_NAME_CHARS = 300

# Window fields by trust: xAI's four, then loaded sizes, then served sizes, then trained sizes.
_WINDOW = (
    "contextWindow",
    "context_window",
    "_meta.contextWindow",
    "_meta.totalContextTokens",
    "default_generation_settings.n_ctx",
    "meta.n_ctx",
    "loaded_instances.config.context_length",
    "loaded_context_length",
    "max_model_len",
    "max_input_tokens",
    "model_info.max_input_tokens",
    "inputTokenLimit",
    "context_length",
    "top_provider.context_length",
    "max_prompt_length",
    "max_context_length",
    "capabilities.limits.max_context_window_tokens",
    "meta.n_ctx_train",
)
_LOADED = tuple(path for path in _WINDOW if "loaded" in path or path.endswith("n_ctx"))
# Where one of these caps is below the window, the cap is used as the window.
_INPUT_CAPS = (
    "top_provider.context_length",
    "max_input_tokens",
    "max_prompt_length",
    "capabilities.limits.max_prompt_tokens",
)
_OUTPUT = (
    "maxCompletionTokens",
    "max_completion_tokens",
    "top_provider.max_completion_tokens",
    "max_output_tokens",
    "model_info.max_output_tokens",
    "outputTokenLimit",
    "max_tokens",
)
_THRESHOLD = ("autoCompactThresholdPercent", "auto_compact_threshold_percent")
_TOOLS = (
    "chat_template_caps.supports_tools",
    "capabilities.trained_for_tool_use",
    "capabilities.function_calling",
    "model_info.supports_function_calling",
)


class ListedModel(Frozen):
    id: str
    name: str | None = None
    model: str | None = None
    """The model's name in a request, where that differs from its id."""
    window_tokens: int | None = None
    loaded_tokens: int | None = None
    """The window that a local server has in memory now."""
    output_tokens: int | None = None
    threshold_percent: int | None = None
    supports_tools: bool | None = None
    reasoning: ReasoningSupport | None = None
    backend: Backend | None = None
    rates: tuple[Rate, ...] = ()
    in_cloud: bool = False
    """Whether a local server only forwards this model's requests to a hosted one."""


class ModelListing(Frozen):
    models: tuple[ListedModel, ...] = ()
    etag: str | None = None
    one_slot: bool = False
    any_name: bool = False
    """The server has one model, and serves it whatever name is asked for."""
    loads_on_demand: bool = False
    """A model's real window shows only once a request has loaded it."""
    runs_models: bool = False
    """The server is llama.cpp, Ollama or LM Studio, and so no gateway to a paid model."""

    def find(self, model: str) -> ListedModel | None:
        """The entry for this name or, failing that, for the version that the name stands for."""
        entry = self._by_name.get(model) or self._by_name.get(model.lower())
        return entry or (self.models[0] if self.any_name and self.models else None)

    @cached_property
    def _by_name(self) -> dict[str, ListedModel]:
        models = self.models[::-1]  # Where two have the same name, the first is kept.
        bare = {re.sub(r"(:latest|-\d{8})$", "", m.id.lower()): m for m in models}
        return bare | {m.model: m for m in models if m.model} | {m.id: m for m in models}


def rows_of(document: object) -> list[dict[str, Any]]:
    rows = document
    if isinstance(document, dict):
        rows = document.get("data") or document.get("models")
    if not isinstance(rows, list):
        return []
    # A ChatGPT plan's list also has models that are meant only for OpenAI's own apps.
    rows = [row for row in rows[:_MAX_MODELS] if isinstance(row, dict)]
    return [row for row in rows if "slug" not in row or row.get("visibility", "list") == "list"]


def read_entries(rows: Iterable[dict[str, Any]]) -> tuple[ListedModel, ...]:
    """Parse the rows. One that is malformed, or whose window is 0, is skipped."""
    entries: dict[str, ListedModel] = {}
    for row in rows:
        with suppress(ValueError):
            entry = _entry(row)
            entries.setdefault(entry.id, entry)
    return tuple(entries.values())


def _entry(row: dict[str, Any]) -> ListedModel:
    model_id = _name(row, "id", "slug", "model", "modelId", "model_name", "key", "name")
    if model_id is None:
        raise ValueError("an entry has no id")
    if "inputTokenLimit" in row:
        model_id = model_id.removeprefix("models/")
    window = next(map(_tokens, _values(row, _WINDOW)), None)
    threshold = next(_counts(row, _THRESHOLD), 0)
    backend = row.get("apiBackend") or row.get("api_backend")
    return ListedModel(
        id=model_id,
        name=_name(row, "display_name", "displayName", "name"),
        model=_name(row, "model"),
        window_tokens=window and min([window, *_counts(row, _INPUT_CAPS)]),
        loaded_tokens=next(_counts(row, _LOADED), None),
        output_tokens=next(_counts(row, _OUTPUT), None),
        threshold_percent=threshold if 0 < threshold <= 100 else None,
        supports_tools=_supports_tools(row),
        backend=backend if backend in get_args(Backend) else None,
        rates=listed_rates(row),
        reasoning=listed_reasoning(row),
    )


def _values(row: dict[str, Any], paths: Iterable[str]) -> Iterator[Any]:
    for path in paths:
        value: Any = row
        for key in path.split("."):
            value = value[0] if isinstance(value, list) and value else value
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None:
            yield value


def _counts(row: dict[str, Any], paths: Iterable[str]) -> Iterator[int]:
    return filter(None, map(count, _values(row, paths)))


def _tokens(value: object) -> int:
    tokens = count(int(value) if isinstance(value, str) else value)
    if not tokens or isinstance(value, bool):
        raise ValueError("a window is not a positive number")
    return tokens


def _name(row: dict[str, Any], *keys: str) -> str | None:
    name = next(_values(row, keys), None)
    sound = isinstance(name, str) and 0 < len(name) <= _MAX_NAME_CHARS and name.isprintable()
    return name if sound else None


def _supports_tools(row: dict[str, Any]) -> bool | None:
    for features in _values(row, ("supported_parameters", "capabilities")):
        if isinstance(features, list):
            return "tools" in features or "tool_use" in features
    return next((flag for flag in _values(row, _TOOLS) if isinstance(flag, bool)), None)
