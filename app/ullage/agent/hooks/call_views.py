"""A tool call under the names that other agents give it, for which hooks were written."""

import ntpath
import posixpath
import re
from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from ullage.agent.hooks.definition import Dialect
from ullage.agent.tools.builtin.apply_patch import parse_patch
from ullage.permissions.shell import simple_commands
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.tools import FilePatch, ToolOutput
from ullage_daemon.protocol.workspace import InitializeResult

Values = dict[str, Any]

_EDITING = ("search_replace", "apply_patch")
# Each tool's name in Claude Code, in Grok Build and then anywhere else.
_NAMES = {
    "terminal": ("Bash", "run_terminal_command"),
    "read_file": ("Read", "read_file"),
    "write_file": ("Write", *_EDITING, "write"),
    "edit_file": ("Edit", *_EDITING, "MultiEdit"),
    "ripgrep": ("Grep", "grep"),
    "glob": ("Glob", "list_dir", "ripgrep"),
    "read_terminal": ("BashOutput", "read_terminal", "TaskOutput"),
    "plan": ("TodoWrite", "todo_write", "update_plan"),
    "sub_agent": ("Agent", "spawn_subagent", "Task", "spawn_agent"),
    "web_fetch": ("WebFetch", "web_fetch"),
    "ask_user": ("AskUserQuestion", "ask_user_question"),
    "skill": ("Skill", "skill"),
}
_EDIT_KEYS = {"old_text": "old_string", "new_text": "new_string"}
# Claude Code's names for arguments. The others keep ours.
_KEYS: dict[str, Mapping[str, str]] = {
    "terminal": {"background": "run_in_background", "unsandboxed": "dangerouslyDisableSandbox"},
    "read_file": {"path": "file_path"},
    "write_file": {"path": "file_path"},
    "edit_file": {"path": "file_path", **_EDIT_KEYS},
    "ripgrep": {"ignore_case": "-i", "file_type": "type", "limit": "head_limit"},
    "glob": {"glob": "pattern"},
    "sub_agent": {"task": "prompt", "title": "description", "agent": "subagent_type"},
    "skill": {"name": "skill"},
}
_CONDITION = re.compile(r"([\w-]+)(?:\((.*)\))?", re.DOTALL)


@record
class CallView:
    name: str
    input: Values
    names: tuple[str, ...]
    """A matcher may use any of these."""
    is_rewritable: bool = True
    """Whether a change to `input` can be turned back into a change to the call."""

    def meets(self, condition: str, *, wholly: bool = False) -> bool:
        """Apply a hook's `if`. Where that can't be judged, the hook runs and decides for itself.

        Its approval counts only if the call meets it `wholly`: for certain, and in every command.
        """
        if not (parts := _CONDITION.fullmatch(condition.strip())):
            return not (wholly and condition)
        # In Claude Code's permission rules, `Edit(path)` stands for every change to that path.
        is_named = parts[1] in self.names or (parts[1] == "Edit" and "Write" in self.names)
        if not is_named or not parts[2]:
            return parts[1] in self.names
        pattern = parts[2].replace(":*", " *")
        if path := self.input.get("file_path"):
            return fnmatchcase(
                path, f"*/{pattern.replace('**/', '*').lstrip('~/').removeprefix('./')}"
            )
        commands = simple_commands(self.input["command"]) if "Bash" in self.names else None
        if not commands:
            return not wholly
        lines = map(" ".join, commands)
        met = (fnmatchcase(line, pattern) or fnmatchcase(f"{line} ", pattern) for line in lines)
        return all(met) if wholly else any(met)

    def response(self, output: ToolOutput, dialect: Dialect) -> object:
        if dialect == "codex":
            return output.text
        if "Bash" in self.names:
            streams = {"stdout": output.text, "stderr": ""}
            return {**streams, "interrupted": False, "exit_code": output.exit_code}
        path = {"filePath": self.input["file_path"]} if "file_path" in self.input else {}
        return {**path, "success": not output.is_error, "content": output.text}


