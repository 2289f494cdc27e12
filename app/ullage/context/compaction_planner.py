"""Decides whether and what to summarise, and what a compaction carries over from its span.

Room is to be made in time, and never in a loop.
"""

from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate, islice

from ullage.context.blocks import ContextBlock, rendered_blocks
from ullage.context.calibration import Calibration
from ullage.context.digest import activity_in, newest, short_messages_in
from ullage.context.history_text import message_text
from ullage.context.state import Context
from ullage.context.token_features import TokenFeatures, measure_message, total
from ullage.context.window_budget import WindowBudget
from ullage.context.wording import summary_note
from ullage.domain.messages import AssistantMessage, Note, UserMessage
from ullage.domain.rewrites import Compaction, KeptMessage, Span, Strategy
from ullage_daemon.protocol.records import record

# Where the last turn is too long to keep, its last steps get this much of the window.
_RECENT_STEPS_PERCENT = 25

# With this much room for a step's results, their own caps are what limits them.
_AMPLE_TOKENS = 100_000

# A summary that frees less than these parts would be needed again within a step or two.
_WORTHWHILE_PERCENT_OF_CONTEXT = 20
_WORTHWHILE_PERCENT_OF_WINDOW = 25
_LEAST_PERCENT_OF_WINDOW = 5


@record
class Summary:
    span: Span
    text: str
    model: str | None
    """None when no model wrote it."""
    facts: str = ""


