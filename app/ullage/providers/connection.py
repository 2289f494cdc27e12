"""Connections to one origin, through the user's proxy and with the system's certificates.

Importing this module and making a `HttpConnection` are both slow, so do them on a worker thread.
"""

import importlib
import os
import ssl
import sys
import time
import urllib.request
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

from ullage import __version__
from ullage.providers.addresses import host_of, is_loopback
from ullage.providers.interface import ErrorCode, ProviderError, RequestBody

# httpx otherwise loads its own command line, with click, rich and Pygments: half its import time.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
import httpx  # noqa: E402

# httpx otherwise loads this during the first request, on the event loop.
importlib.import_module("anyio._backends._asyncio")

_CONNECT_TIMEOUT_S = 15
# Tools and people take a while between requests, and a new TLS connection costs two round trips.
_KEEP_ALIVE_S = 90
# A server that hangs up later than this has begun work on the request.
_CLOSING_S = 1
_MAX_REDIRECTS = 5

Response = httpx.Response


class HttpConnection:
    def __init__(self, base_url: str) -> None:
        self._server = host_of(base_url)
        self._used = False
        proxy_url = proxy_for(base_url)
        self._route = f" through the proxy {host_of(proxy_url)}" if proxy_url else ""
        try:
            transport = transport_for(base_url)
        except (ImportError, ValueError, httpx.InvalidURL) as error:
            raise _failed(
                f"Ullage can't reach {self._server}{self._route}, because that is not an HTTP "
                "proxy's address. Set HTTPS_PROXY to one, such as http://proxy.example.com:8080."
            ) from error
        headers = {"user-agent": f"ullage/{__version__}", "accept-encoding": "identity"}
        self._client = httpx.AsyncClient(transport=transport, trust_env=False, headers=headers)

    @asynccontextmanager
    async def send(
        self,
        url: str,
        headers: Mapping[str, str],
        query: Mapping[str, str],
        body: RequestBody | None,
        idle_timeout_s: float | None,
    ) -> AsyncIterator[Response]:
        """GET, or POST a body. Any network failure, even mid-read, becomes a `ProviderError`."""
        try:
            request = self._client.build_request(
                "GET" if body is None else "POST",
                url,
                headers={**headers, "content-length": str(body.size_bytes)} if body else headers,
                params=query or None,
                content=body,
                timeout=httpx.Timeout(idle_timeout_s, connect=_CONNECT_TIMEOUT_S),
            )
            response = await self._follow(request)
            try:
                yield response
            finally:
                await response.aclose()
        except (httpx.InvalidURL, httpx.LocalProtocolError, UnicodeEncodeError):
            # The cause is left out, because it quotes the header, which may be the key.
            raise _failed(
                f"The request to {self._server} can't be sent: its address, key or a header has "
                "a character that HTTP does not allow. Copy it again, with nothing around it."
            ) from None
        except (httpx.HTTPError, ssl.SSLError) as error:
            raise self._explain(error, url, idle_timeout_s) from error

    async def close(self) -> None:
        await self._client.aclose()

    async def _follow(self, request: httpx.Request) -> Response:
        """Follow redirects only within the origin: the key and the prompt are for it alone."""
        for _ in range(_MAX_REDIRECTS):
            response = await self._send(request)
            if (moved := response.next_request) is None:
                return response
            await response.aclose()
            here, there = ((r.method, r.url.scheme, r.url.netloc) for r in (request, moved))
            request = moved
            if here != there:
                break
        target = request.url.copy_with(query=None, userinfo=b"")
        raise ProviderError(
            ErrorCode.REJECTED,
            f"{self._server} redirects to {target}, and Ullage sends a key only where it was "
            "meant to go. If you trust that address, correct base_url in config.toml.",
        )

    async def _send(self, request: httpx.Request) -> Response:
        """Send again at once if a kept connection was closing, as llama.cpp's do after a stream."""
        started_s, used = time.monotonic(), self._used
        self._used = True
        try:
            return await self._client.send(request, stream=True)
        except (httpx.RemoteProtocolError, httpx.ReadError, httpx.WriteError):
            if not used or time.monotonic() - started_s > _CLOSING_S:
                raise
        return await self._client.send(request, stream=True)

    def _explain(self, error: Exception, url: str, idle_timeout_s: float | None) -> ProviderError:
        where, detail = f"{self._server}{self._route}", str(error)
        if "certificate" in detail.lower():
            return _failed(
                f"The certificate of {where} could not be verified. If your network has its own "
                "certificate authority, add it to the system's store, or set SSL_CERT_FILE to "
                "its PEM file.",
                detail,
            )
        match error:
            case httpx.ProxyError():
                return _failed(
                    f"Ullage can't reach {where}, which refused. Check HTTPS_PROXY, with any user "
                    "name and password as http://user:password@host:port, or add the host to "
                    "NO_PROXY.",
                    detail,
                    retryable=detail.startswith("5"),
                )
            case httpx.ConnectError() if "WRONG_VERSION_NUMBER" in detail:
                message = f"{where} does not speak HTTPS. Check base_url in config.toml."
                return _failed(message, detail)
            case httpx.ConnectError() | httpx.ConnectTimeout() if is_loopback(url):
                message = (
                    f"Nothing answers at {where}. "
                    "Start the server, or correct base_url in config.toml."
                )
            case httpx.ConnectError() | httpx.ConnectTimeout():
                message = (
                    f"Ullage can't connect to {where}. "
                    "Check the network, HTTPS_PROXY, and base_url in config.toml."
                )
            case httpx.TimeoutException():
                message = (
                    f"{where} said nothing for {idle_timeout_s:g} s. Send again, or raise "
                    "inference_idle_timeout_secs for this model in config.toml."
                )
            case _:
                message = f"The connection to {where} broke off before the reply ended. Send again."
        failure = _failed(message, detail, retryable=True)
        failure.unreachable = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
        return failure


