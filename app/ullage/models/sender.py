"""Sends one model's requests, and learns from each response or refusal."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from dataclasses import replace

from ullage.domain.events import Notice
from ullage.domain.window import Source
from ullage.models.listing import OLLAMA_MIN_TOKENS
from ullage.models.output_limit import lowered
from ullage.models.quotas import Quotas
from ullage.models.removals import removal_notice, removals_to_try
from ullage.models.services import ModelServices
from ullage.models.truncation import TruncationWatch
from ullage.models.window_tracker import WindowTracker
from ullage.providers.addresses import host_of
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

# This leaves room for every removal, and for a few other changes besides.
_MAX_RESENDS = 24
_USERS_CHOICE = (Source.CONFIG, Source.LOCKED)
_OUTPUT_HEADER = "x-grok-max-completion-tokens"


class RequestSender:
    def __init__(self, tracker: WindowTracker, services: ModelServices) -> None:
        self._tracker = tracker
        self._services = services
        self.quotas = self._new_quotas()
        self.stated_output: int | None = None
        """The limit on output that a response's header has asked for."""
        self.output_cap: int | None = None
        """The highest limit on output that the server takes, as a refusal has shown."""
        self.was_unreachable = False
        self._truncation = TruncationWatch()
        self._announced_removal = frozenset[OptionalPart]()
        self._answered = False

    def reconfigured(self, *, has_moved: bool) -> None:
        """Forget what was learned under the model's earlier table."""
        self.stated_output = self.output_cap = None
        if has_moved:
            self.quotas.close()
            self.quotas = self._new_quotas()
            self._tracker.announce()

    async def endpoint(self) -> Endpoint:
        server = self._tracker.server
        server.requested_tokens = (
            self._services.locked_tokens or self._tracker.spec.table.context_window
        )
        return self.with_backend(await server.endpoint())

    def with_backend(self, endpoint: Endpoint) -> Endpoint:
        return replace(endpoint, backend=self._tracker.spec.backend(self._tracker.entry))

    async def stream(
        self, endpoint: Endpoint, request: ModelRequest, estimated_input: int
    ) -> AsyncGenerator[StreamItem | Notice, None]:
        """Send the request. If it is refused, send it again with any change that may help."""
        tokens = request.window_tokens
        removals = self._removals_to_try(endpoint, request)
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
                self.quotas.see(error.headers)
                _read_window_header(error, estimated_input)
                amended = None
                if resends_left and not begun:
                    amended = await self._amended(
                        endpoint, request, error, estimated_input, removals
                    )
                await self._learn(error, estimated_input, resending=amended is not None)
                if amended is None:
                    await self.quotas.explain(error)
                    raise
                endpoint, request = await self.endpoint(), amended
            finally:
                self._tracker.last_request_s = self._services.clock()

    def _removals_to_try(
        self, endpoint: Endpoint, request: ModelRequest
    ) -> Iterator[frozenset[OptionalPart]]:
        """As a generator, this does no work until a request is refused."""
        sent = self._services.client.optional_parts(endpoint, request)
        yield from removals_to_try(sent, request.without, is_first=not self._answered)

    def _new_quotas(self) -> Quotas:
        account, name = self._tracker.server.account, host_of(self._tracker.spec.place)
        return Quotas(account, name, self._services, self._tracker.announce)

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
                        self.quotas.see(headers)
                        stated = header_count(headers, _OUTPUT_HEADER)
                        self.stated_output = stated or self.stated_output
                    case Reported(counts):
                        reported = counts.input
                    case Finished():
                        sizes = estimated_input, reported
                        if reported and (
                            notice := self._truncation.see(request.conversation_id, *sizes)
                        ):
                            yield notice
                        for notice in self.quotas.warnings():
                            yield notice
                        if notice := await self._keep_removal(endpoint, request):
                            yield notice
                yield item

    async def _keep_removal(self, endpoint: Endpoint, request: ModelRequest) -> Notice | None:
        """Remember a removal that has just worked. Say so once, if the request lost anything."""
        if not request.without:
            return None
        removals, key, now_s = (
            self._services.removals,
            self._tracker.spec.learned_key,
            self._services.clock(),
        )
        if new := request.without - removals.of(key, now_s, request.reasoning_effort):
            await asyncio.to_thread(removals.keep, key, new, now_s, request.reasoning_effort)
            self._announced_removal -= new
        lost = request.without.intersection(self._services.client.optional_parts(endpoint, request))
        if lost <= self._announced_removal:
            return None
        self._announced_removal |= lost
        return removal_notice(lost)

    async def _learn(self, error: ProviderError, estimated_input: int, *, resending: bool) -> None:
        # While a resend may yet succeed, the window is lowered only if the refusal states one.
        overflow = error.code is ErrorCode.CONTEXT_TOO_LARGE and not error.byte_limit
        if overflow and (error.window_tokens or not resending):
            await self._tracker.overflowed(error, estimated_input)
        # A server that has never answered is more likely off than restarting: it gets one retry.
        if error.unreachable and not self._answered:
            error.retryable, self.was_unreachable = not self.was_unreachable, True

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
                self.output_cap = limit
            return replace(request, max_output_tokens=limit)
        half = request.window_tokens // 2
        ours = endpoint.backend == "ollama" and self._tracker.window.source not in _USERS_CHOICE
        if error.out_of_memory and ours and half >= OLLAMA_MIN_TOKENS:
            return replace(request, window_tokens=half)
        if error.is_unexplained:
            return next((replace(request, without=parts) for parts in removals), None)
        return None


def _read_window_header(error: ProviderError, estimated_input: int) -> None:
    """Take a refusal for an overflow, whatever it says, if its header has too small a window."""
    stated = header_count(error.headers, WINDOW_HEADER)
    if error.code is ErrorCode.INVALID_REQUEST and stated and stated < estimated_input:
        error.code, error.window_tokens = ErrorCode.CONTEXT_TOO_LARGE, stated
