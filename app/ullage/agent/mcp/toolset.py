"""What a model is offered: each tool's schema while they are few, and otherwise a way to search."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from ullage.agent.mcp.calls import FindTools, ServerTool, UseTool
from ullage.agent.mcp.tool_schemas import McpToolEntry, catalogue, naming_remarks, schema_tokens
from ullage.agent.metered_model import MeteredModel
from ullage.agent.tools.base import Tool
from ullage.domain.events import Notice
from ullage.domain.messages import ToolSchema
from ullage.mcp.limits import PROJECT_FILE
from ullage.mcp.project import ProjectServers
from ullage.providers.interface import ProviderError

WINDOW_PERCENT = 5

# OpenAI takes 128 tools, Ullage's own among them.
_MOST_OUTRIGHT = 100

# A provider that refuses more than this dislikes something that many of the schemas have.
_MOST_WITHDRAWN = 3


def is_on_demand(count: int, tokens: int, window_tokens: int) -> bool:
    return count > _MOST_OUTRIGHT or tokens * 100 > window_tokens * WINDOW_PERCENT


class McpToolset:
    """A conversation's MCP tools. They change as a turn begins, or if a provider refuses them."""

    def __init__(self, servers: ProjectServers, allows: Callable[[str], bool]) -> None:
        self._servers, self._allows = servers, allows
        self._tools: dict[str, ServerTool] = {}
        self._entries: list[McpToolEntry] = []
        self._tokens = 0
        self._reported: set[str] = set()
        self._withdrawn = defaultdict[str, set[str]](set)
        """These are the names of the tools that a provider refused, by the model's id."""
        self._refusing: set[str] = set()
        """The models that are sent no server's schemas."""

    async def renew(self) -> list[Notice]:
        servers = self._servers
        await asyncio.gather(*(m.server.wait_for_tools() for m in servers.members if m.server))
        members = servers.members
        self._entries = [each for each in catalogue(members) if self._allows(each.schema.name)]
        self._tokens = schema_tokens([entry.schema for entry in self._entries])
        self._tools = {e.schema.name: ServerTool(e, servers, self.notices) for e in self._entries}
        late = [
            f"The MCP server {m.definition.name} is still starting. It joins at a later turn."
            for m in members
            if m.server and not m.server.listing and not m.server.problem
        ]
        return self.notices(*late, *naming_remarks(members, self._entries))

    def notices(self, *remarks: str) -> list[Notice]:
        """Return a notice for each problem that this conversation has not reported yet."""
        servers = self._servers
        problems = [problem for member in servers.members for problem in member.problems]
        messages = [("mcp", text) for text in (*servers.problems, *problems, *remarks)]
        if untrusted := ", ".join(definition.name for definition in servers.untrusted):
            skipped = f"These servers in {PROJECT_FILE} are skipped until you trust them"
            messages.append(("trust", f"{skipped}: {untrusted}. /trust shows what they would do."))
        fresh = [
            Notice(kind=kind, message=text) for kind, text in messages if text not in self._reported
        ]
        self._reported.update(text for _, text in messages)
        return fresh

    def tools(self, metered: MeteredModel) -> Sequence[Tool[Any]]:
        model, window_tokens = metered.model.id, metered.room.window_tokens
        if not self._tools:
            return ()
        if model in self._refusing or is_on_demand(len(self._tools), self._tokens, window_tokens):
            spare_tokens = window_tokens * WINDOW_PERCENT // 100
            return FindTools(self._entries, spare_tokens), UseTool(self._tools)
        return [tool for name, tool in self._tools.items() if name not in self._withdrawn[model]]

    def find(self, name: str) -> Tool[Any] | None:
        if name == FindTools.name:
            return FindTools(self._entries, 0)
        return UseTool(self._tools) if name == UseTool.name else self._tools.get(name)

    def withdraw(
        self, metered: MeteredModel, error: ProviderError, sent: Sequence[ToolSchema]
    ) -> Notice | None:
        model = metered.model.id
        mcp_names = [each.name for each in sent if each.name in self._tools]
        words = set(re.findall(r"[\w-]+", error.detail))
        blamed = [name for name in mcp_names if name in words]
        if not blamed and error.tool_index is not None and error.tool_index < len(sent):
            blamed = [name for name in mcp_names if name == sent[error.tool_index].name]
        if not blamed and not (mcp_names and error.tools_refused):
            return None
        if blamed and len(self._withdrawn[model]) < _MOST_WITHDRAWN:
            self._withdrawn[model].update(blamed)
            outcome = f"the tool {', '.join(blamed)}, so work goes on without it"
        else:
            self._refusing.add(model)
            outcome = "the MCP tools' schemas, so the model now looks them up on demand"
        return Notice(
            kind="mcp", message=f"The provider refused {outcome}. It said: {error.detail}"
        )
