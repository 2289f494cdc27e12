"""The list of Ullage's own tools, and what can be said of a call without a conversation."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

from ullage.agent.tools.aliases import translate
from ullage.agent.tools.base import Tool, parse_arguments
from ullage.agent.tools.basic_tools import BASIC_SCHEMAS
from ullage.agent.tools.builtin.apply_patch import ApplyPatchTool
from ullage.agent.tools.builtin.ask_user import AskUserTool
from ullage.agent.tools.builtin.edit_file import EditFileTool
from ullage.agent.tools.builtin.plan import PlanTool
from ullage.agent.tools.builtin.read_file import ReadFileTool
from ullage.agent.tools.builtin.read_terminal import ReadTerminalTool
from ullage.agent.tools.builtin.recall import RecallTool
from ullage.agent.tools.builtin.remember import RememberTool
from ullage.agent.tools.builtin.ripgrep import RipgrepTool
from ullage.agent.tools.builtin.skill import SkillTool
from ullage.agent.tools.builtin.sub_agent import SubAgentTool
from ullage.agent.tools.builtin.terminal import TerminalTool
from ullage.agent.tools.builtin.web_fetch import WebFetchTool
from ullage.agent.tools.builtin.write_file import WriteFileTool
from ullage.agent.tools.call_text import read_object
from ullage.context.window_budget import WindowBudget
from ullage.domain.calls import CallDescription
from ullage.domain.errors import ToolError
from ullage.domain.messages import ToolCall, ToolSchema

_IN_PROMPT_ORDER: tuple[type[Tool[Any]], ...] = (
    TerminalTool,
    ReadFileTool,
    WriteFileTool,
    EditFileTool,
    ApplyPatchTool,
    ReadTerminalTool,
    RipgrepTool,
    RecallTool,
    PlanTool,
    SubAgentTool,
    WebFetchTool,
    AskUserTool,
    RememberTool,
    SkillTool,
)
BUILTIN_TOOLS = {tool.name: tool for tool in _IN_PROMPT_ORDER}

_MCP_NAME = re.compile(r"mcp__(.+?)__(.+)")
_NAME_CHARS = 40


@cache
def standard_schemas(room: WindowBudget) -> tuple[ToolSchema, ...]:
    """The tools of a new conversation in such a window, if it has no skills and no MCP servers."""
    if room.is_small:
        return BASIC_SCHEMAS
    return tuple(
        tool.standard_schema()
        for tool in _IN_PROMPT_ORDER
        if tool is not SkillTool and room.window_tokens >= tool.min_window_tokens
    )


def arguments_of(call: ToolCall) -> dict[str, Any]:
    text = call.arguments.strip() or "{}"
    try:
        # Codex's patch tool takes bare text.
        return {"patch": call.arguments} if text.startswith("*** ") else read_object(text)
    except ValueError as error:
        raise ToolError(f"the arguments are not valid JSON: {error}") from error


def read_call(call: ToolCall) -> tuple[str, dict[str, Any]]:
    """The tool that a call means, and its arguments in that tool's terms."""
    return translate(call.name, arguments_of(call), _fields_of)


def _fields_of(name: str) -> Collection[str]:
    return BUILTIN_TOOLS[name].arguments.model_fields if name in BUILTIN_TOOLS else ()


@lru_cache(8)  # A step's calls are described for the context, and again for each front end.
def describe_call(call: ToolCall) -> CallDescription:
    """Any call can be described: one to a tool that is gone, or with arguments that are wrong."""
    try:
        name, values = read_call(call)
    except ToolError:
        return CallDescription(call.name[:_NAME_CHARS], detail=call.arguments)
    if tool := BUILTIN_TOOLS.get(name):
        with suppress(ToolError):
            return tool.describe(parse_arguments(values, tool.arguments))
    words = [str(value) for value in values.values()]
    detail = json.dumps(values, indent=2, ensure_ascii=False) if values else ""
    if mcp := _MCP_NAME.fullmatch(name):
        return CallDescription(mcp[1][:_NAME_CHARS], "  ".join([mcp[2], *words]), "server", detail)
    return CallDescription(name[:_NAME_CHARS], "  ".join(words), detail=detail)
