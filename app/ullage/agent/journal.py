"""A conversation's log, what is derived from it, and who listens. Stores first, then shows."""

import asyncio
import time
from collections.abc import Callable, Sequence

from ullage.agent.position import Position
from ullage.context.state import Context
from ullage.domain.calls import DescribeCall
from ullage.domain.events import Entry, Event, TurnStart
from ullage.domain.live import StateChanged, ToolOutputDelta, Update, outlasts
from ullage.domain.messages import UserMessage
from ullage.domain.rewrites import CompactionUndone, Rewound
from ullage.domain.titles import title_of
from ullage.store.event_log import EventLog
from ullage.store.replay import entries_in_context

Listener = Callable[[Update], None]

# A command may print without end, and whoever starts to watch it needs only the latest.
_LIVE_OUTPUT_DELTAS = 200


class Journal:
    def __init__(
        self, log: EventLog, describe_call: DescribeCall, title: str = "", *, is_new: bool = True
    ) -> None:
        self.log = log
        self.title = title
        self._describe_call = describe_call
        self.context = Context(describe_call)
        self.is_loaded = is_new
        """Until it is, neither the context nor the position says anything of the log."""
        self.live: list[Update] = []
        """What has been shown, and that no entry has replaced yet."""
        self.on_stored: Callable[[Entry], None] = lambda _: None
        """Told only of what this process stores, unlike a listener."""
        self._deferred: list[Event] = []
        self._listeners: list[Listener] = []
        self._position = Position()
        self._loading, self._catching_up = asyncio.Lock(), asyncio.Lock()

    @property
    def last_seq(self) -> int:
        return self._position.last_seq

    @property
    def turn(self) -> int:
        return self._position.turn

    @property
    def turn_start(self) -> TurnStart | None:
        return self._position.turn_start

    @property
    def turn_is_open(self) -> bool:
        return self._position.open_turn is not None

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    def publish(self, update: Update) -> None:
        if isinstance(update, Entry):
            self.live[:] = (each for each in self.live if outlasts(each, update.event))
        elif not isinstance(update, StateChanged):
            self.live.append(update)
            if isinstance(update, ToolOutputDelta) and len(self.live) > _LIVE_OUTPUT_DELTAS:
                self.live.remove(next(u for u in self.live if isinstance(u, ToolOutputDelta)))
        for listener in tuple(self._listeners):
            listener(update)

    def announce(self) -> None:
        self.publish(StateChanged())

    @property
    def deferred(self) -> Sequence[Event]:
        return self._deferred

    def defer(self, *events: Event) -> None:
        """Have them stored with whatever comes next: for work that may not, or can't, wait."""
        self._deferred += events

    async def flush(self) -> None:
        await self.append()

    async def append(self, *events: Event) -> None:
        """Store the events, all or none, and show them. Stop can't come between the two."""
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
            await self._take(entries)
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
        async with self._catching_up:
            await self.load()
            while entries := await self.log.after(self.last_seq):
                await self._take(entries)

    async def load(self) -> None:
        """Read what is in context, unless that has been done."""
        async with self._loading:
            if not self.is_loaded:
                context, position = Context(self._describe_call), Position()
                async for entry in entries_in_context(self.log):
                    position = position.after(entry)
                    context.apply(entry)
                self.context, self._position, self.is_loaded = context, position, True
                self.announce()

    async def _take(self, entries: list[Entry]) -> None:
        for entry in entries:
            self._position = self._position.after(entry)
            self.context.apply(entry)
        if any(isinstance(entry.event, CompactionUndone | Rewound) for entry in entries):
            self.is_loaded = False  # What those bring back is no longer held.
            await self.load()
        for entry in entries:
            self.publish(entry)
        self.announce()
