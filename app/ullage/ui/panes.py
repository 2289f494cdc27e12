"""Opens and closes the terminal and Files panes, neither of which is imported before that."""

import asyncio
import importlib
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QObject
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QBoxLayout, QWidget

from ullage.ui.actions import add_action
from ullage.ui.commands.menus import keys_of
from ullage.ui.side_pane import SidePaneSwitch
from ullage.ui.terminal import TERMINAL_KEYS
from ullage.ui.theme.tokens import scaled
from ullage.ui.view_state import view_state
from ullage.ui.widgets import icon_button
from ullage.ui.window import MainWindow

if TYPE_CHECKING:
    from ullage.agent.api import Conversation
    from ullage.ui.files.pane import FilesPane
    from ullage.ui.terminal.pane import TerminalPane

_HEIGHT = "terminal/height"
_TERMINAL_MIN_PX, _TERMINAL_DEFAULT_PX = 96, 280
_TAKES_ITS_HEIGHT_FIRST = 1000
# The terminal leaves this much for the title bar, the composer and a little of the transcript.
_ABOVE_TERMINAL_PX = 280


class TerminalSwitch(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._state, self._side = window, window.state, window.conversation_side
        self._panes: dict[str, TerminalPane] = {}
        self._open_in: set[str] = set()
        """The projects whose terminal is shown whenever one of their conversations is."""
        self._height_px = 0
        action = add_action(window, "View", "Terminal", self._toggle, TERMINAL_KEYS)
        _add_button(window, "terminal", "Show or hide the terminal", action)
        self._state.switched.connect(self._place)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() is QEvent.Type.Resize:
            self._place()
        return False

    def _toggle(self) -> None:
        if conversation := self._state.conversation:
            pane = self._panes.get(conversation.workspace)
            if pane and pane.isVisible():
                self._hide(conversation.workspace)
            else:
                self._state.tasks.spawn(self._show(conversation))

    async def _show(self, conversation: "Conversation") -> None:
        module = await asyncio.to_thread(importlib.import_module, "ullage.ui.terminal.pane")
        if conversation is not self._state.conversation:
            return
        if (workspace := conversation.workspace) not in self._panes:
            pane = module.TerminalPane(self._state, conversation.files, workspace)
            self._panes[workspace] = pane
            pane.closed.connect(partial(self._hide, workspace))
            pane.dragged.connect(partial(self._drag, pane))
            layout = self._side.layout()
            assert isinstance(layout, QBoxLayout)
            layout.addWidget(pane, _TAKES_ITS_HEIGHT_FIRST)
            self._window.installEventFilter(self)
            self._height_px = int(str(view_state().value(_HEIGHT, _TERMINAL_DEFAULT_PX)))
        self._open_in.add(workspace)
        self._state.page_wanted.emit("")
        if self._side.isHidden():
            self._state.side_pane_wanted.emit(None)
        self._place()
        await asyncio.sleep(0)  # The shell starts at the size that the layout gives it.
        self._panes[workspace].start()

    def _hide(self, workspace: str) -> None:
        self._open_in.discard(workspace)
        self._window.composer.setFocus()
        self._place()

    def _drag(self, pane: QWidget, up_px: int) -> None:
        self._height_px = pane.height() + up_px
        self._place()
        view_state().setValue(_HEIGHT, pane.height())

    def _place(self) -> None:
        front = self._state.conversation.workspace if self._state.conversation else ""
        room_px = self._window.height() - scaled(_ABOVE_TERMINAL_PX)
        for workspace, pane in self._panes.items():
            pane.setMinimumHeight(_TERMINAL_MIN_PX)
            pane.setMaximumHeight(max(_TERMINAL_MIN_PX, min(self._height_px, room_px)))
            pane.setVisible(workspace == front and workspace in self._open_in)


class FilesSwitch(SidePaneSwitch["FilesPane"]):
    module = "ullage.ui.files.pane"
    share_key = "files/share"
    beside_min_px = 820

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        action = add_action(window, "View", "Files", self._toggle, "Ctrl+Shift+B")
        add_action(window, "File", "Go to file…", self._quick_open, "Ctrl+P")
        _add_button(window, "folder", "Show or hide the files", action)
        self._state.file_wanted.connect(lambda *place: self._open(lambda p: p.locate(*place)))
        self._state.switched.connect(self._follow_switch)
        self._state.quoted.connect(self._uncover)

    def _toggle(self) -> None:
        if self._pane and self._pane.isVisible():
            self._close()
        else:
            self._open(lambda pane: pane.browse())

    def _quick_open(self) -> None:
        self._open(lambda pane: pane.quick_open())

    def _open(self, act: "Callable[[FilesPane], None]") -> None:
        def prepare_and_act(pane: "FilesPane", conversation: "Conversation") -> None:
            pane.set_conversation(conversation)
            act(pane)

        self._with_pane(prepare_and_act)

    def _build(self) -> "FilesPane":
        from ullage.ui.files.pane import FilesPane

        pane = FilesPane(self._splitter, self._state)
        pane.wanted.connect(self._show)
        pane.closed.connect(self._close)
        return pane

    def _follow_switch(self) -> None:
        if self._pane and (conversation := self._state.conversation):
            self._pane.set_conversation(conversation)
        else:
            self._close()

    def _uncover(self) -> None:
        if self._window.conversation_side.isHidden():
            self._close()


def _add_button(window: MainWindow, icon: str, name: str, action: QAction) -> None:
    button = icon_button(icon, name, action.trigger, f"{action.text()} ({keys_of(action)})")
    window.title_bar.tools.addWidget(button)
    button.hide()
    window.state.switched.connect(lambda: button.setVisible(window.state.conversation is not None))
