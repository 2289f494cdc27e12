"""The sources of a model's context window, the rules that correct it, and what is learned."""

import asyncio
from dataclasses import replace
from pathlib import Path

from pydantic import PositiveInt

from ullage.domain.frozen import Frozen
from ullage.domain.window import Source, Window
from ullage.models.json_cache import read_saved, save
from ullage_daemon.protocol.records import record

ASSUMED_TOKENS = 200_000
# xAI lists this window for every model whose real one nobody has filled in.
PLACEHOLDER_TOKENS = 256_000
LEARNED_TTL_S = 7 * 24 * 3600
# Our estimate of a refused prompt may be a few percent high.
_GUESS_PERCENT = 95


class LearnedWindow(Frozen):
    """A window learned from a refusal, and what the other sources were saying at the time."""

    tokens: PositiveInt
    guessed: bool
    at_s: float
    refuted: int
    listed: int | None
    config: int | None
    header: int | None


@record(kw_only=True)
class WindowSources:
    """Everything that is known of one model's window, in rising order of precedence."""

    assumed: int = ASSUMED_TOKENS
    built_in: int | None = None
    listed: int | None = None
    config: int | None = None
    header: int | None = None
    """The window in the latest response's header, whether or not it was accepted."""
    correction: Window | None = None
    """A correction made at run time, by a header or by a refresh of the model list."""
    learned: LearnedWindow | None = None
    locked: int | None = None

    @property
    def window(self) -> Window:
        if self.locked:
            return Window(self.locked, Source.LOCKED)
        if self.learned:
            return Window(self.learned.tokens, Source.ERROR, self.learned.guessed)
        if self.correction:
            return self.correction
        if self.config:
            return Window(self.config, Source.CONFIG)
        if self.trusted_listed:
            return Window(self.trusted_listed, Source.LISTED)
        if self.built_in:
            return Window(self.built_in, Source.BUILT_IN)
        return Window(self.assumed, Source.ASSUMED)

    @property
    def trusted_listed(self) -> int | None:
        return None if self.listed == PLACEHOLDER_TOKENS and self.built_in else self.listed

    @property
    def needs_built_in(self) -> bool:
        return not (self.locked or self.config) and self.listed in (None, PLACEHOLDER_TOKENS)


def recall(sources: WindowSources, learned: LearnedWindow | None, now_s: float) -> WindowSources:
    """Apply a window that was learned earlier, unless it has expired or a source has changed."""
    holds = (
        learned is not None
        and 0 <= now_s - learned.at_s < LEARNED_TTL_S
        and learned.config == sources.config
        and not _has_changed(learned, learned.listed, sources.listed)
    )
    return replace(sources, learned=learned if holds else None)


def _has_changed(learned: LearnedWindow, before: int | None, now: int | None) -> bool:
    """Whether a source has changed. One that was silent may be repeating a refuted size."""
    if now is None or before is not None:
        return now not in (None, before)
    return now not in (learned.refuted, learned.listed, learned.config, learned.header)


def after_listing(sources: WindowSources, listed: int | None) -> WindowSources:
    if listed in (None, sources.listed):
        return sources
    learned, correction = sources.learned, sources.correction
    if learned and _has_changed(learned, learned.listed, listed):
        learned = None
    if correction and not sources.config:
        header_is_higher = correction.source is Source.HEADER and correction.tokens > (listed or 0)
        correction = correction if header_is_higher else None
    return replace(sources, listed=listed, learned=learned, correction=correction)


def after_config(sources: WindowSources, config: int | None) -> WindowSources:
    if config == sources.config:
        return sources
    return replace(sources, config=config, correction=None, learned=None)


def after_header(sources: WindowSources, reported: int) -> WindowSources:
    """Raise the window to what a response's header says.

    Never lower it: one misconfigured server would force a compaction that can't be taken back.
    """
    updated, learned = replace(sources, header=reported), sources.learned
    refuted = learned and not _has_changed(learned, learned.header, reported)
    if reported <= sources.window.tokens or refuted:
        return updated
    return replace(updated, correction=Window(reported, Source.HEADER), learned=None)


def after_refresh(sources: WindowSources, listed: int | None, *, gateway: bool) -> WindowSources:
    """Raise or lower the window to what the server lists after an idle period."""
    current, updated = sources.window, after_listing(sources, listed)
    tokens = updated.trusted_listed
    # The header that raised the window would only raise it again, after a needless compaction.
    stale = current.source is Source.HEADER and listed == sources.listed
    if listed is None or tokens is None or updated.learned or stale:
        return updated
    if sources.config and not gateway and tokens > sources.config:
        if current.tokens <= sources.config:
            return replace(updated, correction=None)
        tokens = min(tokens, current.tokens)
    if tokens == current.tokens:
        return updated
    return replace(updated, correction=Window(tokens, Source.REFRESH))


def after_loading(sources: WindowSources, loaded: int) -> WindowSources:
    """Lower the window if the server loaded a smaller one than we asked for."""
    if loaded >= sources.window.tokens:
        return sources
    return replace(sources, correction=Window(loaded, Source.REFRESH), learned=None)


def after_overflow(
    sources: WindowSources, stated: int | None, refused: int, header: int | None, now_s: float
) -> WindowSources:
    """Lower the window to what a refusal states, or else to just under what was refused."""
    tokens = stated or refused * _GUESS_PERCENT // 100
    if sources.locked or not 0 < tokens < sources.window.tokens:
        return sources
    learned = LearnedWindow(
        tokens=tokens,
        guessed=stated is None,
        at_s=now_s,
        refuted=sources.learned.refuted if sources.learned else sources.window.tokens,
        listed=sources.listed,
        config=sources.config,
        header=sources.header or header,
    )
    return replace(sources, learned=learned)


class _SavedWindows(Frozen):
    lessons: dict[str, LearnedWindow]  # The name is part of the file's format.


class LearnedWindows:
    """Windows learned from refusals, kept for each endpoint and model across restarts."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._windows: dict[str, LearnedWindow] = {}
        self._writing = asyncio.Lock()

    def load(self) -> None:
        self._windows = self._read()

    def get(self, key: str) -> LearnedWindow | None:
        return self._windows.get(key)

    def keep(self, key: str, learned: LearnedWindow | None) -> None:
        """Remember a window, or forget one if given None. `flush` writes that to disk."""
        self._windows = _replacing(self._windows, key, learned)

    async def flush(self, key: str) -> None:
        async with self._writing:
            await asyncio.to_thread(self._write, key, self.get(key))

    def _read(self) -> dict[str, LearnedWindow]:
        return (read_saved(self._path, _SavedWindows) or _SavedWindows(lessons={})).lessons

    def _write(self, key: str, learned: LearnedWindow | None) -> None:
        # Read again, to keep what another Ullage has learned meanwhile.
        save(self._path, _SavedWindows(lessons=_replacing(self._read(), key, learned)))


def _replacing(
    windows: dict[str, LearnedWindow], key: str, learned: LearnedWindow | None
) -> dict[str, LearnedWindow]:
    others = {name: kept for name, kept in windows.items() if name != key}
    return others | {key: learned} if learned else others
