"""Runs one step's calls, and stores one result for each, in order and within the room left."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from ullage.agent.metered import MeteredModel
from ullage.agent.tools.base import Concurrency, parse_arguments
from ullage.agent.tools.bench import Bench
from ullage.agent.tools.context import ToolContext
from ullage.agent.tools.output_budget import (
    LEAST_TOKENS,
    OutputBudget,
    Resizable,
    admitted_calls,
    largest_share,
    shares,
)
from ullage.agent.tools.registry import ToolRegistry
from ullage.context.measure import measure_message
from ullage.domain.errors import ToolError, UllageError
from ullage.domain.messages import Image, Note, ToolCall, ToolResult
from ullage.executor.client import Interrupted
from ullage_daemon.protocol.tools import ToolOutput

_NO_ROOM = ToolOutput("Not run: no room. Call it again.", is_error=True)
_NO_ROOM_FOR_IMAGE = ToolOutput(
    "There is no room for this image beside other results. Read it by itself.", is_error=True
)
_CUT_OFF = ToolOutput(
    "Nothing ran: the reply was cut off at the limit on output before its calls were complete. "
    "Make them again, in smaller pieces.",
    is_error=True,
)


@dataclass
class _RunningCall:
    call: ToolCall
    context: ToolContext
    answer: ToolOutput | Resizable | None = None
    """None until the tool has returned."""

    @property
    def output(self) -> ToolOutput:
        assert self.answer
        return self.answer.output if isinstance(self.answer, Resizable) else self.answer

    def result(self, output: ToolOutput) -> ToolResult:
        file = self.context.file
        return _result(self.call, output, file.path if file else None)


class ToolRunner:
    """Serves one turn."""

    def __init__(self, bench: Bench, registry: ToolRegistry, metered: MeteredModel) -> None:
        self._bench = bench
        self._journal = bench.journal
        self._registry = registry
        self._metered = metered

    @property
    def may_have_changed_files(self) -> bool:
        return self._bench.changes.may_exist

    async def run(self, calls: Sequence[ToolCall]) -> None:
        room_tokens = self._metered.results_tokens(self._journal.context)
        waiting = list(calls)
        while waiting:
            refusal_tokens = self._tokens(_result(waiting[0], _NO_ROOM))
            admitted = admitted_calls(room_tokens, len(waiting), refusal_tokens)
            if not admitted and len(waiting) < len(calls):
                await self._journal.append(*(_result(call, _NO_ROOM) for call in waiting))
                return
            # The first call runs whatever the room, or the turn could get nowhere.
            runnable = waiting[: max(admitted, 1)]
            spare_tokens = room_tokens - (len(waiting) - len(runnable)) * refusal_tokens
            results = await self._run_batch(runnable, spare_tokens, is_only_call=len(calls) == 1)
            await self._journal.append(*results)
            room_tokens -= sum(map(self._tokens, results))
            del waiting[: len(results)]

    async def report_exits(self) -> None:
        """Tell the model of its background commands that have ended since its last step."""
        if news := self._bench.workspace.executor.take_exits(self._journal.log.id):
            await self._journal.append(*(Note(text=text) for text in news))

    async def refuse_cut_off(self, calls: Sequence[ToolCall]) -> None:
        await self._journal.append(*(_result(call, _CUT_OFF) for call in calls))

    async def _run_batch(
        self, calls: list[ToolCall], room_tokens: int, *, is_only_call: bool
    ) -> list[ToolResult]:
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
                await self._fitted(running, tokens, is_only_call=is_only_call)
                for running, tokens in zip(batch, granted, strict=True)
            ]
        except asyncio.CancelledError:
            # Store what is done, because a command or a sub-agent can't simply be run again.
            if concurrency is not Concurrency.READS:
                share = self._budget(max(LEAST_TOKENS, room_tokens // len(calls)))
                done = [each.result(share.shortened(each.output)) for each in batch if each.answer]
                await self._journal.append(*done)
            raise

    async def _answer(self, running: _RunningCall) -> None:
        try:
            tool = self._registry.require(running.call.name)
            arguments = parse_arguments(running.call, tool.arguments)
            running.answer = await tool.run(arguments, running.context)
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
        bench = self._bench
        return ToolContext(
            call.id,
            budget.max_bytes,
            bench.journal,
            bench.workspace,
            bench.changes,
            bench.approvals,
            self._registry.rules.visit,
        )

    def _concurrency(self, call: ToolCall) -> Concurrency:
        tool = self._registry.find(call.name)
        return tool.concurrency if tool else Concurrency.ALONE

    def _budget(self, max_tokens: int) -> OutputBudget:
        return OutputBudget(max_tokens, self._metered.calibration)

    def _tokens(self, result: ToolResult) -> int:
        return self._metered.calibration.tokens(measure_message(result))


def _result(call: ToolCall, output: ToolOutput, path: str | None = None) -> ToolResult:
    image = None
    if output.image_type and output.image_base64:
        image = Image(media_type=output.image_type, base64=output.image_base64)
    return ToolResult(
        call_id=call.id,
        name=call.name,
        text=output.text,
        is_error=output.is_error,
        truncated=output.truncated,
        image=image,
        diff=output.diff,
        exit_code=output.exit_code,
        path=path,
        seen=output.seen,
    )
