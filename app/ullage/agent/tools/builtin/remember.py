"""The `remember` tool: proposes a fact for the project's memory, which the user may accept."""

from typing import Annotated

from pydantic import Field

from ullage.agent.compaction.memory import FACT_MAX_CHARS, Memory, as_fact
from ullage.agent.tools.base import Arguments, Tool
from ullage.agent.tools.context import ToolContext
from ullage.domain.calls import CallDescription
from ullage.domain.window import SMALL_WINDOW_TOKENS
from ullage_daemon.protocol.tools import ToolOutput


class RememberArguments(Arguments):
    fact: Annotated[str, Field(min_length=1, max_length=FACT_MAX_CHARS)]


class RememberTool(Tool[RememberArguments]):
    name = "remember"
    description = "Propose a lasting fact about this project, for later conversations."
    arguments = RememberArguments
    min_window_tokens = SMALL_WINDOW_TOKENS

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    @classmethod
    def describe(cls, arguments: RememberArguments) -> CallDescription:
        return CallDescription("Remember", arguments.fact, "clock", arguments.fact)

    async def run(self, arguments: RememberArguments, context: ToolContext) -> ToolOutput:
        context.state.defer(*await self._memory.propose(as_fact(arguments.fact)))
        return ToolOutput("Proposed. It is kept once the user accepts it with /memory.")
