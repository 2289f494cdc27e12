"""One project's MCP servers: the user's own, and the trusted ones from its `.mcp.json`."""

import asyncio
import posixpath
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any, Protocol

from pydantic import ValidationError
from pydantic_core import from_json

from ullage.domain.frozen import first_problem
from ullage.domain.text import spell_out_hidden
from ullage.executor.client import Executor
from ullage.mcp.definition import PROJECT_VARIABLE, SCRIPT, VARIABLE, ServerDefinition
from ullage.mcp.disclosure import disclose
from ullage.mcp.limits import PROJECT_FILE, PROJECT_FILE_MAX_BYTES
from ullage.mcp.listing import ListedTool
from ullage.mcp.server import McpServer
from ullage.settings.blocking import on_own_thread
from ullage.settings.home import Home
from ullage.settings.schema import McpServerTable
from ullage.settings.trust import (
    TrustPrompt,
    check_code,
    record_trust,
    trust_code,
    trusted_digests,
)
from ullage.settings.user_environment import user_environment
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.workspace import DigestFiles, Document

# Nothing else in the file has any effect, so nothing else need be shown.
_KEYS = {"type", "command", "args", "env", "cwd", "url", "headers"}


@record
class ProjectServer:
    definition: ServerDefinition
    server: McpServer | None

    @property
    def status(self) -> str:
        if self.server:
            return self.server.state
        if not self.definition.table.enabled:
            return "Off"
        return "Not trusted" if self.definition.from_project else "Starts in a project"

    @property
    def tools(self) -> list[ListedTool]:
        listed = self.server.listing.tools if self.server and self.server.listing else ()
        return [tool for tool in listed if self.definition.offers(tool.name)]

    @property
    def instructions(self) -> str:
        return self.server.listing.instructions if self.server and self.server.listing else ""

    @property
    def problems(self) -> list[str]:
        return [*filter(None, (self.server.problem, *self.server.warnings))] if self.server else []


class SharedServers(Protocol):
    """What a project needs of the pool, which runs the servers of all projects."""

    home: Home
    keys: Callable[[], Collection[str]]
    tables: Mapping[str, McpServerTable]
    running: dict[str, McpServer]

    def reconcile(self) -> None: ...


class ProjectServers:
    def __init__(self, pool: SharedServers, location: str) -> None:
        self._pool = pool
        self._location = self._origin = location
        self._declared: list[ServerDefinition] = []
        self._added: dict[str, McpServerTable] = {}
        self._problems: list[str] = []
        self._trusted = frozenset[str]()
        self._changing = asyncio.Lock()

    @property
    def members(self) -> list[ProjectServer]:
        definitions = sorted(self._all, key=lambda d: d.name)
        return [ProjectServer(d, self._pool.running.get(d.digest)) for d in definitions]

    @property
    def wanted(self) -> list[ServerDefinition]:
        return [d for d in self._all if d.table.enabled and self._may_start(d)]

    @property
    def untrusted(self) -> list[ServerDefinition]:
        return [
            d for d in self._all if d.from_project and d.table.enabled and not self._may_start(d)
        ]

    @property
    def has_trust(self) -> bool:
        """Whether any server of this project was trusted, even if it has changed since."""
        return bool(self._trusted)

    @property
    def problems(self) -> list[str]:
        """What is wrong with the project's `.mcp.json`."""
        return self._problems + [
            f"config.toml has a server named {d.name} too, so that in {PROJECT_FILE} is not used."
            for d in self._declared
            if d.name in self._pool.tables
        ]

    def member(self, name: str) -> ProjectServer | None:
        return next((each for each in self.members if each.definition.name == name), None)

    def add(self, tables: Mapping[str, Mapping[str, Any]]) -> None:
        """Add servers that the user has set up in an editor, until the project is released."""
        self._added |= {name: McpServerTable.model_validate(t) for name, t in tables.items()}
        self._pool.reconcile()

    async def take(self, document: Document | None, origin: str, executor: Executor) -> None:
        """Load `.mcp.json`. What is shown, trusted and started all comes from this one reading."""
        async with self._changing:
            self._origin = origin
            self._declared, self._problems = (
                await read_servers(document, self._location, executor) if document else ([], [])
            )
            if document:
                self._trusted = await asyncio.to_thread(self._read_trust)
            self._pool.reconcile()

    async def disclosure(self) -> TrustPrompt | None:
        environ = await on_own_thread(user_environment)
        return disclose(self.untrusted, environ, self._pool.keys()) if self.untrusted else None

    async def trust(self, code: str) -> None:
        async with self._changing:
            check_code(code, trust_code(definition.digest for definition in self.untrusted))
            used = [d for d in self._all if d.from_project and d.table.enabled]
            await self._record(frozenset(definition.digest for definition in used))

    async def revoke(self) -> None:
        async with self._changing:
            await asyncio.to_thread(record_trust, self._pool.home, self._origin, ())
            await self._record(frozenset())

    @property
    def _all(self) -> list[ServerDefinition]:
        """All definitions. The user's win, so a project can't take a name and its permissions."""
        tables = {**self._added, **self._pool.tables}
        own = [ServerDefinition(name, table, self._location) for name, table in tables.items()]
        return own + [each for each in self._declared if each.name not in tables]

    def _may_start(self, definition: ServerDefinition) -> bool:
        if definition.from_project:
            return definition.digest in self._trusted
        return bool(self._location) or not definition.is_tied_to_project

    def _read_trust(self) -> frozenset[str]:
        """Read the trusted digests. A worktree inherits its project's, where nothing differs."""
        own, shared = (trusted_digests(self._pool.home, p) for p in (self._location, self._origin))
        return own | {
            d.digest for d in self._declared if replace(d, project=self._origin).digest in shared
        }

    async def _record(self, digests: frozenset[str]) -> None:
        await asyncio.to_thread(record_trust, self._pool.home, self._location, digests)
        self._trusted = digests
        self._pool.reconcile()


async def read_servers(
    document: Document, location: str, executor: Executor
) -> tuple[list[ServerDefinition], list[str]]:
    """Return the file's valid servers, and a sentence about each problem."""
    try:
        entries = _entries(document)
    except ValueError as error:
        return [], [f"{error} Its servers are not used."]
    definitions, problems = [], []
    for name, entry in entries.items():
        try:
            table = _table(name, entry)
        except ValueError as error:
            problem = f"The server {name} in {PROJECT_FILE} is not used: {error}."
            problems.append(spell_out_hidden(problem))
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
        keys, problem = first_problem(error)
        raise ValueError(f"{'.'.join(keys)} {problem}") from error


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
