"""Gives conversations checkouts of their own, and removes those that are no longer needed."""

from ullage.agent.project import Project
from ullage.domain.errors import UllageError
from ullage.domain.locations import folder_of, on_same_machine
from ullage.executor.client import temporary_executor
from ullage.settings.home import Home
from ullage.store import records
from ullage.store.database import Database
from ullage_daemon.protocol.git import AddWorktree, RemoveWorktree


async def add_worktree(database: Database, origin: Project) -> str:
    """Return the location of a new checkout of the last commit."""
    location = on_same_machine(origin.location, await origin.executor.call(AddWorktree()))
    await records.add_worktree(database, location, origin.location)
    return location


async def release_worktree(
    database: Database, location: str, project: Project | None
) -> str | None:
    """Remove a worktree if no conversation uses it. Return what was kept, and why."""
    origin = await records.project_of(database, location)
    if origin == location:
        return None
    rows = await records.conversations(database, with_archived=True)
    if any(row.workspace == location for row in rows):
        return None
    return await remove_worktree(origin, location, project)


async def remove_worktree(origin: str, location: str, project: Project | None) -> str | None:
    """Remove what would lose nothing. Return what was kept, and why."""
    if project:
        await project.close()
    # The project need not be open: the command line deletes without opening anything.
    try:
        async with temporary_executor(origin, Home.find()) as executor:
            return await executor.call(RemoveWorktree(folder_of(location)))
    except UllageError as error:
        return f"The worktree {location} was kept. {error.message}"
