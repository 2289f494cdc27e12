"""The `write_file` tool."""

from typing import Literal

from pydantic import field_validator

from ullage.agent.tools.base import Arguments, Text, Tool
from ullage.agent.tools.context import ToolContext
from ullage.agent.tools.file_changes import change_file
from ullage.domain.calls import CallDescription
from ullage_daemon.protocol.tools import ToolOutput, WriteFile


class WriteFileArguments(Arguments):
    unlisted = frozenset({"line_ends"})

    path: Text
    content: str
    line_ends: Literal["lf", "crlf"] | None = None

    @field_validator("line_ends", mode="before")
    @classmethod
    def _in_any_case(cls, value: object) -> object:
        return value.lower() or None if isinstance(value, str) else value

    @field_validator("path")
    @classmethod
    def _names_a_file(cls, path: str) -> str:
        if path.endswith(("/", "\\", "/.")):
            raise ValueError("that is a folder's name. Name a file in it, or use mkdir")
        return path


class WriteFileTool(Tool[WriteFileArguments]):
    name = "write_file"
    description = "Create a file, or replace one that you have read in full."
    arguments = WriteFileArguments

    @classmethod
    def describe(cls, arguments: WriteFileArguments) -> CallDescription:
        return CallDescription("Write", arguments.path, "edit", path=arguments.path)

    async def run(self, arguments: WriteFileArguments, context: ToolContext) -> ToolOutput:
        request = WriteFile(**dict(arguments), change_set=context.changes.change_set)
        return await change_file(request, context)
