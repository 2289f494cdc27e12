"""A conversation's log, derived state and listeners. An event is stored before it is shown."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import NamedTuple, ParamSpec

from ullage.context.persistent_notes import PLAN
from ullage.context.state import Context
from ullage.domain.calls import DescribeCall
from ullage.domain.conversations import Plan
from ullage.domain.events import Entry, Event, Failure, Outcome, StopConditions, TurnEnd, TurnStart
from ullage.domain.live import Change, ToolOutputDelta, Update, outlasts
from ullage.domain.messages import AssistantMessage, Note, ToolResult, UserMessage
from ullage.domain.modes import Mode
from ullage.domain.rewrites import CompactionUndone, Rewound
from ullage.domain.titles import title_of
from ullage.store.database import StorageError
from ullage.store.event_log import EventLog, entries_in_context

P = ParamSpec("P")
Listener = Callable[[Update], None]

# A command may print without end, and whoever starts to watch it needs only the latest.
_LIVE_OUTPUT_DELTAS = 200

GO_ON = Note(text="Go on from where you stopped, without repeating anything.")
_UNFINISHED = "The turn ended before this call did. It may not have run, or only in part."
_INTERRUPTED = (
    "Ullage was cut off in the middle of this turn. What it had finished is saved. "
    "Send a message to go on."
)


class LogPosition(NamedTuple):
    last_seq: int = 0
    turn: int = 0
    """This is the highest turn number so far. A rewind does not lower it."""
    turn_start: TurnStart | None = None
    open_turn: int | None = None
    """After a rewind into the middle of a turn, this is lower than `turn`."""

    def next_entry(self, event: Event, at_s: float) -> Entry:
        turn = self.turn + isinstance(event, TurnStart)
        if isinstance(event, TurnEnd) and self.open_turn:
            turn = self.open_turn
        return Entry(self.last_seq + 1, turn, at_s, event)

    def after(self, entry: Entry) -> "LogPosition":
        start, open_turn = self.turn_start, self.open_turn
        if isinstance(entry.event, TurnStart):
            start, open_turn = entry.event, entry.turn
        elif isinstance(entry.event, TurnEnd):
            open_turn = None
        return LogPosition(entry.seq, max(self.turn, entry.turn), start, open_turn)


class ConversationState:
    def __init__(
        self, log: EventLog, describe_call: DescribeCall, title: str = "", *, is_new: bool = True
    ) -> None:
        self.log = log
        self.title = title
        self._describe_call = describe_call
        self.context = Context(describe_call)
        self.is_loaded = is_new
        """Until the log is loaded, neither the context nor the position reflects it."""
        self.live: list[Update] = []
        """These updates have been shown, and no stored entry has replaced them yet."""
        self.on_stored: Callable[[Entry], None] = lambda _: None
        """Unlike a listener, this is called only for entries that this process stores."""
        self.announce: Callable[[], None] = lambda: None
        """Any part calls this when it may have changed the conversation's state."""
        self._deferred: list[Event] = []
        self._listeners: list[Listener] = []
        self._position = LogPosition()
        self._stop_conditions = StopConditions()
        self._loading, self._applying = asyncio.Lock(), asyncio.Lock()

    @property
    def last_seq(self) -> int:
        return self._position.last_seq

    @property
    def is_stored(self) -> bool:
        return self.last_seq > 0 or not self.is_loaded

    @property
    def turn(self) -> int:
        return self._position.turn

    @property
    def turn_start(self) -> TurnStart | None:
        return self._position.turn_start

    @property
    def turn_is_open(self) -> bool:
        return self._position.open_turn is not None

    @property
    def stop_conditions(self) -> StopConditions:
        """The latest limit and check, which apply even before they are stored."""
        waiting = (event for event in reversed(self._deferred) if isinstance(event, StopConditions))
        return next(waiting, self._stop_conditions)

    @property
    def current_plan(self) -> Plan | None:
        if (note := self.context.persistent.notes.get(PLAN)) is None:
            return None
        plan = Plan.parse(note.message.text)
        is_current = plan.done < len(plan.steps) or note.turn == self.turn
        return plan if plan.steps and is_current else None

    @property
    def ends_with_a_proposal(self) -> bool:
        """Whether the conversation ends with a complete reply that was made in plan mode."""
        if self.turn_is_open or not self.turn_start or self.turn_start.mode is not Mode.PLAN:
            return False
        match [block.message for block in self.context.blocks[-1:] if block.ends_with_a_reply]:
            case [AssistantMessage(interrupted=False)]:
                return True
        return False

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    def publish(self, update: Update) -> None:
        if isinstance(update, Entry):
            self.live[:] = (each for each in self.live if outlasts(each, update.event))
        elif not isinstance(update, Change):
            self.live.append(update)
            if isinstance(update, ToolOutputDelta) and len(self.live) > _LIVE_OUTPUT_DELTAS:
                self.live.remove(next(u for u in self.live if isinstance(u, ToolOutputDelta)))
        notify_each(self._listeners, update)

    @property
    def deferred(self) -> Sequence[Event]:
        return self._deferred

    def defer(self, *events: Event) -> None:
        """Store the events with the next append. This is for callers that can't wait for one."""
        self._deferred += events

    async def flush(self) -> None:
        await self.append()

    async def append(self, *events: Event) -> None:
        """Store the events, all or none, and show them. Stop can't come between the two."""
        if events or self._deferred:
            await _run_locked_despite_stop(self._applying, lambda: self._append(events))

    async def wait_for_appends(self) -> None:
        async with self._applying:
            pass

    async def _append(self, events: Sequence[Event]) -> None:
        deferred = len(self._deferred)
        entries = self.number(*self._deferred, *events)
        if not entries:
            return
        titles = (title_of(event.gist) for event in events if isinstance(event, UserMessage))
        title = self.title or next(titles, "")
        saving = self.log.append(entries, title)
        try:
            await asyncio.shield(saving)
        finally:
            await saving
            self.title = self.title or title  # It may have been renamed meanwhile.
            del self._deferred[:deferred]
            await self._apply(entries)
            for entry in entries:
                self.on_stored(entry)

    def number(self, *events: Event) -> list[Entry]:
        """The events as the log's next entries."""
        entries, position, now_s = list[Entry](), self._position, time.time()
        for event in events:
            entries.append(position.next_entry(event, now_s))
            position = position.after(entries[-1])
        return entries

    async def catch_up(self) -> None:
        """Take in what another process has added."""
        async with self._applying:
            await self.load()
            while entries := await self.log.after(self.last_seq):
                await self._apply(entries)

    async def load(self) -> None:
        """Read what is in context, unless that has been done."""
        async with self._loading:
            if not self.is_loaded:
                context, position = Context(self._describe_call), LogPosition()
                async for entry in entries_in_context(self.log):
                    position = position.after(entry)
                    context.apply(entry)
                conditions = await self.log.last_even_if_rewound(StopConditions)
                self._stop_conditions = conditions or StopConditions()
                self.context, self._position, self.is_loaded = context, position, True
                self.announce()

    async def close_turn(self, *ending: Event | None) -> None:
        """Answer any call that is still open, then store `ending`, whose last is the `TurnEnd`."""
        try:
            await self.append(*self._missing_results(), *filter(None, ending))
        except StorageError as error:
            # Only this failure is shown without being stored. The next turn closes this one.
            for entry in self.number(Failure.of(error), TurnEnd(outcome=Outcome.FAILED)):
                self.publish(entry)

    async def close_abandoned_turn(self) -> None:
        """Close a turn that a killed process, or a full disk, left open."""
        if not self.turn_is_open:
            return
        await self.close_turn(
            await self.log.partial_reply(),
            Failure(code="interrupted", message=_INTERRUPTED),
            # There is no telling what it changed, and undo will say if that is nothing.
            TurnEnd(outcome=Outcome.FAILED, changed_files=True),
        )

    async def close_cut_turn(self) -> None:
        """Close a turn whose end a rewind or a fork has left behind. It may have changed files."""
        if self.turn_is_open:
            await self.close_turn(TurnEnd(outcome=Outcome.CANCELLED, changed_files=True))

    def _missing_results(self) -> list[ToolResult]:
        blocks = self.context.blocks
        if not blocks or not isinstance(message := blocks[-1].message, AssistantMessage):
            return []
        answered = {exchange.call.id for exchange in blocks[-1].whole.values()}
        return [
            ToolResult(call_id=call.id, name=call.name, text=_UNFINISHED, is_error=True)
            for call in message.tool_calls
            if call.id not in answered
        ]

    async def _apply(self, entries: list[Entry]) -> None:
        for entry in entries:
            self._position = self._position.after(entry)
            self.context.apply(entry)
            if isinstance(entry.event, StopConditions):
                self._stop_conditions = entry.event
        if any(isinstance(entry.event, CompactionUndone | Rewound) for entry in entries):
            # These events bring back entries that are no longer in memory.
            self.is_loaded = False
            await self.load()
        for entry in entries:
            self.publish(entry)
        self.announce()


def notify_each(listeners: Iterable[Callable[P, None]], *arguments: P.args, **_: P.kwargs) -> None:
    """A listener that raises harms neither the other listeners nor the turn."""
    for listener in tuple(listeners):
        try:
            listener(*arguments, **_)
        except Exception:
            logging.getLogger(__name__).exception("A listener failed.")


async def _run_locked_despite_stop(lock: asyncio.Lock, work: Callable[[], Awaitable[None]]) -> None:
    """Do the work under the lock. A Stop that comes while it waits takes effect afterwards."""
    try:
        await lock.acquire()
    except asyncio.CancelledError:
        async with lock:
            await work()
        raise
    try:
        await work()
    finally:
        lock.release()
