"""The turn loop: make room, get a reply, run its calls, and see that the work gets somewhere."""

import asyncio
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from traceback import format_exc
from typing import Protocol

from ullage.agent.budget_guard import BudgetGuard, PausedError
from ullage.agent.compaction.auto_compactor import AutoCompactor
from ullage.agent.final_answer import ask_for_report
from ullage.agent.metered_model import MeteredModel
from ullage.agent.responder import Responder
from ullage.agent.state import ConversationState
from ullage.agent.tools.runner import EndedByHookError, ToolRunner
from ullage.context.progress import Progress, ProgressMonitor
from ullage.domain.errors import UllageError
from ullage.domain.events import Event, Failure, Notice, Outcome, Paused, TurnEnd
from ullage.domain.live import TextDelta
from ullage.domain.messages import AssistantMessage, Note, UserMessage
from ullage.models.quotas import PlanLimitError
from ullage.providers.interface import ErrorCode, Finished, ProviderError, StopReason

EMPTY_REPLY_RETRIES = 2
# A small model that has nothing left to do may write out a result, as its chat template does.
_MADE_UP_RESULT = "<tool_response>"

# These are for the model.
_EMPTY = Note(text="Your reply had no call and no answer. Make the next call, or give your answer.")
_REPEATING = Note(
    text="You are repeating yourself, and the results are the same. If they complete the task, "
    "answer the user with what they show. If not, do something different."
)
_FINAL_ANSWER = Note(
    text="Stop calling tools. Give your final answer now: what is done, and what is not."
)
_CUT_OFF = (
    "Nothing ran: the reply was cut off at the limit on output before its calls were complete. "
    "Make them again, in smaller pieces."
)
_DONE_ALREADY = "Not run again: the same call has just succeeded."
_ONLY_IMAGINED = "Not run: this call was part of a result that you made up."
_NOT_RUN = "Not run: the turn was paused, because it had stopped making progress."
_IN_A_REFUSAL = "Not run: the provider refused the reply that held this call."
# These are for the user.
_REFUSED = (
    "The model or the provider's filter refused, so nothing in that reply was run. "
    "Edit and resend your message, or use another model."
)
_ENDED_EARLY = (
    "The model kept repeating itself, so it was asked for its final answer. "
    "The work may be unfinished."
)
_STUCK = (
    "Paused, because the model kept repeating itself and gave no final answer. "
    "Tell it what to do differently, or use another model."
)


class StopGate(Protocol):
    """A condition that can keep a turn going after the model has finished."""

    async def objection(self) -> Note | None:
        """Return what to tell the model so that it goes on, or None to let the turn end."""


