"""What a front end can ask of a conversation's project."""

import base64
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from ullage.agent.attachments.texts import attach_start
from ullage.agent.project import Project
from ullage.agent.rules.instruction_files import find_hooks
from ullage.agent.user_shell import ShellSession
from ullage.domain.errors import UllageError
from ullage.domain.hooks import HookListing
from ullage.domain.messages import Attachment
from ullage.permissions.rules import Rule
from ullage_daemon.protocol.browsing import (
    FilePart,
    FindPart,
    FolderListing,
    ListFolder,
    LocateFile,
    ViewFile,
)
from ullage_daemon.protocol.mentions import FindFiles, ListFiles
from ullage_daemon.protocol.tools import BackgroundCommand, ReadBytes, ReadTerminal
from ullage_daemon.protocol.workspace import InitializeResult

if TYPE_CHECKING:
    from ullage.agent.hooks.project_hooks import ProjectHooks
    from ullage.agent.mcp.references import ResourceMention
    from ullage.agent.trust import TrustReview


class ProjectFiles:
    def __init__(self, project: Project) -> None:
        self.origin = project.origin
        """The project's location or, for a worktree, that of the project that it was made from."""
        self.connect, self.mcp_servers = project.connect, project.mcp_servers
        self.forget_rule, self.forget_rules = project.forget_rule, project.forget_rules
        self.local_address = project.executor.local_address
        self._project, self._call = project, project.executor.call

    @property
    def daemon_info(self) -> InitializeResult | None:
        return self._project.daemon_info

    @property
    def background(self) -> tuple[BackgroundCommand, ...]:
        return self._project.background

    @property
    def rules(self) -> list[Rule]:
        """The permission rules that the user has chosen to allow always."""
        return self._project.rules

    @property
    def hooks(self) -> HookListing:
        """The hooks as they were last read, at a turn's start or by `load_hooks`."""
        return self._project.hooks.listing if self._project.hooks else HookListing()

    async def load_hooks(self) -> "ProjectHooks | None":
        return await find_hooks(self._project)

    async def switch_hook(self, key: str, is_on: bool) -> None:
        if hooks := self._project.hooks:
            await hooks.switch(key, is_on)

    async def unsandbox_hook(self, key: str, is_allowed: bool) -> None:
        if hooks := self._project.hooks:
            await hooks.set_unsandboxed(key, is_allowed)

    async def review_trust(self) -> "TrustReview":
        """Read afresh what the project asks to run."""
        from ullage.agent.trust import TrustReview

        return await TrustReview.of(await self.mcp_servers(), await self.load_hooks())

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

    async def list_folder(self, path: str, limit: int, known_version: str) -> FolderListing | None:
        return await self._call(ListFolder(path, limit, known_version))

    async def view(
        self, path: str, index: int = 0, line: int | None = None, known_version: str = ""
    ) -> FilePart | None:
        return await self._call(ViewFile(path, index, line, known_version))

    async def find_part(self, path: str, text: str, index: int, *, backwards: bool) -> int | None:
        return await self._call(FindPart(path, text, index, backwards))

    async def read_bytes(self, path: str, size_bytes: int) -> bytes:
        data = bytearray()
        while len(data) < size_bytes and (piece := await self._call(ReadBytes(path, len(data)))):
            data += base64.b64decode(piece)
        return bytes(data)

    async def locate(self, name: str, recent: Sequence[str]) -> list[str]:
        """List the files that a name in a reply may mean. A folder's path ends in `/`."""
        return await self._call(LocateFile(name, list(recent)))

    async def quote(self, name: str, text: str, path: str | None = None) -> Attachment:
        """Make an attachment of selected text, masked as a tool's output from `path` would be."""
        return attach_start(name, await self._project.masked(text, path))

    def shell(self, rows: int, columns: int) -> ShellSession:
        return ShellSession(self._project, rows, columns)

    async def stop_background(self, command_id: int) -> None:
        await self._call(ReadTerminal(id=command_id, stop=True))
