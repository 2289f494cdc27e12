"""Runs a hook: a command that reads JSON and answers with its exit code and its two streams."""

import contextlib
import functools
import json
import os
import re
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO, TYPE_CHECKING

from ullage_daemon.environment import Environment
from ullage_daemon.limits import HOOK_OUTPUT_MAX_BYTES
from ullage_daemon.processes.command import Command, CommandTable
from ullage_daemon.processes.disk_guard import guard_disks
from ullage_daemon.processes.launch import Invocation, launch_in
from ullage_daemon.protocol.hooks import HookOutput, RunHook
from ullage_daemon.protocol.sandbox import Access
from ullage_daemon.protocol.sensitive import has_secret_name
from ullage_daemon.protocol.tools import BackgroundCommand
from ullage_daemon.sandbox.sandbox import Sandbox
from ullage_daemon.server import RequestContext
from ullage_daemon.snapshots.history import History, Recording
from ullage_daemon.workspace import Workspace, real_path

if TYPE_CHECKING:
    from ullage_daemon.sandbox.confinement import Confinement

_POLL_S = 0.05
_ERROR_BYTES = 16_384
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_WITH_DEFAULT = re.compile(r"\$\{(\w+):?-([^{}]*)\}")
# A script in a folder of such a name may load its neighbours. Any other folder may hold anything.
_SCRIPT_FOLDERS = ("hooks", "scripts")


class HookRunner:
    def __init__(
        self,
        workspace: Workspace,
        environment: Environment,
        sandbox: Sandbox,
        table: CommandTable,
        history: History,
    ) -> None:
        self._workspace, self._environment = workspace, environment
        self._sandbox, self._table, self._history = sandbox, table, history

    def run(self, request: RunHook, call: RequestContext) -> HookOutput:
        if request.sandboxed and self._sandbox.unavailable:
            return HookOutput(blocked="there is no sandbox on this machine, so it was not run")
        with contextlib.ExitStack() as stack:
            recording = Recording()
            if request.change_set is not None:
                running = self._history.running(request.change_set, guarded=request.sandboxed)
                recording = stack.enter_context(running)
            stdin = stack.enter_context(self._input(request))
            stdout = stack.enter_context(tempfile.TemporaryFile())
            confinement = self._confine(request, recording) if request.sandboxed else None
            if confinement is None:
                stack.enter_context(self._sandbox.accepting_changes())
            command = self._start(request, confinement, (stdin, stdout))
            recording.finished = command.begin_span()
            problem = _wait(command, request.timeout_s, stdout, call)
            stdout.seek(0)
            output = HookOutput(
                None if problem else command.exit_code,
                stdout.read(HOOK_OUTPUT_MAX_BYTES).decode("utf-8-sig", "replace"),
                command.output.view().ending(_ERROR_BYTES),
                problem,
            )
        return replace(output, blocked=_blocked(confinement, output)) if confinement else output

    @contextlib.contextmanager
    def _input(self, request: RunHook) -> Iterator[IO[bytes]]:
        """A file holds the input, so that a hook which reads none of it holds nothing up."""
        workspace = self._workspace
        workspace.sandbox_temp_dir.mkdir(exist_ok=True)
        descriptor, name = tempfile.mkstemp(".jsonl", "transcript-", workspace.sandbox_temp_dir)
        try:
            with os.fdopen(descriptor, "wb") as transcript:
                transcript.write(request.transcript.encode(errors="replace"))
            path = workspace.as_sandboxed(Path(name)) if request.sandboxed else name
            event = json.loads(request.input) | {"transcript_path": str(path)}
            text = json.dumps(event, ensure_ascii=False, separators=(",", ":"))
            with tempfile.TemporaryFile() as file:
                file.write(f"{text}\n".encode(errors="replace"))
                file.seek(0)
                yield file
        finally:
            with contextlib.suppress(OSError):
                Path(name).unlink()

    def _confine(self, request: RunHook, recording: Recording) -> "Confinement":
        from ullage_daemon.sandbox.layout import CommandSpec  # The first use loads the sandbox.

        env = self._environment.variables()
        paths = {path for name in request.readable for path in self._readable(name, env)}
        grants = (*request.grants, *(Access("read", str(path)) for path in sorted(paths)))
        folder = Path(request.folder)
        confinement = self._sandbox.confine(
            CommandSpec(request.command, folder, env, grants, uncopied=recording.uncopied)
        )
        confinement.gate.close()  # Nobody is asked, so only the standing rules grant a connection.
        return confinement

    def _readable(self, name: str, env: Mapping[str, str]) -> Iterator[Path]:
        """Yield a file and, since dotfiles are often links, the file that it leads to."""
        name = _WITH_DEFAULT.sub(lambda m: env.get(m[1]) or m[2], name)
        named = Path(os.path.expanduser(_VARIABLE.sub(lambda m: env.get(m[1], m[0]), name)))  # noqa: PTH111
        with contextlib.suppress(OSError, ValueError):
            # The model could turn a file of the project into a link to anything.
            is_in_project = any(
                real_path(folder).is_relative_to(self._workspace.checkout)
                for folder in named.parents
            )
            if is_in_project or not (named.is_absolute() and named.is_file()):
                return
            paths = (Path(os.path.normpath(named)), real_path(named))
            for path in () if any(map(has_secret_name, paths)) else paths:
                folder = next(
                    (p for p in list(path.parents)[:2] if p.name in _SCRIPT_FOLDERS), None
                )
                if folder or not any(map(self._workspace.is_private, paths)):
                    yield folder or path

    def _start(
        self,
        request: RunHook,
        confinement: "Confinement | None",
        files: tuple[IO[bytes], IO[bytes]],
    ) -> Command:
        workspace, folder = self._workspace, Path(request.folder)
        launch = confinement.launch if confinement else functools.partial(launch_in, folder)
        invocation = Invocation(
            command=request.command,
            folder=request.folder,
            env=self._environment.variables() | request.env,
            launch=functools.partial(launch, files=files),
        )
        listing = functools.partial(
            BackgroundCommand, command=request.command, cwd=".", sandboxed=request.sandboxed
        )
        command = self._table.start(
            invocation, listing, confinement.finish if confinement else lambda: None
        )
        guard_disks(command, [workspace.root, workspace.home, workspace.sandbox_temp_dir.parent])
        return command


