"""Has a model summarise a history of any length, a piece at a time."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from string import Template

from ullage.agent.attempt import estimate_of, send_side_request
from ullage.agent.budget_guard import BudgetGuard
from ullage.agent.metered_model import MeteredModel
from ullage.agent.retries import MOST_OVERFLOWS, RetryPolicy
from ullage.context.history_text import split_facts
from ullage.context.truncation import head, head_and_tail
from ullage.context.window_budget import SUMMARY_MAX_BYTES, SUMMARY_MAX_TOKENS
from ullage.domain.effort import OFF, least_effort
from ullage.domain.errors import UllageError
from ullage.domain.events import Usage
from ullage.domain.messages import Prompt, UserMessage
from ullage.providers.interface import ErrorCode, ProviderError, StopReason
from ullage_daemon.protocol.records import record
from ullage_resources import read_text

# Retries are few, because a turn may be waiting and can go on without a summary.
_MOST_RETRIES = 2

# A piece fills only this much of the room, because its size is an estimate alone.
_PIECE_PERCENT = 80

# Reasoning counts against the limit on output, so it gets this much beside the summary's own.
_THINKING_TOKENS = 8_000
_MORE_THINKING_TOKENS = 26_000

_GAP = "\n[The middle was cut: there was no room for it.]\n"


@record
class _RequestLimits:
    """How hard the model is asked to think, and how much it may write with its reasoning."""

    effort: str | None
    output_tokens: int


class _CutOffError(UllageError):
    pass


@record(kw_only=True)
class Summariser:
    metered: MeteredModel
    budget_guard: BudgetGuard
    conversation_id: str
    summary_tokens: int
    piece_bytes: int
    with_facts: bool
    focus: str
    """The user's own instructions, if any."""
    on_usage: Callable[[Usage], None]

    async def summarise(self, history: str) -> tuple[str, str]:
        """Return the summary, and the durable facts that the model noted."""
        model = self.metered.model
        await model.prepare()
        retries = RetryPolicy(min(_MOST_RETRIES, model.max_retries), lambda _: None)
        summary, facts, overflows, piece_bytes = "", [], 0, self.piece_bytes
        was_cut_off = False
        while history:
            limits = self._limits(was_cut_off)
            piece = self._piece(history, summary, piece_bytes, limits)
            try:
                summary, more_facts = await self._extend(summary, piece, limits)
            except _CutOffError:
                if was_cut_off:
                    raise
                was_cut_off = True
            except ProviderError as error:
                if error.code is not ErrorCode.CONTEXT_TOO_LARGE or overflows == MOST_OVERFLOWS:
                    await asyncio.sleep(retries.allow(error))
                else:
                    overflows, piece_bytes = overflows + 1, len(piece.encode()) // 2
            else:
                history = history[len(piece) :]
                facts.append(more_facts)
        summary = await self._shortened(summary, self._limits(was_cut_off))
        return summary, "\n".join(facts) if self.with_facts else ""

    def _limits(self, was_cut_off: bool) -> _RequestLimits:
        """Low effort with room to think or, after a cut-off, the least effort and more room."""
        model, window_tokens = self.metered.model, self.metered.room.window_tokens
        if was_cut_off:
            effort = least_effort(model.effort_for(None), model.reasoning)
            most_tokens = self._output_tokens + _MORE_THINKING_TOKENS
            return _RequestLimits(effort, min(most_tokens, window_tokens // 3))
        effort = self.metered.low_effort
        most_tokens = self._output_tokens + (0 if effort in (None, OFF) else _THINKING_TOKENS)
        return _RequestLimits(effort, min(most_tokens, window_tokens // 4))

    async def _shortened(self, summary: str, limits: _RequestLimits) -> str:
        """A model that overshoots is asked once to do better, which beats cutting its words."""
        if self._cut_to(summary, self._limit_tokens) is not summary:
            with suppress(UllageError):
                summary, _ = await self._extend("", summary, limits)
        return self._cut_to(summary, self._limit_tokens)

    def _cut_to(self, summary: str, max_tokens: int) -> str:
        """Cut the middle out of a summary. Its end stays, since that says what to do next."""
        return head_and_tail(summary, _GAP, self.metered.calibration, max_tokens, SUMMARY_MAX_BYTES)

    def _piece(self, history: str, summary: str, piece_bytes: int, limits: _RequestLimits) -> str:
        bare = self._prompt(summary, "")
        spare_tokens = (
            self.metered.room.window_tokens
            - limits.output_tokens
            - estimate_of(bare, self.metered).tokens
        )
        if spare_tokens < self._output_tokens:
            raise _failed("The summary model's window is too small to hold a piece of history.")
        spare_bytes = max(piece_bytes // 2, piece_bytes - len(bare.messages[0].text.encode()))
        max_tokens = spare_tokens * _PIECE_PERCENT // 100
        return head(history, self.metered.calibration, max_tokens, spare_bytes)

    async def _extend(self, summary: str, piece: str, limits: _RequestLimits) -> tuple[str, str]:
        finished = await send_side_request(
            self._prompt(summary, piece),
            self.metered,
            self.budget_guard,
            conversation_id=self.conversation_id,
            max_output_tokens=limits.output_tokens,
            effort=limits.effort,
            on_usage=self.on_usage,
        )
        summary, facts = split_facts(finished.message.text)
        if finished.reason is StopReason.LENGTH:
            raise _CutOffError("summary_failed", "The summary was cut off.")
        if finished.reason is not StopReason.DONE:
            raise _failed("The model or the provider's filter refused to write the summary.")
        if not summary:
            raise _failed("The summary came back empty.")
        return self._cut_to(summary, self._output_tokens), facts

    def _prompt(self, summary: str, piece: str) -> Prompt:
        # A word is under two tokens, which leaves room for a model that overshoots.
        system = Template(read_text("prompts/summary.md")).substitute(words=self._limit_tokens // 3)
        if self.with_facts:
            system += f"\n{read_text('prompts/facts.md')}"
        if self.focus:
            system += f"\nThe user adds: {self.focus}"
        so_far = f"<summary_so_far>\n{summary}\n</summary_so_far>\n\n" if summary else ""
        request = f"{so_far}<history>\n{piece}\n</history>\n\nWrite the summary."
        return Prompt(system, (), (UserMessage(text=request),))

    @property
    def _limit_tokens(self) -> int:
        return min(self.summary_tokens, self._output_tokens)

    @property
    def _output_tokens(self) -> int:
        """The output limit exceeds the summary's if it can, since the facts count too."""
        return min(SUMMARY_MAX_TOKENS, self.metered.room.window_tokens // 5)


def _failed(message: str) -> UllageError:
    return UllageError("summary_failed", message)
