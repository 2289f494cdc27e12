"""The story of a turn."""

import asyncio
import logging
import time
from dataclasses import dataclass, field
from traceback import format_exc

from ullage.agent.closing import close_turn
from ullage.agent.journal import Journal
from ullage.agent.metered import MeteredModel
from ullage.agent.purse import PausedError, Purse
from ullage.agent.responder import Responder
from ullage.agent.tools.runner import ToolRunner
from ullage.agent.upkeep.housekeeper import Housekeeper
from ullage.domain.errors import UllageError
from ullage.domain.events import Event, Failure, Notice, Outcome, Paused, TurnEnd
from ullage.domain.messages import UserMessage
from ullage.providers.interface import Code, ProviderError, StopReason


@dataclass
class Turn:
    journal: Journal
    metered: MeteredModel
    housekeeper: Housekeeper
    tools: ToolRunner
    purse: Purse
    sent_at_s: float
    """When the user sent the message, on the monotonic clock."""
    rendered_at_s: float | None = None
    steering: list[UserMessage] = field(default_factory=list)
    """What the user has said meanwhile. The model gets it at the next step."""
    is_over: bool = False

    async def run(self) -> Paused | None:
        """Cancelling this stops the turn. It always ends with an outcome in the log."""
        responder = Responder(self.journal, self.metered, self.housekeeper, self.purse)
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
        await close_turn(self.journal, responder.partial_reply, *self.steering, *reasons, end)
        return next((reason for reason in reasons if isinstance(reason, Paused)), None)

    async def _work(self, responder: Responder) -> None:
        await self.metered.model.prepare()
        while True:
            await self.tools.report_exits()
            await self._take_steering()
            await self.housekeeper.make_room(self.metered)
            reply = await responder.respond()
            calls = reply.message.tool_calls
            if not calls and not self.steering:
                return
            if reply.reason is StopReason.LENGTH:
                await self.tools.refuse_cut_off(calls)
            else:
                await self.tools.run(calls)

    async def _take_steering(self) -> None:
        if self.steering:
            self.journal.defer(*self.steering)
            self.steering.clear()
            self.purse.renew()
            await self.journal.flush()


def _ending(error: BaseException) -> tuple[Outcome, list[Event]]:
    match error:
        case asyncio.CancelledError():
            return Outcome.CANCELLED, []
        case PausedError(paused=paused):
            return Outcome.BUDGET, [Notice(kind="budget", message=paused.message), paused]
        case ProviderError(code=Code.QUOTA_EXCEEDED, retry_after_s=float() | int() as wait_s):
            message = "The provider's quota has run out for now. Everything so far is kept."
            paused = Paused(cause="quota", message=message, frees_at_s=time.time() + wait_s)
            return Outcome.FAILED, [Failure.of(error), paused]
        case UllageError():
            return Outcome.FAILED, [Failure.of(error)]
    logging.getLogger(__name__).exception("A turn failed.")
    message = "Ullage hit a fault of its own. The conversation is saved: try again."
    return Outcome.FAILED, [Failure(code="internal_error", message=message, detail=format_exc())]
