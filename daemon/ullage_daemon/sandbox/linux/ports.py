"""Makes each server in the sandbox reachable at the same port on the machine's loopback."""

import contextlib
import errno
import socket
import threading
from dataclasses import dataclass, field

from ullage_daemon.processes.dev_servers import listening_ports
from ullage_daemon.sandbox.connections import accept_each, relay, stop_listening
from ullage_daemon.sandbox.linux.helper import NamespaceHelper

_LOOPBACKS = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}
# From here on the kernel picks the ports, and a program that got one doesn't expect it to be taken.
_FIRST_EPHEMERAL_PORT = 32_768
# A test suite can open thousands a second, and each takes two of the daemon's descriptors.
_MAX_PUBLISHED = 100
_SWEEP_S = 1.0


@dataclass
class _Server:
    addresses: set[tuple[int, str]] = field(default_factory=set)
    """Each family and address that it listens on in the sandbox."""
    outside: list[socket.socket] = field(default_factory=list)


class PublishedPorts:
    def __init__(self, helper: NamespaceHelper, process_inside: int) -> None:
        self._helper = helper
        self._process_inside = process_inside
        self._lock = threading.RLock()
        self._servers: dict[int, _Server] = {}
        self._timer: threading.Timer | None = None

    def __contains__(self, port: int) -> bool:
        return port in self._servers

    def listen(self, inside: socket.socket, backlog: int) -> None:
        """Listen and publish the port. Raise OSError if a server outside has that port."""
        with self._lock:
            if len(self._servers) >= _MAX_PUBLISHED:
                self.sweep()
            if not inside.getsockname()[1]:
                inside.listen(backlog)  # This picks its port.
            address, port = inside.getsockname()[:2]
            if port not in self._servers:
                self._servers[port] = self._publish(port)
            is_any = address in ("0.0.0.0", "::")
            target = _LOOPBACKS[inside.family] if is_any else address
            self._servers[port].addresses.add((inside.family, target))
            self._sweep_later()
            inside.listen(backlog)

    def sweep(self) -> None:
        """Give up the ports whose servers have gone."""
        with self._lock:
            if self._servers:
                for port in self._servers.keys() - listening_ports(self._process_inside):
                    for listener in self._servers.pop(port).outside:
                        stop_listening(listener)

    def _sweep_later(self) -> None:
        def on_time() -> None:
            with self._lock:
                self._timer = None
                self.sweep()
                self._sweep_later()

        if self._servers and self._timer is None:
            self._timer = threading.Timer(_SWEEP_S, on_time)
            self._timer.daemon = True
            self._timer.start()

    def _publish(self, port: int) -> _Server:
        server = _Server()
        if len(self._servers) >= _MAX_PUBLISHED:
            return server
        with contextlib.ExitStack() as opened:
            for family in _LOOPBACKS:
                if listener := _listen_outside(family, port):
                    server.outside.append(opened.enter_context(listener))
            opened.pop_all()
        for listener in server.outside:
            accept_each(listener, lambda client: self._forward(client, server, port))
        return server

    def _forward(self, client: socket.socket, server: _Server, port: int) -> None:
        for family, address in sorted(server.addresses):
            with (
                contextlib.suppress(OSError),
                self._helper.open_socket(family, socket.SOCK_STREAM) as inside,
            ):
                inside.connect((address, port))
                relay(client, inside)
                return


def _listen_outside(family: socket.AddressFamily, port: int) -> socket.socket | None:
    try:
        return socket.create_server((_LOOPBACKS[family], port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE and port < _FIRST_EPHEMERAL_PORT:
            raise
        return None
