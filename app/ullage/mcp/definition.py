"""An MCP server's definition, and the program or address that it resolves to."""

import hashlib
import json
import os
import re
import shlex
from collections.abc import Collection, Mapping
from dataclasses import field
from functools import cached_property
from pathlib import Path

from ullage.domain.errors import SetupError
from ullage.domain.locations import is_remote
from ullage.domain.text import spell_out_hidden
from ullage.executor.launch import variables_holding
from ullage.providers.addresses import is_loopback, is_web_address
from ullage.providers.interface import Endpoint
from ullage.settings.schema import McpServerTable
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.secrets import secret_variables, without_secrets

# Without a limit, each `${` that is never closed would be read to the end of the text.
_DEFAULT_MAX_CHARS = 2_000
VARIABLE = re.compile(rf"\$\{{([A-Za-z_]\w*)(?::-([^}}]{{0,{_DEFAULT_MAX_CHARS}}}+))?\}}")
PROJECT_VARIABLE = "CLAUDE_PROJECT_DIR"
SCRIPT = re.compile(
    r"(?<![^\s'\"=])[^\s'\"=]+\.(?:[cm]?[jt]s|py|sh|rb|php|pl|ps1|bat|cmd|jar)\b", re.IGNORECASE
)


@record
class ServerDefinition:
    name: str
    table: McpServerTable
    project: str
    """The location of the project that uses it."""
    from_project: bool = False
    scripts: Mapping[str, str] = field(default_factory=dict)
    """The digest of each of the project's own files that its command names."""

    @cached_property
    def digest(self) -> str:
        """A hash of the definition. It includes the project only if the server is tied to it."""
        keys = self.table.model_fields_set & set(McpServerTable.model_fields)
        project = self.project if self.is_tied_to_project else None
        parts = [self.name, self.table.model_dump(include=keys), project, self.scripts]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()

    @property
    def is_tied_to_project(self) -> bool:
        words = [*self.table.args, self.table.command or "", self.table.cwd or ""]
        return self.from_project or any(map(is_in_project, words))

    @property
    def headers(self) -> dict[str, str]:
        """Codex's three ways to give a header, written as Grok Build and Claude Code write them."""
        table = self.table
        headers = table.headers | table.http_headers
        headers |= {name: f"${{{source}:-}}" for name, source in table.env_http_headers.items()}
        if table.bearer_token_env_var:
            headers["Authorization"] = f"Bearer ${{{table.bearer_token_env_var}}}"
        return headers

    @property
    def env(self) -> dict[str, str]:
        return {name: f"${{{name}:-}}" for name in self.table.env_vars} | self.table.env

    @property
    def variables(self) -> list[str]:
        """Every variable of the user's whose value it would be handed by name."""
        table = self.table
        texts = [table.command, *table.args, table.cwd, table.url]
        texts += [*self.env.values(), *self.headers.values()]
        return sorted({found[1] for text in texts for found in VARIABLE.finditer(text or "")})

    def offers(self, tool: str) -> bool:
        wanted = self.table.enabled_tools is None or tool in self.table.enabled_tools
        return wanted and tool not in self.table.disabled_tools


@record
class ServerProgram:
    arguments: list[str]
    env: dict[str, str] = field(repr=False)
    folder: Path

    @property
    def secrets(self) -> set[str]:
        return set(secret_variables(self.env, ()).values())


@record
class ServerAddress:
    url: str
    headers: dict[str, str] = field(repr=False)
    is_sse: bool = False

    @property
    def secrets(self) -> set[str]:
        return Endpoint(base_url=self.url, headers=self.headers).secrets


def resolve(
    definition: ServerDefinition, environ: Mapping[str, str], keys: Collection[str]
) -> ServerProgram | ServerAddress:
    """Fill in variables, guarding the providers' `keys`. Raises `SetupError` if it can't start."""
    table = definition.table
    holding_keys = set(variables_holding(keys, environ))
    if definition.from_project:
        if asked := holding_keys.intersection(definition.variables):
            raise _unusable(
                f"asks for {min(asked)}, a provider's key, which no project's server is given. "
                "If you want it to have the key, add the server to config.toml."
            )
        environ = {**environ, PROJECT_VARIABLE: definition.project}
    if bool(table.command) == bool(table.url):
        raise _unusable("needs either a command or a url. Give it one of the two.")
    target = _address(definition, environ) if table.url else None
    is_here = target is None or is_loopback(target.url)
    if is_remote(definition.project) and definition.is_tied_to_project and is_here:
        raise _unusable(
            "is meant for the project's machine, and servers run on this one. "
            "Add it to config.toml with a command that starts with ssh."
        )
    inherited = {n: v for n, v in without_secrets(environ, ()).items() if n not in holding_keys}
    return target or _program(definition, environ, inherited)


def _program(
    definition: ServerDefinition, environ: Mapping[str, str], inherited: dict[str, str]
) -> ServerProgram:
    table = definition.table

    def word(text: str) -> str:
        text = _expand(text, environ)
        if is_in_project(text) and not definition.from_project:
            return str(Path(definition.project, text))
        return os.path.expanduser(text) if text.startswith("~/") else text  # noqa: PTH111

    code = [table.command or "", *filter(SCRIPT.search, table.args)]
    in_project = [text for text in code if is_in_project(_expand(text, environ))]
    if in_project and not definition.from_project and not is_in_project(table.cwd or ""):
        raise _unusable(
            f"would run {in_project[0]} of whichever project is open. Give its full path or, "
            'if you trust every project that you open, set cwd = ".".'
        )
    # Where they start, npx, uv and Python run code that they find. So the user's own servers
    # stay out of the project, which may be anyone's, unless `cwd` sends them there.
    start = Path(definition.project) if definition.from_project else Path.home()
    env = {name: _expand(value, environ) for name, value in definition.env.items()}
    return ServerProgram(
        arguments=[word(text) for text in (table.command or "", *table.args)],
        env=inherited | {n: v for n, v in env.items() if v or n in table.env},
        folder=start / word(table.cwd or ""),
    )


def _address(definition: ServerDefinition, environ: Mapping[str, str]) -> ServerAddress:
    url = _expand(definition.table.url or "", environ).strip()
    if not is_web_address(url):
        raise _unusable("has a url that is no web address. Start it with https:// and a host.")
    headers = {name: _expand(value, environ).strip() for name, value in definition.headers.items()}
    for name, value in headers.items():
        if not (name + value).isascii() or not (name + value).isprintable():
            raise _unusable(f"has a character in the header {name!r} that HTTP does not allow.")
    filled = {name: value for name, value in headers.items() if value}
    return ServerAddress(url, filled, definition.table.type == "sse")


def _expand(text: str, environ: Mapping[str, str]) -> str:
    def value(found: re.Match[str]) -> str:
        name, default = found.groups()
        if default is None and name not in environ:
            raise _unusable(f"needs the variable {name}. Set it, and start Ullage again.")
        return environ.get(name) or default or ""

    return VARIABLE.sub(value, text)


def is_in_project(word: str) -> bool:
    return word == "." or word.startswith(("./", ".\\"))


def _unusable(predicate: str) -> SetupError:
    return SetupError("mcp_unusable", predicate)


def target_of(table: McpServerTable) -> str:
    """The server's address or command, with the variables not filled in."""
    return spell_out_hidden(table.url or shlex.join([table.command or "", *table.args]))
