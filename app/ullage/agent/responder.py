"""Gets the model's next reply into the log, through overflows, refusals and broken streams."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace

from ullage.agent.attempt import Delta, RequestAttempt, estimate_of
from ullage.agent.budget_guard import BudgetGuard
from ullage.agent.compaction.auto_compactor import AutoCompactor
from ullage.agent.metered_model import MeteredModel
from ullage.agent.retries import MOST_OVERFLOWS, RetryPolicy
from ullage.agent.state import GO_ON, ConversationState
from ullage.agent.tools.call_text import CallTextFilter
from ullage.context.refusals import marks_after_refusal
from ullage.context.state import REPLY_REFUSED, REQUEST_REFUSED
from ullage.context.usage_validation import can_learn_from
from ullage.domain.events import Event, Notice
from ullage.domain.live import TextDelta
from ullage.domain.messages import AssistantMessage, Note
from ullage.domain.rewrites import ImagesDropped
from ullage.domain.text import shorten
from ullage.providers.interface import ErrorCode, Finished, ProviderError, StopReason
from ullage.usage.warnings import context_warnings

# A crash loses at most this much of a streaming reply.
_SAVE_EVERY_S = 0.5
# One read from the network may hold hundreds of deltas, and a window must not wait for them all.
_GIVE_WAY_EVERY_S = 0.004
_MAX_DETAIL_CHARS = 500

_AFTER_A_REFUSAL = (
    "If you send this model a new message, the message or tool results that it refused will be "
    "left out, so that it does not refuse again."
)
_CALL_REFUSED = (
    "The server could not read your last tool call, so nothing ran. Make it again, with a tool "
    "that exists and arguments that match its schema. The server said:"
)
_CALL_BROKE_OFF = Note(
    text="Your last reply broke off inside a tool call, so none of its calls ran. Make them again."
)


class Responder:
    """Gets each of the replies of one turn."""

    def __init__(
        self,
        state: ConversationState,
        metered: MeteredModel,
        auto_compactor: AutoCompactor,
        budget_guard: BudgetGuard,
        read_calls: Callable[[AssistantMessage], AssistantMessage],
    ) -> None:
        self.first_delta_at_s: float | None = None
        self._state = state
        self._metered = metered
        self._auto_compactor = auto_compactor
        self._budget_guard = budget_guard
        self._read_calls = read_calls
        self._call_filter = CallTextFilter()
        self._unfinished: RequestAttempt | None = None
        self._images_refusal: ProviderError | None = None
        """The refusal that is being answered by sending the prompt without its images."""
        self._has_begun = False
        self._saved = (0, 0)
        self._saved_at_s = self._gave_way_at_s = 0.0

    @property
    def partial_reply(self) -> AssistantMessage | None:
        """What there is of a reply that was stopped, or that broke off for good."""
        return self._unfinished.partial_reply() if self._unfinished else None

    async def respond(self) -> Finished:
        model = self._metered.model
        if not self._has_begun:
            self._has_begun = True
            await self._state.append(*marks_after_refusal(self._state.context, model.id))
        retries = RetryPolicy(model.max_retries, self._state.publish)
        overflows = 0
        while True:
            window_tokens = model.window.tokens
            try:
                if finished := await self._attempt():
                    return finished
            except ProviderError as error:
                if error.filtered:
                    self._state.defer(Notice(kind=REQUEST_REFUSED, message=_AFTER_A_REFUSAL))
                    raise
                if self._blames_images(error):
                    self._images_refusal = error
                elif error.code is ErrorCode.CONTEXT_TOO_LARGE:
                    overflows += 1
                    taught = model.window.tokens < window_tokens
                    if overflows > MOST_OVERFLOWS or (overflows > 1 and not taught):
                        raise
                    await self._auto_compactor.after_overflow(self._metered, error)
                elif not await self._auto_compactor.withdraw_tools(self._metered, error):
                    await self._wait_to_retry(retries, error)

    async def _attempt(self) -> Finished | None:
        """Send one request. Return None if a budget cut the reply short and it must go on."""
        state, metered = self._state, self._metered
        if self._images_refusal:
            prompt = state.context.prompt_without_images()
            estimate = estimate_of(prompt, metered)
        else:
            prompt, estimate = state.context.prompt(), metered.next_request(state.context)
        attempt = self._unfinished = RequestAttempt(
            metered, self._budget_guard, estimate, state.context.folded_tokens
        )
        self._saved, self._saved_at_s = (0, 0), time.monotonic()
        self._call_filter = CallTextFilter()
        try:
            finished = await attempt.send(
                prompt,
                conversation_id=state.log.id,
                compacted=state.context.compaction is not None,
                effort=state.turn_start.effort if state.turn_start else None,
                on_delta=self._show,
            )
        except BaseException:
            state.defer(*attempt.settle("failed"), *attempt.notices)
            raise
        self._unfinished = None
        written = finished.message.text
        finished = replace(finished, message=self._read_calls(finished.message))
        if finished.message.text == written and (held := self._call_filter.held):
            state.publish(TextDelta(held))
        await self._store(attempt, finished)
        if _is_cut_text(finished) and attempt.cut_short_by_budget:
            await state.append(GO_ON)
            return None
        await state.append(*_notices(finished))
        return finished

    async def _store(self, attempt: RequestAttempt, finished: Finished) -> None:
        state, metered = self._state, self._metered
        (usage,) = attempt.settle("reply")
        before = state.context.last_usage
        truncated = any(notice.kind == "context" for notice in attempt.notices)
        if can_learn_from(usage, before, truncated=truncated):
            metered.calibration = attempt.estimate.confirmed(
                metered.calibration, usage.counts.input
            )
        fuller = context_warnings(before.occupancy if before else None, usage.occupancy)
        dropped = _images_dropped(self._images_refusal) if self._images_refusal else []
        self._images_refusal = None
        await state.append(*dropped, usage, finished.message, *attempt.notices, *fuller)
        await state.append(*await self._budget_guard.warnings())

    async def _show(self, delta: Delta) -> None:
        self.first_delta_at_s = self.first_delta_at_s or time.monotonic()
        if not isinstance(delta, TextDelta):
            self._state.publish(delta)
        elif prose := self._call_filter.feed(delta.text):
            self._state.publish(TextDelta(prose))
        if time.monotonic() - self._gave_way_at_s > _GIVE_WAY_EVERY_S:
            await asyncio.sleep(0)
            self._gave_way_at_s = time.monotonic()
        if (attempt := self._unfinished) and time.monotonic() - self._saved_at_s > _SAVE_EVERY_S:
            text, reasoning = attempt.text[self._saved[0] :], attempt.reasoning[self._saved[1] :]
            self._saved = (len(attempt.text), len(attempt.reasoning))
            self._saved_at_s = time.monotonic()
            await self._state.log.extend_partial_reply("".join(text), "".join(reasoning))

    async def _wait_to_retry(self, retries: RetryPolicy, error: ProviderError) -> None:
        context = self._state.context
        note = None
        if error.bad_call:
            note = Note(text=f"{_CALL_REFUSED}\n{shorten(error.detail, _MAX_DETAIL_CHARS)}")
        elif self._unfinished and self._unfinished.began_a_call:
            note = _CALL_BROKE_OFF
        if note and context.blocks[-1].message != note:
            self._state.defer(note)
        wait_s = retries.allow(error)
        self._unfinished = None
        await asyncio.sleep(wait_s)
        await self._state.flush()

    def _blames_images(self, error: ProviderError) -> bool:
        """Whether to try without images. Some refusals of an image never mention one."""
        may_be = error.code is ErrorCode.IMAGE_REJECTED or error.byte_limit or error.is_unexplained
        return may_be and not self._images_refusal and self._state.context.measure.images > 0


def _images_dropped(refusal: ProviderError) -> list[Event]:
    said = f" It said: {refusal.detail}" if refusal.detail else ""
    message = f"The provider refused the images, so work goes on without them.{said}"
    return [ImagesDropped(), Notice(kind="image", message=message)]


def _is_cut_text(finished: Finished) -> bool:
    return finished.reason is StopReason.LENGTH and not finished.message.tool_calls


def _notices(finished: Finished) -> list[Notice]:
    """Return a notice if the reply ends the turn without being a whole answer."""
    if finished.reason is StopReason.REFUSED:
        return [Notice(kind=REPLY_REFUSED, message=_AFTER_A_REFUSAL)]
    if not (_is_cut_text(finished) and finished.message.text.strip()):
        return []
    message = "The reply was cut off at the limit on output. Ask the model to go on."
    return [Notice(kind="reply", message=message)]