def transport_for(url: str) -> httpx.AsyncHTTPTransport:
    proxy = None
    if proxy_url := proxy_for(url):
        context = trusted_certificates() if _secure(proxy_url) else None
        proxy = httpx.Proxy(proxy_url, ssl_context=context)
    # Plain HTTP needs no certificates, so it gets a context that is quick and trusts none.
    return httpx.AsyncHTTPTransport(
        verify=trusted_certificates() if _secure(url) else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        proxy=proxy,
        limits=httpx.Limits(keepalive_expiry=_KEEP_ALIVE_S),
    )


def _secure(url: str) -> bool:
    return urlsplit(url).scheme == "https"


def proxy_for(url: str) -> str | None:
    """The proxy that the environment, or else the system, names for this address."""
    if is_loopback(url):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(urlsplit(url).scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(host_of(url)):
        return None
    for exempt in proxies.get("no", "").split(","):  # urllib leaves out ranges, as 10.0.0.0/8.
        with suppress(ValueError):
            if ip_address(urlsplit(url).hostname or "") in ip_network(exempt.strip(), strict=False):
                return None
    return proxy if "://" in proxy else f"http://{proxy}"


def trusted_certificates() -> ssl.SSLContext:
    """The system's certificate authorities, and any that the user has named for other tools."""
    import truststore

    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        if path := os.environ.get(name):
            try:
                context.load_verify_locations(*((None, path) if name.endswith("DIR") else (path,)))
            except OSError as error:
                raise _failed(
                    f"{name} names {path}, which is not a readable PEM file of certificates. "
                    "Correct it, or unset it.",
                    str(error),
                ) from error
    return context


def _failed(message: str, detail: str = "", *, retryable: bool = False) -> ProviderError:
    return ProviderError(ErrorCode.CONNECTION_FAILED, message, detail, retryable=retryable)