@dataclass
class Turn:
    state: ConversationState
    metered: MeteredModel
    auto_compactor: AutoCompactor
    tools: ToolRunner
    budget_guard: BudgetGuard
    sent_at_s: float
    """When the user sent the message, on the monotonic clock."""
    stop_gates: Sequence[StopGate] = ()
    rendered_at_s: float | None = None
    steering: list[UserMessage] = field(default_factory=list)
    """What the user has said meanwhile. The model gets it at the next step."""
    is_over: bool = False

    async def run(self) -> Paused | None:
        """Cancelling this stops the turn. It always ends with an outcome in the log."""
        responder = Responder(
            self.state,
            self.metered,
            self.auto_compactor,
            self.budget_guard,
            self.tools.reader.with_calls_read,
        )
        outcome, reasons = Outcome.COMPLETED, list[Event]()
        try:
            await self._work(responder)
        except (Exception, asyncio.CancelledError) as error:  # noqa: BLE001 - whatever it is, close
            outcome, reasons = _ending(error)
        self.is_over = True
        shown_at_s = self.rendered_at_s or responder.first_delta_at_s
        end = TurnEnd(
            outcome=outcome,
            changed_files=self.tools.may_have_changed_files,
            first_render_ms=round((shown_at_s - self.sent_at_s) * 1000) if shown_at_s else None,
        )
        await self.state.close_turn(responder.partial_reply, *self.steering, *reasons, end)
        return next((reason for reason in reasons if isinstance(reason, Paused)), None)

    async def _work(self, responder: Responder) -> None:
        await self.metered.model.prepare()
        while True:
            await self._work_until_finished(responder)
            if objection := await self._objection():
                await self.state.append(objection)
            elif not self.steering:
                return

    async def _objection(self) -> Note | None:
        for gate in self.stop_gates:
            if note := await gate.objection():
                return note
        return None

    async def _work_until_finished(self, responder: Responder) -> None:
        monitor = self._new_monitor()
        while True:
            await self.tools.report_exits()
            await self.tools.report_hooks()
            if await self._take_steering():
                monitor = self._new_monitor()
            reply = await self._reply(responder)
            if self.metered.room.is_small and reply.message.text.startswith(_MADE_UP_RESULT):
                await self.tools.refuse(reply.message.tool_calls, _ONLY_IMAGINED)
                progress = Progress.STUCK
            elif reply.message.tool_calls:
                progress = await self._run_calls(reply, monitor)
            elif self.steering:
                continue
            else:
                return
            if progress is Progress.REPEATING:
                await self.state.append(_REPEATING)
            elif progress is Progress.STUCK and not self.steering:
                await self._ask_for_final_answer(responder)
                if not self.steering:
                    return

    async def _run_calls(self, reply: Finished, monitor: ProgressMonitor) -> Progress:
        calls = reply.message.tool_calls
        if reply.reason is StopReason.LENGTH:
            return monitor.after_step(calls, await self.tools.refuse(calls, _CUT_OFF))
        if monitor.would_redo_a_change(calls):
            await self.tools.refuse(calls, _DONE_ALREADY)
            return Progress.STUCK
        return monitor.after_step(calls, await self.tools.run(calls))

    async def _reply(self, responder: Responder) -> Finished:
        """Return a reply that has text or calls, and ask again after an empty one."""
        for tries in range(EMPTY_REPLY_RETRIES + 1):
            if tries:
                await self.state.append(_EMPTY)
            reply = await self._unrefused_reply(responder)
            message = reply.message
            if message.text.strip() or message.tool_calls:
                return reply
        cause = "had only reasoning" if message.reasoning.strip() else "was empty"
        advice = "Lower the effort" if reply.reason is StopReason.LENGTH else "Try again"
        raise UllageError(
            "empty_reply",
            f"The model's reply {cause}, {tries + 1} times in a row. "
            f"{advice}, or use another model.",
        )

    async def _unrefused_reply(self, responder: Responder) -> Finished:
        await self.auto_compactor.make_room(self.metered)
        reply = await responder.respond()
        if reply.reason is StopReason.REFUSED:
            await self.tools.refuse(reply.message.tool_calls, _IN_A_REFUSAL)
            raise UllageError("reply_refused", _REFUSED)
        return reply

    async def _ask_for_final_answer(self, responder: Responder) -> None:
        if self.metered.room.is_small:
            text = await ask_for_report(self.state, self.metered, self.budget_guard)
            message = AssistantMessage(text=text)
            if text:
                self.state.publish(TextDelta(text))
                await self.state.append(message)
        else:
            await self.state.append(_FINAL_ANSWER)
            message = (await self._unrefused_reply(responder)).message
        if message.tool_calls or not message.text.strip():
            await self.tools.refuse(message.tool_calls, _NOT_RUN)
            raise PausedError(Paused(cause="stuck", message=_STUCK))
        await self.state.append(Notice(kind="stuck", message=_ENDED_EARLY))

    async def _take_steering(self) -> bool:
        if not self.steering:
            return False
        self.state.defer(*self.steering)
        self.steering.clear()
        self.budget_guard.renew()
        await self.state.flush()
        return True

    def _new_monitor(self) -> ProgressMonitor:
        return ProgressMonitor(is_small_model=self.metered.room.is_small)


def _ending(error: BaseException) -> tuple[Outcome, list[Event]]:
    match error:
        case asyncio.CancelledError():
            return Outcome.CANCELLED, []
        case EndedByHookError():
            return Outcome.COMPLETED, []
        case PausedError(paused=Paused(cause="stuck") as paused):
            return Outcome.FAILED, [Notice(kind="stuck", message=paused.message), paused]
        case PausedError(paused=paused):
            return Outcome.BUDGET, [Notice(kind="budget", message=paused.message), paused]
        case ProviderError(code=ErrorCode.QUOTA_EXCEEDED, retry_after_s=float() | int() as wait_s):
            message = "The provider's quota has run out for now. Everything so far is kept."
            paused = Paused(cause="quota", message=message, frees_at_s=time.time() + wait_s)
            return Outcome.FAILED, [Failure.of(error), paused]
        case PlanLimitError():
            message = f"{error.message} Everything so far is kept."
            return Outcome.FAILED, [Failure.of(error), Paused(cause="quota", message=message)]
        case UllageError():
            return Outcome.FAILED, [Failure.of(error)]
    logging.getLogger(__name__).exception("A turn failed.")
    message = "Ullage hit a fault of its own. The conversation is saved: try again."
    return Outcome.FAILED, [Failure(code="internal_error", message=message, detail=format_exc())]
