"""Shares the cost of each request among the things that it held, and sums each over its resends."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from ullage.context.cache_watch import ModelTerms
from ullage.context.calibration import Calibration
from ullage.context.token_features import (
    TokenFeatures,
    measure_call,
    measure_message,
    measure_words,
)
from ullage.domain.calls import DescribeCall
from ullage.domain.events import Entry, Forked, Usage
from ullage.domain.messages import AssistantMessage, Note, ToolCall, ToolResult, UserMessage
from ullage.domain.rewrites import (
    Compaction,
    CompactionUndone,
    Fold,
    Instructions,
    Mark,
    Rewound,
)
from ullage.domain.text import shorten
from ullage.domain.tokens import TokenCounts
from ullage.usage.bill import BillLine, BillSection
from ullage.usage.charges import Charge, charge_like, charge_of

_LABEL_CHARS = 80
_RULES_HEADING = re.compile(r"^## From (\S+)$", re.MULTILINE)
_HISTORY = "Messages and folded lines"
_OTHER_REQUESTS = {
    "summary": "Writing summaries and commit messages",
    "failed": "Requests that failed or were stopped",
    "delegated": "Sub-agents",
}


@dataclass(slots=True)
class _LineTotal:
    """The running total of one line of the bill."""

    section: BillSection
    label: str
    dollars: float = 0.0
    tokens: float = 0.0
    sends: int = 0
    last_request: int = 0

    def add(self, request_seq: int, charge: Charge, times: float = 1) -> None:
        self.dollars += charge.dollars * times
        self.tokens += charge.tokens * times
        self.sends += self.last_request != request_seq
        self.last_request = request_seq


@dataclass(slots=True)
class _Piece:
    """A stretch of the prompt."""

    seq: int
    place: int
    """Pieces are sent in this order. The instructions are at 0."""
    tokens: int
    account: _LineTotal
    is_prose: bool = False
    removed_by: int | None = None


class Itemiser:
    """Builds a bill from every entry in order, with those that were rewound."""

    def __init__(
        self,
        terms_of: Callable[[str], ModelTerms],
        calibration: Calibration,
        describe_call: DescribeCall,
    ) -> None:
        self.folds: list[tuple[int, Fold]] = []
        self._terms_of, self._calibration = terms_of, calibration
        self._describe_call = describe_call
        self._accounts: dict[object, _LineTotal] = {}
        self._pieces: list[_Piece] = []
        self._sent: list[_Piece] = []
        self._marks: list[tuple[int, Mark]] = []
        self._left_out: set[int] = set()
        self._calls: dict[str, ToolCall] = {}

    def sections(self) -> dict[BillSection, list[BillLine]]:
        sections: dict[BillSection, list[BillLine]] = {section: [] for section in BillSection}
        for each in sorted(self._accounts.values(), key=lambda a: (-a.dollars, -a.tokens)):
            if each.dollars or each.tokens:
                line = BillLine(each.label, each.sends, Charge(each.dollars, each.tokens))
                sections[each.section].append(line)
        return {section: lines for section, lines in sections.items() if lines}

    def apply(self, entry: Entry) -> None:
        seq = entry.seq
        match entry.event:
            case Usage(purpose="reply") as usage:
                self._share_out(seq, usage)
            case Usage() as usage:
                self._account(_OTHER_REQUESTS[usage.purpose]).add(seq, charge_of(usage))
            case UserMessage() | Note() | AssistantMessage() as message:
                self._add_message(seq, message)
            case ToolResult() as result:
                self._add_result(seq, result)
            case Forked():  # What came before was the parent's spend.
                self.folds.clear()
                for account in self._accounts.values():
                    account.dollars = account.tokens = account.sends = 0
            case _:
                self._rewrite(entry)

    def _rewrite(self, entry: Entry) -> None:
        seq = entry.seq
        match entry.event:
            case Instructions() as instructions:
                self._remove(seq, lambda piece: piece.place == 0)
                self._add(_Piece(seq, 0, *part) for part in self._fixed_parts(instructions))
            case Fold() as fold:
                self.folds.append((entry.turn, fold))
                folded, last = {*fold.results, *fold.spoken}, max(fold.results, default=0)
                self._remove(seq, lambda p: p.seq in folded or (p.is_prose and p.seq < last))
            case Compaction(span=span) as compaction:
                kept = {message.seq for message in compaction.kept}
                self._remove(seq, lambda p: span.holds(p.place) and p.seq not in kept)
                tokens = self._calibration.text_tokens(compaction.summary + compaction.facts)
                self._add([_Piece(seq, span.after_seq + 1, tokens, self._account("Summaries"))])
            case CompactionUndone(target_seq=target):
                self._take_back(lambda at: at == target)
            case Rewound(to_seq=to_seq):
                self._take_back(lambda at: at > to_seq)
            case Mark() as mark:
                self._marks.append((seq, mark))
                self._apply_marks()

    def _share_out(self, seq: int, usage: Usage) -> None:
        """Charge each piece for its tokens. The cached ones are the first of the prompt."""
        counts = usage.counts
        price = self._terms_of(usage.model).price_at(counts.input)
        uncached = TokenCounts(fresh_input=counts.fresh_input, cache_write=counts.cache_write)
        of_uncached = charge_like(usage, uncached, price)
        of_cached = charge_like(usage, TokenCounts(cache_read=counts.cache_read), price)
        of_output = charge_like(usage, TokenCounts(output=counts.output), price)
        self._account("The model's output").add(seq, of_output)
        cached_left = float(counts.cache_read)
        for account, tokens in self._layout(counts.input):
            cached = min(tokens, cached_left)
            cached_left -= cached
            if cached:
                account.add(seq, of_cached, cached / counts.cache_read)
            if tokens > cached and uncached.input:
                account.add(seq, of_uncached, (tokens - cached) / uncached.input)

    def _layout(self, input_tokens: int) -> list[tuple[_LineTotal, float]]:
        """Lay the pieces out to fill the reported size. What they leave is old, folded history."""
        pieces = [piece for piece in self._sent if piece.seq not in self._left_out]
        known_tokens = sum(piece.tokens for piece in pieces)
        scale = min(1.0, input_tokens / max(1, known_tokens))
        layout = [(piece.account, piece.tokens * scale) for piece in pieces]
        rest = (self._account(_HISTORY), float(max(0, input_tokens - known_tokens)))
        layout.insert(sum(piece.place == 0 for piece in pieces), rest)
        return layout

    def _fixed_parts(self, instructions: Instructions) -> Iterator[tuple[int, _LineTotal]]:
        for tool in instructions.tools:
            size = len(json.dumps(vars(tool), separators=(",", ":")))
            tokens = self._calibration.tokens(TokenFeatures(schema_bytes=size))
            if tool.name.startswith("mcp__"):
                name = tool.name.removeprefix("mcp__").replace("__", ": ", 1)
                yield tokens, self._account(name, BillSection.MCP)
            else:
                yield tokens, self._account("Built-in tools' schemas")
        text_tokens = self._calibration.text_tokens
        yield text_tokens(instructions.system), self._account("System prompt")
        yield from self._rule_files(instructions.rules)
        yield text_tokens(instructions.skills), self._account("List of skills", BillSection.RULES)
        yield text_tokens(instructions.memory), self._account("Memory", BillSection.RULES)

    def _rule_files(self, rules: str) -> Iterator[tuple[int, _LineTotal]]:
        """Split the rules by file. They have no headings if the project has just one."""
        parts = ["The project's rule file", *_RULES_HEADING.split(rules)]
        for name, text in zip(parts[::2], parts[1::2], strict=True):
            if text.strip():
                yield self._calibration.text_tokens(text), self._account(name, BillSection.RULES)

    def _add_message(self, seq: int, message: UserMessage | Note | AssistantMessage) -> None:
        account = self._account(_HISTORY)
        match message:
            case Note(rules=str(rules)):
                # New instructions replace such a note, as they do the other pieces at place 0.
                self._add(_Piece(seq, 0, *part) for part in self._rule_files(rules))
                return
            case Note(topic=str(topic)) if ":" in topic:
                account = self._account(topic.replace(":", ": ", 1), BillSection.RULES)
            case UserMessage(attachments=attachments) if attachments:
                names = ", ".join(attachment.name for attachment in attachments)
                account = self._account(f"attached {names}", BillSection.RESULTS, seq)
            case AssistantMessage():
                self._calls = {call.id: call for call in message.tool_calls}
        tokens = self._calibration.tokens(measure_words(message))
        self._add([_Piece(seq, seq, tokens, account, isinstance(message, AssistantMessage))])

    def _add_result(self, seq: int, result: ToolResult) -> None:
        if call := self._calls.get(result.call_id):
            label = f"{result.name} {self._describe_call(call).subject}"
            tokens = self._calibration.tokens(measure_call(call).plus(measure_message(result)))
            self._add([_Piece(seq, seq, tokens, self._account(label, BillSection.RESULTS, seq))])

    def _account(
        self, label: str, section: BillSection = BillSection.REST, seq: int = 0
    ) -> _LineTotal:
        """Find or open a line of the bill. With a `seq`, it is that entry's alone."""
        if (key := seq or (section, label)) not in self._accounts:
            self._accounts[key] = _LineTotal(section, shorten(label, _LABEL_CHARS))
        return self._accounts[key]

    def _add(self, pieces: Iterable[_Piece]) -> None:
        for piece in pieces:
            self._pieces.append(piece)
            self._sent.append(piece)
            if piece.place != piece.seq:
                self._sent.sort(key=lambda each: each.place)

    def _remove(self, seq: int, goes: Callable[[_Piece], bool]) -> None:
        for piece in filter(goes, self._sent):
            piece.removed_by = seq
        self._sent = [piece for piece in self._sent if piece.removed_by is None]

    def _take_back(self, is_undone: Callable[[int], bool]) -> None:
        """Go on as if the entries with these numbers had never been. What they cost stays."""
        self._pieces = [piece for piece in self._pieces if not is_undone(piece.seq)]
        for piece in self._pieces:
            if piece.removed_by and is_undone(piece.removed_by):
                piece.removed_by = None
        standing = (piece for piece in self._pieces if piece.removed_by is None)
        self._sent = sorted(standing, key=lambda piece: piece.place)
        self._marks = [(seq, mark) for seq, mark in self._marks if not is_undone(seq)]
        self._apply_marks()

    def _apply_marks(self) -> None:
        latest = {mark.target_seq: mark.mark for _, mark in self._marks}
        self._left_out = {seq for seq, mark in latest.items() if mark == "left_out"}
