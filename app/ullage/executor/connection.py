"""One running daemon: its process, its unanswered requests and its background commands."""

import asyncio
import contextlib
import itertools
import json
from collections.abc import Callable
from typing import Any, Self, get_args

from ullage.domain.errors import UllageError
from ullage.executor.launch import DaemonLaunch
from ullage.executor.process import start_process
from ullage_daemon import limits
from ullage_daemon.protocol import session, wire
from ullage_daemon.protocol.base import Request
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.sandbox import SandboxQuestion
from ullage_daemon.protocol.tools import BackgroundCommand, CommandExit, CommandState, ToolOutput

_STDERR_TAIL_BYTES = 2000
# The daemon gives its commands a second or two to end; past this, it is stuck.
_EXIT_S = 6

_STATES = get_args(CommandState)


class BackgroundCommands:
    """Tracks background commands, and tells the conversation that owns each of its exit once."""

    def __init__(self, on_change: Callable[[tuple[BackgroundCommand, ...]], None]) -> None:
        self._on_change = on_change
        self._listed: tuple[BackgroundCommand, ...] = ()
        self._unfinished: dict[int, BackgroundCommand] = {}
        self._exits: dict[int, CommandExit] = {}
        self._reported: dict[str, dict[int, CommandState]] = {}
        """For each owner, the latest state that it was given of each of its commands."""

    def find(self, number: int) -> BackgroundCommand | None:
        return self._unfinished.get(number)

    def note_start(self, owner: str, result: ToolOutput) -> None:
        if result.command_id is not None and result.command_state in ("running", "exited"):
            self._reported.setdefault(owner, {})[result.command_id] = result.command_state

    def started_by(self, owner: str) -> list[int]:
        return [number for number in self._reported.get(owner, {}) if number in self._unfinished]

    def note_read(self, owner: str, result: ToolOutput) -> None:
        reported = self._reported.get(owner, {})
        if result.command_state and result.command_id in reported:
            reported[result.command_id] = result.command_state

    def take_exits(self, owner: str) -> list[str]:
        """The exits that are news to the owner, in words for its model."""
        news, reported = [], self._reported.get(owner, {})
        for number in [number for number in reported if number in self._exits]:
            report = self._exits.pop(number)
            if _STATES.index(report.state) > _STATES.index(reported[number]):
                news.append(report.text)
                reported[number] = report.state
            if report.state == "finished":
                del reported[number]
        return news

    def set_listed(self, commands: tuple[BackgroundCommand, ...]) -> None:
        self._listed = commands
        self._unfinished |= {command.id: command for command in commands}
        self._on_change(commands)

    def add_exit(self, report: CommandExit) -> None:
        self._exits[report.id] = report
        if report.state == "finished":
            self._unfinished.pop(report.id, None)

    def lose_all(self, reason: str) -> None:
        """The daemon is out of reach for good. `reason` says what has become of its commands."""
        for number in list(self._unfinished):
            text = f"Background command id={number} is lost, with its output. {reason}"
            self.add_exit(CommandExit(number, "finished", text))
        if self._listed:
            self.set_listed(())


@record
class PendingRequest:
    id: int
    answer: asyncio.Future[Any]
    """The result as parsed JSON, or an UllageError."""
    on_output: Callable[[str], None] | None
    on_question: Callable[[SandboxQuestion], None] | None


