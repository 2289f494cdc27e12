"""The buttons that choose the model and the permission mode."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QCoreApplication, QSize, Qt
from PySide6.QtGui import QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QLineEdit, QWidget

from ullage.domain.modes import Mode
from ullage.ui.app_state import AppState
from ullage.ui.line_list import LineList, ListLine
from ullage.ui.overlay import Popover
from ullage.ui.theme.tokens import S, scaled
from ullage.ui.widgets import ENTER_KEYS, Button, Label, Part

_VISIBLE_LINES = 8
_NAME_WIDTH = 150
_CHEVRON_AND_PADDING_WIDTH = 44
MODES = {
    Mode.PLAN: ("Plan", "Reads and searches, and changes nothing."),
    Mode.ASK: ("Ask", "Asks before each edit and command."),
    Mode.AUTO: ("Auto", "Edits the project and runs sandboxed commands."),
    Mode.FULL: ("Full access", "Never asks, and runs commands with no sandbox."),
}


class ModePicker(Button):
    def __init__(self, state: AppState) -> None:
        super().__init__(kind="quiet", on_click=self._open)
        self._state = state
        state.watch(self._refresh, state.mode_changed, state.project_changed)
        self.hide()

    def _no_sandbox_reason(self) -> str | None:
        welcome = self._state.conversation and self._state.conversation.files.welcome
        return welcome.no_sandbox_reason if welcome else None

    def _refresh(self) -> None:
        conversation = self._state.conversation
        self.setVisible(conversation is not None)
        if conversation:
            mode = conversation.mode
            is_unsandboxed = mode is Mode.AUTO and self._no_sandbox_reason()
            name = "Auto, no sandbox" if is_unsandboxed else MODES[mode][0]
            self.present(name, "warning" if mode is Mode.FULL else "shield")
            self.setAccessibleName(f"Permissions: {name}")

    def _open(self) -> None:
        if (conversation := self._state.conversation) is None:
            return
        lines = [
            ListLine(key=mode, text=name, detail=detail, icon="check" * (mode is conversation.mode))
            for mode, (name, detail) in MODES.items()
        ]
        popover = Popover(self, 360)
        choices = _PickerList("Modes", lines, popover, lambda key: conversation.set_mode(Mode(key)))
        parts: list[Part] = [choices]
        if reason := self._no_sandbox_reason():
            parts.append(_note(f"Here, Auto asks before each command. {reason}"))
        popover.present(*parts, focus=choices)


class ModelPicker(Button):
    def __init__(self, state: AppState) -> None:
        super().__init__(kind="quiet", on_click=self._open)
        self._state = state
        self._name = self._short_name = ""
        self.setMinimumWidth(80)  # In a narrow window it gives way, so that the meter need not.
        self.setLayoutDirection(Qt.LayoutDirection.RightToLeft)  # The chevron follows the name.
        state.watch(self._refresh, state.model_changed, state.configured)
        self.hide()

    def _refresh(self) -> None:
        agent, conversation = self._state.agent, self._state.conversation
        self.setVisible(conversation is not None)
        if agent and conversation:
            names = (m.name for m in agent.catalog.models() if m.id == conversation.model_id)
            self._name = next(names, conversation.model_id) or "No model"
            self._short_name = self._name.rpartition("/")[2]  # As in `vendor/model`.
            self._elide()
            self.updateGeometry()

    def sizeHint(self) -> QSize:
        width = min(self.fontMetrics().horizontalAdvance(self._short_name) + 1, scaled(_NAME_WIDTH))
        return QSize(width + _CHEVRON_AND_PADDING_WIDTH, super().sizeHint().height())

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._elide()

    def _elide(self) -> None:
        room = self.width() - _CHEVRON_AND_PADDING_WIDTH
        shown = self.fontMetrics().elidedText(self._short_name, Qt.TextElideMode.ElideRight, room)
        self.present(f"\N{LEFT-TO-RIGHT MARK}{shown}\N{LEFT-TO-RIGHT MARK}", "chevron-down")
        self.setAccessibleName(f"Model: {self._name}")

    def _open(self) -> None:
        pick_model(self, self._state, partial(switch_model, self.window(), self._state))


def switch_model(window: QWidget, state: AppState, model_id: str) -> None:
    from ullage.ui.composer.model_change import change_model  # The first paint has no need of it.

    state.tasks.spawn(change_model(window, state, model_id))


def pick_model(anchor: QWidget, state: AppState, choose: Callable[[str], None]) -> None:
    if state.agent is None or (conversation := state.conversation) is None:
        return
    lines = [
        ListLine(
            key=model.id,
            text=model.name,
            note=f"{model.window.tokens:,}" + " assumed" * (model.window.source == "assumed"),
            tip=model.id,
            icon="check" * (model.id == conversation.model_id),
        )
        for model in state.agent.catalog.models()
    ]
    popover = Popover(anchor, 400)
    choices = _PickerList("Models", lines, popover, choose)
    add = Button("Add a model…", "nav", icon="plus", on_click=popover.dismiss)
    add.clicked.connect(state.setup_wanted)
    parts = [choices, *map(_note, state.model_notices[:2]), add]
    if len(lines) > 1 and not state.is_new:
        from ullage.ui.composer.model_change import ChangeNote

        parts.insert(1, ChangeNote(state.tasks, conversation, choices))
    if len(lines) > _VISIBLE_LINES:
        parts.insert(0, _ModelSearch(choices))
    popover.present(*parts, focus=parts[0])


def _note(text: str) -> Label:
    note = Label(text, "warning", wrap=True)
    note.setContentsMargins(S, 0, S, S)
    return note


class _PickerList(LineList):
    def __init__(
        self, name: str, lines: Sequence[ListLine], popover: Popover, choose: Callable[[str], None]
    ) -> None:
        super().__init__(name, is_picker=True)
        self._all = lines
        self.setFixedHeight(sum(line.height for line in lines[:_VISIBLE_LINES]))
        self.set_lines(lines)
        self.setCurrentRow(next((index for index, line in enumerate(lines) if line.icon), 0))
        self.chosen.connect(popover.dismiss)
        self.chosen.connect(lambda line: choose(line.key))

    def apply_filter(self, query: str) -> None:
        words = query.casefold().split()
        texts = ((line, f"{line.text} {line.key}".casefold()) for line in self._all)
        self.set_lines([line for line, text in texts if all(word in text for word in words)])
        self.setCurrentRow(0)


class _ModelSearch(QLineEdit):
    """Narrows the list, and passes it the keys that move in it."""

    def __init__(self, choices: _PickerList) -> None:
        super().__init__(placeholderText="Search models")
        self._choices = choices
        self.setAccessibleName("Search models")
        self.textChanged.connect(choices.apply_filter)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        keys = Qt.Key
        if event.key() in (keys.Key_Up, keys.Key_Down, *ENTER_KEYS):
            QCoreApplication.sendEvent(self._choices, event)
        else:
            super().keyPressEvent(event)
