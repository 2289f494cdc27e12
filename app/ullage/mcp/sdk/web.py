"""The HTTP transports, through the user's proxy and with a limit on each answer."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from ullage import __version__
from ullage.mcp.definition import ServerAddress
from ullage.mcp.limits import MESSAGE_MAX_BYTES
from ullage.mcp.sdk.oauth import ask_to_sign_in, authorisation
from ullage.mcp.sdk.transport_status import TransportStatus
from ullage.providers.connection import proxy_for, trusted_certificates
from ullage.settings.keys import origin_of

_CONNECT_TIMEOUT_S = 15


@asynccontextmanager
async def web_transport(
    address: ServerAddress, status: TransportStatus, sign_in: bool
) -> AsyncIterator[Any]:
    async with authorisation(address, status, sign_in) as auth:
        client = httpx2.AsyncClient(
            transport=await asyncio.to_thread(_Transport, address, status, has_auth=bool(auth)),
            auth=auth,
            headers={"user-agent": f"ullage/{__version__}", "accept-encoding": "identity"},
            timeout=httpx2.Timeout(None, connect=_CONNECT_TIMEOUT_S),
            trust_env=False,
        )
        if address.is_sse:
            async with sse_client(
                address.url,
                httpx_client_factory=lambda *_, **__: client,
                max_sse_event_size=MESSAGE_MAX_BYTES,
            ) as streams:
                yield streams
        else:
            streamable = streamable_http_client(
                address.url,
                http_client=client,
                max_sse_event_size=MESSAGE_MAX_BYTES,
                keep_open_on_network_error=True,
            )
            async with client, streamable as streams:
                yield streams


class _Transport(httpx2.AsyncHTTPTransport):
    def __init__(self, address: ServerAddress, status: TransportStatus, *, has_auth: bool) -> None:
        super().__init__(verify=trusted_certificates(), proxy=proxy_for(address.url))
        self._address = address
        self._status = status
        self._has_auth = has_auth

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        # Signing in may lead to other hosts, and the configured headers are not for them.
        if origin_of(str(request.url)) == origin_of(self._address.url):
            request.headers.update(self._address.headers)
        response = await super().handle_async_request(request)
        if response.status_code == 401 and not self._has_auth:
            if "authorization" in request.headers:
                self._status.end("did not accept its Authorization header. Correct the token.")
            else:
                ask_to_sign_in(self._status)
        # What counts is an answer's size once it is unpacked, which `aiter_bytes` does in pieces.
        headers = response.headers.copy()
        for name in ("content-encoding", "content-length"):
            headers.pop(name, None)
        return httpx2.Response(
            response.status_code,
            headers=headers,
            stream=_Capped(response, self._status),
            extensions=response.extensions,
        )


class _Capped(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, status: TransportStatus) -> None:
        self._response = response
        self._status = status

    async def __aiter__(self) -> AsyncIterator[bytes]:
        # A stream of events has no end, and the SDK limits each one.
        is_one = "text/event-stream" not in self._response.headers.get("content-type", "").lower()
        size_bytes = 0
        async for chunk in self._response.aiter_bytes():
            size_bytes += len(chunk)
            if is_one and size_bytes > MESSAGE_MAX_BYTES:
                self._status.end_for_size()
                raise httpx2.ReadError("too large")
            yield chunk

    async def aclose(self) -> None:
        await self._response.aclose()
