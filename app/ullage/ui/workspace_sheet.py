"""Asks for the workspace that an Anthropic key acts in, and goes on with the turn."""

from PySide6.QtWidgets import QLineEdit, QWidget
from shiboken6 import isValid

from ullage.agent.api import Conversation
from ullage.domain.errors import UllageError
from ullage.ui.app_state import AppState
from ullage.ui.overlay import Sheet
from ullage.ui.widgets import Button, ErrorLabel, Label

_ABOUT = (
    "This key is not tied to one workspace. Copy the ID from the Claude Console, under Settings, "
    "Workspaces. It is saved for every model that uses this key."
)


def workspace_button(state: AppState) -> Button:
    def ask() -> None:
        if state.conversation:
            WorkspaceSheet(button, state, state.conversation)

    button = Button("Enter the workspace ID…", on_click=ask)
    return button


class WorkspaceSheet(Sheet):
    def __init__(self, owner: QWidget, state: AppState, conversation: Conversation) -> None:
        super().__init__(owner, 440)
        self._state, self._conversation = state, conversation
        self._entry, self._error = QLineEdit(), ErrorLabel()
        self._entry.setAccessibleName("Workspace ID")
        self._entry.setPlaceholderText("wrkspc_…")
        self._accept = Button("Save and try again", "primary")
        self._accept.clicked.connect(lambda: state.tasks.spawn(self._save()))
        self._entry.returnPressed.connect(self._accept.click)
        self.present(
            Label("Which workspace should this key use?", "heading", wrap=True),
            Label(_ABOUT, "muted", wrap=True),
            self._entry,
            self._error,
            self.button_row(self._accept),
            focus=self._entry,
        )

    async def _save(self) -> None:
        state, conversation, typed = self._state, self._conversation, self._entry.text()
        assert state.agent
        self._accept.setEnabled(False)
        try:
            spec = (await conversation.model()).model.spec
            await state.agent.catalog.set_workspace_id(spec, typed)
        except UllageError as error:
            if isValid(self):
                self._error.present(error.message)
                self._accept.setEnabled(True)
            return
        if isValid(self):  # Esc may have closed the sheet meanwhile.
            self.dismiss()
            await conversation.retry()
