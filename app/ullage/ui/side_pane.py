"""Opens, places and closes a pane that stands beside the conversation."""

import asyncio
import importlib
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QWidget

from ullage.ui.theme.tokens import scaled
from ullage.ui.view_state import view_state
from ullage.ui.window import MainWindow

if TYPE_CHECKING:
    from ullage.agent.api import Conversation

Pane = TypeVar("Pane", bound=QWidget)
_DEFAULT_PERCENT = 52


class SidePaneSwitch(QObject, Generic[Pane]):
    """The pane is imported and built when it is first wanted. Only one is open at a time."""

    module: ClassVar[str]
    share_key: ClassVar[str]
    """The pane's share of the width is saved under this key."""
    beside_min_px: ClassVar[int]
    """In less width than this, the pane replaces the conversation and does not stand beside it."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._state, self._splitter = window, window.state, window.panes
        self._pane: Pane | None = None
        """This is the pane while it is open, and None while it is closed."""
        self._state.side_pane_wanted.connect(lambda owner: None if owner is self else self._close())

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() is QEvent.Type.Resize:
            self._place()
        return False

    def _build(self) -> Pane:
        raise NotImplementedError

    def _covers(self, pane: Pane, *, fits_beside: bool) -> bool:
        """Return whether the pane is to hide the conversation."""
        return not fits_beside

    @cached_property
    def _built_pane(self) -> Pane:
        pane = self._build()
        pane.hide()
        self._splitter.addWidget(pane)
        self._splitter.installEventFilter(self)
        return pane

    def _with_pane(self, act: "Callable[[Pane, Conversation], None]") -> None:
        async def load_and_act(conversation: "Conversation") -> None:
            """Go in steps, because to import, build and show the pane at once would stall."""
            await asyncio.to_thread(importlib.import_module, self.module)
            pane = self._built_pane
            await asyncio.sleep(0)
            if conversation is self._state.conversation:
                act(pane, conversation)

        if conversation := self._state.conversation:
            self._state.tasks.spawn(load_and_act(conversation))

    def _show(self) -> None:
        self._state.page_wanted.emit("")
        if self._pane is None:
            self._state.side_pane_wanted.emit(self)
            self._pane = self._built_pane
            self._place()

    def _close(self) -> None:
        if pane := self._pane:
            self._pane, side = None, self._window.conversation_side
            if not side.isHidden():
                share = round(100 * pane.width() / self._splitter.width())
                view_state().setValue(self.share_key, share)
            side.show()
            self._window.composer.setFocus()
            pane.hide()

    def _place(self) -> None:
        if pane := self._pane:
            width, side = self._splitter.width(), self._window.conversation_side
            was_beside = not (pane.isHidden() or side.isHidden())
            side.setHidden(self._covers(pane, fits_beside=width >= scaled(self.beside_min_px)))
            pane.show()
            if not was_beside:
                percent = int(str(view_state().value(self.share_key, _DEFAULT_PERCENT)))
                sizes = [0] * self._splitter.count()
                sizes[self._splitter.indexOf(pane)] = share = width * percent // 100
                sizes[0] = width - share
                self._splitter.setSizes(sizes)