class DaemonConnection:
    def __init__(
        self,
        launch: DaemonLaunch,
        process: asyncio.subprocess.Process,
        background: BackgroundCommands,
    ) -> None:
        assert process.stdin is not None
        self._launch = launch
        self._process = process
        self._input = process.stdin
        self._background = background
        self._ids = itertools.count(1)
        self._pending: dict[int, PendingRequest] = {}
        self._stderr_tail = b""
        self._has_answered = False
        self._missed_heartbeats = 0
        self._input.write(launch.preamble)
        self._listening = asyncio.create_task(self._listen())

    @classmethod
    async def open(cls, launch: DaemonLaunch, background: BackgroundCommands) -> Self:
        try:
            process = await start_process(launch.arguments, launch.env)
        except OSError as error:
            raise launch.failure(None, str(error)) from error
        return cls(launch, process, background)

    @property
    def is_open(self) -> bool:
        return self._process.returncode is None and not self._input.is_closing()

    def send(
        self,
        request: Request[Any],
        on_output: Callable[[str], None] | None,
        on_question: Callable[[SandboxQuestion], None] | None = None,
    ) -> PendingRequest:
        answer = asyncio.get_running_loop().create_future()
        pending = PendingRequest(next(self._ids), answer, on_output, on_question)
        line = wire.frame(id=pending.id, method=request.method, params=request)
        if len(line) > limits.MESSAGE_MAX_BYTES:
            raise UllageError(
                "request_too_large",
                f"That request is over {limits.MESSAGE_MAX_BYTES:,} bytes, which is more than "
                "the exec daemon takes. Send it in smaller parts.",
            )
        if self._listening.done():
            raise self._failure()
        self._pending[pending.id] = pending
        self._input.write(line)
        return pending

    def cancel(self, pending: PendingRequest) -> None:
        if self.is_open:
            self._input.write(wire.frame(method=session.CANCEL, params={"id": pending.id}))

    async def close(self) -> None:
        self._input.close()
        # ssh doesn't notice its input while it connects.
        await asyncio.wait([self._listening], timeout=_EXIT_S if self._has_answered else 1)
        if not self._listening.done():
            self._kill()
            await asyncio.wait([self._listening])
        # One that was killed must be reaped before the loop closes.
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), 1)

    async def _listen(self) -> None:
        stderr_reader = asyncio.create_task(self._read_stderr())
        heartbeats = asyncio.create_task(self._exchange_heartbeats())
        try:
            await self._read_messages()
            self._input.close()
            exited = asyncio.create_task(self._process.wait())
            await asyncio.wait([stderr_reader, exited], timeout=1)
        finally:
            stderr_reader.cancel()
            heartbeats.cancel()
            self._input.close()
            self._kill()
            for pending in self._pending.values():
                if not pending.answer.done():
                    pending.answer.set_result(self._failure())
            self._background.lose_all(self._launch.loss)

    async def _read_messages(self) -> None:
        """Read in pieces, so that a long message on a slow link doesn't pass for silence."""
        assert self._process.stdout is not None
        line = bytearray()
        while piece := await self._process.stdout.read(2**20):
            self._missed_heartbeats = 0
            *endings, rest = piece.split(b"\n")
            for ending in endings:
                self._receive(line + ending)
                line.clear()
            if len(line) <= limits.MESSAGE_MAX_BYTES:
                line += rest

    async def _exchange_heartbeats(self) -> None:
        """Count beats instead of seconds, so that a stall of the app is not taken for silence."""
        if (limit_s := self._launch.initialize.silence_limit_s) is None:
            return
        while self._missed_heartbeats <= session.HEARTBEATS_PER_LIMIT:
            await asyncio.sleep(limit_s / session.HEARTBEATS_PER_LIMIT)
            if self._has_answered and self.is_open:
                self._missed_heartbeats += 1
                self._input.write(b"\n")
        self._listening.cancel()

    async def _read_stderr(self) -> None:
        assert self._process.stderr is not None
        while chunk := await self._process.stderr.read(65_536):
            self._stderr_tail = (self._stderr_tail + chunk)[-_STDERR_TAIL_BYTES:]

    def _receive(self, line: bytearray) -> None:
        try:
            message = json.loads(line)
        except ValueError:
            return  # It is a heartbeat, or a remote shell's greeting.
        match message:
            case {"id": int() as number, "result": result}:
                self._settle(number, result)
            case {"id": int() as number, "error": {"code": code, "message": text} as error}:
                kind = "workspace" if code == wire.REFUSED else "daemon_error"
                self._settle(number, UllageError(kind, text, error.get("data", "")))
            case {"method": session.OUTPUT, "params": {"id": number, "text": text}}:
                if (pending := self._pending.get(number)) and pending.on_output:
                    pending.on_output(text)
            case {"method": session.QUESTION, "params": {"id": number, "question": question}}:
                if (pending := self._pending.get(number)) and pending.on_question:
                    pending.on_question(wire.decode(SandboxQuestion, question))
            case {"method": session.BACKGROUND, "params": {"commands": commands}}:
                self._background.set_listed(wire.decode(tuple[BackgroundCommand, ...], commands))
            case {"method": session.EXIT, "params": report}:
                self._background.add_exit(wire.decode(CommandExit, report))

    def _settle(self, number: int, outcome: object) -> None:
        self._has_answered = True
        if (pending := self._pending.pop(number, None)) and not pending.answer.done():
            pending.answer.set_result(outcome)

    def _failure(self) -> UllageError:
        stderr_tail = self._stderr_tail.decode(errors="replace").strip()
        if not self._has_answered:
            return self._launch.failure(self._process.returncode, stderr_tail)
        return UllageError(
            "daemon_died",
            f"{self._launch.loss} This call stopped before it answered: "
            "check how far it got before repeating it.",
            stderr_tail,
        )

    def _kill(self) -> None:
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                self._process.kill()
