"""What a compaction leaves of a context, and what it carries over from its span."""

from collections.abc import Iterable
from dataclasses import dataclass

from ullage.context.blocks import ContextBlock, rendered_blocks
from ullage.context.history_text import message_text
from ullage.context.state import Context
from ullage.context.token_features import TokenFeatures, total
from ullage.context.window_budget import WindowBudget
from ullage.domain.messages import AssistantMessage, Note, UserMessage
from ullage.domain.rewrites import Compaction, FileActivity, KeptMessage, Span, Strategy


@dataclass(frozen=True)
class Summary:
    span: Span
    text: str
    model: str | None
    """None when no model wrote it."""
    facts: str = ""


def unmeasured(
    summary: Summary, context: Context, room: WindowBudget, strategy: Strategy
) -> Compaction:
    """The event, but for its sizes and its wait."""
    earlier = context.compaction
    return Compaction(
        span=summary.span,
        summary=summary.text,
        facts=newest_lines([earlier.facts if earlier else "", summary.facts], room.memory_chars),
        activity=_activity(context, summary.span, room.activity_chars),
        kept=_kept(context, summary.span),
        seen=context.seen.snapshot(),
        before=0,
        after=0,
        model=summary.model,
        strategy=strategy,
        waited_ms=0,
    )


def newest_lines(texts: Iterable[str], max_chars: int) -> str:
    """The texts' lines, each once, and of those the last that fit."""
    lines = [line for text in texts for line in text.splitlines() if line.strip()]
    return "\n".join(_newest(lines, max_chars))


def remainder(context: Context, span: Span) -> TokenFeatures:
    """All that a compaction leaves, but for its own note."""
    before = [block for block in context.blocks if block.seq <= span.after_seq]
    after = [block for block in context.blocks if block.seq > span.through_seq]
    rewritten = measure_of([*map(ContextBlock.of_kept, _kept(context, span)), *after], context)
    return total(
        [context.preamble, measure_of(before, context), rewritten._replace(reasoning_tokens=0)]
    )


def kept_measure(context: Context) -> TokenFeatures:
    """Of what no compaction can take."""
    everything = Span(after_seq=0, through_seq=context.changed_seq)
    return measure_of(map(ContextBlock.of_kept, _kept(context, everything)), context)


def measure_of(blocks: Iterable[ContextBlock], context: Context) -> TokenFeatures:
    return total(
        rendered_block.measure for rendered_block in rendered_blocks(blocks, context.left_out)
    )


def _kept(context: Context, span: Span) -> tuple[KeptMessage, ...]:
    """Pinned items, standing notes, and the request in hand with all that has steered it."""
    wanted = sorted(filter(span.holds, context.pinned.union(context.request_seqs)))
    found = ((seq, context.block_at(seq)) for seq in wanted)
    kept = {
        seq: KeptMessage(seq=seq, turn=block.turn, message=_quoted(block, seq))
        for seq, block in found
        if block and block.is_whole(seq)
    }
    kept |= {note.seq: note for note in context.standing.notes.values() if span.holds(note.seq)}
    return tuple(kept[seq] for seq in sorted(kept))


def _quoted(block: ContextBlock, seq: int) -> UserMessage | Note:
    if exchange := block.whole.get(seq):
        call = message_text(AssistantMessage(text="", tool_calls=(exchange.call,)))
        return Note(text=f"The user pinned this:\n{call}\n{message_text(exchange.result)}")
    if isinstance(block.message, AssistantMessage):
        return Note(text=f"The user pinned this reply of yours:\n{block.message.text}")
    return block.message


def _activity(context: Context, span: Span, max_chars: int) -> FileActivity:
    earlier = context.compaction.activity if context.compaction else FileActivity()
    in_span = (
        call_summary
        for block in context.blocks
        if span.holds(block.seq)
        for call_summary in block.call_summaries
    )
    call_summaries = [
        call_summary for call_summary in in_span if call_summary.seq not in context.left_out
    ]

    def subjects(*tools: str) -> list[str]:
        return [
            call_summary.subject
            for call_summary in call_summaries
            if call_summary.tool in tools and not call_summary.failed
        ]

    commands = [
        call_summary.subject for call_summary in call_summaries if call_summary.tool == "terminal"
    ]
    changed = subjects("write_file", "edit_file", "apply_patch")
    return FileActivity(
        read=_newest([*earlier.read, *subjects("read_file")], max_chars // 3),
        changed=_newest([*earlier.changed, *changed], max_chars // 3),
        commands=_newest([*earlier.commands, *commands], max_chars // 3),
    )


def _newest(items: list[str], max_chars: int) -> tuple[str, ...]:
    chosen = []
    for item in dict.fromkeys(reversed(items)):
        if len(item) <= max_chars:
            chosen.append(item)
            max_chars -= len(item) + 1
    return tuple(reversed(chosen))
