"""`terminal` and `read_terminal`: run a command, wait for it, type into it, and say how it went."""

import contextlib
import functools
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from ullage_daemon import limits, truncation
from ullage_daemon.environment import Environment
from ullage_daemon.errors import MASK_REFUSAL, RefusedError
from ullage_daemon.masking.project import ProjectSecrets
from ullage_daemon.processes.command import Command, CommandTable
from ullage_daemon.processes.disk_guard import guard_disks
from ullage_daemon.processes.launch import Invocation, launch_in
from ullage_daemon.processes.output import (
    LiveOutput,
    OutputView,
    tail,
)
from ullage_daemon.protocol.sandbox import Denial
from ullage_daemon.protocol.secrets import MASK, MaskedStream
from ullage_daemon.protocol.tools import (
    BackgroundCommand,
    CommandExit,
    CommandState,
    ReadTerminal,
    Reprint,
    Terminal,
    ToolOutput,
)
from ullage_daemon.sandbox.sandbox import Sandbox
from ullage_daemon.server import RequestContext
from ullage_daemon.snapshots.history import History, Recording
from ullage_daemon.tools.command_results import (
    HOW_TO_TYPE,
    PROMPT_BYTES,
    Printer,
    advice_on_input,
    page_printer,
    quoted_start,
    status_of,
    unread_printer,
)
from ullage_daemon.tools.input_prompts import OutputWatch
from ullage_daemon.workspace import Workspace

if TYPE_CHECKING:
    from ullage_daemon.sandbox.confinement import Confinement

_UPDATE_S = 0.05
# Long enough to catch a server that fails at once, and usually to see where it listens.
_BACKGROUND_START_S = 1.0
# A model that polls a quiet command would otherwise pay for a request every second.
_FOLLOW_S = 5.0
# A program that has taken no input for this long is not reading it.
_TYPING_S = 2.0
_DIAGNOSIS_BYTES = 16_384
# Enough for the end of a traceback or a test summary. The rest is one `read_terminal` away.
_EXIT_REPORT_BYTES = 1000
_EXIT_REPORT_LINES = 15
# What the model types stays out of the user's histories, and they stay out of its reach.
_INTERACTIVE_ENV = {
    **dict.fromkeys(("HISTFILE", "NODE_REPL_HISTORY"), ""),
    **dict.fromkeys(("PSQL_HISTORY", "MYSQL_HISTFILE"), "/dev/null"),
    # These would change the mode of /dev/null, and say nothing of a folder that is missing.
    **dict.fromkeys(("PYTHON_HISTORY", "SQLITE_HISTORY"), "/nonexistent/history"),
    "PYTHON_BASIC_REPL": "1",
}
# This is far more answers than can come between one and the request to print it again.
_ANSWERS_KEPT = 16


