"""Takes snapshots around calls and reads the record back. Any method may raise `OSError`."""

import os
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from ullage_daemon.protocol.undo import ChangeSetState
from ullage_daemon.snapshots.blame import Change
from ullage_daemon.snapshots.content_store import ContentStore
from ullage_daemon.snapshots.copier import SOURCE_MAX_BYTES, Backlog, Copier
from ullage_daemon.snapshots.database import PATH_COLUMNS, UndoDb
from ullage_daemon.snapshots.git_blobs import GitBlobStore
from ullage_daemon.snapshots.journal import Journal
from ullage_daemon.snapshots.migration import migrate
from ullage_daemon.snapshots.mirror import FolderState, Mirror
from ullage_daemon.snapshots.scan import Report, Scan
from ullage_daemon.snapshots.scope import Scope
from ullage_daemon.snapshots.uncopied import Uncopied, UncopiedList
from ullage_daemon.snapshots.versions import ABSENT, Version, try_lstat
from ullage_daemon.snapshots.watcher import Watcher

# While a command runs, a snapshot is taken this often, but for no more than 2% of the time.
_TICK_S, _TICK_RATIO = 1.0, 50
_PRUNE_EVERY_S = 3600
_UNLISTED_STATES: tuple[FolderState, ...] = ("unlisted", "deferred")
_NOT_LISTED = "Some folders had not been listed when a command ran, so changes there are missing."


class OpenEdit(NamedTuple):
    call: int
    paths: list[bytes]
    """The folders that the edit may have to make, and then the file."""
    before: Version


