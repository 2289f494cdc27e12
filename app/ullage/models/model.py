"""One open model: what is known of it, and the request that it gets for a prompt."""

import math
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import replace

from ullage.domain.effort import ReasoningSupport, fitted_effort
from ullage.domain.events import Notice
from ullage.domain.gauge import Gauge
from ullage.domain.messages import Prompt
from ullage.domain.window import SMALL_WINDOW_TOKENS, Window
from ullage.models.credentials import preset_of
from ullage.models.entries import ModelListing
from ullage.models.output_limit import USUAL_TOKENS, fitted
from ullage.models.prices import FREE, price_in
from ullage.models.provider_server import ProviderServer
from ullage.models.sender import RequestSender
from ullage.models.services import ModelServices
from ullage.models.specs import ModelSpec
from ullage.models.window_sources import WindowSources
from ullage.models.window_tracker import WindowChange, WindowTracker
from ullage.providers.addresses import is_loopback
from ullage.providers.interface import (
    Endpoint,
    ModelRequest,
    StreamItem,
)
from ullage.settings.schema import Price

# With back-off from 2 s, this many retries outlast a rate limit that is counted by the minute.
_MAX_RETRIES = 6
CLAUDE_CACHE_S = 300
# This errs long, because taking a live cache for expired costs more than the opposite mistake.
UNKNOWN_CACHE_S = 3600
# Local servers default to 0.8, which is meant for chat. At that, a small model garbles its calls.
_SMALL_MODEL_TEMPERATURE = 0.0
# No GPT model writes a longer reply.
_LARGEST_REPLY_TOKENS = 128_000


def price_of(
    spec: ModelSpec, listing: ModelListing | None, services: ModelServices, input_tokens: int
) -> Price | None:
    """The user's price, then the list's, then the published one if that has been looked up."""
    if spec.in_plan:
        return FREE
    if spec.table.price:
        return spec.table.price
    entry = listing.find(spec.model) if listing else None
    runs_it = listing and listing.runs_models and entry and not entry.in_cloud
    if spec.table.gguf or (runs_it and is_loopback(spec.place)):
        return FREE
    listed = entry.rates if entry else ()
    rates = listed or services.known.rates(spec.pricing_url or "", spec.model)
    return price_in(rates, input_tokens, services.clock())


