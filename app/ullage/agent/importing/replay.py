"""Estimates the requests that Ullage would have sent for the same messages, calls and results."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from ullage.agent.default_instructions import least_instructions
from ullage.agent.importing.entries import messages_of
from ullage.agent.importing.foreign import (
    BilledRequest,
    ForeignReply,
    ForeignSummary,
    Item,
    user_text,
)
from ullage.agent.metered_model import cache_prices_of
from ullage.agent.tools.builtin.catalog import describe_call, read_call
from ullage.context.calibration import Calibration
from ullage.context.compaction_planner import CompactionPlanner, Summary
from ullage.context.folding import CachePrices, FoldPlanner
from ullage.context.state import Context
from ullage.context.token_features import TokenFeatures
from ullage.context.window_budget import WindowBudget
from ullage.domain.errors import ToolError
from ullage.domain.events import Entry, Event, Usage
from ullage.domain.messages import Message, ToolResult
from ullage.domain.tokens import TokenCounts
from ullage.domain.window import Source, Window
from ullage.models.model import CLAUDE_CACHE_S, UNKNOWN_CACHE_S
from ullage.models.window_tracker import DEFAULT_THRESHOLD_PERCENT
from ullage.settings.schema import Price
from ullage_daemon.protocol.seen_files import SeenFile

# The logs do not all state their window. It was at least as large as their largest request.
_USUAL_WINDOW_TOKENS = 200_000


def replayed_requests(
    items: Sequence[Item], price_of: Callable[[BilledRequest], Price | None]
) -> Iterator[BilledRequest]:
    """Yield a request for each billed reply and for each summary, with that reply's key."""
    billed = [item.request for item in items if isinstance(item, ForeignReply) and item.request]
    replay = _Replay(max([_USUAL_WINDOW_TOKENS, *(request.counts.total for request in billed)]))
    for item in items:
        if isinstance(item, ForeignSummary):
            continue
        if isinstance(item, ForeignReply) and item.request:
            for counts in replay.send(item.request, price_of(item.request)):
                yield replace(item.request, counts=counts, hour_cache_write=0)
        replay.turn += bool(user_text(item))
        for message in messages_of(item):
            replay.apply(_as_our_tool_would(message, item))


def _as_our_tool_would(message: Message, item: Item) -> Message:
    """Mark a result that shows a whole file, which lets earlier reads of that file be folded.

    What is stored has no such mark, so the model must read a file here before it replaces it.
    """
    if isinstance(message, ToolResult) and message.path and isinstance(item, ForeignReply):
        with suppress(ToolError):
            tool, values = read_call(item.calls[message.call_id])
            is_whole = tool != "edit_file" and values.keys().isdisjoint(("offset", "limit"))
            if is_whole and not message.is_error:
                return message.model_copy(update={"seen": (SeenFile(message.path, digest=""),)})
    return message


class _Replay:
    def __init__(self, window_tokens: int) -> None:
        self.turn = 0
        self._room = WindowBudget(window_tokens, DEFAULT_THRESHOLD_PERCENT)
        self._context, self._calibration = Context(describe_call), Calibration()
        self._seq = 0
        self._last: BilledRequest | None = None
        self._sent_measure = TokenFeatures()
        self.apply(least_instructions(self._room))

    def apply(self, event: Event) -> None:
        self._seq += 1
        self._context.apply(Entry(self._seq, self.turn, 0, event))

    def send(self, request: BilledRequest, price: Price | None) -> Iterator[TokenCounts]:
        """Make room as a turn does, and yield the counts of any summary and then of the reply."""
        context, last = self._context, self._last
        is_same_model = last is not None and last.model == request.model
        if last and is_same_model and (grown := request.counts.input - last.counts.input) > 0:
            added = context.measure.minus(self._sent_measure)
            self._calibration = self._calibration.learn(added, grown)
        lifetime_s = CLAUDE_CACHE_S if "claude" in request.model else UNKNOWN_CACHE_S
        is_cached = last is not None and is_same_model and request.at_s - last.at_s <= lifetime_s
        self._fold(cache_prices_of(price) if is_cached else None)
        yield from self._summarise()
        input_tokens = self._calibration.tokens(context.measure)
        cached = context.cache_entries[-1][1] if context.cache_entries else context.preamble
        read = min(input_tokens, self._calibration.tokens(cached)) if is_cached else 0
        output_tokens = request.counts.output
        yield TokenCounts(cache_read=read, cache_write=input_tokens - read, output=output_tokens)
        self._last, self._sent_measure = request, context.measure
        # A usage tells the context that the request has left entries in the cache.
        self.apply(
            Usage(
                model=request.model,
                reported=None,
                estimated_input=input_tokens,
                estimated_output=output_tokens,
                window=Window(self._room.window_tokens, Source.ASSUMED),
                cost=None,
            )
        )

    def _planner(self) -> CompactionPlanner:
        used_tokens = self._calibration.tokens(self._context.measure)
        return CompactionPlanner(self._context, self._calibration, self._room, used_tokens)

    def _fold(self, prices: CachePrices | None) -> None:
        """Fold if that pays. There are no prices where there is no cache to break."""
        folds = FoldPlanner(self._context, self._calibration)
        if fold := folds.timely(self._room if self._planner().is_short else None, prices):
            self.apply(fold)

    def _summarise(self) -> Iterator[TokenCounts]:
        planner = self._planner()
        span = planner.span_to_speculate_on()
        if span := span or (planner.span_to_wait_for() if planner.at_threshold else None):
            output_tokens = self._room.summary_tokens // 2
            summary = Summary(span, "word " * output_tokens, model=None)
            yield TokenCounts(fresh_input=planner.used_tokens, output=output_tokens)
            self.apply(planner.compaction(summary, "threshold", 0))
