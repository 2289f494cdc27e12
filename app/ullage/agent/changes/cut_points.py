"""Finds where to cut a conversation, to go back to a message or to fork from it."""

from itertools import dropwhile

from ullage.domain.errors import UllageError
from ullage.domain.events import Entry, Event, TurnEnd, TurnStart, Usage
from ullage.domain.messages import AssistantMessage, UserMessage
from ullage.domain.rewrites import Rewound
from ullage.store.event_log import EventLog
from ullage_daemon.protocol.records import record


@record
class CutPoint:
    """A place in the log at which the history is valid to send."""

    through_seq: int
    """The last entry that is kept."""
    first_turn: int
    """This is the first turn that is removed whole. Files are restored by whole turns."""
    is_mid_turn: bool = False
    message: UserMessage | None = None
    """The user's message that comes straight after it."""

    @property
    def required_message(self) -> UserMessage:
        if self.message is None:
            raise UllageError("no_such_message", "No message of yours follows that place.")
        return self.message


async def cut_at(log: EventLog, seq: int) -> CutPoint:
    """Find the cut before a user's message, or after a reply of the model's.

    For a turn's end the cut is before that turn, and for a rewind it is just before the rewind.
    """
    match [entry for entry in await log.after(seq - 1, limit=1) if entry.seq == seq]:
        case [Entry(event=UserMessage() as message) as entry]:
            return await _before(log, entry, message)
        case [Entry(event=AssistantMessage()) as entry]:
            return await _after(log, entry)
        case [Entry(event=TurnEnd())]:
            return await _before_turn(log, await log.latest(TurnStart, before_seq=seq))
        case [Entry(event=Rewound()) as entry]:
            return CutPoint(seq - 1, entry.turn + 1)
    raise UllageError("no_such_message", f"Item {seq} is not a message of this conversation.")


async def cut_before_turn(log: EventLog, turn: int | None) -> CutPoint:
    """Find the cut before a turn, or before the last one if `turn` is None."""
    starts = await log.latest(TurnStart)
    return await _before_turn(log, [*dropwhile(lambda s: turn not in (None, s[0].turn), starts)])


async def last_turn_end(log: EventLog) -> CutPoint:
    for entry, _ in await log.latest(TurnEnd, limit=1):
        return CutPoint(entry.seq, entry.turn + 1)
    raise UllageError("nothing_to_fork", "There is no finished turn to fork from yet.")


async def _before_turn(log: EventLog, starts: list[tuple[Entry, TurnStart]]) -> CutPoint:
    """Find the cut before the message that began the first turn. A resumed turn has none."""
    for start, _ in starts:
        if (first := await _first_message(log, start.seq)) and isinstance(first.event, UserMessage):
            return await _before(log, first, first.event)
    raise UllageError("no_such_turn", "There is no such turn to go back to.")


async def _before(log: EventLog, entry: Entry, message: UserMessage) -> CutPoint:
    for start, _ in await log.latest(TurnStart, before_seq=entry.seq, limit=1):
        if await _first_message(log, start.seq) == entry:
            return CutPoint(start.seq - 1, entry.turn, message=message)
    return CutPoint(entry.seq - 1, entry.turn + 1, is_mid_turn=True, message=message)


async def _first_message(log: EventLog, turn_start_seq: int) -> Entry | None:
    kinds = UserMessage | AssistantMessage | TurnEnd
    return next((e for e in await log.after(turn_start_seq) if isinstance(e.event, kinds)), None)


async def _after(log: EventLog, reply: Entry) -> CutPoint:
    """Find the cut after a reply, its calls' results and, if it ended the turn, the turn's end."""
    through_seq = reply.seq
    while entries := await log.after(through_seq):
        for entry in entries:
            if isinstance(entry.event, TurnEnd):
                return CutPoint(entry.seq, reply.turn + 1)
            if _begins_a_step(entry.event):
                return CutPoint(through_seq, reply.turn + 1, is_mid_turn=True)
            through_seq = entry.seq
    return CutPoint(through_seq, reply.turn + 1, is_mid_turn=True)


def _begins_a_step(event: Event) -> bool:
    is_for_a_reply = isinstance(event, Usage) and event.purpose == "reply"
    return is_for_a_reply or isinstance(event, UserMessage | AssistantMessage)
