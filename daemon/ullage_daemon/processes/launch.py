"""Starts a process away from the user's terminal, with one stream of output."""

import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO

from ullage_daemon.protocol.records import record

Launch = Callable[[list[str], dict[str, str], int | None], "subprocess.Popen[bytes]"]
"""Starts a process, given `launch_in`'s arguments after the folder. The sandbox has its own."""

_CREATE_SUSPENDED = 0x4


@record(kw_only=True)
class Invocation:
    """A command, and how to start its shell."""

    command: str
    folder: str
    """Where the command runs, by the name that the command knows it under."""
    env: dict[str, str]
    launch: Launch
    interactive: bool = False

    def shell_env(self) -> dict[str, str]:
        """The command and its folder travel in variables, where they need no quoting, and where
        the command's own `pkill -f` doesn't match its shell.
        """
        return {**self.env, "ULLAGE_COMMAND": self.command, "ULLAGE_FOLDER": self.folder}


def launch_in(
    folder: Path,
    arguments: list[str],
    env: dict[str, str],
    terminal: int | None = None,
    inherited: Sequence[int] = (),
    *,
    files: tuple[IO[bytes], IO[bytes]] | None = None,
) -> "subprocess.Popen[bytes]":
    """Start a process. Without a `terminal` descriptor, it has no input and prints to a pipe.

    With `files` for its input and its output, only its errors go to that pipe.
    """
    stdin, stdout = files or (subprocess.DEVNULL, subprocess.PIPE)
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | _CREATE_SUSPENDED
    return subprocess.Popen(
        arguments,
        cwd=folder,
        env=env,
        bufsize=0,
        stdin=stdin if terminal is None else terminal,
        stdout=stdout if terminal is None else terminal,
        stderr=subprocess.PIPE if files else subprocess.STDOUT,
        pass_fds=inherited,
        start_new_session=True,
        creationflags=flags,
    )


def python_call(module: str, function: str) -> list[str]:
    """The arguments that run one of the daemon's functions in a process of its own."""
    if getattr(sys, "frozen", False):  # In a bundle, the daemon's executable is all there is.
        return [sys.executable, f"ullage_daemon.{module}:{function}"]
    code = (
        "import sys; sys.path.append(sys.argv.pop(1)); "
        f"from ullage_daemon.{module} import {function}; {function}()"
    )
    return [sys.executable, "-I", "-S", "-c", code, str(Path(__file__).parents[2])]


def shell_exit_code(returncode: int) -> int:
    """The exit code as a shell reports it: 128 plus the signal's number, if one ended it."""
    return returncode if returncode >= 0 else 128 - returncode
