"""A server's process, with everything that it starts, which never outlives Ullage."""

import shutil
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TextIO, cast

import anyio
from anyio.abc import Process

from ullage.domain.errors import UllageError
from ullage.mcp.definition import ServerProgram

# To leave by itself once its input has closed.
_GRACE_S = 0.5

# The system closes this shell's input however Ullage ends, and it then ends the server's group.
_WATCHDOG = """read -r group; read -r _
for signal in 0 TERM 0 0 0 0 KILL; do kill -s $signal -- "-$group" || exit; /bin/sleep 0.2; done"""


@asynccontextmanager
async def running(program: ServerProgram) -> AsyncIterator[Process]:
    async with _contained(_located(program), program) as process:
        try:
            yield process
        finally:
            with anyio.move_on_after(_GRACE_S, shield=True), suppress(anyio.BrokenResourceError):
                assert process.stdin
                await process.stdin.aclose()
                await process.wait()


def _located(program: ServerProgram) -> list[str]:
    command, *arguments = program.arguments
    if not program.folder.is_dir():
        raise UllageError("mcp_failed", f"can't start in {program.folder}. Correct its cwd.")
    is_path = "/" in command or "\\" in command
    wanted = str(program.folder / command) if is_path else command
    if not (found := shutil.which(wanted, path=program.env.get("PATH"))):
        advice = "Put its arguments in args" if " " in command else "Install it"
        raise UllageError(
            "mcp_failed",
            f"can't start, because there is no program {command!r}. {advice}, or give its path.",
        )
    return [found, *arguments]


if sys.platform == "win32":
    from mcp.os.win32.utilities import close_process_job, create_windows_process

    @asynccontextmanager
    async def _contained(arguments: list[str], program: ServerProgram) -> AsyncIterator[Process]:
        """In a job object, which ends its members when it is closed."""
        errors = cast(TextIO, subprocess.PIPE)  # It goes to Popen as it is.
        process = await create_windows_process(
            arguments[0], arguments[1:], program.env, errors, program.folder
        )
        try:
            assert isinstance(process, Process), "both of our loops can run subprocesses"
            yield process
        finally:
            close_process_job(process)

else:

    @asynccontextmanager
    async def _contained(arguments: list[str], program: ServerProgram) -> AsyncIterator[Process]:
        quiet, process = subprocess.DEVNULL, None
        watch = ["/bin/sh", "-c", _WATCHDOG, "ullage-watchdog"]
        with anyio.CancelScope(shield=True):
            watchdog = await anyio.open_process(
                watch, stdout=quiet, stderr=quiet, env={}, start_new_session=True
            )
        assert watchdog.stdin
        try:
            with anyio.CancelScope(shield=True):
                process = await anyio.open_process(
                    arguments, env=program.env, cwd=program.folder, start_new_session=True
                )
                await watchdog.stdin.send(b"%d\n" % process.pid)
            assert process
            yield process
        finally:
            with anyio.CancelScope(shield=True):
                await watchdog.aclose()
            with anyio.move_on_after(_GRACE_S, shield=True):
                if process:
                    await process.aclose()
