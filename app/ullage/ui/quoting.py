"""Attaches what is selected in the terminal or in a file to the message being written."""

from collections.abc import Callable

from ullage.agent.api import ProjectFiles
from ullage.domain.messages import UserMessage
from ullage.ui.app_state import AppState
from ullage.ui.widgets import Button, keys_label

QUOTE_KEYS = "Ctrl+Shift+L"


def quote_button(on_click: Callable[[], object]) -> Button:
    """Make the button that a pane shows while something is selected in it."""
    button = Button("Add to message", "quiet", icon="comment", on_click=on_click)
    button.setToolTip(f"Attach the selection to your message ({keys_label(QUOTE_KEYS)})")
    button.hide()
    return button


def quote(
    state: AppState, files: ProjectFiles, name: str, text: str, path: str | None = None
) -> None:
    """Attach a selection to the message being written, with its secrets masked."""

    async def attach() -> None:
        attachment = await files.quote(name, text, path)
        if state.conversation is conversation:
            state.quoted.emit(UserMessage(text="", attachments=(attachment,)))

    if (conversation := state.conversation) and text.strip():
        state.tasks.spawn(attach())
