"""Runs a table's `key_command`, which prints a short-lived key."""

import asyncio
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from ullage.domain.errors import SetupError
from ullage.settings import logs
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
        status, printed, complaint = await _run(command)
    except TimeoutError:
        raise _failed(server, f"did not finish within {TIMEOUT_S} s") from None
    except (OSError, ValueError) as error:
        raise _failed(server, "could not be started", str(error)) from error
    if status:
        for word in printed.split():
            complaint = complaint.replace(word, "…") if len(word) >= 8 else complaint
        raise _failed(server, f"exited with status {status}", complaint)
    key = printed.strip().strip('"').removeprefix("Bearer ")
    if not re.fullmatch("[!-~]+", key):
        raise _failed(server, "printed more than a key" if key else "printed nothing")
    logs.withhold([key])
    return key


async def _run(command: str) -> tuple[int, str, str]:
    # It runs outside the sandbox, so it must not start in a project and find that one's programs.
    process = await asyncio.create_subprocess_shell(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=Path.home(),
        env=await asyncio.to_thread(user_environment),
        **_DETACHED,
    )
    assert process.stdout
    assert process.stderr
    try:
        async with asyncio.timeout(TIMEOUT_S):
            printed, complaint = await asyncio.gather(_read(process.stdout), _read(process.stderr))
            return await process.wait(), printed, complaint
    finally:
        if process.returncode is None:
            _kill_tree(process.pid)
            await process.wait()


async def _read(stream: asyncio.StreamReader) -> str:
    """Read to the end. Output that is too long for a key ends in a space and an ellipsis."""
    data = b""
    while chunk := await stream.read(_MAX_OUTPUT_BYTES):
        data = (data + chunk)[: _MAX_OUTPUT_BYTES + 1]
    return data.decode("utf-8-sig", errors="replace") + " …" * (len(data) > _MAX_OUTPUT_BYTES)


def _kill_tree(pid: int) -> None:
    with suppress(psutil.Error):
        shell = psutil.Process(pid)
        for process in [shell, *shell.children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()


def _failed(server: str, problem: str, complaint: str = "") -> SetupError:
    said = " ".join(logs.without_keys(complaint).split())[-_DETAIL_CHARS:]
    message = (
        f"The key_command for {server} {problem}. Run it in a terminal: it must print one key."
    )
    return SetupError("missing_key", f"{message} It said: {said}" if said else message)
