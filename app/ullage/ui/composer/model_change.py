"""Says what a change of model means for the conversation, and asks first if that is much."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget
from shiboken6 import isValid

from ullage.agent.api import Conversation
from ullage.domain.errors import SetupError
from ullage.ui.app_state import AppState
from ullage.ui.line_list import LineList
from ullage.ui.overlay import Sheet
from ullage.ui.tasks import TaskRunner
from ullage.ui.theme.tokens import XS, S, scaled
from ullage.ui.widgets import Button, Label
from ullage.usage.bill import model_change_sentences

_NOTE_HEIGHT = 52
_HINT = "Point at another model to see whether the conversation fits, and what a change costs."
_NO_CHANGE = "A change to this model leaves no cache behind."


class ChangeNote(Label):
    """Describes a change to the model that is highlighted in the picker."""

    def __init__(self, tasks: TaskRunner, conversation: Conversation, models: LineList) -> None:
        super().__init__(kind="caption", wrap=True)
        self._tasks, self._conversation, self._models = tasks, conversation, models
        self._model_id: str | None = None
        self.setContentsMargins(S, XS, S, 0)
        self.setAlignment(Qt.AlignmentFlag.AlignTop)
        # A height that followed the text would move the list under the pointer.
        self.setFixedHeight(scaled(_NOTE_HEIGHT))
        models.currentRowChanged.connect(self._follow)
        models.model().dataChanged.connect(self._follow)  # A search puts other models in the rows.
        self._follow()

    def _follow(self) -> None:
        lines, at = self._models.lines, self._models.currentRow()
        model_id = lines[at].key if 0 <= at < len(lines) else ""
        if model_id != self._model_id:
            self._model_id = model_id
            self.setText(_HINT)
            if model_id and model_id != self._conversation.choice.chosen.model:
                self._tasks.spawn(self._describe(model_id))

    async def _describe(self, model_id: str) -> None:
        try:
            change = await self._conversation.billing.model_change(model_id)
            text = model_change_sentences(change) if change else _NO_CHANGE
        except SetupError as error:
            text = error.message
        if isValid(self) and model_id == self._model_id:
            self.setText(text)


async def change_model(window: QWidget, state: AppState, model_id: str) -> None:
    if (conversation := state.conversation) is None or model_id == conversation.choice.chosen.model:
        return
    change = await conversation.billing.model_change(model_id)
    if change is None or not change.is_notable:
        await conversation.switch_model(model_id)
        return
    sheet = Sheet(window, 460)
    accept = Button("Switch", "primary", on_click=sheet.dismiss)
    accept.clicked.connect(lambda: state.tasks.spawn(conversation.switch_model(model_id)))
    heading = Label(f"Switch to {change.name}?", "heading", wrap=True)
    about = Label(model_change_sentences(change), "muted", wrap=True)
    sheet.present(heading, about, sheet.button_row(accept), focus=accept)
