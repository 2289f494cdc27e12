"""The `ripgrep` tool."""

from pydantic import Field, NonNegativeInt

from ullage.agent.tools.base import Arguments, Concurrency, Tool
from ullage.agent.tools.context import ToolContext
from ullage.agent.tools.output_budget import Resizable
from ullage.domain.calls import CallDescription
from ullage_daemon.protocol.tools import Ripgrep

_PASSED_ON = {"pattern", "glob", "offset", "ignore_case", "multiline", "file_type", "literal"}


class RipgrepArguments(Arguments):
    unlisted = frozenset({"before", "after", "limit", "file_type", "literal", "count"})

    pattern: str | None = None
    path: str = ""
    glob: str | None = None
    offset: NonNegativeInt = 0
    context: NonNegativeInt = Field(0, description="Lines")
    ignore_case: bool = False
    multiline: bool = False
    names_only: bool = False
    before: NonNegativeInt | None = None
    after: NonNegativeInt | None = None
    limit: NonNegativeInt = 0
    """0 is no limit."""
    file_type: str | None = None
    literal: bool = False
    count: bool = False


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
        request = Ripgrep(
            **arguments.model_dump(include=_PASSED_ON),
            path=place.path,
            before=arguments.context if arguments.before is None else arguments.before,
            after=arguments.context if arguments.after is None else arguments.after,
            limit=arguments.limit or None,
            output="counts" if arguments.count else "names" if arguments.names_only else "lines",
            include_secrets=place.holds_secrets,
        )
        return await context.read(request)
