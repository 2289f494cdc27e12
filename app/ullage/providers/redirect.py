"""The loopback listener to which a browser returns from a sign-in page."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from urllib.parse import parse_qsl, urlsplit

_HEAD = b"HTTP/1.1 %b\r\ncontent-type: text/plain\r\ncache-control: no-store\r\n\r\n"
_EXPECTED = _HEAD % b"200 OK" + b"You can close this page and go back to Ullage."
_UNEXPECTED = _HEAD % b"400 Bad Request" + b"Ullage is not waiting for this sign-in."


class Redirect:
    """Takes the first request that carries `state`, in its query or at the end of its path."""

    def __init__(self) -> None:
        self.port = 0
        self.state = secrets.token_urlsafe(24)
        self.query = asyncio.Future[dict[str, str]]()
        self._connections: set[asyncio.StreamWriter] = set()

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        with closing(await asyncio.start_server(self._serve, "127.0.0.1", 0)) as listener:
            self.port = listener.sockets[0].getsockname()[1]
            try:
                yield
            finally:
                for (
                    connection
                ) in self._connections:  # Browsers open connections that they never use.
                    connection.close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._connections.add(writer)
        with closing(writer), suppress(OSError, EOFError, ValueError, asyncio.LimitOverrunError):
            _, target, *_ = (await reader.readuntil(b"\r\n\r\n")).decode().split()
            query = query_of(target)
            state = query.get("state") or urlsplit(target).path.rpartition("/")[2]
            is_ours = secrets.compare_digest(state.encode(), self.state.encode())
            if is_ours and not self.query.done():
                self.query.set_result(query)
                writer.write(_EXPECTED)
            else:
                writer.write(_UNEXPECTED)
        self._connections.discard(writer)


def query_of(url: str) -> dict[str, str]:
    return dict(parse_qsl(urlsplit(url).query))
