"""The branch, and whether anything is uncommitted, for the model to know as a turn begins."""

import contextlib
import threading

from ullage_daemon.environment import Environment
from ullage_daemon.errors import RefusedError
from ullage_daemon.git.running import Git
from ullage_daemon.protocol.git import Checkout
from ullage_daemon.workspace import Workspace


def read_checkout(
    workspace: Workspace, environment: Environment, cancelled: threading.Event
) -> Checkout | None:
    with contextlib.suppress(RefusedError):
        listing = Git.of(workspace, environment, cancelled).look(
            *("status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames", "-z"),
            "--ignore-submodules=dirty",
        )
        entries = listing.split("\0")[:-1]
        head = next(entry for entry in entries if entry.startswith("# branch.head "))
        branch = head.removeprefix("# branch.head ").encode(errors="replace").decode()
        is_dirty = any(not entry.startswith("# ") for entry in entries)
        return Checkout(None if branch == "(detached)" else branch, is_dirty)
    return None
