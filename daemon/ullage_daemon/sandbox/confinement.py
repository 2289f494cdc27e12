"""One command in the sandbox, from its start to the questions and notes at its end."""

import contextlib
import glob
import os
import subprocess
import time
from collections.abc import Iterator, Mapping
from typing import IO

from ullage_daemon.processes.launch import launch_in
from ullage_daemon.protocol.sandbox import Access, Denial, NamedPaths
from ullage_daemon.sandbox.backend import Launcher
from ullage_daemon.sandbox.connections import ConnectionGate
from ullage_daemon.sandbox.denials import DenialFinder
from ullage_daemon.sandbox.guarded_files import HeldChange, SandboxedWriter
from ullage_daemon.sandbox.layout import GUARDED_BECAUSE, CommandSpec, Layout, SandboxParts
from ullage_daemon.sandbox.policy import is_within
from ullage_daemon.server import RequestContext

_QUIET_TOOLS = {
    # Each of these would otherwise ask for a host that the work doesn't need.
    "npm_config_update_notifier": "false",
    "npm_config_audit": "false",
    "YARN_DISABLE_SELF_UPDATE_CHECK": "true",
    **dict.fromkeys(("PIP_DISABLE_PIP_VERSION_CHECK", "DO_NOT_TRACK", "CHECKPOINT_DISABLE"), "1"),
    **dict.fromkeys(("NEXT_TELEMETRY_DISABLED", "DOTNET_CLI_TELEMETRY_OPTOUT"), "1"),
    # A hard link can't lead from a cache into the project, and uv would warn of that.
    "UV_LINK_MODE": "copy",
}
# After this long, a guarded file that has appeared is more likely the user's than the command's.
_ANSWERABLE_S = 600
_NOTICEABLE_WAIT_S, _POLL_S = 2, 0.02


