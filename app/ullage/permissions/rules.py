"""The permission rules that a user can store for a project, and which one to offer."""

import shlex
from collections.abc import Iterable
from enum import IntEnum
from pathlib import PurePath
from typing import Literal

from pydantic import TypeAdapter

from ullage.domain.frozen import Frozen
from ullage_daemon.protocol.sandbox import AccessKind


class SandboxLevel(IntEnum):
    """What a command can touch. Each includes those before it."""

    SANDBOX = 1
    NETWORK = 2
    """Every public host. Only rules that were stored before hosts were granted singly have it."""
    EVERYTHING = 3


class PathRule(Frozen):
    access: Literal["read", "edit"]
    path: str
    """The resolved path. The rule also covers everything under it."""

    def covers(self, access: str, path: str, *, sensitive: bool) -> bool:
        """A sensitive file is covered only by a rule that names it."""
        within = path == self.path if sensitive else PurePath(path).is_relative_to(self.path)
        return within and access == self.access

    def __str__(self) -> str:
        return f"{self.access} {self.path}"


class CommandRule(Frozen):
    words: tuple[str, ...]
    any_arguments: bool
    reach: SandboxLevel

    def covers(self, words: tuple[str, ...], reach: SandboxLevel) -> bool:
        compared = words[: len(self.words)] if self.any_arguments else words
        return compared == self.words and reach <= self.reach

    def __str__(self) -> str:
        where = {
            SandboxLevel.SANDBOX: "",
            SandboxLevel.NETWORK: " with every public host",
            SandboxLevel.EVERYTHING: " outside the sandbox",
        }
        more = " …" if self.any_arguments else ""
        return f"run {shlex.join(self.words)}{more}{where[self.reach]}"


class ToolRule(Frozen):
    """A tool of an MCP server, by the server's own name for it."""

    server: str
    tool: str

    def __str__(self) -> str:
        return f"use {self.tool} of {self.server}"


class HostRule(Frozen):
    host: str
    """The host, with its port unless that is the scheme's usual one."""

    def __str__(self) -> str:
        return f"fetch from {self.host}"


class AccessRule(Frozen):
    """Something that every sandboxed command of the project is granted."""

    kind: AccessKind
    target: str

    def __str__(self) -> str:
        if self.kind == "port":
            return f"connect to port {self.target} on this machine"
        if self.kind == "uncopied":
            return f"change {self.target} with no undo"
        if self.kind == "read":
            return f"read {self.target} in any command"
        return f"connect to {self.target}"


Rule = PathRule | CommandRule | ToolRule | HostRule | AccessRule

_ONE_JOB = {"pytest", "ruff", "mypy", "tsc", "eslint", "ls", "cat", "head", "tail", "wc", "grep"}
_WITH_SUBCOMMANDS = {"git", "npm", "pnpm", "yarn", "cargo", "go", "uv", "pip", "poetry", "dotnet"}
_RUNS_ANYTHING = {"run", "exec", "dlx", "x", "tool"}


def rule_for(words: tuple[str, ...], reach: SandboxLevel) -> CommandRule:
    """The rule to offer for a command: as wide as is safe, so that it need not be asked again.

    Outside the sandbox that is the exact command, since an argument can make nearly any program
    write a file or run another.
    """
    program, subcommand = (*words, "")[:2]
    if reach is not SandboxLevel.EVERYTHING:
        if program in _ONE_JOB:
            return CommandRule(words=words[:1], any_arguments=True, reach=reach)
        has_subcommand = program in _WITH_SUBCOMMANDS and subcommand.isalpha()
        if has_subcommand and subcommand not in _RUNS_ANYTHING:
            return CommandRule(words=words[:2], any_arguments=True, reach=reach)
    return CommandRule(words=words, any_arguments=False, reach=reach)


def parse_rules(stored: Iterable[str]) -> list[Rule]:
    return [TypeAdapter(Rule).validate_json(text) for text in stored]
