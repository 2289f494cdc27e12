"""A file's bytes as text, in a way that gives the same bytes back."""

import codecs
import hashlib
import os
import stat
from pathlib import Path
from typing import BinaryIO

from ullage_daemon import limits
from ullage_daemon.errors import RefusedError
from ullage_daemon.protocol.records import record

SNIFF_BYTES = 8192
NOTEBOOK_SUFFIX = ".ipynb"

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


@record
class Encoding:
    """What a byte order mark says, or UTF-8. Bytes that aren't valid in it pass through as is."""

    mark: bytes = b""
    name: str = "utf-8"

    @classmethod
    def of(cls, data: bytes) -> "Encoding | None":
        """Detect the encoding of a file's content. The result is None for a binary file."""
        for mark, name in _MARKS.items():
            if data.startswith(mark):
                return cls(mark, name)
        return None if b"\0" in data[:SNIFF_BYTES] or data.startswith(b"%PDF-") else cls()

    def decode(self, data: bytes) -> str:
        return data[len(self.mark) :].decode(self.name, "surrogateescape")

    def encode(self, text: str) -> bytes:
        return self.mark + text.encode(self.name, "surrogateescape")


def digest(data: bytes | None) -> str:
    return "absent" if data is None else hashlib.sha256(data).hexdigest()[:32]


def open_regular(path: Path, name: str) -> BinaryIO:
    """Open a regular file, checking first: a FIFO blocks, and opening a device may act on it."""
    mode = path.stat().st_mode
    if stat.S_ISDIR(mode):
        raise RefusedError(f"{name} is a folder. Name a file in it.")
    require_regular(mode, name)
    return os.fdopen(
        os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)), "rb"
    )


def read_bounded(file: BinaryIO, max_bytes: int = limits.CHANGE_MAX_BYTES) -> tuple[bytes, bool]:
    """The content, or its start if it is too large, and whether it is whole.

    The size on record can't be trusted: files under /proc have none, and some have no end.
    """
    data = file.read(max_bytes + 1) or b""
    return data, len(data) <= max_bytes


def require_regular(mode: int, name: str) -> None:
    if not stat.S_ISREG(mode):
        kind = {stat.S_IFIFO: "FIFO", stat.S_IFSOCK: "socket"}.get(stat.S_IFMT(mode), "device")
        raise RefusedError(f"{name} is a {kind}, not a regular file.")
