"""Turns stored entries into the items that show them. An entry with no case here has no row."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from ullage.domain.events import (
    Checked,
    Delegated,
    Dismissed,
    Entry,
    Failure,
    Imported,
    Notice,
    Paused,
    Reverted,
    TurnEnd,
    TurnStart,
    Undone,
)
from ullage.domain.messages import AssistantMessage, Note, ToolResult, UserMessage
from ullage.domain.rewrites import Compaction, CompactionUndone, Rewound
from ullage.ui.remedies import for_the_window
from ullage.ui.theme.tokens import M
from ullage.ui.transcript.commands import TranscriptActions
from ullage.ui.transcript.messages import AssistantMessageItem, UserMessageItem
from ullage.ui.transcript.notices import (
    CheckItem,
    CommandReply,
    CompactionDivider,
    ErrorCard,
    NoticeItem,
    PauseCard,
    rewind_divider,
    warning,
)
from ullage.ui.transcript.outline import PlacedItem
from ullage.ui.transcript.row import Markable, TranscriptItem, WidgetRow
from ullage.ui.transcript.tool_card import ToolCard
from ullage.ui.transcript.turn_facts import TurnFacts
from ullage.ui.transcript.turn_status import TurnFooter
from ullage.ui.wording import count


@dataclass
class TimelinePage:
    """Entries that were read in order: the latest ones, or one older page."""

    items: list[PlacedItem] = field(default_factory=list)
    cards: dict[str, ToolCard] = field(default_factory=dict)
    """The cards of the latest message's tool calls, by call id."""
    orphans: list[Entry] = field(default_factory=list)
    """Results whose calls lie on an older page."""
    reply: AssistantMessageItem | None = None
    """The reply that is still streaming, if there is one."""
    error: ErrorCard | PauseCard | None = None
    """Why the latest turn failed or paused, if it did."""
    last_notice: str = ""
    unstored: list[CommandReply] = field(default_factory=list)
    """The items that show no entry."""

    def replace_unstored(self, stored: CommandReply) -> CommandReply:
        """Drop the copy of a command's output that was shown until its entry was stored."""
        if copy := next((each for each in self.unstored if each.text == stored.text), None):
            self.unstored.remove(copy)
            self.items[:] = (each for each in self.items if each.item is not copy)
        return stored

    def ends_with(self, *kinds: type) -> bool:
        return tuple(type(each.item) for each in self.items[-len(kinds) :]) == kinds


