"""Whether a project has a sandbox, and the parts of it that last from command to command.

Those include the folders that keep what its commands download, from one run to the next.
"""

import contextlib
import functools
import itertools
import os
import re
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ullage_daemon.environment import Environment
from ullage_daemon.errors import RefusedError
from ullage_daemon.protocol import sensitive
from ullage_daemon.sandbox.questions import QuestionBroker
from ullage_daemon.snapshots.history import History
from ullage_daemon.workspace import Workspace

if TYPE_CHECKING:
    from ullage_daemon.sandbox.backend import Backend
    from ullage_daemon.sandbox.confinement import Confinement
    from ullage_daemon.sandbox.layout import CommandSpec, SandboxParts

_GUARDED_NAME = "|".join(map(re.escape, sensitive.RUNS_LATER | {".git"}))
_HOLDS_GUARDED = re.compile(rf"/({_GUARDED_NAME})($|/(?!objects|refs|logs|worktrees/.+/))")
_KEEP_DAYS = 30


class Sandbox:
    """A project's sandbox. The daemon's start only probes it, and the first command loads it."""

    def __init__(
        self, workspace: Workspace, environment: Environment, history: History, shell: str
    ) -> None:
        self._workspace, self._environment = workspace, environment
        self._history, self._shell = history, shell
        self._lock = threading.Lock()
        self._cleanup = contextlib.ExitStack()
        self._parts: SandboxParts | None = None
        self._changes_lock = threading.Lock()
        self._changed: dict[str, set[str]] = {}
        self.questions = QuestionBroker()
        self.unavailable: str | None = None
        """Why there is no sandbox, and what to do about it."""
        try:
            self._probe()
        except RefusedError as error:
            self.unavailable = str(error)
        except OSError as error:
            self.unavailable = f"The sandbox can't start: {error}."
        else:
            history.subscribe(self._note_changes)

    def prepare(self) -> "SandboxParts":
        """Start the parts that commands share, unless they are running."""
        if self.unavailable:
            raise RefusedError(f"The command was not run. {self.unavailable}")
        with self._lock:
            if self._parts and not self._parts.backend.is_usable:  # Something has killed a part.
                self._close()
                self._probe()
            self._parts = self._parts or self._assemble()
            return self._parts

    def confine(self, spec: "CommandSpec") -> "Confinement":
        from ullage_daemon.sandbox.confinement import Confinement

        parts = self.prepare()
        with self._lock:
            parts.guarded_files.save_harmless_settings()
            return Confinement(parts, spec)

    @contextlib.contextmanager
    def accepting_changes(self) -> Iterator[None]:
        """Keep changes to guarded files in this block from being blamed on a background command."""
        parts = self._parts
        if parts is None or not parts.guarded_files.has_writers:
            yield
            return
        before = parts.guarded_files.snapshot()
        try:
            yield
        finally:
            parts.guarded_files.accept_changes_since(before)

    def close(self) -> None:
        with self._lock:
            self._close()

    def _close(self) -> None:
        self._parts = None
        self._cleanup.close()

    def _probe(self) -> None:
        if sys.platform == "linux":
            from ullage_daemon.sandbox.linux.namespaces import Namespaces

            self._namespaces = Namespaces(self._workspace, self._shell)
            self._cleanup.callback(self._namespaces.close)
        elif sys.platform == "darwin":
            from ullage_daemon.sandbox.seatbelt import check_seatbelt

            check_seatbelt()
        else:
            raise RefusedError(
                "Ullage has no sandbox on this system. For one, open the project on Linux over "
                "ssh://."
            )

    def _assemble(self) -> "SandboxParts":
        from ullage_daemon.git.running import Git
        from ullage_daemon.sandbox.guarded_files import GuardedFiles
        from ullage_daemon.sandbox.layout import SandboxParts
        from ullage_daemon.sandbox.toolchains import Toolchains

        workspace = self._workspace
        scratch = f"{workspace.sandbox_temp_dir.parent}/sandbox-{os.urandom(3).hex()}"
        os.makedirs(scratch)
        workspace.sandbox_temp_dir.mkdir(exist_ok=True)
        store = self._cleanup.enter_context(claimed_folder(workspace.cache_dir))
        backend = self._backend(store, scratch)
        self._cleanup.callback(backend.close)
        home, checkout = str(workspace.home), str(workspace.checkout)
        toolchains = Toolchains(home, checkout, store, f"{scratch}/settings", backend.has_overlays)
        git = functools.partial(Git.anywhere, workspace, self._environment)
        guarded_files = GuardedFiles(checkout, scratch, git, self._take_changes)
        return SandboxParts(workspace, backend, toolchains, guarded_files, self.questions)

    def _backend(self, store: str, scratch: str) -> "Backend":
        temp = str(self._workspace.sandbox_temp_dir)
        if sys.platform == "linux":
            from ullage_daemon.sandbox.linux.bubblewrap import Bubblewrap

            return Bubblewrap(self._namespaces, store, scratch, temp)
        from ullage_daemon.sandbox.seatbelt import Seatbelt

        return Seatbelt(store, temp)

    def _note_changes(self, folder: str, names: list[str]) -> None:
        """Note changes that may touch guarded files. It hears of every file, so it is quick."""
        if _HOLDS_GUARDED.search(folder) or ".git" in names or sensitive.running_later(names):
            with self._changes_lock:
                self._changed.setdefault(folder, set()).update(names)

    def _take_changes(self) -> list[tuple[str, list[str]]]:
        self._history.refresh()
        with self._changes_lock:
            changed, self._changed = self._changed, {}
        return [(folder, list(names)) for folder, names in changed.items()]


@contextlib.contextmanager
def claimed_folder(cache_dir: Path) -> Iterator[str]:
    """Yield a folder that no other daemon has, because two can't share an overlay's."""
    for number in itertools.count():
        folder = cache_dir / "sandbox" / str(number)
        folder.mkdir(parents=True, exist_ok=True)
        with _folder_lock(folder) as is_free:
            if is_free:
                folder.touch()
                yield str(folder)
                return


def remove_idle_folders(cache_dir: Path) -> None:
    """Remove every project's idle folders, because a project may never be opened again."""
    before_s = time.time() - _KEEP_DAYS * 86_400
    for folder in cache_dir.parent.glob("*/sandbox/*"):
        with contextlib.suppress(OSError):
            if folder.stat().st_mtime < before_s:
                with _folder_lock(folder) as is_free:
                    if is_free:
                        _remove_tree(folder)


@contextlib.contextmanager
def _folder_lock(folder: Path) -> Iterator[bool]:
    assert sys.platform != "win32"
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_free = True
        except BlockingIOError:
            is_free = False
        yield is_free
    finally:
        os.close(descriptor)


def _remove_tree(top: Path) -> None:
    # Go makes the folders of its modules read-only.
    for folder, names, _ in os.walk(top):
        for path in (Path(folder, name) for name in names):
            if not path.is_symlink():
                path.chmod(0o700)
    shutil.rmtree(top)
