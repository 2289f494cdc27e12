"""The `final_answer` tool. A small model that is shown tools seldom stops calling them."""

import math

from pydantic import Field

from ullage.agent.tools.base import Arguments, Text, Tool
from ullage.agent.tools.context import ToolContext
from ullage.domain.calls import CallDescription
from ullage_daemon.protocol.tools import ToolOutput


class FinalAnswerArguments(Arguments):
    answer: Text = Field(coerce_numbers_to_str=True)


class FinalAnswerTool(Tool[FinalAnswerArguments]):
    """By itself, a call to this tool is stored as the reply's text, and so never runs."""

    name = "final_answer"
    description = basic_description = "Tell the user the result, when the task is done."
    arguments = FinalAnswerArguments
    min_window_tokens = math.inf

    @classmethod
    def describe(cls, arguments: FinalAnswerArguments) -> CallDescription:
        return CallDescription("Answer", arguments.answer, "comment")

    async def run(self, arguments: FinalAnswerArguments, context: ToolContext) -> ToolOutput:
        return ToolOutput("Not sent, since it came before these results. Answer now.")
