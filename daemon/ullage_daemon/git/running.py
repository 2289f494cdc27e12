"""Runs git. A repository's settings can name programs, so queries run with those switched off."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property
from pathlib import Path

from ullage_daemon import truncation
from ullage_daemon.environment import Environment
from ullage_daemon.errors import RefusedError
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.workspace import Checkout
from ullage_daemon.workspace import Workspace, real_path

# A hook may run a test suite, and a checkout may fetch large files.
_TIMEOUT_S = 600
_POLL_S = 0.05
_STDERR_MAX_BYTES = 2000
_NO_MONITOR = ("-c", "core.fsmonitor=")
_NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}", *_NO_MONITOR)
# Without these, a query would write the index, and a partial clone would call its remote.
_QUERY_ENV = {"GIT_OPTIONAL_LOCKS": "0", "GIT_ALLOW_PROTOCOL": "", "ULLAGE_NOTHING": ""}


class GitError(RefusedError):
    """Git failed. The message is what it printed."""

    def __init__(self, message: str, status: int, output: str) -> None:
        super().__init__(message)
        self.status, self.output = status, output


@record
class Git:
    program: str
    top: Path
    env: dict[str, str]
    cancelled: threading.Event
    settings: Mapping[str, str] = field(default_factory=dict)
    """The settings that `run` uses in place of the repository's."""
    hooks_folder: str | None = None
    """The folder of hooks that `run` uses in place of the repository's."""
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
        """Find git for a project that need not be a repository."""
        env = environment.variables()
        if program := workspace.find_program("git", env.get("PATH")):
            return cls(program, workspace.checkout, env, threading.Event())
        raise RefusedError("Git is not installed. Install it, and try again.")

    def query(self, *arguments: str, stdin_text: str = "", env: Mapping[str, str] = {}) -> str:
        """Run git so that no hook, monitor, filter or remote helper runs, and return its output."""
        # Unlike -c, this takes a name with `=` in it.
        options = [*_NO_HOOKS, *(f"--config-env={key}=ULLAGE_NOTHING" for key in self._filter_keys)]
        return self._run([*options, *arguments], {**_QUERY_ENV, **env}, stdin_text)

    def find(self, *arguments: str) -> str | None:
        """Query something that may not exist, and return None if git fails."""
        with contextlib.suppress(GitError):
            return self.query(*arguments).strip()
        return None

    def run(self, *arguments: str, stdin_text: str = "", hooks: bool = False) -> str:
        options = [*_NO_MONITOR] if hooks else [*_NO_HOOKS]
        if hooks and self.hooks_folder:
            options += ["-c", f"core.hooksPath={self.hooks_folder}"]
        options += (f"--config-env={key}=ULLAGE_SETTING_{n}" for n, key in enumerate(self.settings))
        values = {f"ULLAGE_SETTING_{n}": value for n, value in enumerate(self.settings.values())}
        return self._run([*options, *arguments], values, stdin_text)

    def run_tool(self, program: str, *arguments: str) -> str:
        """Run a program such as `gh`, whose own calls of git then run nothing of the project's."""
        settings = {"core.hooksPath": os.devnull, "core.fsmonitor": ""}
        settings |= dict.fromkeys(self._filter_keys, "")
        first = int(self.env.get("GIT_CONFIG_COUNT") or 0)
        env = {"GIT_CONFIG_COUNT": str(first + len(settings))}
        for at, (key, value) in enumerate(settings.items(), first):
            env |= {f"GIT_CONFIG_KEY_{at}": key, f"GIT_CONFIG_VALUE_{at}": value}
        return replace(self.without_planted_programs(), program=program)._run([*arguments], env)

    def without_planted_programs(self) -> "Git":
        """Take the checkout's folders off the PATH, where a command could leave its own `ssh`."""
        folders = filter(os.path.isabs, self.env.get("PATH", os.defpath).split(os.pathsep))
        kept = [each for each in folders if not real_path(Path(each)).is_relative_to(self.top)]
        return replace(self, env=self.env | {"PATH": os.pathsep.join(kept)})

    def hooks(self) -> list[Path]:
        """List the repository's hooks that git would run."""
        folder = self.top / self._run(["rev-parse", "--git-path", "hooks"], {}).rstrip("\n")
        return [path for path in folder.glob("*") if not path.suffix and os.access(path, os.X_OK)]

    def branch(self) -> str | None:
        ref = self.find("symbolic-ref", "HEAD")  # `--short` adds `heads/` if a tag has its name.
        return ref and ref.removeprefix("refs/heads/")

    def commit_id(self, name: str) -> str | None:
        return self.find("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")

    def divergence(self, one: str, other: str) -> tuple[int, int]:
        """Count the commits that only `one` has, and those that only `other` has."""
        left, right = self.query("rev-list", "--count", "--left-right", f"{one}...{other}").split()
        return int(left), int(right)

    def status(self, *options: str) -> dict[str, str]:
        """The two letters for each path, from the top, that is not as it was committed."""
        listing = self.query(
            "status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=dirty", *options
        )
        return {entry[3:]: entry[:2] for entry in listing.split("\0") if entry}

    @cached_property
    def _filter_keys(self) -> list[str]:
        keys = self._run(["config", "--list", "--name-only", "-z"], {}).split("\0")
        filters = {key.rpartition(".")[0] for key in keys if key.startswith("filter.")}
        return [
            f"{name}.{key}"
            for name in filters
            for key in ("clean", "smudge", "process", "required")
        ]

    def _run(self, arguments: list[str], env: dict[str, str], stdin_text: str = "") -> str:
        # Files, unlike pipes, can't be held open by something that a hook leaves running.
        with contextlib.ExitStack() as stack:
            stdin, out, err = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(3))
            stdin.write(os.fsencode(stdin_text))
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
            output = out.read()
            if status == 0:
                return os.fsdecode(output)
            err.seek(max(0, err.seek(0, os.SEEK_END) - _STDERR_MAX_BYTES))
            said = truncation.as_text(err.read() or output[:_STDERR_MAX_BYTES]).strip()
            raise GitError(said, status, os.fsdecode(output))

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


def read_checkout(
    workspace: Workspace, environment: Environment, cancelled: threading.Event
) -> Checkout | None:
    """Return the branch and whether anything is uncommitted, for the model as a turn begins."""
    with contextlib.suppress(RefusedError):
        listing = Git.of(workspace, environment, cancelled).query(
            *("status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames", "-z"),
            "--ignore-submodules=dirty",
        )
        entries = listing.split("\0")[:-1]
        head = next(entry for entry in entries if entry.startswith("# branch.head "))
        branch = head.removeprefix("# branch.head ").encode(errors="replace").decode()
        is_dirty = any(not entry.startswith("# ") for entry in entries)
        return Checkout(None if branch == "(detached)" else branch, is_dirty)
    return None
