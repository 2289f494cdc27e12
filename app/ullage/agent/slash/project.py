"""`/memory`, `/plan` and `/permissions`."""

from ullage.agent.conversation import Conversation
from ullage.agent.slash.words import misuse
from ullage.agent.tools.builtin.plan import Plan


async def memory_command(conversation: Conversation, text: str) -> str:
    memory = conversation.memory
    match text.lower():
        case "accept":
            await memory.accept(f"{await memory.accepted()}\n{await memory.proposed()}".strip())
        case "reject":
            await memory.accept(await memory.accepted())
        case "clear":
            await memory.accept("")
        case "":
            pass
        case _:
            raise misuse("/memory takes accept, reject, clear or nothing.")
    return (
        f"Remembered, in {memory.accepted_file}:\n{await memory.accepted() or '(nothing)'}\n\n"
        f"Proposed, until /memory accept or reject:\n{await memory.proposed() or '(nothing)'}"
    )


async def plan_command(conversation: Conversation, _: str) -> str:
    await conversation.sync()
    return str(Plan.of(conversation.journal.context))


async def permissions_command(conversation: Conversation, text: str) -> str:
    if text.lower() == "clear":
        await conversation.project.forget_rules()
    elif text:
        raise misuse("/permissions takes clear or nothing.")
    rules = "\n".join(f"  {rule}" for rule in conversation.project.rules) or "  (nothing)"
    return f"Mode: {conversation.mode}. Always allowed in this project:\n{rules}"
