"""The providers that Ullage knows by name. The facts are data, in `providers.json`."""

import json
import re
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
    sign_in_url: str | None = None
    """The origin of its sign-in, if it offers one to any app."""
    plan_url: str | None = None
    """The page that shows a subscription's usage. Only a preset that a plan pays for has one."""
    placeholder: str | None = None
    """The word in `base_url` that each customer of a cloud replaces, such as a region."""
    key_command: str | None = None
    """The command that the set-up page suggests. Only a command in config.toml is ever run."""
    bearer_tokens: bool = False
    """Whether a key from a command goes in `Authorization`, though its protocol has a header."""

    @property
    def is_plan(self) -> bool:
        return self.plan_url is not None

    @property
    def sign_in_advice(self) -> str:
        return f"Sign in under Settings › Providers and keys, or run `ullage login {self.id}`."

    def can_be_at(self, base_url: str) -> bool:
        """Whether it may answer there. Most providers can be reached through any gateway."""
        if self.placeholder:
            before, _, after = map(re.escape, self.base_url.partition(self.placeholder))
            return bool(re.fullmatch(rf"{before}[\w:-]+{after}(/v1)?/?", base_url))
        return not self.is_plan or origin_of(base_url) == origin_of(self.base_url)


@cache
def presets() -> dict[str, Preset]:
    return {row["id"]: Preset(**row) for row in json.loads(read_text("providers.json"))}


@lru_cache
def preset_at(base_url: str) -> Preset | None:
    """The provider that usually answers at this address. A plan or a cloud has to be named."""
    usual = (p for p in presets().values() if not (p.is_plan or p.placeholder))
    return next((p for p in usual if origin_of(p.base_url) == origin_of(base_url)), None)
