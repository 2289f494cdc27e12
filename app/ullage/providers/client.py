"""The HTTP client for every provider. It caches connections, dialects and encoded history."""

import asyncio
import json
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, cast

from ullage.domain.messages import AssistantMessage, Prompt
from ullage.providers.addresses import host_of
from ullage.providers.decoder import Decoder
from ullage.providers.dialect import Dialect, Quirk
from ullage.providers.history import HistoryEncoder
from ullage.providers.interface import (
    Accepted,
    Endpoint,
    ErrorCode,
    ModelRequest,
    OptionalPart,
    ProviderError,
    RequestBody,
    StreamItem,
)
from ullage.providers.reply import ReplyBuilder
from ullage.providers.wire import WireProtocol, to_bytes, wire_of
from ullage.settings import logs
from ullage.settings.keys import origin_of
from ullage.settings.schema import Backend

if TYPE_CHECKING:
    from ullage.providers.connection import HttpConnection, Response

_MAX_ERROR_BYTES = 64 * 2**10
# OpenRouter's list, the longest, is about 2 MiB.
_MAX_DOCUMENT_BYTES = 16 * 2**20
_DOCUMENT_TIMEOUT_S = 10
# A connection can be used again only once its response has ended, which it may never do.
_DRAIN_TIMEOUT_S = 0.2
_CONVERSATIONS_KEPT = 8


