"""A terminal of a command's own, into which the model can type. It leads to no other terminal."""

import os
import re
import select
import sys
import termios
import threading
import time
import tty
from fcntl import ioctl
from struct import pack

from ullage_daemon.errors import RefusedError
from ullage_daemon.processes.screen import COLUMNS, ROWS

assert sys.platform != "win32"

# While the kernel collects a line for a program, it drops without a word what goes past this.
_LINE_MAX_BYTES = 4095 if sys.platform == "linux" else 1023
_RETRY_S = 0.005


class PseudoTerminal:
    def __init__(self) -> None:
        self._controller, self.device = os.openpty()
        """`device` is the command's end. Close it here once the command has it."""
        ioctl(self.device, termios.TIOCSWINSZ, pack("HHHH", ROWS, COLUMNS, 0, 0))
        os.set_blocking(self._controller, False)
        self._lock = threading.Lock()
        self._is_closed = False

    def read(self, max_bytes: int) -> bytes:
        """Wait for output. The result is empty once no process has the terminal open."""
        while True:
            select.select([self._controller], [], [])
            try:
                return os.read(self._controller, max_bytes)
            except BlockingIOError:
                continue
            except OSError:
                return b""

    def keys_for(self, text: str) -> bytes:
        """The bytes that typing `text` sends, with each line end as one press of Enter."""
        with self._lock:
            modes = 0 if self._is_closed else termios.tcgetattr(self._controller)[tty.LFLAG]
        keys = text.encode().replace(b"\r\n", b"\n")
        if modes & termios.ICANON and max(map(len, re.split(b"[\r\n]", keys))) > _LINE_MAX_BYTES:
            raise RefusedError(
                f"Nothing was typed: this program takes lines of at most {_LINE_MAX_BYTES:,} "
                "bytes. Put the text in a file with write_file."
            )
        # A program that handles every key itself, as a menu does, knows Enter only as CR. The
        # others take LF, which also stays a line end if it waits for a later program to read it.
        return keys if modes & (termios.ICANON | termios.ISIG) else keys.replace(b"\n", b"\r")

    def send(self, keys: bytes, timeout_s: float) -> int:
        """Send keys, and return how many bytes were taken: fewer if the program stopped reading."""
        sent, deadline = 0, time.monotonic() + timeout_s
        while True:
            try:
                with self._lock:
                    if self._is_closed:
                        return sent
                    sent += os.write(self._controller, keys[sent:])
                deadline = time.monotonic() + timeout_s
            except BlockingIOError:
                pass
            except OSError:
                return sent
            if sent == len(keys) or time.monotonic() >= deadline:
                return sent
            time.sleep(_RETRY_S)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            os.close(self._controller)
