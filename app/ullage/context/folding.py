"""Chooses which tool calls to replace by a line each, and when.

A fold breaks the provider's prompt cache from its first call on, so it has a price. Not folding
has one too: dead calls are billed again in every request. Like a skier who buys skis once the
rent has added up to their price, fold when what the dead calls have cost so far would have paid
for the break. With steady growth that is the cheapest rhythm, and it needs no tuning.
"""

from collections.abc import Iterator

from ullage.context.blocks import ContextBlock
from ullage.context.calibration import Calibration
from ullage.context.state import Context
from ullage.context.window_budget import WindowBudget
from ullage.domain.rewrites import Fold
from ullage_daemon.protocol.records import record

SPARED_STEPS = 10
FILE_IN_USE_STEPS = 30

# Each recall after the first in the last 30 steps shows that folding is too eager for this work.
_MORE_STEPS_A_RECALL = 5
_MOST_SPARED_STEPS = 40

# To make room, a fold must free this much of the window, or each step would break the cache.
_WORTHWHILE_PERCENT = 5


@record
class CachePrices:
    """Cache prices, as multiples of the input price. The defaults are the commonest ones."""

    read: float = 0.1
    write: float = 1.25


@record(slots=True)
class _Call:
    seq: int
    block: ContextBlock
    saved_tokens: int
    spared_until_step: int


class FoldPlanner:
    """Plans folds for one context at one moment. A call is dead once it is no longer spared."""

    def __init__(self, context: Context, calibration: Calibration) -> None:
        self._context = context
        self._calibration = calibration
        self._calls = list(self._whole_calls())
        self._dead = [call for call in self._calls if call.spared_until_step <= context.step]

    def when_it_pays(self, prices: CachePrices) -> Fold | None:
        """Fold from whichever call on gains most, since an earlier start breaks more cache."""
        if not self._dead:
            return None
        newest_first = reversed(self._context.rendered_blocks)
        block = next(newest_first, None)
        resent_tokens, rent, best_gain, best_start = 0, 0.0, 0.0, None
        for start, call in reversed(list(enumerate(self._dead))):
            while block and block.last_seq >= call.block.seq:
                resent_tokens += self._calibration.tokens(block.measure)
                block = next(newest_first, None)
            resent_tokens -= call.saved_tokens
            requests_dead = self._context.step - call.spared_until_step + 1
            rent += call.saved_tokens * requests_dead * prices.read
            gain = rent - resent_tokens * (prices.write - prices.read)
            if gain >= best_gain:
                best_gain, best_start = gain, start
        return None if best_start is None else _fold(self._dead[best_start:])

    def for_free(self) -> Fold | None:
        """Fold every dead call, for when there is no cache to break."""
        return _fold(self._dead)

    def for_room(self, room: WindowBudget) -> Fold | None:
        """Fold the dead calls and, oldest first, the spared ones that the window can't afford."""
        fold = self.to_free(sum(call.saved_tokens for call in self._calls) - room.spared_tokens)
        fold = fold or self.for_free()
        worthwhile = fold and fold.saved_tokens * 100 >= room.window_tokens * _WORTHWHILE_PERCENT
        return fold if worthwhile else None

    def to_free(self, tokens: int, after_seq: int = 0) -> Fold | None:
        """Fold the dead calls and then spared ones, oldest first, until `tokens` are freed.

        The model has yet to see the last step's results, so those stay.
        """
        if tokens <= 0:
            return None
        step, chosen = self._context.step, []
        for call in sorted(self._calls, key=lambda call: call.spared_until_step > step):
            wanted = tokens > 0 or call.spared_until_step <= step
            if wanted and call.seq > after_seq and call.block.step < step:
                chosen.append(call)
                tokens -= call.saved_tokens
        return _fold(chosen)

    def _whole_calls(self) -> Iterator[_Call]:
        context = self._context
        holding = [block for block in context.blocks if block.whole]
        if not holding:
            return
        recent = [block for block in context.blocks if block.seq >= holding[0].seq]
        touched = {call.path: block.step for block in recent for call in block.call_summaries}
        latest_reads = {
            call.path: call.seq
            for block in recent
            for call in block.call_summaries
            if call.tool == "read_file" and call.path and not call.failed
        }
        spared_steps = self._spared_steps()
        standing = (note.seq for note in context.standing.notes.values())
        untouchable = context.pinned.union(context.left_out, standing)
        for block in holding:
            for call in block.call_summaries:
                if call.seq not in block.whole or call.seq in untouchable:
                    continue
                until_step = block.step + spared_steps
                if latest_reads.get(call.path or "") == call.seq:
                    until_step = max(until_step, touched[call.path] + FILE_IN_USE_STEPS)
                if call.tool == "skill":  # A skill is followed until its task has ended.
                    turn_ends = max(b.step for b in recent if b.turn == block.turn)
                    until_step = turn_ends + spared_steps
                whole_tokens = self._calibration.tokens(block.whole[call.seq].measure)
                saved_tokens = whole_tokens - len(call.line) // 3
                yield _Call(call.seq, block, saved_tokens, until_step)

    def _spared_steps(self) -> int:
        since_step = self._context.step - FILE_IN_USE_STEPS
        recalls = sum(
            any(call.tool == "recall" for call in block.call_summaries)
            for block in self._context.blocks[-FILE_IN_USE_STEPS * 2 :]
            if block.step > since_step
        )
        return min(_MOST_SPARED_STEPS, SPARED_STEPS + max(0, recalls - 1) * _MORE_STEPS_A_RECALL)


def _fold(calls: list[_Call]) -> Fold | None:
    saved_tokens = sum(call.saved_tokens for call in calls)
    if saved_tokens <= 0:
        return None
    return Fold(results=tuple(sorted(call.seq for call in calls)), saved_tokens=saved_tokens)
