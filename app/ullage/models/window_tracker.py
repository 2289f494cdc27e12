"""Tracks one model's window as its server reveals it, by the rules in `window_sources`."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace

from ullage.domain.window import Window
from ullage.models import window_sources
from ullage.models.built_in import input_cap
from ullage.models.entries import ListedModel
from ullage.models.listing import OLLAMA_DEFAULT_TOKENS
from ullage.models.provider_server import LIST_WAIT_S, ProviderServer
from ullage.models.services import ModelServices
from ullage.models.specs import ModelSpec
from ullage.models.window_sources import WindowSources
from ullage.providers.interface import ProviderError
from ullage.providers.rate_limits import WINDOW_HEADER, header_count
from ullage_daemon.protocol.records import record

IDLE_S = 600
DEFAULT_THRESHOLD_PERCENT = 85
_CHANGES_KEPT = 200

_log = logging.getLogger(__name__)


@record
class WindowChange:
    at_s: float
    window: Window
    reason: str


def initial_sources(
    spec: ModelSpec, entry: ListedModel | None, services: ModelServices
) -> WindowSources:
    """The sources of a model's window at the moment when it is opened."""
    # Where we say what size to load, a trained size says nothing of what fits in memory.
    sized_by_us = spec.is_sized_by_us(entry)
    sources = WindowSources(
        assumed=OLLAMA_DEFAULT_TOKENS if sized_by_us else window_sources.ASSUMED_TOKENS,
        built_in=None if sized_by_us else services.known.window_tokens(spec.place, spec.model),
        listed=_listed_tokens(spec, entry),
        config=spec.table.context_window,
        locked=services.locked_tokens,
    )
    return window_sources.recall(sources, services.learned.get(spec.learned_key), services.clock())


def _listed_tokens(spec: ModelSpec, entry: ListedModel | None) -> int | None:
    return input_cap(spec.model, entry.window_tokens) if entry and entry.window_tokens else None


