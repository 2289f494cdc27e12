"""The set-up page's work with providers: finds them, tries a model, and saves it to config.toml."""

import asyncio
import itertools
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import field, replace
from pathlib import Path
from urllib.parse import urlsplit

from ullage.domain.errors import SetupError, UllageError
from ullage.domain.messages import Prompt, ToolSchema, UserMessage
from ullage.models import specs
from ullage.models.credentials import Credentials, preset_of, require_filled_in
from ullage.models.entries import ListedModel
from ullage.models.listing import OLLAMA_MIN_TOKENS, list_models
from ullage.models.quotas import PlanLimitError
from ullage.models.ranking import rank
from ullage.providers.addresses import host_of, is_loopback, is_nearby, is_web_address
from ullage.providers.client import stream
from ullage.providers.interface import Endpoint, ErrorCode, ModelRequest, ProviderError
from ullage.providers.presets import Preset, preset_at, presets
from ullage.settings.config_file import KeyPath, edit_config, load_config
from ullage.settings.home import Home
from ullage.settings.keys import keep_key, origin_of, stored_key
from ullage.settings.schema import Config, ModelTable
from ullage_daemon.protocol.records import record

_PROBE_TIMEOUT_S = 3
# The trial prompt has a tool, so that a model that can't take one is found out now.
_TRIAL = Prompt(
    system="This is a test of the connection.",
    tools=[ToolSchema("wait", "Not needed here.", {"type": "object", "properties": {}})],
    messages=[UserMessage(text="Say OK.")],
)
_TRIAL_OUTPUT_TOKENS = 16  # This is the lowest limit that every provider takes.


@record
class ProviderOption:
    """A server, and the key that it will be given."""

    endpoint: Endpoint
    pasted: bool = False
    """Whether the user pasted the key, so that it is not stored anywhere yet."""
    env_key: str | list[str] | None = None
    """The `env_key` to save: the key's variable, or an empty list to ignore the usual one."""
    table: Mapping[str, object] = field(default_factory=dict, repr=False)
    """More keys to save in the model's table."""
    is_added: bool = False
    """Whether it came from config.toml, so that a model which has a table keeps it as it is."""


@record
class AddedProvider:
    """A server that config.toml already says how to reach."""

    name: str
    spec: specs.ModelSpec
    """One of its models."""
    access: ModelTable
    """The part of that model's table which another model on the server needs too."""


def usual_hosted() -> list[Preset]:
    return [preset for preset in presets().values() if not preset.local]


def added_providers(config: Config) -> list[AddedProvider]:
    added: dict[tuple[str, bool], AddedProvider] = {}
    for spec in specs.configured(config):
        if spec.table.base_url and not spec.table.gguf:
            preset = preset_of(spec.table)
            name = preset.name if preset else spec.table.model_provider or host_of(spec.place)
            own = config.model[spec.id]
            # A built-in model's table need not say where it is.
            access = specs.access_of(own if own.base_url or own.model_provider else spec.table)
            added.setdefault((spec.place, spec.in_plan), AddedProvider(name, spec, access))
    return list(added.values())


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


async def cloud_option(
    preset: Preset, address: str, key: str, command: str, home: Home, environ: Mapping[str, str]
) -> ProviderOption:
    """Build an option for a company's cloud. A pasted key outranks the command."""
    base_url = _base_url(address)
    require_filled_in(preset, base_url)
    if not preset.can_be_at(base_url):
        raise _bad_entry(
            f"That is not an address of {preset.name}, which looks like {preset.base_url}. "
            "For a gateway, go back and choose Connect to a server."
        )
    table = {"model_provider": preset.id, "base_url": base_url}
    if key.strip():
        pasted = await make_option(preset, base_url, key, environ)
        endpoint = replace(pasted.endpoint, provider=preset.id)
        env_key: list[str] | None = [] if key_in(environ, preset) else None
        return replace(pasted, endpoint=endpoint, env_key=env_key, table=table)
    if command.strip():
        table["key_command"] = command.strip()
    elif not (key_in(environ, preset) or await stored_key(base_url)):
        raise _bad_entry(f"{preset.name} needs an API key, or a command that prints one.")
    return await _option_for(ModelTable.model_validate(table), home, environ)


async def signed_in_option(
    preset: Preset, home: Home, environ: Mapping[str, str]
) -> ProviderOption:
    table = ModelTable(model_provider=preset.id, base_url=preset.base_url)
    if key_in(environ, preset):  # The sign-in is newer than the variable.
        table = table.model_copy(update={"env_key": []})
    return await _option_for(table, home, environ)


async def added_option(
    added: AddedProvider, home: Home, environ: Mapping[str, str]
) -> ProviderOption:
    option = await _option_for(added.spec.table, home, environ)
    return replace(option, table=added.access.model_dump(exclude_unset=True), is_added=True)


async def _option_for(table: ModelTable, home: Home, environ: Mapping[str, str]) -> ProviderOption:
    credentials = Credentials(table, environ)
    # This acts as if after a refusal, so that the keyring is read for a local server too.
    access = await credentials.access(home, refused=credentials.known_endpoint())
    return ProviderOption(access.endpoint, table=table.model_dump(exclude_unset=True))


