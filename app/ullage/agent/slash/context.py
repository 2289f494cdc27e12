"""The commands that show the context and its cost, or change it by hand."""

from ullage.agent.conversation import Conversation
from ullage.agent.slash.parsing import first_word, number_in
from ullage.domain.rewrites import Marking
from ullage.usage.labels import spend_label, turn_label
from ullage.usage.spend import total
from ullage.usage.tables import turns_table

_LISTED_ITEMS = 15
_AN_ID = "an item's id, which /context lists"


async def compact_command(conversation: Conversation, text: str) -> str:
    match first_word(text):
        case "undo", "":
            await conversation.context.undo_compaction()
            return "The compaction is undone."
        case "preview", focus:
            return await conversation.context.draft(focus)
        case ("apply", "" as edited) | ("apply:", edited):
            await conversation.context.apply_draft(edited or None)
        case _:
            await conversation.context.compact(text)
    return ""


async def context_command(conversation: Conversation, _: str) -> str:
    inspector = await conversation.context.inspect()
    items = inspector.largest_items()[:_LISTED_ITEMS]
    occupancy = inspector.occupancy
    left_tokens = max(0, inspector.room.threshold_tokens - occupancy.used_tokens)
    return "\n".join(
        [
            turn_label(occupancy),
            *(f"  ~{tokens:<7} {kind}" for kind, tokens in inspector.parts().items() if tokens),
            f"{left_tokens} left before compaction; window source: {occupancy.window.source}",
            *(["The largest items, by id:"] if items else []),
            *(
                f"  {item.seq:<6} ~{item.tokens:<7} {item.label}"
                + (" (pinned)" if item.pinned else " (left out)" if item.left_out else "")
                for item in items
            ),
        ]
    )


async def usage_command(conversation: Conversation, _: str) -> str:
    turns = await (await conversation.context.inspect()).turns()
    if not turns:
        return "This conversation has no turns yet. With --print, add --continue."
    return f"{turns_table(turns)}\n{spend_label(total(turn.spend for turn in turns))}"


async def fold_command(conversation: Conversation, text: str) -> str:
    seq = number_in(text, _AN_ID)
    await conversation.context.fold(seq)
    return f"Item {seq} is folded."


async def mark_command(mark: Marking, done: str, conversation: Conversation, text: str) -> str:
    seq = number_in(text, _AN_ID)
    await conversation.context.mark(seq, mark)
    return f"Item {seq} {done}."


async def unmark_command(mark: Marking, done: str, conversation: Conversation, text: str) -> str:
    seq = number_in(text, _AN_ID)
    await conversation.context.unmark(seq, mark)
    return f"Item {seq} {done}."
