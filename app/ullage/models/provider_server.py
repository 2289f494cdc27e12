"""A configured server: its endpoint, its key and its cached list of models."""

import asyncio
import hashlib
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ullage import __version__
from ullage.domain.errors import UllageError
from ullage.domain.frozen import Frozen
from ullage.models.account import Account
from ullage.models.credentials import Credentials, plan_of, preset_of
from ullage.models.entries import ModelListing
from ullage.models.json_cache import read_saved, save
from ullage.models.listing import fetch_listing
from ullage.models.services import ModelServices
from ullage.providers.interface import Endpoint, ErrorCode, ProviderError
from ullage.settings.schema import ModelTable

if TYPE_CHECKING:
    from ullage.models.local.server import LocalServer

CACHE_LIFE_S = 300
LIST_WAIT_S = 1
# Every response renews the cache, and steps can come many times a second.
_RENEWAL_GAP_S = 5
# If a key that was just renewed is refused too, expiry was not the cause.
_KEY_RENEWAL_GAP_S = 30


class _CachedListing(Frozen):
    at_s: float
    listing: ModelListing


class ProviderServer:
    def __init__(self, table: ModelTable, services: ModelServices) -> None:
        self.listing: ModelListing | None = None
        """The last list of models that was fetched successfully."""
        self.failure: UllageError | None = None
        """Why the latest attempt at a list failed."""
        self.listeners: set[Callable[[], None]] = set()
        self.requested_tokens: int | None = None
        """The window to load, where Ullage starts the server itself."""
        preset = None if table.gguf else preset_of(table)
        self.account = Account(preset.id if preset else None, self.endpoint, services)
        self._table = table
        self._services = services
        self._endpoint: Endpoint | None = None
        self._unlocking = asyncio.Lock()
        self._key_expires_at_s = math.inf
        self._refused: Endpoint | None = None
        self._refused_at_s = -math.inf
        self._listed_at_s = 0.0
        self._etag: str | None = None
        self._updating: asyncio.Task[None] | None = None
        self._wait_until_s: float | None = None

    @property
    def may_yet_list(self) -> bool:
        """Whether there is no list yet, and no sign that the server has none to give."""
        # A server can be started, and a key entered, after the first try.
        lasting = (ErrorCode.NOT_FOUND, ErrorCode.INVALID_REQUEST, ErrorCode.REJECTED)
        return not self.listing and self.failure is not None and self.failure.code not in lasting

    async def endpoint(self) -> Endpoint:
        async with self._unlocking:  # A locked keyring asks for its password once for each caller.
            if self._endpoint is None or self._age_s(self._key_expires_at_s) >= 0:
                credentials = Credentials(self._table, self._services.environ)
                access = await credentials.access(self._services.home, self._refused)
                self._endpoint = access.endpoint
                self._key_expires_at_s = self._services.clock() + access.life_s
                self._services.secrets |= self._endpoint.secrets
            return self._endpoint

    def known_endpoint(self) -> Endpoint:
        """The endpoint as far as it is known without the keyring, and with no server started."""
        return Credentials(self._table, self._services.environ).known_endpoint()

    async def has_other_key(self, refused: Endpoint) -> bool:
        """After a refusal, look again: the keyring may not have been asked, or have a new key."""
        if _has_same_key(await self.endpoint(), refused):
            self._endpoint = None
            is_short_lived = self._key_expires_at_s < math.inf
            if is_short_lived and 0 <= self._age_s(self._refused_at_s) < _KEY_RENEWAL_GAP_S:
                return False
            self._refused, self._refused_at_s = refused, self._services.clock()
        return not _has_same_key(await self.endpoint(), refused)

    def forget_key(self) -> None:
        self._endpoint = None

    def update(self, *, cached: bool = True, idle: bool = False) -> asyncio.Task[None]:
        """Bring the list up to date in the background. It never fails: see `failure`."""
        if self._updating is None or self._updating.done() or not cached:
            self._updating = self._services.start(self._update(cached, idle))
            self._wait_until_s = None
        return self._updating

    async def wait_for_list(self) -> None:
        """Wait for a list that is on its way: `LIST_WAIT_S` in all, however many callers ask."""
        await self.warm_up()
        if self._updating and not self._updating.done():
            now_s = asyncio.get_running_loop().time()
            self._wait_until_s = self._wait_until_s or now_s + LIST_WAIT_S
            await asyncio.wait([self._updating], timeout=max(0, self._wait_until_s - now_s))

    async def warm_up(self) -> None:
        with suppress(ProviderError):  # The first request meets the same failure, and reports it.
            if self._table.base_url:
                await self._services.client.connect(self._table.base_url)

    def saw_etag(self, etag: str) -> None:
        if etag != self._etag:
            self._etag = etag
            self.update(cached=False)
        elif self.listing and not self.failure and self._age_s(self._listed_at_s) >= _RENEWAL_GAP_S:
            self._listed_at_s = self._services.clock()
            self._services.start(self._save(), must_finish=True)

    async def close(self) -> None:
        """Stop any process that was started for this server."""

    async def _update(self, cached: bool, idle: bool) -> None:
        try:
            endpoint = await self.endpoint()
            if cached and await self._take_from_cache(endpoint):
                return
            listing = await self._fetch(endpoint, idle)
        except UllageError as error:
            self.failure = error
            return
        self.failure = None
        if listing.models:
            self._adopt(listing, self._services.clock())
            self._services.start(self._save(), must_finish=True)

    async def _fetch(self, endpoint: Endpoint, idle: bool) -> ModelListing:
        client, fixed = self._services.client, self._table.api_backend is not None
        try:
            return await fetch_listing(client, endpoint, backend_is_fixed=fixed, idle=idle)
        except ProviderError as error:
            if error.code is ErrorCode.AUTH_REJECTED and await self.has_other_key(endpoint):
                return await self._fetch(await self.endpoint(), idle)
            raise

    def _adopt(self, listing: ModelListing, at_s: float) -> None:
        self.listing, self._listed_at_s = listing, at_s
        self._etag = self._etag or listing.etag
        for listener in list(self.listeners):
            listener()

    async def _take_from_cache(self, endpoint: Endpoint) -> bool:
        if self.listing and 0 <= self._age_s(self._listed_at_s) < CACHE_LIFE_S:
            return True
        saved = await asyncio.to_thread(read_saved, self._cache_file(endpoint), _CachedListing)
        if saved is None or not 0 <= self._age_s(saved.at_s) < CACHE_LIFE_S:
            return False
        self._adopt(saved.listing, saved.at_s)
        return True

    async def _save(self) -> None:
        if self.listing and self._endpoint:
            listing = self.listing.model_copy(update={"etag": self._etag})
            cached = _CachedListing(at_s=self._listed_at_s, listing=listing)
            await asyncio.to_thread(save, self._cache_file(self._endpoint), cached)

    def _cache_file(self, endpoint: Endpoint) -> Path:
        auth = "none" if not endpoint.key else "bearer" if endpoint.gateway else "api_key"
        auth = "plan" if plan_of(self._table) else auth  # A plan has a list of its own.
        key = ascii((__version__, auth, endpoint.base_url, self._table.api_backend))
        name = hashlib.sha256(key.encode()).hexdigest()[:32]
        return self._services.home.cache_dir / "model_lists" / f"{name}.json"

    def _age_s(self, at_s: float) -> float:
        return self._services.clock() - at_s


