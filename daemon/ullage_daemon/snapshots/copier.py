"""Copies pending files into the store, and decides what there is room for.

The `Backlog` does the slow part of a large snapshot on a thread, and decides how long a command
waits for it.
"""

import os
import shutil
import stat
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum

from ullage_daemon.limits import CHANGE_MAX_BYTES
from ullage_daemon.snapshots import versions
from ullage_daemon.snapshots.content_store import ContentStore, NoRoomError
from ullage_daemon.snapshots.database import UndoDb
from ullage_daemon.snapshots.git_blobs import GitBlobStore
from ullage_daemon.snapshots.journal import Journal
from ullage_daemon.snapshots.mirror import SEPARATOR, Mirror
from ullage_daemon.snapshots.scope import Limits, Scope
from ullage_daemon.snapshots.uncopied import MAX_PATHS
from ullage_daemon.snapshots.versions import stat_version, try_lstat

_DAY_NS = 86_400 * 10**9
SOURCE_MAX_BYTES = 256 * 2**10
# A command that writes more than this in small files is making data, and not source.
_SOURCES_MAX_BYTES = 32 * 2**20
# The project as it was first found may take this share of the store. The rest is for changes.
_FOUND_SHARE = 0.5
_BULKY_SHARE = 0.85
_PRUNED_SHARE = 0.7
_RETRY_ROOM_S = 60
# A backlog this small is always waited for, since that takes a few tenths of a second at most.
_SMALL_BACKLOG_FILES, _SMALL_BACKLOG_BYTES = 2_000, 16 * 2**20
# However long the listing took, this is enough to copy the files at the project's top.
_GRACE_S = 0.05
# The work pauses this long after a command begins, since it would double a quick one's time.
_PAUSE_FOR_COMMAND_S = 0.05
# Once a command has waited this long in vain, later ones don't wait for the same backlog.
_LONG_WAIT_S = 1.0


class Priority(Enum):
    EDIT = "has room whatever the store's size, and even in the disk's last gigabyte"
    SOURCE = "may fill the store, and push out any turn but the last"
    BULKY = "may fill most of the store, and push out turns that are over a day old"


