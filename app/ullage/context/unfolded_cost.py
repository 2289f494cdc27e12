"""Estimates what a conversation would have cost with folding off.

An imagined conversation does the same work beside the real one. It keeps what was folded, so it
breaks no cache and recalls nothing, but its window fills sooner and it pays for more summaries.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from datetime import date

from ullage.context.cache_watch import CacheWatch, ModelTerms, with_cache_read
from ullage.context.calibration import Calibration
from ullage.context.token_features import measure_message
from ullage.context.window_budget import WindowBudget
from ullage.domain.events import Entry, Forked, Usage
from ullage.domain.messages import AssistantMessage, ToolResult
from ullage.domain.rewrites import Compaction, CompactionUndone, Fold, Rewound
from ullage.domain.tokens import TokenCounts
from ullage.usage.charges import Charge, charge_like, charge_of

RECALL = "recall"

# A compaction in the middle of a turn keeps about this much of the window in recent steps.
_KEPT_PERCENT = 20


class UnfoldedCost:
    """Sums what folding has saved, from entries in order, with those that were rewound.

    It needs the requests, rewrites and forks, and of the messages only recalls and their results.
    """

    def __init__(self, terms_of: Callable[[str], ModelTerms], *, summarises_early: bool) -> None:
        self.saved_by_day: dict[date, Charge] = defaultdict(Charge)
        self.cache = CacheWatch()
        self.size_tokens = 0
        """The size of the imagined conversation's latest request."""
        self._terms_of, self._summarises_early = terms_of, summarises_early
        # The imagined prompt is the real one, with what the real one has folded, and this much.
        self._offset_tokens = 0
        self._folded_tokens = 0
        self._fixed_tokens: int | None = None
        # This is None while the imagined cache holds just what the real one does.
        self._cached_tokens: int | None = None
        self._last_summary = Charge()
        self._summary_tokens: int | None = None
        self._before_request: tuple[int, Charge, int | None] | None = None
        self._offsets: list[tuple[int, int]] = []

    def apply(self, entry: Entry) -> None:
        match entry.event:
            case Usage(purpose="reply") as usage:
                self._request(entry, usage)
            case Usage(purpose="summary") as usage:
                self._last_summary = charge_of(usage)
            # The compaction that follows a fold for a summary counts that fold in its own sizes.
            case Fold(saved_tokens=tokens, reason=reason) if reason not in ("summary", "speech"):
                self._folded_tokens += tokens
            case Compaction() as compaction:
                self._real_compaction(entry, compaction)
            case AssistantMessage(tool_calls=calls) if {c.name for c in calls} == {RECALL}:
                self._skip_request(entry)
            case ToolResult() as result if result.name == RECALL and self._folded_tokens:
                self._shift(entry.seq, -Calibration().tokens(measure_message(result)))
            case Rewound(to_seq=seq):
                self._restore_offset(seq)
            case CompactionUndone(target_seq=seq):
                self._restore_offset(seq - 1)
            case Forked():  # What came before was the parent's spend.
                self.saved_by_day.clear()
        self.cache.apply(entry, self._terms_of)

    def _request(self, entry: Entry, usage: Usage) -> None:
        real, terms = usage.counts, self._terms_of(usage.model)
        self._fixed_tokens = fixed = min(self._fixed_tokens or real.input, real.input)
        self._folded_tokens = usage.folded_tokens
        size = max(fixed, real.input + usage.folded_tokens + self._offset_tokens)
        imagined = charge_of(usage)
        if usage.folded_tokens or self._offset_tokens:
            room = replace(terms.room, window_tokens=usage.window.tokens)
            if size > real.input and self._is_full(room, size):
                size = self._compact(entry, usage, room, size, fixed)
            missed = self.cache.unshrunk_miss(usage, entry.at_s, terms)
            cached = real.cache_read if self._cached_tokens is None else self._cached_tokens
            if missed is not None:
                read = cached - missed
            elif real.cache_read > fixed:  # History was cached too, as after a rewind.
                read = min(cached, size - (real.input - real.cache_read))
            else:
                read = min(cached, real.cache_read)
            counts = with_cache_read(real, size, read)
            imagined = charge_like(usage, counts, terms.price_at(size))
            self._save(entry, imagined.plus(charge_of(usage), -1))
        self._before_request = (entry.seq, imagined, self._cached_tokens)
        self._cached_tokens = self.size_tokens = size

    def _is_full(self, room: WindowBudget, size: int) -> bool:
        return room.at_threshold(size) or (self._summarises_early and room.is_short(size))

    def _compact(
        self, entry: Entry, usage: Usage, room: WindowBudget, size: int, fixed: int
    ) -> int:
        """Summarise the imagined conversation, and return its size afterwards."""
        written = min(self._summary_tokens or room.summary_tokens // 2, room.summary_tokens)
        kept = fixed + room.window_tokens * _KEPT_PERCENT // 100
        after = max(fixed, min(kept + written, room.target_tokens(mid_turn=True)))
        if self._is_full(room, after):  # No summary would help, so it holds what the real one does.
            after = usage.counts.input
        else:
            read = min(size - after + written, room.prompt_tokens)
            counts = TokenCounts(fresh_input=max(0, read), output=written)
            self._save(
                entry, charge_like(usage, counts, self._terms_of(usage.model).price_at(read))
            )
        self._shift(entry.seq, after - size)
        self._cached_tokens = fixed
        return after

    def _real_compaction(self, entry: Entry, compaction: Compaction) -> None:
        """Compact the imagined conversation too, unless it has done so lately and is smaller."""
        extra_tokens = self._folded_tokens + self._offset_tokens
        if compaction.strategy == "manual" or extra_tokens >= 0:
            self._shift(entry.seq, -self._offset_tokens)
            self._cached_tokens = None
        else:
            self._shift(entry.seq, self._folded_tokens + compaction.before - compaction.after)
            self._save(entry, Charge().plus(self._last_summary, -1))
        if compaction.model:
            self._summary_tokens = Calibration().text_tokens(compaction.summary)
        self._folded_tokens, self._last_summary = 0, Charge()

    def _skip_request(self, reply: Entry) -> None:
        """Take back the request for a reply that only recalls, since nothing would be missing."""
        if (
            self._folded_tokens
            and self._before_request
            and self._before_request[0] == reply.seq - 1
        ):
            _, imagined, self._cached_tokens = self._before_request
            self._save(reply, Charge().plus(imagined, -1))

    def _shift(self, seq: int, tokens: int) -> None:
        self._offset_tokens += tokens
        self._offsets.append((seq, self._offset_tokens))

    def _restore_offset(self, seq: int) -> None:
        self._offsets = [each for each in self._offsets if each[0] <= seq]
        self._offset_tokens = self._offsets[-1][1] if self._offsets else 0

    def _save(self, entry: Entry, charge: Charge) -> None:
        day = date.fromtimestamp(entry.at_s)  # noqa: DTZ012 - the user's day is the local one
        self.saved_by_day[day] = self.saved_by_day[day].plus(charge)