@record
class CompactionPlanner:
    """Plans the compaction of one context at one moment, as it is about to be sent."""

    context: Context
    calibration: Calibration
    room: WindowBudget
    used_tokens: int

    @property
    def fits(self) -> bool:
        return self.room.fits(self.used_tokens)

    @property
    def at_threshold(self) -> bool:
        return self.room.at_threshold(self.used_tokens)

    @property
    def is_short(self) -> bool:
        return self.room.is_short(self.used_tokens)

    @property
    def is_mid_turn(self) -> bool:
        """Whether the model's last reply made calls, whose results it has yet to answer."""
        replies = (
            b for b in reversed(self.context.blocks) if isinstance(b.message, AssistantMessage)
        )
        return any(reply.call_summaries for reply in islice(replies, 1))

    @property
    def target_tokens(self) -> int:
        return self.room.target_tokens(mid_turn=self.is_mid_turn)

    @property
    def results_tokens(self) -> int:
        """What the next step's results may take together."""
        # All that is in use bounds what no compaction can take, and mostly that settles it.
        if (
            at_least := self.room.results_tokens(self.used_tokens, self.used_tokens)
        ) >= _AMPLE_TOKENS:
            return at_least
        kept = _kept_measure(self.context)
        floor_tokens = self.calibration.tokens(self.context.preamble.plus(kept))
        return self.room.results_tokens(self.used_tokens, floor_tokens)

    @cached_property
    def span(self) -> Span | None:
        """What a summary made now should replace. None when nothing can be."""
        return self._span(self.target_tokens)

    def span_to_wait_for(self) -> Span | None:
        """Return the span to summarise at the threshold, unless that would free too little."""
        if self.span is None:
            return None
        after_tokens, window_tokens = self._likely_tokens_after(self.span), self.room.window_tokens
        freed = (self.used_tokens - after_tokens) * 100
        if not self.fits:
            is_enough = (
                self.room.fits(after_tokens) and freed >= window_tokens * _LEAST_PERCENT_OF_WINDOW
            )
        elif self.room.at_threshold(after_tokens):
            is_enough = freed >= window_tokens * _WORTHWHILE_PERCENT_OF_WINDOW
        else:
            is_enough = freed >= self.used_tokens * _WORTHWHILE_PERCENT_OF_CONTEXT
        return self.span if is_enough else None

    def span_to_speculate_on(self) -> Span | None:
        """Return a span to summarise in the background, if room is short and that would help."""
        if not self.is_short:
            return None
        # Work goes on meanwhile, at most up to the threshold.
        growth_tokens = max(0, self.room.threshold_tokens - self.used_tokens)
        span = self._span(self.room.target_tokens(mid_turn=True) - growth_tokens)
        if span is None or self.room.is_short(after_tokens := self._likely_tokens_after(span)):
            return None
        freed = (self.used_tokens - after_tokens) * 100
        return span if freed >= self.used_tokens * _WORTHWHILE_PERCENT_OF_CONTEXT else None

    def compaction(self, summary: Summary, strategy: Strategy, waited_ms: int) -> Compaction:
        event = _unsized_compaction(summary, self.context, self.room, strategy)
        sizes = {"before": self.used_tokens, "after": self.tokens_after(summary)}
        return event.model_copy(update=sizes | {"waited_ms": waited_ms})

    def tokens_after(self, summary: Summary) -> int:
        note = summary_note(_unsized_compaction(summary, self.context, self.room, "manual"))
        remainder = _remainder(self.context, summary.span)
        return self.calibration.tokens(remainder.plus(measure_message(note)))

    def _span(self, target_tokens: int) -> Span | None:
        """Choose the span. A fork tries to keep the cached prefix shared with its parent."""
        if inherited_seq := self.context.inherited_seq:
            span = self._span_after(inherited_seq, target_tokens)
            if span and not self.room.is_short(self._most_tokens_after(span)):
                return span
        return self._span_after(0, target_tokens)

    def _span_after(self, after_seq: int, target_tokens: int) -> Span | None:
        blocks = [block for block in self.context.blocks if block.seq > after_seq]
        replies = [i for i, b in enumerate(blocks) if isinstance(b.message, AssistantMessage)]
        requests = [i for i, b in enumerate(blocks) if isinstance(b.message, UserMessage)]
        first_spent = min(replies[:1] + requests[:-1], default=None)
        if first_spent is None:
            return None

        def up_to(end: int) -> Span:
            return Span(after_seq=after_seq, through_seq=blocks[end - 1].last_seq)

        spare_tokens = target_tokens - self._most_tokens_after(up_to(len(blocks)))
        sizes = (self.calibration.tokens(_measure_of([b], self.context)) for b in blocks[::-1])
        from_here_on = [*reversed(list(accumulate(sizes))), 0]

        # The last turn is the latest that has a reply, and it stays whole if it fits.
        last_turn = max((i for i in requests if replies and i < replies[-1]), default=0)
        if last_turn > first_spent and from_here_on[last_turn] <= spare_tokens:
            return up_to(last_turn)
        recent_tokens = self.room.window_tokens * _RECENT_STEPS_PERCENT // 100
        limit = max(0, min(spare_tokens, recent_tokens, from_here_on[0] // 2))
        end = next(i for i in range(first_spent + 1, len(blocks) + 1) if from_here_on[i] <= limit)

        # Results that the model has yet to see stay if they can be sent at all, or it would only
        # ask for them again.
        unseen = replies[-1] if replies and self.is_mid_turn else len(blocks)
        if end > unseen and self.room.fits(
            self._remainder_tokens(up_to(unseen)) + self._likely_note_tokens
        ):
            return up_to(unseen) if unseen > first_spent else None
        return up_to(end)

    def _most_tokens_after(self, span: Span) -> int:
        return self._remainder_tokens(span) + self.room.note_tokens

    def _likely_tokens_after(self, span: Span) -> int:
        """Estimate the size afterwards. It is no less than a last result still at the threshold."""
        last_tokens = self.context.compacted_to_tokens or 0
        estimated = self._remainder_tokens(span) + self._likely_note_tokens
        return max(estimated, last_tokens if self.room.at_threshold(last_tokens) else 0)

    def _remainder_tokens(self, span: Span) -> int:
        return self.calibration.tokens(_remainder(self.context, span))

    @cached_property
    def _likely_note_tokens(self) -> int:
        last_tokens = self.calibration.text_tokens(self.context.summary_text)
        return max(last_tokens, self.room.summary_tokens // 2)


def _unsized_compaction(
    summary: Summary, context: Context, room: WindowBudget, strategy: Strategy
) -> Compaction:
    """Build the compaction event, with its sizes and its wait left at zero."""
    earlier = context.compaction
    return Compaction(
        span=summary.span,
        summary=summary.text,
        facts=newest_lines([earlier.facts if earlier else "", summary.facts], room.memory_chars),
        activity=activity_in(context, summary.span, room.activity_chars),
        user_words=short_messages_in(context, summary.span, room.user_words_chars),
        kept=_kept(context, summary.span),
        seen=context.seen.snapshot(),
        before=0,
        after=0,
        model=summary.model,
        strategy=strategy,
        waited_ms=0,
    )


def newest_lines(texts: Iterable[str], max_chars: int) -> str:
    """The texts' lines, each once, and of those the last that fit."""
    lines = [line for text in texts for line in text.splitlines() if line.strip()]
    return "\n".join(newest(lines, max_chars))


def _remainder(context: Context, span: Span) -> TokenFeatures:
    """Measure all that a compaction leaves, apart from its own summary note."""
    before = [block for block in context.blocks if block.seq <= span.after_seq]
    after = [block.after_rewrite() for block in context.blocks if block.seq > span.through_seq]
    rewritten = _measure_of([*map(ContextBlock.of_kept, _kept(context, span)), *after], context)
    return total([context.preamble, _measure_of(before, context), rewritten])


def _kept_measure(context: Context) -> TokenFeatures:
    """Measure the messages that no compaction can remove."""
    everything = Span(after_seq=0, through_seq=context.changed_seq)
    return _measure_of(map(ContextBlock.of_kept, _kept(context, everything)), context)


def _measure_of(blocks: Iterable[ContextBlock], context: Context) -> TokenFeatures:
    return total(each.measure for each in rendered_blocks(blocks, context.left_out))


def _kept(context: Context, span: Span) -> tuple[KeptMessage, ...]:
    """Return the pinned items, the persistent notes, and the current request with its steering."""
    wanted = sorted(filter(span.holds, context.pinned.union(context.request_seqs)))
    found = ((seq, context.block_at(seq)) for seq in wanted)
    kept = {
        seq: KeptMessage(seq=seq, turn=block.turn, message=_quoted(block, seq))
        for seq, block in found
        if block and block.is_whole(seq)
    }
    kept |= {note.seq: note for note in context.persistent.notes.values() if span.holds(note.seq)}
    return tuple(kept[seq] for seq in sorted(kept))


def _quoted(block: ContextBlock, seq: int) -> UserMessage | Note:
    if exchange := block.whole.get(seq):
        call = message_text(AssistantMessage(text="", tool_calls=(exchange.call,)))
        return Note(text=f"The user pinned this:\n{call}\n{message_text(exchange.result)}")
    if isinstance(block.message, AssistantMessage):
        return Note(text=f"The user pinned this reply of yours:\n{block.message.text}")
    return block.message
