"""What a front end can ask of a conversation's project."""

from ullage.agent.project import Project
from ullage.permissions.rules import Rule
from ullage_daemon.protocol.git import ReadBranch
from ullage_daemon.protocol.mentions import FindFiles, ListFiles
from ullage_daemon.protocol.tools import BackgroundCommand, ReadTerminal
from ullage_daemon.protocol.workspace import InitializeResult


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

    async def branch(self) -> str | None:
        return await self._call(ReadBranch())

    async def stop_background(self, command_id: int) -> None:
        await self._call(ReadTerminal(id=command_id, stop=True))
