"""The servers that one project has: the user's own, and those of its file that are trusted."""

import asyncio
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Protocol

from ullage.domain.errors import UllageError
from ullage.executor.client import Executor
from ullage.mcp.definition import ServerDefinition
from ullage.mcp.limits import PROJECT_FILE
from ullage.mcp.listing import ListedTool
from ullage.mcp.project_file import read_servers
from ullage.mcp.server import McpServer
from ullage.mcp.trust import TrustPrompt, code_of, disclose, record_trust, trusted_digests
from ullage.settings.blocking import on_own_thread
from ullage.settings.home import Home
from ullage.settings.schema import McpServerTable
from ullage.settings.user_environment import user_environment
from ullage_daemon.protocol.workspace import Document


@dataclass(frozen=True)
class ProjectServer:
    definition: ServerDefinition
    server: McpServer | None

    @property
    def status(self) -> str:
        if self.server:
            return self.server.state
        if not self.definition.table.enabled:
            return "Off"
        return "Not trusted" if self.definition.from_project else "Starts in a project"

    @property
    def tools(self) -> list[ListedTool]:
        listed = self.server.listing.tools if self.server and self.server.listing else ()
        return [tool for tool in listed if self.definition.offers(tool.name)]

    @property
    def instructions(self) -> str:
        return self.server.listing.instructions if self.server and self.server.listing else ""

    @property
    def troubles(self) -> list[str]:
        return [*filter(None, (self.server.problem, *self.server.remarks))] if self.server else []


class SharedServers(Protocol):
    """What a project needs of the pool, which runs the servers of all projects."""

    home: Home
    keys: Callable[[], Collection[str]]
    tables: Mapping[str, McpServerTable]
    running: dict[str, McpServer]

    def arrange(self) -> None: ...


class ProjectServers:
    def __init__(self, pool: SharedServers, location: str) -> None:
        self._pool = pool
        self._location = self._origin = location
        self._declared: list[ServerDefinition] = []
        self._problems: list[str] = []
        self._trusted = frozenset[str]()
        self._changing = asyncio.Lock()

    @property
    def members(self) -> list[ProjectServer]:
        running = self._pool.running
        return [
            ProjectServer(d, running.get(d.digest)) for d in sorted(self._all, key=lambda d: d.name)
        ]

    @property
    def wanted(self) -> list[ServerDefinition]:
        return [d for d in self._all if d.table.enabled and self._may_start(d)]

    @property
    def untrusted(self) -> list[ServerDefinition]:
        return [
            d for d in self._all if d.from_project and d.table.enabled and not self._may_start(d)
        ]

    @property
    def has_trust(self) -> bool:
        """Something of this project's has been trusted, though it may have changed since."""
        return bool(self._trusted)

    @property
    def problems(self) -> list[str]:
        """With the project's file."""
        return self._problems + [
            f"config.toml has a server named {d.name} too, so that in {PROJECT_FILE} is not used."
            for d in self._declared
            if d.name in self._pool.tables
        ]

    def member(self, name: str) -> ProjectServer | None:
        return next((each for each in self.members if each.definition.name == name), None)

    async def take(self, document: Document | None, origin: str, executor: Executor) -> None:
        """What is shown, what is trusted and what starts all come from this one reading."""
        async with self._changing:
            self._origin = origin
            self._declared, self._problems = (
                await read_servers(document, self._location, executor) if document else ([], [])
            )
            if document:
                self._trusted = await asyncio.to_thread(self._read_trust)
            self._pool.arrange()

    async def disclosure(self) -> TrustPrompt | None:
        environ = await on_own_thread(user_environment)
        return disclose(self.untrusted, environ, self._pool.keys()) if self.untrusted else None

    async def trust(self, code: str) -> None:
        async with self._changing:
            if code != code_of(self.untrusted):
                raise UllageError(
                    "trust_outdated",
                    f"Nothing was trusted, because that is not what {PROJECT_FILE} asks for now. "
                    "Review it again with /trust.",
                )
            used = [d for d in self._all if d.from_project and d.table.enabled]
            await self._record(frozenset(definition.digest for definition in used))

    async def revoke(self) -> None:
        async with self._changing:
            await asyncio.to_thread(record_trust, self._pool.home, self._origin, ())
            await self._record(frozenset())

    @property
    def _all(self) -> list[ServerDefinition]:
        """The user's own come first: a project can't take a name, and what is allowed under it."""
        tables = self._pool.tables
        own = [ServerDefinition(name, table, self._location) for name, table in tables.items()]
        return own + [each for each in self._declared if each.name not in tables]

    def _may_start(self, definition: ServerDefinition) -> bool:
        if definition.from_project:
            return definition.digest in self._trusted
        return bool(self._location) or not definition.is_tied_to_project

    def _read_trust(self) -> frozenset[str]:
        """A worktree has its project's too, for servers and scripts that are the same in both."""
        own, shared = (trusted_digests(self._pool.home, p) for p in (self._location, self._origin))
        return own | {
            d.digest for d in self._declared if replace(d, project=self._origin).digest in shared
        }

    async def _record(self, digests: frozenset[str]) -> None:
        await asyncio.to_thread(record_trust, self._pool.home, self._location, digests)
        self._trusted = digests
        self._pool.arrange()
