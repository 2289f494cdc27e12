"""Finds the key and headers for a server, and lets a key go nowhere but where it was given for."""

import math
import time
from collections.abc import Mapping
from dataclasses import replace

from ullage.domain.errors import SetupError
from ullage.providers.addresses import host_of, is_loopback
from ullage.providers.interface import Endpoint
from ullage.providers.presets import Preset, preset_at, presets
from ullage.settings.home import Home
from ullage.settings.keys import stored_key
from ullage.settings.schema import ModelTable
from ullage_daemon.protocol.records import record

# A command doesn't say how long its key lasts. One that expires sooner is refused, and renewed.
COMMAND_KEY_LIFE_S = 300
# The keyring is read this often, so that a sign-out in another process takes effect.
SESSION_CHECK_S = 30


def preset_of(table: ModelTable) -> Preset | None:
    """The preset that the table names, or else the one at the table's address."""
    named, base_url = presets().get(table.model_provider or ""), table.base_url or ""
    return named if named and (not base_url or named.can_be_at(base_url)) else preset_at(base_url)


def plan_of(table: ModelTable) -> Preset | None:
    """The subscription that pays for the table's requests, if one does."""
    preset = preset_of(table)
    return preset if preset and preset.is_plan else None


@record
class KeyedEndpoint:
    """An endpoint with its key, and how long that may be used before it is fetched again."""

    endpoint: Endpoint
    life_s: float = math.inf


@record
class Credentials:
    table: ModelTable
    """The model's table, which must have a `base_url`."""
    environ: Mapping[str, str]

    def known_endpoint(self) -> Endpoint:
        """Build the endpoint from the configuration and the environment, without the keyring."""
        table = self.table
        provider = preset_of(table)
        keys = () if plan_of(table) else (table.api_key, *map(self.environ.get, self._variables))
        headers = dict(table.extra_headers)
        for name, variable in table.env_http_headers.items():
            if (value := self.environ.get(variable, "")).strip():
                headers[name] = value
        return Endpoint(
            base_url=self._base_url,
            backend=table.api_backend or (provider.backend if provider else "chat_completions"),
            key=next((key.strip() for key in keys if key and key.strip()), None),
            headers={name: value.strip() for name, value in headers.items()},
            query=table.query_params,
            idle_timeout_s=table.inference_idle_timeout_secs,
            gateway=table.gateway,
            provider=provider.id if provider else None,
        )

    async def access(self, home: Home, refused: Endpoint | None = None) -> KeyedEndpoint:
        """Get the key from wherever it is. `refused` is what the server last turned down."""
        endpoint, preset = self.known_endpoint(), preset_of(self.table)
        require_filled_in(preset, self._base_url)
        if preset and preset.is_plan:
            from ullage.models.sign_in.session import SessionStore

            session = await SessionStore(preset, home).current(refused.key if refused else None)
            life_s = min(SESSION_CHECK_S, session.expires_at_s - time.time())
            return KeyedEndpoint(replace(endpoint, key=session.access_token), life_s)
        if self.table.key_command and not endpoint.key:
            from ullage.models.key_command import run_key_command

            key = await run_key_command(self.table.key_command, host_of(self._base_url))
            if preset and preset.bearer_tokens:
                headers = {**endpoint.headers, "authorization": f"Bearer {key}"}
                return KeyedEndpoint(replace(endpoint, headers=headers), COMMAND_KEY_LIFE_S)
            return KeyedEndpoint(replace(endpoint, key=key), COMMAND_KEY_LIFE_S)
        return KeyedEndpoint(await self.endpoint(refused=refused is not None))

    async def endpoint(self, *, refused: bool) -> Endpoint:
        """Add the keyring's key. For a loopback server, do so only once it has `refused` us."""
        endpoint, preset = self.known_endpoint(), self._owner
        required = bool(self.table.env_key or (preset and not preset.local))
        if endpoint.key or (is_loopback(self._base_url) and not (required or refused)):
            return endpoint
        endpoint = replace(endpoint, key=await stored_key(self._base_url))
        if required and not endpoint.key and not endpoint.secrets:
            names = self._variables
            in_variable = f"set {names[0]} in the environment, " if names else ""
            raise SetupError(
                "missing_key",
                f"There is no key for {host_of(self._base_url)}. Enter one on the set-up page, "
                f"{in_variable}or put api_key in config.toml.",
            )
        return endpoint

    @property
    def _base_url(self) -> str:
        return self.table.base_url or ""

    @property
    def _owner(self) -> Preset | None:
        """The preset whose own address this is. Naming one must not send its key to another."""
        named = preset_of(self.table)
        return named if named and named.placeholder else preset_at(self._base_url)

    @property
    def _variables(self) -> list[str]:
        if (named := self.table.env_key) is not None:  # An empty list leaves it to the keyring.
            return [named] if isinstance(named, str) else named
        preset = None if self.table.key_command else self._owner
        return [preset.env_key] if preset and preset.env_key else []


def require_filled_in(preset: Preset | None, base_url: str) -> None:
    """Refuse a cloud's address that still has its placeholder, as it could be a stranger's."""
    if preset and preset.placeholder and base_url.startswith(preset.base_url):
        raise SetupError(
            "bad_config",
            f"{preset.name} needs your own address. Use {preset.base_url} with your "
            f"{preset.placeholder.lower()} in place of {preset.placeholder}.",
        )
