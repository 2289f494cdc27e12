"""Reads a project's `.mcp.json`, as Claude Code writes it."""

import posixpath
from itertools import pairwise
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from ullage.domain.text import spell_out_hidden
from ullage.executor.client import Executor
from ullage.mcp.definition import PROJECT_VARIABLE, SCRIPT, VARIABLE, ServerDefinition
from ullage.mcp.limits import PROJECT_FILE, PROJECT_FILE_MAX_BYTES
from ullage.settings.schema import McpServerTable
from ullage_daemon.protocol.workspace import DigestFiles, Document

# Nothing else in the file has any effect, so nothing else need be shown.
_KEYS = {"type", "command", "args", "env", "cwd", "url", "headers"}


async def read_servers(
    document: Document, location: str, executor: Executor
) -> tuple[list[ServerDefinition], list[str]]:
    """Those that are sound, and a sentence on each thing that is not."""
    try:
        entries = _entries(document)
    except ValueError as error:
        return [], [f"{error} Its servers are not used."]
    definitions, problems = [], []
    for name, entry in entries.items():
        try:
            table = _table(name, entry)
        except ValueError as error:
            problems.append(
                spell_out_hidden(f"The server {name} in {PROJECT_FILE} is not used: {error}.")
            )
        else:
            paths = _scripts(table)
            digests = await executor.call(DigestFiles(paths)) if paths else []
            scripts = dict(zip(paths, digests, strict=True))
            definitions.append(ServerDefinition(name, table, location, True, scripts))
    return definitions, problems


def _entries(document: Document) -> dict[str, Any]:
    if document.problem:
        raise ValueError(document.problem)
    if document.truncated:
        raise ValueError(f"{PROJECT_FILE} is over the limit of {PROJECT_FILE_MAX_BYTES:,} bytes.")
    try:
        content = from_json(document.text.strip() or "{}")
    except ValueError as error:
        raise ValueError(f"{PROJECT_FILE} is not valid JSON: {error}.") from error
    match content:
        case {"mcpServers": dict() as entries}:
            return entries
        case dict() if not content:
            return {}
    raise ValueError(f'{PROJECT_FILE} has no object named "mcpServers".')


def _table(name: str, entry: object) -> McpServerTable:
    if not name.isprintable() or not isinstance(entry, dict):
        raise ValueError("it should be an object, under a name of printable characters")
    given = {key: value for key, value in entry.items() if key in _KEYS and value is not None}
    try:
        return McpServerTable.model_validate(given | {"enabled": entry.get("disabled") is not True})
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise ValueError(f"{place} {first['msg'].removeprefix('Input ')}") from error


def _scripts(table: McpServerTable) -> list[str]:
    """The files that the command names and that look like programs. They need not exist."""

    def plain(text: str) -> str:
        return VARIABLE.sub(lambda m: "." if m[1] == PROJECT_VARIABLE else m[2] or "", text)

    command = plain(table.command or "")
    words = [command] if "/" in command and not command.startswith("/") else []
    for argument in map(plain, (command, *table.args)):
        words += [argument] if SCRIPT.search(argument) else []
        words += SCRIPT.findall(argument)
    for flag, module in pairwise(table.args):
        if flag == "-m":  # Python looks for it where it starts, before anywhere else.
            words += (module.replace(".", "/") + end for end in (".py", "/__main__.py"))
    return sorted({posixpath.normpath(posixpath.join(plain(table.cwd or ""), w)) for w in words})
