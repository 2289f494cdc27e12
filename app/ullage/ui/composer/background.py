"""The commands that the conversation has left running, each with a button to stop it."""

from functools import partial
from typing import TYPE_CHECKING

from ullage.ui.composer.line_card import LineCard
from ullage.ui.composer.notes import glimpse
from ullage.ui.desk import Desk
from ullage.ui.theme.tokens import SMALL_PX, keep_styled, mono_font
from ullage.ui.widgets import Button, Icon, Label, Part

if TYPE_CHECKING:
    from ullage_daemon.protocol.tools import BackgroundCommand


class BackgroundList(LineCard):
    def __init__(self, desk: Desk) -> None:
        super().__init__("Background commands")
        self._desk = desk
        self._shown: tuple[BackgroundCommand, ...] = ()
        desk.watch(self._refresh, desk.project_changed)

    def _refresh(self) -> None:
        commands = self._desk.conversation.files.background if self._desk.conversation else ()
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
        if conversation := self._desk.conversation:
            self._desk.tasks.spawn(conversation.files.stop_background(command_id))
