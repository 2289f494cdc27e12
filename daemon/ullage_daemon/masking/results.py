"""Masks the answer to each tool's request, with what the request tells of where it came from."""

import dataclasses
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from ullage_daemon import cuts, limits
from ullage_daemon.errors import RefusedError
from ullage_daemon.masking.project import ProjectSecrets
from ullage_daemon.protocol.secrets import as_bytes
from ullage_daemon.protocol.tools import (
    ChangeRequest,
    PathRequest,
    ReadTerminal,
    Reprint,
    Terminal,
    ToolOutput,
    ToolRequest,
)
from ullage_daemon.workspace import Workspace

# Far more than can be running, or have their output kept, at one time.
_COMMANDS_KEPT = 256
_COMMAND_CHARS = 10_000


class ResultMasker:
    def __init__(self, workspace: Workspace, secrets: ProjectSecrets) -> None:
        self._workspace = workspace
        self._secrets = secrets
        self._lock = threading.Lock()
        self._commands: dict[int, str] = {}
        """The text of each command, with what has been typed into it."""

    def answer(self, request: ToolRequest, run: Callable[[ToolRequest], ToolOutput]) -> ToolOutput:
        """Carry out a request with `run`, which must also take a `Reprint`."""
        if not isinstance(request, Terminal):  # A command does this itself, after its snapshot.
            self._secrets.refresh()
        output = run(request)
        if isinstance(request, Terminal) or output.command_id is not None:
            self._secrets.refresh(for_command=True)
        if isinstance(request, ChangeRequest) and not output.is_error:
            self._secrets.note_written("\n".join(_strings(dataclasses.astuple(request))))
        command = self._command_text(request, output)
        masker = self._secrets.masker(file=self._file(request), command=command)
        masked = masker.output(output)
        number, is_read = output.command_id, not isinstance(request, ChangeRequest)
        most = limits.READ_MAX_BYTES if number is None else limits.TERMINAL_MAX_BYTES
        cap = cuts.cap(request.max_bytes, most)
        # The mask is longer than a short password, so a full result may have to be made again.
        while is_read and masked.text != output.text and _size(masked) > cap:
            smaller = _size(output) * cap // _size(masked) - 1
            if smaller < limits.RESULT_MIN_BYTES:
                break
            again = request if number is None else Reprint(id=number)
            output, size = run(dataclasses.replace(again, max_bytes=smaller)), _size(output)
            masked = masker.output(output)
            if _size(output) >= size:
                break
        return masked

    def _file(self, request: ToolRequest) -> Path | None:
        with suppress(RefusedError, OSError, ValueError):  # The tool has already said so.
            if isinstance(request, PathRequest):
                return self._workspace.resolve(request.path)
        return None

    def _command_text(self, request: ToolRequest, output: ToolOutput) -> str:
        if (number := output.command_id) is None:
            return ""
        with self._lock:
            text = self._commands.pop(number, "")
            if isinstance(request, Terminal):
                text = request.command
            elif isinstance(request, ReadTerminal) and request.input:
                text = f"{text}\n{request.input}"[-_COMMAND_CHARS:]
            self._commands[number] = text
            if len(self._commands) > _COMMANDS_KEPT:
                del self._commands[next(iter(self._commands))]
        return text


def _size(output: ToolOutput) -> int:
    return len(as_bytes(output.text))


def _strings(values: tuple[object, ...]) -> Iterator[str]:
    for value in values:
        if isinstance(value, tuple):
            yield from _strings(value)
        elif isinstance(value, str):
            yield value
