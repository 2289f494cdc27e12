"""The table of slash commands, and the commands that have no module of their own.

A turn has no need of this module, so `--print` imports it on first use.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from ullage.agent.conversation import Conversation
from ullage.agent.slash.changes import commit_command, diff_command, rewind_command, undo_command
from ullage.agent.slash.model import effort_command, model_command
from ullage.agent.slash.parsing import misuse, number_in
from ullage.agent.slash.prompts import described
from ullage.agent.slash.stop_conditions import check_command, limit_command
from ullage.context.persistent_notes import PLAN
from ullage.domain.conversations import Plan
from ullage.domain.errors import UllageError
from ullage.domain.rewrites import Marking
from ullage.domain.text import first_word
from ullage.usage.bill import bill_text, comparison_sentences
from ullage.usage.labels import spend_label, turn_label
from ullage.usage.spend import total
from ullage.usage.tables import turns_table
from ullage_daemon.protocol.records import record

_LISTED_ITEMS = 15
_BILL_LINES = 8
_AN_ID = "an item's id, which /context lists"


@record
class SlashCommand:
    arguments: str
    purpose: str
    run: Callable[[Conversation, str], Awaitable[str]]


def find_command(text: str) -> Callable[[Conversation], Awaitable[str]] | None:
    """Find the command that a text starts with. A path or a skill's name is no command."""
    name, rest = first_word(text)
    return (lambda on: COMMANDS[name].run(on, rest)) if name in COMMANDS else None


async def list_commands(conversation: Conversation) -> dict[str, tuple[str, str]]:
    """Each command's arguments and purpose. Those of files and skills are sent as messages."""
    commands = {name: (c.arguments, c.purpose) for name, c in COMMANDS.items()}
    with suppress(UllageError):  # The workspace can't be reached, which a turn will say.
        commands |= described(await conversation.command_files())
        for skill in await conversation.skills():
            if skill.for_user:
                commands.setdefault(f"/{skill.name}", (skill.argument_hint, skill.description))
    return commands


async def _help(conversation: Conversation, _: str) -> str:
    commands = (await list_commands(conversation) | await conversation.files.mcp_prompts()).items()
    return "\n".join(f"{name} {takes}".strip() + f": {does}" for name, (takes, does) in commands)


async def _compact(conversation: Conversation, text: str) -> str:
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


async def _context(conversation: Conversation, _: str) -> str:
    inspector = await conversation.context.inspect()
    items = inspector.largest_items()[:_LISTED_ITEMS]
    occupancy, bill = inspector.occupancy, await conversation.billing.bill()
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
            *([bill_text(bill, _BILL_LINES)] if bill.sections else []),
        ]
    )


async def _usage(conversation: Conversation, _: str) -> str:
    turns = await (await conversation.context.inspect()).turns()
    if not turns:
        return "This conversation has no turns yet. With --print, add --continue."
    comparison = comparison_sentences(await conversation.billing.bill())
    return f"{turns_table(turns)}\n{comparison}\n{spend_label(total(turn.spend for turn in turns))}"


async def _fold(conversation: Conversation, text: str) -> str:
    seq = number_in(text, _AN_ID)
    await conversation.context.fold(seq)
    return f"Item {seq} is folded."


async def _mark(mark: Marking, done: str, conversation: Conversation, text: str) -> str:
    seq = number_in(text, _AN_ID)
    await conversation.context.mark(seq, mark)
    return f"Item {seq} {done}."


async def _unmark(mark: Marking, done: str, conversation: Conversation, text: str) -> str:
    seq = number_in(text, _AN_ID)
    await conversation.context.unmark(seq, mark)
    return f"Item {seq} {done}."


async def _memory(conversation: Conversation, text: str) -> str:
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


async def _remember(conversation: Conversation, text: str) -> str:
    if not text:
        raise misuse("/remember takes the fact, as in /remember We indent with tabs.")
    await conversation.context.remember(text)
    return "Remembered for this project. /memory shows all that is."


async def _plan(conversation: Conversation, _: str) -> str:
    await conversation.sync()
    return str(Plan.parse(conversation.context.current.persistent.text(PLAN)))


async def _approve(conversation: Conversation, text: str) -> str:
    await conversation.approve_plan(text)
    return ""


async def _permissions(conversation: Conversation, text: str) -> str:
    if text.lower() == "clear":
        await conversation.files.forget_rules()
    elif text:
        raise misuse("/permissions takes clear or nothing.")
    rules = "\n".join(f"  {rule}" for rule in conversation.files.rules) or "  (nothing)"
    return f"Mode: {conversation.mode}. Always allowed in this project:\n{rules}"


