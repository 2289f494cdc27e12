"""Runs one step's calls, and stores one result for each, in order and within the room left."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from ullage.agent.metered_model import MeteredModel
from ullage.agent.project import Project
from ullage.agent.state import ConversationState
from ullage.agent.tools.approvals import Approvals
from ullage.agent.tools.base import Arguments, Concurrency, Tool
from ullage.agent.tools.call_reader import CallReader
from ullage.agent.tools.context import ToolContext, TurnChanges
from ullage.agent.tools.file_changes import report_late_errors
from ullage.agent.tools.output_budget import (
    LEAST_TOKENS,
    OutputBudget,
    Resizable,
    admitted_calls,
    largest_share,
    shares,
)
from ullage.agent.tools.registry import ToolRegistry
from ullage.context.progress import CallOutcome
from ullage.context.token_features import measure_message
from ullage.domain.errors import ToolError, UllageError
from ullage.domain.messages import Image, Note, ToolCall, ToolResult
from ullage.executor.client import Interrupted
from ullage_daemon.protocol.tools import ToolOutput

if TYPE_CHECKING:
    from ullage.agent.hooks.conversation_hooks import ConversationHooks

_NO_ROOM = "Not run: no room. Call it again."
_NO_ROOM_FOR_IMAGE = ToolOutput(
    "There is no room for this image beside other results. Read it by itself.", is_error=True
)


class EndedByHookError(Exception):
    """A hook has ended the turn, and has told the user why."""


@dataclass
class _RunningCall:
    call: ToolCall
    context: ToolContext
    tool: Tool[Any] | None = None
    arguments: Arguments | None = None
    """The arguments are None if the call could not be parsed."""
    answer: ToolOutput | Resizable | None = None
    """The answer is None until the tool has returned."""

    @property
    def output(self) -> ToolOutput:
        assert self.answer
        return self.answer.output if isinstance(self.answer, Resizable) else self.answer

    def result(self, output: ToolOutput) -> ToolResult:
        file = self.context.file
        return _result(self.call, output, file.path if file else None, self.tool)

    def outcome(self, result: ToolResult) -> CallOutcome:
        if self.tool is None or self.arguments is None:
            return CallOutcome(self.call.name, result)  # The result says what was wrong with it.
        meaning = (self.tool.name, repr(self.arguments))
        return CallOutcome(meaning, result, self.tool.is_waiting(self.arguments))


class ToolRunner:
    """Runs the tool calls of one turn."""

    def __init__(
        self,
        state: ConversationState,
        project: Project,
        approvals: Approvals,
        changes: TurnChanges,
        registry: ToolRegistry,
        metered: MeteredModel,
        hooks: "ConversationHooks | None",
    ) -> None:
        self._hooks = hooks
        self._state, self._project = state, project
        self._approvals, self._changes = approvals, changes
        self._registry = registry
        self._metered = metered
        self.reader = CallReader(state, registry.find)

    @property
    def may_have_changed_files(self) -> bool:
        return self._changes.may_exist

    async def run(self, calls: Sequence[ToolCall]) -> list[CallOutcome]:
        room_tokens = self._metered.results_tokens(self._state.context)
        outcomes: list[CallOutcome] = []
        while waiting := calls[len(outcomes) :]:
            refusal_tokens = self._tokens(_result(waiting[0], ToolOutput(_NO_ROOM)))
            admitted = admitted_calls(room_tokens, len(waiting), refusal_tokens)
            if not admitted and outcomes:
                return outcomes + await self.refuse(waiting, _NO_ROOM)
            # The first call runs whatever the room, or the turn could get nowhere.
            runnable = waiting[: max(admitted, 1)]
            spare_tokens = room_tokens - (len(waiting) - len(runnable)) * refusal_tokens
            batch = await self._run_batch(runnable, spare_tokens, is_only_call=len(calls) == 1)
            await self._state.append(*(outcome.result for outcome in batch))
            room_tokens -= sum(self._tokens(outcome.result) for outcome in batch)
            outcomes += batch
        return outcomes

    async def report_exits(self) -> None:
        """Tell the model of the background commands and the checks of edits that have ended."""
        await report_late_errors(self._state, self._project)
        if news := self._project.executor.take_exits(self._state.log.id):
            await self._state.append(*(Note(text=text) for text in news))

    async def report_hooks(self) -> None:
        """Tell the model what hooks have said since its last step, or end the turn if one asks."""
        if self._hooks:
            await self._state.append(*self._hooks.take_notes())
            if self._hooks.ends_turn and self._state.stop_conditions.check:
                raise UllageError("hook_ended", "A hook ended the turn before its check passed.")
            if self._hooks.ends_turn:
                raise EndedByHookError

    async def refuse(self, calls: Sequence[ToolCall], reason: str) -> list[CallOutcome]:
        results = [_result(call, ToolOutput(reason, is_error=True)) for call in calls]
        await self._state.append(*results)
        return [CallOutcome(None, result) for result in results]

    async def _run_batch(
        self, calls: Sequence[ToolCall], room_tokens: int, *, is_only_call: bool
    ) -> list[CallOutcome]:
        """Run the first call, and those after it that can run beside it."""
        concurrency = self._concurrency(calls[0])
        neighbours = takewhile(lambda call: self._concurrency(call) is concurrency, calls)
        budget = self._budget(largest_share(room_tokens, len(calls)))
        batch = [
            _RunningCall(call, self._context(call, budget))
            for call in (calls[:1] if concurrency is Concurrency.ALONE else neighbours)
        ]
        try:
            if len(batch) == 1:  # It runs in this task, so that Stop can bring back its output.
                await self._answer(batch[0])
            else:
                async with asyncio.TaskGroup() as group:
                    for running in batch:
                        group.create_task(self._answer(running))
            granted = shares(room_tokens, [*map(self._need, batch)], len(calls) - len(batch))
            return [
                running.outcome(await self._fitted(running, tokens, is_only_call=is_only_call))
                for running, tokens in zip(batch, granted, strict=True)
            ]
        except asyncio.CancelledError:
            # Store what is done, because a command or a sub-agent can't simply be run again.
            if concurrency is not Concurrency.READS:
                share = self._budget(max(LEAST_TOKENS, room_tokens // len(calls)))
                done = [each.result(share.shortened(each.output)) for each in batch if each.answer]
                await self._state.append(*done)
            raise

    async def _answer(self, running: _RunningCall) -> None:
        try:
            running.tool, running.arguments = self.reader.read(running.call)
            if self._hooks:
                from ullage.agent.hooks.call_hooks import CallHooks

                hooks = CallHooks(self._hooks, running.tool, running.arguments, running.context)
                running.answer = await running.tool.run(await hooks.before(), running.context)
                await hooks.after(running.output)
            else:
                running.answer = await running.tool.run(running.arguments, running.context)
        except Interrupted as stopped:
            running.answer = stopped.output
            raise
        except (ToolError, UllageError) as error:
            running.answer = ToolOutput(str(error), is_error=True)

    async def _fitted(
        self, running: _RunningCall, max_tokens: int, *, is_only_call: bool
    ) -> ToolResult:
        assert running.answer
        budget, whole = self._budget(max_tokens), running.result(running.output)
        if self._tokens(whole) <= max_tokens:
            return whole
        if whole.image and not is_only_call:
            return running.result(_NO_ROOM_FOR_IMAGE)
        try:
            return running.result(await budget.fitted(running.answer))
        except UllageError:  # The daemon has gone, and the model must still learn what ran.
            return running.result(budget.shortened(running.output))

    def _need(self, running: _RunningCall) -> int | None:
        return None if running.output.truncated else self._tokens(running.result(running.output))

    def _context(self, call: ToolCall, budget: OutputBudget) -> ToolContext:
        return ToolContext(
            call.id,
            budget.max_bytes,
            self._state,
            self._project,
            self._changes,
            self._approvals,
            self._registry.rules.visit,
        )

    def _concurrency(self, call: ToolCall) -> Concurrency:
        tool = self.reader.tool(call.name)
        return tool.concurrency if tool else Concurrency.ALONE

    def _budget(self, max_tokens: int) -> OutputBudget:
        return OutputBudget(max_tokens, self._metered.calibration)

    def _tokens(self, result: ToolResult) -> int:
        return self._metered.calibration.tokens(measure_message(result))


def _result(
    call: ToolCall, output: ToolOutput, path: str | None = None, tool: Tool[Any] | None = None
) -> ToolResult:
    image = None
    if output.image_type and output.image_base64:
        image = Image(media_type=output.image_type, base64=output.image_base64)
    return ToolResult(
        call_id=call.id,
        name=tool.name if tool else call.name,
        text=output.text,
        is_error=output.is_error,
        truncated=output.truncated,
        image=image,
        diff=output.diff,
        exit_code=output.exit_code,
        path=path,
        seen=output.seen,
    )
