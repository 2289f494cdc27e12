"""The set-up page's work with providers: finds them, tries a model, and saves it to config.toml."""

import asyncio
import itertools
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from ullage.domain.errors import SetupError, UllageError
from ullage.domain.messages import Prompt, ToolSchema, UserMessage
from ullage.models.entries import ListedModel
from ullage.models.listing import OLLAMA_MIN_TOKENS, list_models
from ullage.models.ranking import rank
from ullage.providers.addresses import host_of, is_loopback, is_nearby
from ullage.providers.client import stream
from ullage.providers.interface import Endpoint, ErrorCode, ModelRequest, ProviderError
from ullage.providers.presets import Preset, preset_at, presets
from ullage.settings.config_file import KeyPath, edit_config, load_config
from ullage.settings.home import Home
from ullage.settings.keys import keep_key, origin_of, stored_key
from ullage.settings.schema import Config
from ullage_daemon.protocol.records import record

_PROBE_TIMEOUT_S = 3
# The trial prompt has a tool, so that a model that can't take one is found out now.
_TRIAL = Prompt(
    system="This is a test of the connection.",
    tools=[ToolSchema("wait", "Not needed here.", {"type": "object", "properties": {}})],
    messages=[UserMessage(text="Say OK.")],
)
_TRIAL_OUTPUT_TOKENS = 16  # The least that every provider takes.


@record
class ProviderOption:
    """A server, and the key that it will be given."""

    endpoint: Endpoint
    pasted: bool = False
    """Whether the user pasted the key, so that it is not stored anywhere yet."""
    env_key: str | list[str] | None = None
    """The `env_key` to save: the key's variable, or an empty list to ignore the usual one."""


def usual_hosted() -> list[Preset]:
    return [preset for preset in presets().values() if not preset.local]


def usual_local() -> list[Preset]:
    """The servers that people run on a desktop. The other presets' ports often have other uses."""
    return [presets()[name] for name in ("ollama", "lmstudio", "llama.cpp")]


def key_in(environ: Mapping[str, str], preset: Preset) -> str | None:
    return environ.get(preset.env_key or "", "").strip() or None


async def count_models(preset: Preset, environ: Mapping[str, str]) -> int | None:
    """Count a local server's models, or return None if it is not running."""
    with suppress(UllageError, TimeoutError):
        async with asyncio.timeout(_PROBE_TIMEOUT_S):
            option = await make_option(preset, preset.base_url, "", environ)
            models = await _usable_models(option.endpoint)
            # Any web server may answer with JSON that lists nothing, but few have Ollama's routes.
            return len(models) if models or preset.backend == "ollama" else None
    return None


async def make_option(
    preset: Preset | None, address: str, pasted_key: str, environ: Mapping[str, str]
) -> ProviderOption:
    """Build an option from the user's input. With no pasted key, an existing one is used."""
    base_url = _base_url(address)
    preset = preset or preset_at(base_url)
    endpoint = Endpoint(base_url=base_url, backend=preset.backend if preset else "chat_completions")
    usual_key = None
    if preset and origin_of(preset.base_url) == origin_of(base_url):
        usual_key = key_in(environ, preset)
    if key := pasted_key.strip().strip("\"'").removeprefix("Bearer "):
        if base_url.startswith("http:") and not is_nearby(base_url):
            raise _bad_entry(
                "The key would cross the internet unencrypted. Use an https:// address."
            )
        env_key: list[str] | None = [] if usual_key else None
        return ProviderOption(replace(endpoint, key=key), pasted=True, env_key=env_key)
    if preset and usual_key:
        return ProviderOption(replace(endpoint, key=usual_key), env_key=preset.env_key)
    kept = None if is_loopback(base_url) else await stored_key(base_url)
    if preset and not preset.local and not kept:
        raise _bad_entry(f"{preset.name} needs an API key. Make one on its website, and paste it.")
    return ProviderOption(replace(endpoint, key=kept))


async def list_choices(option: ProviderOption) -> tuple[ProviderOption, list[ListedModel]]:
    """Return the option at the address that answered, and its models, best default first."""
    endpoint = option.endpoint
    addresses = [endpoint.base_url]
    is_usual = endpoint.preset and endpoint.preset.base_url == endpoint.base_url
    if not (urlsplit(endpoint.base_url).path or is_usual or endpoint.backend == "ollama"):
        addresses.insert(0, f"{endpoint.base_url}/v1")  # Most servers print their address without.
    for address in addresses:
        found = replace(endpoint, base_url=address)
        try:
            return replace(option, endpoint=found), await _usable_models(found)
        except ProviderError as error:
            if error.code is not ErrorCode.NOT_FOUND:  # A server need not have a list.
                raise _reworded(error, option) from error
    return option, []


