"""The `ask_user` tool."""

from typing import Annotated

from pydantic import Field

from ullage.agent.tools.base import Arguments, Text, Tool
from ullage.agent.tools.context import ToolContext
from ullage.domain.calls import CallDescription
from ullage.domain.window import SMALL_WINDOW_TOKENS
from ullage_daemon.protocol.tools import ToolOutput

# Each choice has a digit as its shortcut.
MOST_CHOICES = 9
MOST_QUESTIONS = 5
_UNATTENDED = "No one is there to answer. Decide yourself, and say in your answer what you chose."


class QuestionArguments(Arguments):
    question: Annotated[Text, Field(max_length=4_000)]
    choices: list[Annotated[Text, Field(max_length=1_000)]] = Field([], max_length=MOST_CHOICES)


class AskUserArguments(QuestionArguments):
    unlisted = frozenset({"more"})

    more: list[QuestionArguments] = Field([], max_length=MOST_QUESTIONS - 1)
    """Other agents' tools take several questions at once. They are asked one after another."""


class AskUserTool(Tool[AskUserArguments]):
    name = "ask_user"
    description = "Ask the user, only for a decision that is theirs and that you can't look up."
    arguments = AskUserArguments
    min_window_tokens = SMALL_WINDOW_TOKENS

    @classmethod
    def describe(cls, arguments: AskUserArguments) -> CallDescription:
        return CallDescription("Ask", arguments.question, "comment")

    async def run(self, arguments: AskUserArguments, context: ToolContext) -> ToolOutput:
        lines = []
        for each in (arguments, *arguments.more):
            answer = await context.ask(each.question, each.choices)
            if answer is None:
                return ToolOutput(_UNATTENDED)
            lines += [each.question] if arguments.more else []
            lines.append(f"The user answered: {answer}")
        return ToolOutput("\n".join(lines))
