"""What is kept, within fixed sizes, of history that is thinned or summarised."""

from collections.abc import Iterable, Sequence

from ullage.context.blocks import ContextBlock
from ullage.context.state import Context
from ullage.domain.messages import UserMessage
from ullage.domain.rewrites import Digest, FileActivity, Span
from ullage.domain.text import shorten

_ACTIVITY_CHARS = 1_500
_REMARKS_CHARS = 2_400
_REMARK_CHARS = 240
# A longer message is a task or a paste, which the summary covers. Rules come in short ones.
_SHORT_MESSAGE_CHARS = 400


def digest_of(context: Context, thinned: Sequence[ContextBlock]) -> Digest:
    """Add these blocks to the context's digest, in which the newest crowd out the oldest."""
    earlier = context.digest or Digest(activity=FileActivity())
    replies = (block.message.text for block in thinned if block.seq not in context.left_out)
    remarks = [*earlier.remarks, *filter(None, (shorten(text, _REMARK_CHARS) for text in replies))]
    return Digest(
        activity=_activity(context, [earlier.activity], thinned, _ACTIVITY_CHARS),
        remarks=newest(remarks, _REMARKS_CHARS),
    )


def activity_in(context: Context, span: Span, max_chars: int) -> FileActivity:
    """List the files and commands of a span, and those of what it already stands for."""
    earlier = [each.activity for each in (context.compaction, context.digest) if each]
    blocks = (block for block in context.blocks if span.holds(block.seq))
    return _activity(context, earlier, blocks, max_chars)


def short_messages_in(context: Context, span: Span, max_chars: int) -> tuple[str, ...]:
    """Return the user's short messages in order. If they don't all fit, the longest go."""
    unwanted = context.left_out.union(context.pinned, context.request_seqs)
    said = [
        *(context.compaction.user_words if context.compaction else ()),
        *(
            block.message.text.strip()
            for block in context.blocks
            if isinstance(block.message, UserMessage)
            and span.holds(block.seq)
            and block.seq not in unwanted
            and 0 < len(block.message.text.strip()) <= _SHORT_MESSAGE_CHARS
        ),
    ]
    fitting = set(newest(sorted(said, key=len, reverse=True), max_chars))
    return newest([text for text in said if text in fitting], max_chars)


def newest(items: list[str], max_chars: int) -> tuple[str, ...]:
    """Return each item once, and of those the last that fit."""
    chosen = []
    for item in dict.fromkeys(reversed(items)):
        if len(item) <= max_chars:
            chosen.append(item)
            max_chars -= len(item) + 1
    return tuple(reversed(chosen))


def _activity(
    context: Context, earlier: list[FileActivity], blocks: Iterable[ContextBlock], max_chars: int
) -> FileActivity:
    calls = [c for block in blocks for c in block.call_summaries if c.seq not in context.left_out]

    def listed(kind: str, *tools: str) -> tuple[str, ...]:
        before = [subject for each in earlier for subject in getattr(each, kind)]
        made = (c for c in calls if c.tool in tools and (c.tool == "terminal" or not c.failed))
        return newest([*before, *(call.subject for call in made)], max_chars // 3)

    return FileActivity(
        read=listed("read", "read_file"),
        changed=listed("changed", "write_file", "edit_file", "apply_patch"),
        commands=listed("commands", "terminal"),
    )
