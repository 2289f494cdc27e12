"""Slash commands that stand for a prompt, which a command's file or an MCP server supplies.

The user's text stays as it was typed. The prompt is fetched once, when that is sent, and goes with
it as attachments, which are then capped, masked and stored like any others.
"""

from collections.abc import Awaitable, Callable, Iterable, Sequence

from ullage.domain.messages import Attachment, UserMessage
from ullage.domain.text import first_word
from ullage_daemon.protocol.records import record

_TITLE = "The prompt for "


@record
class PromptCommand:
    command: str
    takes: str
    purpose: str
    fetch: Callable[[str, str], Awaitable[list[Attachment]]]
    """This takes a name for the attachments, and the text that follows the command."""
    warning: str = ""
    """The user is told this when they send the command."""

    @property
    def usage(self) -> str:
        return f"{self.command} {self.takes}".strip()


def described(commands: Iterable[PromptCommand]) -> dict[str, tuple[str, str]]:
    return {each.command: (each.takes, each.purpose) for each in commands}


def command_in(message: UserMessage, commands: Iterable[PromptCommand]) -> PromptCommand | None:
    word = first_word(message.text)[0]
    return next((each for each in commands if each.command.lower() == word), None)


async def attach_prompt(message: UserMessage, commands: Iterable[PromptCommand]) -> UserMessage:
    """Attach the prompt of the command that the message starts with, if it is one of these."""
    if (found := command_in(message, commands)) is None:
        return message
    fetched = await found.fetch(_TITLE + found.command, first_word(message.text)[1])
    return with_fetched(message, fetched)


def has_prompt(message: UserMessage) -> bool:
    title = _TITLE + first_word(message.text)[0]
    return any(each.name.lower() == title.lower() for each in message.attachments)


def with_fetched(message: UserMessage, fetched: Sequence[Attachment]) -> UserMessage:
    # A message that is edited and sent again still has what was fetched for it the first time.
    names = {each.name for each in fetched}
    kept = [each for each in message.attachments if each.name not in names]
    return message.model_copy(update={"attachments": (*kept, *fetched)})
