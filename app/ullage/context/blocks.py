"""Blocks, each a message with its calls and results, and how they are sent whole or folded."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, field, replace
from itertools import groupby

from ullage.context.call_summaries import ToolCallSummary
from ullage.context.token_features import (
    TokenFeatures,
    measure_call,
    measure_message,
    measure_words,
    total,
)
from ullage.context.wording import as_sent
from ullage.domain.messages import (
    AssistantMessage,
    Attachment,
    Message,
    Note,
    ToolCall,
    ToolResult,
    UserMessage,
)
from ullage.domain.rewrites import KeptMessage
from ullage_daemon.protocol.records import record

_FOLDED = "Folded calls, by recall id:"
_LEFT_OUT = "[left out]"
_NO_IMAGE = "[The image is no longer sent: the provider refused it.]"


@record(slots=True)
class CallAndResult:
    """A call and its result, while they are still sent whole."""

    call: ToolCall
    result: ToolResult
    measure: TokenFeatures

    @property
    def chars(self) -> int:
        return len(self.call.name) + len(self.call.arguments) + len(self.result.text) or 1

    @classmethod
    def of(cls, call: ToolCall, result: ToolResult) -> "CallAndResult":
        return cls(call, result, measure_call(call).plus(measure_message(result)))


@dataclass(slots=True)
class ContextBlock:
    """A message and, for one of the model's, its calls with their results."""

    seq: int
    turn: int
    step: int
    """How many replies there have been, this one included."""
    message: UserMessage | Note | AssistantMessage
    reasoning_tokens: int = 0
    call_summaries: list[ToolCallSummary] = field(default_factory=list)
    whole: dict[int, CallAndResult] = field(default_factory=dict)
    """These are the unfolded calls, by their result's `seq`. Any other call is folded."""
    folded_by: int | None = None
    """The `seq` of the fold that took its last whole call."""

    @classmethod
    def of_kept(cls, kept: KeptMessage) -> "ContextBlock":
        return cls(kept.seq, kept.turn, 0, kept.message)

    @property
    def last_seq(self) -> int:
        return self.call_summaries[-1].seq if self.call_summaries else self.seq

    @property
    def ends_with_a_reply(self) -> bool:
        """Whether this is a reply without calls, which leaves the model nothing to answer."""
        return isinstance(self.message, AssistantMessage) and not self.call_summaries

    @property
    def holds_rules(self) -> bool:
        return isinstance(self.message, Note) and self.message.rules is not None

    def is_whole(self, seq: int) -> bool:
        """Whether its message, or this result of it, is still there word for word."""
        return seq == self.seq or seq in self.whole

    def after_rewrite(self) -> "ContextBlock":
        """Return a copy, as the block would be after a change to anything before it."""
        copy = replace(self, whole=dict(self.whole))
        copy.forget_signed_reasoning()
        return copy

    def drop_images(self) -> None:
        if isinstance(old := self.message, UserMessage):
            left = (
                Attachment(name=a.name, text=_NO_IMAGE) if a.image else a for a in old.attachments
            )
            self.message = old.model_copy(update={"attachments": tuple(left)})
        for seq, exchange in self.whole.items():
            if exchange.result.image:
                change = {"image": None, "text": f"{exchange.result.text}\n{_NO_IMAGE}"}
                result = exchange.result.model_copy(update=change)
                self.whole[seq] = CallAndResult.of(exchange.call, result)

    def forget_signed_reasoning(self) -> None:
        old = self.message
        if isinstance(old, AssistantMessage) and (new := old.after_rewrite()) is not old:
            self.message, self.reasoning_tokens = new, 0


@record(slots=True)
class RenderedBlock:
    """What one block, or one run of blocks that were folded together, adds to the prompt."""

    last_seq: int
    messages: tuple[Message, ...]
    measure: TokenFeatures


def rendered_blocks(blocks: Iterable[ContextBlock], left_out: Set[int]) -> Iterator[RenderedBlock]:
    """Render the blocks. Each fold's run stays apart, so no fold changes an earlier one's note."""
    for _, group in groupby(blocks, key=lambda block: block.folded_by or block.seq):
        run = list(group)
        first = run[0]
        if first.folded_by:
            note = _fold_note(run, left_out)
            yield RenderedBlock(run[-1].last_seq, (note,), measure_message(note))
        else:
            yield _render_unfolded(first, left_out)


def _fold_note(run: list[ContextBlock], left_out: Set[int]) -> Note:
    # The model's words are quoted inside the app's note. As messages of their own, with no calls,
    # they would teach it to announce its next step and then stop.
    lines = [_FOLDED]
    for block in run:
        if block.folded_by and block.message.text.strip() and block.seq not in left_out:
            lines.append(f"You said: {block.message.text}")
        lines += (
            _LEFT_OUT if call.seq in left_out else call.line
            for call in block.call_summaries
            if call.seq in left_out or call.seq not in block.whole
        )
    return Note(text="\n".join(lines))


def _render_unfolded(block: ContextBlock, left_out: Set[int]) -> RenderedBlock:
    message, is_left_out = block.message, block.seq in left_out
    if isinstance(message, UserMessage):
        message = UserMessage(text=_LEFT_OUT) if is_left_out else as_sent(message, block.seq)
    elif is_left_out and isinstance(message, AssistantMessage):
        message = AssistantMessage(text=_LEFT_OUT, tool_calls=message.tool_calls)
    elif is_left_out:
        message = message.model_copy(update={"text": _LEFT_OUT})
    # Only answered calls are sent, so the prompt is valid even if the log has lost a record.
    sent = [exchange for seq, exchange in block.whole.items() if seq not in left_out]
    calls = tuple(exchange.call for exchange in sent)
    if isinstance(message, AssistantMessage) and calls != message.tool_calls:
        message = message.after_rewrite().model_copy(update={"tool_calls": calls})
    words = message.gist if isinstance(message, UserMessage) else message.text
    own = [message] if calls or words.strip() else []
    notes = [_fold_note([block], left_out)] if len(sent) < len(block.call_summaries) else []
    measures = [*map(measure_words, own + notes), *(exchange.measure for exchange in sent)]
    reasoning_tokens = block.reasoning_tokens if own and not is_left_out else 0
    return RenderedBlock(
        block.last_seq,
        (*own, *(exchange.result for exchange in sent), *notes),
        total([TokenFeatures(reasoning_tokens=reasoning_tokens), *measures]),
    )
