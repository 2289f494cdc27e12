"""Works out one command's policy, from the project, the toolchains and what has been granted."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field
from pathlib import Path

from ullage_daemon.protocol import sensitive
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.sandbox import Access, AccessKind
from ullage_daemon.sandbox.backend import Backend
from ullage_daemon.sandbox.guarded_files import GuardedFiles
from ullage_daemon.sandbox.policy import (
    Exposure,
    Mount,
    Policy,
    is_within,
    is_within_any,
    mount_of_real,
)
from ullage_daemon.sandbox.questions import QuestionBroker
from ullage_daemon.sandbox.toolchains import Toolchains
from ullage_daemon.workspace import Workspace

GUARDED_BECAUSE = "what is kept there runs later, outside the sandbox"
# Git stops halfway at a file that it can't replace, and installing packages often installs hooks.
_RUNS_GIT = re.compile(r"(?<![\w.-])(git|gh|pre-commit run)(?![\w./-])")
_INSTALLS = re.compile(r"\b(npm|pnpm|bun|pre-commit|lefthook|lfs) +(i|install|ci|add)\b|\byarn\b")
# A folder that is granted for reading is searched this far for files of secrets to keep hidden.
_SECRET_SEARCH_MAX_FOLDERS = 2000


@record
class SandboxParts:
    """What the commands of one project share."""

    workspace: Workspace
    backend: Backend
    toolchains: Toolchains
    guarded_files: GuardedFiles
    questions: QuestionBroker
    shown_notes: set[str] = field(default_factory=set)
    """The notes that the model has had, of those that would be the same for every command."""


@record
class CommandSpec:
    """The inputs to the policy that differ from command to command."""

    command: str
    folder: Path
    env: Mapping[str, str]
    grants: Sequence[Access] = ()
    public_hosts: bool = False
    uncopied: Sequence[tuple[Path, str]] = ()
    """What undo has no copy of, and why."""
    read_only: bool = False
    """Whether the whole project is read-only, as it is for a language server."""

    def granted(self, kind: AccessKind) -> list[str]:
        return [access.target for access in self.grants if access.kind == kind]


class Layout:
    """One command's policy. It is made anew, since repositories, tools and grants change."""

    def __init__(self, parts: SandboxParts, spec: CommandSpec) -> None:
        self._parts, self._spec = parts, spec
        workspace, repository = parts.workspace, parts.workspace.repository()
        self._repository, self._home = repository, str(workspace.home)
        self._checkout = str(repository.top if repository else workspace.root)
        self._git_dir = str(repository.shared_dir) if repository else f"{self._checkout}/.git"
        self.guarded = workspace.control_paths(repository)
        """The guarded paths that have a known place, whether or not they exist."""
        self.protected: dict[Access, str] = {}
        """What is read-only in the project, and why."""
        mounts = self._outside_project() | self._project()
        mounts |= self._guards(Policy(self._home, mounts)) | self._uncopied()
        self.policy = Policy(self._home, mounts)

    def _outside_project(self) -> dict[str, Mount]:
        parts, home = self._parts, self._home
        mounts = parts.backend.own_mounts(self._spec.env, [home, self._checkout])
        if is_within(home, self._checkout):
            for name in filter(sensitive.is_setting_of_home, os.listdir(home)):
                mounts |= mount_of_real(f"{home}/{name}", Exposure.PROTECTED)
        else:
            mounts[home] = Mount(Exposure.HIDDEN)
        mounts |= parts.toolchains.mounts(self._spec.env)
        for path in self._spec.granted("read"):
            mounts |= mount_of_real(path, Exposure.READ)
            for secret in _secret_files_in(path):
                if not is_within(secret, self._checkout) and secret not in mounts:
                    mounts |= mount_of_real(secret, Exposure.HIDDEN)
        # Stores of credentials stay hidden even where a folder that holds them is shown.
        for path in map(str, parts.workspace.private):
            if path not in mounts or mounts[path].exposure is not Exposure.COPY:
                mounts |= mount_of_real(path, Exposure.HIDDEN)
        return mounts

    def _project(self) -> dict[str, Mount]:
        mounts: dict[str, Mount] = {}
        # Git forgets a worktree whose `.git` file it doesn't find.
        for path in self._repository.other_checkouts() if self._repository else ():
            mounts |= mount_of_real(f"{path}/.git", Exposure.READ)
        exposure = Exposure.PROTECTED if self._spec.read_only else Exposure.WRITE
        # As a mount point, the git folder can't be renamed to make room for another.
        is_released = is_within_any(f"{self._git_dir}/config", self._spec.granted("guarded"))
        if self._repository and not (is_released and is_within(self._git_dir, self._checkout)):
            mounts |= mount_of_real(self._git_dir, exposure)
        return mounts | mount_of_real(self._checkout, exposure)

    def _guards(self, policy: Policy) -> dict[str, Mount]:
        """Mounts for the guarded paths that exist. The rest are compared after the command."""
        mounts: dict[str, Mount] = {}
        granted = self._spec.granted("guarded")
        for path in self.guarded:
            if not os.access(path, os.F_OK) or policy.exposure(path) is not Exposure.WRITE:
                continue
            is_git_dir = path.endswith("/.git") and os.path.isdir(path)
            if is_git_dir or is_within_any(path, granted) or os.path.realpath(path) != path:
                continue
            is_config = path.endswith("/config") and is_within(path, self._git_dir)
            if is_config and self._parts.backend.has_links:
                mounts |= self._parts.guarded_files.staged(path).mounts()
            elif self._must_be_replaceable(path):
                continue
            else:
                mounts |= mount_of_real(path, Exposure.PROTECTED)
            self.protected[Access("guarded", path)] = GUARDED_BECAUSE
        return mounts

    def _must_be_replaceable(self, path: str) -> bool:
        command, name = self._spec.command, os.path.basename(path)
        if _INSTALLS.search(command):
            hooks = self._repository.hook_paths() if self._repository else ()
            if name in sensitive.HOOK_FOLDERS or Path(path) in hooks:
                return True
        if not _RUNS_GIT.search(command) or name == ".git":
            return False
        if is_within(path, f"{self._git_dir}/worktrees"):
            return "worktree" in command
        return not is_within(path, self._git_dir) or name.startswith("config")

    def _uncopied(self) -> dict[str, Mount]:
        mounts: dict[str, Mount] = {}
        granted = self._spec.granted("uncopied")
        for path, reason in ((str(path), reason) for path, reason in self._spec.uncopied):
            if not is_within_any(path, granted):
                mounts |= mount_of_real(path, Exposure.PROTECTED)
                self.protected[Access("uncopied", path)] = f"undo has no copy of it: {reason}"
        return mounts


def _secret_files_in(top: str) -> Iterator[str]:
    """Yield the files of secrets under a folder, shallowest first."""
    folders = [top]
    for searched, folder in enumerate(folders):
        if searched == _SECRET_SEARCH_MAX_FOLDERS:
            return
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    is_dependency = entry.name in ("node_modules", ".git", ".venv", "target")
                    folders += [] if is_dependency else [entry.path]
                elif sensitive.has_secret_name(Path(entry.name)):
                    yield entry.path
