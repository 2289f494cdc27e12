"""The user's shells, for the terminal pane. They run outside the sandbox, unseen by the model."""

import base64
import codecs
import contextlib
import os
import pwd
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from pathlib import Path

from ullage_daemon.environment import Environment
from ullage_daemon.errors import RefusedError
from ullage_daemon.processes.dev_servers import DevServers
from ullage_daemon.processes.launch import launch_in
from ullage_daemon.processes.posix import PseudoTerminal, io_total, session_members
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

assert sys.platform != "win32"

# A session's leader gets its controlling terminal, which Ctrl+C and jobs need, by opening it.
_START = 'true <>"$0"; stty iutf8 2>/dev/null; exec "$@"'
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
    def __init__(
        self, request: OpenShell, folder: Path, env: Mapping[str, str], activity: TerminalActivity
    ) -> None:
        program = _login_shell(env)
        self.name = Path(program).name
        self.terminal = terminal = PseudoTerminal(request.rows, request.columns)
        kept = {name: value for name, value in env.items() if name not in _STALE_VARIABLES}
        # An app that macOS starts has no locale, and its terminals start login shells.
        locale, options = (
            ({"LANG": "en_US.UTF-8"}, ["-l"]) if sys.platform == "darwin" else ({}, [])
        )
        try:
            arguments = ["/bin/sh", "-c", _START, os.ttyname(terminal.device), program, *options]
            variables = {**locale, **kept, **_TERMINAL_ENV, "PWD": str(folder)}
            self._process = launch_in(folder, arguments, variables, terminal.device)
        except BaseException:
            terminal.close()
            raise
        finally:
            os.close(terminal.device)
        self._activity = activity
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._servers, self._addresses, self._addresses_due_s = DevServers(), tuple[str, ...](), 0.0
        self._job, self._pids, self._written_bytes = self._process.pid, [self._process.pid], 0
        self._sampled_ns, self._has_news = time.time_ns(), False
        self._sampling, self._reading = threading.Lock(), threading.Lock()
        self._closing = threading.Event()
        activity.samplers.add(self._sample)

    def read(self, cancelled: threading.Event) -> ShellOutput:
        with self._reading:
            while not (cancelled.is_set() or self._closing.is_set()):
                # What a shell left running may keep the terminal open after it has exited.
                has_exited = self._process.poll() is not None
                data = self._gather(0 if has_exited else _SAMPLE_S)
                if data == b"" or (data is None and has_exited):
                    break
                text, before = self._decoder.decode(data or b""), self._addresses
                self._follow(text)
                if text or self._addresses != before:
                    return ShellOutput(text, self._addresses)
        return ShellOutput("", exit_code=self.close())

    def write(self, keys: bytes) -> int:
        if b"\r" in keys or b"\n" in keys or self.terminal.foreground() != self._process.pid:
            self._activity.add(now_ns := time.time_ns(), now_ns + _AFTER_INPUT_NS)
            self._has_news = True
        return self.terminal.send(keys, _WRITE_S)

    def close(self) -> int:
        """Hang up, and return the shell's exit code. What `nohup` or tmux holds lives on."""
        self._closing.set()
        if self._process.poll() is None:
            for group in {self.terminal.foreground(), self._process.pid} - {0}:
                with contextlib.suppress(OSError):
                    os.killpg(group, signal.SIGHUP)
        with self._reading:
            self._sample()
            self._activity.samplers.discard(self._sample)
            self.terminal.close()
            try:
                status = self._process.wait(_HANG_UP_S)
            except subprocess.TimeoutExpired:
                self._process.kill()
                status = self._process.wait()
        return status if status >= 0 else 128 - status

    def _gather(self, timeout_s: float) -> bytes | None:
        data = self.terminal.read(_READ_BYTES, timeout_s)
        until_s = time.monotonic() + 10 * _GATHER_S
        while data and len(data) < _READ_BYTES and time.monotonic() < until_s:
            if not (more := self.terminal.read(_READ_BYTES - len(data), _GATHER_S)):
                break
            data += more
        return data

    def _follow(self, text: str) -> None:
        """Keep the activity and the addresses up to date. The app is always reading."""
        self._servers.read(text)
        self._has_news |= bool(text)
        if time.time_ns() - self._sampled_ns >= _SAMPLE_S * 1e9:
            self._sample()
            if self._job == self._process.pid and len(self._pids) <= 1:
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
            self._job = self.terminal.foreground()
            # Outside Linux a listing starts a program, and there are no counters to read.
            is_busy = self._has_news or self._job != before[0] or len(self._pids) > 1
            if is_busy and sys.platform == "linux":
                self._has_news, self._pids = False, session_members(self._process.pid)
            self._written_bytes = io_total(self._pids, "write_bytes")
            since_ns, self._sampled_ns = self._sampled_ns, time.time_ns()
            if (self._job, self._written_bytes) != before:
                self._activity.add(since_ns, self._sampled_ns)


def _login_shell(env: Mapping[str, str]) -> str:
    named = [env.get("SHELL", "")]
    with contextlib.suppress(KeyError):
        named.append(pwd.getpwuid(os.getuid()).pw_shell)
    return next((each for each in named if os.access(each, os.X_OK)), "/bin/sh")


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
            ResizeShell: lambda request, _: self._find(request.id).terminal.resize(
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
        shell = UserShell(request, self._workspace.root, env, self._activity)
        self._shells[request.id] = shell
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
