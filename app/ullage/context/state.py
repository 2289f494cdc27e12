"""What the model is sent, as a function of the event log that is updated one event at a time."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter

from ullage.context import wording
from ullage.context.blocks import (
    CallAndResult,
    ContextBlock,
    RenderedBlock,
    rendered_blocks,
)
from ullage.context.call_summaries import summarise_call
from ullage.context.persistent_notes import PersistentNotes
from ullage.context.token_features import TokenFeatures, measure_preamble, total
from ullage.domain.calls import DescribeCall
from ullage.domain.events import Entry, Event, Forked, Notice, TurnStart, Usage
from ullage.domain.messages import AssistantMessage, Message, Note, Prompt, ToolResult, UserMessage
from ullage.domain.rewrites import (
    Compaction,
    CompactionUndone,
    Digest,
    Fold,
    ImagesDropped,
    Instructions,
    Mark,
)
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.seen_files import SeenFile

# GPT looks no further back than this many cache entries.
_CACHE_ENTRIES_KEPT = 80

# A notice of one of these kinds records a refusal. The first follows the reply that was refused.
REPLY_REFUSED, REQUEST_REFUSED = "reply_refused", "request_refused"


class SeenFiles:
    """The files that the model has seen. A read counts from its next reply, which first saw it."""

    def __init__(self) -> None:
        self._by_path: dict[str, SeenFile] = {}
        self._unsent: list[SeenFile] = []

    def of(self, paths: Iterable[str]) -> tuple[SeenFile, ...]:
        return tuple(self._by_path[path] for path in paths if path in self._by_path)

    def add(self, result: ToolResult) -> None:
        if result.name == "read_file":
            self._unsent += result.seen
            return
        written = {seen.path: seen for seen in result.seen}
        self._by_path |= written
        self._unsent = [seen for seen in self._unsent if seen.path not in written]

    def begin_reply(self) -> None:
        _add_pages(self._by_path, self._unsent)
        self._unsent.clear()

    def snapshot(self) -> tuple[SeenFile, ...]:
        """Return the record for a compaction to store, since its span is not read again."""
        by_path = dict(self._by_path)
        _add_pages(by_path, self._unsent)
        return tuple(by_path.values())

    def restore(self, snapshot: Iterable[SeenFile]) -> None:
        """Merge a compaction's snapshot under what is known already, which is newer."""
        later, self._by_path = self._by_path, {seen.path: seen for seen in snapshot}
        _add_pages(self._by_path, later.values())


def _add_pages(by_path: dict[str, SeenFile], pages: Iterable[SeenFile]) -> None:
    for page in pages:
        by_path[page.path] = page.after(by_path.get(page.path))


@record
class LastReport:
    """The last reply whose size the server reported."""

    usage: Usage
    prompt: TokenFeatures
    reply_seq: int


@record
class Refusal:
    """A turn that a model or a content filter ended by refusing."""

    turn: int
    model: str
    reply_seq: int
    """Any reply of that turn from here on is the refused one."""


