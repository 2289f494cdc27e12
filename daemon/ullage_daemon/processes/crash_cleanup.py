"""Clears up after a daemon that was killed, and so could not do it itself."""

import contextlib
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path

from ullage_daemon.atomic import remove_noted
from ullage_daemon.processes.launch import python_call

# A sleeping shell costs a fraction of a second Python, which starts only if there is work.
_WAIT = 'while read -r line; do marks=$line; done; [ "$marks" = done ] || exec "$@" $marks'
# A shell that was only just started has yet to mark itself.
_MARKING_S = 0.5


class Watchdog:
    """A process that holds the list of running commands, and acts when its input closes."""

    def __init__(self, scratch_dir: Path) -> None:
        self._process = None
        if sys.platform != "win32":  # There, job objects do this.
            sweep = [*python_call("processes.crash_cleanup", "sweep"), str(scratch_dir)]
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _WAIT, "ullage-watchdog", *sweep],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def watch(self, marks: Iterable[int]) -> None:
        self._tell(" ".join(map(str, marks)))

    def dismiss(self) -> None:
        self._tell("done")
        if self._process:
            self._process.communicate()

    def _tell(self, line: str) -> None:
        if self._process and self._process.stdin and not self._process.stdin.closed:
            with contextlib.suppress(OSError):
                self._process.stdin.write(f"{line}\n".encode())


def sweep() -> None:
    scratch_dir, *marks = sys.argv[1:]
    remove_noted(Path(scratch_dir))
    if sys.platform != "win32":
        from ullage_daemon.processes.posix import end_marked

        for wait_s in (0, _MARKING_S):
            time.sleep(wait_s)
            end_marked([int(mark) for mark in marks])
    shutil.rmtree(scratch_dir, ignore_errors=True)