class Copier:
    """Copies files. Call it in a transaction, which it lets others interrupt."""

    def __init__(
        self,
        scope: Scope,
        database: UndoDb,
        journal: Journal,
        mirror: Mirror,
        copies: ContentStore,
    ) -> None:
        self._scope, self._limits, self._database = scope, scope.limits, database
        self._journal, self._mirror, self._copies = journal, mirror, copies
        self._no_room_until_s = dict.fromkeys(Priority, 0.0)

    def copy_edited(self, path: bytes) -> None:
        """Copy a file for an edit, whether or not git has it, and whatever room is left."""
        entry = self._mirror.entry(path)
        if entry.is_borrowed or entry.version.kind in ("pending", "no room"):
            status = try_lstat(path)
            is_text_sized = status and status.st_size <= CHANGE_MAX_BYTES
            self._copy(path, status, Priority.EDIT if is_text_sized else Priority.BULKY)

    def copy_changed(self, sizes: Mapping[bytes, int]) -> None:
        """Copy changed files, smallest first. Those that there is no time for join the backlog."""
        deadline_s, total_bytes = time.monotonic() + self._limits.wait_s, 0
        for path in sorted(sizes, key=sizes.__getitem__):
            total_bytes += sizes[path]
            is_source = sizes[path] <= SOURCE_MAX_BYTES and total_bytes <= _SOURCES_MAX_BYTES
            self._copy_pending(path, Priority.SOURCE if is_source else Priority.BULKY)
            if time.monotonic() > deadline_s:
                return

    def copy_backlog(self, before_each: Callable[[], None]) -> None:
        """Copy the files that were there all along, from the lightest folders to the heaviest."""
        room_bytes = min(
            int(self._limits.store_max_bytes * _FOUND_SHARE) - self._mirror.copied_bytes(),
            self._free_bytes(),
        )
        for folder in _lightest_first(self._mirror.pending_bytes_by_folder()):
            files = [each for each in self._mirror.uncopied_in(folder) if each[1] == "pending"]
            fitting, needed_bytes = [], 0
            for path, _, size_bytes in files:
                if needed_bytes + size_bytes <= room_bytes:
                    fitting.append(path)
                    needed_bytes += size_bytes
            # With that many left over, commands are kept from the whole folder in any case.
            if len(files) - len(fitting) <= MAX_PATHS:
                room_bytes -= needed_bytes
                for path in fitting:
                    before_each()
                    self._copy_pending(path, Priority.BULKY, is_found=True)
            if len(fitting) < len(files):
                self._mirror.mark_no_room(folder)

    def disk_has_room(self, size_bytes: int) -> bool:
        return size_bytes <= self._free_bytes()

    def prune(self) -> None:
        """Forget the change sets that are too old, and give the space back to the disk."""
        before_ns = time.time_ns() - self._limits.keep_days * _DAY_NS
        for change_set, last_ns in self._journal.finished_sets():
            if last_ns < before_ns:
                self._journal.expire(change_set, self._scope.root)
        self._mirror.forget_unwatched()
        self._make_room(_DAY_NS)
        self._mirror.retry_no_room()
        self._database.sweep(before_ns)
        self._database.shrink()

    def _copy_pending(self, path: bytes, priority: Priority, *, is_found: bool = False) -> None:
        self._database.let_others_in()
        if self._mirror.entry(path).version.kind == "pending":
            status = None
            with suppress(OSError):
                status = try_lstat(path)
            self._copy(path, status, priority, is_found=is_found)

    def _copy(
        self,
        path: bytes,
        status: os.stat_result | None,
        priority: Priority,
        *,
        is_found: bool = False,
    ) -> None:
        entry = self._mirror.entry(path)
        has_same_stamp = status and entry.stamp == versions.stamp(status)
        if entry.version != stat_version(status) and not has_same_stamp:
            self._mirror.update(path, status)  # It has changed again since it was seen.
        if status is None or (version := stat_version(status)).kind != "pending":
            return
        if stat.S_ISLNK(status.st_mode):  # No sandbox can make a link read-only.
            priority = Priority.EDIT
        is_new = True
        try:
            digest, is_new = self._add(path, status, priority)
            if is_found and self._was_written_by_a_command(path, status):
                return
            version = versions.with_digest(status, digest)
        except NoRoomError:
            version = version._replace(kind="no room")
        except OSError:
            version = version._replace(kind="unreadable")
        self._mirror.settle(path, status, version, is_new=is_new)

    def _add(self, path: bytes, status: os.stat_result, priority: Priority) -> tuple[bytes, bool]:
        def has_room(size_bytes: int) -> bool:
            return priority is Priority.EDIT or (
                self._store_has_room(size_bytes, priority) and self.disk_has_room(size_bytes)
            )

        with suppress(NoRoomError):
            return self._copies.add(*versions.content_of(path, status), has_room)
        if time.monotonic() > self._no_room_until_s[priority]:
            self._make_room(_DAY_NS if priority is Priority.BULKY else 0)
            with suppress(NoRoomError):
                return self._copies.add(*versions.content_of(path, status), has_room)
            self._copies.drop_unused()
            self._no_room_until_s[priority] = time.monotonic() + _RETRY_ROOM_S
        raise NoRoomError

    def _was_written_by_a_command(self, path: bytes, status: os.stat_result) -> bool:
        """Whether a running command changed the file, so that the copy is not what it found."""
        is_running = any(not (call.path or call.is_background) for call in self._mirror.calls)
        return is_running and stat_version(try_lstat(path)) != stat_version(status)

    def _store_has_room(self, size_bytes: int, priority: Priority) -> bool:
        share = _BULKY_SHARE if priority is Priority.BULKY else 1
        return self._database.used_bytes() + size_bytes <= self._limits.store_max_bytes * share

    def _free_bytes(self) -> int:
        return shutil.disk_usage(self._scope.state_dir).free - self._limits.disk_reserve_bytes

    def _make_room(self, min_age_ns: int) -> None:
        """Drop unused copies, then the oldest change sets for as long as the store is crowded."""
        before_ns = time.time_ns() - min_age_ns
        old = [name for name, last_ns in self._journal.finished_sets()[:-1] if last_ns < before_ns]
        self._copies.drop_unused()
        while old and self._database.used_bytes() > self._limits.store_max_bytes * _PRUNED_SHARE:
            count = len(old) // 4 or 1
            for change_set in old[:count]:
                self._journal.expire(change_set, self._scope.root)
            del old[:count]
            self._copies.drop_unused()


