"""What set-up can offer, and the proof that an offer works before it is saved."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from ullage.domain.errors import SetupError, UllageError
from ullage.domain.messages import Prompt, ToolSchema, UserMessage
from ullage.models.entries import ListedModel
from ullage.models.listing import list_models
from ullage.models.ollama_listing import LEAST_TOKENS
from ullage.models.ranking import rank
from ullage.providers.addresses import host_of, is_loopback, is_nearby
from ullage.providers.client import stream
from ullage.providers.interface import Endpoint, ErrorCode, ModelRequest, ProviderError
from ullage.providers.presets import Preset, preset_at, presets
from ullage.settings.keys import origin_of, stored_key

_PROBE_TIMEOUT_S = 3
# With a tool, so that a model that can't take one is found out now.
_TRIAL = Prompt(
    system="This is a test of the connection.",
    tools=[ToolSchema("wait", "Not needed here.", {"type": "object", "properties": {}})],
    messages=[UserMessage(text="Say OK.")],
)
_TRIAL_OUTPUT_TOKENS = 16  # The least that every provider takes.


@dataclass(frozen=True)
class ProviderOption:
    """A server, and the key that it will be given."""

    endpoint: Endpoint
    pasted: bool = False
    """The key is kept nowhere yet."""
    env_key: str | list[str] | None = None
    """For config.toml: the key's variable, or an empty list to pass over the usual one."""


def usual_hosted() -> list[Preset]:
    return [preset for preset in presets().values() if not preset.local]


def usual_local() -> list[Preset]:
    """Those that people run on a desktop. The others' ports often belong to other programs."""
    return [presets()[name] for name in ("ollama", "lmstudio", "llama.cpp")]


def key_in(environ: Mapping[str, str], preset: Preset) -> str | None:
    return environ.get(preset.env_key or "", "").strip() or None


async def count_models(preset: Preset, environ: Mapping[str, str]) -> int | None:
    """How many models a local server has; None unless it is running."""
    with suppress(UllageError, TimeoutError):
        async with asyncio.timeout(_PROBE_TIMEOUT_S):
            offer = await make_offer(preset, preset.base_url, "", environ)
            models = await _usable_models(offer.endpoint)
            # Any web server may answer with JSON that lists nothing, but few have Ollama's routes.
            return len(models) if models or preset.backend == "ollama" else None
    return None


async def make_offer(
    preset: Preset | None, address: str, pasted_key: str, environ: Mapping[str, str]
) -> ProviderOption:
    """From what the user entered. Without a pasted key, one that they already have is used."""
    base_url = _base_url(address)
    preset = preset or preset_at(base_url)
    endpoint = Endpoint(base_url=base_url, backend=preset.backend if preset else "chat_completions")
    usual_key = None
    if preset and origin_of(preset.base_url) == origin_of(base_url):
        usual_key = key_in(environ, preset)
    if key := pasted_key.strip().strip("\"'").removeprefix("Bearer "):
        if base_url.startswith("http:") and not is_nearby(base_url):
            raise _mistake("The key would cross the internet unencrypted. Use an https:// address.")
        return ProviderOption(
            replace(endpoint, key=key), pasted=True, env_key=[] if usual_key else None
        )
    if preset and usual_key:
        return ProviderOption(replace(endpoint, key=usual_key), env_key=preset.env_key)
    kept = None if is_loopback(base_url) else await stored_key(base_url)
    if preset and not preset.local and not kept:
        raise _mistake(f"{preset.name} needs an API key. Make one on its website, and paste it.")
    return ProviderOption(replace(endpoint, key=kept))


async def list_choices(offer: ProviderOption) -> tuple[ProviderOption, list[ListedModel]]:
    """The models, best default first, and the offer at the address that answered."""
    endpoint = offer.endpoint
    addresses = [endpoint.base_url]
    is_usual = endpoint.preset and endpoint.preset.base_url == endpoint.base_url
    if not (urlsplit(endpoint.base_url).path or is_usual or endpoint.backend == "ollama"):
        addresses.insert(0, f"{endpoint.base_url}/v1")  # Most servers print their address without.
    for address in addresses:
        found = replace(endpoint, base_url=address)
        try:
            return replace(offer, endpoint=found), await _usable_models(found)
        except ProviderError as error:
            if error.code is not ErrorCode.NOT_FOUND:  # A server need not have a list.
                raise _reworded(error, offer) from error
    return offer, []


async def try_model(offer: ProviderOption, model: ListedModel) -> None:
    """Ask for a few tokens. A list proves nothing: some servers show theirs to anyone."""
    request = ModelRequest(
        model=model.model or model.id,
        prompt=_TRIAL,
        conversation_id="set-up",
        window_tokens=model.window_tokens or LEAST_TOKENS,
        max_output_tokens=_TRIAL_OUTPUT_TOKENS,
    )
    try:
        async for _ in stream(
            replace(offer.endpoint, backend=model.backend or offer.endpoint.backend), request
        ):
            pass
    except ProviderError as error:
        # Only those who have been let in are told to slow down, or to ask for a longer reply.
        if not (
            error.output_refused or (error.code is ErrorCode.QUOTA_EXCEEDED and error.retryable)
        ):
            raise _reworded(error, offer) from error


async def _usable_models(endpoint: Endpoint) -> list[ListedModel]:
    """What can call tools comes first, and then what a local server already has in memory."""
    by_id = {model.id: model for model in await list_models(endpoint)}
    provider = endpoint.preset.id if endpoint.preset else None
    ranked = [by_id[model_id] for model_id in rank(by_id, provider)]
    return sorted(
        ranked, key=lambda model: (model.supports_tools is False, not model.loaded_tokens)
    )


def _base_url(address: str) -> str:
    address = address.strip()
    try:
        if "://" not in address:
            address = ("http://" if is_nearby(f"//{address}") else "https://") + address
        parts = urlsplit(address)
        is_sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_sound = False
    if not is_sound or not address.isprintable() or " " in address:
        raise _mistake("That is not a server's address. One looks like http://localhost:8000/v1.")
    if parts.username is not None or parts.query:
        raise _mistake("Enter the address with no password or query, and the key in its own field.")
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    return f"{parts.scheme}://{parts.netloc}{path}"


def _reworded(error: ProviderError, offer: ProviderOption) -> UllageError:
    """The usual advice is to edit config.toml, but here the remedy is on the page."""
    server = host_of(offer.endpoint.base_url)
    match error.code:
        case ErrorCode.AUTH_REJECTED if not offer.endpoint.key:
            message = f"{server} needs an API key. Paste it above."
        case ErrorCode.AUTH_REJECTED:
            which = f"key in {offer.env_key}" if offer.env_key else "key"
            message = f"{server} did not accept the {which}. Paste a valid one, in full."
        case ErrorCode.NOT_FOUND:
            message = f"{server} has no such model. Check the model's name and the address."
        case ErrorCode.CONNECTION_FAILED if error.retryable:
            remedy = "that it is running" if is_nearby(offer.endpoint.base_url) else "your network"
            message = f"{server} does not answer. Check the address and {remedy}."
        case _:
            return error
    return UllageError(error.code, message, error.detail)


def _mistake(message: str) -> SetupError:
    return SetupError("bad_entry", message)
