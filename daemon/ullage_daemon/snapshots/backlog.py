"""Does the slow part of a large snapshot on a thread, and decides how long a command waits."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from ullage_daemon.snapshots.borrowing import Borrowing
from ullage_daemon.snapshots.copier import Copier
from ullage_daemon.snapshots.database import Database
from ullage_daemon.snapshots.mirror import Mirror
from ullage_daemon.snapshots.scope import Limits

# A backlog this small is always waited for, since that takes a few tenths of a second at most.
_SMALL_FILES, _SMALL_BYTES = 2_000, 16 * 2**20
# However long the listing took, this is enough to copy the files at the project's top.
_GRACE_S = 0.05
# The work pauses this long after a command begins, since it would double a quick one's time.
_PAUSE_FOR_COMMAND_S = 0.05
# Once a command has waited this long in vain, later ones don't wait for the same backlog.
_LONG_WAIT_S = 1.0


class Backlog:
    """The files that are not copied yet, and the folders whose listing was deferred."""

    def __init__(
        self,
        limits: Limits,
        database: Database,
        mirror: Mirror,
        copier: Copier,
        borrowing: Borrowing,
        list_folder: Callable[[bytes], None],
    ) -> None:
        self._limits, self._database, self._mirror = limits, database, mirror
        self._copier, self._borrowing, self._list_folder = copier, borrowing, list_folder
        self._thread = threading.Thread()
        self._wait_ends_s = self._resumes_s = 0.0
        self._is_overdue = False

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def has_work(self) -> bool:
        """Used in a transaction."""
        has_files = self._mirror.pending_total(1)[0] or self._borrowing.is_unchecked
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
        """Say whether the work is done."""
        if (thread := self._thread).is_alive():
            thread.join(timeout_s)
        return not thread.is_alive()

    def wait_before_command(self, *, guarded: bool) -> bool:
        """Say whether there was a wait. An unguarded command has only copies to protect it."""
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
            files, size_bytes = self._mirror.pending_total(_SMALL_FILES)
            is_listed = not self._mirror.folders_in_state("deferred")
        return is_listed and files < _SMALL_FILES and size_bytes < _SMALL_BYTES

    def _work(self) -> None:
        """Whatever this fails to copy stays out of commands' reach, and is tried again."""
        with suppress(OSError):
            with self._database.transaction():
                self._copier.copy_backlog(self._await_turn)
                deferred = self._mirror.folders_in_state("deferred")
            if self._borrowing.is_unchecked:
                self._borrowing.check()
            for folder in deferred:
                with self._database.transaction():
                    self._await_turn()
                self._list_folder(folder)
            with self._database.transaction():
                self._copier.copy_backlog(self._await_turn)

    def _await_turn(self) -> None:
        while (pause_s := self._resumes_s - time.monotonic()) > 0:
            self._database.pause(pause_s)
