"""Every model that the user can choose, and the way to open one."""

import asyncio
import time
from collections.abc import Callable, Mapping
from functools import cached_property

from ullage.domain.effort import ReasoningSupport, fitted_effort
from ullage.domain.errors import SetupError
from ullage.domain.events import Notice
from ullage.domain.window import Window
from ullage.models import specs
from ullage.models.credentials import Credentials
from ullage.models.entries import ModelListing
from ullage.models.model import Model, price_of
from ullage.models.provider_server import ModelFileServer, ProviderServer
from ullage.models.services import ModelServices
from ullage.models.specs import ModelSpec
from ullage.models.window_sources import WindowSources
from ullage.models.window_tracker import initial_sources
from ullage.providers.interface import ErrorCode
from ullage.providers.presets import presets
from ullage.settings.config_file import KeyPath, edit_config, load_config, suggest
from ullage.settings.home import Home
from ullage.settings.schema import Config, ModelTable, Price, ProviderTable
from ullage_daemon.protocol.records import record


@record
class ModelInfo:
    id: str
    name: str
    window: Window
    provider: str
    """The provider's name, or else the server's address."""
    price: Price | None
    """A published price is here only once `look_up_prices` has run."""
    in_plan: bool
    reasoning: ReasoningSupport | None
    configured_effort: str | None
    refused_efforts: frozenset[str] = frozenset()
    """The efforts that the server has lately refused, which are not sent."""

    def effort_for(self, chosen: str | None) -> str | None:
        effort = fitted_effort(chosen or self.configured_effort, self.reasoning)
        return None if effort in self.refused_efforts else effort

    def matches(self, query: str) -> bool:
        """Whether each word is in the model's name, its id or its provider's name."""
        text = f"{self.name} {self.id} {self.provider}".casefold()
        return all(word in text for word in query.casefold().split())


