"""A stream of any length: its start and end in memory, and its latest part on disk."""

import contextlib
import tempfile
import threading
from typing import IO

from ullage_daemon import limits

# More than a result holds, so that a result never needs the disk.
_EDGE_BYTES = 2 * limits.TERMINAL_MAX_BYTES


class Spool:
    """Offsets count from the first byte ever written. The file is a ring, and has no name."""

    def __init__(self, max_bytes: int = limits.SPOOL_MAX_BYTES) -> None:
        self.size = 0
        self._max_bytes = max_bytes
        self._lock = threading.Lock()
        self._start = b""
        self._end = bytearray()
        self._file: IO[bytes] | None = None
        self._disk_failed = False

    def write(self, chunk: bytes) -> None:
        with self._lock:
            if self.size + len(chunk) > _EDGE_BYTES and not self._disk_failed:
                try:
                    self._store(chunk)
                except OSError:
                    self._drop_file()
            self._start += chunk[: _EDGE_BYTES - len(self._start)]
            self._end += chunk
            del self._end[:-_EDGE_BYTES]
            self.size += len(chunk)

    def read(self, offset: int, count: int) -> tuple[int, bytes]:
        """Up to `count` bytes and where they start, which is later if `offset` was not kept."""
        with self._lock:
            oldest = self.size - (self._max_bytes if self._file else len(self._end))
            if offset < min(oldest, len(self._start)):
                return offset, self._start[offset : offset + count]
            offset = max(offset, oldest)
            count = min(count, self.size - offset)
            if (inside := offset - (self.size - len(self._end))) >= 0:
                return offset, bytes(self._end[inside : inside + count])
            assert self._file is not None
            self._file.seek(offset % self._max_bytes)
            data = self._file.read(count)
            self._file.seek(0)
            return offset, data + self._file.read(count - len(data))

    def close(self) -> None:
        with self._lock:
            self._drop_file()

    def _store(self, chunk: bytes) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the spool
            self._file.write(self._start)
        at = self.size % self._max_bytes
        self._file.seek(at)
        self._file.write(chunk[: self._max_bytes - at])
        self._file.seek(0)
        self._file.write(chunk[self._max_bytes - at :])
        self._file.flush()

    def _drop_file(self) -> None:
        if self._file:
            with contextlib.suppress(OSError):
                self._file.close()
        self._file, self._disk_failed = None, True
