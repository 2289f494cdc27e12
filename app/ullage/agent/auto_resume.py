"""Resumes a paused conversation once its limit has been raised, or time has lifted it."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from ullage.agent.config_store import ConfigStore
from ullage.agent.state import ConversationState
from ullage.domain.errors import UllageError
from ullage.domain.events import Paused, TurnStart

# Timers stand still while a computer sleeps, so the clock is read again this often.
_LOOK_EVERY_S = 60


class AutoResumer:
    def __init__(
        self,
        state: ConversationState,
        config_store: ConfigStore,
        resume: Callable[[], Awaitable[None]],
        *,
        attended: bool,
    ) -> None:
        self._state = state
        self._config_store = config_store
        self._resume = resume
        self._attended = attended
        self._task: asyncio.Task[None] | None = None

    def watch(self, paused: Paused) -> None:
        if self._attended:
            self._task = asyncio.create_task(self._resume_when_lifted(paused, self._limit(paused)))

    async def watch_earlier_pause(self) -> None:
        """After a restart. A limit that lifted meanwhile resumes nothing: opening is not asking."""
        if paused := await self._open_pause():
            if paused.frees_at_s and paused.frees_at_s < time.time():
                paused = paused.model_copy(update={"frees_at_s": None})
            self.watch(paused)

    def cancel(self) -> None:
        if self._task:
            self._task.cancel()

    async def _resume_when_lifted(self, paused: Paused, limit: float) -> None:
        while self._limit(paused) <= limit and (wait_s := self._wait_s(paused)) > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(min(wait_s, _LOOK_EVERY_S)):
                    await self._config_store.reconfigured.wait()
        with suppress(UllageError):  # It stays paused, and Resume will say what is wrong.
            if await self._open_pause():
                self._task = None
                await self._resume()

    async def _open_pause(self) -> Paused | None:
        """The last turn's pause. Another process may have gone on since, or the user gone back."""
        for entry, paused in await self._state.log.latest(Paused, limit=1):
            starts = await self._state.log.latest(TurnStart, limit=1)
            return paused if starts and entry.seq > starts[0][0].seq else None
        return None

    def _limit(self, paused: Paused) -> float:
        limit = (
            getattr(self._config_store.config.budget, paused.setting) if paused.setting else None
        )
        return math.inf if limit is None else float(limit)

    def _wait_s(self, paused: Paused) -> float:
        by_itself = paused.cause == "budget" or self._config_store.config.budget.auto_resume
        return paused.frees_at_s - time.time() if paused.frees_at_s and by_itself else math.inf
