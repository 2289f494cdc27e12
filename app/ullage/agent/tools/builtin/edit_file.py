"""The `edit_file` tool."""

from typing import Any

from pydantic import ConfigDict, Field, PositiveInt, model_validator

from ullage.agent.tools.base import Arguments, Text, Tool
from ullage.agent.tools.context import ToolContext
from ullage.agent.tools.file_changes import change_file
from ullage.domain.calls import CallDescription
from ullage_daemon.protocol.tools import Edit, EditFile, ToolOutput


class EditArguments(Arguments):
    """One item of `edits`. A key that it doesn't have might change the result, so it is refused."""

    model_config = ConfigDict(extra="forbid")

    old_text: str
    new_text: str
    replace_all: bool = False
    expected_count: PositiveInt | None = None


class EditFileArguments(Arguments):
    unlisted = frozenset({"edits", "expected_count"})

    path: Text
    old_text: str
    new_text: str
    replace_all: bool = False
    expected_count: PositiveInt | None = None
    edits: list[EditArguments] = Field(default_factory=list)
    """These come after the first edit. A call that has only `edits` gives its first as that."""

    @model_validator(mode="before")
    @classmethod
    def _take_first_edit(cls, values: dict[str, Any]) -> dict[str, Any]:
        edits = values.get("edits")
        if values.get("old_text") or values.get("new_text") or not isinstance(edits, list):
            return values
        if values.get("replace_all") or values.get("expected_count"):
            raise ValueError("put replace_all or expected_count in the edit that it is for")
        if not edits:
            return values
        return values | dict(EditArguments.model_validate(edits[0])) | {"edits": edits[1:]}


class EditFileTool(Tool[EditFileArguments]):
    name = "edit_file"
    description = "Replace old_text, which must match once unless replace_all."
    arguments = EditFileArguments

    @classmethod
    def describe(cls, arguments: EditFileArguments) -> CallDescription:
        return CallDescription("Edit", arguments.path, "edit", path=arguments.path)

    async def run(self, arguments: EditFileArguments, context: ToolContext) -> ToolOutput:
        request = EditFile(
            **arguments.model_dump(exclude={"edits"}),
            further=tuple(Edit(**dict(edit)) for edit in arguments.edits),
            change_set=context.changes.change_set,
        )
        return await change_file(request, context)
