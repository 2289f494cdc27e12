"""The button that shows the model in use, and the list in which it and its effort are chosen."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QWidget

from ullage.domain.effort import effort_name
from ullage.ui.app_state import AppState
from ullage.ui.theme.tokens import S, scaled
from ullage.ui.widgets import Button, Icon, Label, row

if TYPE_CHECKING:
    from ullage.agent.api import Conversation

_TEXT_WIDTH = 220
_CHEVRON_AND_PADDING_WIDTH = 44


class ModelPicker(Button):
    def __init__(self, state: AppState) -> None:
        super().__init__(kind="quiet", on_click=self._open)
        self._state = state
        self._name = self._effort = ""
        self.setMinimumWidth(80)  # A very long name is shortened, and not the other pickers.
        self.setLayoutDirection(Qt.LayoutDirection.RightToLeft)  # The chevron follows the name.
        state.watch(self._refresh, state.model_changed, state.configured, state.status_changed)
        state.picker_wanted.connect(lambda what: self._open(at_effort=what == "effort"))
        self.hide()

    def _refresh(self) -> None:
        conversation = self._state.conversation
        self.setVisible(conversation is not None)
        if conversation:
            name, effort = _names(conversation, conversation.model_id, conversation.effort)
            self._name, self._effort = name, effort and f" · {effort}"
            self._elide()
            self.updateGeometry()

    @property
    def _short_name(self) -> str:
        return self._name.rpartition("/")[2]  # A name may be `vendor/model`.

    def sizeHint(self) -> QSize:
        width = self.fontMetrics().horizontalAdvance(self._short_name + self._effort) + 2
        width = min(width, scaled(_TEXT_WIDTH)) + _CHEVRON_AND_PADDING_WIDTH
        return QSize(width, super().sizeHint().height())

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._elide()

    def _elide(self) -> None:
        metrics, room = self.fontMetrics(), self.width() - _CHEVRON_AND_PADDING_WIDTH
        shown = self._short_name + self._effort
        if metrics.horizontalAdvance(shown) > room:
            # The effort gives way once it would take half of the room. The version at the end of
            # the name stays.
            effort = self._effort * (metrics.horizontalAdvance(self._effort) < room // 2)
            room -= metrics.horizontalAdvance(effort)
            shown = (
                metrics.elidedText(self._short_name, Qt.TextElideMode.ElideMiddle, room) + effort
            )
        self.present(f"\N{LEFT-TO-RIGHT MARK}{shown}\N{LEFT-TO-RIGHT MARK}", "chevron-down")
        self.setAccessibleName(f"Model: {self._name}{self._effort}")

    def _open(self, *, at_effort: bool = False) -> None:
        if not self.isVisible():  # Another page is in front of the conversation.
            self._state.page_wanted.emit("")
        choose = partial(switch_model, self.window(), self._state)
        pick_model(self, self._state, choose, at_effort=at_effort)


class NextModelNote(QWidget):
    """Says what the next turn will use, while the running one has another model or effort."""

    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._state, self._words = state, Label(kind="caption", wrap=True)
        line = row(Icon("clock"), self._words)
        line.setContentsMargins(S, 0, S, 0)
        line.setStretchFactor(self._words, 1)
        self.setLayout(line)
        state.watch(self._refresh, state.model_changed)
        self.hide()

    def _refresh(self) -> None:
        conversation = self._state.conversation
        waiting = conversation.choice.waiting if conversation else None
        if conversation and waiting:
            names = filter(None, _names(conversation, waiting.model, waiting.effort))
            self._words.setText(f"From the next turn: {' · '.join(names)}")
        self.setVisible(waiting is not None)


def _names(conversation: "Conversation", model: str | None, chosen: str | None) -> tuple[str, str]:
    """The model's name, and that of the effort which it is sent, if any."""
    if (info := conversation.choice.catalog.describe(model or "")) is None:
        return model or "No model", ""
    effort = info.effort_for(chosen)
    return info.name, effort_name(effort) if effort else ""


# The first paint has no need of the modules that these two import.


def switch_model(window: QWidget, state: AppState, model_id: str) -> None:
    from ullage.ui.composer.model_change import change_model

    state.tasks.spawn(change_model(window, state, model_id))


def pick_model(
    anchor: QWidget, state: AppState, choose: Callable[[str], None], *, at_effort: bool = False
) -> None:
    from ullage.ui.composer.model_list import ModelPopover

    if state.conversation:
        ModelPopover(anchor, state, state.conversation, choose).open(at_effort=at_effort)