def _wait(command: Command, timeout_s: float, stdout: IO[bytes], call: RequestContext) -> str:
    """Wait for the hook's shell to exit, and otherwise return why it was stopped."""
    deadline_s, problem = time.monotonic() + timeout_s, ""
    while not problem:
        has_exited = command.exited.wait(_POLL_S)
        if os.fstat(stdout.fileno()).st_size > HOOK_OUTPUT_MAX_BYTES:
            problem = f"it printed over {HOOK_OUTPUT_MAX_BYTES:,} bytes"
        elif has_exited:
            break
        elif call.cancelled.is_set():
            problem = "it was stopped"
        elif time.monotonic() > deadline_s:
            problem = f"it timed out after {timeout_s:g} s"
    if problem:
        command.stop(at_once=True)
    elif not command.finished.is_set():
        # What it left running, such as a sound, may go on for the rest of its time.
        timer = threading.Timer(deadline_s - time.monotonic(), command.stop)
        timer.daemon = True
        timer.start()
    return problem or command.stop_reason


def _blocked(confinement: "Confinement", output: HookOutput) -> str:
    # A script often goes on after a write that failed, and exits with 0.
    has_failed = output.exit_code != 0 or bool(output.stderr.strip())
    text = f"{output.stdout[-_ERROR_BYTES:] if output.exit_code else ''}\n{output.stderr}"
    denial, notes = confinement.diagnose(text, failed=has_failed)
    causes = [*confinement.settle_unasked(), *([denial.reason] if denial else notes)]
    return next(iter(causes), "")
