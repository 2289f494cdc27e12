"""Runs the user's shell on Linux or macOS, in a pseudo-terminal."""

import contextlib
import os
import pwd
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from ullage_daemon.processes.launch import launch_in, shell_exit_code
from ullage_daemon.processes.posix import PseudoTerminal
from ullage_daemon.workspace import Workspace

assert sys.platform != "win32"

# A session's leader gets its controlling terminal, which Ctrl+C and jobs need, by opening it.
_START = 'true <>"$0"; stty iutf8 2>/dev/null; exec "$@"'


class TerminalShell(PseudoTerminal):
    """A terminal with the user's shell in it."""

    def __init__(
        self, workspace: Workspace, env: Mapping[str, str], rows: int, columns: int
    ) -> None:
        super().__init__(rows, columns)
        program = _login_shell(env)
        self.name = Path(program).name
        # An app that macOS starts has no locale, and its terminals start login shells.
        locale, options = (
            ({"LANG": "en_US.UTF-8"}, ["-l"]) if sys.platform == "darwin" else ({}, [])
        )
        try:
            arguments = ["/bin/sh", "-c", _START, os.ttyname(self.device), program, *options]
            variables = {**locale, **env, "PWD": str(workspace.root)}
            self._process = launch_in(workspace.root, arguments, variables, self.device)
        except BaseException:
            self.close()
            raise
        finally:
            os.close(self.device)
        self.pid = self._process.pid

    def has_exited(self) -> bool:
        return self._process.poll() is not None

    def hang_up(self) -> None:
        if not self.has_exited():
            for group in {self.foreground(), self.pid} - {0}:
                with contextlib.suppress(OSError):
                    os.killpg(group, signal.SIGHUP)

    def finish(self, timeout_s: float) -> int:
        """Return the shell's exit code, after ending it if it outlasts the wait."""
        self.close()
        try:
            status = self._process.wait(timeout_s)
        except subprocess.TimeoutExpired:
            self._process.kill()
            status = self._process.wait()
        return shell_exit_code(status)


def _login_shell(env: Mapping[str, str]) -> str:
    named = [env.get("SHELL", "")]
    with contextlib.suppress(KeyError):
        named.append(pwd.getpwuid(os.getuid()).pw_shell)
    return next((each for each in named if os.access(each, os.X_OK)), "/bin/sh")