def _has_same_key(one: Endpoint, other: Endpoint) -> bool:
    return (one.key, one.headers) == (other.key, other.headers)


class ModelFileServer(ProviderServer):
    """A model file, served by a llama.cpp that Ullage starts when it is first needed."""

    _server: "LocalServer | None" = None
    _server_tokens: int | None = None
    _started = Endpoint(base_url="http://127.0.0.1")

    @property
    def may_yet_list(self) -> bool:
        return self.listing is None

    async def endpoint(self) -> Endpoint:
        """Start the server, also after it has died. Its port and key are new each time."""
        async with self._unlocking:
            if self._server_tokens != self.requested_tokens:
                await self.close()
            if self._server is None:
                self._server_tokens = self.requested_tokens
                self._server = await asyncio.to_thread(self._new_server)
            endpoint = self._started = await self._server.start()
        self._services.secrets |= endpoint.secrets
        return replace(endpoint, idle_timeout_s=self._table.inference_idle_timeout_secs)

    def known_endpoint(self) -> Endpoint:
        return self._started

    async def close(self) -> None:
        server, self._server, self.listing = self._server, None, None
        if server:
            await server.stop()

    def _new_server(self) -> "LocalServer":
        from ullage.models.local.server import LocalServer

        gguf = Path(self._table.gguf or "").expanduser()
        return LocalServer(self._services.home, gguf, self._server_tokens)

    async def _take_from_cache(self, endpoint: Endpoint) -> bool:
        return False

    async def _save(self) -> None:
        """Save nothing, because the next run starts a server of its own."""