async def _mcp(conversation: Conversation, text: str) -> str:
    none = "There are no MCP servers. Add one in Settings, or under [mcp_servers] in config.toml."
    if not (servers := await conversation.files.mcp_servers()):
        return none
    from ullage.agent.mcp import commands

    return await commands.mcp(conversation, servers, text) or none


async def _trust(conversation: Conversation, text: str) -> str:
    return await (await conversation.files.review_trust()).answer(text)


async def _hooks(conversation: Conversation, text: str) -> str:
    none = "There are no hooks. Declare one in hooks.json beside config.toml."
    if not (hooks := await conversation.files.load_hooks()):
        return none
    from ullage.agent.hooks.commands import hooks_command

    return await hooks_command(hooks, text) or none


async def _new(conversation: Conversation, _: str) -> str:
    raise misuse("That command is for the window. To start afresh here, leave out --continue.")


COMMANDS = {
    "/new": SlashCommand("", "start a new conversation in this folder", _new),
    "/clear": SlashCommand("", "the same as /new; this conversation stays in the list", _new),
    "/compact": SlashCommand(
        "[WHAT TO KEEP | preview | apply | undo]",
        "free up room by replacing older messages with a summary",
        _compact,
    ),
    "/model": SlashCommand("[NAME [EFFORT]]", "choose this conversation's model", model_command),
    "/effort": SlashCommand("[LEVEL | default]", "choose how hard it thinks", effort_command),
    "/context": SlashCommand(
        "", "see what the model is sent, and the ID of each large item", _context
    ),
    "/usage": SlashCommand("", "show each turn's tokens and cost", _usage),
    "/limit": SlashCommand(
        "[DOLLARS | N tokens | off]", "limit what this conversation may spend", limit_command
    ),
    "/check": SlashCommand(
        "[COMMAND | off]", "keep each turn going until this command passes", check_command
    ),
    "/fold": SlashCommand(
        "ID", "shrink a tool's output to one line; /context lists the IDs", _fold
    ),
    "/pin": SlashCommand(
        "ID",
        "never shorten or summarise this message or output",
        partial(_mark, "pinned", "is pinned"),
    ),
    "/exclude": SlashCommand(
        "ID",
        "stop sending a message or an output to the model",
        partial(_mark, "left_out", "is left out"),
    ),
    "/unpin": SlashCommand(
        "ID",
        "let a pinned message or output be shortened again",
        partial(_unmark, "pinned", "is no longer pinned"),
    ),
    "/include": SlashCommand(
        "ID",
        "send an excluded message or output again",
        partial(_unmark, "left_out", "is sent again"),
    ),
    "/remember": SlashCommand(
        "TEXT", "save a fact for all conversations in this project", _remember
    ),
    "/memory": SlashCommand(
        "[accept | reject | clear]", "see or edit the facts saved for this project", _memory
    ),
    "/diff": SlashCommand(
        "[TURN | last]", "show the changes that the model made to files", diff_command
    ),
    "/commit": SlashCommand(
        "[MESSAGE | auto]",
        "commit the model's changes to git; alone, it shows a draft",
        commit_command,
    ),
    "/undo": SlashCommand(
        "[TURN] [preview | force]",
        "restore the files that the last turn changed",
        partial(undo_command, redo=False),
    ),
    "/redo": SlashCommand(
        "[TURN] [preview | force]",
        "bring back the changes that /undo removed",
        partial(undo_command, redo=True),
    ),
    "/rewind": SlashCommand(
        "[TURN] [files | both] [preview | force]",
        "take back your last message and its reply, and the files if you like",
        rewind_command,
    ),
    "/plan": SlashCommand("", "show the model's checklist", _plan),
    "/approve": SlashCommand("[REMARKS]", "leave plan mode and start on the plan", _approve),
    "/permissions": SlashCommand(
        "[clear]", "see or clear what you have always allowed here", _permissions
    ),
    "/mcp": SlashCommand(
        "[NAME | restart NAME | login NAME]",
        "see the MCP servers that give the model more tools",
        _mcp,
    ),
    "/hooks": SlashCommand(
        "[on ID | off ID | unsandbox ID | sandbox ID]",
        "see the commands that run by themselves, such as before each tool call",
        _hooks,
    ),
    "/trust": SlashCommand(
        "[CODE | revoke]",
        "check this project's own MCP servers and hooks, and let them run",
        _trust,
    ),
    "/help": SlashCommand("", "list these commands", _help),
}
