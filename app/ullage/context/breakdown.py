"""Breaks a context down by kind of content, and lists its largest items."""

from enum import StrEnum
from itertools import accumulate, pairwise

from ullage.context.calibration import Calibration
from ullage.context.state import Context
from ullage.context.token_features import TokenFeatures, measure_text, measure_words, total
from ullage.domain.messages import AssistantMessage, UserMessage
from ullage.domain.text import shorten
from ullage_daemon.protocol.records import record

_LABEL_CHARS = 60


class PartKind(StrEnum):
    """The kinds of content, in the order in which a request holds them."""

    SYSTEM = "system prompt"
    TOOLS = "tool schemas"
    RULES = "rules and memory"
    SUMMARIES = "summaries"
    MESSAGES = "messages"
    RESULTS = "tool results"


@record
class ContextItem:
    """A message, or a call with its result, that can be pinned or left out by its `seq`."""

    seq: int
    label: str
    tokens: int
    is_call: bool
    """Only a call can be folded."""
    pinned: bool
    left_out: bool
    """For an item that is left out, `tokens` is what it would take."""


def parts(context: Context, calibration: Calibration, used_tokens: int) -> dict[PartKind, int]:
    """`used_tokens`, shared out among the kinds in the proportions that are estimated."""
    instructions = context.instructions
    sent = ((seq, e) for block in context.blocks for seq, e in block.whole.items())
    measures = {
        PartKind.TOOLS: TokenFeatures(schema_bytes=context.preamble.schema_bytes),
        PartKind.RULES: measure_text(
            f"{instructions.rules}{instructions.skills}{instructions.memory}"
        ),
        PartKind.SUMMARIES: measure_text(context.summary_text),
        PartKind.RESULTS: total(e.measure for seq, e in sent if seq not in context.left_out),
    }
    measures[PartKind.SYSTEM] = context.preamble.minus(
        measures[PartKind.TOOLS].plus(measures[PartKind.RULES])
    )
    measures[PartKind.MESSAGES] = context.measure.minus(total(measures.values()))
    edges = [0, *accumulate(max(0, calibration.tokens(measures[kind])) for kind in PartKind)]
    scaled = (edge * used_tokens // max(1, edges[-1]) for edge in edges)
    return {
        kind: end - start for kind, (start, end) in zip(PartKind, pairwise(scaled), strict=True)
    }


def what_fills(context: Context, calibration: Calibration, used_tokens: int) -> str:
    sizes = sorted(parts(context, calibration, used_tokens).items(), key=lambda part: -part[1])
    pinned = sum(item.tokens for item in largest_items(context, calibration) if item.pinned)
    listed = ", ".join(f"{kind} ~{tokens:,}" for kind, tokens in sizes if tokens)
    return f"{listed}; ~{pinned:,} of that is pinned" if pinned else listed


def largest_items(context: Context, calibration: Calibration) -> list[ContextItem]:
    def item(seq: int, label: str, measure: TokenFeatures, *, is_call: bool = False) -> ContextItem:
        marks = (seq in context.pinned, seq in context.left_out)
        return ContextItem(
            seq, shorten(label, _LABEL_CHARS), calibration.tokens(measure), is_call, *marks
        )

    items = []
    for block in context.blocks:
        message = block.message
        if isinstance(message, UserMessage) and message.attachments:
            items.append(item(block.seq, f"you: {message.gist}", measure_words(message)))
        elif text := message.text:
            who = {UserMessage: "you", AssistantMessage: "model"}.get(type(block.message), "Ullage")
            items.append(item(block.seq, f"{who}: {text}", measure_text(text)))
        items += (
            item(
                call.seq, f"{call.tool} {call.subject}", block.whole[call.seq].measure, is_call=True
            )
            for call in block.call_summaries
            if call.seq in block.whole
        )
    return sorted(items, key=lambda item: -item.tokens)
