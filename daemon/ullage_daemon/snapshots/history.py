"""Undo as the rest of the daemon sees it: the recording of calls. It never fails a tool call."""

import os
import shutil
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from ullage_daemon.errors import RefusedError
from ullage_daemon.protocol.undo import ChangeSetState
from ullage_daemon.repository import Repository
from ullage_daemon.snapshots.blame import Change
from ullage_daemon.snapshots.scope import Limits, Scope
from ullage_daemon.snapshots.terminal_activity import TerminalActivity
from ullage_daemon.snapshots.uncopied import Uncopied
from ullage_daemon.workspace import state_name

if TYPE_CHECKING:
    from ullage_daemon.snapshots.recorder import Recorder


@dataclass
class Recording:
    """The record of one command."""

    uncopied: list[Uncopied] = field(default_factory=list)
    """What the command must not be able to change, unless the user has agreed."""
    finished: threading.Event | None = None
    """If given, the recording goes on until this is set, even after the call has returned."""


class History:
    """Records what calls change. It is thread-safe. A change set is a name that groups calls.

    Nothing is listed or stored before `prepare` or the first call that may change files.
    """

    def __init__(
        self,
        root: Path,
        state_dir: Path,
        *,
        repository: Callable[[], Repository | None] = lambda: None,
        git_program: Callable[[], str | None] = lambda: None,
        private: Iterable[Path] = (),
        limits: Limits = Limits(),  # noqa: B008 (frozen)
    ) -> None:
        self.root, self.state_dir, self._repository = root.resolve(), state_dir, repository
        self.saved_dir = state_dir / "saved"
        """Holds versions that are written out for the user, and can be written out again."""
        ours = frozenset(bytes(folder.resolve()) for folder in (state_dir, *private))
        self.terminal = TerminalActivity()
        self._scope = Scope(
            self.root, state_dir, ours, self.covered, git_program, limits, self.terminal
        )
        self.checkout, self.shared_dirs = self.root, frozenset[Path]()
        self._lock, self._ending = threading.Lock(), threading.Lock()
        self._opened: Recorder | None = None
        self._closed = False
        self._subscribers: list[Callable[[str, list[str]], None]] = []
        self._unended: dict[int, tuple[str, Recorder]] = {}
        self._unsaved_gaps: set[tuple[str, Path, str]] = set()

    def covered(self) -> list[Path]:
        """The whole checkout, and a worktree's shared git folder.

        They stay covered when a command deletes the `.git` that they were found by.
        """
        if repository := self._repository():
            self.checkout = min(self.checkout, repository.top)
            self.shared_dirs = self.shared_dirs | {repository.shared_dir}
        outside = (folder for folder in self.shared_dirs if self.checkout not in folder.parents)
        return [self.checkout, *sorted(outside)]

    def prepare(self) -> None:
        """Take the first snapshot. Whatever fails here is met again by a call."""
        with suppress(Exception):
            self.recorder().prepare()

    def subscribe(self, callback: Callable[[str, list[str]], None]) -> None:
        """Have snapshots report a folder and the names in it that may be new, changed or gone."""
        self._subscribers.append(callback)

    def refresh(self) -> bool:
        """Report what has changed. False if the caller must look for itself.

        Where the system gives no notice of changes, they are reported only around commands.
        """
        recorder = self._opened
        if recorder is None or not recorder.is_current:
            return False
        with suppress(OSError):
            if recorder.is_watching:
                recorder.snapshot(is_mid_command=True)
        return recorder.is_current

    @contextmanager
    def editing(self, change_set: str, path: Path) -> Iterator[bool]:
        """Record one write to a resolved path, which may be outside the project.

        Yields False if the store failed or had no room for what is there.
        """
        edit = None
        with self.noting_failure(change_set, path):
            recorder = self.recorder()
            edit = recorder.begin_edit(change_set, path)
        try:
            yield edit is not None and edit.before.kind != "no room"
        finally:
            if edit is not None:
                with self.noting_failure(change_set, path):
                    recorder.end_edit(edit)

    @contextmanager
    def running(self, change_set: str, *, guarded: bool = False) -> Iterator[Recording]:
        """Record what changes in the project while a command runs.

        A `guarded` command is kept from whatever has no copy, so it need not wait for copies.
        """
        recording, call = Recording(), None
        with self.noting_failure(change_set, self.root):
            recorder = self.recorder()
            call, recording.uncopied = recorder.begin_command(change_set, guarded=guarded)
        if call is None and guarded:
            reason = "the undo store can't be written"
            recording.uncopied = [Uncopied(folder, reason) for folder in self.covered()]
        try:
            yield recording
        finally:
            if call is not None:
                self._unended[call] = change_set, recorder
                if recording.finished is None or recording.finished.is_set():
                    self._end(call)
                else:
                    with self.noting_failure(change_set, self.root):
                        recorder.move_to_background(call)
                    ending = (call, recording.finished)
                    threading.Thread(target=self._end, args=ending, daemon=True).start()

    def await_copies(self, cancelled: threading.Event) -> None:
        """Give the copies that are being made some seconds to finish."""
        if recorder := self._opened:
            recorder.backlog.wait_unless(cancelled)

    def changes(self, sets: Sequence[ChangeSetState]) -> list[dict[str, list[Change]]]:
        """Return, for each change set, its changes that are still applied, by path."""
        self._save_gaps()
        self.covered()
        recorder = self.recorder()
        if recorder.open_sets(with_background=True) & {each.change_set for each in sets}:
            with suppress(OSError):
                recorder.snapshot()
        return recorder.applied_changes(sets)

    def gaps(self, sets: Sequence[ChangeSetState]) -> list[tuple[Path, str]]:
        """Where and why the record of these is incomplete, even if the store can't say."""
        parts = {name for each in sets for name in each.parts()}
        gaps = [(path, reason) for name, path, reason in self._unsaved_gaps.copy() if name in parts]
        with suppress(OSError):
            gaps += self.recorder().gaps(parts)
        return gaps

    def forget(self, prefixes: list[str], *, is_last: bool = False) -> None:
        """Forget change sets. With `is_last` the store goes too, unless it has others' calls."""
        shutil.rmtree(self.saved_dir, ignore_errors=True)
        try:
            if self.state_dir.exists() and self.recorder().forget(prefixes) and is_last:
                with self._lock:
                    self._release()
                    shutil.rmtree(self.state_dir)
        except OSError as error:
            raise RefusedError(f"They could not be removed: {error}.") from error

    def adopt(self, old_root: Path) -> None:
        """Take over the store that this project had under another name, unless it has one."""
        with suppress(OSError):
            with self._lock:
                self._release()
                self.state_dir.with_name(state_name(old_root)).rename(self.state_dir)
            self.recorder().move_paths(bytes(old_root), bytes(self.root))
            with self._lock:
                self._release()

    def remove_idle_stores(self) -> None:
        """Remove every project's idle store, because a project may never be opened again."""
        before_s = time.time() - self._scope.limits.keep_days * 86_400
        with suppress(OSError):
            for store in self.state_dir.parent.iterdir():
                with suppress(OSError):
                    if all(each.stat().st_mtime < before_s for each in (store, *store.iterdir())):
                        shutil.rmtree(store)

    def close(self) -> None:
        for call in list(self._unended):
            self._end(call)
        self._save_gaps()
        with self._lock:
            self._closed = True
            self._release()

    def recorder(self) -> "Recorder":
        with self._lock:
            if self._closed:
                raise OSError("the project was closed")
            if self._opened and self._opened.was_removed():
                self._release()
            if self._opened is None:
                try:
                    # Python can be built without sqlite3 or zlib, and the tools must still work.
                    from ullage_daemon.snapshots.recorder import Recorder
                except ImportError as error:
                    raise OSError(
                        f"this machine's Python lacks {error.name}. Install one that has it"
                    ) from error
                self._opened = Recorder(self._scope, self._report)
            return self._opened

    @contextmanager
    def noting_failure(self, change_set: str, path: Path) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # noqa: BLE001 (whatever it was, the call goes on)
            self._unsaved_gaps.add((change_set, path, not_recorded(error)))
        self._save_gaps()

    def _release(self) -> None:
        if self._opened:
            self._opened.close()
            self._opened = None

    def _end(self, call: int, finished: threading.Event | None = None) -> None:
        if finished:
            finished.wait()
        with self._ending:
            if owner := self._unended.pop(call, None):
                with self.noting_failure(owner[0], self.root):
                    owner[1].end_command(call)

    def _report(self, folder: bytes, names: list[bytes]) -> None:
        if self._subscribers and names:
            decoded = os.fsdecode(folder), os.fsdecode(b"\0".join(names)).split("\0")
            for callback in self._subscribers:
                callback(*decoded)

    def _save_gaps(self) -> None:
        """Save the gaps in the record, which wait in memory while the store can't be written."""
        with suppress(OSError):
            for gap in self._unsaved_gaps.copy():
                self.recorder().add_gap(*gap)
                self._unsaved_gaps.discard(gap)


def not_recorded(error: Exception) -> str:
    return f"Some changes were not recorded: {error}."
