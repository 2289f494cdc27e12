"""The providers that Ullage knows by name. The facts are data, in `providers.json`."""

import json
from collections.abc import Sequence
from functools import cache, lru_cache

from ullage.settings.keys import origin_of
from ullage.settings.schema import Backend
from ullage_daemon.protocol.records import record
from ullage_resources import read_text


@record(kw_only=True)
class Preset:
    id: str
    name: str
    base_url: str
    backend: Backend = "chat_completions"
    env_key: str | None = None
    local: bool = False
    """Whether users run it themselves, so that its address may differ and a key is optional."""
    quirks: Sequence[str] = ()
    """Its departures from the protocol, as values of `Quirk`."""
    idle_timeout_s: float | None = None
    cache_lifetime_s: float | None = None


@cache
def presets() -> dict[str, Preset]:
    return {row["id"]: Preset(**row) for row in json.loads(read_text("providers.json"))}


@lru_cache
def preset_at(base_url: str) -> Preset | None:
    """The provider that usually answers at this address."""
    origin = origin_of(base_url)
    return next((p for p in presets().values() if origin_of(p.base_url) == origin), None)
