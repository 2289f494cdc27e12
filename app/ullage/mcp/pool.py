"""Every running server of this process. Projects that define a server alike share one."""

import asyncio
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING

from ullage.executor.client import Executor
from ullage.mcp.limits import PROJECT_FILE, PROJECT_FILE_MAX_BYTES
from ullage.settings.home import Home
from ullage.settings.schema import McpServerTable
from ullage_daemon.protocol.workspace import ReadDocuments

if TYPE_CHECKING:
    from ullage.mcp.project import ProjectServers
    from ullage.mcp.server import McpServer


class ServerPool:
    """Runs the servers, and imports the rest of the package only once one is defined."""

    def __init__(self, home: Home, keys: Callable[[], Collection[str]]) -> None:
        self.home = home
        self.keys = keys
        """Returns the providers' keys."""
        self.tables: Mapping[str, McpServerTable] = {}
        self.projects: dict[str, ProjectServers] = {}
        self.running: dict[str, McpServer] = {}
        """The running servers, by the digest of each one's definition."""
        self.on_change: Callable[[], None] | None = None
        self._stopping: set[asyncio.Task[None]] = set()

    @property
    def is_used(self) -> bool:
        return bool(self.tables or self.projects)

    def reconfigure(self, tables: Mapping[str, McpServerTable]) -> None:
        self.tables = tables
        if self.projects:
            self.reconcile()

    def project(self, location: str) -> "ProjectServers":
        """The servers of one project. An empty location gives those that need no project."""
        from ullage.mcp.project import ProjectServers

        if location not in self.projects:
            self.projects[location] = ProjectServers(self, location)
            self.reconcile()
        return self.projects[location]

    async def refresh(
        self, location: str, origin: str, executor: Executor
    ) -> "ProjectServers | None":
        request = ReadDocuments([PROJECT_FILE], PROJECT_FILE_MAX_BYTES, masked=False)
        documents = await executor.call(request)
        if not (documents or self.tables or location in self.projects):
            return None
        project = self.project(location)
        await project.take(documents[0] if documents else None, origin, executor)
        return project

    def release(self, location: str) -> None:
        """Stop the servers that only this project wants."""
        if self.projects.pop(location, None):
            self.reconcile()

    def reconcile(self) -> None:
        """Start what is wanted and stop what is not."""
        wanted = {d.digest: d for project in self.projects.values() for d in project.wanted}
        for digest in self.running.keys() - wanted.keys():
            stopping = asyncio.create_task(self.running.pop(digest).stop())
            self._stopping.add(stopping)
            stopping.add_done_callback(self._stopping.discard)
        for digest in wanted.keys() - self.running.keys():
            from ullage.mcp.server import McpServer

            listings_dir = self.home.cache_dir / "mcp"
            server = McpServer(wanted[digest], listings_dir, self.keys, self._announce)
            self.running[digest] = server
            server.start()
        self._announce()

    async def close(self) -> None:
        self.on_change = None
        self.projects.clear()
        self.reconcile()
        await asyncio.gather(*self._stopping)

    def _announce(self) -> None:
        if self.on_change:  # It is called later, so that the listener may use the pool.
            asyncio.get_running_loop().call_soon(self.on_change)
