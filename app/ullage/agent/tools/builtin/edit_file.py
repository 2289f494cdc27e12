"""The `edit_file` tool."""

from ullage.agent.tools.base import Arguments, Text, Tool
from ullage.agent.tools.context import ToolContext
from ullage.agent.tools.file_changes import change_file
from ullage.domain.calls import CallDescription
from ullage_daemon.protocol.tools import EditFile, ToolOutput


class EditFileArguments(Arguments):
    path: Text
    old_text: str
    new_text: str
    replace_all: bool = False


class EditFileTool(Tool[EditFileArguments]):
    name = "edit_file"
    description = "Replace old_text, which must match exactly once unless replace_all."
    arguments = EditFileArguments

    @classmethod
    def describe(cls, arguments: EditFileArguments) -> CallDescription:
        return CallDescription("Edit", arguments.path, "edit", path=arguments.path)

    async def run(self, arguments: EditFileArguments, context: ToolContext) -> ToolOutput:
        request = EditFile(**dict(arguments), change_set=context.changes.change_set)
        return await change_file(request, context)
