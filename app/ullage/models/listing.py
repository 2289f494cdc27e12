"""Asks a server which models it has and how large their windows are, in that server's own way."""

import asyncio
from dataclasses import replace
from typing import Any

from ullage.models.entries import ListedModel, ModelListing, read_entries, rows_of
from ullage.models.ollama_listing import ollama_listing
from ullage.providers.addresses import root_of, versioned
from ullage.providers.client import Client
from ullage.providers.interface import Endpoint, ErrorCode, ProviderError
from ullage.providers.reply import count

_PAGE_SIZE = "1000"
# LiteLLM gives every model this date. Its prices are not in the usual list.
_LITELLM_CREATED_S = 1_677_610_602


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
    """Unless the backend is fixed, an Ollama at this address is listed for its own protocol."""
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
        try:
            return (await client.fetch(endpoint, root_of(endpoint.base_url) + path))[0]
        except ProviderError:
            return None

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
