"""The `read_file` tool."""

from dataclasses import replace

from pydantic import Field, NonNegativeInt, PositiveInt

from ullage.agent.tools.base import Arguments, Concurrency, Text, Tool
from ullage.agent.tools.context import ToolContext
from ullage.agent.tools.output_budget import Resizable
from ullage.domain.calls import CallDescription
from ullage_daemon.protocol.tools import ReadFile


class ReadFileArguments(Arguments):
    path: Text
    offset: NonNegativeInt = Field(1, description="First line, from 1")
    limit: PositiveInt | None = Field(None, description="Lines")
    byte: NonNegativeInt = Field(0, description="Start inside a long line")


class ReadFileTool(Tool[ReadFileArguments]):
    name = "read_file"
    description = "Read a text file or an image."
    arguments = ReadFileArguments
    concurrency = Concurrency.READS

    @classmethod
    def describe(cls, arguments: ReadFileArguments) -> CallDescription:
        line = arguments.offset if arguments.offset > 1 else None
        return CallDescription("Read", arguments.path, "file", path=arguments.path, line=line)

    async def run(self, arguments: ReadFileArguments, context: ToolContext) -> Resizable:
        place = await context.resolve(arguments.path)
        await context.permit_read(place)
        return await context.read(replace(ReadFile(**dict(arguments)), path=place.path))
