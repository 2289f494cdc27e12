"""Copies other agents' MCP servers, and Grok Build's models, and overwrites nothing."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from dataclasses import field, replace
from typing import Any

from pydantic import ValidationError

from ullage.agent.importing.config_files import ConfigSource, table_in
from ullage.domain.errors import SetupError
from ullage.domain.frozen import first_problem
from ullage.domain.text import spell_out_hidden
from ullage.mcp.definition import VARIABLE, target_of
from ullage.models.specs import spec_for
from ullage.providers.presets import presets
from ullage.settings.config_file import KeyPath, edit_config, load_config
from ullage.settings.home import Home
from ullage.settings.keys import KEYRING_UNAVAILABLE, keep_key, stored_key
from ullage.settings.schema import Config, McpServerTable, Table
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.secrets import MASK, Masker, secret_variables

_KINDS = {"model": "Model", "mcp_servers": "MCP server", "endpoints": "Endpoint"}
_NAMED_VALUES = ("env", "headers", "http_headers", "extra_headers", "query_params")
# This matches `--api-key VALUE`, `--header "Authorization: Bearer VALUE"` and `?token=VALUE`.
_NAME_AND_VALUE = re.compile(r"(?=(?<![\w-])([\w-]+)(?:[= ]|: ?)(?:Bearer )?([^\s&]+))")


@record
class ConfigEntry:
    path: KeyPath
    value: Any = field(default=None, repr=False)
    about: str = ""
    """This describes what is copied, without secrets, or says why nothing can be."""
    key: str | None = field(default=None, repr=False)
    """This is a model's API key, which goes to the keyring."""
    has_plain_secret: bool = False
    """Whether copying the entry would put a secret in config.toml."""
    is_default: bool = False
    project: str | None = None
    """The one folder in which the other agent uses it. Here it would be used in every project."""

    @property
    def needs_a_choice(self) -> bool:
        """Whether it is copied only if the user asks for this very entry."""
        return self.has_plain_secret or self.project is not None

    @property
    def title(self) -> str:
        return spell_out_hidden(f"{_KINDS[self.path[0]]} {self.path[1]}")


def read_items(sources: Sequence[ConfigSource], home: Home) -> dict[str, list[ConfigEntry] | str]:
    """Return each source's entries, or why it can't be read, by its name.

    Each entry is validated alone, so that a faulty one keeps no other out.
    """
    ullage = load_config(home.config_file).config
    found: dict[str, list[ConfigEntry] | str] = {}
    for source in sources:
        try:
            scopes = source.read(source.path)
        except SetupError as error:
            found[source.name] = error.message
            continue
        found[source.name] = [
            _limited_to(scope.project, _item(place, scope.tables, ullage))
            for scope in scopes
            for place in _key_paths(scope.tables)
        ]
    return found


async def copy_items(home: Home, items: Sequence[ConfigEntry], *, plain_text: bool = False) -> str:
    """Return the model that this made the default, or nothing. Keys go to the keyring."""
    ullage = (await asyncio.to_thread(load_config, home.config_file)).config
    items = [item for item in items if item.value and not _is_taken(item.path, ullage)]
    changes: dict[KeyPath, Any] = {item.path: item.value for item in items}
    for item in items:
        if item.key and plain_text:
            changes[item.path] = item.value | {"api_key": item.key}
        elif item.key:
            await _store_key(item.value["base_url"], item.key)
            changes[item.path] = item.value | {"env_key": []}
    models = [item for item in items if item.path[0] == "model"]
    default = ""
    if models and not (ullage.models.default or ullage.model):
        default = changes["models", "default"] = max(models, key=lambda m: m.is_default).path[1]
    await asyncio.to_thread(edit_config, home.config_file, changes)
    return default


def _limited_to(project: str | None, item: ConfigEntry) -> ConfigEntry:
    if project is None or not item.value:
        return item
    remark = spell_out_hidden(f"It was added for {project}, and here every project would have it")
    return replace(item, about=f"{item.about}. {remark}", project=project)


async def _store_key(base_url: str, key: str) -> None:
    if await stored_key(base_url) not in (None, key):
        raise SetupError(KEYRING_UNAVAILABLE, f"The keyring has another key for {base_url}.")
    await keep_key(base_url, key)


