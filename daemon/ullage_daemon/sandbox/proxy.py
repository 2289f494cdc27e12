"""An HTTP proxy that grants the network by host, where the daemon can't see `connect` calls.

It also stands in front of the user's own proxy, since that one host leads to all others.
"""

import base64
import socket
from collections.abc import Mapping
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from ullage_daemon.sandbox.connections import ConnectionGate, accept_each, relay, stop_listening

_HEAD_MAX_BYTES = 2**16
_OWN_HEADERS = (b"proxy-", b"connection:")


class HttpProxy:
    def __init__(
        self, listener: socket.socket, gate: ConnectionGate, env: Mapping[str, str]
    ) -> None:
        self._listener, self._gate = listener, gate
        self._users = {name.lower(): value for name, value in sorted(env.items()) if value}
        listener.listen()
        accept_each(listener, self._serve)

    def variables(self) -> dict[str, str]:
        address = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        own = {"http_proxy": address, "https_proxy": address, "no_proxy": "localhost,127.0.0.1,::1"}
        return (
            own | {name.upper(): value for name, value in own.items()} | {"NODE_USE_ENV_PROXY": "1"}
        )

    def close(self) -> None:
        stop_listening(self._listener)

    def _serve(self, client: socket.socket) -> None:
        received = b""
        while b"\r\n\r\n" not in received:
            if len(received) > _HEAD_MAX_BYTES or not (chunk := client.recv(_HEAD_MAX_BYTES)):
                return
            received += chunk
        head, _, body = received.partition(b"\r\n\r\n")
        try:
            server = self._open(client, *head.split(b"\r\n"))
        except (OSError, ValueError) as error:
            status = "403 Forbidden" if isinstance(error, PermissionError) else "502 Bad Gateway"
            client.sendall(f"HTTP/1.1 {status}\r\nConnection: close\r\n\r\n{error}\n".encode())
            return
        with server:
            server.sendall(body)
            relay(client, server)

    def _open(self, client: socket.socket, request_line: bytes, *headers: bytes) -> socket.socket:
        """Connect as a request asks, and pass its head on."""
        method, target, version = request_line.decode("ascii").split(" ")
        is_tunnel = method == "CONNECT"
        url = urlsplit(f"//{target}" if is_tunnel else target)
        host, port = url.hostname or "", url.port or 80
        self._gate.require(host, port)
        lines = [line for line in headers if not line.lower().startswith(_OWN_HEADERS)]
        # A second request on the connection could be for another host.
        lines += [] if is_tunnel else [b"Connection: close"]
        if upstream := self._upstream("https" if is_tunnel else "http", host):
            server = self._gate.open(upstream.hostname or "", upstream.port or 80)
            if upstream.username:
                login = unquote(f"{upstream.username}:{upstream.password or ''}").encode()
                lines.append(b"Proxy-Authorization: Basic " + base64.b64encode(login))
        else:
            server = self._gate.open(host, port)
            if is_tunnel:
                client.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
                return server
            path = url._replace(scheme="", netloc="").geturl() or "/"
            request_line = f"{method} {path} {version}".encode()
        server.sendall(b"\r\n".join([request_line, *lines, b"", b""]))
        return server

    def _upstream(self, scheme: str, host: str) -> SplitResult | None:
        address = self._users.get(f"{scheme}_proxy", "")
        url = urlsplit(address if "://" in address else f"http://{address}")
        is_bypassed = proxy_bypass_environment(host, {"no": self._users.get("no_proxy", "")})
        return url if url.scheme == "http" and url.hostname and not is_bypassed else None
