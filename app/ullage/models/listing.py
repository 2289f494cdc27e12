"""Asks a server for its models and their windows, and chooses the window that Ollama loads."""

import asyncio
import re
from dataclasses import replace
from typing import Any

from ullage.models.entries import ListedModel, ModelListing, read_entries, rows_of
from ullage.models.reasoning import listed_reasoning
from ullage.providers.addresses import host_of, is_loopback, root_of, versioned
from ullage.providers.client import Client
from ullage.providers.interface import Endpoint, ErrorCode, ProviderError
from ullage.providers.reply import count

_PAGE_SIZE = "1000"
# LiteLLM gives every model this creation date, which tells us to ask elsewhere for its prices.
_LITELLM_CREATED_S = 1_677_610_602

OLLAMA_DEFAULT_TOKENS = 32_768
OLLAMA_MIN_TOKENS = 4096
_MAX_MODELS = 200
_AT_ONCE = 8
# The KV cache may take this share of memory. The weights and other programs need the rest.
_MEMORY_SHARE = 1 / 3


async def list_models(endpoint: Endpoint) -> list[ListedModel]:
    """Ask once, with no cache. Raises `ProviderError`."""
    client = Client()
    try:
        return list((await fetch_listing(client, endpoint)).models)
    finally:
        await client.close()


async def fetch_listing(
    client: Client, endpoint: Endpoint, *, backend_is_fixed: bool = False, idle: bool = False
) -> ModelListing:
    """Fetch the list. An Ollama is listed for its native protocol, unless the backend is fixed."""
    if endpoint.backend == "ollama":
        return await ollama_listing(client, endpoint, native=True)
    try:
        document, headers = await client.fetch(*_usual_request(endpoint, idle))
    except ProviderError as error:
        if error.code is not ErrorCode.NOT_FOUND or _is_hosted(endpoint):
            raise
        if found := await _from_own_routes(client, endpoint, [], backend_is_fixed):
            return found
        raise
    rows = rows_of(document)
    listing = ModelListing(models=await asyncio.to_thread(read_entries, rows))
    is_llama = any(
        row.get("owned_by") == "llamacpp" or count(row, "meta", "n_ctx_train") for row in rows
    )
    is_litellm = all(row.get("created") == _LITELLM_CREATED_S for row in rows)
    sized = len(listing.models) < len(rows) or any(m.window_tokens for m in listing.models)
    if not _is_hosted(endpoint) and rows and (is_llama or is_litellm or not sized):
        listing = await _from_own_routes(client, endpoint, rows, backend_is_fixed) or listing
    return listing.model_copy(update={"etag": headers.get("x-models-etag") or headers.get("etag")})


def _is_hosted(endpoint: Endpoint) -> bool:
    return endpoint.gateway or bool(endpoint.preset and not endpoint.preset.local)


def _usual_request(endpoint: Endpoint, idle: bool) -> tuple[Endpoint, str]:
    base_url = endpoint.base_url.rstrip("/")
    if endpoint.gateway:
        return endpoint, f"{base_url}/models-v2" if idle else f"{base_url}/models"
    if endpoint.backend == "messages":
        query = {"limit": _PAGE_SIZE, **endpoint.query}
        return replace(endpoint, query=query), f"{versioned(base_url)}/models"
    if base_url.endswith("/v1beta/openai"):  # Only Gemini's own list has the windows.
        headers = {"x-goog-api-key": endpoint.key or "", **endpoint.headers}
        native = replace(endpoint, key=None, headers=headers, query={"pageSize": _PAGE_SIZE})
        return native, f"{base_url.removesuffix('/openai')}/models"
    return endpoint, f"{base_url}/models"


async def _from_own_routes(
    client: Client, endpoint: Endpoint, rows: list[dict[str, Any]], backend_is_fixed: bool
) -> ModelListing | None:
    """llama.cpp, LM Studio, LiteLLM and Ollama each keep the windows outside the usual list."""

    async def optional(path: str) -> Any:
        return await client.probe(endpoint, root_of(endpoint.base_url) + path)

    props = await optional("/props")
    if count(props, "default_generation_settings", "n_ctx") and len(rows) <= 1:
        row = {"id": "llama.cpp", **(rows[0] if rows else {}), **props}
        one_slot = count(props, "total_slots") == 1
        return ModelListing(
            models=read_entries([row]), one_slot=one_slot, any_name=True, runs_models=True
        )
    if isinstance(props, dict) and props.get("role") == "router":
        return ModelListing(models=read_entries(rows), loads_on_demand=True, runs_models=True)
    paths = ("/api/tags", "/model/info", "/api/v1/models", "/api/v0/models")
    tags, litellm, *studio = await asyncio.gather(*map(optional, paths))
    for document in (litellm, *studio):
        models = read_entries(rows_of(document))
        if any(model.window_tokens for model in models):
            local = document is not litellm
            named = {model.id for model in models}
            models += tuple(model for model in read_entries(rows) if model.id not in named)
            return ModelListing(
                models=models, one_slot=local, loads_on_demand=local, runs_models=local
            )
    if any("digest" in row or "details" in row for row in rows_of(tags)):
        return await ollama_listing(client, endpoint, native=not backend_is_fixed)
    return None


async def ollama_listing(client: Client, endpoint: Endpoint, *, native: bool) -> ModelListing:
    root, turns = root_of(endpoint.base_url), asyncio.Semaphore(_AT_ONCE)

    async def optional(path: str, body: dict[str, str] | None = None) -> dict[str, Any]:
        async with turns:
            document = await client.probe(endpoint, root + path, body)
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
                reasoning=listed_reasoning(facts),
            )
        )
    local = not in_cloud
    return ModelListing(
        models=tuple(models), one_slot=local, loads_on_demand=local, runs_models=local
    )


def window_to_ask(facts: dict[str, Any], memory_bytes: int | None) -> int:
    """The window for Ollama to load, within the model's and memory's limits, from `/api/show`."""
    tokens = OLLAMA_DEFAULT_TOKENS
    heads = _fact(facts, "attention.head_count")
    width = _fact(facts, "attention.key_length") or _fact(facts, "embedding_length") // (heads or 1)
    # A key and a value, of two bytes a number, for each head of each layer.
    token_bytes = 4 * width * _fact(facts, "attention.head_count_kv") * _fact(facts, "block_count")
    spare_bytes = memory_bytes * _MEMORY_SHARE if memory_bytes else None
    while spare_bytes and tokens > OLLAMA_MIN_TOKENS and tokens * token_bytes > spare_bytes:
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
