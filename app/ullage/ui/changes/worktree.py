"""Starts a conversation in a git worktree, and names the branch of the one in front."""

from contextlib import suppress
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtGui import QGuiApplication

from ullage.domain.errors import UllageError
from ullage.domain.text import shorten
from ullage.ui.actions import add_action
from ullage.ui.conversations import start_conversation
from ullage.ui.sidebar.sidebar import ask_for_folder
from ullage.ui.widgets import Button, plain_tip
from ullage.ui.window import MainWindow

if TYPE_CHECKING:
    from ullage.agent.api import Conversation
    from ullage.domain.live import Update

_BRANCH_MAX_CHARS = 24


class WorktreeController(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._state = window, window.state
        self._branch = ""
        self._button = Button(kind="quiet", icon="worktree")
        self._button.clicked.connect(lambda: QGuiApplication.clipboard().setText(self._branch))
        self._button.hide()
        window.title_bar.tools.insertWidget(0, self._button)
        self._action = add_action(
            window, "File", "New conversation in a worktree", self._begin, "Ctrl+Shift+N"
        )
        self._state.switched.connect(self._follow_switch)
        self._state.updated.connect(self._follow_update)

    def _begin(self) -> None:
        if conversation := self._state.conversation:
            self._action.setEnabled(False)
            self._button.present("Making a worktree…", "worktree")
            self._button.show()
            self._state.tasks.spawn(self._create(conversation.workspace))
        else:
            ask_for_folder(self._window, self._state)

    async def _create(self, workspace: str) -> None:
        try:
            await start_conversation(self._state, workspace, worktree=True)
        except UllageError:
            self._follow_switch()
            raise
        finally:
            self._action.setEnabled(True)

    def _follow_switch(self) -> None:
        self._button.hide()
        if conversation := self._state.conversation:
            self._state.tasks.spawn(self._name_branch(conversation))

    def _follow_update(self, conversation: "Conversation", update: "Update") -> None:
        if self._button.isHidden() or conversation is not self._state.conversation:
            return
        from ullage.domain.events import Entry, TurnEnd

        if isinstance(update, Entry) and isinstance(update.event, TurnEnd):
            self._state.tasks.spawn(
                self._name_branch(conversation)
            )  # The model may have switched it.

    async def _name_branch(self, conversation: "Conversation") -> None:
        if (folder := conversation.workspace) == conversation.files.origin:
            return
        with suppress(UllageError):  # A folder that has gone is told of when it is worked in.
            branch = await conversation.files.branch()
            if conversation is self._state.conversation:
                self._branch = branch or ""
                self._button.present(shorten(branch or "no branch", _BRANCH_MAX_CHARS), "worktree")
                self._button.setAccessibleName(f"Copy the branch's name: {self._branch}")
                self._button.setToolTip(plain_tip(f"In {folder}\nClick to copy the branch's name."))
                self._button.show()