class Client:
    def __init__(self) -> None:
        self._connections: dict[str, asyncio.Future[HttpConnection]] = {}
        self._dialects: dict[Dialect, Dialect] = {}
        """The dialect that each server turned out to need, keyed by its preset's dialect."""
        self._backends: dict[str, Backend] = {}
        """The protocol that a refusal named, keyed by the origin of the configured one."""
        self._history = lru_cache(_CONVERSATIONS_KEPT)(
            lambda wire, dialect, _conversation_id: HistoryEncoder(wire, dialect)
        )

    async def stream(
        self, endpoint: Endpoint, request: ModelRequest
    ) -> AsyncGenerator[StreamItem, None]:
        """Yield `Accepted`, the reply as it comes and `Finished`, or raise a `ProviderError`."""
        configured, endpoint = endpoint, self._redirected(endpoint, request)
        try:
            async with aclosing(self._stream_in_dialect(endpoint, request)) as items:
                async for item in items:
                    yield item
            return
        except ProviderError as error:
            if error.backend is None or error.backend == endpoint.backend:
                raise
            refusal, endpoint = error, replace(endpoint, backend=error.backend)
        try:
            async with aclosing(self._stream_in_dialect(endpoint, request)) as items:
                async for item in items:
                    if isinstance(item, Accepted):
                        origin = Dialect.of(configured, request.model).origin
                        self._backends[origin] = endpoint.backend
                    yield item
        except ProviderError as error:
            # A gateway may pass on advice for a protocol that it does not speak itself.
            if error.code is ErrorCode.NOT_FOUND:
                raise refusal from None
            raise

    def _redirected(self, endpoint: Endpoint, request: ModelRequest) -> Endpoint:
        backend = self._backends and self._backends.get(Dialect.of(endpoint, request.model).origin)
        return replace(endpoint, backend=backend) if backend else endpoint

    async def _stream_in_dialect(
        self, endpoint: Endpoint, request: ModelRequest
    ) -> AsyncGenerator[StreamItem, None]:
        """Send the request, and again for as long as a refusal names a quirk that changes it."""
        wire = wire_of(endpoint.backend)
        usual = Dialect.of(endpoint, request.model)
        dialect = self._dialects.get(usual, usual)
        body = self._body(wire, dialect, request)
        while True:
            accepted = False
            try:
                async with aclosing(self._send(wire, dialect, endpoint, request, body)) as items:
                    async for item in items:
                        accepted = True
                        yield item
                return
            except ProviderError as error:
                if accepted or error.code is not ErrorCode.INVALID_REQUEST:
                    raise
                dialect, refused = dialect.after_refusal(error.detail), body
                body = self._body(wire, dialect, request)
                if body == refused:
                    raise
                self._dialects[usual] = dialect

    async def preview(self, endpoint: Endpoint, request: ModelRequest) -> str:
        """The body that `stream` would send."""
        wire, dialect = self._protocol_for(endpoint, request)

        def encoded() -> str:
            return b"".join(_body(wire, dialect, request, HistoryEncoder).pieces).decode()

        return await asyncio.to_thread(encoded)

    def optional_parts(self, endpoint: Endpoint, request: ModelRequest) -> list[OptionalPart]:
        """List the optional parts that this server would be sent, were none taken away."""
        wire, dialect = self._protocol_for(endpoint, request)
        prompt = request.prompt
        replies = (each for each in prompt.messages if isinstance(each, AssistantMessage))
        in_history = {
            OptionalPart.REASONING: any(map(dialect.state_of, replies)),
            OptionalPart.CACHE_POINTS: bool(prompt.cache_points),
        }

        def fields_without(*parts: OptionalPart) -> RequestBody:
            bare = replace(request, prompt=Prompt(prompt.system, (), ()), without=frozenset(parts))
            return _body(wire, dialect, bare, HistoryEncoder)

        whole = fields_without()
        in_fields = {part for part in OptionalPart if fields_without(part) != whole}
        if not request.reasoning_effort:
            in_fields.discard(OptionalPart.EFFORT)  # Only the summary would go.
        return [part for part in OptionalPart if part in in_fields or in_history.get(part)]

    def _protocol_for(
        self, endpoint: Endpoint, request: ModelRequest
    ) -> tuple[WireProtocol, Dialect]:
        """The protocol and the dialect to use, by all that refusals have shown so far."""
        endpoint = self._redirected(endpoint, request)
        usual = Dialect.of(endpoint, request.model)
        return wire_of(endpoint.backend), self._dialects.get(usual, usual)

    async def fetch(
        self,
        endpoint: Endpoint,
        url: str,
        body: Mapping[str, Any] | RequestBody | None = None,
        timeout_s: float | None = None,
    ) -> tuple[Any, Mapping[str, str]]:
        """A JSON document from the endpoint's own server, and its headers."""
        data = RequestBody([to_bytes(body)]) if isinstance(body, Mapping) else body
        server, timeout_s = host_of(url), timeout_s or _DOCUMENT_TIMEOUT_S
        try:
            async with (
                asyncio.timeout(timeout_s),
                self._open(endpoint, url, {}, data, None) as response,
            ):
                text = await _read(response, _MAX_DOCUMENT_BYTES)
            return await asyncio.to_thread(json.loads, text), dict(response.headers)
        except TimeoutError as error:
            message = f"{server} did not answer within {timeout_s} s. Try again."
            raise ProviderError(ErrorCode.CONNECTION_FAILED, message, retryable=True) from error
        except (ValueError, RecursionError) as error:
            raise ProviderError(
                ErrorCode.NOT_FOUND,
                f"{server} did not answer with JSON of at most {_MAX_DOCUMENT_BYTES >> 20} MiB. "
                "Check its address, which often ends in /v1.",
            ) from error

    async def probe(
        self, endpoint: Endpoint, url: str, body: Mapping[str, Any] | None = None
    ) -> Any:
        """A document that the server may well not have, or else None."""
        # Probes go side by side, and every later request would check each connection they left.
        closing = replace(endpoint, headers={**endpoint.headers, "connection": "close"})
        with suppress(ProviderError):
            return (await self.fetch(closing, url, body))[0]
        return None

    async def connect(self, base_url: str) -> "HttpConnection":
        """Do the slow part of a first request ahead of it. Nothing is sent."""
        origin = origin_of(base_url)
        if origin not in self._connections:
            loop = asyncio.get_running_loop()
            self._connections[origin] = loop.run_in_executor(None, _connect, base_url)
        try:
            return await asyncio.shield(self._connections[origin])
        except ProviderError:
            self._connections.pop(origin, None)
            raise

    async def close(self) -> None:
        while self._connections:
            with suppress(ProviderError):
                await (await self._connections.popitem()[1]).close()

    def _body(self, wire: WireProtocol, dialect: Dialect, request: ModelRequest) -> RequestBody:
        return _body(
            wire, dialect, request, lambda *key: self._history(*key, request.conversation_id)
        )

    async def _send(
        self,
        wire: WireProtocol,
        dialect: Dialect,
        endpoint: Endpoint,
        request: ModelRequest,
        body: RequestBody,
    ) -> AsyncGenerator[StreamItem, None]:
        headers = {}
        if request.compaction_at_tokens:
            headers["x-compaction-at"] = str(request.compaction_at_tokens)
        if endpoint.gateway or Quirk.CONVERSATION_HEADER in dialect:
            headers["x-grok-conv-id"] = request.conversation_id
        url = wire.url(endpoint.base_url.rstrip("/"))
        async with self._open(
            endpoint, url, headers, body, endpoint.effective_idle_timeout_s
        ) as response:
            yield Accepted(dict(response.headers))
            reply = ReplyBuilder(dialect.origin)
            decoder = Decoder(wire, reply, host_of(url), partial(_classify, response))
            watch = _StallWatch(reply, endpoint.stall_timeout_s)
            received = cast(AsyncGenerator[bytes, None], response.aiter_bytes())
            async with aclosing(received) as chunks:
                async for chunk in chunks:
                    for item in decoder.feed(chunk):
                        yield item
                    if reply.closed:
                        await _drain(chunks)
                        break
                    if watch.is_stalled():
                        if reply.reason:  # Only the usage and the closing marker are missing.
                            break
                        raise _stalled(endpoint)
            ending = list(decoder.finish())
        for item in ending:
            yield item

    @asynccontextmanager
    async def _open(
        self,
        endpoint: Endpoint,
        url: str,
        headers: Mapping[str, str],
        body: RequestBody | None,
        idle_timeout_s: float | None,
    ) -> AsyncIterator["Response"]:
        logs.withhold(endpoint.secrets)
        connection = await self.connect(endpoint.base_url)
        own = {name.lower(): value for name, value in endpoint.headers.items()}
        headers = {"content-type": "application/json", **_auth_headers(endpoint), **headers, **own}
        try:
            async with connection.send(
                url, headers, endpoint.query, body, idle_timeout_s
            ) as response:
                if not response.is_success:
                    raise _classify(response, await _read(response, _MAX_ERROR_BYTES))
                yield response
        except ProviderError as error:
            for secret in endpoint.secrets:  # Some servers quote the key that they refuse.
                error.detail = error.detail.replace(secret, "[hidden]")
            raise


