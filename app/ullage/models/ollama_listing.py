"""Ollama's models, each with the window that Ullage will ask it to load."""

import asyncio
import re
from typing import Any

from ullage.models.entries import ListedModel, ModelListing, read_entries, rows_of
from ullage.providers.addresses import host_of, is_loopback, root_of
from ullage.providers.client import Client
from ullage.providers.interface import Endpoint, ProviderError
from ullage.providers.reply import count

USEFUL_TOKENS = 32_768
LEAST_TOKENS = 4096
_MAX_MODELS = 200
_AT_ONCE = 8
# The weights, the desktop and the user's own build need the rest.
_MEMORY_SHARE = 1 / 3


async def ollama_listing(client: Client, endpoint: Endpoint, *, native: bool) -> ModelListing:
    root, turns = root_of(endpoint.base_url), asyncio.Semaphore(_AT_ONCE)

    async def optional(path: str, body: dict[str, str] | None = None) -> dict[str, Any]:
        try:
            async with turns:
                document, _ = await client.fetch(endpoint, root + path, body)
        except ProviderError:
            return {}
        return document if isinstance(document, dict) else {}

    rows = rows_of((await client.fetch(endpoint, f"{root}/api/tags"))[0])[:_MAX_MODELS]
    names = [entry.id for entry in read_entries(rows)]
    running, *shown = await asyncio.gather(
        optional("/api/ps"), *(optional("/api/show", {"model": name}) for name in names)
    )
    loaded = {entry.id: entry.window_tokens for entry in read_entries(rows_of(running))}
    memory_bytes = await asyncio.to_thread(_memory_bytes) if is_loopback(root) else None
    in_cloud = host_of(root) == "ollama.com"
    models = []
    for name, facts in zip(names, shown, strict=True):
        window = loaded.get(name) or _fact(facts, "context_length") or None
        remote = in_cloud or bool(facts.get("remote_host")) or name.endswith((":cloud", "-cloud"))
        if native and not remote:
            window = max(window_to_ask(facts, memory_bytes), loaded.get(name) or 0)
        able = facts.get("capabilities")
        if isinstance(able, list) and "embedding" in able and "completion" not in able:
            continue
        models.append(
            ListedModel(
                id=name,
                window_tokens=window,
                loaded_tokens=loaded.get(name),
                supports_tools="tools" in able if isinstance(able, list) else None,
                backend="ollama" if native else None,
                in_cloud=remote,
            )
        )
    local = not in_cloud
    return ModelListing(
        models=tuple(models), one_slot=local, loads_on_demand=local, runs_models=local
    )


def window_to_ask(facts: dict[str, Any], memory_bytes: int | None) -> int:
    """A useful window, as far as the model and the memory allow. `facts` are `/api/show`'s."""
    tokens = USEFUL_TOKENS
    heads = _fact(facts, "attention.head_count")
    width = _fact(facts, "attention.key_length") or _fact(facts, "embedding_length") // (heads or 1)
    # A key and a value, of two bytes a number, for each head of each layer.
    token_bytes = 4 * width * _fact(facts, "attention.head_count_kv") * _fact(facts, "block_count")
    while (
        memory_bytes
        and tokens > LEAST_TOKENS
        and tokens * token_bytes > memory_bytes * _MEMORY_SHARE
    ):
        tokens //= 2
    if chosen := re.search(r"^num_ctx +(\d{1,9})", str(facts.get("parameters")), re.MULTILINE):
        tokens = max(tokens, int(chosen[1]))
    return min(tokens, _fact(facts, "context_length") or tokens)


def _fact(facts: dict[str, Any], name: str) -> int:
    info = facts.get("model_info")
    if not isinstance(info, dict):
        return 0
    keys = [key for key in info if key.partition(".")[2] == name]
    return count(info, f"{info.get('general.architecture')}.{name}") or count(info, *keys[:1])


def _memory_bytes() -> int:
    import psutil  # Slow to import, and needed for Ollama alone.

    return int(psutil.virtual_memory().total)
