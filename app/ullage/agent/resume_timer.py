"""Resumes a paused turn when time lifts its limit, if the user chose that for it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from ullage.agent.state import ConversationState
from ullage.domain.errors import UllageError
from ullage.domain.events import Paused
from ullage.store import records

# Timers stand still while a computer sleeps, so the clock is read again this often.
_CLOCK_CHECK_S = 60


class ResumeTimer:
    """The choice holds for one pause, and is not stored, so that no launch starts a turn."""

    def __init__(self, state: ConversationState, resume: Callable[[], Awaitable[None]]) -> None:
        self._state, self._resume = state, resume
        self._task: asyncio.Task[None] | None = None

    @property
    def is_set(self) -> bool:
        return self._task is not None

    def set(self, at_s: float) -> None:
        self._replace(asyncio.create_task(self._resume_at(at_s)))

    async def set_for_open_pause(self) -> None:
        if (paused := await self._open_pause()) and paused.frees_at_s is not None:
            self.set(paused.frees_at_s)

    def cancel(self) -> None:
        if self._task:
            self._replace(None)

    def _replace(self, task: asyncio.Task[None] | None) -> None:
        if self._task:
            self._task.cancel()
        self._task = task
        self._state.announce()

    async def _resume_at(self, at_s: float) -> None:
        while (wait_s := at_s - time.time()) > 0:  # noqa: ASYNC110 - no event tells of the clock
            await asyncio.sleep(min(wait_s, _CLOCK_CHECK_S))
        paused = None
        with suppress(UllageError):
            paused = await self._open_pause()
        self._task = None
        with suppress(UllageError):  # It stays paused, and Resume will say what is wrong.
            if paused and paused.frees_at_s == at_s:
                await self._resume()
        self._state.announce()

    async def _open_pause(self) -> Paused | None:
        """Return the last turn's pause, unless it was moved on from or archived, in any process."""
        log = self._state.log
        row = await records.conversation(log.database, log.id)
        if row is None or row.is_archived or row.unfinished != "paused":
            return None
        return next((paused for _, paused in await log.latest(Paused, limit=1)), None)
