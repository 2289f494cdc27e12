"""Decides what a command may connect to, makes those connections, and relays their bytes."""

import contextlib
import errno
import ipaddress
import socket
import threading
import time
from collections.abc import Callable, Iterable

from ullage_daemon.protocol.sandbox import Access
from ullage_daemon.sandbox.questions import QuestionBroker

_WEB_PORTS, _SSH_PORT = (80, 443), 22
_CONNECT_S = 15
_CHUNK_BYTES = 2**16


class ConnectionGate:
    """Decides on one command's connections, and remembers what was granted and refused."""

    def __init__(
        self,
        questions: QuestionBroker,
        command: str,
        grants: Iterable[Access],
        *,
        public_hosts: bool,
    ) -> None:
        self._questions, self._command, self._public_hosts = questions, command, public_hosts
        self.granted, self._refused = set(grants), set[Access]()
        self._one_question = threading.Lock()
        self._notes: dict[str, None] = {}
        self._is_closed = False
        self.is_proxy_only = False
        """The daemon can't see the command's `connect` calls, so a direct connection fails."""
        self.closed_ports: set[int] = set()
        """The user's services that are blocked, by port, if `connect` can't be held."""
        self.has_connected = False
        self.approval_s = 0.0
        """The longest that a connection has waited to be granted."""
        self.wanted_ssh = False
        self.has_met_error = False
        """A connection that was granted has failed, as it would have outside the sandbox."""

    def permit(self, access: Access) -> bool:
        """Ask the user unless this is settled, and wait for the answer."""
        if access in self.granted:
            return True
        with self._one_question:
            if access not in self.granted and access not in self._refused:
                self._ask(access)
        if access not in self.granted:
            what = f"port {access.target}" if access.kind == "port" else access.target
            why = "" if access in self._refused else ", which nobody had approved"
            self.note(f"the sandbox refused its connection to {what}{why}")
        return access in self.granted

    def _ask(self, access: Access) -> None:
        if self._is_closed:
            return
        asked_s = time.monotonic()
        granted = self._questions.ask(
            self, self._command, (access,), is_withdrawn=lambda: self._is_closed
        )
        if granted:
            self.granted.update(granted)
            self.approval_s = max(self.approval_s, time.monotonic() - asked_s)
        elif granted is not None:
            self._refused.add(access)

    def require(self, host: str, port: int) -> None:
        """Raise OSError unless the command may connect there."""
        if _is_loopback(host):
            is_permitted = self.permit(Access("port", str(port)))
        elif port == _SSH_PORT:
            # The user's keys are hidden, so granting the host would only lead to a second question.
            self.wanted_ssh, is_permitted = True, False
        else:
            name = f"[{host}]" if ":" in host else host
            is_permitted = (self._public_hosts and _is_public(host)) or self.permit(
                Access("host", name if port in _WEB_PORTS else f"{name}:{port}")
            )
        if not is_permitted:
            raise OSError(errno.EACCES, f"Ullage's sandbox refused the connection to {host}")

    def connect(self, host: str, port: int) -> socket.socket:
        self.require(host, port)
        return self.open(host, port)

    def open(self, host: str, port: int) -> socket.socket:
        """Connect without asking."""
        try:
            connection = socket.create_connection((host, port), _CONNECT_S)
        except (OSError, UnicodeError) as error:
            self.has_met_error = True
            if isinstance(error, (socket.gaierror, UnicodeError)):
                # The command was given an address for the name, so it reports another error.
                self.note(f"the name {host} could not be resolved, outside the sandbox either")
                raise OSError(errno.EHOSTUNREACH, f"{host} could not be resolved") from error
            raise OSError(error.errno or errno.ETIMEDOUT, str(error)) from error
        self.has_connected = True
        connection.settimeout(None)
        return connection

    def note(self, text: str) -> None:
        self._notes[text] = None

    def take_notes(self) -> list[str]:
        notes, self._notes = self._notes, {}
        return list(notes)

    def close(self) -> None:
        """Withdraw the question that is open, and ask no more."""
        self._is_closed = True


def accept_each(listener: socket.socket, serve: Callable[[socket.socket], None]) -> None:
    """Serve each connection on a thread of its own, until `stop_listening`."""

    def serve_and_close(client: socket.socket) -> None:
        with client, contextlib.suppress(OSError):
            serve(client)

    def accept() -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = listener.accept()
                threading.Thread(target=serve_and_close, args=(client,), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()


def stop_listening(listener: socket.socket) -> None:
    # On Linux, closing alone would not wake the thread that waits in `accept`.
    with listener, contextlib.suppress(OSError):
        listener.shutdown(socket.SHUT_RDWR)


def relay(one: socket.socket, other: socket.socket) -> None:
    """Copy bytes both ways until both have ended, and close the sockets."""
    with one, other:
        back = threading.Thread(target=_copy, args=(other, one), daemon=True)
        back.start()
        _copy(one, other)
        back.join()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    try:
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while chunk := source.recv(_CHUNK_BYTES):
            sink.sendall(chunk)
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        for each in (source, sink):
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)


def _is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        address = ipaddress.ip_address(host)
        return address.is_loopback or address.is_unspecified
    return host == "localhost"


def _is_public(host: str) -> bool:
    with contextlib.suppress(OSError, ValueError):
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        return all(ipaddress.ip_address(each[4][0]).is_global for each in found)
    return False
