"""One open model: sends its requests, and learns from each response or refusal."""

import asyncio
import math
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Sequence
from contextlib import aclosing
from dataclasses import replace

from ullage.domain.events import Notice
from ullage.domain.gauge import Gauge
from ullage.domain.messages import Prompt
from ullage.domain.window import SMALL_WINDOW_TOKENS, Source, Window
from ullage.models.credentials import preset_of
from ullage.models.listing import OLLAMA_MIN_TOKENS
from ullage.models.output_limit import USUAL_TOKENS, fitted, lowered
from ullage.models.prices import FREE, price_in
from ullage.models.provider_server import ProviderServer
from ullage.models.quotas import Quotas
from ullage.models.removals import parts_in, removal_notice, removals_to_try
from ullage.models.services import ModelServices
from ullage.models.specs import ModelSpec
from ullage.models.truncation import TruncationWatch
from ullage.models.window_sources import WindowSources
from ullage.models.window_tracker import WindowChange, WindowTracker
from ullage.providers.addresses import host_of, is_loopback
from ullage.providers.interface import (
    Accepted,
    Endpoint,
    ErrorCode,
    Finished,
    ModelRequest,
    OptionalPart,
    ProviderError,
    Reported,
    StreamItem,
)
from ullage.providers.rate_limits import WINDOW_HEADER, header_count
from ullage.settings.schema import Price

