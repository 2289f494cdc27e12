"""Signing in to a server: the browser, the redirect to loopback, and tokens in the keyring."""

import asyncio
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from urllib.parse import parse_qsl, urlsplit

from mcp.client.auth import OAuthClientProvider
from mcp.shared.auth import (
    AuthorizationCodeResult,
    OAuthClientInformationFull,
    OAuthClientMetadata,
    OAuthToken,
)
from pydantic import BaseModel, ValidationError

from ullage.domain.errors import SetupError, UllageError
from ullage.mcp.definition import ServerAddress
from ullage.mcp.sdk.transport_status import TransportStatus
from ullage.settings.blocking import on_own_thread
from ullage.settings.keys import store_secret, stored_secret

# Some browsers' commands return only when they are closed, but a failure shows at once.
_BROWSER_WAIT_S = 2

_PAGE = (
    b"HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\nconnection: close\r\n\r\n"
    b"You can close this page and go back to Ullage."
)


def ask_to_sign_in(status: TransportStatus) -> None:
    status.end("needs you to sign in.", code="mcp_sign_in")


@asynccontextmanager
async def authorisation(
    address: ServerAddress, status: TransportStatus, sign_in: bool
) -> AsyncIterator[OAuthClientProvider | None]:
    """Yield the OAuth provider, or None if the user never signed in: nothing registers unasked."""
    tokens = _Tokens(address.url, status)
    if sign_in:
        redirect = _Redirect()
        with closing(await asyncio.start_server(redirect.serve, "127.0.0.1", 0)) as listener:
            client = _client(f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/callback")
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


class _Redirect:
    """One visit to the sign-in page, and the browser's return from it."""

    def __init__(self) -> None:
        self._state: str | None = None
        self._query = asyncio.Future[dict[str, str]]()

    async def begin(self, url: str) -> None:
        if self._state:  # The tokens have lapsed since, and no browser opens unasked.
            raise UllageError("mcp_sign_in", "needs you to sign in again.")
        if urlsplit(url).scheme not in ("http", "https"):
            raise UllageError("mcp_failed", "names a sign-in page that is no web address.")
        self._state = _query_of(url)["state"]
        with suppress(TimeoutError):
            async with asyncio.timeout(_BROWSER_WAIT_S):
                if not await on_own_thread(lambda: webbrowser.open(url)):
                    raise UllageError("mcp_sign_in", "needs a browser. Name one in BROWSER.")

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError, ValueError, asyncio.LimitOverrunError):
            _, target, *_ = (await reader.readuntil(b"\r\n\r\n")).decode().split()
            query = _query_of(target)
            if self._state and query.get("state") == self._state and not self._query.done():
                self._query.set_result(query)
                writer.write(_PAGE)

    async def answer(self) -> AuthorizationCodeResult:
        query = await self._query
        if "code" not in query:
            quoted = query.get("error_description") or query.get("error", "")
            raise UllageError("mcp_sign_in", "did not let you in.", quoted)
        return AuthorizationCodeResult.model_validate(query)


def _query_of(url: str) -> dict[str, str]:
    return dict(parse_qsl(urlsplit(url).query))


class _StoredSignIn(BaseModel):
    tokens: OAuthToken | None = None
    client: OAuthClientInformationFull | None = None


class _Tokens:
    """Tokens stored under the server's full URL, so that they never go to another address."""

    def __init__(self, url: str, status: TransportStatus) -> None:
        self._entry = f"mcp {url}"
        self._status = status
        self._stored = _StoredSignIn()

    async def load(self) -> bool:
        with suppress(ValidationError):
            self._stored = _StoredSignIn.model_validate_json(
                await stored_secret(self._entry) or "{}"
            )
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
