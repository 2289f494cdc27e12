"""The table of commands. A turn has no need of it, so `--print` imports it on first use."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from ullage.agent.conversation import Conversation
from ullage.agent.slash import context, project
from ullage.agent.slash.changes import commit_command, diff_command, rewind_command, undo_command
from ullage.agent.slash.project import mcp_command, trust_command
from ullage.agent.slash.words import first_word
from ullage.domain.errors import UllageError


@dataclass(frozen=True)
class Command:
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
    "/compact": Command(
        "[INSTRUCTIONS] | preview [INSTRUCTIONS] | apply[: TEXT] | undo",
        "summarise older history now, or see and edit the summary first",
        context.compact_command,
    ),
    "/context": Command("", "show what fills the window", context.context_command),
    "/usage": Command("", "show each turn's tokens and cost", context.usage_command),
    "/fold": Command("ID", "replace a tool call by a line", context.fold_command),
    "/pin": Command(
        "ID", "keep an item word for word", partial(context.mark_command, "pinned", "is pinned")
    ),
    "/exclude": Command(
        "ID", "leave an item out", partial(context.mark_command, "left_out", "is left out")
    ),
    "/unpin": Command(
        "ID", "take back a pin", partial(context.unmark_command, "pinned", "is no longer pinned")
    ),
    "/include": Command(
        "ID", "send an item again", partial(context.unmark_command, "left_out", "is sent again")
    ),
    "/memory": Command(
        "[accept | reject | clear]", "review what is remembered", project.memory_command
    ),
    "/diff": Command("[TURN | last]", "show what changed in files", diff_command),
    "/commit": Command("[MESSAGE | auto]", "draft a commit of that, or make it", commit_command),
    "/undo": Command(
        "[TURN] [preview | force]", "take back a turn's changes", partial(undo_command, redo=False)
    ),
    "/redo": Command("[TURN] [preview | force]", "put them back", partial(undo_command, redo=True)),
    "/rewind": Command(
        "[TURN] [files | both] [preview | force]",
        "go back to before a turn: the conversation, the files or both",
        rewind_command,
    ),
    "/plan": Command("", "show the model's checklist", project.plan_command),
    "/approve": Command(
        "[REMARKS]", "leave plan mode and start on the plan", project.approve_command
    ),
    "/permissions": Command(
        "[clear]", "list or forget what is always allowed", project.permissions_command
    ),
    "/mcp": Command("[NAME | restart NAME | login NAME]", "show the MCP servers", mcp_command),
    "/trust": Command(
        "[CODE | revoke]", "see what the project asks to run, and trust it", trust_command
    ),
    "/help": Command("", "list these commands", _help),
}
