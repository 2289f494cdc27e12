"""Runs a table's `key_command`, which prints a short-lived key."""

import asyncio
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import psutil

from ullage.domain.errors import SetupError
from ullage.settings import logs
from ullage.settings.blocking import on_own_thread
from ullage.settings.user_environment import user_environment

TIMEOUT_S = 60
_MAX_OUTPUT_BYTES = 32 * 2**10
_DETAIL_CHARS = 300
# The command gets no terminal: nobody would see a question that it asked there.
if sys.platform == "win32":
    _DETACHED: dict[str, Any] = {"creationflags": subprocess.CREATE_NO_WINDOW}
else:
    _DETACHED: dict[str, Any] = {"start_new_session": True}


async def run_key_command(command: str, server: str) -> str:
    """Run the command in the shell and return its key. No error quotes what it printed as one."""
    try:
        status, printed, stderr = await _run(command)
    except TimeoutError:
        raise _failed(server, f"did not finish within {TIMEOUT_S} s") from None
    except (OSError, ValueError) as error:
        raise _failed(server, "could not be started", str(error)) from error
    if status:
        for word in printed.split():
            stderr = stderr.replace(word, "…") if len(word) >= 8 else stderr
        raise _failed(server, f"exited with status {status}", stderr)
    key = printed.strip().strip('"').removeprefix("Bearer ")
    if not re.fullmatch("[!-~]+", key):
        raise _failed(server, "printed more than a key" if key else "printed nothing")
    logs.withhold([key])
    return key


async def _run(command: str) -> tuple[int, str, str]:
    process = _start(command, await asyncio.to_thread(user_environment))
    try:
        async with asyncio.timeout(TIMEOUT_S):
            return await asyncio.gather(
                on_own_thread(process.wait),
                on_own_thread(lambda: _read(process.stdout)),
                on_own_thread(lambda: _read(process.stderr)),
            )
    except BaseException:
        _kill_tree(process.pid)
        raise


def _start(command: str, environ: dict[str, str]) -> subprocess.Popen[bytes]:
    """Start the command in one step: a cancellation inside asyncio's start leaves its children."""
    return subprocess.Popen(
        command,
        shell=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # It runs outside the sandbox, so it must not find a project's programs by its folder.
        cwd=Path.home(),
        env=environ,
        **_DETACHED,
    )


def _read(pipe: IO[bytes] | None) -> str:
    """Read to the end. Output that is too long for a key ends in a space and an ellipsis."""
    assert pipe
    with pipe:
        data = pipe.read(_MAX_OUTPUT_BYTES + 1)
        while pipe.read(_MAX_OUTPUT_BYTES):
            pass
    return data.decode("utf-8-sig", errors="replace") + " …" * (len(data) > _MAX_OUTPUT_BYTES)


def _kill_tree(pid: int) -> None:
    with suppress(OSError, psutil.Error):
        if sys.platform == "win32":
            for process in [*psutil.Process(pid).children(recursive=True), psutil.Process(pid)]:
                process.kill()
        else:
            os.killpg(pid, signal.SIGKILL)


def _failed(server: str, problem: str, stderr: str = "") -> SetupError:
    said = " ".join(logs.without_keys(stderr).split())[-_DETAIL_CHARS:]
    message = (
        f"The key_command for {server} {problem}. Run it in a terminal: it must print one key."
    )
    return SetupError("missing_key", f"{message} It said: {said}" if said else message)
