"""One conversation's items: those of its stored entries, and then those of the step in progress."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import groupby
from operator import attrgetter

from ullage.context.state import Context
from ullage.domain import live
from ullage.domain.events import Entry, TurnEnd
from ullage.domain.messages import ToolResult
from ullage.domain.rewrites import Rewrite
from ullage.ui.transcript.approval import ApprovalCard, question_card
from ullage.ui.transcript.builder import TimelineBuilder, TimelinePage
from ullage.ui.transcript.commands import TranscriptActions
from ullage.ui.transcript.fold_header import FoldRow
from ullage.ui.transcript.messages import AssistantMessageItem
from ullage.ui.transcript.notices import CommandReply
from ullage.ui.transcript.outline import PlacedItem, TurnOutline
from ullage.ui.transcript.row import TranscriptItem, TranscriptRow, context_status_of
from ullage.ui.transcript.tool_card import ToolCard
from ullage.ui.transcript.turn_facts import TurnFacts, UnreadSteps
from ullage.ui.transcript.turn_status import ActivityRow

_CallUpdate = live.ToolStarted | live.ToolOutputDelta | live.ApprovalRequest | live.Question
_SEQ, _TURN = attrgetter("seq"), attrgetter("turn")


class Timeline:
    def __init__(self, commands: TranscriptActions) -> None:
        self._commands = commands
        self._builder = TimelineBuilder(commands)
        self._latest = TimelinePage()
        self._approvals: dict[str, TranscriptItem] = {}
        self._activity = ActivityRow(commands.conversation.stop)
        self._row_items: list[PlacedItem] = []
        """The item that each row belongs to, as of the last call of `rows`."""
        self.last_seq = self._last_turn = 0
        self.facts = self._builder.facts
        self._outlines: dict[int, TurnOutline] = {}
        self._unread_turns: list[TurnFacts] = []
        self._statuses_from: Context | None = None
        """The context that the items' statuses were taken from, or None if they are out of date."""

    def rows(self, *, is_busy: bool, is_last: bool) -> list[TranscriptRow]:
        """Return all the rows. `is_last` says that no page comes after the loaded ones."""
        context = self._commands.conversation.context.current
        self._update_statuses(context)
        if self._latest.error:
            self._latest.error.can_retry = is_last and not is_busy
        for seq, divider in self._builder.dividers.items():
            if seq in self._builder.undone_compactions:
                divider.show_undone()
            divider.can_undo = not is_busy and divider.compaction == context.compaction
        # Only one prompt is shown at a time, so that a shortcut can mean only one thing.
        approval = next(iter(self._approvals.values()), None)
        waiting = approval or (self._activity if is_busy and is_last else None)
        self._activity.turn = self.facts(self._last_turn)
        reply = self._latest.reply
        live_items = filter(None, (reply and reply.reasoning, reply, waiting))
        tail = [PlacedItem(self.last_seq + 1, self._last_turn, each) for each in live_items]
        rows: list[TranscriptRow] = []
        self._row_items = []
        for placed in [*self._shown(), *tail]:
            rows += placed.item.rows()
            self._row_items += [placed] * (len(rows) - len(self._row_items))
        return rows

    def unfolded_rows(self) -> list[TranscriptRow]:
        """The rows of every item, as if no turn were folded and no calls were grouped."""
        reply = filter(None, [self._latest.reply])
        items = [*(each.item for each in self._latest.items), *reply]
        return [row for item in items for row in item.rows()]

    def outline(self, turn: int) -> TurnOutline:
        if turn not in self._outlines:
            self._outlines[turn] = TurnOutline(self.facts(turn), self._commands.unfold)
        return self._outlines[turn]

    def pass_over(self, turn: TurnFacts, steps: UnreadSteps) -> None:
        turn.unread = steps
        turn.revision += 1
        self._unread_turns.append(turn)

    @property
    def unread_steps(self) -> list[UnreadSteps]:
        return [turn.unread for turn in self._unread_turns if turn.unread]

    def opened_but_unread(self) -> TurnFacts | None:
        """A turn whose work the user has opened, though its steps were passed over."""
        turns = self._unread_turns
        return next((t for t in turns if self.outline(t.number).work.header.is_open), None)

    def expose(self, seq: int) -> None:
        """Open what hides an entry, unless some of it shows already."""
        card, items = self._builder.markables.get(seq), self._latest.items
        if isinstance(card, ToolCard):  # The entry is a result, which its call's card shows.
            items = [each for each in items if each.item is card]
        else:
            items = [each for each in items if each.seq == seq]
        for placed in items[:1]:
            for fold in self.outline(placed.turn).folds_over(placed.item):
                if all(each.seq != seq for each in self._shown()):
                    fold.set_open(True)

    def item_at(self, index: int) -> TranscriptItem | None:
        return self._row_items[index].item if index < len(self._row_items) else None

    def place_of(self, index: int) -> tuple[int, int]:
        """The `seq` of the entry that a row shows, and which of that entry's rows it is."""
        if not 0 <= index < len(self._row_items):
            return self.last_seq, 0
        seq = self._row_items[index].seq
        return seq, index - bisect_left(self._row_items, seq, key=_SEQ)

    def index_of(self, seq: int, row: int) -> int:
        """Invert `place_of`. An entry with no rows leads to its tool card, or else to the next."""
        if isinstance(card := self._builder.markables.get(seq), ToolCard):
            return next(index for index, each in enumerate(self._row_items) if each.item is card)
        first = bisect_left(self._row_items, seq, key=_SEQ)
        return max(first, min(first + row, bisect_right(self._row_items, seq, key=_SEQ) - 1))

    def rows_within(self, seq: int) -> list[tuple[TranscriptRow, list[FoldRow]]]:
        """All the rows of an entry, each with the closed folds that hide it."""
        found: list[tuple[TranscriptRow, list[FoldRow]]] = []
        for placed in (each for each in self._latest.items if each.seq == seq):
            folds = self.outline(placed.turn).folds_over(placed.item)
            for row in placed.item.rows():
                found.append((row, folds))
                if isinstance(row, FoldRow) and not row.is_open:
                    found += [(hidden, [*folds, row]) for hidden in row.body()]
        return found

    def learn(self, entries: Iterable[Entry]) -> None:
        """Take in what these entries say of other entries, without showing them."""
        for entry in entries:
            self._builder.learn(entry)

    def add_unstored(self, item: CommandReply) -> None:
        """Add a command's reply that is not in the log, or not yet."""
        self._latest.unstored.append(item)
        self._latest.items.append(PlacedItem(self.last_seq, self._last_turn, item))

    def prepend(self, entries: Sequence[Entry]) -> None:
        """Add the page of entries that comes before all the others."""
        older = TimelinePage()
        orphans = [e for e in self._latest.orphans if entries and e.turn == entries[-1].turn]
        for entry in [*entries, *orphans]:
            self._builder.add(entry, older)
        self._latest.items[:0] = older.items
        self._statuses_from = None
        self._latest.orphans = older.orphans

    def append(self, updates: Iterable[live.Update]) -> None:
        """Add the page that comes after all the others."""
        for update in updates:
            self.apply(update)
        self._statuses_from = None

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
                self._activity.set_text(f"Preparing a call to {name[:40]}…")
            case live.Summarising():
                self._activity.set_text("Summarising the conversation to make room…")
            case live.Checking(command):
                self._activity.set_text(f"Running the check: {command[:60]}…")
            case live.Queued():
                self._activity.set_text(
                    "Waiting for another request, which has reserved the budget…"
                )
            case live.Retrying():
                self._latest.reply = None
                self._activity.count_down(update)
            case _ if isinstance(update, _CallUpdate):
                self._apply_to_call(update)

    def _shown(self) -> list[PlacedItem]:
        shown: list[PlacedItem] = []
        seen = set[int]()
        for turn, neighbours in groupby(self._latest.items, _TURN):
            items = list(neighbours)
            # The end of a turn that a rewind cut short comes after the rewind's own entries.
            shown += items if turn in seen else self.outline(turn).shown(items)
            seen.add(turn)
        return shown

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
        self._activity.set_text(activity)
        self._latest.reply = self._latest.reply or AssistantMessageItem(self._commands)
        return self._latest.reply

    def _settle(self, entry: Entry) -> None:
        """Drop what was live, now that an entry has taken its place."""
        self._activity.set_text("Working…")
        self.last_seq, self._last_turn = entry.seq, entry.turn
        if isinstance(entry.event, Rewrite):
            self._statuses_from = None
        if isinstance(entry.event, ToolResult):
            self._approvals.pop(entry.event.call_id, None)
        elif isinstance(entry.event, TurnEnd):
            self._approvals.clear()
            self._latest.reply = None

    def _update_statuses(self, context: Context) -> None:
        if context is not self._statuses_from:
            self._statuses_from = context
            for seq, item in self._builder.markables.items():
                if (context_status := context_status_of(context, seq)) != item.context_status:
                    item.set_context_status(context_status)
