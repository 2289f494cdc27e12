"""What a tool has to work with during one call."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, replace

from ullage.agent.project import Project
from ullage.agent.state import ConversationState
from ullage.agent.tools.approvals import Approvals
from ullage.agent.tools.output_budget import Resizable
from ullage.domain.live import Question, ToolOutputDelta, ToolStarted
from ullage.domain.modes import Mode
from ullage.permissions import policy
from ullage_daemon.protocol.tools import ToolOutput, ToolRequest
from ullage_daemon.protocol.workspace import Resolve, ResolvedPath


@dataclass
class TurnChanges:
    """A turn's changes to files. A sub-agent shares its parent's."""

    change_set: str = ""
    """The name under which they are undone together."""
    may_exist: bool = False

    def begin(self) -> str:
        """Call this just before a request that may change files, and give it the result."""
        self.may_exist = True
        return self.change_set


@dataclass
class ToolContext:
    call_id: str
    max_bytes: int
    """About the most that the result can take. The runner cuts one that measures more."""
    state: ConversationState
    project: Project
    changes: TurnChanges
    _approvals: Approvals
    _visit: Callable[[ResolvedPath], None]
    file: ResolvedPath | None = None
    """The path that the call resolved last, which its result is recorded under."""
    review: Callable[[policy.Decision], Awaitable[policy.Decision]] | None = None
    """This lets hooks have their say on a decision before the user is asked."""

    @property
    def mode(self) -> Mode:
        return self._approvals.mode_in_force

    @property
    def is_attended(self) -> bool:
        """Whether anyone is there to answer a question."""
        return self._approvals.is_attended

    async def require(
        self, decision: policy.Decision, title: str, subject: str, *, is_diff: bool = False
    ) -> None:
        """Ask the user if the decision says so. Raise `ToolError` unless the call may go ahead."""
        decision = await self.review(decision) if self.review else decision
        await self._approvals.require(decision, self.call_id, title, subject, is_diff=is_diff)

    async def ask(self, question: str, choices: Iterable[str]) -> str | None:
        """The user's answer, or None if no one is there."""
        answer = await self._approvals.ask(Question(self.call_id, question, tuple(choices)))
        self.show_started()
        return answer

    async def resolve(self, path: str) -> ResolvedPath:
        """Find where a path really leads. The rules that apply to it join the prompt."""
        self.file = await self.project.executor.call(Resolve(path or "."))
        self._visit(self.file)
        return self.file

    async def permit_read(self, place: ResolvedPath) -> None:
        decision = policy.decide_read(place, self.mode, self.project.rules)
        await self.require(decision, "Read this?", place.path)

    def show_started(self) -> None:
        self.state.publish(ToolStarted(self.call_id))

    def show_output(self, text: str) -> None:
        self.state.publish(ToolOutputDelta(self.call_id, text))

    async def send(self, request: ToolRequest) -> ToolOutput:
        """Have the daemon carry out a request, and show its output as it comes."""
        self.show_started()
        return await self.project.executor.call(request, self.show_output)

    async def read(self, request: ToolRequest) -> Resizable:
        """Send a request that changes nothing, and so can be sent again for a smaller page."""

        async def page(max_bytes: int) -> ToolOutput:
            return await self.send(replace(request, max_bytes=max_bytes))

        return Resizable(await page(self.max_bytes), page)


def change_set_name(conversation_id: str, turn: int, reversals: int = 0) -> str:
    """The name of what a turn changed, or of what an undo of it did."""
    return f"{conversation_id}:{turn}:{reversals}"
