"""A hook, and how it is read from a settings file. Nothing here does any I/O."""

import hashlib
import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import field
from enum import StrEnum
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, field_validator
from pydantic_core import from_json

from ullage.domain.frozen import Frozen, first_problem
from ullage.domain.text import shorten, spell_out_hidden
from ullage.mcp.definition import SCRIPT
from ullage.settings.config_file import parse_toml
from ullage_daemon.protocol.records import record

DEFAULT_TIMEOUT_S = 60
MAX_TIMEOUT_S = 600
MOST_HOOKS = 200
# With more repeats than this, or a repeated group, a pattern can take minutes on a tool's name.
_MOST_REPEATS = 4

_NAMES = re.compile(r"[\w|, -]+")
_REPEAT = re.compile(r"[*+{]|(?<![(*+])\?")
_RELATIVE_PROGRAM = re.compile(r"(?=.*[./])[\w.][\w./-]*")
_PLAIN_PATH = re.compile(r"[\w./~${}-]+")
_COMMENT = re.compile(r"(?<!\S)/[/*]")
_PROJECT_FOLDER = re.compile(
    r"\$\{?(?:CLAUDE_PROJECT_DIR|GROK_WORKSPACE_ROOT|PWD)(?::-[^}]*)?\}?"
    r"|\$\(git rev-parse --show-toplevel\)"
)


class HookEvent(StrEnum):
    SESSION_START = "SessionStart"
    USER_PROMPT_SUBMIT = "UserPromptSubmit"
    PRE_TOOL_USE = "PreToolUse"
    PERMISSION_REQUEST = "PermissionRequest"
    POST_TOOL_USE = "PostToolUse"
    POST_TOOL_USE_FAILURE = "PostToolUseFailure"
    NOTIFICATION = "Notification"
    STOP = "Stop"
    SUBAGENT_START = "SubagentStart"
    SUBAGENT_STOP = "SubagentStop"
    PRE_COMPACT = "PreCompact"
    POST_COMPACT = "PostCompact"
    SESSION_END = "SessionEnd"


_EVENTS = {event.lower(): event for event in HookEvent}

Dialect = Literal["claude", "codex", "grok"]
"""Which agent a hook was written for. Ullage's own files are in Claude Code's dialect."""

DIALECTS: dict[str, Dialect] = {".codex": "codex", ".grok": "grok"}


@record
class HookSource:
    name: str
    """The file's path: from the workspace for a project's, and otherwise absolute."""
    dialect: Dialect
    project: str | None = None
    """For a project's file, that project's location."""

    @property
    def folder(self) -> str:
        """Where its hooks run, from the workspace. A file further up a repository runs there."""
        return "/".join([".."] * self.name.count("../")) or "."


@record
class Hook:
    source: HookSource
    event: HookEvent
    matcher: str
    condition: str
    """A further filter on calls, such as `Bash(git push:*)`."""
    command: str
    timeout_s: float
    is_async: bool
    scripts: Mapping[str, str] = field(default_factory=dict, compare=False)
    """For a project's hook, the digest of each file in `script_paths`."""

    @property
    def from_project(self) -> bool:
        return self.source.project is not None

    @cached_property
    def key(self) -> str:
        """The id under which the hook's switch and its last result are stored."""
        return _hash(vars(self.source), self.event, self.matcher, self.condition, self.command)[:12]

    @cached_property
    def digest(self) -> str:
        """The hash that the user trusts. It changes with the hook and with its scripts."""
        parts = (self.event, self.matcher, self.condition, self.command, self.timeout_s)
        return _hash(self.source.name, *parts, self.is_async, self.scripts)

    @property
    def trigger(self) -> str:
        filters = [each for each in (self.matcher, self.condition) if each not in ("", "*")]
        return spell_out_hidden(" · ".join([self.event, *filters]))

    @property
    def label(self) -> str:
        """The hook's name in notices to the user."""
        return f"{self.event} hook `{spell_out_hidden(shorten(self.command, 60))}`"

    @property
    def label_for_model(self) -> str:
        """This names only its script or program, since the rest of a command may hold a secret."""
        words = [word for word in self.paths if _PLAIN_PATH.fullmatch(word) and word != "export"]
        program = next(filter(SCRIPT.fullmatch, words), words[0] if words else "")
        return f"{self.event} hook `{shorten(posixpath.basename(program), 60)}`"

    def matches(self, names: tuple[str, ...]) -> bool:
        """An event that has nothing to match, and so no names, runs all its hooks."""
        if not names or self.matcher in ("", "*"):
            return True
        if _NAMES.fullmatch(self.matcher):
            return not set(names).isdisjoint(map(str.strip, re.split("[|,]", self.matcher)))
        return any(re.search(self.matcher, name) for name in names)

    @cached_property
    def paths(self) -> list[str]:
        """The words of the command that may name a file which it reads or runs."""
        return list(_paths_in(_PROJECT_FOLDER.sub(".", self.command)))

    @property
    def script_paths(self) -> list[str]:
        """The project's files that the command names and that look like programs."""
        bare = (word for word in self.paths if "/" in word and not posixpath.splitext(word)[1])
        named = (each for word in self.paths for each in (word, *SCRIPT.findall(word)))
        words = {*bare, *filter(SCRIPT.search, named)}
        relative = (word for word in words if word[0] not in "/~$")
        return sorted({posixpath.normpath(f"{self.source.folder}/{word}") for word in relative})


