"""The commands that the window carries out itself, and the question about an unknown one."""

import difflib
import re
from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from ullage.agent.api import Conversation, list_commands
from ullage.domain.options import ConversationSpec
from ullage.domain.text import first_word, shorten
from ullage.ui.app_state import AppState
from ullage.ui.composer.composer import shell_command_in
from ullage.ui.context_sheets import edit_memory, preview_summary
from ullage.ui.conversations import bring_forward
from ullage.ui.overlay import Sheet
from ullage.ui.widgets import Button, Label, row

# A word with a second slash in it is a path.
_COMMAND_NAME = re.compile(r"/\w[\w.:-]*")
_NAME_CHARS = 64


async def run_in_window(
    text: str, owner: QWidget, state: AppState, conversation: Conversation
) -> bool:
    """Carry out the command, or return False if the text is not one of the window's."""
    name, rest = first_word(text)
    match name, first_word(rest):
        case _ if command := shell_command_in(text):
            output = await conversation.run_shell(command)
            if conversation is state.conversation:
                state.replied.emit(f"$ {command}", output)
        case "/new" | "/clear", _:
            chosen = conversation.choice.chosen
            spec = ConversationSpec(
                conversation.workspace,
                model=chosen.model or None,
                effort=chosen.effort,
                mode=conversation.mode,
            )
            await bring_forward(state, spec)
            state.quoted.emit(rest)
        case "/model" | "/effort", ("", _):
            state.picker_wanted.emit(name.removeprefix("/"))
        case "/context", ("", _):
            state.page_wanted.emit("context")
        case "/usage", ("", _):
            state.page_wanted.emit("turns")
        case "/memory", ("", _):
            await edit_memory(owner, state)
        case "/compact", ("preview", focus):
            await preview_summary(owner, state, focus)
        case _:
            return False
    return True


async def ask_if_unknown(
    text: str, owner: QWidget, conversation: Conversation, send: Callable[[], None]
) -> bool:
    """If the text starts like a command that does not exist, ask whether to `send` it."""
    name, _ = first_word(text)
    if not _COMMAND_NAME.fullmatch(name) or conversation.is_command(text):
        return False
    known = [*await list_commands(conversation)]
    if name not in known:  # A server may be slow, so it is asked last.
        known += map(str.lower, await conversation.files.mcp_prompts())
    if name in known:
        return False
    name = shorten(name, _NAME_CHARS)
    guess = "".join(
        f"Did you mean {each}? " for each in difflib.get_close_matches(name, known, 1, 0.7)
    )
    sheet = Sheet(owner, 440)
    edit = Button("Keep editing", "primary", on_click=sheet.dismiss)
    anyway = Button("Send as a message", on_click=sheet.dismiss)
    anyway.clicked.connect(lambda: send())
    sheet.present(
        Label(f"There is no command {name}", "heading", wrap=True),
        Label(f"{guess}Type / to see the commands. Nothing has been sent.", "muted", wrap=True),
        row(None, anyway, edit),
        focus=edit,
    )
    return True