def _key_paths(theirs: dict[str, Any]) -> Iterator[KeyPath]:
    yield from (("model", name) for name in table_in(theirs, "model"))
    if "models_base_url" in table_in(theirs, "endpoints"):
        yield "endpoints", "models_base_url"
    yield from (("mcp_servers", name) for name in table_in(theirs, "mcp_servers"))


def _is_taken(path: KeyPath, ullage: Config) -> bool:
    return path[1] in table_in(ullage.model_dump(exclude_none=True), path[0])


def _item(path: KeyPath, theirs: dict[str, Any], ullage: Config) -> ConfigEntry:
    kind, name = path
    if _is_taken(path, ullage):
        return ConfigEntry(path, about="Not copied: Ullage has one of this name already.")
    if kind != "endpoints" and not isinstance(theirs[kind][name], dict):
        return ConfigEntry(path, about="Not copied: it is not a table of settings.")
    part = {kind: {name: theirs[kind][name]}}
    if kind == "model":
        provider = str(table_in(theirs[kind], name).get("model_provider"))
        if shared := table_in(table_in(theirs, "model_providers"), provider):
            part["model_providers"] = {provider: shared}
        part["endpoints"] = table_in(theirs, "endpoints")
    try:
        config = Config.model_validate(part)
    except ValidationError as error:
        keys, problem = first_problem(error)
        return ConfigEntry(path, about=spell_out_hidden(f"Not copied: {keys[-1]} {problem}."))
    if kind == "model":
        is_default = table_in(theirs, "models").get("default") == name
        return _model(name, config, ullage, is_default=is_default)
    if kind == "endpoints":
        url = config.endpoints.models_base_url
        return _entry_with_warnings(path, url, f"Every model that {url} lists", config.endpoints)
    table: McpServerTable = config.mcp_servers[name]
    if not (table.command or table.url):
        return ConfigEntry(path, about="Not copied: it has neither a command nor a url.")
    return _entry_with_warnings(path, _known_fields(table), target_of(table), table)


def _model(name: str, theirs: Config, ullage: Config, *, is_default: bool) -> ConfigEntry:
    """Make a model's entry with its provider's settings inline, so it inherits none of ours."""
    spec = spec_for(theirs, name, theirs.model[name])
    value = _known_fields(spec.table)
    if "base_url" not in value and "model_provider" in value:
        return ConfigEntry(("model", name), about="Not copied: its model_provider has no base_url.")
    value.setdefault("base_url", presets()["xai"].base_url)
    if value.get("model_provider") not in presets().keys() - ullage.model_providers.keys():
        value.pop("model_provider", None)
    key = value.pop("api_key", None)
    if variable := VARIABLE.fullmatch(key or ""):
        key, value["env_key"] = None, variable[1]
    about = f"{spec.model} at {value['base_url']}" + (
        ". Its key goes to the keyring" if key else ""
    )
    return _entry_with_warnings(("model", name), value, about, spec.table, key, is_default)


def _known_fields(table: Table) -> dict[str, Any]:
    # Ullage runs a `key_command` outside the sandbox, so it takes none from another program's file.
    known = set(type(table).model_fields) - {"key_command"}
    return table.model_dump(include=known, exclude_unset=True)


def _entry_with_warnings(
    path: KeyPath,
    value: Any,
    about: str,
    table: Table,
    key: str | None = None,
    default: bool = False,
) -> ConfigEntry:
    secrets = _secrets(value)
    sentences = [Masker(secrets).text(about).replace(MASK, "…")]
    if secrets:
        sentences.append("It holds a secret, which would be copied to config.toml as plain text")
    if left_out := [*(table.model_extra or ()), *table.model_fields_set & {"key_command"}]:
        sentences.append(f"Left out: {', '.join(left_out)}")
    return ConfigEntry(
        path, value, spell_out_hidden(". ".join(sentences)), key, bool(secrets), default
    )


def _secrets(value: Any) -> list[str]:
    table = value if isinstance(value, dict) else {"url": value}
    line = " ".join([table.get("url", ""), table.get("base_url", ""), *table.get("args", ())])
    pairs = [("LINE", line), *_NAME_AND_VALUE.findall(line)]
    pairs += [pair for key in _NAMED_VALUES for pair in table.get(key, {}).items()]
    found = (secret_variables({name.replace("-", "_"): text}, ()) for name, text in pairs)
    return [text for each in found for text in each.values() if text and not VARIABLE.search(text)]
