"""The `ripgrep` tool."""

from dataclasses import replace

from pydantic import NonNegativeInt

from ullage.agent.tools.base import Arguments, Concurrency, Tool
from ullage.agent.tools.context import ToolContext
from ullage.agent.tools.output_budget import Resizable
from ullage.domain.calls import CallDescription
from ullage_daemon.protocol.tools import Ripgrep


class RipgrepArguments(Arguments):
    pattern: str | None = None
    path: str = ""
    glob: str | None = None
    offset: NonNegativeInt = 0


class RipgrepTool(Tool[RipgrepArguments]):
    name = "ripgrep"
    description = "Search files by regex. With no pattern, list files."
    arguments = RipgrepArguments
    concurrency = Concurrency.READS

    @classmethod
    def describe(cls, arguments: RipgrepArguments) -> CallDescription:
        subject = "  ".join(filter(None, [arguments.pattern, arguments.path, arguments.glob]))
        return CallDescription("Search" if arguments.pattern else "List files", subject, "search")

    async def run(self, arguments: RipgrepArguments, context: ToolContext) -> Resizable:
        place = await context.resolve(arguments.path)
        await context.permit_read(place)
        request = Ripgrep(**dict(arguments), include_secrets=place.holds_secrets)
        return await context.read(replace(request, path=place.path))
