"""The title bar's count of changes, which opens the review pane."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QObject, QTimer

from ullage.domain.errors import UllageError
from ullage.domain.modes import Mode
from ullage.ui.actions import add_action
from ullage.ui.side_pane import SidePaneSwitch
from ullage.ui.widgets import Button, add_parts
from ullage.ui.window import MainWindow
from ullage.ui.wording import count

if TYPE_CHECKING:
    from ullage.agent.api import Conversation, Scope
    from ullage.domain.live import Update
    from ullage.ui.changes.pane import ChangesPane

# This delay lets a conversation open first, and turns a burst of calls into one comparison.
_REFRESH_DELAY_MS = 200


class ChangesSwitch(SidePaneSwitch["ChangesPane"]):
    module = "ullage.ui.changes.pane"
    share_key = "changes/share"
    beside_min_px = 880

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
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

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() is QEvent.Type.WindowActivate and self._pane:  # Files may have changed.
            self._refresh_timer.start()
        return super().eventFilter(watched, event)

    def _toggle(self) -> None:
        if self._pane and self._pane.isVisible():
            self._close()
        else:
            self._open(None)

    def _open(self, scope: "Scope") -> None:
        def show(pane: "ChangesPane", conversation: "Conversation") -> None:
            self._show()
            pane.show_scope(conversation, scope)

        self._with_pane(show)

    def _build(self) -> "ChangesPane":
        from ullage.ui.changes.pane import ChangesPane

        pane = ChangesPane(self._state, self._window.composer)
        pane.closed.connect(self._close)
        pane.widened.connect(self._place)
        return pane

    def _covers(self, pane: "ChangesPane", *, fits_beside: bool) -> bool:
        pane.set_room(fits_beside=fits_beside)
        return pane.covers

    def _close(self) -> None:
        if pane := self._pane:
            super()._close()
            pane.leave()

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
