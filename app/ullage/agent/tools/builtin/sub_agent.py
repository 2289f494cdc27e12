"""The `sub_agent` tool: hands a task to a conversation of its own, and gives back its report."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace

from pydantic import Field

from ullage.agent.tools.base import Arguments, Concurrency, Text, Tool
from ullage.agent.tools.context import ToolContext
from ullage.domain.calls import CallDescription
from ullage.domain.errors import ToolError
from ullage.domain.messages import ToolSchema
from ullage.domain.sub_agents import Delegation, NamedAgent
from ullage.domain.window import SMALL_WINDOW_TOKENS
from ullage_daemon.protocol.tools import ToolOutput

Delegate = Callable[[Delegation], Awaitable[ToolOutput]]

# Other agents have these kinds built in, so models ask for them. The last two only look.
_GENERAL_KINDS, _EXPLORING_KINDS = (
    ("", "general", "general-purpose", "default"),
    ("explore", "plan"),
)


class SubAgentArguments(Arguments):
    unlisted = frozenset({"cheap", "read_only", "agent"})

    title: str = ""
    task: Text
    with_context: bool = Field(False, description="It starts from this conversation")
    cheap: bool = False
    read_only: bool = False
    agent: str = ""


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
        self.agents: Mapping[str, NamedAgent] = {}
        self.listing = ""
        """The names and descriptions of `agents`, as far as the window has room for them."""

    @property
    def schema(self) -> ToolSchema:
        schema, more = self.standard_schema(), {}
        if self._cheap_model():
            more["cheap"] = {
                "type": "boolean",
                "description": "Use a cheaper model, for simple work",
            }
        if self.listing:
            about = f"Optional. One of these specialists:\n{self.listing}"
            more["agent"] = {"type": "string", "description": about}
        if not more:
            return schema
        properties = schema.parameters["properties"] | more
        return replace(schema, parameters={**schema.parameters, "properties": properties})

    @classmethod
    def describe(cls, arguments: SubAgentArguments) -> CallDescription:
        subject = ": ".join(filter(None, [arguments.agent, arguments.title or arguments.task]))
        return CallDescription("Sub-agent", subject, "conversation", arguments.task)

    async def run(self, arguments: SubAgentArguments, context: ToolContext) -> ToolOutput:
        kind = "-".join(arguments.agent.lower().split())
        agent = self.agents.get(kind)
        if agent is None and kind not in (*_GENERAL_KINDS, *_EXPLORING_KINDS):
            others = f"Use one of {', '.join(self.agents)}, or none" if self.agents else "Name none"
            raise ToolError(f"Nothing ran: there is no agent {kind[:80]!r}. {others}.")
        # Another model or prompt could not use the cache, which is the point of sharing a context.
        with_context = arguments.with_context and agent is None
        model = self._cheap_model() if arguments.cheap and not with_context else None
        only_looks = arguments.read_only or (agent is None and kind in _EXPLORING_KINDS)
        task = arguments.task + "\n\nChange no files." * only_looks
        model = agent.model if agent else model
        return await self._delegate(
            Delegation(context.call_id, arguments.title, task, model, with_context, agent)
        )
