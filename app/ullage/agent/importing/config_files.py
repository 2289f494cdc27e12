"""Finds other agents' settings, and reads them as tables in the form of our own config.toml."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ullage.mcp.definition import is_in_project
from ullage.settings.agent_folders import agent_folder
from ullage.settings.config_file import parse_toml
from ullage.settings.files import config_error, read_text_file
from ullage_daemon.protocol.records import record

# Claude Code keeps its history of prompts in the same file as its servers.
CLAUDE_FILE_MAX_BYTES = 100_000_000


@record
class ConfigScope:
    tables: dict[str, Any]
    project: str | None = None
    """The one folder that the tables are for, if they are not for all."""


@record
class ConfigSource:
    """Another agent's settings file on this computer."""

    name: str
    path: Path
    read: Callable[[Path], list[ConfigScope]]
    has_models: bool = False


def config_sources(environ: Mapping[str, str]) -> list[ConfigSource]:
    """Find the files that have something to copy. They are not parsed until they are chosen."""
    grok, codex = (agent_folder(name, environ) / "config.toml" for name in (".grok", ".codex"))
    # Unless its folder has been moved, Claude Code keeps this file beside that folder.
    claude = Path(environ.get("CLAUDE_CONFIG_DIR") or "~").expanduser() / ".claude.json"
    signs = (
        (ConfigSource("Grok Build", grok, _read_toml, has_models=True), rb""),
        (ConfigSource("Claude Code", claude, _read_claude), rb'"mcpServers"\s*:\s*\{\s*"'),
        (ConfigSource("Codex", codex, _read_codex), rb"mcp_servers"),
    )
    return [source for source, sign in signs if _holds(source.path, sign)]


def table_in(parent: Any, key: str) -> dict[str, Any]:
    child = parent.get(key) if isinstance(parent, dict) else None
    return child if isinstance(child, dict) else {}


def _holds(path: Path, pattern: bytes) -> bool:
    with suppress(OSError):
        return path.is_file() and re.search(pattern, _start_of(path)) is not None
    return False


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(CLAUDE_FILE_MAX_BYTES + 1)


def _read_toml(path: Path) -> list[ConfigScope]:
    try:
        return [ConfigScope(parse_toml(read_text_file(path)))]
    except ValueError as error:
        raise config_error(f"{path} is not valid TOML: {error}. Correct that line.") from error


def _read_codex(path: Path) -> list[ConfigScope]:
    servers = table_in(_read_toml(path)[0].tables, "mcp_servers")
    for name in servers:
        if type(ms := table_in(servers, name).get("startup_timeout_ms")) is int:
            del servers[name]["startup_timeout_ms"]
            servers[name].setdefault("startup_timeout_sec", ms / 1000)
    return [ConfigScope({"mcp_servers": servers})]


def _read_claude(path: Path) -> list[ConfigScope]:
    """Read the servers of the user, and those that `claude mcp add` keeps for one folder."""
    try:
        if len(data := _start_of(path)) > CLAUDE_FILE_MAX_BYTES:
            raise config_error(f"{path} is over the limit of {CLAUDE_FILE_MAX_BYTES // 10**6} MB.")
        settings = json.loads(data)
    except OSError as error:
        raise config_error(f"{path} can't be read: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise config_error(f"{path} is not valid JSON: {error}.") from error
    scopes = []
    for project, holder in [(None, settings), *table_in(settings, "projects").items()]:
        entries = table_in(holder, "mcpServers").items()
        servers = {name: _claude_server(entry, project) for name, entry in entries}
        scopes.append(ConfigScope({"mcp_servers": servers}, project))
    return scopes


def _claude_server(entry: Any, project: str | None) -> Any:
    if not isinstance(entry, dict):
        return entry
    table = {key: value for key, value in entry.items() if value not in (None, {}, [])}
    if table.pop("disabled", False) is True:
        table["enabled"] = False
    if project and isinstance(table.get("command"), str):
        # It goes on starting in that folder, and must never run the open project's files instead.
        def anchored(word: Any) -> Any:
            return (
                str(Path(project, word)) if isinstance(word, str) and is_in_project(word) else word
            )

        table |= {"command": anchored(table["command"]), "cwd": anchored(table.get("cwd", "."))}
        if isinstance(table.get("args"), list):
            table["args"] = [*map(anchored, table["args"])]
    return table