class TerminalRunner:
    def __init__(
        self,
        workspace: Workspace,
        environment: Environment,
        secrets: ProjectSecrets,
        sandbox: Sandbox,
        table: CommandTable,
        history: History,
        on_exit: Callable[[CommandExit], None],
    ) -> None:
        self._workspace = workspace
        self._environment = environment
        self._secrets = secrets
        self._sandbox = sandbox
        self._table = table
        self._history = history
        self._on_exit = on_exit
        self._lock = threading.Lock()
        self._answers: dict[int, tuple[Command, Printer]] = {}
        self._confinements: WeakKeyDictionary[Command, Confinement] = WeakKeyDictionary()

    def run(self, request: Terminal, call: RequestContext) -> ToolOutput:
        output = self._run(request, call)
        denial = output.denial
        if denial and not denial.has_run and denial.needs[0].kind == "uncopied":
            # A copy that is being made is worth a wait, since it saves the user a question.
            self._history.await_copies(call.cancelled)
            return self._run(request, call)
        return output

    def _run(self, request: Terminal, call: RequestContext) -> ToolOutput:
        _check_text(request.command, "A command")
        if "\0" in request.command:
            raise RefusedError("A command can't hold a NUL character.")
        _check_seconds(request.timeout_s, "timeout_s")
        folder = self._folder(request.cwd)
        timeout_s = min(
            request.timeout_s or limits.COMMAND_DEFAULT_TIMEOUT_S, limits.COMMAND_MAX_TIMEOUT_S
        )
        if request.sandboxed:
            self._sandbox.prepare()  # The first snapshot goes on meanwhile.
        with self._history.running(request.change_set, guarded=request.sandboxed) as recording:
            # The snapshot may have found a file of secrets that the command prints and deletes.
            self._secrets.refresh(for_command=True)
            if call.cancelled.is_set():
                raise RefusedError("Stopped before the command began.")
            confinement = self._confine(request, folder, recording) if request.sandboxed else None
            if confinement and (denial := confinement.predict_denial(request.named_paths)):
                return ToolOutput(f"Nothing ran: {denial.reason}.", is_error=True, denial=denial)
            with (
                confinement.asking_through(call)
                if confinement
                else self._sandbox.accepting_changes()
            ):
                command = self._start(request, folder, confinement)
                recording.finished = command.begin_span()
                self._await_result(request, command, timeout_s, call)
                notes = _settle(command, confinement, call)

        state, view = command.state, command.output.view()
        status = status_of(command, state)
        if command.was_stopped and not (call.cancelled.is_set() or command.stop_reason):
            status = f"Timed out after {timeout_s:g} s. Raise timeout_s, or use background"
        denial, causes = _diagnose(command, confinement, view)
        notes += causes
        notes = notes or advice_on_input(request, command, state, view, folder)
        error_output = view.ending(PROMPT_BYTES) if command.exit_code else ""
        if withheld := self._environment.withheld_in(request.command, error_output):
            notes.append(
                f"{withheld[0]} is set for the user, but Ullage withholds it from commands"
            )
        if request.background or request.interactive or state != "finished":
            self._table.keep(command)
        if state != "finished":
            threading.Thread(target=self._report_exit, args=(command, state), daemon=True).start()
        outcome = ToolOutput(
            "",
            is_error=command.was_stopped or bool(command.exit_code),
            command_state=state,
            denial=denial if state == "finished" else None,
        )
        printer = unread_printer(command, view, "; ".join([status, *notes]), outcome)
        return self._answer(command, printer, request.max_bytes)

    def read(self, request: ReadTerminal, call: RequestContext) -> ToolOutput:
        command = self._table.find(request.id)
        _check_text(request.input, "The input")
        _check_seconds(request.wait_s, "wait_s")
        before = command.output.view()
        if request.offset is not None and not 0 <= request.offset <= before.size:
            raise RefusedError(f"offset must be from 0 to {before.size}.")
        is_too_late = bool(request.input) and command.exited.is_set()
        if is_too_late:
            notes = ["nothing was typed, since it had already exited"]
        else:
            confinement = self._confinements.get(command)
            attending = (
                confinement.asking_through(call) if confinement else contextlib.nullcontext()
            )
            with self._recording(command, request.change_set), attending:
                notes = _type(command, request.input) if request.input else []
                notes += self._follow(command, request, before, call)
                if request.stop:
                    command.stop()
                notes += _settle(command, confinement, call)
            notes += _diagnose(command, confinement, command.output.view())[1]

        state, view = command.state, command.output.view()
        command.searched = view
        status = "; ".join([status_of(command, state), *notes])
        outcome = ToolOutput("", is_error=is_too_late, command_state=state)
        if request.offset is None:
            printer = unread_printer(command, view, status, outcome)
        else:
            printer = page_printer(command, view, min(request.offset, view.size), status, outcome)
        return self._answer(command, printer, request.max_bytes)

    def reprint(self, request: Reprint) -> ToolOutput:
        if (answer := self._answers.get(request.id)) is None:
            raise RefusedError("The command ran, but its output is no longer kept.")
        return self._answer(*answer, request.max_bytes)

    def _answer(self, command: Command, printer: Printer, asked_bytes: int) -> ToolOutput:
        with self._lock:
            self._answers.pop(command.id, None)
            self._answers[command.id] = command, printer
            for number in list(self._answers)[:-_ANSWERS_KEPT]:
                del self._answers[number]
        output = printer(truncation.cap(asked_bytes, limits.TERMINAL_MAX_BYTES))
        if output.truncated:
            self._table.keep(command)
        exit_code = None if output.command_state == "running" else command.exit_code
        return replace(output, exit_code=exit_code, command_id=command.id)

    def _folder(self, cwd: str) -> Path:
        self._workspace.require_root()
        folder = self._workspace.root if cwd == "." else self._workspace.resolve(cwd)
        if not folder.is_dir():
            problem = "is not a folder" if folder.exists() else "does not exist"
            raise RefusedError(
                f"The command was not run: its cwd, {self._workspace.name(folder)}, {problem}. "
                "A relative cwd starts at the project's root."
            )
        return folder

    def _confine(self, request: Terminal, folder: Path, recording: Recording) -> "Confinement":
        from ullage_daemon.sandbox.layout import CommandSpec  # The first command loads the sandbox.

        env, grants = self._environment.variables(), request.grants
        return self._sandbox.confine(
            CommandSpec(request.command, folder, env, grants, request.network, recording.uncopied)
        )

    def _start(self, request: Terminal, folder: Path, confinement: "Confinement | None") -> Command:
        workspace = self._workspace
        invocation = Invocation(
            command=request.command,
            folder=str(workspace.as_sandboxed(folder) if confinement else folder),
            env=self._environment.variables() | (_INTERACTIVE_ENV if request.interactive else {}),
            launch=confinement.launch if confinement else functools.partial(launch_in, folder),
            interactive=request.interactive,
        )
        listing = functools.partial(
            BackgroundCommand,
            command=request.command,
            cwd=workspace.name(folder),
            sandboxed=request.sandboxed,
            network=request.network,
            interactive=request.interactive,
        )
        finish = confinement.finish if confinement else lambda: None
        command = self._table.start(invocation, listing, finish)
        if confinement:
            self._confinements[command] = confinement
        own_folders = workspace.sandbox_temp_dir.parent, workspace.cache_dir
        guard_disks(command, [workspace.root, workspace.home, *own_folders])
        return command

    def _await_result(
        self, request: Terminal, command: Command, timeout_s: float, call: RequestContext
    ) -> None:
        in_background = request.background or request.interactive
        if request.interactive:
            watch = OutputWatch(command.given)
            self._stream_until(command, command.exited, _FOLLOW_S, call, watch, watch.has_answered)
        else:
            wait_s = _BACKGROUND_START_S if in_background else timeout_s
            self._stream_until(command, command.exited, wait_s, call)
        if call.cancelled.is_set() or not (in_background or command.exited.is_set()):
            command.stop()

    @contextlib.contextmanager
    def _recording(self, command: Command, change_set: str | None) -> Iterator[None]:
        """Treat what a background command does meanwhile as a new command's work would be."""
        if change_set is None or command.finished.is_set():
            yield
            return
        span = command.begin_span()
        with self._history.running(change_set) as recording:
            recording.finished = span
            yield

    def _follow(
        self, command: Command, request: ReadTerminal, before: OutputView, call: RequestContext
    ) -> list[str]:
        """Wait as the request asks, and return what the model should know of how that went."""
        if request.input:
            since = before
        elif request.offset is not None:
            since = before.up_to(request.offset)
        else:
            since = command.searched if request.until else command.given
        watch = OutputWatch(since, request.input, request.until)
        watch.update(command.output.view())
        wait_s, is_over = _wait_for(request, watch, interactive=command.listing.interactive)
        # Once the shell has gone, the wait is for what it left running.
        end = command.finished if command.exited.is_set() else command.exited
        started_s = time.monotonic()
        self._stream_until(command, end, wait_s, call, watch, is_over)
        notes = []
        if request.until and not watch.has_found():
            waited = "" if end.is_set() else f" in {time.monotonic() - started_s:.0f} s"
            notes.append(f'"{quoted_start(request.until)}" did not appear{waited}')
        if request.input[-1:].isprintable() and request.input and not end.is_set():
            notes.append("Enter was not pressed: to send a line, type a newline")
        return notes

    def _stream_until(
        self,
        command: Command,
        end: threading.Event,
        wait_s: float,
        call: RequestContext,
        watch: OutputWatch | None = None,
        is_over: Callable[[], bool] = lambda: False,
    ) -> None:
        """Show the output until `end`, until the wait or its time is over, or the user stops it."""
        deadline = time.monotonic() + wait_s
        stream = live = None
        while not (end.is_set() or call.cancelled.is_set() or is_over()):
            if self._sandbox.questions.is_waiting(call):
                deadline += _UPDATE_S  # The time that the user takes is not the command's.
            if (left_s := deadline - time.monotonic()) <= 0:
                break
            # The output of a quick command is not streamed, since its result is about to show it.
            if not end.wait(min(left_s, _UPDATE_S)) and live is None:
                masker = self._secrets.masker(command=command.listing.command, searches=False)
                stream = MaskedStream(masker, call.show)
                live = LiveOutput(command.given, stream.write)
            if watch:
                watch.update(command.output.view())
            if live:
                live.update(command.output.view())
        if watch:
            watch.update(command.output.view())
        if stream:
            stream.close()

    def _report_exit(self, command: Command, state: CommandState) -> None:
        """Tell the app of each later state. `state` is the one that the command's result gave."""
        while state != "finished":
            was_left_running = state == "exited"
            (command.finished if was_left_running else command.exited).wait()
            state, view = command.state, command.output.view()
            status = status_of(command, state)
            if was_left_running and not command.was_stopped:
                status = f"What it left running has ended; its shell gave exit {command.exit_code}"
            if confinement := self._confinements.get(command):
                causes = _diagnose(command, confinement, view)[1]
                status = "; ".join([status, *confinement.gate.take_notes(), *causes])
            self._secrets.refresh(for_command=True)
            masker = self._secrets.masker(command=command.listing.command)
            name = quoted_start(masker.text(command.listing.command))
            lines = [f"Background command id={command.id} ({name}) has ended."]
            # The report reaches the model in the app's voice, which the output must not borrow.
            if ending := masker.text(tail(view, 0, _EXIT_REPORT_BYTES)[0]):
                lines.append("Its last output, quoted:")
                lines += (f"> {line}" for line in ending.splitlines()[-_EXIT_REPORT_LINES:])
            self._on_exit(CommandExit(command.id, state, "\n".join([*lines, f"[{status}]"])))


