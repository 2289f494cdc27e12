"""Compacts a conversation with a summary that the user has read, and may have changed."""

from PySide6.QtWidgets import QWidget

from ullage.ui.context.editing import EditingSheet
from ullage.ui.desk import Desk

_ABOUT = (
    "The model will see this in place of the older part of the conversation. "
    "You can still read all of it, and undo this."
)


async def preview_summary(owner: QWidget, desk: Desk, focus: str = "") -> None:
    if (conversation := desk.conversation) is None:
        return
    draft = await conversation.context.draft(focus)

    async def apply(text: str) -> None:
        await conversation.context.apply_draft(None if text == draft else text)

    title = f"Summary of “{conversation.title[:40]}”"
    EditingSheet(owner, desk, title, _ABOUT, draft).ask("Compact", apply)
