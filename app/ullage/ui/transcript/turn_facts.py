"""What is known of one turn: when it ran, how it ended, what it cost and what it answered."""

from dataclasses import dataclass, field

from ullage.domain.events import Entry, Outcome, TurnEnd, TurnStart, Undone, Usage
from ullage.domain.messages import AssistantMessage
from ullage.domain.window import Occupancy
from ullage.usage.spend import Spend, total
from ullage_daemon.protocol.records import record

# A folded turn is one line, so filling the screen would read every step of it, however many.
_LONG_TURN_ENTRIES = 400


@record
class UnreadSteps:
    """The steps of a long, folded turn, which stay in the log until the user opens the fold."""

    seqs: range
    calls: int
    read_seqs: frozenset[int]
    """The entries among them that were read all the same, because they show beside the fold."""

    def includes(self, seq: int) -> bool:
        return seq in self.seqs and seq not in self.read_seqs


@dataclass(eq=False)
class TurnFacts:
    """Pages are read in either direction, so entries are learned in any order, and even twice."""

    number: int
    revision: int = 0
    """This grows with each entry, so that what shows the turn knows when to look again."""
    start: Entry | None = None
    end: Entry | None = None
    outcome: Outcome | None = None
    spend: Spend = field(default_factory=Spend)
    is_spend_partial: bool = False
    """Some of the turn's requests lie on pages that were not read, and are yet to be counted."""
    occupancy: Occupancy | None = None
    answer: str = ""
    answer_seq: int = 0
    is_undone: bool = False
    unread: UnreadSteps | None = None
    _occupancy_seq: int = 0
    _undone_seq: int = 0
    _usage_seqs: set[int] = field(default_factory=set)

    def learn(self, entry: Entry) -> None:
        self.revision += 1
        seq = entry.seq
        match event := entry.event:
            case TurnStart():
                self.start = entry
            case TurnEnd():
                self.end, self.outcome = entry, event.outcome
            case AssistantMessage(text=text) if text.strip() and seq > self.answer_seq:
                self.answer, self.answer_seq = text, seq
            case Usage() if seq not in self._usage_seqs:
                self._usage_seqs.add(seq)
                self.spend = total([self.spend, Spend.of(event)])
                if event.purpose == "reply" and seq > self._occupancy_seq:
                    self.occupancy, self._occupancy_seq = event.occupancy, seq
            case Undone(redo=redo) if seq > self._undone_seq:
                self.is_undone, self._undone_seq = not redo, seq

    @property
    def is_long(self) -> bool:
        """Whether the turn has ended, with too many steps to read before they are wanted."""
        return bool(self.start and self.end and self.end.seq - self.start.seq > _LONG_TURN_ENTRIES)

    @property
    def duration_s(self) -> float | None:
        """How long the turn took. One that a crash or a rewind cut short got its end only later."""
        match self.start, self.end:
            case Entry(event=TurnStart(model=model)) as start, Entry(event=TurnEnd() as end) as at:
                is_complete = end.outcome is Outcome.COMPLETED and model
                if is_complete or end.first_render_ms is not None:
                    return max(0.0, at.at_s - start.at_s)
        return None
