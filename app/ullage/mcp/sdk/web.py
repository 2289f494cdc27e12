"""The HTTP transports, and OAuth sign-in through the browser, with tokens in the keyring."""

import asyncio
import re
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import httpx2
from mcp.client.auth import OAuthClientProvider
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import (
    AuthorizationCodeResult,
    OAuthClientInformationFull,
    OAuthClientMetadata,
    OAuthToken,
)
from pydantic import BaseModel, ValidationError

from ullage import __version__
from ullage.domain.errors import SetupError, UllageError
from ullage.mcp.definition import ServerAddress
from ullage.mcp.limits import MESSAGE_MAX_BYTES
from ullage.mcp.sdk.lenient_json import readable
from ullage.mcp.sdk.transport_status import TransportStatus
from ullage.providers.connection import proxy_for, trusted_certificates
from ullage.providers.redirect import Redirect, query_of
from ullage.settings.blocking import on_own_thread
from ullage.settings.keys import origin_of, store_secret, stored_secret

_CONNECT_TIMEOUT_S = 15
_EVENT_DATA = re.compile(rb"(?<=^data:)[^\r\n]+", re.MULTILINE)

# Some browsers' commands return only when they are closed, but a failure shows at once.
_BROWSER_WAIT_S = 2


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
    """Sends requests through the user's proxy, and limits the size of each answer."""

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
            stream=_LimitedBody(response, self._status),
            extensions=response.extensions,
        )


class _LimitedBody(httpx2.AsyncByteStream):
    """A response's body, with each message limited in size and made readable to the SDK."""

    def __init__(self, response: httpx2.Response, status: TransportStatus) -> None:
        self._response = response
        self._status = status

    async def __aiter__(self) -> AsyncIterator[bytes]:
        is_one = "text/event-stream" not in self._response.headers.get("content-type", "").lower()
        unended = bytearray()
        async for chunk in self._response.aiter_bytes():
            end = 0 if is_one else max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1
            if end:
                yield _EVENT_DATA.sub(lambda data: readable(data[0]), bytes(unended) + chunk[:end])
                unended.clear()
            unended += chunk[end:]
            if len(unended) > MESSAGE_MAX_BYTES:
                self._status.end_for_size()
                raise httpx2.ReadError("too large")
        yield readable(bytes(unended))

    async def aclose(self) -> None:
        await self._response.aclose()


def ask_to_sign_in(status: TransportStatus) -> None:
    status.end("needs you to sign in.", code="mcp_sign_in")


@asynccontextmanager
async def authorisation(
    address: ServerAddress, status: TransportStatus, sign_in: bool
) -> AsyncIterator[OAuthClientProvider | None]:
    """Yield the OAuth provider, or None if the user never signed in: nothing registers unasked."""
    tokens = _TokenStorage(address.url, status)
    if sign_in:
        redirect = _BrowserSignIn()
        async with redirect.listening():
            client = _client(f"http://127.0.0.1:{redirect.port}/callback")
            yield OAuthClientProvider(address.url, client, tokens, redirect.begin, redirect.answer)
    elif "authorization" not in map(str.lower, address.headers) and await tokens.load():

        async def refuse(*_: str) -> AuthorizationCodeResult:
            ask_to_sign_in(status)
            raise status.ended.result()

        client = _client("http://127.0.0.1/callback")
        yield OAuthClientProvider(address.url, client, tokens, refuse, refuse)  # type: ignore[arg-type]
    else:
        yield None


def _client(redirect_url: str) -> OAuthClientMetadata:
    return OAuthClientMetadata.model_validate(
        {
            "client_name": "Ullage",
            "redirect_uris": [redirect_url],
            "token_endpoint_auth_method": "none",
        }
    )


class _BrowserSignIn(Redirect):
    """One visit to the sign-in page, and the browser's return from it."""

    _has_begun = False

    async def begin(self, url: str) -> None:
        if self._has_begun:  # The tokens have lapsed since, and no browser opens unasked.
            raise UllageError("mcp_sign_in", "needs you to sign in again.")
        if urlsplit(url).scheme not in ("http", "https"):
            raise UllageError("mcp_failed", "names a sign-in page that is no web address.")
        self._has_begun, self.state = True, query_of(url)["state"]
        with suppress(TimeoutError):
            async with asyncio.timeout(_BROWSER_WAIT_S):
                if not await on_own_thread(lambda: webbrowser.open(url)):
                    raise UllageError("mcp_sign_in", "needs a browser. Name one in BROWSER.")

    async def answer(self) -> AuthorizationCodeResult:
        query = await self.query
        if "code" not in query:
            quoted = query.get("error_description") or query.get("error", "")
            raise UllageError("mcp_sign_in", "did not let you in.", quoted)
        return AuthorizationCodeResult.model_validate(query)


class _StoredSignIn(BaseModel):
    tokens: OAuthToken | None = None
    client: OAuthClientInformationFull | None = None


class _TokenStorage:
    """Tokens stored under the server's full URL, so that they never go to another address."""

    def __init__(self, url: str, status: TransportStatus) -> None:
        self._entry = f"mcp {url}"
        self._status = status
        self._stored = _StoredSignIn()

    async def load(self) -> bool:
        with suppress(ValidationError):
            saved = await stored_secret(self._entry) or "{}"
            self._stored = _StoredSignIn.model_validate_json(saved)
        self._hide()
        return self._stored.tokens is not None

    async def get_tokens(self) -> OAuthToken | None:
        return self._stored.tokens

    async def get_client_info(self) -> OAuthClientInformationFull | None:
        return self._stored.client

    async def set_client_info(self, client_info: OAuthClientInformationFull) -> None:
        self._stored.client = client_info

    async def set_tokens(self, tokens: OAuthToken) -> None:
        self._stored.tokens = tokens
        self._hide()
        try:
            await store_secret(self._entry, self._stored.model_dump_json(exclude_none=True))
        except SetupError:
            self._status.warn("is signed in only until it stops: no keyring could keep its token.")

    def _hide(self) -> None:
        if tokens := self._stored.tokens:
            self._status.secrets.update([tokens.access_token, tokens.refresh_token or ""])
