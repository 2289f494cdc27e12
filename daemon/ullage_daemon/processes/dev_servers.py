"""Finds the addresses at which a command's processes can be opened in a browser."""

import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterable

_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_PRINTED = re.compile(
    r"(?P<scheme>https?)://(?P<host>localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]):(?P<port>\d{2,5})"
    r"(?P<path>/[\w/?&=%#.~+-]{0,200}(?<![.?]))?(?![\w@:-]|\.\w)",
    re.ASCII,
)
_ANY_HOST = ("0.0.0.0", "[::]")
_LINE_MAX_CHARS = 1000
_MAX_REMEMBERED, _MAX_SHOWN = 32, 3
# Helpers and test suites listen on ports that the kernel picks, which start here.
_FIRST_EPHEMERAL_PORT = 32_768
# These are MySQL, Postgres, RabbitMQ, Redis, Node's debugger, memcached and MongoDB.
_NOT_FOR_BROWSERS = {3306, 5432, 5672, 6379, 9229, 11211, 27017}
_LISTENING_STATE = "0A"


class DevServers:
    """An address that was printed has the right scheme and path, so it is preferred to a port."""

    def __init__(self) -> None:
        self._printed: dict[int, str] = {}
        self._unfinished_line = ""

    def read(self, output: str) -> None:
        lines, _, rest = (self._unfinished_line + output).rpartition("\n")
        self._unfinished_line = rest[-_LINE_MAX_CHARS:]
        if "://" in lines:
            for found in _PRINTED.finditer(_ESCAPE.sub("", lines)):
                host = "localhost" if found["host"] in _ANY_HOST else found["host"]
                address = f"{found['scheme']}://{host}:{found['port']}{found['path'] or '/'}"
                if len(self._printed) < _MAX_REMEMBERED and int(found["port"]) < 2**16:
                    self._printed.setdefault(int(found["port"]), address)

    def addresses(self, pids: Callable[[], Iterable[int]]) -> tuple[str, ...]:
        """Only Linux tells cheaply what listens, so elsewhere what was printed is believed."""
        found = list(self._printed.values())
        if sys.platform == "linux":
            # A container's server is no process of the command's, so any listener will do.
            listening = listening_ports() if found else set()
            found = [address for port, address in self._printed.items() if port in listening]
            found = found or [
                f"http://localhost:{port}/"
                for port in sorted(_ports_of(pids()) - _NOT_FOR_BROWSERS)
                if port < _FIRST_EPHEMERAL_PORT
            ]
        return tuple(found[:_MAX_SHOWN])


def listening_ports(process: int | str = "self") -> set[int]:
    """The TCP ports that something listens on, in the network that a Linux process is in."""
    return set(_listeners(process).values())


def _listeners(process: int | str) -> dict[str, int]:
    """The port of each listening socket, by the name that a descriptor's link has for it."""
    ports = {}
    for table in ("tcp", "tcp6"):
        with contextlib.suppress(OSError), open(f"/proc/{process}/net/{table}") as rows:  # noqa: PTH123
            next(rows)
            for _, address, _, state, *rest in map(str.split, rows):
                if state != _LISTENING_STATE:
                    break  # Those that listen come first.
                ports[f"socket:[{rest[5]}]"] = int(address.rpartition(":")[2], 16)
    return ports


def _ports_of(pids: Iterable[int]) -> set[int]:
    ports: set[int] = set()
    for pid in pids:
        links = set()
        with contextlib.suppress(OSError), os.scandir(f"/proc/{pid}/fd") as descriptors:
            for descriptor in descriptors:
                with contextlib.suppress(OSError):
                    links.add(os.readlink(descriptor))  # noqa: PTH115
        if any(link.startswith("socket:") for link in links):
            ports.update(port for link, port in _listeners(pid).items() if link in links)
    return ports
