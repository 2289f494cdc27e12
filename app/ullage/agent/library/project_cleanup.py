"""Removes what a deleted conversation leaves on its project's machine."""

import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from ullage.agent.changes.worktrees import release_worktree
from ullage.agent.project import Project
from ullage.domain.errors import UllageError
from ullage.domain.locations import folder_of, is_remote, on_same_machine
from ullage.executor.client import Executor
from ullage.settings.home import Home
from ullage.store.database import Database
from ullage_daemon.protocol.undo import ForgetChanges


async def remove_leftovers(
    database: Database,
    location: str,
    authors: Collection[str],
    opened: Project | None,
    *,
    is_last: bool,
) -> str | None:
    """The undo copies of `authors`, and a worktree no longer used. Returns what stays, and why.

    With the last conversation of a location goes its whole undo store.
    """
    copies = None
    if authors or is_last:
        prefixes = [f"{id_}:" for id_ in authors]
        request = ForgetChanges(folder_of(location), prefixes, is_last)
        copies = await _forget_changes(location, request, opened)
    return await release_worktree(database, location, opened) or copies


async def _forget_changes(
    location: str, request: ForgetChanges, opened: Project | None
) -> str | None:
    if opened and opened.executor.is_running:
        with suppress(UllageError):
            await opened.executor.call(request)
            return None
    # The project's folder may be gone, but the top of its file system is not.
    top = on_same_machine(location, "/" if is_remote(location) else Path(sys.executable).anchor)
    own = Executor(top, Home.find(), allow_env=(), secrets=tuple, on_background=lambda _: None)
    try:
        await own.call(request)
    except UllageError as error:
        return f"The conversation is deleted, but not its undo copies of files. {error.message}"
    finally:
        await own.close()
    return None
