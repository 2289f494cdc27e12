"""The stdio transport, and a server's process tree, which never outlives Ullage.

The SDK's own transport buffers a line of any length, and leaves orphans if Ullage dies.
"""

import shutil
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, TextIO, cast

import anyio
from anyio.abc import Process
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from ullage.domain.errors import UllageError
from ullage.mcp.definition import ServerProgram
from ullage.mcp.limits import MESSAGE_MAX_BYTES
from ullage.mcp.sdk.lenient_json import readable
from ullage.mcp.sdk.transport_status import TransportStatus

_STDERR_TAIL_BYTES = 2_000
_STDERR_WAIT_S = 1
_PIPE_ERRORS = (anyio.BrokenResourceError, anyio.ClosedResourceError, OSError)

# A server gets this long to exit by itself once its input has closed.
_GRACE_S = 0.5

# The system closes this shell's input however Ullage ends, and it then ends the server's group.
_WATCHDOG = """read -r group; read -r _
for signal in 0 TERM 0 0 0 0 KILL; do kill -s $signal -- "-$group" || exit; /bin/sleep 0.2; done"""


@asynccontextmanager
async def stdio_transport(program: ServerProgram, status: TransportStatus) -> AsyncIterator[Any]:
    arriving, incoming = anyio.create_memory_object_stream[SessionMessage]()
    outgoing, leaving = anyio.create_memory_object_stream[SessionMessage]()
    with arriving, incoming, outgoing, leaving:
        async with running(program) as process, anyio.create_task_group() as tasks:
            pipes = _Pipes(process, status)
            tasks.start_soon(pipes.read_messages, arriving)
            tasks.start_soon(pipes.write_messages, leaving)
            tasks.start_soon(pipes.read_stderr)
            try:
                yield incoming, outgoing
            finally:
                tasks.cancel_scope.cancel()


class _Pipes:
    def __init__(self, process: Process, status: TransportStatus) -> None:
        self._process = process
        self._status = status
        self._stderr_tail = b""
        self._stderr_closed = anyio.Event()

    async def write_messages(self, leaving: MemoryObjectReceiveStream[SessionMessage]) -> None:
        assert self._process.stdin
        async for each in leaving:
            line = each.message.model_dump_json(by_alias=True, exclude_unset=True)
            with suppress(*_PIPE_ERRORS):  # `read_messages` will say why.
                await self._process.stdin.send(f"{line}\n".encode())

    async def read_messages(self, arriving: MemoryObjectSendStream[SessionMessage]) -> None:
        assert self._process.stdout
        line = bytearray()
        with suppress(*_PIPE_ERRORS):
            async for chunk in self._process.stdout:
                *ends, rest = chunk.split(b"\n")
                for end in ends:
                    if message := self._parse(line + end):
                        await arriving.send(message)
                    line.clear()
                line += rest
                if len(line) > MESSAGE_MAX_BYTES:
                    self._status.end_for_size()
                    return
        with anyio.move_on_after(_STDERR_WAIT_S):
            await self._stderr_closed.wait()
            await self._process.wait()
        status = self._process.returncode
        self._status.end(
            "closed its output." if status is None else f"stopped with exit status {status}.",
            self._stderr_tail.decode(errors="replace").strip(),
        )

    async def read_stderr(self) -> None:
        assert self._process.stderr
        with suppress(*_PIPE_ERRORS):
            async for chunk in self._process.stderr:
                self._stderr_tail = (self._stderr_tail + chunk)[-_STDERR_TAIL_BYTES:]
        self._stderr_closed.set()

    def _parse(self, line: bytearray) -> SessionMessage | None:
        # A message may follow noise that had no line end of its own.
        if b'"jsonrpc"' in line:
            message = readable(bytes(line[line.find(b"{") :]))
            with suppress(ValueError):
                return SessionMessage(jsonrpc_message_adapter.validate_json(message, by_name=False))
        if line.strip():
            self._status.warn("prints text that is not MCP on its output, which is ignored.")
        return None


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
        """Start the process in a job object, which ends its members when it is closed."""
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
