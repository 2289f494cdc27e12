"""The sandbox as the terminal sees it: whether there is one, and its terms for one command."""

import functools
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ullage_daemon.atomic import replace_file
from ullage_daemon.errors import RefusedError
from ullage_daemon.processes.launch import Launch
from ullage_daemon.sandbox.planted import Unguarded
from ullage_daemon.sandbox.policy import Policy
from ullage_daemon.workspace import Workspace, real_path

# The user's own caches stay read-only: what is put there runs later, in every other project.
_CACHES = {
    "XDG_CACHE_HOME": "xdg",
    "UV_CACHE_DIR": "uv",
    "PIP_CACHE_DIR": "pip",
    "npm_config_cache": "npm",
    "pnpm_config_store_dir": "pnpm",
    "YARN_CACHE_FOLDER": "yarn",
    "YARN_GLOBAL_FOLDER": "yarn-global",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "CARGO_HOME": "cargo",
    "GOCACHE": "go-build",
    "GOMODCACHE": "go-mod",
    "GRADLE_USER_HOME": "gradle",
}
_NPM_CREDENTIAL = re.compile(rb"(?im)^.*(_auth|_password|\bkey\s*=|://[^/\s]*@).*$")


class Backend(Protocol):
    def launch(
        self, policy: Policy, arguments: list[str], env: dict[str, str], terminal: int | None
    ) -> "subprocess.Popen[bytes]": ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Confinement:
    policy: Policy
    launch: Launch
    unguarded: Unguarded


class Sandbox:
    def __init__(self, workspace: Workspace, shell: str) -> None:
        self._workspace = workspace
        self._backend: Backend | None = None
        self.unavailable: str | None = None
        """Why there is no sandbox, and what to do about it."""
        try:
            self._backend = _backend(workspace, shell)
        except RefusedError as error:
            self.unavailable = str(error)
        except OSError as error:
            self.unavailable = f"The sandbox can't start: {error}."

    def confine(self, network: bool) -> Confinement:
        """Worked out for each command, since repositories and credentials come and go."""
        if self._backend is None:
            raise RefusedError(f"The command was not run. {self.unavailable}")
        workspace, backend = self._workspace, self._backend
        caches = workspace.cache_dir / "sandbox"
        for folder in (caches, workspace.sandbox_temp_dir):
            folder.mkdir(parents=True, exist_ok=True)
        repository = workspace.repository()
        writable = [workspace.root, caches, *([repository.shared_dir] if repository else [])]
        prefixes = tuple(f"{folder}/".replace("//", "/") for folder in writable)

        def is_writable(path: Path) -> bool:
            return f"{path}/".startswith(prefixes)  # A tenth of the time of `is_relative_to`.

        control = workspace.control_paths(repository) + workspace.startup_files
        guarded = [real_path(path) for path in control if os.path.exists(path)]  # noqa: PTH110
        policy = Policy(
            root=workspace.root,
            home=workspace.home,
            temp_dir=workspace.sandbox_temp_dir,
            writable=writable,
            read_only=list(filter(is_writable, guarded)),
            hidden=[path for path in workspace.private if os.path.exists(path)],  # noqa: PTH110
            network=network,
        )
        own = {name: str(caches / folder) for name, folder in _CACHES.items()} | self._npm_settings

        def launch(
            arguments: list[str], env: dict[str, str], terminal: int | None
        ) -> "subprocess.Popen[bytes]":
            # npm reads its variables in either case.
            kept = {name: value for name, value in env.items() if name.lower() not in own}
            return backend.launch(policy, arguments, kept | own, terminal)

        return Confinement(policy, launch, Unguarded(filter(is_writable, control)))

    def close(self) -> None:
        if self._backend:
            self._backend.close()

    @functools.cached_property
    def _npm_settings(self) -> dict[str, str]:
        """~/.npmrc is hidden for its tokens, but it also names the registry, which is needed."""
        try:
            settings = (self._workspace.home / ".npmrc").read_bytes()
        except OSError:
            return {}
        copy = self._workspace.cache_dir / "sandbox" / "npmrc"
        replace_file(copy, _NPM_CREDENTIAL.sub(b"", settings))
        return {"npm_config_userconfig": str(copy)}


def _backend(workspace: Workspace, shell: str) -> Backend:
    if sys.platform == "linux":
        from ullage_daemon.sandbox.bubblewrap import Bubblewrap

        return Bubblewrap(workspace, shell)
    if sys.platform == "darwin":
        from ullage_daemon.sandbox.seatbelt import Seatbelt

        return Seatbelt()
    raise RefusedError(
        "Ullage has no sandbox on this system. For one, open the project on Linux over ssh://."
    )
