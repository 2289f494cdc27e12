"""One call of a server's tool: asks where the permissions say so, and caps the result."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ConfigDict

from ullage.agent.mcp.tool_schemas import McpToolEntry
from ullage.agent.tools.base import Arguments, Tool
from ullage.agent.tools.context import ToolContext
from ullage.domain.errors import ToolError
from ullage.domain.events import Notice
from ullage.domain.messages import ToolSchema
from ullage.domain.text import spell_out_hidden
from ullage.mcp.project import ProjectServers
from ullage.mcp.server import McpServer, ServerState
from ullage.permissions.policy import decide_tool
from ullage.permissions.rules import ToolRule
from ullage_daemon.limits import READ_MAX_BYTES
from ullage_daemon.protocol.tools import ToolOutput

_GAP = "\n[truncated: true. The middle is left out: ask for less at a time]\n"


class ServerArguments(Arguments):
    model_config = ConfigDict(extra="allow")


@dataclass
class ServerTool(Tool[ServerArguments]):
    entry: McpToolEntry
    servers: ProjectServers
    news: Callable[[], list[Notice]]

    arguments = ServerArguments

    def __post_init__(self) -> None:
        self.name = self.entry.schema.name

    @property
    def schema(self) -> ToolSchema:
        return self.entry.schema

    async def run(self, arguments: ServerArguments, context: ToolContext) -> ToolOutput:
        return await self.use(arguments.model_extra or {}, context)

    async def use(self, arguments: dict[str, Any], context: ToolContext) -> ToolOutput:
        server, tool = self.entry.server, self.entry.tool
        decision = decide_tool(
            ToolRule(server=server, tool=tool.name),
            context.mode,
            context.project.rules,
            read_only=tool.claims_read_only,
        )
        lines = json.dumps(arguments, indent=2, ensure_ascii=False).split("\n")
        title = spell_out_hidden(f"Use {tool.name} of {server}?")
        await context.require(decision, title, "\n".join(map(spell_out_hidden, lines)))
        context.show_started()
        try:
            return _capped(await (await self._server(context)).call(tool.name, arguments))
        finally:
            context.state.defer(*self.news())

    async def _server(self, context: ToolContext) -> McpServer:
        member = self.servers.member(self.entry.server)
        if member and member.server and member.server.state is ServerState.FAILED:
            # It is about to start again, and the model may have changed what it would run.
            await context.project.mcp_servers()
            member = self.servers.member(self.entry.server)
        if not (member and member.server and member.definition.offers(self.entry.tool.name)):
            raise ToolError("That tool has been switched off, or waits for the user's trust.")
        return member.server


def _capped(output: ToolOutput) -> ToolOutput:
    data = output.text.encode()
    if len(data) <= READ_MAX_BYTES:
        return output
    half = (READ_MAX_BYTES - len(_GAP)) // 2
    head, tail = (part.decode(errors="ignore") for part in (data[:half], data[-half:]))
    return replace(output, text=head + _GAP + tail, truncated=True)
