"""Messages that wait for the work in hand to end, and then each get a turn of their own."""

import asyncio
import itertools
from collections.abc import Iterable
from dataclasses import replace

from ullage.agent.job_lock import JobLock
from ullage.agent.state import ConversationState
from ullage.agent.turn_runner import TurnRunner
from ullage.domain.conversations import QueuedMessage
from ullage.domain.errors import UllageError
from ullage.domain.events import Entry, Outcome, QueueSet, TurnEnd
from ullage.domain.live import Update
from ullage.domain.messages import UserMessage


class MessageQueue:
    """Sends each message after a turn that ends well. After any other end, it holds them."""

    def __init__(self, state: ConversationState, job_lock: JobLock, runner: TurnRunner) -> None:
        self.items: tuple[QueuedMessage, ...] = ()
        self._state, self._job_lock, self._runner = state, job_lock, runner
        self._ids = itertools.count()
        self._leaving_id: int | None = None
        """The message that is being sent, which stays listed until it is stored."""
        self._stored: tuple[UserMessage, ...] = ()
        self._sender: asyncio.Task[None] | None = None
        state.subscribe(self._watch)

    @property
    def steering(self) -> tuple[UserMessage, ...]:
        """What was said during the turn, and waits for its next step."""
        turn = self._runner.turn
        return tuple(turn.steering) if turn and not turn.is_over else ()

    @property
    def is_sending(self) -> bool:
        return self._next() is not None

    def add(self, message: UserMessage) -> None:
        self.items += (QueuedMessage(next(self._ids), message),)
        self.release(self.items[-1].id)

    def add_held(self, messages: Iterable[UserMessage]) -> None:
        """Add an earlier run's messages as held, since opening a conversation sends nothing."""
        self.items += tuple(QueuedMessage(next(self._ids), each, is_held=True) for each in messages)
        self._state.announce()

    def release(self, item_id: int) -> None:
        self._update(item_id, is_held=False, problem="")
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_all())
        self._state.announce()

    def remove(self, item_id: int) -> bool:
        """Return False if it is too late to take that message out."""
        before = self.items
        if item_id != self._leaving_id:
            self.items = tuple(item for item in before if item.id != item_id)
            self._state.announce()
        return len(self.items) < len(before)

    def hold(self) -> None:
        if self._next():
            self.items = tuple(replace(item, is_held=True) for item in self.items)
            self._state.announce()

    async def load(self) -> None:
        if stored := await self._state.log.last_even_if_rewound(QueueSet):
            self._stored = stored.messages
            self.add_held(stored.messages)

    def store_if_changed(self) -> None:
        """Store the queue, with the steering messages that are not in the log until next step."""
        waiting = (*self.steering, *(item.message for item in self.items))
        if waiting != self._stored:
            self._stored = waiting
            self._job_lock.store_soon(QueueSet(messages=waiting))

    async def _send_all(self) -> None:
        while item := self._next():
            if job := self._job_lock.job:
                await asyncio.wait([job])
                if job.cancelled() or job.exception():
                    self.hold()
            else:
                await self._send(item)

    async def _send(self, item: QueuedMessage) -> None:
        self._leaving_id = item.id
        try:
            await self._runner.start(item.message)
        except UllageError as error:
            self._leaving_id = None
            self._update(item.id, is_held=False, problem=error.message)
            self.hold()
        else:
            self._leaving_id = None
            self.remove(item.id)

    def _update(self, item_id: int, *, is_held: bool, problem: str) -> None:
        self.items = tuple(
            replace(item, is_held=is_held, problem=problem) if item.id == item_id else item
            for item in self.items
        )

    def _next(self) -> QueuedMessage | None:
        return next((item for item in self.items if not item.is_held), None)

    def _watch(self, update: Update) -> None:
        match update:
            case Entry(event=TurnEnd(outcome=outcome)) if outcome is not Outcome.COMPLETED:
                self.hold()
