"""The remedy for a refusal that Ullage can't read: send again without what is optional.

It depends on no wording. Each optional part is taken away alone, then in pairs, then with all.
Images come after that, and are the responder's to drop, since they belong to one conversation.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice
from pathlib import Path

from ullage.domain.effort import EFFORTS
from ullage.domain.events import Notice
from ullage.domain.frozen import Frozen
from ullage.models.json_cache import read_saved, save
from ullage.providers.interface import OptionalPart

# A provider may mend its fault, so a removal is tried without again after this long.
REMEMBERED_S = 7 * 24 * 3600
# Each try costs a request. This covers every pair of five parts, which few requests exceed.
_MOST_PAIRS = 9
_SAME_AS_EFFORT = (OptionalPart.SUMMARY, OptionalPart.EFFORT)
# A week without one of these is costly, so a passing fault is ruled out before they are blamed.
_COSTLY = (OptionalPart.OUTPUT_LIMIT, OptionalPart.HINTS)

_NAMES = {
    OptionalPart.REASONING: "the model's earlier reasoning",
    OptionalPart.SAMPLING: "the sampling settings",
    OptionalPart.SUMMARY: "the field that asks for a summary of the model's thinking",
    OptionalPart.CACHE_POINTS: "the cache marks at folds",
    OptionalPart.EFFORT: "the effort",
    OptionalPart.OUTPUT_LIMIT: "the limit on output",
    OptionalPart.HINTS: "the fields for caching and for reports of usage",
}


def removals_to_try(
    sent: Sequence[OptionalPart], without: frozenset[OptionalPart], *, is_first: bool
) -> Iterator[frozenset[OptionalPart]]:
    """Yield each set of parts to leave out, the smallest first. All have those of `without`.

    Every request has the same hints, so they are at fault only if none has been accepted yet.
    """
    parts = [part for part in sent if part not in without]
    parts = [part for part in parts if is_first or part is not OptionalPart.HINTS]
    first_costly = next((part for part in parts if part in _COSTLY), None)
    for part in parts:
        if part is first_costly:
            yield without
        yield without | {part}
    pairs = (pair for pair in combinations(parts, 2) if pair != _SAME_AS_EFFORT)
    yield from map(without.union, islice(pairs, _MOST_PAIRS))
    if len(parts) > 2:
        yield without.union(parts)


def removal_notice(parts: frozenset[OptionalPart]) -> Notice:
    names = " and ".join(name for part, name in _NAMES.items() if part in parts)
    message = (
        f"The provider refused a request until it was sent without {names}. "
        "For a week after that refusal, this model's requests are sent that way."
    )
    return Notice(kind="provider", message=message)


class _SavedRemovals(Frozen):
    found_at_s: dict[str, dict[OptionalPart, float]]


class LearnedRemovals:
    """The removals that worked, for each endpoint and model, kept across restarts."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._found_at_s: dict[str, dict[OptionalPart, float]] = {}

    def load(self) -> None:
        if saved := read_saved(self._path, _SavedRemovals):
            self._found_at_s = saved.found_at_s

    def of(self, key: str, now_s: float, effort: str | None = None) -> frozenset[OptionalPart]:
        return frozenset(part for part in OptionalPart if self._holds(part, key, now_s, effort))

    def efforts(self, key: str, now_s: float) -> frozenset[str]:
        """The efforts that are being left out."""
        return frozenset(e for e in EFFORTS if self._holds(OptionalPart.EFFORT, key, now_s, e))

    def keep(
        self, key: str, parts: frozenset[OptionalPart], now_s: float, effort: str | None = None
    ) -> None:
        """This writes a file, so call it on a worker thread."""
        for part in parts:
            name = _key_for(part, key, effort)
            found = self._found_at_s.get(name, {}) | {part: now_s}
            self._found_at_s = self._found_at_s | {name: found}
        save(self._path, _SavedRemovals(found_at_s=self._found_at_s))

    def _holds(self, part: OptionalPart, key: str, now_s: float, effort: str | None) -> bool:
        found = self._found_at_s.get(_key_for(part, key, effort), {})
        return part in found and 0 <= now_s - found[part] < REMEMBERED_S


def _key_for(part: OptionalPart, key: str, effort: str | None) -> str:
    """A server that refuses one effort may well take another."""
    return f"{key} {effort}" if effort and part is OptionalPart.EFFORT else key
