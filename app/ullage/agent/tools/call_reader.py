"""Works out which tool a model meant to call, and with what."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from ullage.agent.state import ConversationState
from ullage.agent.tools.aliases import tool_named
from ullage.agent.tools.base import Arguments, Tool, from_text, parse_arguments
from ullage.agent.tools.builtin.catalog import arguments_of, read_call
from ullage.agent.tools.call_text import WrittenCall, find_calls
from ullage.domain.errors import ToolError
from ullage.domain.messages import AssistantMessage, ToolCall, ToolSchema


class CallReader:
    def __init__(
        self, state: ConversationState, find_tool: Callable[[str], Tool[Any] | None]
    ) -> None:
        self._state = state
        self._find_tool = find_tool

    def tool(self, name: str) -> Tool[Any] | None:
        return self._find_tool(tool_named(name) or name)

    def with_calls_read(self, message: AssistantMessage) -> AssistantMessage:
        """The reply as it is stored: calls are taken out of its text, and their JSON is mended."""
        if message.tool_calls:
            mended = tuple(map(_with_strict_json, message.tool_calls))
            return message.model_copy(update={"tool_calls": mended})
        found = find_calls(message.text, lambda name: self.tool(name) is not None)
        if found is None or self._was_given(found.source):
            return message
        calls = tuple(
            ToolCall(id=f"call_{number}", name=call.name, arguments=self._as_json(call))
            for number, call in enumerate(found.calls, start=1)
        )
        return message.model_copy(update={"text": found.prose, "tool_calls": calls, "echo": None})

    def read(self, call: ToolCall) -> tuple[Tool[Any], Arguments]:
        """The call as it will run, or else a `ToolError` that shows the right shape."""
        offered = self._state.context.instructions.tools
        if (tool := self.tool(call.name)) is None:
            names = ", ".join(schema.name for schema in offered)
            raise ToolError(f"Unknown tool {call.name[:80]!r}. The tools are {names}.")
        try:
            name, values = read_call(call)
            tool = self.tool(name) or tool
            return tool, parse_arguments(values, tool.arguments)
        except ToolError as error:
            schema = next((each for each in offered if self.tool(each.name) is tool), tool.schema)
            raise ToolError(f"Nothing ran: {error}. Call {_signature(schema)}.") from error

    def _was_given(self, call_text: str) -> bool:
        """Whether the model only repeats a call that a file, a page or the user showed it."""
        wanted = _essence(call_text)
        messages = self._state.context.prompt().messages
        given = (each for each in messages if not isinstance(each, AssistantMessage))
        return any(wanted in _essence(each.text) for each in given)

    def _as_json(self, call: WrittenCall) -> str:
        if isinstance(values := call.arguments, str):
            return values
        if not call.is_typed and (tool := self.tool(call.name)):
            schemas = tool.schema.parameters.get("properties", {})
            values = {key: from_text(value, schemas.get(key)) for key, value in values.items()}
        return _dumps(values)


def _essence(text: str) -> str:
    """Without the white space and the wrapping tags, which a quotation may well change."""
    return "".join(text.split()).replace("<tool_call>", "").replace("</tool_call>", "")


def _with_strict_json(call: ToolCall) -> ToolCall:
    """Providers take back only strict JSON, and the model should see the call that ran."""
    with suppress(ValueError):
        if isinstance(from_json(call.arguments), dict):
            return call
    with suppress(ToolError):
        if call.arguments.strip():
            return call.model_copy(update={"arguments": _dumps(arguments_of(call))})
    return call


def _dumps(values: dict[str, Any]) -> str:
    # Half a surrogate pair can be stored only as the escape that it came as.
    return json.dumps(values, ensure_ascii=False).encode(errors="backslashreplace").decode()


def _signature(schema: ToolSchema) -> str:
    required, properties = schema.parameters.get("required", ()), schema.parameters["properties"]
    names = [name if name in required else f"[{name}]" for name in properties]
    return f"{schema.name}({', '.join(names)})"
