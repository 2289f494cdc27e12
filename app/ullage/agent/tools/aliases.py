"""The names and arguments of other agents' tools, which models are trained on, as ours.

These are Claude Code's, Codex's, opencode's and Gemini CLI's. None costs a prompt token. An
argument that no table here names is left in place, so that the call is refused and not misread.
"""

import re
import shlex
from collections.abc import Callable, Collection, Mapping
from dataclasses import field
from functools import lru_cache
from typing import Any

from pydantic import TypeAdapter

from ullage.domain.errors import ToolError
from ullage_daemon.protocol.records import record

Values = dict[str, Any]
Rule = str | Callable[[Any, Values], Values] | None
"""Our name for an argument; or a function of its value and the whole call; or None to drop it."""

_as_bool = TypeAdapter(bool).validate_python
_SHELLS = re.compile(r"(?:.*[/\\])?(?:ba|z|da)?sh")
_OPERATORS = {"|", "||", "&&", ";", "&", ">", ">>", "<", "2>&1"}
_PATCH_START = "*** Begin Patch"
_PATCH_COMMAND = re.compile(
    r"\s*(?:cd (?P<cwd>[^\s&;|$`~]+|'[^']*'|\"[^\"$`]*\") +&& +)?apply_?patch +"
    r"(?:<<-? *(?P<quote>['\"]?)(?P<end>\w+)(?P=quote) *\r?\n(?P<here>.*)\n\s*(?P=end)"
    r"|'(?P<quoted>[^']*)')\s*",
    re.DOTALL,
)
_PATCH_AMONG_COMMANDS = re.compile(r"(?:^|&&|;|\|) *apply_?patch\b", re.MULTILINE)


def _only(*harmless: object) -> Rule:
    """For an option that we lack. These values of it ask for what we do anyway."""

    def rule(value: object, _: Values) -> Values:
        if value not in harmless:
            raise ValueError
        return {}

    return rule


def _milliseconds(name: str) -> Rule:
    return lambda value, _: {name: float(value) / 1000}


def _timeout(name: str) -> Rule:
    """Agents differ on the unit. Nobody gives a command less than a second, or a count of hours."""
    return lambda value, _: {name: float(value) / (1000 if float(value) >= 1000 else 1)}


def _end_line(value: Any, call: Values) -> Values:
    first = next((call[key] for key in call if _folded(key) in ("startline", "offset")), 1)
    return {} if int(value) == -1 else {"limit": int(value) - max(1, int(first)) + 1}


def _command(value: Any, _: Values) -> Values:
    match value:
        case str() | [str()]:
            return {"command": value if isinstance(value, str) else value[0]}
        case [str(shell), "-c" | "-lc", str(script)] if _SHELLS.fullmatch(shell):
            return {"command": script}
        # A list may also be meant as several commands, or as a pipeline that was split into words.
        case [str(program), *words] if " " not in program and _OPERATORS.isdisjoint(words):
            return {"command": shlex.join(value)}
    raise ValueError


def _checklist(items: list[Values], _: Values) -> Values:
    """Our plan counts finished steps from the first, so those are moved to the front."""
    kept = [item for item in items if item.get("status") != "cancelled"]
    done = [item for item in kept if item.get("status") == "completed"]
    steps = done + [item for item in kept if item not in done]
    texts = [item.get("step") or item.get("content") or item["description"] for item in steps]
    return {"steps": texts, "done": len(done)}


def _questions(questions: list[Values], _: Values) -> Values:
    def ours(asked: Values) -> Values:
        options = asked.get("options") or asked.get("choices") or ()
        return {"question": asked["question"], "choices": _choices(options)}

    return ours(questions[0]) | {"more": [*map(ours, questions[1:])]}


def _choices(options: Collection[Any]) -> list[str]:
    def text(option: Values) -> str:
        return ": ".join(filter(None, [option["label"], option.get("description")]))

    return [option if isinstance(option, str) else text(option) for option in options]


def _address_in_prompt(prompt: str, call: Values) -> Values:
    """Claude Code's prompt says what to look for in the page. Gemini CLI's holds the address."""
    if "url" in call:
        return {}
    (address,) = re.findall(r"https?://[^\s<>\"']*[^\s<>\"'.,;:!?)]", prompt)
    return {"url": address}


def _edits(edits: list[Values], _: Values) -> Values:
    return {"edits": [_translated(edit, _ARGUMENTS["edit_file"], _EDIT_KEYS) for edit in edits]}


