"""The user's shells, for the terminal pane. They run outside the sandbox, unseen by the model."""

import base64
import codecs
import sys
import threading
import time

from ullage_daemon.environment import Environment
from ullage_daemon.errors import RefusedError
from ullage_daemon.processes.dev_servers import DevServers
from ullage_daemon.protocol.user_shell import (
    CloseShell,
    OpenShell,
    ReadShell,
    ResizeShell,
    ShellOutput,
    WriteShell,
)
from ullage_daemon.server import Handlers
from ullage_daemon.snapshots.terminal_activity import TerminalActivity
from ullage_daemon.workspace import Workspace

if sys.platform == "win32":
    from ullage_daemon.processes.windows_console import ConsoleShell as Shell
else:
    from ullage_daemon.processes.posix import io_total, session_members
    from ullage_daemon.processes.posix_terminal import TerminalShell as Shell

_TERMINAL_ENV = {"TERM": "xterm-256color", "COLORTERM": "truecolor", "TERM_PROGRAM": "Ullage"}
# These describe the terminal that Ullage itself was started from.
_STALE_VARIABLES = {
    "COLUMNS",
    "LINES",
    "TMUX",
    "TMUX_PANE",
    "STY",
    "TERM_PROGRAM_VERSION",
    "OLDPWD",
}
# This is all that the window may still have to draw after Ctrl+C.
_READ_BYTES = 16_384
# A flood arrives in small pieces, and waiting this long for the next saves a round trip.
_GATHER_S = 0.001
_SAMPLE_S, _ADDRESSES_S = 0.2, 1.0
_WRITE_S = 0.05
_HANG_UP_S = 0.5
# A short command, or a key in an editor, has done its work this long after it was typed.
_AFTER_INPUT_NS = 10**9


class UserShell:
    def __init__(self, shell: Shell, activity: TerminalActivity) -> None:
        self.shell = shell
        self._activity = activity
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._servers, self._addresses, self._addresses_due_s = DevServers(), tuple[str, ...](), 0.0
        self._job, self._pids, self._written_bytes = self.shell.pid, [self.shell.pid], 0
        self._sampled_ns, self._was_active, self._has_job = time.time_ns(), False, False
        self._sampling, self._reading = threading.Lock(), threading.Lock()
        self._closing = threading.Event()
        activity.samplers.add(self._sample)

    def read(self, cancelled: threading.Event) -> ShellOutput:
        with self._reading:
            while not (cancelled.is_set() or self._closing.is_set()):
                # What a shell left running may keep the terminal open after it has exited.
                has_exited = self.shell.has_exited()
                data = self._gather(0 if has_exited else _SAMPLE_S)
                if data == b"" or (data is None and has_exited):
                    break
                text, before = self._decoder.decode(data or b""), (self._addresses, self._has_job)
                self._follow(text)
                self._has_job = self._job not in (self.shell.pid, 0)
                if text or (self._addresses, self._has_job) != before:
                    return ShellOutput(text, self._addresses, has_job=self._has_job)
        return ShellOutput("", exit_code=self.close())

    def write(self, keys: bytes) -> int:
        if b"\r" in keys or b"\n" in keys or self.shell.foreground() != self.shell.pid:
            self._activity.add(now_ns := time.time_ns(), now_ns + _AFTER_INPUT_NS)
            self._was_active = True
        return self.shell.send(keys, _WRITE_S)

    def close(self) -> int:
        """Hang up, and return the shell's exit code. What `nohup` or tmux holds lives on."""
        self._closing.set()
        self.shell.hang_up()
        with self._reading:
            self._sample()
            self._activity.samplers.discard(self._sample)
            return self.shell.finish(_HANG_UP_S)

    def _gather(self, timeout_s: float) -> bytes | None:
        data = self.shell.read(_READ_BYTES, timeout_s)
        until_s = time.monotonic() + 10 * _GATHER_S
        while data and len(data) < _READ_BYTES and time.monotonic() < until_s:
            if not (more := self.shell.read(_READ_BYTES - len(data), _GATHER_S)):
                break
            data += more
        return data

    def _follow(self, text: str) -> None:
        """Keep the activity and the addresses up to date. The app is always reading."""
        self._servers.read(text)
        self._was_active |= bool(text)
        if time.time_ns() - self._sampled_ns >= _SAMPLE_S * 1e9:
            self._sample()
            if self._job == self.shell.pid and len(self._pids) <= 1:
                self._servers, self._addresses = DevServers(), ()
            elif time.monotonic() >= self._addresses_due_s:
                self._addresses_due_s = time.monotonic() + _ADDRESSES_S
                self._addresses = self._servers.addresses(lambda: self._pids)

    def _sample(self) -> None:
        """Note the time since the last sample if a job began, ended or wrote to a disk in it.

        A server or an editor that is merely open doesn't count, or no change made by one of the
        model's commands could be undone without a question for as long as it ran.
        """
        with self._sampling:
            before = self._job, self._written_bytes
            self._job = self.shell.foreground()
            # Outside Linux a listing starts a program, and there are no counters to read.
            is_busy = self._was_active or self._job != before[0] or len(self._pids) > 1
            if sys.platform == "linux":
                if is_busy:
                    self._was_active, self._pids = False, session_members(self.shell.pid)
                self._written_bytes = io_total(self._pids, "write_bytes")
            since_ns, self._sampled_ns = self._sampled_ns, time.time_ns()
            if (self._job, self._written_bytes) != before:
                self._activity.add(since_ns, self._sampled_ns)


class UserShells:
    def __init__(
        self, workspace: Workspace, environment: Environment, activity: TerminalActivity
    ) -> None:
        self._workspace, self._environment, self._activity = workspace, environment, activity
        self._shells: dict[str, UserShell] = {}

    def routes(self) -> Handlers:
        return {
            OpenShell: lambda request, _: self._open(request),
            ReadShell: lambda request, call: self._read(request.id, call.cancelled),
            WriteShell: lambda request, _: self._find(request.id).write(
                base64.b64decode(request.keys)
            ),
            ResizeShell: lambda request, _: self._find(request.id).shell.resize(
                request.rows, request.columns
            ),
            CloseShell: lambda request, _: self._close(request.id),
        }

    def close(self) -> None:
        for name in list(self._shells):
            self._close(name)

    def _open(self, request: OpenShell) -> str:
        self._workspace.require_root()
        env = self._environment.all_variables()
        kept = {name: value for name, value in env.items() if name not in _STALE_VARIABLES}
        shell = Shell(self._workspace, kept | _TERMINAL_ENV, request.rows, request.columns)
        self._shells[request.id] = UserShell(shell, self._activity)
        return shell.name

    def _read(self, name: str, cancelled: threading.Event) -> ShellOutput:
        output = self._find(name).read(cancelled)
        if output.exit_code is not None:
            self._shells.pop(name, None)
        return output

    def _close(self, name: str) -> None:
        if shell := self._shells.pop(name, None):
            shell.close()

    def _find(self, name: str) -> UserShell:
        if shell := self._shells.get(name):
            return shell
        raise RefusedError("The shell has ended.")
