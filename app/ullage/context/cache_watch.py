"""Follows a conversation's requests, to tell which should have been read from the cache."""

from collections.abc import Callable

from ullage.context.window_budget import WindowBudget
from ullage.domain.events import Entry, Forked, Usage
from ullage.domain.rewrites import Compaction, Fold, Rewrite
from ullage.domain.tokens import TokenCounts
from ullage.settings.schema import Price
from ullage.usage.bill import CacheMisses
from ullage.usage.charges import Charge, charge_like, charge_of
from ullage_daemon.protocol.records import record

# No provider documents a shorter lifetime, or a larger least size, for a cached prompt.
_SURELY_CACHED_S = 300
_SURELY_CACHED_TOKENS = 4_096

# Every cache misses now and then, when a request reaches another server.
_MISSES_TO_WARN = 3


@record
class ModelTerms:
    """What a bill needs to know of a model, beyond what the log has of its requests."""

    price_at: Callable[[int], Price | None]
    cache_lifetime_s: float
    room: WindowBudget


class CacheWatch:
    """Finds cache misses, given every entry in order. Ask about a request before applying it."""

    def __init__(self) -> None:
        self._last: Usage | None = None
        self._last_at_s = 0.0
        self._was_shrunk = self._was_rewritten = False
        self._has_cache = self._was_hitting = False
        self._run: CacheMisses | None = None

    @property
    def misses(self) -> CacheMisses | None:
        return self._run if self._run and self._run.requests >= _MISSES_TO_WARN else None

    def unshrunk_miss(self, usage: Usage, at_s: float, terms: ModelTerms) -> int | None:
        """How much of the last prompt would have missed, had no fold or summary changed it.

        None means that the cache would have been cold anyway.
        """
        if not (last := self._comparable(usage)):
            return None
        if not self._was_shrunk:
            missed = max(0, last.counts.input - usage.counts.cache_read)
            return missed if _hit(last, usage) else None
        is_warm = self._was_hitting and at_s - self._last_at_s <= terms.cache_lifetime_s
        return 0 if is_warm else None

    def apply(self, entry: Entry, terms_of: Callable[[str], ModelTerms]) -> None:
        match event := entry.event:
            case Usage(purpose="reply") as usage:
                self._see_request(usage, entry.at_s, terms_of(usage.model))
            case Fold() | Compaction():
                self._was_shrunk = True
            case _ if isinstance(event, Rewrite | Forked):
                self._was_rewritten = True

    def _comparable(self, usage: Usage) -> Usage | None:
        last = self._last
        return last if last and last.model == usage.model and not self._was_rewritten else None

    def _see_request(self, usage: Usage, at_s: float, terms: ModelTerms) -> None:
        counts = usage.counts
        if self._last is None or self._last.model != usage.model:
            self._has_cache, self._was_hitting, self._run = False, False, None
        price = terms.price_at(counts.input)
        is_discounted = price is not None and price.for_cache_read < price.input
        self._has_cache |= is_discounted or counts.cache_read + counts.cache_write > 0
        last = self._comparable(usage)
        if last and _hit(last, usage):
            self._was_hitting, self._run = True, None
        elif last and self._should_hit(last, usage, at_s):
            self._was_hitting = False
            warm = with_cache_read(counts, counts.input, last.counts.input)
            run = self._run or CacheMisses(usage.model, 0, Charge())
            extra = run.extra.plus(charge_of(usage)).plus(charge_like(usage, warm, price), -1)
            self._run = CacheMisses(usage.model, run.requests + 1, extra)
        self._last, self._last_at_s = usage, at_s
        self._was_shrunk = self._was_rewritten = False

    def _should_hit(self, last: Usage, usage: Usage, at_s: float) -> bool:
        return (
            self._has_cache
            and not self._was_shrunk
            and usage.reported is not None
            and last.counts.input >= _SURELY_CACHED_TOKENS
            and at_s - self._last_at_s <= _SURELY_CACHED_S
        )


def _hit(last: Usage, usage: Usage) -> bool:
    """Whether most of the last prompt was read. A cache works in blocks, so it is seldom all."""
    return usage.counts.cache_read * 2 > last.counts.input


def with_cache_read(like: TokenCounts, input_tokens: int, read_tokens: int) -> TokenCounts:
    """Return counts for another prompt, whose uncached part is billed as that of `like` was."""
    read = max(0, min(read_tokens, input_tokens))
    written = max(0, input_tokens - read - like.fresh_input) if like.cache_write else 0
    fresh = input_tokens - read - written
    return TokenCounts(fresh_input=fresh, cache_read=read, cache_write=written, output=like.output)
