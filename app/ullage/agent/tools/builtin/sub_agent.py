"""The `sub_agent` tool: hands a task to a conversation of its own, and gives back its report."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from pydantic import Field

from ullage.agent.tools.base import Arguments, Concurrency, Text, Tool
from ullage.agent.tools.context import ToolContext
from ullage.domain.calls import CallDescription
from ullage.domain.messages import ToolSchema
from ullage.domain.window import SMALL_WINDOW_TOKENS
from ullage_daemon.protocol.tools import ToolOutput

Delegate = Callable[[str, str, str, str | None, bool], Awaitable[ToolOutput]]
"""Takes the call's id, a title, the task, a model other than the turn's, and whether to start from
the parent's context. Gives the report.
"""


class SubAgentArguments(Arguments):
    unlisted = frozenset({"cheap", "read_only"})

    title: str = ""
    task: Text
    with_context: bool = Field(False, description="It starts from this conversation")
    cheap: bool = False
    read_only: bool = False
    """Other agents have a kind of sub-agent that only explores."""


class SubAgentTool(Tool[SubAgentArguments]):
    name = "sub_agent"
    description = (
        "Give a large, separate task to an agent that sees nothing else, and get its report. "
        "Several run at once."
    )
    arguments = SubAgentArguments
    concurrency = Concurrency.SUB_AGENTS
    min_window_tokens = SMALL_WINDOW_TOKENS

    def __init__(self, delegate: Delegate, cheap_model: Callable[[], str | None]) -> None:
        self._delegate = delegate
        self._cheap_model = cheap_model

    @property
    def schema(self) -> ToolSchema:
        schema = self.standard_schema()
        if not self._cheap_model():
            return schema
        cheap = {"type": "boolean", "description": "Use a cheaper model, for simple work"}
        properties = {**schema.parameters["properties"], "cheap": cheap}
        return replace(schema, parameters={**schema.parameters, "properties": properties})

    @classmethod
    def describe(cls, arguments: SubAgentArguments) -> CallDescription:
        subject = arguments.title or arguments.task
        return CallDescription("Sub-agent", subject, "conversation", arguments.task)

    async def run(self, arguments: SubAgentArguments, context: ToolContext) -> ToolOutput:
        # Another model could not use the cache, which is the point of sharing the context.
        model = self._cheap_model() if arguments.cheap and not arguments.with_context else None
        task = arguments.task + "\n\nChange no files." * arguments.read_only
        return await self._delegate(
            context.call_id, arguments.title, task, model, arguments.with_context
        )