# With back-off from 2 s, this many retries outlast a rate limit that is counted by the minute.
_MAX_RETRIES = 6
CLAUDE_CACHE_S = 300
# This errs long, because taking a live cache for expired costs more than the opposite mistake.
UNKNOWN_CACHE_S = 3600
_MAX_RESENDS = 4
# Local servers default to 0.8, which is meant for chat. At that, a small model garbles its calls.
_SMALL_MODEL_TEMPERATURE = 0.0
_USERS_CHOICE = (Source.CONFIG, Source.LOCKED)
_OUTPUT_HEADER = "x-grok-max-completion-tokens"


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
        self._quotas = self._new_quotas()
        self._truncation = TruncationWatch()
        self._stated_output: int | None = None
        self._output_cap: int | None = None
        self._announced_removal = frozenset[OptionalPart]()
        self._answered = False
        self._was_unreachable = False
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
    def max_retries(self) -> int:
        retries = self.spec.table.max_retries
        return _MAX_RETRIES if retries is None else retries

    @property
    def quotas(self) -> Sequence[Gauge]:
        """The provider's and the team's limits, as they were last reported."""
        return self._quotas.gauges

    @property
    def balance(self) -> str | None:
        """Describe prepaid credit, which has no limit and so no gauge: "¥12.30 left"."""
        return self._quotas.account.status.balance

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
        spec, entry, listing = self.spec, self._tracker.entry, self._tracker.server.listing
        if spec.table.price:
            return spec.table.price
        runs_it = listing and listing.runs_models and entry and not entry.in_cloud
        if spec.table.gguf or (runs_it and is_loopback(spec.place)):
            return FREE
        listed = entry.rates if entry else ()
        rates = listed or self._services.known.rates(spec.pricing_url or "", spec.model)
        return price_in(rates, input_tokens, self._services.clock())

    def subscribe(self, on_change: Callable[[], None]) -> Callable[[], None]:
        """Call this whenever the window or a quota changes, until the result is called."""
        return self._tracker.subscribe(on_change)

    def reconfigure(self, spec: ModelSpec, server: ProviderServer) -> None:
        if spec != self.spec:
            self._stated_output = self._output_cap = None
            moved = server is not self._tracker.server or spec.model != self.spec.model
            self._tracker.reconfigure(spec, server)
            if moved:
                self._quotas.close()
                self._quotas = self._new_quotas()
                self._tracker.announce()

    async def set_window(self, tokens: int | None) -> None:
        """Write the user's choice to config.toml, or remove it, and forget what was learned."""
        await self._write_window(self.spec, tokens)
        self._tracker.forget()
        await self._tracker.consult_built_in()

    async def prepare(self) -> None:
        """Get ready for a turn. Raises `SetupError` if a key is missing."""
        self._was_unreachable = False
        await self._endpoint()
        await self._tracker.before_turn()
        await self.look_up_price()

    async def look_up_price(self) -> None:
        """Find the published price, if neither the user nor the provider's list gives one."""
        if self.spec.pricing_url and self.price_at(0) is None:
            await self._services.known.look_up_rates(self.spec.pricing_url, self.spec.model)

    async def preview(
        self, prompt: Prompt, *, conversation_id: str, estimated_input: int, compacted: bool
    ) -> str:
        """The JSON that `stream` would send. Keys go in headers, so it has none."""
        endpoint = self._with_backend(self._tracker.server.known_endpoint())
        request = self._request(endpoint, prompt, conversation_id, estimated_input, compacted, None)
        return await self._services.client.preview(endpoint, request)

    def most_output_tokens(self, asked: int | None, estimated_input: int) -> int:
        """The output limit for a request that must have one. A budget can only lower it."""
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
    ) -> AsyncGenerator[StreamItem | Notice, None]:
        """Make one attempt. A refused request is resent here if changing it may help."""
        price = self.price_at(estimated_input)
        free = price is not None and not (price.input or price.output)
        await self._quotas.check(free=free)
        endpoint, tokens = await self._endpoint(), self.window.tokens
        request = self._request(
            endpoint, prompt, conversation_id, estimated_input, compacted, max_output_tokens
        )
        removals = removals_to_try(request)
        for resends_left in range(_MAX_RESENDS, -1, -1):
            begun = False
            try:
                async with aclosing(self._send(endpoint, request, estimated_input)) as items:
                    async for item in items:
                        begun = not isinstance(item, Accepted)
                        if not begun and request.window_tokens < tokens:
                            self._tracker.loaded(request.window_tokens, "memory is short")
                        yield item
                return
            except ProviderError as error:
                self._quotas.see(error.headers)
                _read_window_header(error, estimated_input)
                amended = None
                if resends_left and not begun:
                    amended = await self._amended(
                        endpoint, request, error, estimated_input, removals
                    )
                await self._learn(error, estimated_input, resending=amended is not None)
                if amended is None:
                    await self._quotas.explain(error)
                    raise
                endpoint, request = await self._endpoint(), amended
            finally:
                self._tracker.last_request_s = self._services.clock()

    def _output_tokens(self, asked: int | None, estimated_input: int) -> int | None:
        """The limit on a reply. None leaves it to the server, which knows its model best."""
        spec, entry = self.spec, self._tracker.entry
        if chosen := self._stated_output or spec.table.max_completion_tokens:
            limits = [asked, chosen]
        else:
            # Groq counts the limit that is asked for against a small allowance a minute.
            is_groq = (preset := preset_of(spec.table)) and preset.id == "groq"
            listed = entry.output_tokens if entry and not is_groq else None
            needs_one = listed or spec.backend(entry) == "messages"
            limits = [asked or (USUAL_TOKENS if needs_one else None), listed]
        wanted = min(filter(None, [*limits, self._output_cap]), default=None)
        return wanted and fitted(wanted, self.window.tokens, estimated_input)

    def _new_quotas(self) -> Quotas:
        account, name = self._tracker.server.account, host_of(self.spec.place)
        return Quotas(account, name, self._services, self._tracker.announce)

    def _request(
        self,
        endpoint: Endpoint,
        prompt: Prompt,
        conversation_id: str,
        estimated_input: int,
        compacted: bool,
        max_output_tokens: int | None,
    ) -> ModelRequest:
        table, tokens = self.spec.table, self.window.tokens
        hinted = not compacted and (endpoint.gateway or endpoint.provider == "xai")
        threshold_tokens = tokens * self.threshold_percent // 100
        is_small_and_local = tokens < SMALL_WINDOW_TOKENS and endpoint.is_local
        default_temperature = _SMALL_MODEL_TEMPERATURE if is_small_and_local else None
        return ModelRequest(
            model=self.spec.requested_name(self._tracker.entry),
            prompt=prompt,
            conversation_id=conversation_id,
            window_tokens=tokens,
            max_output_tokens=self._output_tokens(max_output_tokens, estimated_input),
            compaction_at_tokens=threshold_tokens if hinted else None,
            temperature=default_temperature if table.temperature is None else table.temperature,
            top_p=table.top_p,
            reasoning_effort=table.reasoning_effort,
            without=self._services.removals.of(self.spec.learned_key, self._services.clock()),
        )

    async def _endpoint(self) -> Endpoint:
        server = self._tracker.server
        server.requested_tokens = self._services.locked_tokens or self.spec.table.context_window
        return self._with_backend(await server.endpoint())

    def _with_backend(self, endpoint: Endpoint) -> Endpoint:
        return replace(endpoint, backend=self.spec.backend(self._tracker.entry))

    async def _send(
        self, endpoint: Endpoint, request: ModelRequest, estimated_input: int
    ) -> AsyncGenerator[StreamItem | Notice, None]:
        reported = 0
        async with aclosing(self._services.client.stream(endpoint, request)) as items:
            async for item in items:
                match item:
                    case Accepted(headers):
                        self._answered = True
                        self._tracker.accepted(headers, request.window_tokens)
                        self._quotas.see(headers)
                        stated = header_count(headers, _OUTPUT_HEADER)
                        self._stated_output = stated or self._stated_output
                    case Reported(counts):
                        reported = counts.input
                    case Finished():
                        sizes = estimated_input, reported
                        if reported and (
                            notice := self._truncation.see(request.conversation_id, *sizes)
                        ):
                            yield notice
                        for notice in self._quotas.warnings():
                            yield notice
                        if request.without and (notice := await self._keep_removal(request)):
                            yield notice
                yield item

    async def _keep_removal(self, request: ModelRequest) -> Notice | None:
        """Remember a removal that has just worked. Say so once, if the request lost anything."""
        removals, key, now_s = (
            self._services.removals,
            self.spec.learned_key,
            self._services.clock(),
        )
        if new := request.without - removals.of(key, now_s):
            await asyncio.to_thread(removals.keep, key, new, now_s)
        lost = request.without.intersection(parts_in(request))
        if lost <= self._announced_removal:
            return None
        self._announced_removal |= lost
        return removal_notice(lost)

    async def _learn(self, error: ProviderError, estimated_input: int, *, resending: bool) -> None:
        # While a resend may yet succeed, only a window that is stated is believed.
        overflow = error.code is ErrorCode.CONTEXT_TOO_LARGE and not error.byte_limit
        if overflow and (error.window_tokens or not resending):
            await self._tracker.overflowed(error, estimated_input)
        # A server that has never answered is more likely off than restarting: it gets one retry.
        if error.unreachable and not self._answered:
            error.retryable, self._was_unreachable = not self._was_unreachable, True

    async def _amended(
        self,
        endpoint: Endpoint,
        request: ModelRequest,
        error: ProviderError,
        estimated_input: int,
        removals: Iterator[frozenset[OptionalPart]],
    ) -> ModelRequest | None:
        """The request to send in place of a refused one, if there is any."""
        if error.code is ErrorCode.AUTH_REJECTED:
            return request if await self._tracker.server.has_other_key(endpoint) else None
        if limit := lowered(request.max_output_tokens, error, estimated_input):
            if error.code is not ErrorCode.CONTEXT_TOO_LARGE:
                self._output_cap = limit
            return replace(request, max_output_tokens=limit)
        half = request.window_tokens // 2
        ours = endpoint.backend == "ollama" and self.window.source not in _USERS_CHOICE
        if error.out_of_memory and ours and half >= OLLAMA_MIN_TOKENS:
            return replace(request, window_tokens=half)
        is_explained = error.output_refused or error.tools_refused
        if error.code is ErrorCode.INVALID_REQUEST and not is_explained:
            return next((replace(request, without=parts) for parts in removals), None)
        return None


def _read_window_header(error: ProviderError, estimated_input: int) -> None:
    """Take a refusal for an overflow, whatever it says, if its header has too small a window."""
    stated = header_count(error.headers, WINDOW_HEADER)
    if error.code is ErrorCode.INVALID_REQUEST and stated and stated < estimated_input:
        error.code, error.window_tokens = ErrorCode.CONTEXT_TOO_LARGE, stated
