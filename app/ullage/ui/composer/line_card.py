"""A card of one-line items above the composer, and the one that lists background commands."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QScrollArea, QWidget

from ullage.ui.app_state import AppState
from ullage.ui.composer.notes import glimpse
from ullage.ui.theme.tokens import SMALL_PX, XS, M, keep_styled, mono_font, scaled
from ullage.ui.widgets import Button, Card, Icon, Label, Part, column, holder, row

_LINE_HEIGHT = 28
_VISIBLE_LINES = 3


class LineCard(Card):
    def __init__(self, name: str) -> None:
        self._area = QScrollArea(widgetResizable=True)
        self._area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        super().__init__(self._area, margin=XS)
        self._lines: list[QWidget] = []
        self.setAccessibleName(name)
        keep_styled(self, self._fit)
        self.hide()

    def present(self, lines: Sequence[Sequence[Part]]) -> None:
        self._lines = [holder(row(*parts)) for parts in lines]
        for line in self._lines:
            line.setContentsMargins(M, 0, 0, 0)
        if old := self._area.takeWidget():  # One of its buttons may be in the middle of a click.
            old.setParent(self)
            old.deleteLater()
        self._area.setWidget(holder(column(*self._lines, spacing=0)))
        self._fit()
        self.setVisible(bool(lines))

    def _fit(self) -> None:
        for line in self._lines:
            line.setFixedHeight(scaled(_LINE_HEIGHT))
        self._area.setFixedHeight(scaled(_LINE_HEIGHT) * min(len(self._lines), _VISIBLE_LINES))


if TYPE_CHECKING:
    from ullage_daemon.protocol.tools import BackgroundCommand


class BackgroundList(LineCard):
    def __init__(self, state: AppState) -> None:
        super().__init__("Background commands")
        self._state = state
        self._shown: tuple[BackgroundCommand, ...] = ()
        state.watch(self._refresh, state.project_changed)

    def _refresh(self) -> None:
        commands = self._state.conversation.files.background if self._state.conversation else ()
        if commands != self._shown:
            self._shown = commands
            self.present(list(map(self._line, commands)))

    def _line(self, command: "BackgroundCommand") -> list[Part]:
        text = glimpse(command.command)
        keep_styled(text, lambda: text.setFont(mono_font(SMALL_PX)))
        stop = Button("Stop", "quiet", icon="stop")
        stop.setAccessibleName(f"Stop {text.text()}")
        stop.clicked.connect(partial(self._stop, command.id))
        return [Icon("terminal", "accent"), Label("Running", "caption"), text, None, stop]

    def _stop(self, command_id: int) -> None:
        if conversation := self._state.conversation:
            self._state.tasks.spawn(conversation.files.stop_background(command_id))