class TimelineBuilder:
    def __init__(self, commands: TranscriptActions) -> None:
        self._commands = commands
        self.dividers: dict[int, CompactionDivider] = {}
        self.markables: dict[int, Markable] = {}
        self._turns: dict[int, TurnFacts] = {}
        self.undone_compactions: set[int] = set()
        """The `seq` of each compaction that was undone."""

    def facts(self, turn: int) -> TurnFacts:
        if turn not in self._turns:
            self._turns[turn] = TurnFacts(turn)
        return self._turns[turn]

    def add(self, entry: Entry, page: TimelinePage) -> None:
        self.learn(entry)
        if isinstance(event := entry.event, ToolResult | Delegated):
            self._add_to_card(event, entry, page)
        elif isinstance(event, TurnStart | Dismissed) and page.error:
            page.error.can_retry, page.error = False, None
        else:
            items = self._items(entry, page)
            page.items += [PlacedItem(entry.seq, entry.turn, item) for item in items]

    def learn(self, entry: Entry) -> None:
        event = entry.event
        if isinstance(event, CompactionUndone):
            self.undone_compactions.add(event.target_seq)
        self.facts(event.target_turn if isinstance(event, Undone) else entry.turn).learn(entry)

    def _items(self, entry: Entry, page: TimelinePage) -> Sequence[TranscriptItem]:
        commands, seq = self._commands, entry.seq
        match event := entry.event:
            case UserMessage():
                request = UserMessageItem(event, commands.request_controls(seq))
                self._make_markable(request, seq)
                return [request]
            case AssistantMessage():
                return self._reply(event, seq, page)
            case Note(command=str(command)):
                return [page.replace_unstored(CommandReply(f"$ {command}", event.command_output))]
            case Notice(kind=kind, message=message):
                page.last_notice = message
                # A banner above the composer says what a trust notice does, with a button.
                return [] if kind == "trust" else [warning(for_the_window(kind, message))]
            case Failure() | Paused():
                return self._error_items(event, page)
            case TurnEnd():
                is_empty = page.error and page.ends_with(TurnFooter)
                footer = TurnFooter(event, seq, self.facts(entry.turn), commands)
                return [] if is_empty else [footer]
            case Undone() | Reverted() | Imported() | Checked():
                return [CheckItem(event) if isinstance(event, Checked) else _quiet_notice(event)]
            case Rewound():
                open_earlier = partial(commands.rewinding.open_earlier, seq)
                return [WidgetRow(partial(rewind_divider, open_earlier), M)]
            case Compaction():
                divider = CompactionDivider(event, commands, commands.undo_compaction)
                self.dividers[seq] = divider
                return [divider]
        return []

    def _reply(
        self, message: AssistantMessage, seq: int, page: TimelinePage
    ) -> Sequence[TranscriptItem]:
        reply, page.reply = page.reply or AssistantMessageItem(self._commands), None
        reply.finish(message, self._commands.fork_control(seq))
        self._make_markable(reply, seq)
        page.cards = {call.id: ToolCard(call, self._commands) for call in message.tool_calls}
        said = filter(None, [reply.reasoning, reply if message.text.strip() else None])
        return [*said, *page.cards.values()]

    def _error_items(self, event: Failure | Paused, page: TimelinePage) -> Sequence[TranscriptItem]:
        """A pause takes the place of a notice or a failure just before it, which says the same.

        After a Resume that got nowhere, it takes the place of the last pause too.
        """
        if isinstance(event, Failure):
            page.error = ErrorCard(event, self._commands)
            return [page.error]
        items = page.items
        last = items[-1].item if items else None
        says_the_same = isinstance(last, NoticeItem) and page.last_notice == event.message
        if isinstance(last, ErrorCard) or says_the_same:
            items.pop()
        is_repeat = page.ends_with(PauseCard, TurnFooter)
        detail = last.detail if isinstance(last, ErrorCard) else ""
        page.error = card = PauseCard(event, detail, self._commands, is_repeat=is_repeat)
        if is_repeat:
            items[-2] = items[-2]._replace(item=card)
        return [] if is_repeat else [card]

    def _add_to_card(self, event: ToolResult | Delegated, entry: Entry, page: TimelinePage) -> None:
        if (card := page.cards.get(event.call_id)) is None:
            page.orphans.append(entry)
        elif isinstance(event, Delegated):
            card.offer_conversation(partial(self._commands.open_conversation, event.conversation))
        else:
            card.finish(event)
            self._make_markable(card, entry.seq)

    def _make_markable(self, item: Markable, seq: int) -> None:
        item.seq, self.markables[seq] = seq, item


def _quiet_notice(event: Undone | Reverted | Imported) -> NoticeItem:
    match event:
        case Undone():
            return _undone(event)
        case Reverted(what=what, is_back=is_back):
            verb, icon = ("Brought back", "redo") if is_back else ("Reverted", "undo")
            return NoticeItem(f"{verb} the changes to {what}.", icon, "muted")
        case Imported(source=source):
            return NoticeItem(f"Imported from {source}.", "download", "muted")


def _undone(event: Undone) -> NoticeItem:
    verb, icon = ("Redid", "redo") if event.redo else ("Undid", "undo")
    return NoticeItem(f"{verb} the changes to {count(len(event.paths), 'file')}.", icon, "muted")
