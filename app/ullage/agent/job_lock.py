"""Lets one job at a time change a conversation, under a lease that keeps other processes out."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from typing import Any, TypeVar

from ullage.agent.state import ConversationState
from ullage.domain.errors import UllageError
from ullage.domain.events import Event
from ullage.store.database import ConversationBusyError, lease

T = TypeVar("T")


class JobLock:
    def __init__(self, state: ConversationState) -> None:
        self.job: asyncio.Task[Any] | None = None
        """This is the running job, which the user asked for and can stop."""
        self._state = state
        self._lock = asyncio.Lock()
        self._has_lease = False
        self._storing: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def holding(self) -> AsyncIterator[None]:
        """The lease is held only for the length of a job, so a conversation that is merely open
        in a window can go on from the command line.
        """
        log = self._state.log
        async with self._lock, lease(log.database, log.id):
            await self._state.catch_up()
            await self._state.close_abandoned_turn()
            self._has_lease = True
            try:
                yield
            finally:
                self._has_lease = False
                await self._state.wait_for_appends()  # `store_soon` may have begun one.

    async def sync(self) -> None:
        if not self.job:
            try:
                async with self.holding():
                    pass
            except UllageError:  # Another process is still at work in it.
                await self._state.catch_up()

    def store_soon(self, event: Event) -> None:
        """Store an event that belongs to no job, whether or not one is running."""

        async def store() -> None:
            with suppress(UllageError):  # It stays deferred, and goes with the next events.
                await self.store_deferred()

        if self._state.is_stored or self.job:
            self._state.defer(event)
            self._storing.add(task := asyncio.create_task(store()))
            task.add_done_callback(self._storing.discard)

    async def store_deferred(self) -> None:
        if self._state.deferred and self._state.is_stored:
            async with nullcontext() if self._has_lease else self.holding():
                await self._state.flush()

    def start(self, work: Callable[[], Awaitable[T]]) -> asyncio.Task[T]:
        if self.job:
            raise ConversationBusyError

        async def run() -> T:
            async with self.holding():
                return await work()

        job = self.job = asyncio.create_task(run())
        job.add_done_callback(self._finish)
        self._state.announce()
        return job

    async def do(self, work: Callable[[], Awaitable[T]]) -> T:
        job = self.start(work)
        await asyncio.wait([job])
        return result_of(job)

    async def do_for_caller(self, work: Callable[[], Awaitable[T]]) -> T:
        """Like `do`, but the job is stopped if the caller is cancelled."""
        try:
            return await self.do(work)
        except asyncio.CancelledError:
            self.stop()
            await self.wait()
            raise

    def stop(self) -> None:
        """Cancel the job, but only once: a second cancellation would interrupt its clean-up."""
        if self.job and not self.job.cancelling():
            self.job.cancel()

    async def wait(self) -> None:
        if self.job:
            await asyncio.wait([self.job])

    async def wait_for_lease(self) -> None:
        """Return once those who hold or await the lease, such as a `sync`, have let it go."""
        async with self._lock:
            pass

    def _finish(self, _: object) -> None:
        self.job = None
        self._state.live.clear()
        self._state.announce()


def result_of(job: asyncio.Task[T]) -> T:
    if job.cancelled():
        raise UllageError("cancelled", "Stopped.")
    return job.result()
