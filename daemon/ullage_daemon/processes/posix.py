"""Starts a shell on Linux or macOS, and finds every process that descends from it.

Process groups and sessions can be left, and servers overwrite their environment. So on Linux a
command marks itself with a random value in RLIMIT_LOCKS, a limit that the kernel has not enforced
since 2.4 but that every descendant inherits. Elsewhere the mark is the shell's session.
"""

import contextlib
import os
import re
import resource
import select
import shlex
import signal
import subprocess
import sys
import termios
import threading
import time
import tty
from collections.abc import Callable, Sequence
from fcntl import ioctl
from pathlib import Path
from struct import pack

from ullage_daemon.errors import RefusedError
from ullage_daemon.processes.launch import Invocation
from ullage_daemon.processes.screen import COLUMNS, ROWS

assert sys.platform != "win32"

_RLIMIT_LOCKS = 10
_GRACE_S, _REAPING_S = 1.0, 0.1
_SCRIPT = (
    'cd -- "$ULLAGE_FOLDER" || exit; ullage_command=$ULLAGE_COMMAND; '
    'unset ULLAGE_COMMAND ULLAGE_FOLDER OLDPWD; eval "$ullage_command"'
)
# When memory runs out, Linux kills a command's process before the user's editor or Ullage.
_FIRST_TO_BE_KILLED = "echo 1000 >/proc/self/oom_score_adj"
# Ctrl+C and /dev/tty need a controlling terminal, which a session's leader gets by opening one.
# In the Linux sandbox the shell is no leader, so it starts a session. That also keeps Ctrl+C from
# the programs that hold the sandbox up.
_TAKE_TERMINAL = (
    '{{ ullage_tty=$(tty) && true <>"$ullage_tty"; true </dev/tty; }} 2>/dev/null '
    "|| exec setsid -cw {again}; {script}"
)

# While the kernel collects a line for a program, it drops without a word what goes past this.
_LINE_MAX_BYTES = 4095 if sys.platform == "linux" else 1023
_RETRY_S = 0.005


def find_shell(find_program: Callable[[str], str | None]) -> str:
    """Choose bash over the user's shell: models write bash, and rules are parsed as bash."""
    return find_program("bash") or "/bin/sh"


class PosixProcessTree:
    """A shell and everything that it starts."""

    def __init__(self, shell: str, invocation: Invocation, announce: Callable[[int], None]) -> None:
        """Start the shell, and announce its mark at once, since the daemon may die at any time."""
        name, script, tag = Path(shell).name, _SCRIPT, 0
        if invocation.interactive:
            again = shlex.join([shell, "-c", script, name])
            script = _TAKE_TERMINAL.format(again=again, script=script)
        if sys.platform == "linux":
            announce(tag := 2**56 + int.from_bytes(os.urandom(7), "big"))
            mark = f"ulimit -Sx {tag} || ulimit -Sw {tag}"
            script = f"{{ {mark}; {_FIRST_TO_BE_KILLED}; }} 2>/dev/null; {script}"
        arguments, env = [shell, "-c", script, name], invocation.shell_env()
        self.terminal = PseudoTerminal() if invocation.interactive else None
        device = self.terminal.device if self.terminal else None
        try:
            self.process = invocation.launch(arguments, env, device)
        except BaseException:
            if self.terminal:
                self.terminal.close()
            raise
        finally:
            if device is not None:
                os.close(device)
        self.mark = tag or self.process.pid
        announce(self.mark)

    def pids(self) -> list[int]:
        return _members([self.mark])

    def is_alive(self) -> bool:
        return bool(self.pids())

    def written_bytes(self) -> int | None:
        """All that its processes have written anywhere. None where that is unknown."""
        return io_total(self.pids(), "wchar") if sys.platform == "linux" else None

    def end(self, *, at_once: bool = False) -> None:
        if at_once:
            _signal(_members([self.mark]), signal.SIGKILL)
        end_marked([self.mark])
        try:
            # The sandbox's launcher must outlive its child, or else the child is left unreaped.
            self.process.wait(_REAPING_S)
        except subprocess.TimeoutExpired:
            # It had not got as far as marking itself.
            with contextlib.suppress(OSError):
                os.killpg(self.process.pid, signal.SIGKILL)

    def close(self) -> None:
        """Nothing is held here, unlike on Windows."""


