"""The tools through which the model calls MCP servers.

`ServerTool` is one tool of a server: it asks where the permissions say so, and caps the result.
`find_tools` and `use_tool` stand in for any number of those. A schema that is found arrives as a
result, so the list of tools and the provider's cache stay as they were, and the schema is folded
away once it is old.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ConfigDict, Field, NonNegativeInt

from ullage.agent.mcp.tool_schemas import McpToolEntry
from ullage.agent.tools.base import Arguments, Concurrency, Tool
from ullage.agent.tools.context import ToolContext
from ullage.agent.tools.output_budget import Resizable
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
_SCHEMAS_SHOWN = 5
# These limit the names in `find_tools`' description, which tell the model what to look for.
_INDEX_MAX_CHARS = 1_200
_LEAST_INDEX_CHARS = 150


class ServerArguments(Arguments):
    model_config = ConfigDict(extra="allow")


@dataclass
class ServerTool(Tool[ServerArguments]):
    entry: McpToolEntry
    servers: ProjectServers
    notices: Callable[[], list[Notice]]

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
            context.state.defer(*self.notices())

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


class _FindArguments(Arguments):
    query: str = ""
    offset: NonNegativeInt = 0


class _UseArguments(Arguments):
    name: str
    arguments: dict[str, Any] = Field(default_factory=dict)


@dataclass
class FindTools(Tool[_FindArguments]):
    entries: Sequence[McpToolEntry]
    spare_tokens: int
    name = "find_tools"
    arguments = _FindArguments
    concurrency = Concurrency.READS

    @property
    def schema(self) -> ToolSchema:
        max_chars = min(_INDEX_MAX_CHARS, max(_LEAST_INDEX_CHARS, self.spare_tokens))
        return ToolSchema(
            self.name,
            "Get MCP tools' schemas, for use_tool, by name or keywords. No query lists them all. "
            f"Servers: {_index(self.entries, max_chars)}",
            {"type": "object", "properties": {"query": {"type": "string"}}},
        )

    async def run(self, arguments: _FindArguments, context: ToolContext) -> Resizable:
        found = ranked(self.entries, arguments.query)
        lines = [_schema_json(entry.schema) for entry in found[:_SCHEMAS_SHOWN]]
        if rest := found[_SCHEMAS_SHOWN:] if found else self.entries:
            heading = "These match too" if found else "No schema matches. The tools are"
            lines.append(f"{heading}: {', '.join(entry.schema.name for entry in rest)}")
        text = "\n".join(lines) or "There are no MCP tools."
        return Resizable.of_text(text, arguments.offset, context.max_bytes)


@dataclass
class UseTool(Tool[_UseArguments]):
    tools: Mapping[str, ServerTool]

    name = "use_tool"
    description = "Call a tool that find_tools gave."
    arguments = _UseArguments

    async def run(self, arguments: _UseArguments, context: ToolContext) -> ToolOutput:
        tool, given = self._named(arguments.name), arguments.arguments
        required = tool.schema.parameters.get("required")
        if isinstance(required, list) and any(str(key) not in given for key in required):
            raise ToolError(f"Nothing ran: an argument is missing. {_schema_json(tool.schema)}")
        return await tool.use(given, context)

    def target(self, arguments: _UseArguments) -> tuple[str, dict[str, Any]]:
        return self._named(arguments.name).name, dict(arguments.arguments)

    def _named(self, name: str) -> ServerTool:
        named = [t for t in self.tools.values() if name in (t.schema.name, t.entry.tool.name)]
        if len(named) != 1:
            raise ToolError(f"{len(named)} tools are named {name[:80]!r}. Use find_tools.")
        return named[0]


def ranked(entries: Sequence[McpToolEntry], query: str) -> list[McpToolEntry]:
    """Return the tools that the query names, or else the best matches by rare words and names."""
    names = set(re.findall(r"[\w.-]+", query))
    exact = [e for e in entries if e.schema.name in names or e.tool.name == query.strip()]
    if exact:
        return exact
    texts = [
        (f"{e.server} {e.tool.name}".casefold(), e.tool.description.casefold()) for e in entries
    ]
    scores = [0.0] * len(entries)
    for word in sorted(
        {word.removesuffix("s") for word in re.findall(r"[^\W_]{2,}", query.casefold())}
    ):
        hits = [3 * (word in name) + (word in description) for name, description in texts]
        holders = sum(map(bool, hits)) or 1
        scores = [score + hit / holders for score, hit in zip(scores, hits, strict=True)]
    order = sorted(range(len(entries)), key=lambda index: -scores[index])
    return [entries[index] for index in order if scores[index]]


def _schema_json(schema: ToolSchema) -> str:
    return json.dumps(vars(schema), ensure_ascii=False, separators=(",", ":"))


def _index(entries: Sequence[McpToolEntry], max_chars: int) -> str:
    """List the servers and their tools' names, with an equal share of the room for each."""
    counts = Counter(entry.server for entry in entries)
    parts = []
    for server, count in counts.items():
        names = ", ".join(entry.tool.name for entry in entries if entry.server == server)
        heading = f"{server} ({count})"
        room = max(0, max_chars // len(counts) - len(heading) - len(": …; "))
        shown = names if len(names) <= room else names[:room].rpartition(" ")[0] + "…"
        parts.append(f"{heading}: {shown}")
    return "; ".join(parts).encode()[:max_chars].decode(errors="ignore")