class Context:
    """The prompt that results from applying every entry in order.

    After a compaction is undone, build a new context without it: what it replaced is not held.
    """

    def __init__(self, describe_call: DescribeCall) -> None:
        self.describe_call = describe_call
        self.instructions = Instructions(system="")
        self.blocks: list[ContextBlock] = []
        self.rendered_blocks: list[RenderedBlock] = []
        self.preamble = TokenFeatures()
        self.measure = TokenFeatures()
        self.persistent = PersistentNotes()
        self.pinned: set[int] = set()
        self.left_out: set[int] = set()
        self.seen = SeenFiles()
        self.compaction: Compaction | None = None
        self.digest: Digest | None = None
        self.cache_entries: list[tuple[int, TokenFeatures]] = []
        """Where the provider's cache has an entry for this prompt: a `seq`, and the size so far."""
        self.compacted_to_tokens: int | None = None
        """This is the size of the first request after a compaction, until the user intervenes."""
        self.rules = ""
        """These are the latest rules, which may have come as a note after the instructions."""
        self.inherited_seq = 0
        """The end of what a fork still shares with its parent."""
        self.anchor: LastReport | None = None
        self.changed_seq = 0
        """The last entry that changed the prompt."""
        self.step = 0
        self.folded_tokens = 0
        """An estimate of what the folds since the last compaction keep out of each prompt."""
        self.has_withheld_text = False
        """Something has been cut, folded or summarised, so the model may need a way to get it."""
        self.has_speech = False
        self.last_usage: Usage | None = None
        self.earlier_refusal: Refusal | None = None
        """The refusal that ended the turn before the latest one."""
        self._refusal: Refusal | None = None
        self._turn_model = ""
        self._last_usage_at_s = 0.0
        self._just_compacted = self._just_rewritten = False
        self._digest_seq = 0
        self._system = ""
        self._messages: list[Message] = []

    @property
    def summary_text(self) -> str:
        block = self.compaction and self.block_at(self.compaction.span.after_seq + 1)
        return block.message.text if block else ""

    @property
    def request_seqs(self) -> list[int]:
        """The user's latest request, and what they have said since to steer it."""
        requests = (
            block for block in reversed(self.blocks) if isinstance(block.message, UserMessage)
        )
        return next(([b.seq for b in run] for _, run in groupby(requests, attrgetter("turn"))), [])

    @property
    def unfoldable(self) -> set[int]:
        return self.pinned.union(self.left_out, (n.seq for n in self.persistent.notes.values()))

    def prompt(self) -> Prompt:
        points = tuple(
            sum(len(each.messages) for each in self.rendered_blocks[:count])
            for count in self._cache_points()
        )
        return Prompt(self._system, self.instructions.tools, tuple(self._messages), points)

    def prompt_without_images(self) -> Prompt:
        """Return the prompt as it would be after `ImagesDropped`, to try whether that helps."""
        blocks = [block.after_rewrite() for block in self.blocks]
        for block in blocks:
            block.drop_images()
        messages = [m for each in rendered_blocks(blocks, self.left_out) for m in each.messages]
        return Prompt(self._system, self.instructions.tools, messages)

    def can_thin(self, block: ContextBlock) -> bool:
        """Whether it is a reply of the model's that holds no whole call and is not pinned."""
        is_reply = isinstance(block.message, AssistantMessage)
        return is_reply and not block.whole and block.seq not in self.pinned

    def block_at(self, seq: int) -> ContextBlock | None:
        """The block that holds this message or result, if it is still in the context."""
        index = self._index_of(seq)
        block = self.blocks[index] if index >= 0 else None
        seqs = (block.seq, *(call.seq for call in block.call_summaries)) if block else ()
        return block if seq in seqs else None

    def cache_expires_at_s(self, model: str, lifetime_s: float) -> float:
        """Until when the provider is likely to hold the last prompt; 0 if it was another's."""
        same = self.last_usage is not None and self.last_usage.model == model
        return self._last_usage_at_s + lifetime_s if same else 0

    def apply(self, entry: Entry) -> None:
        self.persistent.apply(entry)
        match entry.event:
            case UserMessage() | Note() | AssistantMessage() as message:
                self._add_message(entry, message)
            case ToolResult() as result:
                self._add_result(entry.seq, result)
            case Fold() as fold:
                self._fold(entry.seq, fold)
            case Compaction() as compaction:
                self._compact(compaction)
            case Mark() as mark:
                self._mark(mark)
            case Instructions() | ImagesDropped() | CompactionUndone() as event:
                self._start_over(event)
            case _:
                self._track(entry)
                return
        self.changed_seq = entry.seq
        self.has_withheld_text = self.has_withheld_text or _withholds_text(entry.event)
        if isinstance(entry.event, UserMessage | Mark | Compaction | Instructions):
            self.compacted_to_tokens = None

    def _track(self, entry: Entry) -> None:
        """Keep track of an event that leaves the prompt as it is."""
        match entry.event:
            case Usage(purpose="reply") as usage:  # It is stored just before its reply.
                self.last_usage, self._last_usage_at_s = usage, entry.at_s
                self._note_cache_entries()
                if self._just_compacted:
                    self.compacted_to_tokens, self._just_compacted = usage.counts.input, False
                if usage.reported:
                    self.anchor = LastReport(usage, self.measure, entry.seq + 1)
            case TurnStart(model=model):
                self.earlier_refusal, self._refusal, self._turn_model = self._refusal, None, model
            case Notice(kind=kind) if kind in (REPLY_REFUSED, REQUEST_REFUSED):
                seq = self.blocks[-1].seq if kind == REPLY_REFUSED and self.blocks else entry.seq
                self._refusal = Refusal(entry.turn, self._turn_model, seq)
            case Forked():
                self.inherited_seq = entry.seq

    def _cache_points(self) -> list[int]:
        """Count the rendered blocks up to each place that the cache should hold an entry for.

        Claude and GPT keep one only where a request asked. A later fold will begin at the oldest
        call that can be folded, or after the newest note. The request after a rewrite also names
        the last entry that is still valid, which may be too far back to be found otherwise.
        """
        folded = [block for block in self.blocks if block.folded_by]
        newest = max(reversed(folded), key=attrgetter("folded_by"), default=None)
        seqs = [seq for seq, _ in self.cache_entries[-1:] if self._just_rewritten]
        if newest:
            unfoldable = self.unfoldable
            before_calls = (
                block.seq - 1
                for block in self.blocks
                if block.whole
                for call in block.call_summaries
                if call.seq in block.whole and not (call.seq in unfoldable or call.is_irreplaceable)
            )
            seqs += [next(before_calls, 0), newest.last_seq]
        counts = {bisect_right(self.rendered_blocks, s, key=attrgetter("last_seq")) for s in seqs}
        return sorted(counts - {0, len(self.rendered_blocks)})

    def _note_cache_entries(self) -> None:
        """Record the entries that the request which has just been answered left in the cache."""
        entries = dict(self.cache_entries)
        for count in self._cache_points():
            if (seq := self.rendered_blocks[count - 1].last_seq) not in entries:
                sizes = (each.measure for each in self.rendered_blocks[:count])
                entries[seq] = self.preamble.plus(total(sizes))
        if self.rendered_blocks:
            entries[self.rendered_blocks[-1].last_seq] = self.measure
        self.cache_entries = sorted(entries.items())[-_CACHE_ENTRIES_KEPT:]
        self._just_rewritten = False

    def _add_message(self, entry: Entry, message: UserMessage | Note | AssistantMessage) -> None:
        reasoning_tokens = 0
        if isinstance(message, Note) and message.rules is not None:
            self.rules = message.rules
        if isinstance(message, UserMessage) and message.is_spoken:
            self.has_speech = True
        if isinstance(message, AssistantMessage):
            self.step += 1
            self.seen.begin_reply()
            if message.echo:
                fresh = self.anchor if self.anchor and self.anchor.reply_seq == entry.seq else None
                reported = fresh.usage.counts.reasoning if fresh else 0
                reasoning_tokens = reported or len(message.reasoning) // 4
        self.blocks.append(
            ContextBlock(entry.seq, entry.turn, self.step, message, reasoning_tokens)
        )
        self._render_from(entry.seq)

    def _add_result(self, seq: int, result: ToolResult) -> None:
        self.seen.add(result)
        block = self.blocks[-1] if self.blocks else None
        if block is None or not isinstance(block.message, AssistantMessage):
            return  # Its call was in a record that is damaged.
        call = next((c for c in block.message.tool_calls if c.id == result.call_id), None)
        if call:
            subject = self.describe_call(call).subject
            block.call_summaries.append(summarise_call(seq, subject, result))
            block.whole[seq] = CallAndResult.of(call, result)
            self._render_from(block.seq)

    def _fold(self, fold_seq: int, fold: Fold) -> None:
        changed = []
        for seq in fold.results:
            block = self.block_at(seq)
            if block and block.whole.pop(seq, None):
                changed.append(block.seq)
                if not block.whole:
                    block.folded_by = fold_seq
                    block.message = AssistantMessage(text=block.message.text)
        if fold.spoken:
            self._drop_speech(set(fold.spoken))
            changed.append(min(fold.spoken))
        if fold.digest:
            self._thin(fold.thinned_through_seq, fold.digest)
            changed.append(0)
        if changed:
            self.folded_tokens += fold.saved_tokens
            self._rewrite_from(min(changed))

    def _drop_speech(self, seqs: set[int]) -> None:
        """Drop these messages' words, but keep their calls. One note stands for each run."""
        kept: list[ContextBlock] = []
        for block in self.blocks:
            if block.seq not in seqs:
                kept.append(block)
            elif block.call_summaries:
                block.message = block.message.model_copy(update={"text": ""})
                kept.append(block)
            elif not (kept and kept[-1].message == wording.OLD_SPEECH):
                kept.append(ContextBlock(block.seq, 0, 0, wording.OLD_SPEECH))
        self.blocks = kept

    def _thin(self, through_seq: int, digest: Digest) -> None:
        """Drop old replies. The digest takes the place of the last, and of any earlier digest."""
        end = self._index_of(through_seq) + 1
        kept = [b for b in self.blocks[:end] if not self.can_thin(b) and b.seq != self._digest_seq]
        self.blocks[:end] = [*kept, ContextBlock(through_seq, 0, 0, wording.digest_note(digest))]
        self.digest, self._digest_seq = digest, through_seq

    def _compact(self, compaction: Compaction) -> None:
        span = compaction.span
        start = span.after_seq + 1
        before = [block for block in self.blocks if block.seq < start]
        after = [block for block in self.blocks if block.seq > span.through_seq]
        # A span's first event is never a message, so its place is free for the summary.
        summary = ContextBlock(start, 0, 0, wording.summary_note(compaction))
        kept = map(ContextBlock.of_kept, compaction.kept)
        self.blocks = [*before, summary, *kept, *after]
        self.seen.restore(compaction.seen)
        self.compaction = compaction
        if span.holds(self._digest_seq):
            self.digest, self._digest_seq = None, 0
        self.inherited_seq = span.after_seq
        self.folded_tokens, self.anchor, self._just_compacted = 0, None, True
        self._rewrite_from(start)

    def _mark(self, mark: Mark) -> None:
        seq = mark.target_seq
        was_left_out = seq in self.left_out
        self.pinned.discard(seq)
        self.left_out.discard(seq)
        if mark.mark:
            (self.pinned if mark.mark == "pinned" else self.left_out).add(seq)
        if was_left_out != (seq in self.left_out) and (block := self.block_at(seq)):
            self._rewrite_from(block.seq)

    def _start_over(self, event: Instructions | ImagesDropped | CompactionUndone) -> None:
        if isinstance(event, Instructions):
            self.instructions, self.rules = event, event.rules
            self.blocks = [block for block in self.blocks if not block.holds_rules]
            self._system = wording.system_text(event)
            preamble = measure_preamble(self._system, event.tools)
            self.measure = self.measure.minus(self.preamble).plus(preamble)
            self.preamble = preamble
        elif isinstance(event, ImagesDropped):
            for block in self.blocks:
                block.drop_images()
        else:
            self.anchor = None
        self._rewrite_from(0)

    def _rewrite_from(self, seq: int) -> None:
        for block in self.blocks[self._index_of(seq - 1) + 1 :]:
            block.forget_signed_reasoning()
        self.cache_entries = [entry for entry in self.cache_entries if entry[0] < seq]
        self._just_rewritten = True
        self._render_from(seq)

    def _render_from(self, seq: int) -> None:
        """Render again from `seq` on. Earlier messages stay the same objects."""
        stale = []
        while self.rendered_blocks and self.rendered_blocks[-1].last_seq >= seq:
            stale.append(self.rendered_blocks.pop())
        start = self._index_of(self.rendered_blocks[-1].last_seq) + 1 if self.rendered_blocks else 0
        fresh = list(rendered_blocks(self.blocks[start:], self.left_out))
        del self._messages[len(self._messages) - sum(len(p.messages) for p in stale) :]
        self._messages += (message for each in fresh for message in each.messages)
        self.rendered_blocks += fresh
        change = total(p.measure for p in fresh).minus(total(p.measure for p in stale))
        self.measure = self.measure.plus(change)

    def _index_of(self, seq: int) -> int:
        return bisect_right(self.blocks, seq, key=lambda block: block.seq) - 1


def _withholds_text(event: Event) -> bool:
    match event:
        case UserMessage():
            return any(attachment.is_cut for attachment in event.attachments)
        case ToolResult():
            return event.truncated
    return isinstance(event, Fold | Compaction)