def _lightest_first(sizes: Mapping[bytes, int]) -> list[bytes]:
    """Sort folders: parents first, and siblings by their total size, smallest first."""
    ways = {folder: tuple(folder.split(SEPARATOR)) for folder in sizes}
    totals = Counter[tuple[bytes, ...]]()
    for folder, way in ways.items():
        for depth in range(len(way)):
            totals[way[: depth + 1]] += sizes[folder]

    def weights(folder: bytes) -> list[tuple[int, bytes]]:
        way = ways[folder]
        return [(totals[way[: depth + 1]], name) for depth, name in enumerate(way)]

    return sorted(sizes, key=weights)


class Backlog:
    """The files that are not copied yet, and the folders whose listing was deferred."""

    def __init__(
        self,
        limits: Limits,
        database: UndoDb,
        mirror: Mirror,
        copier: Copier,
        git_blobs: GitBlobStore,
        list_folder: Callable[[bytes], None],
    ) -> None:
        self._limits, self._database, self._mirror = limits, database, mirror
        self._copier, self._git_blobs, self._list_folder = copier, git_blobs, list_folder
        self._thread = threading.Thread()
        self._wait_ends_s = self._resumes_s = 0.0
        self._is_overdue = False

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def has_work(self) -> bool:
        """Whether anything is left to copy, check or list. Call it in a transaction."""
        has_files = self._mirror.pending_total(1)[0] or self._git_blobs.is_unchecked
        return bool(has_files or self._mirror.folders_in_state("deferred"))

    def start(self, snapshot_started_s: float) -> None:
        if not self.is_running:
            usual_end_s = snapshot_started_s + self._limits.first_wait_s
            self._wait_ends_s = max(usual_end_s, time.monotonic() + _GRACE_S)
            self._is_overdue = False
            thread = threading.Thread(target=self._work, daemon=True)
            thread.start()
            self._thread = thread

    def wait(self, timeout_s: float | None = None) -> bool:
        """Wait for the backlog, and return whether it is done."""
        if (thread := self._thread).is_alive():
            thread.join(timeout_s)
        return not thread.is_alive()

    def wait_before_command(self, *, guarded: bool) -> bool:
        """Wait as a command must, and say if it did. An unguarded one needs all its copies."""
        if self._is_overdue or not self.is_running:
            return False
        must_wait = not guarded or self._is_small()
        wait_s = self._limits.wait_s if must_wait else self._wait_ends_s - time.monotonic()
        if wait_s > 0:
            self._is_overdue = not self.wait(wait_s) and wait_s >= _LONG_WAIT_S
        return wait_s > 0

    def wait_unless(self, cancelled: threading.Event) -> None:
        deadline_s = time.monotonic() + self._limits.wait_s
        while not (cancelled.is_set() or self.wait(_GRACE_S)) and time.monotonic() < deadline_s:
            pass

    def pause_for_command(self) -> None:
        self._resumes_s = time.monotonic() + _PAUSE_FOR_COMMAND_S

    def _is_small(self) -> bool:
        with self._database.transaction():
            files, size_bytes = self._mirror.pending_total(_SMALL_BACKLOG_FILES)
            is_listed = not self._mirror.folders_in_state("deferred")
        return is_listed and files < _SMALL_BACKLOG_FILES and size_bytes < _SMALL_BACKLOG_BYTES

    def _work(self) -> None:
        """Work through the backlog. What fails to be copied stays read-only, and is tried again."""
        with suppress(OSError):
            with self._database.transaction():
                self._copier.copy_backlog(self._await_turn)
                deferred = self._mirror.folders_in_state("deferred")
            if self._git_blobs.is_unchecked:
                self._git_blobs.check()
            for folder in deferred:
                with self._database.transaction():
                    self._await_turn()
                self._list_folder(folder)
            with self._database.transaction():
                self._copier.copy_backlog(self._await_turn)

    def _await_turn(self) -> None:
        while (pause_s := self._resumes_s - time.monotonic()) > 0:
            self._database.pause(pause_s)