_EDIT_KEYS = ("old_text", "new_text", "replace_all")
_PATH = dict.fromkeys(("file_path", "absolute_path", "file", "filename", "target_file"), "path")
_FOLDER = dict.fromkeys(("dir_path", "directory", "dir", "folder"), "path")
_CWD = dict.fromkeys(("workdir", "working_directory", "directory", "dir_path", "dir"), "cwd")
# These say how a result is laid out, or how much of it is wanted, and change nothing that is done.
_LAYOUT: dict[str, Rule] = dict.fromkeys(("max_output_tokens", "format", "wait_for_previous"))

_ARGUMENTS: dict[str, Mapping[str, Rule]] = {
    "read_file": {
        **_PATH,
        **_FOLDER,
        "start_line": "offset",
        "end_line": _end_line,
        "depth": _only(1),
        "mode": _only("slice"),
        "detail": None,
    },
    "write_file": {**_PATH, **dict.fromkeys(("contents", "file_text", "text"), "content")},
    "edit_file": {
        **_PATH,
        **dict.fromkeys(("old_string", "old_str"), "old_text"),
        **dict.fromkeys(("new_string", "new_str"), "new_text"),
        "allow_multiple": "replace_all",
        "expected_replacements": "expected_count",
        "edits": _edits,
        "instruction": None,
    },
    "apply_patch": {**dict.fromkeys(("input", "patch_text"), "patch"), **_CWD},
    "terminal": {
        **_CWD,
        **dict.fromkeys(("command", "cmd"), _command),
        "timeout": _timeout("timeout_s"),
        "timeout_ms": _milliseconds("timeout_s"),
        **dict.fromkeys(("run_in_background", "is_background"), "background"),
        "tty": "interactive",
        **dict.fromkeys(
            ("dangerously_disable_sandbox", "with_escalated_permissions"), "unsandboxed"
        ),
        "sandbox_permissions": lambda value, _: {
            "unsandboxed": {"use_default": False, "require_escalated": True}[value]
        },
        "shell": _only("bash", "/bin/bash", "/usr/bin/bash", "sh", "/bin/sh"),
        **dict.fromkeys(("login", "yield_time_ms", "prefix_rule")),
    },
    "read_terminal": {
        **dict.fromkeys(("bash_id", "shell_id", "task_id", "session_id"), "id"),
        "chars": lambda value, _: {"input": value} if value else {},
        "yield_time_ms": _milliseconds("wait_s"),
        "timeout": _timeout("wait_s"),
        "block": None,
    },
    "ripgrep": {
        **_PATH,
        **_FOLDER,
        **dict.fromkeys(("query", "regex"), "pattern"),
        **dict.fromkeys(("include", "include_pattern"), "glob"),
        **dict.fromkeys(("-i", "case_insensitive"), "ignore_case"),
        "case_sensitive": lambda value, _: {"ignore_case": not _as_bool(value)},
        "-A": "after",
        "-B": "before",
        "-C": "context",
        "-U": "multiline",
        "-n": None,
        "type": "file_type",
        "fixed_strings": "literal",
        **dict.fromkeys(
            ("head_limit", "total_max_matches"),
            lambda value, _: {"limit": value} if int(value) else {},
        ),
        "output_mode": lambda value, _: {
            "content": {},
            "files_with_matches": {"names_only": True},
            "count": {"count": True},
        }[value],
        **dict.fromkeys(("respect_git_ignore", "respect_gemini_ignore"), _only(True)),
        "no_ignore": _only(False),
    },
    "plan": dict.fromkeys(("todos", "plan"), _checklist),
    "sub_agent": {
        "prompt": "task",
        "description": "title",
        **dict.fromkeys(("subagent_type", "agent_type"), "agent"),
    },
    "web_fetch": {"prompt": _address_in_prompt, "timeout": None},
    "skill": {"skill": "name", "args": None},
    "ask_user": {
        "questions": _questions,
        "options": lambda value, _: {"choices": _choices(value)},
        "header": None,
    },
}


@record
class _Alias:
    tool: str
    rules: Mapping[str, Rule] = field(default_factory=dict)
    """For arguments that mean something else under this name."""
    implied: Values = field(default_factory=dict)
    defaults: Values = field(default_factory=dict)


