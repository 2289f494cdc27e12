"""What a front end can ask of a conversation's project."""

from contextlib import suppress
from typing import TYPE_CHECKING

from ullage.agent.project import Project
from ullage.domain.errors import UllageError
from ullage.permissions.rules import Rule
from ullage_daemon.protocol.git import ReadBranch
from ullage_daemon.protocol.mentions import FindFiles, ListFiles
from ullage_daemon.protocol.tools import BackgroundCommand, ReadTerminal
from ullage_daemon.protocol.workspace import InitializeResult

if TYPE_CHECKING:
    from ullage.agent.mcp.references import ResourceMention


class ProjectFiles:
    def __init__(self, project: Project) -> None:
        self.origin = project.origin
        """The project's location or, for a worktree, that of the project that it was made from."""
        self.connect, self.mcp_servers = project.connect, project.mcp_servers
        self.forget_rule, self.forget_rules = project.forget_rule, project.forget_rules
        self._project, self._call = project, project.executor.call

    @property
    def welcome(self) -> InitializeResult | None:
        return self._project.welcome

    @property
    def background(self) -> tuple[BackgroundCommand, ...]:
        return self._project.background

    @property
    def rules(self) -> list[Rule]:
        """The permission rules that the user has chosen to allow always."""
        return self._project.rules

    async def refresh_list(self) -> bool:
        """List the files again for `find`. Return False if there are too many to list them all."""
        return await self._call(ListFiles())

    async def find(self, words: str, limit: int) -> list[str]:
        return await self._call(FindFiles(words, limit))

    async def mcp_prompts(self) -> dict[str, tuple[str, str]]:
        """The arguments and the purpose of each prompt of the MCP servers, by its command."""
        with suppress(UllageError):  # The workspace can't be reached, which a turn will say.
            if servers := await self.mcp_servers():
                from ullage.agent.mcp.references import list_prompts

                return await list_prompts(servers)
        return {}

    async def mcp_resources(self) -> "list[ResourceMention]":
        with suppress(UllageError):
            if servers := await self.mcp_servers():
                from ullage.agent.mcp.references import list_resources

                return await list_resources(servers)
        return []

    async def branch(self) -> str | None:
        return await self._call(ReadBranch())

    async def stop_background(self, command_id: int) -> None:
        await self._call(ReadTerminal(id=command_id, stop=True))
