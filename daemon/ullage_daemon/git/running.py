"""Runs git. A repository's settings can name programs, so looking runs with those switched off."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from ullage_daemon import cuts
from ullage_daemon.environment import Environment
from ullage_daemon.errors import RefusedError
from ullage_daemon.workspace import Workspace

# A hook may run a test suite, and a checkout may fetch large files.
_TIMEOUT_S = 600
_POLL_S = 0.05
_COMPLAINT_MAX_BYTES = 2000
_NO_MONITOR = ("-c", "core.fsmonitor=")
_NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}", *_NO_MONITOR)
# Without these, a look would write the index, and a partial clone would call its remote.
_LOOKING = {"GIT_OPTIONAL_LOCKS": "0", "GIT_ALLOW_PROTOCOL": "", "ULLAGE_NOTHING": ""}


class GitError(RefusedError):
    """Git's own words."""


@dataclass(frozen=True)
class Git:
    program: str
    top: Path
    env: dict[str, str]
    cancelled: threading.Event
    settings: Mapping[str, str] = field(default_factory=dict)
    """For `run`, in place of the repository's."""
    hooks_folder: str | None = None
    """For `run`, in place of the repository's."""
    inherited: Sequence[int] = ()
    """Descriptors that the programs which git starts need."""

    @classmethod
    def of(
        cls, workspace: Workspace, environment: Environment, cancelled: threading.Event
    ) -> "Git":
        if workspace.repository() is None:
            raise RefusedError(
                f"{workspace.root} is not in a git repository. To make one, run `git init` there."
            )
        return replace(cls.anywhere(workspace, environment), cancelled=cancelled)

    @classmethod
    def anywhere(cls, workspace: Workspace, environment: Environment) -> "Git":
        """The project need not be a repository."""
        env = environment.variables()
        if program := workspace.find_program("git", env.get("PATH")):
            return cls(program, workspace.checkout, env, threading.Event())
        raise RefusedError("Git is not installed. Install it, and try again.")

    def within(self, top: Path) -> "Git":
        return replace(self, top=top)

    def look(self, *arguments: str) -> str:
        """No hook, monitor, filter or remote helper runs."""
        return self._run([*_NO_HOOKS, *self._no_filters, *arguments], _LOOKING)

    def find(self, *arguments: str) -> str | None:
        """A look at something that may not be there."""
        with contextlib.suppress(GitError):
            return self.look(*arguments).strip()
        return None

    def run(self, *arguments: str, given: str = "", hooks: bool = False) -> str:
        options = [*_NO_MONITOR] if hooks else [*_NO_HOOKS]
        if hooks and self.hooks_folder:
            options += ["-c", f"core.hooksPath={self.hooks_folder}"]
        options += (f"--config-env={key}=ULLAGE_SETTING_{n}" for n, key in enumerate(self.settings))
        values = {f"ULLAGE_SETTING_{n}": value for n, value in enumerate(self.settings.values())}
        return self._run([*options, *arguments], values, given)

    def hooks(self) -> list[Path]:
        """The repository's own, of those that git would run."""
        folder = self.top / self._run(["rev-parse", "--git-path", "hooks"], {}).rstrip("\n")
        return [path for path in folder.glob("*") if not path.suffix and os.access(path, os.X_OK)]

    def branch(self) -> str | None:
        return self.find("symbolic-ref", "--short", "HEAD")

    def status(self, *options: str) -> dict[str, str]:
        """The two letters for each path, from the top, that is not as it was committed."""
        listing = self.look(
            "status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=dirty", *options
        )
        return {entry[3:]: entry[:2] for entry in listing.split("\0") if entry}

    @cached_property
    def _no_filters(self) -> list[str]:
        keys = self._run(["config", "--list", "--name-only", "-z"], {}).split("\0")
        filters = {key.rpartition(".")[0] for key in keys if key.startswith("filter.")}
        # Unlike -c, this takes a name with `=` in it.
        return [
            f"--config-env={name}.{key}=ULLAGE_NOTHING"
            for name in filters
            for key in ("clean", "smudge", "process", "required")
        ]

    def _run(self, arguments: list[str], env: dict[str, str], given: str = "") -> str:
        # Files, unlike pipes, can't be held open by something that a hook leaves running.
        with contextlib.ExitStack() as stack:
            stdin, out, err = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(3))
            stdin.write(os.fsencode(given))
            stdin.seek(0)
            process = subprocess.Popen(
                [self.program, *arguments],
                cwd=self.top,
                env=self.env | env,
                stdin=stdin,
                stdout=out,
                stderr=err,
                pass_fds=self.inherited,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
            status = self._wait(process)
            out.seek(0)
            if status == 0:
                return os.fsdecode(out.read())
            err.seek(max(0, err.seek(0, os.SEEK_END) - _COMPLAINT_MAX_BYTES))
            raise GitError(cuts.as_text(err.read() or out.read(_COMPLAINT_MAX_BYTES)).strip())

    def _wait(self, process: "subprocess.Popen[bytes]") -> int:
        deadline_s = time.monotonic() + _TIMEOUT_S
        while not self.cancelled.is_set() and time.monotonic() < deadline_s:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.wait(_POLL_S)
        # Asked rather than killed, git removes its lock files.
        if sys.platform == "win32":
            process.terminate()
        else:
            os.killpg(process.pid, signal.SIGTERM)
        process.wait()
        raise RefusedError(f"Git was stopped: by you, or after {_TIMEOUT_S // 60} minutes.")
