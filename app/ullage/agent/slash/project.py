"""`/memory`, `/plan`, `/approve`, `/permissions`, `/mcp` and `/trust`."""

from ullage.agent.conversation import Conversation
from ullage.agent.slash.parsing import misuse
from ullage.context.persistent_notes import PLAN
from ullage.domain.conversations import Plan


async def memory_command(conversation: Conversation, text: str) -> str:
    memory = conversation.context.memory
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
    return str(Plan.parse(conversation.context.current.standing.text(PLAN)))


async def approve_command(conversation: Conversation, text: str) -> str:
    await conversation.approve_plan(text)
    return ""


async def permissions_command(conversation: Conversation, text: str) -> str:
    if text.lower() == "clear":
        await conversation.files.forget_rules()
    elif text:
        raise misuse("/permissions takes clear or nothing.")
    rules = "\n".join(f"  {rule}" for rule in conversation.files.rules) or "  (nothing)"
    return f"Mode: {conversation.mode}. Always allowed in this project:\n{rules}"


async def mcp_command(conversation: Conversation, text: str) -> str:
    none = "There are no MCP servers. Add one in Settings, or under [mcp_servers] in config.toml."
    if not (servers := await conversation.files.mcp_servers()):
        return none
    from ullage.agent.mcp import commands

    return await commands.mcp(conversation, servers, text) or none


async def trust_command(conversation: Conversation, text: str) -> str:
    nothing = "Nothing in this project is waiting for your trust."
    if not (servers := await conversation.files.mcp_servers()):
        return nothing
    from ullage.agent.mcp import commands

    return await commands.trust(servers, text) or nothing
