"""Servers' prompts as slash commands, and their resources as `@` mentions.

A resource is fetched and attached when the message is sent, as a prompt is.
"""

import asyncio
import base64
import re
from collections.abc import AsyncIterator, Awaitable, Collection
from itertools import chain
from urllib.parse import quote

from ullage.agent.attachments.files import TEXT_MAX_BYTES
from ullage.agent.attachments.texts import attach_start, check_count
from ullage.agent.slash.prompts import PromptCommand, attach_prompt, described, with_fetched
from ullage.domain.errors import SetupError
from ullage.domain.messages import Attachment, UserMessage
from ullage.domain.text import first_word, shorten, spell_out_hidden
from ullage.mcp.listing import ListedPrompt
from ullage.mcp.project import ProjectServer, ProjectServers
from ullage.mcp.server import McpServer
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.tools import ToolOutput

_PROMPT_PREFIX = "/mcp__"
# A mention can't follow a Latin letter, as in `git@host:path`.
_MENTION = re.compile(r"(?<![A-Za-z0-9_/`])@([\w.-]++):(\S+)")
_LABEL_CHARS = 200
_ARGUMENT = re.compile(r"""\s*(?:([\w.-]+)=)?("[^"]*"(?!\S)|'[^']*'(?!\S)|\S+)""")
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:.")
_ENDS_A_CLAUSE = ".,;:!?)]}\"'`。、，；：！？）"  # noqa: RUF001


@record
class ResourceMention:
    mention: str
    """What a message says to attach the resource: `@SERVER:URI`."""
    uri: str
    name: str


async def prompts_of(member: ProjectServer) -> list[PromptCommand]:
    if not (server := member.server):
        return []
    return [_as_command(_prefix(member), server, prompt) for prompt in await server.prompts()]


def _as_command(prefix: str, server: McpServer, prompt: ListedPrompt) -> PromptCommand:
    async def fetch(name: str, text: str) -> list[Attachment]:
        arguments = _arguments(prompt, text, command.usage)
        return await _attachments(name, server.get_prompt(prompt.name, arguments))

    names = ((_label(each.name), each.is_required) for each in prompt.arguments)
    takes = " ".join(name if is_required else f"[{name}]" for name, is_required in names)
    command = PromptCommand(prefix + _word(prompt.name), takes, _label(prompt.description), fetch)
    return command


async def resources_of(member: ProjectServer) -> list[ResourceMention]:
    resources = await member.server.resources() if member.server else []
    start = f"@{_word(member.definition.name)}:"
    return [ResourceMention(start + _unbroken(r.uri), r.uri, _label(r.name)) for r in resources]


async def list_prompts(servers: ProjectServers) -> dict[str, tuple[str, str]]:
    """Each prompt's arguments and purpose, by its command."""
    lists = await asyncio.gather(*map(prompts_of, servers.members))
    return described(chain(*lists))


async def list_resources(servers: ProjectServers) -> list[ResourceMention]:
    return list(chain(*await asyncio.gather(*map(resources_of, servers.members))))


async def attach_references(message: UserMessage, servers: ProjectServers) -> UserMessage:
    """Attach the prompt and the resources that a message names, or raise why it can't be sent."""
    members = servers.members
    named = [each async for each in _resources_named(message.text, members)]
    check_count(len(named))
    message = await attach_prompt(message, await _prompt_named(message.text, members))
    fetched = [
        attachment
        for server, mention, uri in named
        for attachment in await _attachments(mention, server.read_resource(uri))
    ]
    return with_fetched(message, fetched)


async def _prompt_named(text: str, members: list[ProjectServer]) -> list[PromptCommand]:
    """Only the server that the command names is waited for."""
    command, _ = first_word(text)
    if not command.startswith(_PROMPT_PREFIX):
        return []
    for member in members:
        if command.startswith(_prefix(member).lower()):
            await _running(member)
            if named := [p for p in await prompts_of(member) if p.command.lower() == command]:
                return named
    raise _unsent(f"No MCP server has the prompt {_label(command)}. /help lists those there are.")


async def _resources_named(
    text: str, members: list[ProjectServer]
) -> AsyncIterator[tuple[McpServer, str, str]]:
    """Yield the server, the mention and the URI of each resource that the text names.

    One that is not listed may come from a template, so the server is asked if it is a URI at all.
    """
    written = dict.fromkeys(found.groups() for found in _MENTION.finditer(text))
    for member in members:
        name = _word(member.definition.name)
        if not (words := [word for server, word in written if server.lower() == name.lower()]):
            continue
        if any(map(_SCHEME.match, words)):
            await _running(member)
        listed = {each.mention.partition(":")[2]: each.uri for each in await resources_of(member)}
        for word in dict.fromkeys(_without_punctuation(each, listed) for each in words):
            if member.server and (word in listed or _SCHEME.match(word)):
                yield member.server, f"@{name}:{word}", listed.get(word, word)


def _without_punctuation(word: str, listed: Collection[str]) -> str:
    """Take off the punctuation that follows a mention, unless it belongs to a listed URI."""
    bare = word.rstrip(_ENDS_A_CLAUSE)
    return next((w for w in (word, word[: len(bare) + 1]) if w in listed), bare)


def _arguments(prompt: ListedPrompt, text: str, usage: str) -> dict[str, str]:
    """Read values in order, or as NAME=VALUE. The last argument takes the rest of the text."""
    names = [each.name for each in prompt.arguments]
    values: dict[str, str] = {}
    for found in _ARGUMENT.finditer(text):
        if not (unfilled := [name for name in names if name not in values]):
            break
        name, value = found.groups() if found[1] in unfilled else (unfilled[0], found[0].strip())
        if not unfilled[1:] and (rest := text[found.end() :].rstrip()):
            value += rest
        elif len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
            value = value[1:-1]
        values[name] = value
    for argument in prompt.arguments:
        if argument.is_required and argument.name not in values:
            raise _unsent(f"That prompt needs {_label(argument.name)}. Write: {usage}")
    return values


async def _running(member: ProjectServer) -> McpServer:
    if not (server := member.server):
        name = member.definition.name
        raise _unsent(f"The MCP server {name} is not running. Its state is: {member.status}.")
    await server.ready()
    return server


async def _attachments(name: str, request: Awaitable[ToolOutput]) -> list[Attachment]:
    name, output = _label(name), await request
    if output.is_error:
        raise _unsent(f"{name} could not be read. The server said: {_label(output.text)}")
    if len(output.text.encode()) > TEXT_MAX_BYTES:
        raise _unsent(f"{name} is over the limit of {TEXT_MAX_BYTES // 10**6} MB.")
    attachments = [attach_start(name, output.text)]
    if output.image_base64:
        from ullage.agent.attachments.images import image_attachment  # Pillow is large.

        data = base64.b64decode(output.image_base64)
        attachments.append(await asyncio.to_thread(image_attachment, name, data))
    return attachments


def _prefix(member: ProjectServer) -> str:
    return f"{_PROMPT_PREFIX}{_word(member.definition.name)}__"


def _word(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name)


def _unbroken(uri: str) -> str:
    """Escape what would end a mention, or hide in it."""
    return "".join(quote(c) if c.isspace() or not c.isprintable() else c for c in uri)


def _label(text: str) -> str:
    return spell_out_hidden(shorten(text, _LABEL_CHARS))


def _unsent(reason: str) -> SetupError:
    return SetupError("bad_attachment", f"The message was not sent. {reason}")