async def try_model(option: ProviderOption, model: ListedModel) -> None:
    """Ask for a few tokens. A list proves nothing: some servers show theirs to anyone."""
    request = ModelRequest(
        model=model.model or model.id,
        prompt=_TRIAL,
        conversation_id="set-up",
        window_tokens=model.window_tokens or OLLAMA_MIN_TOKENS,
        max_output_tokens=_TRIAL_OUTPUT_TOKENS,
    )
    endpoint = replace(option.endpoint, backend=model.backend or option.endpoint.backend)
    try:
        async for _ in stream(endpoint, request):
            pass
    except ProviderError as error:
        # Only those who have been let in are told to slow down, or to ask for a longer reply.
        rate_limited = error.code is ErrorCode.QUOTA_EXCEEDED and error.retryable
        if not (error.output_refused or rate_limited):
            raise _reworded(error, option) from error


async def _usable_models(endpoint: Endpoint) -> list[ListedModel]:
    """List the models: those that call tools first, then those that are already in memory."""
    by_id = {model.id: model for model in await list_models(endpoint)}
    provider = endpoint.preset.id if endpoint.preset else None
    ranked = [by_id[model_id] for model_id in rank(by_id, provider)]
    return sorted(ranked, key=lambda m: (m.supports_tools is False, not m.loaded_tokens))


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
        raise _bad_entry("That is not a server's address. One looks like http://localhost:8000/v1.")
    if parts.username is not None or parts.query:
        raise _bad_entry(
            "Enter the address with no password or query, and the key in its own field."
        )
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    return f"{parts.scheme}://{parts.netloc}{path}"


def _reworded(error: ProviderError, option: ProviderOption) -> UllageError:
    """Reword an error for the set-up page, where the usual advice to edit config.toml is wrong."""
    server = host_of(option.endpoint.base_url)
    match error.code:
        case ErrorCode.AUTH_REJECTED if not option.endpoint.key:
            message = f"{server} needs an API key. Paste it above."
        case ErrorCode.AUTH_REJECTED:
            which = f"key in {option.env_key}" if option.env_key else "key"
            message = f"{server} did not accept the {which}. Paste a valid one, in full."
        case ErrorCode.NOT_FOUND:
            message = f"{server} has no such model. Check the model's name and the address."
        case ErrorCode.CONNECTION_FAILED if error.retryable:
            remedy = "that it is running" if is_nearby(option.endpoint.base_url) else "your network"
            message = f"{server} does not answer. Check the address and {remedy}."
        case _:
            return error
    return UllageError(error.code, message, error.detail)


def _bad_entry(message: str) -> SetupError:
    return SetupError("bad_entry", message)


async def save_model(
    home: Home, option: ProviderOption, model: str, *, plain_text: bool = False
) -> str:
    """Save a model and return its id. A pasted key goes to the keyring, unless `plain_text`."""
    endpoint = option.endpoint
    if option.pasted and endpoint.key and not plain_text:
        await keep_key(endpoint.base_url, endpoint.key)
    access = {
        "api_backend": None if endpoint.backend == "chat_completions" else endpoint.backend,
        "env_key": option.env_key,
        "api_key": endpoint.key if option.pasted and plain_text else None,
    }
    # llama.cpp may call its model by the file's whole path.
    name = model.replace("\\", "/").rpartition("/")[2].removesuffix(".gguf") or model
    identity = {"base_url": endpoint.base_url, "model": model}
    return await asyncio.to_thread(_write, home, name, identity, access)


async def save_gguf(home: Home, path: Path, name: str) -> str:
    """Save a model file as the default model, and return its id."""
    model_id = name.lower().replace(" ", "-")
    return await asyncio.to_thread(_write, home, model_id, {"gguf": str(path)}, {"name": name})


def _write(home: Home, name: str, identity: Mapping[str, str], rest: Mapping[str, object]) -> str:
    model_id = _table_for(load_config(home.config_file).config, name, identity)
    changes: dict[KeyPath, object] = {("models", "default"): model_id}
    changes |= {("model", model_id, key): value for key, value in {**identity, **rest}.items()}
    edit_config(home.config_file, changes)
    return model_id


def _table_for(config: Config, name: str, identity: Mapping[str, str]) -> str:
    """The table that this model already has, or else a name that no other has taken."""
    for model_id, table in config.model.items():
        known = {"base_url": table.base_url, "model": table.model or model_id, "gguf": table.gguf}
        if identity.items() <= known.items():
            return model_id
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(each for each in names if each not in config.model)
