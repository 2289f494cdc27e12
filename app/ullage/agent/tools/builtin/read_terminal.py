"""The `read_terminal` tool."""

from pydantic import NonNegativeInt

from ullage.agent.tools.base import Arguments, Id, Tool
from ullage.agent.tools.builtin.terminal import reprintable
from ullage.agent.tools.context import ToolContext
from ullage.agent.tools.output_budget import Resizable
from ullage.context.room import OPTIONAL_TOOLS_TOKENS
from ullage.domain.calls import CallDescription
from ullage_daemon.protocol.tools import ReadTerminal


class ReadTerminalArguments(Arguments):
    id: Id
    offset: NonNegativeInt | None = None
    stop: bool = False


class ReadTerminalTool(Tool[ReadTerminalArguments]):
    name = "read_terminal"
    description = "Read more of a command's output, or stop it."
    arguments = ReadTerminalArguments
    min_window_tokens = OPTIONAL_TOOLS_TOKENS

    @classmethod
    def describe(cls, arguments: ReadTerminalArguments) -> CallDescription:
        return CallDescription("Check command", str(arguments.id), "terminal")

    async def run(self, arguments: ReadTerminalArguments, context: ToolContext) -> Resizable:
        request = ReadTerminal(**dict(arguments), max_bytes=context.max_bytes)
        return reprintable(await context.send(request), context)
