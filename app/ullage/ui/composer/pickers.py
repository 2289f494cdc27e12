"""The button that chooses the permission mode, and the list that each picker opens."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QSize

from ullage.domain.modes import MODES, Mode
from ullage.ui.app_state import AppState
from ullage.ui.line_list import LineList, ListLine
from ullage.ui.overlay import Popover
from ullage.ui.theme.tokens import S
from ullage.ui.widgets import Button, Label, Part

_VISIBLE_LINES = 6


class ModePicker(Button):
    def __init__(self, state: AppState) -> None:
        super().__init__(kind="quiet", on_click=self._open)
        self._state = state
        state.watch(self._refresh, state.mode_changed, state.project_changed)
        self.hide()

    def _no_sandbox_reason(self) -> str | None:
        daemon_info = self._state.conversation and self._state.conversation.files.daemon_info
        return daemon_info.no_sandbox_reason if daemon_info else None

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
        choices = PickerList("Modes", lines, popover, lambda key: conversation.set_mode(Mode(key)))
        parts: list[Part] = [choices]
        if reason := self._no_sandbox_reason():
            parts.append(warning_note(f"Here, Auto asks before each command. {reason}"))
        popover.present(*parts, focus=choices)


def warning_note(text: str) -> Label:
    note = Label(text, "warning", wrap=True)
    note.setContentsMargins(S, 0, S, S)
    return note


class PickerList(LineList):
    def __init__(
        self, name: str, lines: Sequence[ListLine], popover: Popover, choose: Callable[[str], None]
    ) -> None:
        super().__init__(name, is_picker=True)
        self._height = sum(line.height for line in lines[:_VISIBLE_LINES])
        self.set_lines(lines)
        self.setCurrentRow(next((index for index, line in enumerate(lines) if line.icon), 0))
        self.chosen.connect(popover.dismiss)
        self.chosen.connect(lambda line: choose(line.key))

    def sizeHint(self) -> QSize:
        return QSize(0, self._height)

    def minimumSizeHint(self) -> QSize:
        return QSize()  # In a low window the list gives way, and scrolls.