def _paths_in(command: str) -> Iterator[str]:
    """Yield a command's words, those of a `bash -c` in it, and where each leads after a `cd`."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    words, folder = [""], ""
    with suppress(ValueError):  # The shell will say that a quote is not closed.
        words.extend(lexer)
    for before, word in pairwise(words):
        if ">" in before or not word:
            continue
        yield word
        if before == "cd":
            folder = word if word[0] in "~$" else posixpath.join(folder, word)
        elif before in ("-c", "-lc"):
            yield from _paths_in(word)
        elif folder and word[0] not in "/~$" and ("/" in word or SCRIPT.search(word)):
            yield posixpath.join(folder, word)


class _Handler(Frozen):
    type: str = "command"
    command: Annotated[str, Field(pattern=r"^[^\x00]*$")] = ""
    args: list[str] | None = None
    env: dict[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")], str] = Field(default_factory=dict)
    timeout: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    is_async: bool = Field(False, alias="async")
    condition: str = Field("", alias="if", max_length=1_000)


class _Group(Frozen):
    matcher: Annotated[str, Field(max_length=1_000)] | None = None
    hooks: list[_Handler]

    @field_validator("matcher")
    @classmethod
    def _is_usable(cls, matcher: str | None) -> str | None:
        if matcher in (None, "*"):
            return None
        try:
            re.compile(matcher)
        except (re.error, RecursionError, OverflowError) as error:
            raise ValueError(f"is not a regular expression: {error}") from error
        parts = [matcher] if "(" in matcher else matcher.split("|")
        is_slow = any(len(_REPEAT.findall(part)) > _MOST_REPEATS for part in parts)
        if is_slow or re.search(r"\)[*+{]", matcher):
            raise ValueError("repeats too much to be matched quickly")
        return matcher


@record
class HookFile:
    hooks: list[Hook]
    problems: list[str]
    disables_all: bool = False


def read_hooks(source: HookSource, text: str) -> HookFile:
    """Return the file's valid hooks, and a sentence about each problem."""
    is_toml = source.name.lower().endswith(".toml")
    try:
        content = parse_toml(text) if is_toml else from_json(text.strip() or "{}")
    except ValueError as error:
        kind = "TOML" if is_toml else "JSON"
        advice = " JSON can't have comments." * (not is_toml and bool(_COMMENT.search(text)))
        return unreadable(f"{source.name} is not valid {kind}: {error}.{advice}")
    if not isinstance(content, dict) or not isinstance(events := content.get("hooks", {}), dict):
        return unreadable(f'In {source.name}, "hooks" should be an object of events.')
    hooks, problems, unknown = list[Hook](), list[str](), []
    for name, groups in events.items():
        if event := _EVENTS.get(name.replace("_", "").lower()):
            for group in groups if isinstance(groups, list) else [groups]:
                hooks += _hooks_of(group, event, source, problems)
        elif groups and name != "state":  # Codex keeps its record of trust under that name.
            unknown.append(name)
    if unknown:
        names = shorten(", ".join(unknown), 300)
        problems.append(f"In {source.name}, the hooks for these events are not supported: {names}.")
    if len(hooks) > MOST_HOOKS:
        return unreadable(f"{source.name} has over {MOST_HOOKS} hooks.")
    problems = [spell_out_hidden(each) for each in dict.fromkeys(problems)][:10]
    return HookFile(hooks, problems, content.get("disableAllHooks") is True)


def unreadable(cause: str) -> HookFile:
    return HookFile([], [spell_out_hidden(f"{cause} Its hooks are not used.")])


def _hooks_of(
    entry: object, event: HookEvent, source: HookSource, problems: list[str]
) -> Iterator[Hook]:
    unused = f"A {event} hook in {source.name} is not used"
    try:
        group = _Group.model_validate(entry)
    except ValidationError as error:
        keys, problem = first_problem(error)
        problems.append(f"{unused}: {shorten('.'.join(keys), 80) or 'it'} {problem}.")
        return
    for each in group.hooks:
        if each.type != "command":
            problems.append(f"{unused}: only commands run, and its type is {each.type[:40]}.")
        elif not each.command.strip():
            problems.append(f"{unused}: it has no command.")
        else:
            timeout_s = min(each.timeout or DEFAULT_TIMEOUT_S, MAX_TIMEOUT_S)
            matcher, command = group.matcher or "", _command(each, source)
            yield Hook(source, event, matcher, each.condition, command, timeout_s, each.is_async)


def _command(handler: _Handler, source: HookSource) -> str:
    """Make one line for the shell, so that what is shown for trust is all that runs."""

    def quoted(word: str) -> str:
        pieces = word.split("${CLAUDE_PROJECT_DIR}")
        return '"$CLAUDE_PROJECT_DIR"'.join(p and shlex.quote(p) for p in pieces) or "''"

    command = handler.command
    if handler.args is not None:
        command = " ".join(map(quoted, [command, *handler.args]))
    elif source.dialect == "grok" and _RELATIVE_PROGRAM.fullmatch(command):
        beside = posixpath.dirname(source.name.replace("../", ""))  # That is where Grok looks.
        command = shlex.quote(posixpath.join(beside, command))
    return "".join(f"export {k}={shlex.quote(v)}; " for k, v in handler.env.items()) + command


def _hash(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
