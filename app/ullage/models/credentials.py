"""Finds the key and headers for a server, and lets a key go nowhere but where it was given for."""

from collections.abc import Mapping
from dataclasses import replace

from ullage.domain.errors import SetupError
from ullage.providers.addresses import host_of, is_loopback
from ullage.providers.interface import Endpoint
from ullage.providers.presets import Preset, preset_at, presets
from ullage.settings.keys import stored_key
from ullage.settings.schema import ModelTable
from ullage_daemon.protocol.records import record


def preset_of(table: ModelTable) -> Preset | None:
    """The preset that the table names, or else the one at the table's address."""
    return presets().get(table.model_provider or "") or preset_at(table.base_url or "")


@record
class Credentials:
    table: ModelTable
    """The model's table, which must have a `base_url`."""
    environ: Mapping[str, str]

    def known_endpoint(self) -> Endpoint:
        """Build the endpoint from the configuration and the environment, without the keyring."""
        table = self.table
        provider = preset_of(table)
        keys = (table.api_key, *map(self.environ.get, self._variables))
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

    async def endpoint(self, *, refused: bool) -> Endpoint:
        """Add the keyring's key. For a loopback server, do so only once it has `refused` us."""
        endpoint, preset = self.known_endpoint(), preset_at(self._base_url)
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
    def _variables(self) -> list[str]:
        if (named := self.table.env_key) is not None:  # An empty list leaves it to the keyring.
            return [named] if isinstance(named, str) else named
        # Match by address alone, because naming a preset must not send its key to another host.
        preset = preset_at(self._base_url)
        return [preset.env_key] if preset and preset.env_key else []