def _check_text(text: str, subject: str) -> None:
    if len(text.encode()) > limits.COMMAND_MAX_BYTES:
        raise RefusedError(
            f"{subject} may be at most {limits.COMMAND_MAX_BYTES:,} bytes. "
            "Put the long part in a file with write_file."
        )
    if MASK in text:
        raise RefusedError(MASK_REFUSAL)


def _check_seconds(seconds: float | None, name: str) -> None:
    if seconds is not None and not seconds >= 0:
        raise RefusedError(f"{name} must be a positive number of seconds.")


def _type(command: Command, text: str) -> list[str]:
    """Type into a command, and return a note for the model if only a part could be typed."""
    if (terminal := command.tree.terminal) is None:
        raise RefusedError(
            f"Nothing was typed: id={command.id} has no input. To end it, set stop. "
            f"To type into it, {HOW_TO_TYPE}."
        )
    keys = terminal.keys_for(text)
    if (sent := terminal.send(keys, _TYPING_S)) == len(keys):
        return []
    return [f"it stopped reading, so only {sent:,} of {len(keys):,} bytes were typed"]


def _wait_for(
    request: ReadTerminal, watch: OutputWatch, *, interactive: bool
) -> tuple[float, Callable[[], bool]]:
    """The longest that a request waits, and what ends the wait before the command does."""
    wait_s = min(request.wait_s or 0, limits.COMMAND_MAX_TIMEOUT_S)
    if request.until:
        wait_s = limits.COMMAND_DEFAULT_TIMEOUT_S if request.wait_s is None else wait_s
        return wait_s, lambda: watch.has_found() or watch.is_stuck_in_line()
    if wait_s:
        # A program that is asking a question won't exit until the model has seen it.
        return wait_s, lambda: interactive and (watch.is_at_prompt() or watch.is_stuck_in_line())
    if request.input:
        return _FOLLOW_S, watch.has_answered
    is_poll = request.wait_s is None and request.offset is None and not request.stop
    return _FOLLOW_S if is_poll else 0, watch.has_new_output


def _settle(command: Command, confinement: "Confinement | None", call: RequestContext) -> list[str]:
    return confinement.settle(call, has_succeeded=command.exit_code == 0) if confinement else []


def _diagnose(
    command: Command, confinement: "Confinement | None", view: OutputView
) -> tuple[Denial | None, list[str]]:
    if confinement is None or command.exit_code is None:
        return None, []
    return confinement.diagnose(view.ending(_DIAGNOSIS_BYTES), failed=command.exit_code != 0)
