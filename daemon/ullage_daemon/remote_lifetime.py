"""Ends a daemon whose app is gone though its input is still open, as when an ssh link is silent.

Either the daemon notices the silence, or the app connects again and the new daemon ends the old.
"""

import contextlib
import fcntl
import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

from ullage_daemon.errors import RefusedError
from ullage_daemon.protocol.session import HEARTBEATS_PER_LIMIT
from ullage_daemon.server import Server

assert sys.platform != "win32"

_PID_FILE = "daemon.pid"
# An orderly end takes a few seconds, and can hang on a write to a link that is full.
_ORDERLY_END_S = 5
# After a daemon is killed, its watchdog needs up to five seconds to end the commands.
_PREDECESSOR_S = 15


def end_after_silence(server: Server, limit_s: float) -> None:
    def watch() -> None:
        while (left_s := server.last_received_s + limit_s - time.monotonic()) > 0:
            time.sleep(left_s)
        _end(os.getpid(), lambda: False)

    def beat() -> None:
        while True:
            time.sleep(limit_s / HEARTBEATS_PER_LIMIT)
            server.send_heartbeat()

    # Watching and sending heartbeats need a thread each, since a write to a silent link can block.
    for job in (watch, beat):
        threading.Thread(target=job, daemon=True).start()


def take_over(scratch_dir: Path, prefix: str) -> None:
    """End the earlier daemons whose scratch folders have this prefix, and stand in their place."""
    for folder in Path(tempfile.gettempdir()).glob(f"{prefix}*"):
        with contextlib.suppress(FileNotFoundError):
            if folder.name != scratch_dir.name and folder.lstat().st_uid == os.getuid():
                _end_predecessor(folder)
    # The lock lasts as long as this process, and so shows that the number is still its own.
    descriptor = os.open(scratch_dir / _PID_FILE, os.O_WRONLY | os.O_CREAT, 0o600)
    os.write(descriptor, b"%d" % os.getpid())
    fcntl.flock(descriptor, fcntl.LOCK_EX)


def _end_predecessor(folder: Path) -> None:
    with (folder / _PID_FILE).open() as file:

        def is_gone() -> bool:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            return True

        if not is_gone():
            _end(int(file.read()), is_gone)
    # The daemon or its watchdog removes the folder once the last command has ended.
    if not _wait(lambda: not (folder / _PID_FILE).exists(), _PREDECESSOR_S):
        (folder / _PID_FILE).unlink()
        raise RefusedError(
            "The commands from before the connection was lost could not be ended. "
            "Check whether they are still running before you repeat them."
        )


def _end(pid: int, is_gone: Callable[[], bool]) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGTERM)
        if not _wait(is_gone, _ORDERLY_END_S):
            os.kill(pid, signal.SIGKILL)


def _wait(condition: Callable[[], bool], timeout_s: float) -> bool:
    deadline = time.monotonic() + timeout_s
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()
