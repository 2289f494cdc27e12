"""The sidebar's commands in the window's menus and palette, with their keys."""

import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtGui import QAction

from ullage.ui.actions import add_action
from ullage.ui.app_state import AppState
from ullage.ui.sidebar.conversations import ConversationList

if TYPE_CHECKING:
    from ullage.domain.conversations import ConversationRow

# On macOS, Qt's Ctrl is the command key, with which Tab belongs to the system.
_CONTROL = "Meta" if sys.platform == "darwin" else "Ctrl"


def add_conversation_actions(lines: ConversationList, state: AppState) -> None:
    def add(text: str, act: Callable[["ConversationRow"], None], keys: str = "") -> QAction:
        def act_on_front() -> None:
            if state.front_row:
                act(state.front_row)

        return add_action(lines, "Conversation", text, act_on_front, keys)

    def refresh() -> None:
        subject = state.front_row
        for action in (rename, *exports, archive, delete):
            action.setEnabled(subject is not None)
        archive.setText(
            f"{'Unarchive' if subject and subject.is_archived else 'Archive'} conversation"
        )

    commands = lines.commands
    for text, by, keys in [("Next", 1, "Tab"), ("Previous", -1, "Shift+Tab")]:
        step = partial(lines.step, by)
        add_action(lines, "View", f"{text} conversation", step, f"{_CONTROL}+{keys}")
    rename = add("Rename conversation…", commands.rename, "F2")
    exports = (
        add("Export as Markdown…", partial(commands.export, "markdown"), "Ctrl+Shift+E"),
        add("Export as JSON…", partial(commands.export, "json")),
    )
    archive = add("Archive conversation", commands.toggle_archived)
    delete = add("Delete conversation…", commands.delete)
    state.watch(refresh, state.listed)
    refresh()
