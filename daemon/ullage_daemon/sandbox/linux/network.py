"""Connects sandboxed commands to what they are granted, from a network that has only a loopback.

The daemon makes the real connection, joins the command's own socket to it, and relays the bytes.
So it works for every program and protocol over TCP, with no proxy to be configured.
"""

import contextlib
import errno
import ipaddress
import os
import re
import socket
import stat
import struct
import threading

from ullage_daemon.processes.dev_servers import listening_ports
from ullage_daemon.protocol.sandbox import Access
from ullage_daemon.sandbox.connections import ConnectionGate, relay
from ullage_daemon.sandbox.linux import seccomp
from ullage_daemon.sandbox.linux.helper import NamespaceHelper
from ullage_daemon.sandbox.linux.ports import PublishedPorts
from ullage_daemon.sandbox.policy import SHOWS_REAL, Policy

_DNS_PORT = 53
_JOIN_S = 5
# Programs try these unbidden and do without them. Most would let a command act as the user.
_DESKTOP_SOCKET = re.compile(
    r"/run/(dbus|systemd|nscd|avahi-daemon|cups|udev|pcscd|uuidd|snapd)|/dev/|/var/lib/sss/"
    r"|/run/user/\d+/(?!.*(docker|podman|postgres|mysql|redis))|/tmp/\.(X11|ICE)-unix/"
    r"|.*(/ssh-[^/]*/agent|/\.ssh/|/\.gnupg/|/\.1password/|/ibus/|/at-spi)"
)
# Chromium calls its maker at every start, and holds up the page while a connection waits.
_BROWSER = re.compile(r"chrom|headless_shell", re.IGNORECASE)
_BROWSERS_OWN_HOST = re.compile(
    r"(.*\.)?(google\.com|gvt\d\.com|duckduckgo\.com)|www\.gstatic\.com"
    r"|(update|safebrowsing|content-autofill|[\w-]+-pa|www)\.googleapis\.com"
)

# The range is reserved for benchmarks, so no real host has an address in it.
_ADDRESSES = ipaddress.IPv4Network("198.18.0.0/15")
_OWN_ADDRESS = str(_ADDRESSES[1])
_HEADER_BYTES, _TYPE_A, _NO_SUCH_NAME = 12, 1, 3
_ANSWER_FLAGS = 0x8180
_NEVER_EXIST = (".invalid", ".example", ".arpa")


class Network:
    def __init__(self, helper: NamespaceHelper, process_inside: int) -> None:
        self._helper = helper
        # With no address but 127.0.0.1, the C library takes it that there is no IPv4 to look up.
        helper.add_address(_OWN_ADDRESS)
        self._names = NameServer(helper.open_socket(socket.AF_INET, socket.SOCK_DGRAM, _DNS_PORT))
        self.ports = PublishedPorts(helper, process_inside)

    def supervise(self, listener: int, policy: Policy, gate: ConnectionGate) -> None:
        """Answer one command's calls, on threads, for as long as it has a process."""

        def receive() -> None:
            threads: list[threading.Thread] = []
            for call in seccomp.held_calls(listener):
                threads = [thread for thread in threads if thread.is_alive()]
                threads.append(threading.Thread(target=answer, args=(call,), daemon=True))
                threads[-1].start()
            for thread in threads:
                thread.join()
            os.close(listener)

        def answer(call: seccomp.HeldCall) -> None:
            try:
                if call.is_connect:
                    self._connect(call, policy, gate)
                else:
                    self._listen(call, gate)
            except (OSError, ValueError, struct.error):
                call.proceed()  # The kernel knows best what is wrong with a bad call.

        threading.Thread(target=receive, daemon=True).start()

    def close(self) -> None:
        self._names.close()
        self.ports.sweep()

    def _listen(self, call: seccomp.HeldCall, gate: ConnectionGate) -> None:
        with call.take_socket() as client:
            if not _is_tcp(client):
                return call.proceed()
            try:
                self.ports.listen(client, min(call.arguments[1], socket.SOMAXCONN))
                number = 0
            except OSError as error:
                number, port = error.errno or errno.EINVAL, client.getsockname()[1]
                if number == errno.EADDRINUSE and port not in self.ports:
                    gate.note(f"port {port} is taken by a program outside the sandbox")
        return call.finish(number)

    def _connect(self, call: seccomp.HeldCall, policy: Policy, gate: ConnectionGate) -> None:
        address = call.address()
        (family,) = struct.unpack_from("H", address)
        if family == socket.AF_UNIX:
            return _connect_unix(call, os.fsdecode(address[2:].partition(b"\0")[0]), policy, gate)
        if family not in (socket.AF_INET, socket.AF_INET6):
            return call.proceed()
        (port,) = struct.unpack_from("!H", address, 2)
        ip = ipaddress.ip_address(address[4:8] if family == socket.AF_INET else address[8:24])
        ip = getattr(ip, "ipv4_mapped", None) or ip
        is_local = ip.is_loopback or ip.is_unspecified
        if str(ip) == _OWN_ADDRESS or (is_local and port in self.ports):
            return call.proceed()
        with call.take_socket() as client:
            if not _is_tcp(client) or _is_connected(client):
                return call.proceed()
            if is_local and port not in listening_ports():
                return call.proceed()
            host = self._names.name_of(str(ip))
            if Access("host", host) not in gate.granted and _is_browser_calling_home(call, host):
                return call.finish(errno.EACCES)
            try:
                outside = gate.connect(host, port)
            except OSError as error:
                return call.finish(error.errno or errno.EHOSTUNREACH)
            inside = self._join(client, call)
        # The relay outlasts the call, and must not keep the listener open.
        threading.Thread(target=relay, args=(inside, outside), daemon=True).start()
        return None

    def _join(self, client: socket.socket, call: seccomp.HeldCall) -> socket.socket:
        """Connect a command's socket to a new one of the daemon's, and let the command go on."""
        with self._helper.open_socket(client.family, socket.SOCK_STREAM) as listener:
            is_ipv4 = client.family == socket.AF_INET
            is_ipv6_only = not is_ipv4 and client.getsockopt(
                socket.IPPROTO_IPV6, socket.IPV6_V6ONLY
            )
            loopback = "127.0.0.1" if is_ipv4 else "::1" if is_ipv6_only else "::ffff:127.0.0.1"
            listener.bind((loopback, 0))
            listener.listen()
            listener.settimeout(_JOIN_S)
            call.finish(client.connect_ex(listener.getsockname()))
            return listener.accept()[0]