class WindowTracker:
    def __init__(self, spec: ModelSpec, server: ProviderServer, services: ModelServices) -> None:
        self.spec = spec
        self.server = server
        self.sources = WindowSources()
        self.changes: deque[WindowChange] = deque(maxlen=_CHANGES_KEPT)
        self.last_request_s = services.clock()
        self._services = services
        self._subscribers: list[Callable[[], None]] = []
        self._checked_tokens: int | None = None
        self._refresh: asyncio.Task[None] | None = None
        self._begin("the model was opened")

    @property
    def entry(self) -> ListedModel | None:
        return self.server.listing.find(self.spec.model) if self.server.listing else None

    @property
    def window(self) -> Window:
        return self.sources.window

    @property
    def threshold_percent(self) -> int:
        entry, built_in = self.entry, self.spec.built_in
        return (
            self._services.threshold_percent
            or self.spec.table.auto_compact_threshold_percent
            or (entry.threshold_percent if entry else None)
            or (built_in.threshold_percent if built_in else None)
            or DEFAULT_THRESHOLD_PERCENT
        )

    def subscribe(self, on_change: Callable[[], None]) -> Callable[[], None]:
        self._subscribers.append(on_change)

        def unsubscribe() -> None:
            self._subscribers = [each for each in self._subscribers if each is not on_change]

        return unsubscribe

    def announce(self) -> None:
        for subscriber in list(self._subscribers):
            subscriber()

    def reconfigure(self, spec: ModelSpec, server: ProviderServer) -> None:
        """Apply a changed configuration."""
        before, self.spec, reason = self.spec, spec, "the configuration changed"
        if server is self.server and spec.model == before.model:
            sources = window_sources.after_config(self.sources, spec.table.context_window)
            self._apply(sources, reason)
            self._services.start(self.consult_built_in())
        else:
            self.server.listeners.discard(self._take_listing)
            self.server = server
            self._begin(reason)

    async def before_turn(self) -> None:
        now_s = self._services.clock()
        self._apply(
            window_sources.recall(self.sources, self.sources.learned, now_s),
            "what was learned lapsed",
        )
        if now_s - self.last_request_s >= IDLE_S:
            self.last_request_s, self._checked_tokens = now_s, None
            self._refresh = self.server.update(cached=False, idle=True)
        elif self.server.may_yet_list and (self.spec.table.gguf or self._checked_tokens is None):
            self.server.update()
        await self.server.wait_for_list()
        await self.consult_built_in()

    def accepted(self, headers: Mapping[str, str], asked_tokens: int) -> None:
        if tokens := header_count(headers, WINDOW_HEADER):
            if tokens < self.window.tokens and tokens != self.sources.header:
                _log.info("%s: a header's lower window, %d, is ignored", self.spec.id, tokens)
            self._apply(window_sources.after_header(self.sources, tokens), "a response's header")
        if etag := headers.get("x-models-etag"):
            self.server.saw_etag(etag)
        # Only now can a server that loads on demand, or was down before, say what it has loaded.
        if asked_tokens != self._checked_tokens:
            self._checked_tokens, listing = asked_tokens, self.server.listing
            if listing.loads_on_demand if listing else self.server.may_yet_list:
                self._services.start(self._check_loaded(asked_tokens))

    def loaded(self, tokens: int, reason: str) -> None:
        self._apply(window_sources.after_loading(self.sources, tokens), reason)

    async def overflowed(self, error: ProviderError, estimated_input: int) -> None:
        # Where we say what size to load, a guess would shrink the real window along with ours.
        guessing = error.window_tokens is None and self.spec.is_sized_by_us(self.entry)
        if guessing and await self._check_loaded(self.window.tokens):
            return
        refused, now_s = error.prompt_tokens or estimated_input, self._services.clock()
        header = header_count(error.headers, WINDOW_HEADER)
        sources = window_sources.after_overflow(
            self.sources, error.window_tokens, refused, header, now_s
        )
        self._apply(sources, "the server refused a request as too large")

    def forget(self) -> None:
        self._apply(replace(self.sources, correction=None, learned=None), "the user cleared it")

    async def consult_built_in(self) -> None:
        """Look in the built-in list. That is slow at first, so it is only a last resort."""
        if self.sources.needs_built_in and not self.spec.is_sized_by_us(self.entry):
            await self._services.known.look_up_windows([(self.spec.place, self.spec.model)])
            built_in = self._services.known.window_tokens(self.spec.place, self.spec.model)
            self._apply(replace(self.sources, built_in=built_in), "the built-in list")

    def _begin(self, reason: str) -> None:
        self._checked_tokens = self._refresh = None
        self._apply(initial_sources(self.spec, self.entry, self._services), reason)
        self.server.listeners.add(self._take_listing)
        if not self.spec.table.gguf:  # A model file is not loaded until it is needed.
            self._services.start(self._warm_up(self.server.update()))

    async def _warm_up(self, listing: asyncio.Task[None]) -> None:
        await self.server.warm_up()
        # Should the list be late, the built-in value is ready by the time that we stop waiting.
        await asyncio.wait([listing], timeout=LIST_WAIT_S / 2)
        await self.consult_built_in()

    async def _check_loaded(self, asked_tokens: int) -> bool:
        """Ask the server what size it has loaded, and return whether it could say."""
        await self.server.update(cached=False)
        entry = self.entry
        if entry is None or entry.loaded_tokens is None or self.server.failure:
            return False
        if self.spec.is_sized_by_us(entry):
            self._fit_to(entry, asked_tokens)
        return True

    def _fit_to(self, entry: ListedModel, asked_tokens: int) -> None:
        if entry.loaded_tokens and entry.loaded_tokens < asked_tokens:
            self.loaded(entry.loaded_tokens, "the server loaded a smaller window")

    def _take_listing(self) -> None:
        entry, listing, sources = self.entry, self.server.listing, self.sources
        if entry is None or listing is None:
            return
        if listing.loads_on_demand and not entry.loaded_tokens and sources.listed:
            return  # It has been unloaded, and will come back at the size that it had.
        tokens = _listed_tokens(self.spec, entry)
        refreshing = self._refresh is not None and not self._refresh.done()
        if refreshing and not self.spec.is_sized_by_us(entry):
            sources = window_sources.after_refresh(sources, tokens, gateway=self.spec.table.gateway)
            self._apply(sources, "the server was asked again after a pause")
        else:
            self._apply(window_sources.after_listing(sources, tokens), "the server's list")
        if self.spec.table.gguf:
            self._fit_to(entry, self.window.tokens)

    def _apply(self, sources: WindowSources, reason: str) -> None:
        before, self.sources = self.sources, sources
        if sources.learned != before.learned or not self.changes:
            self._remember()
        if sources.window != before.window or not self.changes:
            self.changes.append(WindowChange(self._services.clock(), sources.window, reason))
            self.announce()

    def _remember(self) -> None:
        learned, key = self._services.learned, self.spec.learned_key
        if learned.get(key) != self.sources.learned:
            learned.keep(key, self.sources.learned)
            self._services.start(learned.flush(key), must_finish=True)
