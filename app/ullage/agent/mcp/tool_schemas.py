"""Gives the servers' tools names that every provider takes, and says what their schemas cost."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence

from ullage.context.calibration import Calibration
from ullage.context.token_features import measure_preamble
from ullage.domain.messages import ToolSchema
from ullage.domain.text import spell_out_hidden
from ullage.mcp.listing import ListedTool
from ullage.mcp.project import ProjectServer
from ullage_daemon.protocol.records import record

NAME_MAX_CHARS = 64

# Servers that are generated from an API put whole manuals in their descriptions.
DESCRIPTION_MAX_CHARS = 2_000

_SHORT_SERVER_CHARS = 12


@record
class McpToolEntry:
    server: str
    tool: ListedTool
    schema: ToolSchema
    is_renamed: bool


def catalogue(members: Sequence[ProjectServer]) -> list[McpToolEntry]:
    """Make an entry for each tool. A server's instructions go with the first of its tools."""
    listed = {(m.definition.name, tool.name): tool for m in members for tool in m.tools}
    claims = Counter(_usual_name(*key) for key in listed)
    instructions = {m.definition.name: m.instructions[:DESCRIPTION_MAX_CHARS] for m in members}
    entries = []
    for (server, name), tool in listed.items():
        usual = _usual_name(server, name)
        is_renamed = claims[usual] > 1 or len(usual) > NAME_MAX_CHARS
        description = tool.description[:DESCRIPTION_MAX_CHARS].strip()
        if text := instructions.pop(server, ""):
            description += f"\n\nAbout all the tools of {server}: {text}"
        schema = ToolSchema(
            _hashed_name(server, name) if is_renamed else usual, description, tool.parameters
        )
        entries.append(McpToolEntry(server, tool, schema, is_renamed))
    return entries


def naming_remarks(members: Sequence[ProjectServer], entries: Sequence[McpToolEntry]) -> list[str]:
    remarks = []
    if renamed := [entry for entry in entries if entry.is_renamed]:
        first = renamed[0]
        remarks.append(
            f"MCP tools whose names clash, or are over {NAME_MAX_CHARS} characters, are offered "
            f"under others: {first.tool.name[:100]} of {first.server} as {first.schema.name}"
            + (f", and {len(renamed) - 1} more." if renamed[1:] else ".")
        )
    for member in members:
        counts = Counter(tool.name for tool in member.tools)
        if twice := [name[:100] for name, count in counts.items() if count > 1]:
            name = member.definition.name
            remarks.append(f"The MCP server {name} lists {twice[0]} twice. The last is used.")
    return [spell_out_hidden(remark) for remark in remarks]


def schema_tokens(schemas: Sequence[ToolSchema]) -> int:
    """Count at the default calibration, since a learned one drifts and would change the offer."""
    return Calibration().tokens(measure_preamble("", schemas).minus(measure_preamble("", ())))


def _usual_name(server: str, tool: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", f"mcp__{server}__{tool}")


def _hashed_name(server: str, tool: str) -> str:
    mark = hashlib.sha256(f"{server}\0{tool}".encode()).hexdigest()[:8]
    start = _usual_name(server[:_SHORT_SERVER_CHARS], tool)[: NAME_MAX_CHARS - len(mark) - 1]
    return f"{start}_{mark}"
