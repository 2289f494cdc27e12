"""The list of Ullage's own tools, and what can be said of a call without a conversation."""

import json
import re
from contextlib import suppress
from functools import cache
from typing import Any

from ullage.agent.tools.base import Tool, parse_arguments, values_of
from ullage.agent.tools.builtin.apply_patch import ApplyPatchTool
from ullage.agent.tools.builtin.edit_file import EditFileTool
from ullage.agent.tools.builtin.plan import PlanTool
from ullage.agent.tools.builtin.read_file import ReadFileTool
from ullage.agent.tools.builtin.read_terminal import ReadTerminalTool
from ullage.agent.tools.builtin.recall import RecallTool
from ullage.agent.tools.builtin.ripgrep import RipgrepTool
from ullage.agent.tools.builtin.skill import SkillTool
from ullage.agent.tools.builtin.sub_agent import SubAgentTool
from ullage.agent.tools.builtin.terminal import TerminalTool
from ullage.agent.tools.builtin.web_fetch import WebFetchTool
from ullage.agent.tools.builtin.write_file import WriteFileTool
from ullage.domain.calls import CallDescription
from ullage.domain.errors import ToolError
from ullage.domain.messages import ToolCall, ToolSchema

_IN_PROMPT_ORDER: tuple[type[Tool[Any]], ...] = (
    ReadFileTool,
    WriteFileTool,
    EditFileTool,
    ApplyPatchTool,
    TerminalTool,
    ReadTerminalTool,
    RipgrepTool,
    RecallTool,
    PlanTool,
    SubAgentTool,
    WebFetchTool,
    SkillTool,
)
BUILTIN_TOOLS = {tool.name: tool for tool in _IN_PROMPT_ORDER}

_MCP_NAME = re.compile(r"mcp__(.+?)__(.+)")
_NAME_CHARS = 40


@cache
def standard_schemas(window_tokens: int) -> tuple[ToolSchema, ...]:
    """The tools of a conversation in such a window, if it has no skills and no MCP servers."""
    tools = (tool for tool in _IN_PROMPT_ORDER if tool is not SkillTool)
    return tuple(t.standard_schema() for t in tools if window_tokens >= t.min_window_tokens)


def describe_call(call: ToolCall) -> CallDescription:
    """Any call can be described: one to a tool that is gone, or with arguments that are wrong."""
    if tool := BUILTIN_TOOLS.get(call.name):
        with suppress(ToolError):
            return tool.describe(parse_arguments(call, tool.arguments))
    try:
        values = values_of(call)
    except ToolError:
        return CallDescription(call.name[:_NAME_CHARS], detail=call.arguments)
    words = [str(value) for value in values.values()]
    detail = json.dumps(values, indent=2, ensure_ascii=False) if values else ""
    if mcp := _MCP_NAME.fullmatch(call.name):
        return CallDescription(mcp[1][:_NAME_CHARS], "  ".join([mcp[2], *words]), "server", detail)
    return CallDescription(call.name[:_NAME_CHARS], "  ".join(words), detail=detail)
