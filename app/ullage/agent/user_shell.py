"""The user's own shell in a project. Nothing of it reaches the event log or the model."""

import asyncio
import base64
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress

from ullage.agent.project import Project
from ullage.domain.errors import UllageError
from ullage_daemon.protocol.user_shell import (
    CloseShell,
    OpenShell,
    ReadShell,
    ResizeShell,
    ShellOutput,
    WriteShell,
)

_INTERRUPT = b"\x03"
_WRITE_BYTES = 16_384
_CLOSE_S = 1


class ShellSession:
    """Runs one shell at a time. Keys may be typed, and the size changed, while it starts."""

    def __init__(self, project: Project, rows: int, columns: int) -> None:
        self.name = ""
        """The shell's name, such as zsh, once it has started."""
        self._project, self._call = project, project.executor.call
        self._id = ""
        self._size = rows, columns
        self._unsent = bytearray()
        self._has_work = asyncio.Event()

    def write(self, keys: bytes) -> None:
        if keys == _INTERRUPT and len(self._unsent) > _WRITE_BYTES:
            self._unsent = bytearray()  # Ctrl+C does not wait behind a long paste.
        self._unsent += keys
        self._has_work.set()

    def resize(self, rows: int, columns: int) -> None:
        self._size = rows, columns
        self._has_work.set()

    async def run(self, show: Callable[[ShellOutput], Awaitable[None]]) -> int:
        """Run the shell, and return its exit code. Cancelling this hangs up on it."""
        self._id = secrets.token_hex(8)
        with self._project.kept_running():
            await self._project.connect()
            sending = None
            try:
                size = self._size
                self.name = await self._call(OpenShell(self._id, *size))
                sending = asyncio.create_task(self._send(size))
                while (output := await self._call(ReadShell(self._id))).exit_code is None:
                    await show(output)
                return output.exit_code
            except asyncio.CancelledError:
                if self._project.executor.is_running:
                    with suppress(UllageError, TimeoutError):
                        await asyncio.wait_for(self._call(CloseShell(self._id)), _CLOSE_S)
                raise
            finally:
                self._unsent = bytearray()
                if sending:
                    sending.cancel()

    async def _send(self, size: tuple[int, int]) -> None:
        """Send one request at a time, because the daemon runs requests in no fixed order."""
        with suppress(UllageError):  # The read reports that the shell has gone.
            while await self._has_work.wait():
                if size != self._size:
                    size = self._size
                    await self._call(ResizeShell(self._id, *size))
                elif unsent := self._unsent:
                    keys = base64.b64encode(unsent[:_WRITE_BYTES]).decode()
                    del unsent[: await self._call(WriteShell(self._id, keys))]
                else:
                    self._has_work.clear()
