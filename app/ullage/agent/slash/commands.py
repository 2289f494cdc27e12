"""The table of commands. A turn has no need of it, so `--print` imports it on first use."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from ullage.agent.conversation import Conversation
from ullage.agent.slash import context, project
from ullage.agent.slash.changes import commit_command, diff_command, rewind_command, undo_command
from ullage.agent.slash.parsing import first_word
from ullage.agent.slash.project import mcp_command, trust_command
from ullage.domain.errors import UllageError


@dataclass(frozen=True)
class SlashCommand:
    arguments: str
    purpose: str
    run: Callable[[Conversation, str], Awaitable[str]]


def find_command(text: str) -> Callable[[Conversation], Awaitable[str]] | None:
    """A command returns what to tell the user. A path or a skill's name is no command."""
    name, rest = first_word(text)
    return (lambda on: COMMANDS[name].run(on, rest)) if name in COMMANDS else None


async def list_commands(conversation: Conversation) -> dict[str, tuple[str, str]]:
    """Each command's arguments and purpose, and each skill's. A skill is sent as a message."""
    commands = {name: (c.arguments, c.purpose) for name, c in COMMANDS.items()}
    with suppress(UllageError):  # The workspace can't be reached, which a turn will say.
        for skill in await conversation.skills():
            if skill.for_user:
                commands.setdefault(f"/{skill.name}", (skill.argument_hint, skill.description))
    return commands


async def _help(conversation: Conversation, _: str) -> str:
    commands = (await list_commands(conversation)).items()
    return "\n".join(f"{name} {takes}".strip() + f": {does}" for name, (takes, does) in commands)


COMMANDS = {
    "/compact": SlashCommand(
        "[INSTRUCTIONS] | preview [INSTRUCTIONS] | apply[: TEXT] | undo",
        "summarise older history now, or see and edit the summary first",
        context.compact_command,
    ),
    "/context": SlashCommand("", "show what fills the window", context.context_command),
    "/usage": SlashCommand("", "show each turn's tokens and cost", context.usage_command),
    "/fold": SlashCommand("ID", "replace a tool call by a line", context.fold_command),
    "/pin": SlashCommand(
        "ID", "keep an item word for word", partial(context.mark_command, "pinned", "is pinned")
    ),
    "/exclude": SlashCommand(
        "ID", "leave an item out", partial(context.mark_command, "left_out", "is left out")
    ),
    "/unpin": SlashCommand(
        "ID", "take back a pin", partial(context.unmark_command, "pinned", "is no longer pinned")
    ),
    "/include": SlashCommand(
        "ID", "send an item again", partial(context.unmark_command, "left_out", "is sent again")
    ),
    "/memory": SlashCommand(
        "[accept | reject | clear]", "review what is remembered", project.memory_command
    ),
    "/diff": SlashCommand("[TURN | last]", "show what changed in files", diff_command),
    "/commit": SlashCommand(
        "[MESSAGE | auto]", "draft a commit of that, or make it", commit_command
    ),
    "/undo": SlashCommand(
        "[TURN] [preview | force]", "take back a turn's changes", partial(undo_command, redo=False)
    ),
    "/redo": SlashCommand(
        "[TURN] [preview | force]", "put them back", partial(undo_command, redo=True)
    ),
    "/rewind": SlashCommand(
        "[TURN] [files | both] [preview | force]",
        "go back to before a turn: the conversation, the files or both",
        rewind_command,
    ),
    "/plan": SlashCommand("", "show the model's checklist", project.plan_command),
    "/approve": SlashCommand(
        "[REMARKS]", "leave plan mode and start on the plan", project.approve_command
    ),
    "/permissions": SlashCommand(
        "[clear]", "list or forget what is always allowed", project.permissions_command
    ),
    "/mcp": SlashCommand("[NAME | restart NAME | login NAME]", "show the MCP servers", mcp_command),
    "/trust": SlashCommand(
        "[CODE | revoke]", "see what the project asks to run, and trust it", trust_command
    ),
    "/help": SlashCommand("", "list these commands", _help),
}