class Model:
    def __init__(
        self,
        spec: ModelSpec,
        server: ProviderServer,
        services: ModelServices,
        write_window: Callable[[ModelSpec, int | None], Awaitable[None]],
    ) -> None:
        self.id = spec.id
        self._tracker = WindowTracker(spec, server, services)
        self._services = services
        self._sender = RequestSender(self._tracker, services)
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
    def sources(self) -> WindowSources:
        return self._tracker.sources

    @property
    def changes(self) -> Sequence[WindowChange]:
        return tuple(self._tracker.changes)

    @property
    def threshold_percent(self) -> int:
        return self._tracker.threshold_percent

    @property
    def reasoning(self) -> ReasoningSupport | None:
        return self.spec.reasoning(self._tracker.entry)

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
        return self._sender.quotas.account.status.balance

    @property
    def one_slot(self) -> bool:
        """Whether this is a local server that serves one request at a time."""
        listing = self._tracker.server.listing
        return listing.one_slot if listing else self.spec.is_sized_by_us(None)

    @property
    def cache_lifetime_s(self) -> float:
        """How long the server is likely to keep an unused prompt in its cache."""
        preset, listing = preset_of(self.spec.table), self._tracker.server.listing
        # These servers cache a prompt until another replaces it. A local gateway does not.
        if self.one_slot or (listing and (listing.any_name or listing.loads_on_demand)):
            return math.inf
        if "claude" in self.spec.model.lower() or self.spec.backend(None) == "messages":
            return CLAUDE_CACHE_S
        return (preset and preset.cache_lifetime_s) or UNKNOWN_CACHE_S

    def price_at(self, input_tokens: int) -> Price | None:
        """The current price for a prompt of this size. `look_up_price` must have run first."""
        return price_of(self.spec, self._tracker.server.listing, self._services, input_tokens)

    def effort_for(self, chosen: str | None) -> str | None:
        """The effort to send: the one chosen or else the table's, as near as the model has it."""
        return fitted_effort(chosen or self.spec.table.reasoning_effort, self.reasoning)

    def subscribe(self, on_change: Callable[[], None]) -> Callable[[], None]:
        """Call this whenever the window or a quota changes, until the result is called."""
        return self._tracker.subscribe(on_change)

    def reconfigure(self, spec: ModelSpec, server: ProviderServer) -> None:
        if spec != self.spec:
            moved = server is not self._tracker.server or spec.model != self.spec.model
            self._tracker.reconfigure(spec, server)
            self._sender.reconfigured(has_moved=moved)

    async def set_window(self, tokens: int | None) -> None:
        """Write the user's choice to config.toml, or remove it, and forget what was learned."""
        await self._write_window(self.spec, tokens)
        self._tracker.forget()
        await self._tracker.consult_built_in()

    async def prepare(self) -> None:
        """Get ready for a turn. Raises `SetupError` if a key is missing."""
        self._sender.was_unreachable = False
        await self._sender.endpoint()
        await self._tracker.before_turn()
        await self.look_up_price()

    async def look_up_price(self) -> None:
        """Find the published price, if neither the user nor the provider's list gives one."""
        if self.spec.pricing_url and self.price_at(0) is None:
            await self._services.known.look_up_rates([(self.spec.pricing_url, self.spec.model)])

    async def preview(
        self,
        prompt: Prompt,
        *,
        conversation_id: str,
        estimated_input: int,
        compacted: bool,
        effort: str | None = None,
    ) -> str:
        """The JSON that `stream` would send. Keys go in headers, so it has none."""
        endpoint = self._sender.with_backend(self._tracker.server.known_endpoint())
        request = self._request(
            endpoint, prompt, conversation_id, estimated_input, compacted, None, effort
        )
        return await self._services.client.preview(endpoint, request)

    @property
    def takes_output_limit(self) -> bool:
        return not self.spec.in_plan

    def most_output_tokens(self, asked: int | None, estimated_input: int) -> int:
        """The output limit for a request that must have one. A budget can only lower it."""
        if not self.takes_output_limit:
            entry = self._tracker.entry
            return (entry and entry.output_tokens) or _LARGEST_REPLY_TOKENS
        limit = self._output_tokens(asked, estimated_input)
        return limit or fitted(USUAL_TOKENS, self.window.tokens, estimated_input)

    async def stream(
        self,
        prompt: Prompt,
        *,
        conversation_id: str,
        estimated_input: int,
        compacted: bool = False,
        max_output_tokens: int | None = None,
        is_budgeted: bool = False,
        effort: str | None = None,
    ) -> AsyncGenerator[StreamItem | Notice, None]:
        """Make one attempt. A refused request is resent here if changing it may help."""
        price = self.price_at(estimated_input)
        free = price is not None and not (price.input or price.output)
        await self._sender.quotas.check(free=free)
        endpoint = await self._sender.endpoint()
        request = self._request(
            endpoint, prompt, conversation_id, estimated_input, compacted, max_output_tokens, effort
        )
        request = replace(request, is_budgeted=is_budgeted)
        async with aclosing(self._sender.stream(endpoint, request, estimated_input)) as items:
            async for item in items:
                yield item

    def _output_tokens(self, asked: int | None, estimated_input: int) -> int | None:
        """The limit on a reply. None leaves it to the server, which knows its model best."""
        spec, entry = self.spec, self._tracker.entry
        if chosen := self._sender.stated_output or spec.table.max_completion_tokens:
            limits = [asked, chosen]
        else:
            # Groq counts the limit that is asked for against a small allowance a minute.
            is_groq = (preset := preset_of(spec.table)) and preset.id == "groq"
            listed = entry.output_tokens if entry and not is_groq else None
            needs_one = listed or spec.backend(entry) == "messages"
            limits = [asked or (USUAL_TOKENS if needs_one else None), listed]
        wanted = min(filter(None, [*limits, self._sender.output_cap]), default=None)
        return wanted and fitted(wanted, self.window.tokens, estimated_input)

    def _request(
        self,
        endpoint: Endpoint,
        prompt: Prompt,
        conversation_id: str,
        estimated_input: int,
        compacted: bool,
        max_output_tokens: int | None,
        effort: str | None,
    ) -> ModelRequest:
        table, tokens = self.spec.table, self.window.tokens
        hinted = not compacted and (endpoint.gateway or endpoint.provider == "xai")
        threshold_tokens = tokens * self.threshold_percent // 100
        is_small_and_local = tokens < SMALL_WINDOW_TOKENS and endpoint.is_local
        default_temperature = _SMALL_MODEL_TEMPERATURE if is_small_and_local else None
        effort = self.effort_for(effort)
        return ModelRequest(
            model=self.spec.requested_name(self._tracker.entry),
            prompt=prompt,
            conversation_id=conversation_id,
            window_tokens=tokens,
            max_output_tokens=self._output_tokens(max_output_tokens, estimated_input),
            compaction_at_tokens=threshold_tokens if hinted else None,
            temperature=default_temperature if table.temperature is None else table.temperature,
            top_p=table.top_p,
            reasoning_effort=effort,
            reasoning_support=self.reasoning,
            without=self._services.removals.of(
                self.spec.learned_key, self._services.clock(), effort
            ),
        )
