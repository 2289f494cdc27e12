"""Chooses which tool calls to replace by a line each, when to, and when to thin old lines.

A fold breaks the provider's prompt cache from its first call on, so it has a price. Not folding
has one too: dead calls are billed again in every request. So fold when what the dead calls have
cost so far would have paid for the break. With steady growth that is the cheapest rhythm, and it
needs no tuning. Thinning follows the same rule.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from ullage.context.blocks import ContextBlock
from ullage.context.calibration import Calibration
from ullage.context.call_summaries import ToolCallSummary
from ullage.context.digest import digest_of
from ullage.context.state import Context
from ullage.context.window_budget import WindowBudget
from ullage.domain.rewrites import Fold, FoldReason
from ullage_daemon.protocol.records import record

SPARED_STEPS = 10
FILE_IN_USE_STEPS = 30
THIN_AFTER_STEPS = 60

# A call that holds a file's text is spared while keeping it costs less than a second read would.
# These are its characters times the steps since the file was last used, and times its own age.
_IDLE_CHAR_STEPS = 65_000
_AGE_CHAR_STEPS = 600_000
_LEAST_SPARED_STEPS = 5

# Each recall after the first in the last 30 steps shows that folding is too eager for this work.
_MORE_STEPS_A_RECALL = 5
_MOST_SPARED_STEPS = 40

# To make room, a fold must free this much of the window, or each step would break the cache.
_WORTHWHILE_PERCENT = 5
# Thinning loses more than folding does, so it is not done for less than this.
_WORTH_THINNING_TOKENS = 2_000


@record
class CachePrices:
    """Cache prices, as multiples of the input price. The defaults are the commonest ones."""

    read: float = 0.1
    write: float = 1.25


class _Call(NamedTuple):
    summary: ToolCallSummary
    block: ContextBlock
    spared_until_step: float


class FoldPlanner:
    """Plans folds for one context at one moment. A call is dead once it is no longer spared."""

    def __init__(self, context: Context, calibration: Calibration) -> None:
        self._context = context
        self._calibration = calibration
        self._calls = list(self._whole_calls())
        self._dead = [call for call in self._calls if call.spared_until_step <= context.step]

    def timely(self, short_room: WindowBudget | None, prices: CachePrices | None) -> Fold | None:
        """Choose the fold to make before a request, if any.

        Give the window's budget only if room is short, and the prices only if the cache is warm.
        """
        for_room = self.for_room(short_room) if short_room else None
        return for_room or (self.when_it_pays(prices) if prices else self.for_free())

    def when_it_pays(self, prices: CachePrices) -> Fold | None:
        """Fold from whichever call on gains most, since an earlier start breaks more cache."""
        if not self._dead:
            return None
        context, break_price = self._context, prices.write - prices.read
        used_tokens = self._calibration.tokens(context.measure)
        resend_cost, freed_tokens, best_gain, best_start = 0.0, 0, 0.0, None
        # The prompt is resent from the last place before the call at which the cache has an entry.
        places = [(0, context.preamble), *context.cache_entries]
        for start, call in reversed(list(enumerate(self._dead))):
            while places[-1][0] >= call.block.seq:
                places.pop()
            saved_tokens = self._saved_tokens(call)
            freed_tokens += saved_tokens
            resend_cost += saved_tokens * (context.step - call.spared_until_step + 1) * prices.read
            resent_tokens = used_tokens - self._calibration.tokens(places[-1][1])
            gain = resend_cost - (resent_tokens - freed_tokens) * break_price
            if gain >= best_gain:
                best_gain, best_start = gain, start
        if best_start is None:
            return None
        # Thinning breaks all of the cache, so it is considered only along with a fold.
        thinned_tokens, token_steps = self._thinning
        resent_tokens = used_tokens - self._calibration.tokens(context.preamble)
        resent_tokens -= freed_tokens + thinned_tokens
        gain = resend_cost + token_steps * prices.read - resent_tokens * break_price
        if gain >= best_gain:
            return self._thinned(self._fold(self._dead, "pays"))
        return self._fold(self._dead[best_start:], "pays")

    def for_free(self) -> Fold | None:
        """Fold every dead call, for when there is no cache to break."""
        return self._thinned(self._fold(self._dead, "cache_cold"))

    def for_room(self, room: WindowBudget) -> Fold | None:
        """Fold the dead calls and, oldest first, the spared ones that the window can't afford."""
        fold = self.to_free(sum(map(self._saved_tokens, self._calls)) - room.spared_tokens)
        fold = fold or self._fold(self._dead, "room")
        worthwhile = fold and fold.saved_tokens * 100 >= room.window_tokens * _WORTHWHILE_PERCENT
        return fold if worthwhile else None

    def to_free(self, tokens: int, after_seq: int = 0) -> Fold | None:
        """Fold the dead calls and then spared ones, oldest first, until `tokens` are freed.

        The model has yet to see the last step's results, so those stay. `after_seq` is the end of
        a summary's span.
        """
        if tokens <= 0:
            return None
        step, chosen = self._context.step, []
        for call in sorted(
            self._calls, key=lambda c: (c.spared_until_step > step, c.summary.is_irreplaceable)
        ):
            wanted = tokens > 0 or call.spared_until_step <= step
            if wanted and call.summary.seq > after_seq and call.block.step < step:
                chosen.append(call)
                tokens -= self._saved_tokens(call)
        return self._fold(chosen, "summary" if after_seq else "room")

    def _saved_tokens(self, call: _Call) -> int:
        whole_tokens = self._calibration.tokens(call.block.whole[call.summary.seq].measure)
        return whole_tokens - len(call.summary.line) // 3

    def _fold(self, calls: list[_Call], reason: FoldReason) -> Fold | None:
        saved_tokens = sum(map(self._saved_tokens, calls))
        if saved_tokens <= 0:
            return None
        results = tuple(sorted(call.summary.seq for call in calls))
        return Fold(results=results, saved_tokens=saved_tokens, reason=reason)

    @cached_property
    def _old_replies(self) -> list[ContextBlock]:
        context = self._context
        old = takewhile(lambda b: b.step + THIN_AFTER_STEPS <= context.step, context.blocks)
        return [block for block in old if context.can_thin(block)]

    @cached_property
    def _thinning(self) -> tuple[int, int]:
        """The tokens that thinning would take out, and their sum over the steps they were old."""
        tokens = token_steps = 0
        for block in self._old_replies:
            lines = (call.line for call in block.call_summaries)
            size = self._calibration.text_tokens("\n".join([block.message.text, *lines]))
            tokens += size
            token_steps += size * (self._context.step - block.step - THIN_AFTER_STEPS)
        return (tokens, token_steps) if tokens >= _WORTH_THINNING_TOKENS else (0, 0)

    def _thinned(self, fold: Fold | None) -> Fold | None:
        tokens, _ = self._thinning
        if not fold or not tokens:
            return fold
        change = {
            "thinned_through_seq": self._old_replies[-1].seq,
            "digest": digest_of(self._context, self._old_replies),
            "saved_tokens": fold.saved_tokens + tokens,
        }
        return fold.model_copy(update=change)

    def _whole_calls(self) -> Iterator[_Call]:
        context = self._context
        holding = [block for block in context.blocks if block.whole]
        if not holding:
            return
        recent = [block for block in context.blocks if block.seq >= holding[0].seq]
        uses = _uses_by_file(recent)
        spared_steps, untouchable = self._spared_steps(), context.unfoldable
        for block in holding:
            for call in block.call_summaries:
                if call.seq not in block.whole or call.seq in untouchable:
                    continue
                until_step: float = block.step + spared_steps
                if call.is_irreplaceable:
                    until_step = math.inf
                elif call.tool == "skill":  # A skill is followed until its task has ended.
                    until_step = max(b.step for b in recent if b.turn == block.turn) + spared_steps
                elif path := _file_of(call):
                    more_steps = spared_steps - SPARED_STEPS
                    until_step = self._needed_until(call, block, uses[path], more_steps)
                yield _Call(call, block, until_step)

    def _needed_until(
        self,
        call: ToolCallSummary,
        block: ContextBlock,
        uses: Sequence[tuple[int, ToolCallSummary]],
        more_steps: int,
    ) -> float:
        """Say for how long the model may quote from a read, a write or an edit of a file."""
        for step, later in uses:
            is_sent = later.seq not in self._context.left_out
            if later.seq > call.seq and is_sent and _covers(later, call):
                return step
        chars = block.whole[call.seq].chars
        idle_steps = min(FILE_IN_USE_STEPS, _IDLE_CHAR_STEPS // chars)
        in_use_until = min(uses[-1][0] + idle_steps, block.step + _AGE_CHAR_STEPS // chars)
        return max(block.step + _LEAST_SPARED_STEPS, in_use_until) + more_steps

    def _spared_steps(self) -> int:
        since_step = self._context.step - FILE_IN_USE_STEPS
        recalls = sum(
            call.tool == "recall"
            for block in self._context.blocks[-FILE_IN_USE_STEPS * 2 :]
            if block.step > since_step
            for call in block.call_summaries
        )
        return min(_MOST_SPARED_STEPS, SPARED_STEPS + max(0, recalls - 1) * _MORE_STEPS_A_RECALL)


def _file_of(call: ToolCallSummary) -> str | None:
    """Name the file whose text the call holds, if there is one."""
    return None if call.failed or call.tool == "ripgrep" else call.path


def _uses_by_file(blocks: list[ContextBlock]) -> dict[str, list[tuple[int, ToolCallSummary]]]:
    uses: dict[str, list[tuple[int, ToolCallSummary]]] = {}
    for block in blocks:
        for call in block.call_summaries:
            if path := _file_of(call):
                uses.setdefault(path, []).append((block.step, call))
    return uses


def _covers(later: ToolCallSummary, earlier: ToolCallSummary) -> bool:
    """Whether the later call shows all of the file that the earlier one did."""
    if later.shows_whole_file:
        return True
    new, old = later.lines_read, earlier.lines_read
    return bool(new and old and new.start <= old.start and old.stop <= new.stop)
