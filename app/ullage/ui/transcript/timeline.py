"""One conversation's items: those of its stored entries, and then those of the step in progress."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from functools import partial
from operator import attrgetter

from ullage.context.state import Context
from ullage.domain import live
from ullage.domain.events import Entry, TurnEnd
from ullage.domain.messages import ToolResult
from ullage.domain.rewrites import Rewrite
from ullage.ui.transcript.approval import ApprovalCard, question_card
from ullage.ui.transcript.builder import PlacedItem, TimelineBuilder, TimelinePage
from ullage.ui.transcript.commands import TranscriptActions
from ullage.ui.transcript.fold_header import FoldRow
from ullage.ui.transcript.messages import AssistantMessageItem
from ullage.ui.transcript.row import TranscriptItem, TranscriptRow, standing_of
from ullage.ui.transcript.tool_card import ToolCard
from ullage.ui.transcript.turn_status import ActivityRow

_CallUpdate = live.ToolStarted | live.ToolOutputDelta | live.ApprovalRequest | live.Question
_SEQ = attrgetter("seq")


class Timeline:
    def __init__(self, commands: TranscriptActions) -> None:
        self._commands = commands
        self._builder = TimelineBuilder(commands)
        self._latest = TimelinePage()
        self._approvals: dict[str, TranscriptItem] = {}
        self._activity = ActivityRow(commands.conversation.stop)
        self._owners: list[PlacedItem] = []
        """Of each row, as they were last given."""
        self.last_seq = 0
        self._judged_by: Context | None = None
        """The context that the items' standings were taken from, while they are up to date."""

    def rows(self, *, is_busy: bool, is_last: bool) -> list[TranscriptRow]:
        """`is_last` says that no page comes after these."""
        context = self._commands.conversation.context.current
        self._judge(context)
        if self._latest.error:
            self._latest.error.can_retry = is_last and not is_busy
        for divider in self._builder.dividers:
            divider.can_undo = not is_busy and divider.compaction == context.compaction
        # One question at a time, so that a shortcut can mean only one thing.
        approval = next(iter(self._approvals.values()), None)
        waiting = approval or (self._activity if is_busy and is_last else None)
        live_items = filter(None, (self._latest.reply, waiting))
        tail = [PlacedItem(self.last_seq + 1, each) for each in live_items]
        rows: list[TranscriptRow] = []
        self._owners = []
        for placed in [*self._latest.items, *tail]:
            rows += placed.item.rows()
            self._owners += [placed] * (len(rows) - len(self._owners))
        return rows

    def item_at(self, index: int) -> TranscriptItem | None:
        return self._owners[index].item if index < len(self._owners) else None

    def place_of(self, index: int) -> tuple[int, int]:
        """The `seq` of the entry that a row shows, and which of that entry's rows it is."""
        if not 0 <= index < len(self._owners):
            return self.last_seq, 0
        seq = self._owners[index].seq
        return seq, index - bisect_left(self._owners, seq, key=_SEQ)

    def index_of(self, seq: int, row: int) -> int:
        """The reverse. An entry with no rows of its own leads to its card, or else to the next."""
        if isinstance(card := self._builder.markables.get(seq), ToolCard):
            return next(index for index, each in enumerate(self._owners) if each.item is card)
        first = bisect_left(self._owners, seq, key=_SEQ)
        return max(first, min(first + row, bisect_right(self._owners, seq, key=_SEQ) - 1))

    def rows_within(self, seq: int) -> list[tuple[TranscriptRow, FoldRow | None]]:
        """All the rows of an entry, each with the closed fold that hides it, if one does."""
        found: list[tuple[TranscriptRow, FoldRow | None]] = []
        for placed in (each for each in self._latest.items if each.seq == seq):
            for row in placed.item.rows():
                found.append((row, None))
                if isinstance(row, FoldRow) and not row.is_open:
                    found += [(hidden, row) for hidden in row.body()]
        return found

    def learn(self, entries: Iterable[Entry]) -> None:
        """Take in what these say of other entries, without showing them."""
        for entry in entries:
            self._builder.learn(entry)

    def add_aside(self, item: TranscriptItem) -> None:
        """Add what is not in the log."""
        self._latest.items.append(PlacedItem(self.last_seq, item))

    def prepend(self, entries: Sequence[Entry]) -> None:
        """Add the page of entries that comes before all the others."""
        older = TimelinePage()
        for entry in [*entries, *self._latest.orphans]:
            self._builder.add(entry, older)
        self._latest.items[:0] = older.items
        self._judged_by = None
        self._latest.orphans = older.orphans

    def append(self, updates: Iterable[live.Update]) -> None:
        """Add the page that comes after all the others."""
        for update in updates:
            self.apply(update)
        self._judged_by = None

    def apply(self, update: live.Update) -> None:
        match update:
            case Entry() if update.seq > self.last_seq:  # A page may have brought it already.
                self._builder.add(update, self._latest)
                self._settle(update)
            case live.TextDelta(text):
                self._streaming("Writing…").answer.add(text)
            case live.ReasoningDelta(text):
                self._streaming("Thinking…").add_reasoning(text)
            case live.CallBegun(name):
                self._activity.say(f"Preparing a call to {name[:40]}…")
            case live.Summarising():
                self._activity.say("Summarising the conversation to make room…")
            case live.Queued():
                self._activity.say("Waiting for another request, which has reserved the budget…")
            case live.Retrying():
                self._latest.reply = None
                self._activity.count_down(update)
            case _ if isinstance(update, _CallUpdate):
                self._apply_to_call(update)

    def _apply_to_call(self, update: _CallUpdate) -> None:
        answer = partial(self._answer, update.call_id)
        if isinstance(update, live.ApprovalRequest):
            self._approvals[update.call_id] = ApprovalCard(update, answer)
        elif isinstance(update, live.Question):
            self._approvals[update.call_id] = question_card(update, answer)
        elif isinstance(update, live.ToolStarted):  # A command may print while it waits.
            self._approvals.pop(update.call_id, None)
        if card := self._latest.cards.get(update.call_id):
            card.set_waiting(update.call_id in self._approvals)
            if isinstance(update, live.ToolOutputDelta):
                card.add_output(update.text)

    def _answer(self, call_id: str, answer: live.Answer) -> None:
        if self._approvals.pop(call_id, None):
            self._commands.answer(call_id, answer)

    def _streaming(self, activity: str) -> AssistantMessageItem:
        self._activity.say(activity)
        self._latest.reply = self._latest.reply or AssistantMessageItem(self._commands)
        return self._latest.reply

    def _settle(self, entry: Entry) -> None:
        """Drop what was live, now that an entry has taken its place."""
        self._activity.say("Working…")
        self.last_seq = entry.seq
        if isinstance(entry.event, Rewrite):
            self._judged_by = None
        if isinstance(entry.event, ToolResult):
            self._approvals.pop(entry.event.call_id, None)
        elif isinstance(entry.event, TurnEnd):
            self._approvals.clear()
            self._latest.reply = None

    def _judge(self, context: Context) -> None:
        if context is not self._judged_by:
            self._judged_by = context
            for seq, item in self._builder.markables.items():
                if (standing := standing_of(context, seq)) != item.standing:
                    item.set_standing(standing)