def views_of(tool: str, values: Values, dialect: Dialect, host: InitializeResult) -> list[CallView]:
    """Describe a call for a hook. A patch becomes an edit for each file, except for Codex."""
    if tool == "apply_patch":
        if dialect == "codex":
            names = ("apply_patch", "Edit", "Write")
            return [CallView(names[0], {"command": values["patch"]}, names, is_rewritable=False)]
        files = parse_patch(values["patch"], values.get("cwd", ""))
        views = (_view(*edit, dialect, host) for file in files for edit in _as_edits(file))
        return [replace(view, is_rewritable=False) for view in views]
    if tool == "read_terminal" and values.get("input"):
        # What is typed into a shell is a command, and a guard on commands must see it.
        view = _view("terminal", {"command": values["input"]}, dialect, host)
        return [replace(view, names=(*view.names, tool), is_rewritable=False)]
    is_listing = tool == "ripgrep" and not values.get("pattern")
    return [_view("glob" if is_listing else tool, values, dialect, host)]


def _view(tool: str, values: Values, dialect: Dialect, host: InitializeResult) -> CallView:
    if tool not in _NAMES:
        short = tool.removeprefix("mcp__")
        return CallView(short if dialect == "grok" else tool, values, (tool, short))
    names, keys = (*_NAMES[tool], tool), _KEYS.get(tool, {})
    given = {keys.get(key, key): value for key, value in values.items()} | _extras(tool, values)
    if "file_path" in given:
        given["file_path"] = absolute_path(given["file_path"], host)
    if dialect == "codex" and "apply_patch" in names:
        return CallView("apply_patch", given | {"command": _as_patch(values)}, names, False)
    if dialect == "grok" and tool == "read_file":
        given["target_file"] = given["file_path"]
    return CallView(names[dialect == "grok"], given, names, not values.get("edits"))


def _extras(tool: str, values: Values) -> Values:
    match tool, values:
        case "terminal", {"timeout_s": float(seconds)}:
            return {"timeout": round(seconds * 1000)}
        case "edit_file", {"edits": [_, *_] as further}:
            # A script that knows only single edits finds all of the text in the usual places.
            edits = [{new: e[old] for old, new in _EDIT_KEYS.items()} for e in (values, *further)]
            joined = {key: "\n".join(edit[key] for edit in edits) for key in _EDIT_KEYS.values()}
            return {**joined, "edits": edits}
        case "plan", {"steps": list(steps)}:
            states = (
                ["completed"] * values.get("done", 0) + ["in_progress"] + ["pending"] * len(steps)
            )
            return {
                "todos": [{"content": s, "status": t} for s, t in zip(steps, states, strict=False)]
            }
        case "ask_user", _:
            options = [{"label": choice} for choice in values.get("choices", ())]
            return {"questions": [{"question": values["question"], "options": options}]}
    return {}


def _as_edits(file: FilePatch) -> list[tuple[str, Values]]:
    if file.action == "add":
        return [("write_file", {"path": file.path, "content": file.content})]
    texts = {key: "".join(getattr(hunk, key) for hunk in file.hunks) for key in _EDIT_KEYS}
    return [("edit_file", {"path": path, **texts}) for path in (file.path, file.move_to) if path]


def _as_patch(values: Values) -> str:
    def marked(sign: str, text: str) -> str:
        return "".join(f"{sign}{line}\n" for line in text.splitlines())

    if "content" in values:
        body = f"*** Add File: {values['path']}\n{marked('+', values['content'])}"
    else:
        edits = (values, *values.get("edits", ()))
        hunks = (f"@@\n{marked('-', e['old_text'])}{marked('+', e['new_text'])}" for e in edits)
        body = f"*** Update File: {values['path']}\n{''.join(hunks)}"
    return f"*** Begin Patch\n{body}*** End Patch"


def absolute_path(path: str, host: InitializeResult) -> str:
    paths = ntpath if host.platform == "win32" else posixpath
    path = host.home + path[1:] if path.startswith("~/") else path
    return str(paths.normpath(paths.join(host.root, path)))