class Catalog:
    def __init__(
        self,
        config: Config,
        home: Home,
        environ: Mapping[str, str],
        *,
        locked_tokens: int | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._config = config
        self._services = ModelServices(home, environ, locked_tokens, clock, config.budget)
        self.client = self._services.client
        self._servers: dict[str, ProviderServer] = {}
        self._models: dict[str, Model] = {}

    def reconfigure(self, config: Config) -> None:
        """Apply new tables to the open models. A model whose table has gone stays as it was."""
        self._config = config
        self._services.budget = config.budget
        vars(self).pop("_configured_secrets", None)
        for server in self._servers.values():
            server.forget_key()  # The set-up page may have put a new one in the keyring.
        offered = self._offered(keyless=True)
        for model in self._models.values():
            if (spec := offered.get(model.id)) and spec.place:
                model.reconfigure(spec, self._server(spec.table))

    @property
    def default_id(self) -> str | None:
        return self._config.models.default or next(iter(self._offered()), None)

    def models(self, *, keyless: bool = False) -> list[ModelInfo]:
        """List the models already known. `keyless` adds built-in ones that have no key."""
        return [self._info(spec) for spec in self._offered(keyless=keyless).values()]

    def describe(self, model_id: str) -> ModelInfo | None:
        """Describe a model that has been opened, which is quicker than listing them all."""
        model = self._models.get(model_id)
        return self._info(model.spec) if model else None

    async def look_up_prices(self) -> None:
        """Find the published prices of the models that have no other."""
        await self._services.load()
        unpriced = [spec for spec in self._offered().values() if self._info(spec).price is None]
        await self._services.known.look_up_rates(
            (url, spec.model) for spec in unpriced if (url := spec.pricing_url)
        )

    def specs(self) -> dict[str, ModelSpec]:
        """The specs of the models that `models` lists, by id."""
        return self._offered()

    def changes_for(self, spec: ModelSpec, key: str, value: object) -> dict[KeyPath, object]:
        """The edits to config.toml that set one key of a model, which may have no table yet."""
        changes: dict[KeyPath, object] = {("model", spec.id, key): value}
        if spec.id not in self._config.model:
            if value is None:
                return {}
            table = {"model_provider": spec.table.model_provider}
            if spec.access:
                table = spec.access.model_dump(exclude_unset=True) | {"model": spec.model}
            changes |= {("model", spec.id, name): each for name, each in table.items()}
        if not (self._config.model or self._config.models.default):
            # Without this, the new table would become the default model.
            changes["models", "default"] = self.default_id
        return changes

    async def set_workspace_id(self, spec: ModelSpec, typed: str) -> None:
        """Save the Anthropic workspace of this model's key, or raise `SetupError`."""
        from ullage.models.workspace import workspace_changes

        await self._edit(workspace_changes(self._config, self._services.environ, spec, typed))

    async def refresh(self) -> list[Notice]:
        """Fetch each server's list, or take it from the cache, and say which could not be had."""
        await self._services.load()
        tables = [*specs.listed_servers(self._config, self._services.environ)]
        tables += [spec.table for spec in specs.configured(self._config)]
        added = specs.added_servers(self._config, self._services.environ)
        tables += [spec.table for spec in added.values()]
        servers = {self._server(table) for table in tables if table.base_url and not table.gguf}
        if servers:
            await asyncio.wait([server.update() for server in servers])
        unsized = [spec for spec in self._offered().values() if self._sources(spec).needs_built_in]
        await self._services.known.look_up_windows((spec.place, spec.model) for spec in unsized)
        # A server need not have a list at all.
        errors = [server.failure for server in servers if server.failure]
        failures = {error.message for error in errors if error.code != ErrorCode.NOT_FOUND}
        return [
            Notice(kind="models", message=f"A list of models could not be fetched. {failure}")
            for failure in sorted(failures)
        ]

    async def open(self, model_id: str) -> Model:
        await self._services.load()
        if model_id in self._models:
            return self._models[model_id]
        spec = await self._find(model_id)
        spec.check(self._config)
        if spec.id not in self._models:
            server = self._server(spec.table)
            self._models[spec.id] = Model(spec, server, self._services, self._write_window)
        return self._models[spec.id]

    def secrets(self) -> set[str]:
        return self._services.secrets | self._configured_secrets

    @cached_property
    def _configured_secrets(self) -> set[str]:
        environ = self._services.environ
        tables = [spec.table for spec in specs.configured(self._config)]
        tables += [ModelTable().over(shared) for shared in self._config.model_providers.values()]
        tables += [ModelTable(base_url=preset.base_url) for preset in presets().values()]
        endpoints = (Credentials(table, environ).known_endpoint() for table in tables)
        return {secret for endpoint in endpoints for secret in endpoint.secrets}

    async def close(self) -> None:
        await self._services.close()
        await asyncio.gather(*(server.close() for server in self._servers.values()))

    async def _find(self, model_id: str) -> ModelSpec:
        config = self._config
        for prefix, added in specs.added_servers(config, self._services.environ).items():
            if model_id not in config.model and model_id.startswith(prefix):
                return specs.on_added_server(added, prefix, model_id.removeprefix(prefix))
        if model_id not in config.model and (custom := specs.custom_endpoint(config)):
            unchosen = not (config.model or config.models.default) and model_id == self.default_id
            server = self._server(custom)
            server.update()
            await server.wait_for_list()
            if unchosen:  # The endpoint's list replaces the built-in one, and its default.
                return next(iter(self._offered().values()))
            if server.listing is None and model_id not in self._offered(keyless=True):
                return ModelSpec(model_id, custom)  # Without a list, only a request can tell.
        if model_id not in self._offered():
            # It may be on a provider's list, which outranks a built-in model that has no key.
            tables = specs.listed_servers(config, self._services.environ)
            servers = [self._server(table) for table in tables]
            updates = [asyncio.shield(server.update()) for server in servers]
            built_in = model_id in self._offered(keyless=True)
            await asyncio.gather(*([h.wait_for_list() for h in servers] if built_in else updates))
        offered = self._offered(keyless=True)
        if model_id not in offered:
            raise SetupError(
                "unknown_model",
                f"There is no model called {model_id}.{suggest(model_id, list(offered))} "
                "`ullage models` lists them; to add one, give it a table in config.toml.",
            )
        return offered[model_id]

    def _offered(self, *, keyless: bool = False) -> dict[str, ModelSpec]:
        return specs.offered(self._config, self._services.environ, self._listing, keyless=keyless)

    def _info(self, spec: ModelSpec) -> ModelInfo:
        listing = self._listing(spec.table)
        entry = listing.find(spec.model) if listing else None
        return ModelInfo(
            spec.id,
            spec.name(entry),
            self._sources(spec).window,
            spec.provider_name,
            price_of(spec, listing, self._services, 0),
            spec.in_plan,
            spec.reasoning(entry),
            spec.table.reasoning_effort,
            self._services.removals.efforts(spec.learned_key, self._services.clock()),
        )

    def _sources(self, spec: ModelSpec) -> WindowSources:
        if model := self._models.get(spec.id):
            return model.sources
        listing = self._listing(spec.table)
        return initial_sources(spec, listing.find(spec.model) if listing else None, self._services)

    def _listing(self, table: ModelTable) -> ModelListing | None:
        server = self._servers.get(_server_key(table))
        return server.listing if server else None

    def _server(self, table: ModelTable) -> ProviderServer:
        key = _server_key(table)
        if key not in self._servers:
            kind = ModelFileServer if table.gguf else ProviderServer
            self._servers[key] = kind(table, self._services)
        return self._servers[key]

    async def _write_window(self, spec: ModelSpec, tokens: int | None) -> None:
        if tokens == spec.table.context_window:
            return
        await self._edit(self.changes_for(spec, "context_window", tokens))

    async def _edit(self, changes: Mapping[KeyPath, object]) -> None:
        path = self._services.home.config_file
        await asyncio.to_thread(edit_config, path, changes)
        self.reconfigure((await asyncio.to_thread(load_config, path)).config)


def _server_key(table: ModelTable) -> str:
    """Tables that reach a server in the same way share its list and its key."""
    names = (*ProviderTable.model_fields, "model_provider", "gguf")
    return repr(
        [getattr(table, name) for name in names if name not in ("max_retries", "all_models")]
    )
