"""What /mcp does, and the servers' state and cost in the words that Settings uses too."""

import asyncio

from ullage.agent.conversation import Conversation
from ullage.agent.mcp.references import prompts_of, resources_of
from ullage.agent.mcp.tool_schemas import catalogue, schema_tokens
from ullage.agent.mcp.toolset import WINDOW_PERCENT, is_on_demand
from ullage.agent.slash.parsing import misuse
from ullage.domain.text import first_word, spell_out_hidden
from ullage.mcp.definition import target_of
from ullage.mcp.limits import PROJECT_FILE
from ullage.mcp.project import ProjectServer, ProjectServers
from ullage.mcp.server import McpServer


async def mcp(conversation: Conversation, servers: ProjectServers, text: str) -> str:
    verb, name = first_word(text)
    if verb in ("restart", "login") and name:
        await start_server(servers, name, sign_in=verb == "login").settled()
        return _server_text(_member(servers, name))
    await asyncio.gather(*(m.server.wait_for_tools() for m in servers.members if m.server))
    if text:
        member = _member(servers, text)
        tools = (f"  {name}: {about}" for name, about in server_tools(member))
        prompts, resources = await asyncio.gather(prompts_of(member), resources_of(member))
        commands = (f"  {prompt.usage}: {prompt.purpose}" for prompt in prompts)
        mentions = (f"  {resource.mention}: {resource.name}" for resource in resources)
        return "\n".join([_server_text(member), *tools, *commands, *mentions])
    occupancy = conversation.occupancy
    cost = servers_cost(servers, occupancy.window.tokens) if occupancy else ""
    return "\n".join([*map(_server_text, servers.members), *servers.problems, cost]).strip()


def start_server(servers: ProjectServers, name: str, *, sign_in: bool) -> McpServer:
    member = _member(servers, name)
    if not member.server:
        raise misuse(f"{name} can't start. Its state is: {member.status}.")
    if sign_in and not member.definition.table.url:
        raise misuse(f"{name} is a program. Only a server with a url has a sign-in.")
    member.server.start(sign_in=sign_in)
    return member.server


def _member(servers: ProjectServers, name: str) -> ProjectServer:
    if member := servers.member(name):
        return member
    raise misuse(f"There is no MCP server named {name!r}. /mcp lists them.")


def _server_text(member: ProjectServer) -> str:
    lines = [
        f"{member.definition.name}: {server_summary(member)}",
        target_of(member.definition.table),
    ]
    return "\n".join([*lines, *member.problems]).replace("\n", "\n  ")


def server_summary(member: ProjectServer) -> str:
    parts = [member.status]
    if member.server and member.server.listing:
        schemas = [entry.schema for entry in catalogue([member])]
        parts.append("1 tool" if len(schemas) == 1 else f"{len(schemas)} tools")
        parts.append(f"~{schema_tokens(schemas):,} tokens")
    if member.definition.from_project:
        parts.append(f"from {PROJECT_FILE}")
    return " · ".join(parts)


def server_tools(member: ProjectServer) -> list[tuple[str, str]]:
    """Each tool's name with its cost, and the start of its description."""
    return [
        (
            spell_out_hidden(f"{entry.tool.name} (~{schema_tokens([entry.schema]):,} tokens)"),
            spell_out_hidden(entry.tool.description.strip().partition("\n")[0][:200]),
        )
        for entry in catalogue([member])
    ]


def servers_cost(servers: ProjectServers, window_tokens: int) -> str:
    """Say in a sentence how many tokens the servers' schemas add to each request."""
    schemas = [entry.schema for entry in catalogue(servers.members)]
    tokens = schema_tokens(schemas)
    if not schemas:
        return ""
    if is_on_demand(len(schemas), tokens, window_tokens):
        return (
            f"The schemas come to about {tokens:,} tokens, which is over {WINDOW_PERCENT}% of "
            "this model's window or over 100 tools. So the model looks them up on demand."
        )
    return f"The schemas take about {tokens:,} tokens of each request."
