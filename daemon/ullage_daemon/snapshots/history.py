"""Undo as the rest of the daemon sees it. Recording never fails a tool call, or holds one long."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ullage_daemon.errors import RefusedError
from ullage_daemon.protocol.undo import Standing, UndoItem, UndoOutcome
from ullage_daemon.snapshots.blame import Change
from ullage_daemon.snapshots.plan import Step, plan
from ullage_daemon.snapshots.restore import restore
from ullage_daemon.snapshots.scope import Limits, Scope, TooManyFilesError
from ullage_daemon.snapshots.together import merged, shares
from ullage_daemon.snapshots.versions import readable

if TYPE_CHECKING:
    from ullage_daemon.snapshots.recorder import Recorder

_PRUNE_EVERY_S = 3600


class Uncopied(NamedTuple):
    """A file or a folder that undo could not bring back."""

    path: Path
    reason: str
    """A clause, such as "it is larger than 256 MB"."""


@dataclass
class Recording:
    """The record of one command."""

    uncopied: list[Uncopied] = field(default_factory=list)
    """What the command must not be able to change, unless the user has agreed."""
    finished: threading.Event | None = None

    def follow(self, finished: threading.Event) -> None:
        """Go on recording until this is set, even after the call has returned."""
        self.finished = finished


class History:
    """Thread-safe. A change set is any string that groups calls, such as one turn's."""

    def __init__(
        self,
        root: Path,
        state_dir: Path,
        *,
        private: Iterable[Path] = (),
        limits: Limits = Limits(),  # noqa: B008 (frozen)
    ) -> None:
        ours = frozenset(folder.resolve() for folder in (state_dir, *private))
        self._scope = Scope(root.resolve(), ours, limits)
        self._state_dir = state_dir
        self._lock = threading.Lock()
        self._opened: Recorder | None = None
        self._closed = False
        # Scans have a thread of their own, so that a call can stop waiting for one.
        self._scanner = futures.ThreadPoolExecutor(1, "snapshots")
        self._overdue: futures.Future[None] | None = None
        self._too_large = False
        self._prune_due_s = time.monotonic() + _PRUNE_EVERY_S
        self._unsaved_gaps: set[tuple[str, Path, str]] = set()

    def warm(self) -> None:
        """Take the first snapshot and prune. Whatever fails here is met again by a call."""
        for job in (lambda: self._recorder().prune(), self._snapshot):
            with suppress(Exception):
                self._scanner.submit(job).result()

    @contextmanager
    def editing(self, change_set: str, path: Path) -> Iterator[bool]:
        """Record one write to a resolved path, which may be ignored or outside the workspace.

        Yields False if the store failed or had no room for what is there.
        """
        edit = None
        with self._noting_failure(change_set, path):
            edit = self._recorder().begin_edit(change_set, path)
        try:
            yield edit is not None and edit.before.kind != "no room"
        finally:
            if edit is not None:
                with self._noting_failure(change_set, path):
                    self._recorder().end_edit(edit)

    @contextmanager
    def running(self, change_set: str, *, guarded: bool = False) -> Iterator[Recording]:
        """Record what changes in the workspace while a command runs."""
        call = None
        with self._noting_failure(change_set, self._scope.root):
            self._await_snapshot()
            call = self._recorder().begin_command(change_set)
        try:
            yield Recording()
        finally:
            if call is not None:
                with self._noting_failure(change_set, self._scope.root):
                    self._end_command(call)

    def subscribe(self, callback: Callable[[str, list[str]], None]) -> None:
        """Have `refresh` report the names in each folder that are new or changed."""

    def refresh(self) -> bool:
        """Report all that has changed. False if the caller must look for itself."""
        return False

    def plan(self, sets: Sequence[Standing]) -> list[UndoItem]:
        """What `undo` would do, and what it would leave, sorted by path."""
        parts = {name for each in sets for name in each.parts()}
        try:
            steps = plan(merged(self.changes(sets)), self.copy)
            steps += self._recorder().omissions(parts, steps)
        except OSError as error:
            steps = [Step(self._scope.root, "unrestorable", _failure(error))]
        steps += [
            Step(path, "unrestorable", reason)
            for owner, path, reason in self._unsaved_gaps.copy()
            if owner in parts
        ]
        items = {
            UndoItem(self.label(step.path), step.verdict, step.detail, step.deletes)
            for step in steps
        }
        return sorted(items, key=lambda item: (item.path, item.verdict, item.detail))

    def undo(
        self, sets: Sequence[Standing], record_as: Sequence[str], overwrite: Iterable[str]
    ) -> UndoOutcome:
        """Restore what the plan says and the conflicts named.

        A path that could not be written is still in the next plan. If none could be, the request
        is refused with the reason.
        """

        def makers(path: Path) -> dict[str, list[Change]]:
            pairs = zip(record_as, changes, strict=True)
            return {name: made[str(path)] for name, made in pairs if str(path) in made}

        def name_for(step: Step) -> str:
            first, *others = makers(step.path)
            return f"{first}+" if others else first

        chosen = set(overwrite)
        try:
            changes = self.changes(sets)
            steps = [
                step
                for step in plan(merged(changes), self.copy)
                if step.verdict == "restore"
                or (step.verdict == "conflict" and self.label(step.path) in chosen)
            ]
            restored = set(self.write(steps, name_for))
        except OSError as error:
            raise RefusedError(f"Nothing was undone: {error}.") from error
        for step in steps:
            if step.path in restored and len(made := makers(step.path)) > 1:
                for name, share in shares(step, made).items():
                    with self._noting_failure(name, step.path):
                        self._recorder().add_changes(name, step.path, share)
        failed = {step.path for step in steps if not step.if_emptied} - restored
        return UndoOutcome(
            [sorted(self.label(p) for p in restored if str(p) in each) for each in changes],
            sorted(map(self.label, failed)),
        )

    def changes(self, sets: Sequence[Standing]) -> list[dict[str, list[Change]]]:
        """What stands of each, by path."""
        self._save_gaps()
        if self._recorder().is_unfinished({each.change_set for each in sets}):
            with suppress(OSError):
                self._await_snapshot()
        return [self._recorder().standing(each) for each in sets]

    def gaps(self, sets: Sequence[Standing]) -> list[str]:
        """Why the record of these is incomplete, if it is."""
        gaps = self._recorder().gaps([name for each in sets for name in each.parts()])
        return sorted({reason for _, reason in gaps})

    def copy(self, digest: bytes) -> bytes:
        return self._recorder().copy(digest)

    def write(self, steps: list[Step], name_for: Callable[[Step], str]) -> list[Path]:
        """Carry out the steps that can be, each recorded in the change set named for it."""

        @contextmanager
        def recording(step: Step) -> Iterator[None]:
            with self.editing(name_for(step), step.path) as copied:
                if step.verdict == "conflict" and not copied:
                    raise OSError("no copy of your version could be kept")
                yield

        return restore(steps, self.copy, recording)

    def forget(self, prefixes: list[str]) -> None:
        """In turn with the scans, one of which may have made a copy that it has yet to list."""
        try:
            self._scanner.submit(lambda: self._recorder().forget(prefixes)).result()
        except OSError as error:
            raise RefusedError(f"They could not be removed: {error}.") from error

    def label(self, path: Path) -> str:
        """A path as the user sees it."""
        root = self._scope.root.parts  # `relative_to` takes ten times as long.
        is_inside = path.parts[: len(root)] == root
        return readable("/".join(path.parts[len(root) :]) or "." if is_inside else path)

    def close(self) -> None:
        self._save_gaps()
        with self._lock:
            self._closed = True
        self._scanner.shutdown(wait=False)
        if self._opened:
            self._opened.close()

    def _recorder(self) -> "Recorder":
        with self._lock:
            if self._closed:
                raise OSError("the project was closed")
            if self._opened is None:
                try:
                    # Python can be built without sqlite3 or zlib, and the tools must still work.
                    from ullage_daemon.snapshots.recorder import Recorder
                except ImportError as error:
                    raise OSError(
                        f"this machine's Python lacks {error.name}. Install one that has it"
                    ) from error
                self._opened = Recorder(self._scope, self._state_dir)
            return self._opened

    def _snapshot(self) -> None:
        if self._too_large:
            raise TooManyFilesError(self._scope.limits.max_files)
        try:
            self._recorder().snapshot()
        except TooManyFilesError:
            self._too_large = True  # Counting again would cost every command a second.
            raise

    def _await_snapshot(self) -> None:
        # Once one command has waited in vain, the next ones don't wait for the same scan.
        if self._overdue is None or self._overdue.done():
            job = self._scanner.submit(self._snapshot)
            if futures.wait([job], self._scope.limits.wait_s).done:
                return job.result()
            self._overdue = job
        raise OSError("the snapshot wasn't ready in time, and the command went ahead")

    def _end_command(self, call: int) -> None:
        job = self._scanner.submit(self._recorder().end_command, call)
        if time.monotonic() > self._prune_due_s:
            self._prune_due_s = time.monotonic() + _PRUNE_EVERY_S
            self._scanner.submit(self._recorder().prune)
        with suppress(futures.TimeoutError):  # It finishes by itself.
            job.result(self._scope.limits.wait_s)

    @contextmanager
    def _noting_failure(self, change_set: str, path: Path) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # noqa: BLE001 (whatever it was, the call goes on)
            self._unsaved_gaps.add((change_set, path, _failure(error)))
        self._save_gaps()

    def _save_gaps(self) -> None:
        """Gaps wait in memory for as long as the store can't be written."""
        with suppress(OSError):
            for gap in self._unsaved_gaps.copy():
                self._recorder().add_gap(*gap)
                self._unsaved_gaps.discard(gap)


def _failure(error: Exception) -> str:
    return f"Some changes were not recorded: {error}."
