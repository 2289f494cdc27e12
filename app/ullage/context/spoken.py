"""Keeps what was said in voice calls within the budget of a call's transcript."""

from ullage.context.blocks import ContextBlock
from ullage.context.state import Context
from ullage.domain.messages import BUDGET_TOKENS, CHARS_PER_TOKEN, AssistantMessage, UserMessage
from ullage.domain.rewrites import Fold

_BUDGET_CHARS = BUDGET_TOKENS * CHARS_PER_TOKEN
# Each cut breaks the provider's cache, so it makes room for many more utterances.
_AFTER_CUT_CHARS = _BUDGET_CHARS * 3 // 4


def fold_old_speech(context: Context) -> Fold | None:
    """Once the speech is over its budget, drop the oldest utterances with their replies."""
    exchanges = _spoken_exchanges(context)
    sizes = [sum(len(block.message.text) for block in exchange) for exchange in exchanges]
    if (chars := sum(sizes)) <= _BUDGET_CHARS:
        return None
    kept = context.pinned.union(context.request_seqs)
    dropped: list[ContextBlock] = []
    for exchange, size in zip(exchanges, sizes, strict=True):
        if chars > _AFTER_CUT_CHARS and kept.isdisjoint(block.seq for block in exchange):
            dropped += exchange
            chars -= size
    if not dropped:
        return None
    saved_tokens = (sum(sizes) - chars) // CHARS_PER_TOKEN
    seqs = tuple(block.seq for block in dropped)
    return Fold(results=(), spoken=seqs, saved_tokens=saved_tokens, reason="speech")


def _spoken_exchanges(context: Context) -> list[list[ContextBlock]]:
    exchanges: list[list[ContextBlock]] = []
    is_spoken = False
    for block in context.blocks:
        if isinstance(block.message, UserMessage):
            if is_spoken := block.message.is_spoken:
                exchanges.append([block])
        elif is_spoken and isinstance(block.message, AssistantMessage):
            exchanges[-1].append(block)
    return exchanges
