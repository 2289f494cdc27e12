"""What undo covers, and how much it may spend on that."""

from collections.abc import Callable
from pathlib import Path

from ullage_daemon import limits
from ullage_daemon.protocol.records import record
from ullage_daemon.snapshots.terminal_activity import TerminalActivity


@record
class Limits:
    # About the size of Chromium's tree. Listing this many takes a few seconds at each launch.
    max_files: int = 500_000
    store_max_bytes: int = 2 * 2**30
    disk_reserve_bytes: int = limits.DISK_RESERVE_BYTES
    keep_days: int = 30
    # The longest that a command waits for copies, where it must wait at all.
    wait_s: float = 10
    # A sandboxed command waits only this long for a large first snapshot, and then starts with
    # the rest of the project read-only.
    first_wait_s: float = 0.6
    # A smaller repository is copied in a moment, and its copies then depend on nothing else.
    borrow_min_files: int = 2_000
    # Whether to use inotify where there is one. A scan finds the same changes, more slowly.
    watch: bool = True


@record
class Scope:
    root: Path
    state_dir: Path
    private: frozenset[bytes]
    """Ullage's own folders, which are never copied or restored, even inside the project."""
    covered: Callable[[], list[Path]]
    """The folders that commands can write. They change when a repository is made or removed."""
    git_program: Callable[[], str | None]
    limits: Limits
    terminal: TerminalActivity