async def list_choices(option: ProviderOption) -> tuple[ProviderOption, list[ListedModel]]:
    """Return the option at the address that answered, and its models, best default first."""
    endpoint = option.endpoint
    if endpoint.preset and endpoint.preset.placeholder:
        return option, []  # A cloud lists what could be deployed, if anything, and not what is.
    addresses = [endpoint.base_url]
    is_usual = option.table or (endpoint.preset and endpoint.preset.base_url == endpoint.base_url)
    if not (urlsplit(endpoint.base_url).path or is_usual or endpoint.backend == "ollama"):
        # Most servers print their address without the /v1 that it needs.
        addresses.insert(0, f"{endpoint.base_url}/v1")
    for address in addresses:
        found = replace(endpoint, base_url=address)
        try:
            models = await _usable_models(found)
            table = {**option.table, "all_models": bool(models) or None}
            return replace(option, endpoint=found, table=table), models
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
        # A rate limit, or a refusal of the limit on output, shows that the key was accepted.
        rate_limited = error.code is ErrorCode.QUOTA_EXCEEDED and error.retryable
        if not (error.output_refused or rate_limited):
            raise _reworded(error, option) from error


async def _usable_models(endpoint: Endpoint) -> list[ListedModel]:
    """List the models: those that call tools first, then those that are already in memory."""
    by_id = {model.id: model for model in await list_models(endpoint)}
    if endpoint.preset and endpoint.preset.is_plan:
        return list(by_id.values())  # A plan's list is in its own order of preference.
    provider = endpoint.preset.id if endpoint.preset else None
    ranked = [by_id[model_id] for model_id in rank(by_id, provider)]
    return sorted(ranked, key=lambda m: (m.supports_tools is False, not m.loaded_tokens))


def _base_url(address: str) -> str:
    address = address.strip()
    if "://" not in address:
        with suppress(ValueError):  # An address that can't be parsed is refused below.
            address = ("http://" if is_nearby(f"//{address}") else "https://") + address
    if not is_web_address(address) or not address.isprintable() or " " in address:
        raise _bad_entry("That is not a server's address. One looks like http://localhost:8000/v1.")
    parts = urlsplit(address)
    if parts.username is not None or parts.query:
        raise _bad_entry(
            "Enter the address with no password or query, and the key in its own field."
        )
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    return f"{parts.scheme}://{parts.netloc}{path}"


def _reworded(error: ProviderError, option: ProviderOption) -> UllageError:
    """Reword an error for the set-up page, where the usual advice to edit config.toml is wrong."""
    server, preset = host_of(option.endpoint.base_url), option.endpoint.preset
    match error.code:
        case ErrorCode.AUTH_REJECTED if preset and preset.is_plan:
            message = f"{preset.name} did not accept the sign-in. Sign in again."
        case ErrorCode.QUOTA_EXCEEDED if preset and preset.is_plan:
            return PlanLimitError.of(preset, error)
        case ErrorCode.AUTH_REJECTED if option.table.get("key_command"):
            message = f"{server} did not accept the key that the command printed."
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
        "key_command": None,
        **option.table,
    }
    # llama.cpp may call its model by the file's whole path.
    name = model.replace("\\", "/").rpartition("/")[2].removesuffix(".gguf") or model
    identity = {"base_url": endpoint.base_url, "model": model}
    return await asyncio.to_thread(_write, home, name, identity, access, option.is_added)


async def save_gguf(home: Home, path: Path, name: str) -> str:
    """Save a model file, and return its id."""
    model_id = name.lower().replace(" ", "-")
    return await asyncio.to_thread(_write, home, model_id, {"gguf": str(path)}, {"name": name})


def _write(
    home: Home,
    name: str,
    identity: Mapping[str, str],
    rest: Mapping[str, object],
    only_new: bool = False,
) -> str:
    """Write the model's table. Only the first model becomes the default."""
    config = load_config(home.config_file).config
    preset = presets().get(str(rest.get("model_provider")))
    plan = preset if preset and preset.is_plan and preset.can_be_at(identity["base_url"]) else None
    if plan:  # The same model may also be paid for by a key.
        name = f"{plan.id}/{name}"
    model_id = _table_for(config, name, identity, in_plan=plan is not None)
    if only_new and model_id in config.model:
        return model_id
    changes: dict[KeyPath, object] = {}
    if not (config.models.default or config.model):
        changes["models", "default"] = model_id
    table = {**identity, **rest}
    if "model_provider" in rest and "base_url" not in rest:  # The provider's table has it.
        del table["base_url"]
    changes |= {("model", model_id, key): value for key, value in table.items()}
    edit_config(home.config_file, changes)
    return model_id


def _table_for(config: Config, name: str, identity: Mapping[str, str], *, in_plan: bool) -> str:
    """The table that this model already has, or else a name that no other has taken."""
    for spec in specs.configured(config):
        known = {"base_url": spec.table.base_url, "model": spec.model, "gguf": spec.table.gguf}
        if identity.items() <= known.items() and spec.in_plan == in_plan:
            return spec.id
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(each for each in names if each not in config.model)
