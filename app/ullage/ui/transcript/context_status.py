"""How the model sees each earlier message now, where that is not simply as it was written."""

from enum import StrEnum

from ullage.context.state import Context


class ContextStatus(StrEnum):
    """Each value is what the user is told."""

    PINNED = "pinned"
    LEFT_OUT = "left out of the context"
    FOLDED = "folded"
    SUMMARISED = "summarised"


def standing_of(context: Context, seq: int) -> ContextStatus | None:
    if seq in context.pinned:
        return ContextStatus.PINNED
    if (block := context.block_at(seq)) is None:
        is_covered = context.compaction and seq <= context.compaction.span.through_seq
        return ContextStatus.SUMMARISED if is_covered else None
    if seq in context.left_out:
        return ContextStatus.LEFT_OUT
    return None if block.is_whole(seq) else ContextStatus.FOLDED


class Markable:
    """An item that the model is sent, which the user can pin or leave out."""

    seq: int | None = None
    """Its place in the log, once it is stored."""
    standing: ContextStatus | None = None

    def set_standing(self, standing: ContextStatus | None) -> None:
        self.standing = standing
