"""Gives the composer's text to the conversation, unless the window has a page or a sheet for it."""

from PySide6.QtWidgets import QWidget

from ullage.agent.api import Conversation, When
from ullage.ui.app_state import AppState
from ullage.ui.composer.content import DraftContent
from ullage.ui.context_sheets import edit_memory, preview_summary


async def submit(
    content: DraftContent,
    conversation: Conversation,
    owner: QWidget,
    state: AppState,
    after_turn: bool,
) -> DraftContent:
    """Return what stays in the composer: a command has no use for attachments."""
    words = content.text.split(maxsplit=2)
    match [word.lower() for word in words[:2]]:
        case ["/context"]:
            state.page_wanted.emit("context")
        case ["/usage"]:
            state.page_wanted.emit("turns")
        case ["/memory"]:
            await edit_memory(owner, state)
        case ["/compact", "preview"]:
            await preview_summary(owner, state, "".join(words[2:]))
        case _:
            when = When.AFTER_TURN if after_turn else When.NOW
            if (answer := await conversation.submit(content.message(), when)) is None:
                return DraftContent()
            if answer and conversation is state.conversation:
                state.replied.emit(content.text.strip(), answer)
    return DraftContent(attachments=content.attachments)
