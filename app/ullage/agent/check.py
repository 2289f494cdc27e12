"""Runs a conversation's check when the model has finished, and sends it back to work on failure."""

from dataclasses import dataclass

from ullage.agent.budget_guard import PausedError
from ullage.agent.metered_model import MeteredModel
from ullage.agent.project import Project
from ullage.agent.state import ConversationState
from ullage.agent.tools.approvals import Approvals
from ullage.agent.tools.builtin.terminal import TerminalArguments, TerminalTool
from ullage.agent.tools.context import ToolContext, TurnChanges
from ullage.agent.tools.output_budget import LEAST_TOKENS, OutputBudget
from ullage.context.progress import CheckMonitor
from ullage.domain.errors import ToolError, UllageError
from ullage.domain.events import Checked, Notice, Paused
from ullage.domain.live import Checking
from ullage.domain.messages import AssistantMessage, Note
from ullage.domain.modes import Mode
from ullage_daemon.protocol.tools import ToolOutput

_TIMEOUT_S = 1800
# The model can run the command itself if it needs more of the output.
_OUTPUT_TOKENS = 2000
_SHOWN_LINES = 8


@dataclass
class _CheckContext(ToolContext):
    @property
    def mode(self) -> Mode:
        """The user wrote this command, so ask mode need not ask before the sandbox runs it."""
        mode, daemon_info = super().mode, self.project.daemon_info
        return (
            Mode.AUTO if mode is Mode.ASK and daemon_info and not daemon_info.holds_home else mode
        )


class Check:
    """The `StopGate` of the user's check command, for one turn."""

    def __init__(
        self,
        state: ConversationState,
        project: Project,
        approvals: Approvals,
        changes: TurnChanges,
        metered: MeteredModel,
    ) -> None:
        self._state, self._project, self._approvals = state, project, approvals
        self._changes, self._metered = changes, metered
        self._terminal, self._monitor = TerminalTool(), CheckMonitor()
        self._checked_seq = 0

    async def objection(self) -> Note | None:
        state = self._state
        command = state.stop_conditions.check
        if not command or state.log.parent:  # A sub-agent does only a part of the work.
            return None
        if self._approvals.mode is Mode.PLAN:
            message = "The check was not run, because plan mode runs no commands."
            await state.append(Notice(kind="check", message=message))
            return None
        has_acted = self._has_acted()
        output = await self._run(command)
        passed = output.exit_code == 0
        shown = "" if passed else "\n".join(output.text.splitlines()[-_SHOWN_LINES:])
        await state.append(Checked(command=command, passed=passed, output=shown))
        self._checked_seq = state.last_seq
        if passed:
            return None
        if reason := self._monitor.after_failure(output.text, has_acted=has_acted):
            message = (
                f"Paused, because the check still fails and {reason}. "
                "Tell the model what to do differently, or change the check."
            )
            raise PausedError(Paused(cause="stuck", message=message))
        return Note(
            text=f"The work is not done until the user's check passes, and it failed:\n"
            f"$ {command}\n{output.text}\n"
            "Fix the cause. Don't weaken the check or its tests. If it can't be fixed, say why."
        )

    async def _run(self, command: str) -> ToolOutput:
        state, metered = self._state, self._metered
        tokens = min(metered.results_tokens(state.context), _OUTPUT_TOKENS)
        budget = OutputBudget(max(tokens, LEAST_TOKENS), metered.calibration)
        context = _CheckContext(
            f"check-{state.last_seq}",
            budget.max_bytes,
            state,
            self._project,
            self._changes,
            self._approvals,
            lambda _: None,
        )
        state.publish(Checking(command))
        arguments = TerminalArguments(command=command, timeout_s=_TIMEOUT_S)
        try:
            return await budget.fitted(await self._terminal.run(arguments, context))
        except ToolError as refusal:
            raise UllageError("check_refused", f"The check could not run. {refusal}") from None

    def _has_acted(self) -> bool:
        """Whether the model has called a tool since the last check."""
        return any(
            isinstance(block.message, AssistantMessage) and block.message.tool_calls
            for block in self._state.context.blocks
            if block.seq > self._checked_seq
        )