class Recorder:
    """Runs the snapshots. It is thread-safe, and does its maintenance on a thread of its own."""

    def __init__(self, scope: Scope, report: Report) -> None:
        self._scope, self._report = scope, report
        database = self._database = UndoDb(scope.state_dir)
        journal = self._journal = Journal(database)
        mirror = self._mirror = Mirror(database, journal, scope.terminal)
        copies = self._copies = ContentStore(database)
        self._copier = Copier(scope, database, journal, mirror, copies)
        self._git_blobs = GitBlobStore(scope, database, journal, mirror, copies)
        self._uncopied = UncopiedList(mirror)
        try:
            migrate(database, journal, copies, scope.root)
        except OSError:
            database.close()
            raise
        self._watcher = Watcher(is_wanted=scope.limits.watch)
        self._scanning = threading.Lock()
        self.is_current = False
        """There has been a snapshot, and the latest one succeeded."""
        self._tops: list[bytes] = []
        self._left_to_copy: dict[bytes, int] = {}
        self.backlog = Backlog(
            scope.limits, database, mirror, self._copier, self._git_blobs, self._list_deferred
        )
        self._prune_due_s = 0.0
        self._has_work, self._closing = threading.Event(), threading.Event()
        threading.Thread(target=self._run_maintenance, daemon=True).start()

    @property
    def is_watching(self) -> bool:
        return self._watcher.is_working

    def move_paths(self, old_root: bytes, new_root: bytes) -> None:
        with self._database.transaction():
            for table, column in PATH_COLUMNS:
                self._database.execute(
                    f"UPDATE OR REPLACE {table} SET {column} = "
                    f"CAST(?2 || substr({column}, length(?1) + 1) AS BLOB) "
                    f"WHERE {column} = ?1 OR substr({column}, 1, length(?3)) = ?3",
                    (old_root, new_root, old_root + os.fsencode(os.sep)),
                )

    def prepare(self) -> None:
        """Take the first snapshot to its end, and prune if that is due."""
        self.snapshot()
        self.backlog.wait()
        if self._prune_if_due():
            self.snapshot()
            self.backlog.wait()

    def snapshot(self, *, is_mid_command: bool = False) -> None:
        """Bring the mirror up to date and copy what has changed.

        In mid-command only small files are copied, as larger ones are likely to change again.
        """
        with self._scanning:
            started_s = time.monotonic()
            self._tops = list(map(bytes, self._scope.covered()))
            self._scope.terminal.begin_scan()
            changed = self._watcher.take(self._tops)
            if is_mid_command and self.is_current and not changed:
                return
            try:
                with self._database.transaction():
                    scan = self._scan()
                    scan.run(changed, is_mid_command=is_mid_command)
                    self._copy(scan.to_copy, is_mid_command=is_mid_command)
                    self._close_abandoned()
                    lost_objects = self._git_blobs.after_scan(scan.earlier)
                    has_backlog = not is_mid_command and self.backlog.has_work()
                if lost_objects:
                    self._git_blobs.check()
            except BaseException:
                self.is_current = False
                self._watcher.put_back(dict.fromkeys(self._tops, True))
                raise
            self.is_current = True
            if has_backlog or lost_objects:
                self.backlog.start(started_s)

    def begin_command(self, change_set: str, *, guarded: bool) -> tuple[int, list[Uncopied]]:
        """Begin a command. Return its number and, if it is guarded, what it must not change."""
        self.snapshot()
        for _ in range(2):  # More may have been found while the backlog was being copied.
            if self.backlog.wait_before_command(guarded=guarded):
                self.snapshot()
        with self._database.transaction():
            uncopied = []
            if guarded:
                revision, is_copying = self._database.revision(), self.backlog.is_running
                uncopied = self._uncopied.paths(self._tops, revision, is_copying=is_copying)
            elif any(map(self._mirror.folders_in_state, _UNLISTED_STATES)):
                self._journal.add_gap(change_set, self._scope.root, _NOT_LISTED)
            call = self._journal.begin(change_set, None, is_guarded=guarded)
        self.backlog.pause_for_command()
        self._has_work.set()
        return call, uncopied

    def move_to_background(self, call: int) -> None:
        self.snapshot()
        with self._database.transaction():
            self._journal.move_to_background(call)

    def end_command(self, call: int) -> None:
        try:
            self._journal.under_way[call] = time.time_ns()
            self.snapshot()
            with self._database.transaction():
                self._journal.end(call)
        finally:
            self._journal.under_way.pop(call, None)
            self._has_work.set()

    def begin_edit(self, change_set: str, path: Path) -> OpenEdit:
        missing = takewhile(lambda folder: try_lstat(folder) is None, path.parents)
        paths = [*map(bytes, reversed(list(missing))), bytes(path)]
        top = self._scope.covered()[0]
        with self._database.transaction():
            # A scan that first met these during the edit would take them for folders that it made.
            for folder in reversed(Path(os.fsdecode(paths[0])).parents):
                is_unknown = self._mirror.entry(bytes(folder)).version == ABSENT
                if is_unknown and folder.is_relative_to(top):
                    self._mirror.update(bytes(folder), try_lstat(folder), watched=False)
            self._update(paths)
            call = self._journal.begin(change_set, paths[-1])
            return OpenEdit(call, paths, self._mirror.entry(paths[-1]).version)

    def end_edit(self, edit: OpenEdit) -> None:
        try:
            with self._database.transaction():
                self._update(edit.paths)
                self._journal.end(edit.call)
        finally:
            self._journal.under_way.pop(edit.call, None)

    def add_changes(self, change_set: str, path: Path, changes: list[Change]) -> None:
        """Record a change set's share of a write that was made for several."""
        with self._database.transaction():
            call = self._journal.begin(change_set, bytes(path))
            del self._journal.under_way[call]
            for change in changes:
                self._journal.add_change(change_set, bytes(path), change)
            self._journal.end(call)

    def add_gap(self, change_set: str, path: Path, reason: str) -> None:
        with self._database.transaction():
            self._journal.add_gap(change_set, path, reason)

    def open_sets(self, *, with_background: bool) -> set[str]:
        """The change sets that have a call under way."""
        with self._database.transaction():
            calls = self._mirror.calls
        return {call.change_set for call in calls if with_background or not call.is_background}

    def applied_changes(self, sets: Collection[ChangeSetState]) -> list[dict[str, list[Change]]]:
        """Return each set's still applied changes. A path follows its last undo or redo."""
        missing = self._git_blobs.copy_changed(self._copier.disk_has_room)
        with self._database.transaction():
            found = [self._applied_changes(each) for each in sets]
        for made in (made for changes in found for made in changes.values()) if missing else ():
            if made[0].before.digest in missing:
                made[0] = made[0]._replace(before=Version("left to git"))
        return found

    def gaps(self, change_sets: Collection[str]) -> list[tuple[Path, str]]:
        with self._database.transaction():
            return [gap for name in change_sets for gap in self._journal.gaps(name)]

    def latest_loss(self) -> int:
        with self._database.transaction():
            return self._journal.latest_loss()

    def content(self, digest: bytes) -> Iterator[bytes]:
        with self._database.transaction():
            parts = self._copies.parts(digest)
        if not parts:
            yield from self._git_blobs.content(digest)
        for part in parts:
            with self._database.transaction():
                piece = self._copies.piece(part)
            yield piece

    def forget(self, prefixes: list[str]) -> bool:
        """Forget change sets, and return whether the store now has no call at all."""
        with self._database.transaction():
            self._journal.forget(prefixes)
            self._copies.drop_unused()
            self._database.shrink()
            return not (self._journal.finished_sets() or self._mirror.calls)

    def was_removed(self) -> bool:
        return self._database.was_removed()

    def close(self) -> None:
        self._closing.set()
        self._has_work.set()
        self._watcher.close()
        self._database.close()

    def _scan(self) -> Scan:
        parts = (self._database, self._mirror, self._watcher, self._git_blobs)
        return Scan(self._scope, self._tops, *parts, self._report)

    def _copy(self, sizes: dict[bytes, int], *, is_mid_command: bool) -> None:
        if is_mid_command:
            large = {path: size for path, size in sizes.items() if size > SOURCE_MAX_BYTES}
            self._left_to_copy |= large
            sizes = {path: size for path, size in sizes.items() if path not in large}
        else:
            sizes, self._left_to_copy = self._left_to_copy | sizes, {}
        self._copier.copy_changed(sizes)

    def _update(self, paths: list[bytes]) -> None:
        for path in paths:
            self._mirror.update(path, try_lstat(path))
        self._copier.copy_edited(paths[-1])

    def _close_abandoned(self) -> None:
        """End the abandoned calls, to which the snapshot has just attributed their changes."""
        if any(call.abandoned for call in self._mirror.calls):
            for number, call in self._journal.open_calls().items():
                if call.abandoned:
                    if call.path:
                        self._update([call.path])
                    self._journal.end(number)

    def _list_deferred(self, folder: bytes) -> None:
        with self._scanning, self._database.transaction():
            self._scan().walk(folder)

    def _run_maintenance(self) -> None:
        """Take snapshots during long commands, since the user may save files that they destroy."""
        pause_s = _TICK_S
        while self._has_work.wait() and not self._closing.wait(pause_s):
            self._has_work.clear()
            started_s = time.monotonic()
            with suppress(OSError):
                if self._journal.under_way:
                    self._has_work.set()
                    self.snapshot(is_mid_command=True)
                pause_s = max(_TICK_S, (time.monotonic() - started_s) * _TICK_RATIO)
                if not self._journal.under_way:
                    self._git_blobs.copy_changed(self._copier.disk_has_room)
                    self._prune_if_due()

    def _prune_if_due(self) -> bool:
        if time.monotonic() < self._prune_due_s or self.backlog.is_running:
            return False
        self._prune_due_s = time.monotonic() + _PRUNE_EVERY_S
        with self._database.transaction():
            self._copier.prune()
        return True

    def _applied_changes(self, state: ChangeSetState) -> dict[str, list[Change]]:
        changes = dict(self._journal.changes(state.change_set))
        edited = {name for name, made in changes.items() if any(each.is_edit for each in made)}
        for reversal in state.since:
            later = self._journal.changes(reversal.change_set)
            changes = {name: made for name, made in changes.items() if name not in later}
            for name, made in later.items() if reversal.put_back else ():
                changes[name] = [each._replace(is_edit=name in edited) for each in made]
        return changes