def _connect_unix(call: seccomp.HeldCall, name: str, policy: Policy, gate: ConnectionGate) -> None:
    if not name:
        return call.proceed()  # An abstract socket belongs to the sandbox's own network.
    path = os.path.realpath(os.path.join(os.readlink(f"/proc/{call.thread}/cwd"), name))
    is_own = os.path.exists(policy.stand_in(path) or "")
    if is_own or _DESKTOP_SOCKET.match(path) or not stat.S_ISSOCK(os.stat(path).st_mode):
        return call.proceed()
    if policy.exposure(path) in SHOWS_REAL and not _is_listened_on_outside(path):
        return call.proceed()
    if not os.access(path, os.W_OK) or not gate.permit(Access("socket", path)):
        return call.finish(errno.EACCES)
    with call.take_socket() as client:
        return call.finish(client.connect_ex(path))


def outside_sockets() -> set[str]:
    """The names that Unix sockets outside the sandbox were bound to. Some may be relative."""
    with open("/proc/net/unix", "rb") as table:
        names = re.findall(rb"(?m)^\S+: (?:\S+ +){6}([^@\n].*)$", table.read())
    return set(map(os.fsdecode, set(names)))


def _is_listened_on_outside(path: str) -> bool:
    alike = (name for name in outside_sockets() if os.path.basename(name) == os.path.basename(path))
    return any(not os.path.isabs(name) or os.path.realpath(name) == path for name in alike)


def _is_tcp(client: socket.socket) -> bool:
    is_internet = client.family in (socket.AF_INET, socket.AF_INET6)
    return is_internet and client.type == socket.SOCK_STREAM


def _is_connected(client: socket.socket) -> bool:
    with contextlib.suppress(OSError):
        return bool(client.getpeername())
    return False


def _is_browser_calling_home(call: seccomp.HeldCall, host: str) -> bool:
    program = os.path.basename(os.readlink(f"/proc/{call.thread}/exe"))
    return bool(_BROWSER.search(program) and _BROWSERS_OWN_HOST.fullmatch(host))


class NameServer:
    """The sandbox's DNS server, which makes up an address for each name and asks nobody.

    A real lookup could carry data out in the name. It is made only after the host has been granted,
    and the made-up address tells the daemon which host a connection is meant for.
    """

    def __init__(self, server: socket.socket) -> None:
        self._server = server
        self._addresses: dict[str, str] = {socket.gethostname().lower(): "127.0.0.1"}
        self._names: dict[str, str] = {}
        threading.Thread(target=self._serve, daemon=True).start()

    def name_of(self, address: str) -> str:
        """Return the name that an address was made up for, or else the address itself."""
        return self._names.get(address, address)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._server.shutdown(socket.SHUT_RDWR)

    def _serve(self) -> None:
        with self._server:
            while (received := self._server.recvfrom(512))[1]:
                with contextlib.suppress(OSError, ValueError, IndexError, struct.error):
                    self._server.sendto(self._answer(received[0]), received[1])

    def _answer(self, query: bytes) -> bytes:
        labels, at = [], _HEADER_BYTES
        while length := query[at]:
            labels.append(query[at + 1 : at + 1 + length].decode("ascii"))
            at += 1 + length
        name, (kind,) = ".".join(labels).lower(), struct.unpack_from("!H", query, at + 1)
        flags, record = _ANSWER_FLAGS, b""
        if name.endswith(_NEVER_EXIST):
            flags |= _NO_SUCH_NAME
        elif kind == _TYPE_A:
            # The record points back to the name in the question, and lasts a minute.
            record = struct.pack("!HHHIH", 0xC000 | _HEADER_BYTES, _TYPE_A, 1, 60, 4)
            record += socket.inet_aton(self._address_of(name))
        counts = struct.pack("!HHHHH", flags, 1, bool(record), 0, 0)
        return query[:2] + counts + query[_HEADER_BYTES : at + 5] + record

    def _address_of(self, name: str) -> str:
        if f".{name}".endswith(".localhost"):
            return "127.0.0.1"
        if name not in self._addresses:
            address = self._addresses[name] = str(_ADDRESSES[len(self._addresses) + 1])
            self._names[address] = name
        return self._addresses[name]