def io_total(pids: Sequence[int], counter: str) -> int:
    """Add up one of the counters that Linux keeps of a process's input and output."""
    total = 0
    for pid in pids:
        with contextlib.suppress(OSError, ValueError):
            words = Path(f"/proc/{pid}/io").read_text().split()
            total += int(words[words.index(f"{counter}:") + 1])
    return total


def session_members(leader: int) -> list[int]:
    """The processes of a session, on Linux."""
    members = []
    for pid in _all_pids():
        with contextlib.suppress(OSError):
            if os.getsid(pid) == leader:
                members.append(pid)
    return members


def _all_pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]  # noqa: PTH208


def end_marked(marks: Sequence[int]) -> None:
    """End the marked processes: by SIGTERM, so that they can remove locks, then by SIGKILL."""
    _signal(_members(marks), signal.SIGTERM)
    insist_at = time.monotonic() + _GRACE_S
    while (members := _members(marks)) and time.monotonic() < insist_at + _GRACE_S:
        if time.monotonic() > insist_at:
            _signal(members, signal.SIGKILL)
        time.sleep(0.01)


def _signal(pids: list[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(OSError):
            os.kill(pid, number)


if sys.platform == "linux":

    def _members(marks: Sequence[int]) -> list[int]:
        return [pid for pid in _all_pids() if _is_member(pid, marks)]

    def _is_member(pid: int, marks: Sequence[int]) -> bool:
        try:
            if resource.prlimit(pid, _RLIMIT_LOCKS)[0] not in marks:
                return False
            state = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2]
        except OSError:
            return False
        return not state.startswith(b"Z")

else:

    def _members(marks: Sequence[int]) -> list[int]:
        listing = subprocess.run(
            ["/bin/ps", "-axo", "pid=,ppid=,stat="], capture_output=True, text=True, check=False
        )
        rows = [line.split() for line in listing.stdout.splitlines()]
        parents = {int(pid): int(parent) for pid, parent, state in rows if state[0] != "Z"}
        members = set()
        for pid in parents:
            with contextlib.suppress(OSError):
                if os.getsid(pid) in marks:
                    members.add(pid)
        while more := {pid for pid, parent in parents.items() if parent in members} - members:
            members |= more
        return list(members)


class PseudoTerminal:
    """A command's or a shell's own terminal, to type into. It leads to no other terminal."""

    def __init__(self, rows: int = ROWS, columns: int = COLUMNS) -> None:
        self._controller, self.device = os.openpty()
        """`device` is the command's end. Close it here once the command has it."""
        os.set_blocking(self._controller, False)
        self._lock = threading.Lock()
        self._is_closed = False
        self.resize(rows, columns)

    def resize(self, rows: int, columns: int) -> None:
        with self._lock:
            if not self._is_closed:
                ioctl(self._controller, termios.TIOCSWINSZ, pack("HHHH", rows, columns, 0, 0))

    def foreground(self) -> int:
        """The process group that gets the keys, or 0 if there is none."""
        with self._lock, contextlib.suppress(OSError):
            return 0 if self._is_closed else max(os.tcgetpgrp(self._controller), 0)
        return 0

    def read(self, max_bytes: int, timeout_s: float | None = None) -> bytes | None:
        """Wait for output. It is empty once no process has the terminal open, and None if late."""
        while True:
            if not select.select([self._controller], [], [], timeout_s)[0]:
                return None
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
            if not self._is_closed:
                self._is_closed = True
                os.close(self._controller)
