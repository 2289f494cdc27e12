"""Puts to the user what the sandbox asks while a command runs."""

from ullage.agent.tools.context import ToolContext
from ullage.domain.errors import ToolError
from ullage.permissions import policy
from ullage_daemon.protocol.sandbox import Access, SandboxQuestion
from ullage_daemon.protocol.tools import ToolOutput, ToolRequest


class SandboxQuestions:
    """For one call."""

    def __init__(self, context: ToolContext, granted: list[Access]) -> None:
        """What the user allows is added to `granted`."""
        self._context, self._granted = context, granted
        self._refusals: dict[str, None] = {}

    @property
    def note(self) -> str:
        """For the end of the result: why the answer was no."""
        return "".join(f"\n{refusal}" for refusal in self._refusals)

    async def send(self, request: ToolRequest) -> ToolOutput:
        context = self._context
        context.show_started()
        return await context.project.executor.call(request, context.show_output, self._answer)

    async def _answer(self, question: SandboxQuestion) -> tuple[Access, ...]:
        context = self._context
        decision = policy.decide_question(question, context.mode, context.project.rules)
        title, subject = policy.title_of(question), question.diff or question.command
        try:
            await context.require(decision, title, subject, is_diff=bool(question.diff))
        except ToolError as refusal:
            self._refusals[str(refusal)] = None
            granted: tuple[Access, ...] = ()
        else:
            granted = policy.granted_by_yes(question)
            self._granted += () if question.diff else granted
        context.show_started()
        return granted
