"""Which models there are, given the configuration and the lists that have arrived."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from ullage.domain.effort import ReasoningSupport
from ullage.domain.errors import SetupError
from ullage.models.built_in import BuiltIn, built_in_models, built_in_reasoning
from ullage.models.credentials import Credentials, plan_of, preset_of
from ullage.models.entries import ListedModel, ModelListing
from ullage.models.ranking import can_chat
from ullage.providers.addresses import host_of, is_nearby, root_of
from ullage.providers.presets import presets
from ullage.settings.config_file import suggest
from ullage.settings.schema import Backend, Config, ModelTable, ProviderTable
from ullage_daemon.protocol.records import record

# A custom endpoint stands in for this provider, as it does in Grok Build.
_CUSTOM = "xai"


@record
class ModelSpec:
    id: str
    table: ModelTable
    """The model's table, with everything that it inherits filled in."""
    usual_backend: Backend = "chat_completions"
    access: ModelTable | None = None
    """For a model that `all_models` offers, what a table of its own would have to say."""

    @property
    def model(self) -> str:
        """The id by which the provider knows the model."""
        return self.table.model or self.id

    @property
    def in_plan(self) -> bool:
        return plan_of(self.table) is not None

    @property
    def built_in(self) -> BuiltIn | None:
        return built_in_models().get(self.model)

    @property
    def place(self) -> str:
        """The model's file or its server's address, with any password removed."""
        return self.table.gguf or re.sub(r"//[^/]*@", "//", self.table.base_url or "")

    @property
    def provider_name(self) -> str:
        if self.table.gguf:
            return "On this computer"
        preset = preset_of(self.table)
        return preset.name if preset else self.table.model_provider or host_of(self.place)

    @property
    def learned_key(self) -> str:
        return f"{self.place} {self.model}"

    @property
    def pricing_url(self) -> str | None:
        """The address whose published prices apply. A local server's model names prove nothing."""
        if self.table.gguf or is_nearby(self.place) or self.in_plan:
            return None
        preset = preset_of(self.table)
        return preset.base_url if preset and not preset.local else self.place

    def backend(self, entry: ListedModel | None) -> Backend:
        """The user's choice, then the list's, then what is usual for the model or its provider."""
        preset = preset_of(self.table)
        return (
            self.table.api_backend
            or (entry.backend if entry else None)
            or (preset.backend if preset else self.usual_backend)
        )

    def reasoning(self, entry: ListedModel | None) -> ReasoningSupport | None:
        """The efforts that the server lists, or else those that are built in."""
        return (entry and entry.reasoning) or built_in_reasoning(self.requested_name(entry))

    def is_sized_by_us(self, entry: ListedModel | None) -> bool:
        """Whether Ullage tells the server how large a window to load."""
        return bool(self.table.gguf) or self.backend(entry) == "ollama"

    def requested_name(self, entry: ListedModel | None) -> str:
        return entry.model if entry and entry.model and entry.id == self.model else self.model

    def name(self, entry: ListedModel | None) -> str:
        """The name to show. A table's own name wins, since it tells apart tables for one model."""
        known = (entry and entry.name) or (self.built_in and self.built_in.name)
        if not self.table.name and (plan := plan_of(self.table)):
            return f"{known or self.model} ({plan.name})"  # A key may pay for the same model.
        if self.access:
            return known or self.model
        return self.table.name or (known if known and self.id == self.model else self.id)

    def check(self, config: Config) -> None:
        """Raise `SetupError` if the table does not say where the model is."""
        provider, known = self.table.model_provider, [*config.model_providers, *presets()]
        if provider and provider not in known:
            raise SetupError(
                "bad_config",
                f"[model.{self.id}] in config.toml names the model_provider {provider}, which is "
                f"neither a preset nor a table under [model_providers].{suggest(provider, known)}",
            )
        if not self.place:
            raise SetupError(
                "bad_config",
                f"[model.{self.id}] in config.toml does not say where the model is. "
                "Give it a base_url, a model_provider or a gguf.",
            )


def configured(config: Config) -> Iterator[ModelSpec]:
    for model_id, table in config.model.items():
        yield spec_for(config, model_id, table)


def spec_for(config: Config, model_id: str, table: ModelTable) -> ModelSpec:
    backend: Backend = "chat_completions"
    if not (table.base_url or table.gguf or table.model_provider):
        built_in = built_in_models().get(table.model or model_id)
        custom = custom_endpoint(config)
        if custom and (not built_in or built_in.provider == _CUSTOM):
            table = table.over(custom)
            backend = presets()[built_in.provider].backend if built_in else backend
        elif built_in:
            table = table.model_copy(update={"model_provider": built_in.provider})
    if shared := config.model_providers.get(table.model_provider or ""):
        table = table.over(shared)
    if not table.base_url and (preset := presets().get(table.model_provider or "")):
        table = table.model_copy(update={"base_url": preset.base_url})
    return ModelSpec(model_id, table, backend)


