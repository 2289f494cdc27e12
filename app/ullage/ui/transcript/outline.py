"""Arranges a turn's items under lines that open: neighbouring calls, and a finished turn's work."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import NamedTuple

from ullage.domain.events import Outcome
from ullage.ui.theme.tokens import XS, M
from ullage.ui.transcript.calls import CallKind, CallState
from ullage.ui.transcript.fold_header import FoldRow, Heading, Mark
from ullage.ui.transcript.messages import AssistantMessageItem, ReasoningItem, UserMessageItem
from ullage.ui.transcript.row import Markable, TranscriptItem, TranscriptRow, WidgetRow, rule
from ullage.ui.transcript.tool_card import ToolCard
from ullage.ui.transcript.turn_facts import TurnFacts
from ullage.ui.wording import capitalised, count

# A model that fails over and over would otherwise fill the screen from a closed group.
_FAILURES_IN_SIGHT = 3
_UNSUCCESSFUL = {CallState.FAILED, CallState.STOPPED}
_PHRASES = {
    CallKind.READ: ("explored", "file"),
    CallKind.SEARCH: ("searched", "time"),
    CallKind.EDIT: ("edited", "file"),
    CallKind.COMMAND: ("ran", "command"),
    CallKind.FETCH: ("fetched", "page"),
    CallKind.SUB_AGENT: ("ran", "sub-agent"),
    CallKind.QUESTION: ("asked", "question"),
    CallKind.PLAN: ("updated the plan", ""),
    CallKind.OTHER: ("made", "other call"),
}


class PlacedItem(NamedTuple):
    seq: int
    """The `seq` of the entry that brought the item. A tool card has that of its call."""
    turn: int
    item: TranscriptItem


def summary_of(cards: Sequence[ToolCard]) -> Heading:
    """Say what the calls did, such as "Explored 13 files, ran 4 commands", and how many did not."""
    subjects: dict[CallKind, set[object]] = {}
    for card in cards:
        if card.has_acted:
            subjects.setdefault(card.kind, set()).update(card.files or [card])
    phrases = [
        f"{verb} {count(len(subjects[kind]), noun)}".replace(" 1 time", " once") if noun else verb
        for kind, (verb, noun) in _PHRASES.items()
        if kind in subjects
    ]
    text = ", ".join(phrases) if subjects.keys() - {CallKind.OTHER} else count(len(cards), "call")
    states = Counter(card.state for card in cards)
    marks: list[Mark] = [
        (f"{states[state]:,} {state}", "danger" if state is CallState.FAILED else "muted")
        for state in (CallState.FAILED, CallState.REFUSED, CallState.STOPPED, CallState.NOT_RUN)
        if states[state]
    ]
    return Heading(cards[0].icon, capitalised(text), marks=tuple(marks))


class OutlineSection(Markable):
    """A line that stands for other items. The outline decides which of them show under it."""

    def __init__(self, toggled: Callable[[], None]) -> None:
        self.header = FoldRow(Heading("", ""), toggled, tuple, M)

    def rows(self) -> Sequence[TranscriptRow]:
        return [self.header]


class CallGroup(OutlineSection):
    """Neighbouring calls, with the reasoning between them."""

    def __init__(self, unfold: Callable[[], None]) -> None:
        super().__init__(self._toggled)
        self._unfold = unfold
        self.members: Sequence[PlacedItem] = ()
        self._folds: list[FoldRow] = []
        self._in_sight: set[FoldRow] = set()

    def fill(self, members: Sequence[PlacedItem], *, is_latest: bool) -> None:
        """`is_latest` keeps the last call in sight, so that nothing jumps between two steps."""
        self.members = members
        self._folds = [e.item.fold for e in members if isinstance(e.item, ToolCard | ReasoningItem)]
        cards = _cards_of(members)
        self.header.show(summary_of(cards))
        unsuccessful = [card for card in cards if card.state in _UNSUCCESSFUL]
        unfinished = [card for card in cards if not card.is_finished]
        in_sight = [*unsuccessful[-_FAILURES_IN_SIGHT:], *unfinished, *cards[-1:] * is_latest]
        self._in_sight = {card.fold for card in in_sight}
        for fold in self._folds:
            fold.gap = XS

    def shown(self) -> Sequence[PlacedItem]:
        """All the members or, while it is closed, those that matter now or that the user opened."""
        if self.header.is_open:
            return self.members
        pairs = zip(self.members, self._folds, strict=True)
        return [member for member, fold in pairs if fold.is_open or fold in self._in_sight]

    def _toggled(self) -> None:
        if not self.header.is_open:
            for fold in self._folds:
                fold.set_open(False)
        self._unfold()


class TurnOutline:
    """Decides which of one turn's items are shown, and under which lines."""

    def __init__(self, facts: TurnFacts, unfold: Callable[[], None]) -> None:
        self._facts, self._unfold = facts, unfold
        self.work = OutlineSection(unfold)
        """The line that the work folds into, once the turn has ended."""
        self._rule = WidgetRow(rule, M)
        self._arranged: tuple[int, Sequence[PlacedItem]] = (-1, ())
        self._groups: dict[TranscriptItem, CallGroup] = {}
        self._settled_items: Sequence[PlacedItem] = ()
        self._settled_parts: Sequence[PlacedItem] = ()
        """How `_settled_items` were grouped. A new step regroups only what comes after them."""
        self._cards: list[ToolCard] = []
        self._open: list[PlacedItem] = []
        self._closed: list[PlacedItem] | None = None
        """What shows while the work is folded, or None if it doesn't fold."""

    def shown(self, items: Sequence[PlacedItem]) -> Sequence[PlacedItem]:
        """Return the items to show. They are arranged afresh only if the turn has changed."""
        if self._arranged != (self._facts.revision, items):
            self._arranged = (self._facts.revision, items)
            self._arrange(items)
        if self._cards:
            self.work.context_status = self._cards[-1].context_status
        if self._closed is not None and not self.work.header.is_open:
            return self._closed
        shown = []
        for placed in self._open:
            shown.append(placed)
            if isinstance(group := placed.item, CallGroup):
                last = group.members[-1].item
                group.context_status = last.context_status if isinstance(last, Markable) else None
                shown += group.shown()
        return shown

    def folds_over(self, item: TranscriptItem) -> list[FoldRow]:
        """The closed lines that hide an item, from the outermost."""
        is_folded = self._closed is not None and _is_work(item)
        folds = [self.work.header] if is_folded else []
        group = self._groups.get(item)
        has_line = group and any(each.item is group for each in self._open)
        if group and has_line and all(each.item is not item for each in group.shown()):
            folds.append(group.header)
        return [fold for fold in folds if not fold.is_open]

    def keep_open(self, outcome: Outcome, *, is_being_read: bool) -> None:
        """As the turn ends, leave its work open if it is incomplete or the user is reading it."""
        folds = [
            *(card.fold for card in self._cards),
            *(group.header for group in self._groups.values()),
        ]
        if outcome is not Outcome.COMPLETED or is_being_read or any(fold.is_open for fold in folds):
            self.work.header.set_open(True)

    def _arrange(self, items: Sequence[PlacedItem]) -> None:
        facts = self._facts
        self._cards = _cards_of(items)
        may_fold = facts.is_long or facts.outcome is Outcome.COMPLETED
        folds = facts.unread or (may_fold and len(self._cards) > 1)
        self._open, self._closed = self._grouped(items), None
        if not folds:
            return
        work = [each.item for each in self._open if _is_work(each.item)]
        groups = [each for each in work if isinstance(each, CallGroup)]
        if groups and all(each is groups[0] or isinstance(each, ReasoningItem) for each in work):
            # The group's line would only repeat the turn's.
            self._open = list(items)
        icon = "check" if facts.outcome is Outcome.COMPLETED else "stop"
        if facts.unread:
            heading = Heading(icon, f"Took {count(facts.unread.calls, 'step')}")
        else:
            heading = replace(summary_of(self._cards), icon=icon)
        self.work.header.show(heading)
        # The line takes the `seq` of what is above it, so that a place saved there opens nothing.
        if facts.unread:
            at = int(isinstance(self._open[0].item, UserMessageItem))
        else:
            at = next(index for index, each in enumerate(self._open) if _is_work(each.item))
        above = self._open[at - 1] if at else facts.start or self._open[0]
        self._open.insert(at, PlacedItem(above.seq, facts.number, self.work))
        self._closed = [each for each in self._open if not _is_work(each.item)]
        # A rule marks where the open work ends, and the answer begins.
        end = max((i + 1 for i, each in enumerate(self._open) if _is_work(each.item)), default=0)
        if 0 < end < len(self._open):
            self._open.insert(end, self._open[end]._replace(item=self._rule))

    def _grouped(self, items: Sequence[PlacedItem]) -> list[PlacedItem]:
        if items[: len(self._settled_items)] != self._settled_items:
            self._settled_items, self._settled_parts = (), ()
        done, parts = len(self._settled_items), list(self._settled_parts)
        for above, below in pairwise(items[max(0, done - 1) :]):
            if isinstance(above.item, ToolCard) and isinstance(below.item, ToolCard):
                below.item.fold.gap = XS
        settled, is_settled = (done, len(parts)), True
        for joins, neighbours in groupby(items[done:], lambda each: _joins_groups(each.item)):
            members = list(neighbours)
            cards, done = _cards_of(members), done + len(members)
            if joins and len(cards) > 1:
                group = self._group_of(members)
                group.fill(members, is_latest=done == len(items) and not self._facts.end)
                parts.append(members[0]._replace(item=group))
            else:
                parts += members
            is_settled &= done < len(items) and all(card.is_finished for card in cards)
            settled = (done, len(parts)) if is_settled else settled
        self._settled_items, self._settled_parts = items[: settled[0]], parts[: settled[1]]
        return parts

    def _group_of(self, members: Sequence[PlacedItem]) -> CallGroup:
        """A group stays the same object as it grows at either end, and so stays open."""
        known = filter(None, (self._groups.get(each.item) for each in members))
        group = next(known, None) or CallGroup(self._unfold)
        self._groups |= {each.item: group for each in members}
        return group


def _cards_of(items: Sequence[PlacedItem]) -> list[ToolCard]:
    return [each.item for each in items if isinstance(each.item, ToolCard)]


def _joins_groups(item: TranscriptItem) -> bool:
    """A sub-agent's report and the user's answer to a question each deserve their own line."""
    if isinstance(item, ToolCard):
        return item.kind not in (CallKind.SUB_AGENT, CallKind.QUESTION)
    return isinstance(item, ReasoningItem)


def _is_work(item: TranscriptItem) -> bool:
    if isinstance(item, AssistantMessageItem):
        return item.has_calls
    return isinstance(item, ToolCard | ReasoningItem | CallGroup)