class Confinement:
    def __init__(self, parts: SandboxParts, spec: CommandSpec) -> None:
        self._parts, self._spec = parts, spec
        self._layout = Layout(parts, spec)
        self.policy = self._layout.policy
        self.gate = ConnectionGate(
            parts.questions, spec.command, spec.grants, public_hosts=spec.public_hosts
        )
        caches = parts.toolchains.locate(".cache")
        self.denials = DenialFinder(
            parts.workspace,
            self.policy,
            spec,
            self._layout.protected,
            caches,
            parts.backend.has_overlays,
        )
        self._cleanup = contextlib.ExitStack()
        self._writer: SandboxedWriter | None = None
        self._calls: list[RequestContext] = []
        self._started_s = time.monotonic()
        self._own_settings = self._list_own_settings()

    def predict_denial(self, named: NamedPaths) -> Denial | None:
        """Return what the command's words show it to need that the sandbox withholds."""
        return self.denials.predict_denial(named) or self.denials.predict_git_denial()

    def launch(
        self,
        arguments: list[str],
        env: dict[str, str],
        terminal: int | None,
        *,
        files: tuple[IO[bytes], IO[bytes]] | None = None,
    ) -> "subprocess.Popen[bytes]":
        launcher = self.enter(env, terminal=terminal)
        command = [*launcher.prefix, *arguments]
        root = self._parts.workspace.root
        try:
            return launcher.supervise(
                lambda: launch_in(
                    root, command, launcher.env, terminal, launcher.descriptors, files=files
                )
            )
        except BaseException:
            self.finish()
            raise

    def enter(
        self, env: Mapping[str, str], *, terminal: int | None = None, supervised: bool = True
    ) -> Launcher:
        """Prepare a launch. Call `finish` when every process that it started has gone."""
        parts, env = self._parts, _QUIET_TOOLS | dict(env) | self._parts.toolchains.variables
        launcher = parts.backend.enter(
            self.policy, env, self.gate, terminal=terminal, supervised=supervised
        )
        self._cleanup.callback(launcher.close)
        if self._spec.read_only:
            return launcher
        mounted = [access.target for access in self._layout.protected if access.kind == "guarded"]
        self._writer = SandboxedWriter(self.policy, self._spec.granted("guarded"), mounted)
        parts.guarded_files.add_writer(self._writer, self._layout.guarded)
        return launcher

    def finish(self) -> None:
        """Clean up, once all of the command's processes have gone."""
        self._cleanup.close()
        if self._writer:
            self._writer.is_finished = True
        if self._writer and not self._calls:
            self.gate.close()
            if time.monotonic() - self._started_s > _ANSWERABLE_S:
                self._parts.guarded_files.forget_writer(self._writer)
            self._parts.guarded_files.hold_back_changes()

    @contextlib.contextmanager
    def asking_through(self, call: RequestContext) -> Iterator[None]:
        """Send the command's questions to the app through `call`. End the block with `settle`."""
        self._calls.append(call)
        try:
            with self._parts.questions.asking_through(call, self.gate):
                yield
        finally:
            self._calls.remove(call)

    def settle(self, call: RequestContext, *, has_succeeded: bool) -> list[str]:
        """Ask about changes to guarded files, and wait for every answer. Return notes."""
        guarded_files, questions = self._parts.guarded_files, self._parts.questions
        guarded_files.hold_back_changes()
        is_finished = bool(self._writer and self._writer.is_finished)
        if is_finished and has_succeeded:
            self.gate.close()  # It did without whatever it was waiting for.
        while questions.is_waiting(call) and not call.cancelled.wait(_POLL_S):
            pass
        if is_finished:
            self.gate.close()
        notes = self.gate.take_notes()
        if is_finished and not has_succeeded and self.gate.approval_s > _NOTICEABLE_WAIT_S:
            waited = f"it waited {self.gate.approval_s:.0f} s for a connection to be approved"
            notes.append(f"{waited}. If that made it time out, run it again")
        if held := guarded_files.take_held():
            needs = tuple(Access("guarded", change.path) for change in held)
            diff = "".join(change.diff for change in held)
            is_granted = questions.ask(
                self.gate, self._spec.command, needs, diff=diff, is_withdrawn=call.cancelled.is_set
            )
            if left := [change for change in held if not (is_granted and change.apply())]:
                notes.append(self._set_aside(left))
        while guarded_files.problems:
            notes.append(guarded_files.problems.pop())
        before, self._own_settings = self._own_settings, self._list_own_settings()
        if made := sorted(self._own_settings - before):
            notes.append(f"{self.denials.names(made)} was made in the sandbox's own home only")
        shown = self._parts.shown_notes
        notes += (links := [n for n in self.denials.hidden_dotenv_links() if n not in shown])
        shown.update(links)
        return notes

    def settle_unasked(self) -> list[str]:
        """Like `settle`, for a command with no one to ask. What was held back stays so."""
        held = self._parts.guarded_files.take_held()
        return self.gate.take_notes() + ([self._set_aside(held)] if held else [])

    def diagnose(self, output: str, *, failed: bool) -> tuple[Denial | None, list[str]]:
        """What the end of the command's output shows it to need, and notes for the model."""
        found = self.denials.explain(output, self.gate, failed=failed)
        if isinstance(found, Denial):
            return found, [found.reason]
        return None, [found] if found else []

    def _set_aside(self, changes: list[HeldChange]) -> str:
        names = self.denials.names([change.path for change in changes])
        return f"the change to {names} was set aside, because {GUARDED_BECAUSE}"

    def _list_own_settings(self) -> set[str]:
        """What commands have put where the user would look for settings, data or packages."""
        found: set[str] = set()
        for folder in (f"{self.policy.home}/.config", f"{self.policy.home}/.local/share"):
            with contextlib.suppress(OSError):
                names = os.listdir(self.policy.stand_in(folder) or "")
                found.update(f"{folder}/{name}" for name in names)
        found = {p for p in found if not any(is_within(m, p) for m in self.policy.mounts)}
        for folder in self.policy.environment_folders():
            if changes := self.policy.mounts[folder].source:
                packages = glob.glob("*/lib/*/site-packages/*.dist-info/", root_dir=changes)
                found.update(f"{folder}/{name}" for name in packages)
        return found
