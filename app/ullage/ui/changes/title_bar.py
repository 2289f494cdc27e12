"""The title bar's count of changes, which opens the review pane."""

import asyncio
import importlib
from functools import cached_property
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtWidgets import QWidget

from ullage.domain.errors import UllageError
from ullage.domain.modes import Mode
from ullage.ui.actions import add_action
from ullage.ui.theme.tokens import scaled
from ullage.ui.view_state import view_state
from ullage.ui.widgets import Button, add_parts
from ullage.ui.window import MainWindow
from ullage.ui.wording import count

if TYPE_CHECKING:
    from ullage.agent.api import Conversation, Scope
    from ullage.domain.live import Update
    from ullage.ui.changes.pane import ChangesPane

# In less width than this, the pane replaces the conversation and does not stand beside it.
_BESIDE_MIN_WIDTH = 880
# This delay lets a conversation open first, and makes one comparison of a burst of calls.
_REFRESH_DELAY_MS = 200
_SHARE = "changes/share"


class ChangesSwitch(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._state, self._panes = window, window.state, window.panes
        self._pane: ChangesPane | None = None
        """This is the review pane while it is open, and None while it is closed."""
        self._is_counting = False
        self._button = Button(kind="quiet", icon="changes")
        self._button.clicked.connect(self._toggle)
        self._button.hide()
        add_parts(window.title_bar.tools, [self._button])
        self._refresh_timer = QTimer(self, singleShot=True, interval=_REFRESH_DELAY_MS)
        self._refresh_timer.timeout.connect(self._refresh)
        add_action(window, "View", "Review changes", self._toggle, "Ctrl+D")
        self._state.changes_wanted.connect(self._open)
        self._state.git_changed.connect(self._refresh)
        self._state.switched.connect(self._follow_switch)
        self._state.updated.connect(self._follow_update)
        self._state.side_pane_wanted.connect(lambda owner: None if owner is self else self._close())

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() is QEvent.Type.Resize:
            self._place()
        elif event.type() is QEvent.Type.WindowActivate and self._pane:  # Files may be edited.
            self._refresh_timer.start()
        return False

    def _toggle(self) -> None:
        if self._pane and self._pane.isVisible():
            self._close()
        else:
            self._open(None)

    def _open(self, scope: "Scope") -> None:
        if conversation := self._state.conversation:
            self._state.tasks.spawn(self._show(conversation, scope))

    async def _show(self, conversation: "Conversation", scope: "Scope") -> None:
        """Open the pane in steps. To import, build and lay it out at once would stall the UI."""
        await asyncio.to_thread(importlib.import_module, "ullage.ui.changes.pane")
        pane = self._built_pane
        await asyncio.sleep(0)
        if conversation is self._state.conversation:
            self._state.page_wanted.emit("")
            self._state.side_pane_wanted.emit(self)
            self._pane = pane
            self._place()
            pane.show_scope(conversation, scope)

    @cached_property
    def _built_pane(self) -> "ChangesPane":
        from ullage.ui.changes.pane import ChangesPane

        pane = ChangesPane(self._state, self._window.composer)
        pane.closed.connect(self._close)
        pane.widened.connect(self._place)
        pane.hide()
        self._panes.addWidget(pane)
        self._panes.installEventFilter(self)
        return pane

    def _close(self) -> None:
        if pane := self._pane:
            self._pane, sizes = None, self._panes.sizes()
            if not pane.covers:
                view_state().setValue(_SHARE, round(100 * sizes[-1] / sum(sizes)))
            self._conversation_side().show()
            self._window.composer.setFocus()
            pane.leave()

    def _place(self) -> None:
        if pane := self._pane:
            width, side = self._panes.width(), self._conversation_side()
            was_beside = not pane.isHidden() and not side.isHidden()
            pane.set_room(fits_beside=width >= scaled(_BESIDE_MIN_WIDTH))
            side.setVisible(not pane.covers)
            pane.show()
            if not was_beside:
                share = width * int(str(view_state().value(_SHARE, 52))) // 100
                self._panes.setSizes([width - share, share])

    def _conversation_side(self) -> QWidget:
        side = self._panes.widget(0)
        assert side
        return side

    def _follow_switch(self) -> None:
        self._close()
        self._button.hide()
        self._refresh_timer.start()

    def _follow_update(self, conversation: "Conversation", update: "Update") -> None:
        """Refresh after files change. Calls that only read cause none."""
        from ullage.domain.events import Entry, Reverted, TurnEnd, Undone
        from ullage.domain.messages import ToolResult

        if isinstance(update, Entry) and conversation is self._state.conversation:
            event = update.event
            is_step = isinstance(event, ToolResult) and (event.diff or event.exit_code is not None)
            is_due = is_step or isinstance(event, TurnEnd | Undone | Reverted)
            if is_due and not self._refresh_timer.isActive():
                self._refresh_timer.start()

    def _refresh(self) -> None:
        if self._pane:
            self._pane.refresh()
        if self._is_counting:  # In a large turn, one count at a time is plenty.
            self._refresh_timer.start()
        elif (conversation := self._state.conversation) and not self._state.is_new:
            # Counting an open turn opens undo's store, which a plan does without.
            is_planning = conversation.history.turn_is_open and conversation.mode is Mode.PLAN
            if not is_planning:
                self._is_counting = True
                self._state.tasks.spawn(self._count(conversation))

    async def _count(self, conversation: "Conversation") -> None:
        from ullage.ui.changes.wording import line_counts

        try:
            totals = await conversation.changes.count()
        except UllageError:  # The pane reports the failure if the user opens it.
            return
        finally:
            self._is_counting = False
        if conversation is self._state.conversation:
            files, lines = count(totals.files, "file"), line_counts(totals)
            self._button.present(lines or files, "changes")
            self._button.setAccessibleName(f"Review changes: {files} {lines}".strip())
            self._button.setToolTip(f"Review the changes to {files}")
            self._button.setVisible(totals.files > 0)
