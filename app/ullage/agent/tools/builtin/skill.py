"""The `skill` tool."""

from collections.abc import Awaitable, Callable

from pydantic import NonNegativeInt

from ullage.agent.tools.base import Arguments, Concurrency, Text, Tool
from ullage.agent.tools.context import ToolContext
from ullage.agent.tools.output_budget import Resizable
from ullage.context.window_budget import OPTIONAL_TOOLS_TOKENS
from ullage.domain.calls import CallDescription


class SkillArguments(Arguments):
    name: Text
    file: str = ""
    offset: NonNegativeInt = 0


class SkillTool(Tool[SkillArguments]):
    name = "skill"
    description = "Load a skill's instructions before a task that it covers."
    arguments = SkillArguments
    concurrency = Concurrency.READS
    min_window_tokens = OPTIONAL_TOOLS_TOKENS

    def __init__(self, load: Callable[[str, str], Awaitable[str]]) -> None:
        """`load` gives the text of the named skill, or of a file in its folder."""
        self._load = load

    @classmethod
    def describe(cls, arguments: SkillArguments) -> CallDescription:
        return CallDescription("Use skill", f"{arguments.name}  {arguments.file}".strip())

    async def run(self, arguments: SkillArguments, context: ToolContext) -> Resizable:
        text = await self._load(arguments.name, arguments.file)
        return Resizable.of_text(text, arguments.offset, context.max_bytes)
