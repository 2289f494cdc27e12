"""One model, ready for requests, with a window that follows whatever its server reveals."""

import math
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence

from ullage.domain.events import Notice
from ullage.domain.gauge import Gauge
from ullage.domain.messages import Prompt
from ullage.domain.window import Window
from ullage.models.credentials import preset_of
from ullage.models.output_limit import USUAL_TOKENS, fitted
from ullage.models.prices import FREE, price_in
from ullage.models.provider_server import ProviderServer
from ullage.models.sender import RequestSender
from ullage.models.services import ModelServices
from ullage.models.specs import ModelSpec
from ullage.models.window_sources import WindowSources
from ullage.models.window_tracker import WindowChange, WindowTracker
from ullage.providers.addresses import is_loopback
from ullage.providers.interface import StreamItem
from ullage.settings.schema import Price

# With back-off from 2 s, this many retries outlast a rate limit that is counted by the minute.
_MAX_RETRIES = 6
_CLAUDE_CACHE_S = 300
# This errs long, because taking a live cache for expired costs more than the opposite mistake.
_UNKNOWN_CACHE_S = 3600


class Model:
    def __init__(
        self,
        spec: ModelSpec,
        host: ProviderServer,
        around: ModelServices,
        write_window: Callable[[ModelSpec, int | None], Awaitable[None]],
    ) -> None:
        self.id = spec.id
        self._tracker = WindowTracker(spec, host, around)
        self._around = around
        self._sender = RequestSender(self._tracker, around)
        self._write_window = write_window

    @property
    def spec(self) -> ModelSpec:
        return self._tracker.spec

    @property
    def name(self) -> str:
        return self.spec.name(self._tracker.entry)

    @property
    def window(self) -> Window:
        return self._tracker.window

    @property
    def layers(self) -> WindowSources:
        return self._tracker.layers

    @property
    def changes(self) -> Sequence[WindowChange]:
        return tuple(self._tracker.changes)

    @property
    def threshold_percent(self) -> int:
        return self._tracker.threshold_percent

    @property
    def max_retries(self) -> int:
        retries = self.spec.table.max_retries
        return _MAX_RETRIES if retries is None else retries

    @property
    def quotas(self) -> Sequence[Gauge]:
        """The provider's and the team's limits, as they were last reported."""
        return self._sender.quotas.gauges

    @property
    def balance(self) -> str | None:
        """Describe prepaid credit, which has no limit and so no gauge: "¥12.30 left"."""
        return self._sender.quotas.account.statement.balance

    @property
    def one_slot(self) -> bool:
        """Whether this is a local server that serves one request at a time."""
        listing = self._tracker.host.listing
        return listing.one_slot if listing else self.spec.is_loaded_to_order(None)

    @property
    def cache_lifetime_s(self) -> float:
        """How long the server is likely to keep an unused prompt in its cache."""
        preset, listing = preset_of(self.spec.table), self._tracker.host.listing
        # These servers cache a prompt until another replaces it. A local gateway does not.
        if self.one_slot or (listing and (listing.any_name or listing.loads_on_demand)):
            return math.inf
        if "claude" in self.spec.model.lower() or self.spec.backend(None) == "messages":
            return _CLAUDE_CACHE_S
        return (preset and preset.cache_lifetime_s) or _UNKNOWN_CACHE_S

    def price_at(self, input_tokens: int) -> Price | None:
        """The current price for a prompt of this size. `prepare` must have run first."""
        spec, entry, listing = self.spec, self._tracker.entry, self._tracker.host.listing
        if spec.table.price:
            return spec.table.price
        runs_it = listing and listing.runs_models and entry and not entry.in_cloud
        if spec.table.gguf or (runs_it and is_loopback(spec.place)):
            return FREE
        listed = entry.rates if entry else ()
        rates = listed or self._around.known.rates(spec.seller_url or "", spec.model)
        return price_in(rates, input_tokens, self._around.clock())

    def subscribe(self, on_change: Callable[[], None]) -> Callable[[], None]:
        """Call this whenever the window or a quota changes, until the result is called."""
        return self._tracker.subscribe(on_change)

    def reconfigure(self, spec: ModelSpec, host: ProviderServer) -> None:
        if spec != self.spec:
            self._sender.forget_output_limits()
            moved = host is not self._tracker.host or spec.model != self.spec.model
            self._tracker.follow(spec, host)
            if moved:
                self._sender.change_account()
                self._tracker.announce()

    async def set_window(self, tokens: int | None) -> None:
        """Write the user's choice to config.toml, or remove it, and forget what was learned."""
        await self._write_window(self.spec, tokens)
        self._tracker.forget()
        await self._tracker.consult_built_in()

    async def prepare(self) -> None:
        """Get ready for a turn. Raises `SetupError` if a key is missing."""
        await self._sender.begin_turn()
        await self._tracker.before_turn()
        if self.spec.seller_url and self.price_at(0) is None:
            await self._around.known.look_up_rates(self.spec.seller_url, self.spec.model)

    async def preview(
        self, prompt: Prompt, *, conversation_id: str, estimated_input: int, compacted: bool
    ) -> str:
        """The JSON that `stream` would send. Keys go in headers, so it has none."""
        return await self._sender.preview(prompt, conversation_id, estimated_input, compacted)

    def most_output_tokens(self, asked: int | None, estimated_input: int) -> int:
        """The output limit for a request that must have one. A budget can only lower it."""
        limit = self._sender.output_tokens(asked, estimated_input)
        return limit or fitted(USUAL_TOKENS, self.window.tokens, estimated_input)

    def stream(
        self,
        prompt: Prompt,
        *,
        conversation_id: str,
        estimated_input: int,
        compacted: bool = False,
        max_output_tokens: int | None = None,
    ) -> AsyncGenerator[StreamItem | Notice, None]:
        """One attempt. A refusal that a changed request gets around is dealt with here."""
        price = self.price_at(estimated_input)
        free = price is not None and not (price.input or price.output)
        return self._sender.stream(
            prompt, conversation_id, estimated_input, compacted, max_output_tokens, free=free
        )
