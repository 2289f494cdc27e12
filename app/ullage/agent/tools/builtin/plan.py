"""The `plan` tool, and the checklist that it keeps."""

from typing import Annotated

from pydantic import Field, NonNegativeInt

from ullage.agent.tools.base import Arguments, Text, Tool
from ullage.agent.tools.context import ToolContext
from ullage.agent.tools.output_budget import Resizable
from ullage.context.persistent_notes import PLAN
from ullage.domain.calls import CallDescription
from ullage.domain.conversations import Plan
from ullage.domain.errors import ToolError
from ullage.domain.text import shorten
from ullage.domain.window import SMALL_WINDOW_TOKENS
from ullage_daemon.protocol.tools import ToolOutput

# No compaction can take the plan, so it has to stay small.
MOST_STEPS = 30
_STEP_CHARS = 160


class PlanArguments(Arguments):
    steps: Annotated[list[Text], Field(max_length=MOST_STEPS)] | None = Field(
        None, description="Omit to keep"
    )
    done: NonNegativeInt = Field(0, description="How many, from the first")


class PlanTool(Tool[PlanArguments]):
    name = PLAN
    description = "Keep a checklist for a long task. Update done as each step ends."
    arguments = PlanArguments
    min_window_tokens = SMALL_WINDOW_TOKENS

    @classmethod
    def describe(cls, arguments: PlanArguments) -> CallDescription:
        return CallDescription("Update the plan", icon="box-ticked")

    async def run(self, arguments: PlanArguments, context: ToolContext) -> Resizable:
        steps = arguments.steps
        if steps is None:
            steps = list(Plan.parse(context.state.context.persistent.text(PLAN)).steps)
        if arguments.done > len(steps):
            raise ToolError(f"The plan has {len(steps)} steps, so done can't be {arguments.done}.")
        plan = Plan(tuple(shorten(step, _STEP_CHARS) for step in steps), arguments.done)
        return Resizable(ToolOutput(str(plan)), _refuse_to_cut)


async def _refuse_to_cut(_max_bytes: int) -> ToolOutput:
    return ToolOutput("There is no room for so long a plan. Make it shorter.", is_error=True)
