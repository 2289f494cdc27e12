"""`/limit` and `/check`, which say when a conversation's work stops."""

from ullage.agent.conversation import Conversation
from ullage.agent.slash.parsing import misuse
from ullage.domain.amounts import parse_dollars
from ullage.domain.window import parse_tokens
from ullage.usage.labels import limit_label


async def limit_command(conversation: Conversation, text: str) -> str:
    if words := text.lower():
        is_tokens = words.endswith("tokens")
        dollars = None if is_tokens else parse_dollars(words)
        tokens = parse_tokens(words.removesuffix("tokens")) if is_tokens else None
        if not (dollars or tokens or words == "off"):
            raise misuse("/limit takes dollars or tokens, as in /limit 2 or /limit 500k tokens.")
        await conversation.set_stop_conditions(max_cost=dollars, max_tokens=tokens)
    await conversation.sync()
    if limit := limit_label(conversation.stop_conditions):
        return f"This conversation may use {limit} in all, with its sub-agents."
    return "This conversation has no limit of its own."


async def check_command(conversation: Conversation, text: str) -> str:
    if text:
        await conversation.set_stop_conditions(check="" if text.lower() == "off" else text)
    await conversation.sync()
    if check := conversation.stop_conditions.check:
        return f"Each turn goes on until this passes: {check}"
    return "This conversation has no check."
