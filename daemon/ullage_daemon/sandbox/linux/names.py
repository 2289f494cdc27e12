"""The sandbox's name server, which gives each name an address of its own and asks nobody.

A real lookup could carry data out in the name. It is made only after the host has been granted,
and the made-up address tells the daemon which host a connection is meant for.
"""

import contextlib
import ipaddress
import socket
import struct
import threading

# The range is reserved for benchmarks, so no real host has an address in it.
_ADDRESSES = ipaddress.IPv4Network("198.18.0.0/15")
OWN_ADDRESS = str(_ADDRESSES[1])
_HEADER_BYTES, _TYPE_A, _NO_SUCH_NAME = 12, 1, 3
_ANSWER_FLAGS = 0x8180
_NEVER_EXIST = (".invalid", ".example", ".arpa")


class NameServer:
    def __init__(self, server: socket.socket) -> None:
        self._server = server
        self._addresses: dict[str, str] = {socket.gethostname().lower(): "127.0.0.1"}
        self._names: dict[str, str] = {}
        threading.Thread(target=self._serve, daemon=True).start()

    def name_of(self, address: str) -> str:
        """An address that was not given out here is its own name."""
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
