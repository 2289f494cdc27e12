"""The remedy for a refusal that Ullage can't read: send again without what is optional.

It depends on no wording. Each optional part is taken away by itself, and then all together.
Images come after that, and are the responder's to drop, since they belong to one conversation.
"""

from collections.abc import Iterator
from pathlib import Path

from ullage.domain.events import Notice
from ullage.domain.frozen import Frozen
from ullage.domain.messages import AssistantMessage
from ullage.models.json_cache import read_saved, save
from ullage.providers.interface import ModelRequest, OptionalPart

# A provider may mend its fault, so a removal is tried without again after this long.
REMEMBERED_S = 7 * 24 * 3600

_NAMES = {
    OptionalPart.REASONING: "the model's earlier reasoning",
    OptionalPart.PARAMETERS: "the effort and sampling settings",
    OptionalPart.HINTS: "the fields for caching and for reports of usage",
}


def parts_in(request: ModelRequest) -> list[OptionalPart]:
    """List the optional parts that a request has, with the least missed first."""
    prompt = request.prompt
    settings = (
        request.temperature,
        request.top_p,
        request.reasoning_effort,
        request.reasoning_support,
    )
    has = {
        OptionalPart.REASONING: any(
            isinstance(m, AssistantMessage) and m.echo and not m.echo.is_stale
            for m in prompt.messages
        ),
        OptionalPart.PARAMETERS: any(each is not None for each in settings)
        or bool(prompt.cache_points),
        OptionalPart.HINTS: True,
    }
    return [part for part in has if has[part]]


def removals_to_try(request: ModelRequest, *, is_first: bool) -> Iterator[frozenset[OptionalPart]]:
    """Yield each set of parts to leave out, in turn.

    Every request has the same hints, so they are at fault only if none has been accepted yet.
    """
    parts = [part for part in parts_in(request) if part not in request.without]
    parts = [part for part in parts if is_first or part is not OptionalPart.HINTS]
    for part in parts:
        if part is OptionalPart.HINTS:
            # A week without the cache is costly, so a passing fault is ruled out first.
            yield request.without
        yield request.without | {part}
    if len(parts) > 1:
        yield request.without.union(parts)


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
        def holds(part: OptionalPart) -> bool:
            found = self._found_at_s.get(_key_for(part, key, effort), {})
            return part in found and 0 <= now_s - found[part] < REMEMBERED_S

        return frozenset(filter(holds, OptionalPart))

    def keep(
        self, key: str, parts: frozenset[OptionalPart], now_s: float, effort: str | None = None
    ) -> None:
        """This writes a file, so call it on a worker thread."""
        for part in parts:
            name = _key_for(part, key, effort)
            found = self._found_at_s.get(name, {}) | {part: now_s}
            self._found_at_s = self._found_at_s | {name: found}
        save(self._path, _SavedRemovals(found_at_s=self._found_at_s))


def _key_for(part: OptionalPart, key: str, effort: str | None) -> str:
    """A server that refuses one effort may well take another."""
    return f"{key} {effort}" if effort and part is OptionalPart.PARAMETERS else key
