"""The stdio transport. The SDK's own holds a line of any length, and leaves orphans if we die."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from anyio.abc import Process
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from ullage.mcp.definition import ServerProgram
from ullage.mcp.limits import MESSAGE_MAX_BYTES
from ullage.mcp.sdk.process import running
from ullage.mcp.sdk.transport_status import TransportStatus

_LAST_WORDS_BYTES = 2_000
_LAST_WORDS_WAIT_S = 1
_GONE = (anyio.BrokenResourceError, anyio.ClosedResourceError, OSError)


@asynccontextmanager
async def stdio_transport(program: ServerProgram, wire: TransportStatus) -> AsyncIterator[Any]:
    arriving, incoming = anyio.create_memory_object_stream[SessionMessage]()
    outgoing, leaving = anyio.create_memory_object_stream[SessionMessage]()
    with arriving, incoming, outgoing, leaving:
        async with running(program) as process, anyio.create_task_group() as tasks:
            pipes = _Pipes(process, wire)
            tasks.start_soon(pipes.listen, arriving)
            tasks.start_soon(pipes.speak, leaving)
            tasks.start_soon(pipes.keep_last_words)
            try:
                yield incoming, outgoing
            finally:
                tasks.cancel_scope.cancel()


class _Pipes:
    def __init__(self, process: Process, wire: TransportStatus) -> None:
        self._process = process
        self._wire = wire
        self._last_words = b""
        self._said_all = anyio.Event()

    async def speak(self, leaving: MemoryObjectReceiveStream[SessionMessage]) -> None:
        assert self._process.stdin
        async for each in leaving:
            line = each.message.model_dump_json(by_alias=True, exclude_unset=True)
            with suppress(*_GONE):  # `listen` will say why.
                await self._process.stdin.send(f"{line}\n".encode())

    async def listen(self, arriving: MemoryObjectSendStream[SessionMessage]) -> None:
        assert self._process.stdout
        line = bytearray()
        with suppress(*_GONE):
            async for chunk in self._process.stdout:
                *ends, rest = chunk.split(b"\n")
                for end in ends:
                    if message := self._parse(line + end):
                        await arriving.send(message)
                    line.clear()
                line += rest
                if len(line) > MESSAGE_MAX_BYTES:
                    self._wire.end_for_size()
                    return
        with anyio.move_on_after(_LAST_WORDS_WAIT_S):
            await self._said_all.wait()
            await self._process.wait()
        status = self._process.returncode
        self._wire.end(
            "closed its output." if status is None else f"stopped with exit status {status}.",
            self._last_words.decode(errors="replace").strip(),
        )

    async def keep_last_words(self) -> None:
        assert self._process.stderr
        with suppress(*_GONE):
            async for chunk in self._process.stderr:
                self._last_words = (self._last_words + chunk)[-_LAST_WORDS_BYTES:]
        self._said_all.set()

    def _parse(self, line: bytearray) -> SessionMessage | None:
        # A message may follow noise that had no line end of its own.
        if b'"jsonrpc"' in line:
            start = line.find(b"{")
            with suppress(ValueError):
                text = line[start:].decode(errors="replace")
                return SessionMessage(jsonrpc_message_adapter.validate_json(text, by_name=False))
        if line.strip():
            self._wire.remark("prints text that is not MCP on its output, which is ignored.")
        return None