_TOOLS: dict[tuple[str, ...], _Alias] = {
    ("read", "view", "view_file", "view_image", "open_file"): _Alias("read_file"),
    ("ls", "list", "list_dir", "list_directory", "list_files"): _Alias(
        "read_file", defaults={"path": "."}
    ),
    ("write", "create_file"): _Alias("write_file"),
    ("edit", "multi_edit", "replace", "replace_text", "str_replace", "search_replace"): _Alias(
        "edit_file"
    ),
    ("patch",): _Alias("apply_patch"),
    (
        *("bash", "shell", "shell_command", "exec_command", "local_shell", "container.exec"),
        *("run_shell_command", "run_terminal_command", "run_command", "execute_command"),
    ): _Alias("terminal"),
    ("bash_output", "task_output", "write_stdin"): _Alias("read_terminal"),
    ("kill_shell", "kill_bash", "task_stop"): _Alias("read_terminal", implied={"stop": True}),
    ("grep", "rg", "grep_search", "search_file_content"): _Alias("ripgrep"),
    ("search_files",): _Alias(
        "ripgrep", {"text": lambda value, _: {"pattern": value, "literal": True}}
    ),
    ("grep_files",): _Alias("ripgrep", implied={"names_only": True}),
    ("glob",): _Alias("ripgrep", {"pattern": "glob", "case_sensitive": _only(True)}),
    ("todo_write", "write_todos", "update_plan"): _Alias("plan"),
    ("task", "agent"): _Alias("sub_agent"),
    ("save_memory",): _Alias("remember"),
    ("fetch",): _Alias("web_fetch"),
    ("activate_skill",): _Alias("skill"),
    ("ask_user_question", "request_user_input", "question"): _Alias("ask_user"),
}


@lru_cache(1024)
def _folded(name: str) -> str:
    """`filePath`, `file_path` and `FilePath` are one name, but `-C` and `-c` are two."""
    return name if name.startswith("-") else name.replace("_", "").lower()


_BY_NAME = {_folded(tool): _Alias(tool) for tool in (*_ARGUMENTS, "recall")} | {
    _folded(name): alias for names, alias in _TOOLS.items() for name in names
}


def tool_named(name: str) -> str | None:
    """Which of our tools a name stands for."""
    alias = _alias(name)
    return alias.tool if alias else None


def translate(
    name: str, values: Values, fields_of: Callable[[str], Collection[str]]
) -> tuple[str, Values]:
    """The call in our terms, which is how permissions judge it. Other tools' calls pass as is."""
    if (alias := _alias(name)) is None:
        return name, values
    rules = {**_LAYOUT, **_ARGUMENTS.get(alias.tool, {}), **alias.rules}
    if name == "Bash":  # This spelling is Claude Code's alone, so its unit is known.
        rules["timeout"] = _milliseconds("timeout_s")
    values = alias.defaults | _translated(values, rules, fields_of(alias.tool)) | alias.implied
    if alias.tool == "terminal" and _PATCH_START in values.get("command", ""):
        return _patch_in(values) or (alias.tool, values)
    return alias.tool, values


def _alias(name: str) -> _Alias | None:
    return _BY_NAME.get(_folded(re.sub(r"^(?:functions|default_api)[.:]", "", name.strip())))


def _translated(values: Values, rules: Mapping[str, Rule], fields: Collection[str]) -> Values:
    known = {
        _folded(key): rule for key, rule in ({each: each for each in fields} | {**rules}).items()
    }
    result: Values = {}
    for key, value in values.items():
        # Many models write null for an argument that they mean to leave out.
        if value is None or (rule := known.get(_folded(key), key)) is None:
            continue
        try:
            ours = {rule: value} if isinstance(rule, str) else rule(value, values)
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError):
            raise ToolError(f"{key[:80]} can't be {str(value)[:80]}") from None
        if twice := [name for name in ours if result.get(name, ours[name]) != ours[name]]:
            raise ToolError(f"{twice[0]} is given twice, with different values")
        result |= ours
    return result


def _patch_in(values: Values) -> tuple[str, Values] | None:
    """Codex's models apply a patch through the shell, where no such program exists."""
    command = values["command"]
    if (match := _PATCH_COMMAND.fullmatch(command)) is None or (match["cwd"] and "cwd" in values):
        if _PATCH_AMONG_COMMANDS.search(command.partition(_PATCH_START)[0]):
            raise ToolError("apply_patch must be the whole command. Run the others apart")
        return None
    cwd = match["cwd"].strip("'\"") if match["cwd"] else values.get("cwd")
    return "apply_patch", {"patch": match["here"] or match["quoted"]} | (
        {"cwd": cwd} if cwd else {}
    )
