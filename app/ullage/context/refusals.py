"""What is left out of the prompt after a model or a content filter has refused.

A provider goes on refusing for as long as the refused exchange is in the conversation. What the
model was told stays for a retry and for another model, since either may still answer it.
"""

from collections.abc import Iterator

from ullage.context.blocks import ContextBlock
from ullage.context.state import Context
from ullage.domain.messages import AssistantMessage, Note, UserMessage
from ullage.domain.rewrites import Mark


def marks_after_refusal(context: Context, model: str) -> list[Mark]:
    """The marks to store before the first request of a turn."""
    if (refusal := context.earlier_refusal) is None:
        return []
    blocks = [block for block in context.blocks if block.turn <= refusal.turn]
    replies = [block for block in blocks if isinstance(block.message, AssistantMessage)]
    seqs = [seq for b in replies if b.seq >= refusal.reply_seq for seq in _seqs_of(b)]
    later = context.blocks[len(blocks) :]
    if model == refusal.model and any(isinstance(block.message, UserMessage) for block in later):
        asked = [block for block in blocks if block.seq < refusal.reply_seq]
        seqs += _possible_causes(asked, context.left_out)
    kept = context.pinned | context.left_out
    return [Mark(target_seq=seq, mark="left_out") for seq in sorted(set(seqs) - kept)]


def _possible_causes(blocks: list[ContextBlock], left_out: set[int]) -> Iterator[int]:
    """Yield what the model was told since its last accepted reply, so that earlier work stays.

    If that reply's results are left out already, that did not help, and its whole turn goes.
    """
    for block in reversed(blocks):
        if isinstance(block.message, UserMessage):
            yield block.seq
        elif isinstance(block.message, AssistantMessage) and block.seq not in left_out:
            yield from (results := _seqs_of(block)[1:])
            if results and left_out.issuperset(results):
                yield from (seq for b in blocks if b.turn == block.turn for seq in _seqs_of(b))
            return


def _seqs_of(block: ContextBlock) -> list[int]:
    """A message and then its calls' results. The app's own notes are never left out."""
    if isinstance(block.message, Note):
        return []
    return [block.seq, *(call.seq for call in block.call_summaries)]
