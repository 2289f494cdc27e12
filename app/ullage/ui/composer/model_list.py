"""The model picker's popover: every model with its window and price, and the efforts."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QCoreApplication, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QButtonGroup, QLineEdit, QWidget
from shiboken6 import isValid

from ullage.agent.api import Conversation
from ullage.domain.effort import effort_name, offered_efforts
from ullage.domain.window import Source
from ullage.models.catalog import ModelInfo
from ullage.ui.app_state import AppState
from ullage.ui.composer.model_change import ChangeNote
from ullage.ui.composer.pickers import PickerList, warning_note
from ullage.ui.line_list import ListLine
from ullage.ui.overlay import Popover
from ullage.ui.theme.tokens import XS, S
from ullage.ui.widgets import ENTER_KEYS, Button, ElidedLabel, Label, Part, column, row
from ullage.ui.wording import short_number

_WIDTH = 500


class ModelPopover(Popover):
    def __init__(
        self,
        anchor: QWidget,
        state: AppState,
        conversation: Conversation,
        choose: Callable[[str], None],
    ) -> None:
        super().__init__(anchor, _WIDTH)
        self._state, self._conversation = state, conversation
        self._catalog = conversation.choice.catalog
        self._models = self._catalog.models()
        self._list = PickerList("Models", list(map(self._line, self._models)), self, choose)
        self._list.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # The search passes it the keys.
        self._search = _ModelSearch(self._list)
        self._search.textChanged.connect(self._filter)
        self._no_match = Label("No model matches. Try fewer letters.", "muted")
        self._no_match.setParent(self._list)
        self._no_match.move(S, S)
        self._no_match.hide()

    def open(self, *, at_effort: bool) -> None:
        state, conversation = self._state, self._conversation
        parts: list[Part] = [self._search, self._list]
        focus: QWidget = self._search
        if len(self._models) > 1 and not state.is_new:
            parts.append(ChangeNote(state.tasks, conversation, self._list))
        chosen = conversation.choice.chosen
        if model := self._catalog.describe(chosen.model):
            parts.append(efforts := _EffortRow(model, chosen.effort, self._set_effort))
            focus = (at_effort and efforts.group.checkedButton()) or focus
        add = Button("Add a model…", "nav", icon="plus", on_click=self.dismiss)
        add.clicked.connect(state.setup_wanted)
        self.present(*parts, *map(warning_note, state.model_notices[:2]), add, focus=focus)
        self._list.scrollToItem(self._list.currentItem())
        state.tasks.spawn(self._add_prices())

    async def _add_prices(self) -> None:
        await self._catalog.look_up_prices()
        if isValid(self):
            priced = {model.id: model for model in self._catalog.models()}
            self._models = [priced.get(model.id, model) for model in self._models]
            self._show_matches()

    def _show_matches(self) -> None:
        query = self._search.text()
        self._list.set_lines([self._line(model) for model in self._models if model.matches(query)])
        self._no_match.setVisible(bool(query) and not self._list.lines)

    def _filter(self) -> None:
        self._show_matches()
        self._list.setCurrentRow(0)

    def _set_effort(self, effort: str | None) -> None:
        self.dismiss()
        self._state.tasks.spawn(self._conversation.set_effort(effort))

    def _line(self, model: ModelInfo) -> ListLine:
        assumed = " (assumed)" * (model.window.source is Source.ASSUMED)
        return ListLine(
            key=model.id,
            text=model.name,
            note=model.provider,
            detail=f"{short_number(model.window.tokens)} window{assumed} · {_price_words(model)}",
            tip=model.id,
            icon="check" * (model.id == self._conversation.choice.chosen.model),
        )


def _price_words(model: ModelInfo) -> str:
    if model.in_plan:
        return "in your plan"
    if (price := model.price) is None:
        return "price unknown"
    if not (price.input or price.output):
        return "free"
    return f"{_dollars(price.input)} in, {_dollars(price.output)} out per million tokens"


def _dollars(amount: float) -> str:
    return f"${amount:.3g}" if amount < 0.1 else f"${amount:,.2f}".removesuffix(".00")


class _EffortRow(QWidget):
    """The efforts of the chosen model, and not of the one that the pointer passes on its way."""

    def __init__(
        self, model: ModelInfo, chosen: str | None, choose: Callable[[str | None], None]
    ) -> None:
        super().__init__()
        self.group = QButtonGroup(self)
        efforts = offered_efforts(model.reasoning)
        current = chosen and model.effort_for(chosen)
        for effort in dict.fromkeys([None, *efforts, current]) if efforts else ():
            button = Button(effort_name(effort), "quiet", on_click=partial(choose, effort))
            button.setAccessibleName(f"Effort: {effort_name(effort)}")
            button.setCheckable(True)
            button.setChecked(effort == current)
            self.group.addButton(button)
        about = f"Effort for {model.name}, in this conversation"
        caption = row(ElidedLabel(about if efforts else f"{model.name} has no efforts.", "caption"))
        caption.setContentsMargins(S, XS, S, 0)
        self.setLayout(column(caption, row(*self.group.buttons(), None, spacing=0), spacing=XS))


class _ModelSearch(QLineEdit):
    """Passes the list the keys that move in it."""

    def __init__(self, choices: PickerList) -> None:
        super().__init__(placeholderText="Search models and providers", maxLength=200)
        self._choices = choices
        self.setAccessibleName("Search models")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        keys = Qt.Key
        moves = keys.Key_Up, keys.Key_Down, keys.Key_PageUp, keys.Key_PageDown
        if event.key() in (*moves, *ENTER_KEYS):
            QCoreApplication.sendEvent(self._choices, event)
        else:
            super().keyPressEvent(event)