class _StallWatch:
    """Notices a stream that stays open on keep-alives alone. The connection notices silence."""

    def __init__(self, reply: ReplyBuilder, timeout_s: float | None) -> None:
        self._reply = reply
        self._timeout_s = timeout_s
        self._progress = reply.progress
        self._progressed_at_s = time.monotonic()

    def is_stalled(self) -> bool:
        if self._timeout_s is None:
            return False
        if (progress := self._reply.progress) != self._progress:
            self._progress, self._progressed_at_s = progress, time.monotonic()
        return time.monotonic() - self._progressed_at_s > self._timeout_s


async def stream(endpoint: Endpoint, request: ModelRequest) -> AsyncGenerator[StreamItem, None]:
    """Stream one request on a connection of its own."""
    client = Client()
    try:
        async with aclosing(client.stream(endpoint, request)) as items:
            async for item in items:
                yield item
    finally:
        await client.close()


def _body(
    wire: WireProtocol,
    dialect: Dialect,
    request: ModelRequest,
    encoder: Callable[[WireProtocol, Dialect], HistoryEncoder],
) -> RequestBody:
    without = request.without
    if request.is_budgeted:
        without -= {OptionalPart.OUTPUT_LIMIT}
    if OptionalPart.SAMPLING in without:
        request = replace(request, temperature=None, top_p=None)
    if OptionalPart.EFFORT in without:
        request = replace(request, reasoning_effort=None, reasoning_support=None)
    points = () if OptionalPart.CACHE_POINTS in without else request.prompt.cache_points
    dialect = dialect.without(without)
    history = encoder(wire, dialect).encode(request.prompt.messages, points)
    return wire.body(request, dialect, history)


def _stalled(endpoint: Endpoint) -> ProviderError:
    return ProviderError(
        ErrorCode.CONNECTION_FAILED,
        f"{host_of(endpoint.base_url)} sent only keep-alives for {endpoint.stall_timeout_s:g} s. "
        "Send again, or raise inference_idle_timeout_secs for this model in config.toml.",
        retryable=True,
    )


def _connect(base_url: str) -> "HttpConnection":
    from ullage.providers.connection import HttpConnection

    return HttpConnection(base_url)


def _auth_headers(endpoint: Endpoint) -> dict[str, str]:
    headers = {"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
    if endpoint.backend == "messages":
        if endpoint.key and not endpoint.gateway:
            headers = {"x-api-key": endpoint.key}
        headers["anthropic-version"] = "2023-06-01"
    return headers


def _classify(response: "Response", body: str) -> ProviderError:
    headers, server = dict(response.headers), host_of(str(response.url))
    if response.status_code == 404 and response.request.method == "GET":
        # Looking for a server's routes meets many of these, and classifying one takes 30 ms.
        message = f"{server} has nothing at that address, which often ends in /v1. Check base_url."
        return ProviderError(ErrorCode.NOT_FOUND, message)
    from ullage.providers.errors import classify  # A run that meets no error need not load it.

    status = 200 if response.is_success else response.status_code
    return classify(status, headers, body[:_MAX_ERROR_BYTES], server=server, now_s=time.time())


async def _read(response: "Response", max_bytes: int) -> str:
    data = bytearray()
    async for chunk in response.aiter_bytes():
        data += chunk
        if len(data) > max_bytes:
            break
    return data[:max_bytes].decode("utf-8-sig", errors="replace")


async def _drain(chunks: AsyncIterator[bytes]) -> None:
    with suppress(Exception):  # The reply is whole, so nothing that happens now can spoil it.
        async with asyncio.timeout(_DRAIN_TIMEOUT_S):
            async for _ in chunks:
                pass