def custom_endpoint(config: Config) -> ModelTable | None:
    """The table for `models_base_url`, with the key of any table that has the same address."""
    if not (base_url := config.endpoints.models_base_url):
        return None
    tables = (*config.model_providers.values(), *config.model.values())
    shared = next((t for t in tables if t.base_url == base_url), ProviderTable())
    return ModelTable(base_url=base_url).over(shared)


def listed_servers(config: Config, environ: Mapping[str, str]) -> Iterator[ModelTable]:
    """The servers all of whose models appear: the custom endpoint, and presets that have a key."""
    if custom := custom_endpoint(config):
        yield custom
    # A table that names no key has it in the keyring, where it serves the provider's other models.
    tables = [spec.table for spec in configured(config)]
    keyless = [t for t in tables if not (t.api_key or t.env_key or t.key_command or plan_of(t))]
    in_keyring = [t.base_url for t in keyless if t.base_url]
    for provider in dict.fromkeys(model.provider for model in built_in_models().values()):
        table = spec_for(config, "", ModelTable(model_provider=provider)).table
        has_key = table.key_command or Credentials(table, environ).known_endpoint().key
        if has_key or table.base_url in in_keyring:
            yield table


def access_of(table: ModelTable) -> ModelTable:
    """The part of a model's table that says how to reach its server."""
    keys = {*ProviderTable.model_fields, "model_provider"}
    return ModelTable.model_validate(table.model_dump(include=keys, exclude_unset=True))


def added_servers(config: Config, environ: Mapping[str, str]) -> dict[str, ModelSpec]:
    """The servers that have `all_models`, each by the prefix of its models' ids.

    The prefix keeps a conversation from moving to another server that lists the same name.
    """
    tables = [
        ModelTable(model_provider=n) for n, t in config.model_providers.items() if t.all_models
    ]
    tables += [access_of(table) for table in config.model.values() if table.all_models]
    listed = [table.base_url for table in listed_servers(config, environ)] if tables else []
    servers: dict[str, ModelSpec] = {}
    for access in tables:
        spec = replace(spec_for(config, "", access), access=access)
        if spec.place and (spec.in_plan or spec.table.base_url not in listed):
            preset, address = preset_of(spec.table), root_of(spec.place).partition("//")[2]
            prefix = access.model_provider or (preset.id if preset else address)
            servers.setdefault(f"{prefix}/", spec)
    return servers


def on_added_server(server: ModelSpec, prefix: str, model: str) -> ModelSpec:
    return replace(
        server, id=prefix + model, table=server.table.model_copy(update={"model": model})
    )


def offered(
    config: Config,
    environ: Mapping[str, str],
    listing_of: Callable[[ModelTable], ModelListing | None],
    *,
    keyless: bool,
) -> dict[str, ModelSpec]:
    """The configured models by id, then each server's list or, without one, the built-in list."""
    specs = {spec.id: spec for spec in configured(config)}
    has_table = {(spec.place, spec.model, spec.in_plan) for spec in specs.values()}

    def is_repeat(spec: ModelSpec) -> bool:
        return (spec.place, spec.model, spec.in_plan) in has_table and spec.id != default_id

    default_id, others = config.models.default, dict(built_in_models())
    for table in listed_servers(config, environ):
        provider = table.model_provider
        served = (m for m in built_in_models().values() if not m.is_retired)
        ids = [m.id for m in served if m.provider == (provider or _CUSTOM)]
        others = {model_id: m for model_id, m in others.items() if model_id not in ids}
        backends = dict.fromkeys(ids, presets()[provider or _CUSTOM].backend)
        if listing := listing_of(table):
            listed = [m.id for m in listing.models if not provider or can_chat(m.id)]
            ids = [known for known in ids if listing.find(known) and not listing.any_name] + listed
        for model_id in ids:
            spec = ModelSpec(model_id, table, backends.get(model_id, "chat_completions"))
            if keyless or not is_repeat(spec):
                specs.setdefault(model_id, spec)
    for prefix, server in added_servers(config, environ).items():
        listing = listing_of(server.table)
        for entry in listing.models if listing else ():
            spec = on_added_server(server, prefix, entry.id)
            if can_chat(entry.id) and not is_repeat(spec):
                specs.setdefault(spec.id, spec)
    for model_id in others if keyless else ():
        specs.setdefault(model_id, spec_for(config, model_id, ModelTable()))
    return specs
