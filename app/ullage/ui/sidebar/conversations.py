"""The sidebar's list of conversations, grouped by project."""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QAction, QContextMenuEvent, QKeyEvent, QMouseEvent

from ullage.ui.actions import add_action
from ullage.ui.app_state import AppState
from ullage.ui.conversations import open_conversation, start_conversation
from ullage.ui.line_list import ICON_SLOT_WIDTH, LineList, ListLine
from ullage.ui.sidebar.conversation_actions import ConversationActions
from ullage.ui.sidebar.outline import (
    ARCHIVED,
    FIRST_LINES,
    MORE,
    PINNED,
    Groups,
    SidebarLines,
    grouped,
)
from ullage.ui.view_state import view_state

if TYPE_CHECKING:
    from ullage.domain.conversations import ConversationRow

# On macOS, Qt's Ctrl is the command key, with which Tab belongs to the system.
_CONTROL = "Meta" if sys.platform == "darwin" else "Ctrl"
_MORE_LINES = 50
_COLLAPSED_KEY = "sidebar/collapsed"


class ConversationList(LineList):
    def __init__(self, state: AppState) -> None:
        super().__init__("Conversations")
        self._state = state
        self.commands = ConversationActions(self, state)
        self._groups: Groups = {}
        self._order: list[str] = []
        self._limits = dict.fromkeys([ARCHIVED, *_collapsed_projects()], 0)
        """This holds how many lines each group shows, where that differs from `FIRST_LINES`."""
        self._drawn: tuple[str, dict[str, str]] | None = None
        self.setObjectName("conversations")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.chosen.connect(self._choose)
        state.listed.connect(self._regroup)
        state.watch(self._follow, state.status_changed)
        state.switched.connect(self._reveal)

    def add_menu_actions(self) -> None:
        def add(text: str, act: Callable[["ConversationRow"], None], keys: str = "") -> QAction:
            def act_on_front() -> None:
                if self._state.front_row:
                    act(self._state.front_row)

            return add_action(self, "Conversation", text, act_on_front, keys)

        def refresh() -> None:
            subject = self._state.front_row
            for action in (move, schedule, rename, pin, *exports, archive, delete):
                action.setEnabled(subject is not None)
            verb = "Unarchive" if subject and subject.is_archived else "Archive"
            archive.setText(f"{verb} conversation")
            pin.setText(f"{'Unpin' if subject and subject.is_pinned else 'Pin'} conversation")

        for text, by, keys in [("Next", 1, "Tab"), ("Previous", -1, "Shift+Tab")]:
            step = partial(self.step, by)
            add_action(self, "View", f"{text} conversation", step, f"{_CONTROL}+{keys}")
        move = add("Open in a new window", self.commands.open_in_window)
        schedule = add("Run this on a schedule…", self.commands.schedule)
        rename = add("Rename conversation…", self.commands.rename, "F2")
        pin = add("Pin conversation", self.commands.toggle_pinned)
        exports = (
            add("Export as Markdown…", partial(self.commands.export, "markdown"), "Ctrl+Shift+E"),
            add("Export as JSON…", partial(self.commands.export, "json")),
        )
        archive = add("Archive conversation", self.commands.toggle_archived)
        delete = add("Delete conversation…", self.commands.delete)
        self._state.watch(refresh, self._state.listed)
        refresh()

    def step(self, by: int) -> None:
        """Open the next or the previous conversation, leaving out collapsed groups."""
        groups = (rows for key, rows in self._groups.items() if self._limit(key))
        if ids := [row.id for rows in groups for row in rows]:
            front = self._state.front_row
            index = ids.index(front.id) + by if front and front.id in ids else min(by, 0)
            self._state.tasks.spawn(open_conversation(self._state, ids[index % len(ids)]))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        point = event.position().toPoint()
        index = self.indexAt(point)
        line = self.lines[index.row()] if index.isValid() else None
        if event.button() != Qt.MouseButton.LeftButton:
            return
        if not (line and line.button and point.x() > self.viewport().width() - ICON_SLOT_WIDTH):
            super().mouseReleaseEvent(event)
        elif line.is_heading:
            self._state.tasks.spawn(start_conversation(self._state, line.key))
        else:
            self._show_menu(line, QPoint(point.x(), self.visualRect(index).bottom()))

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        by_keyboard = event.reason() is QContextMenuEvent.Reason.Keyboard
        index = self.currentIndex() if by_keyboard else self.indexAt(event.pos())
        if index.isValid():
            point = self.visualRect(index).center() if by_keyboard else event.pos()
            self._show_menu(self.lines[index.row()], point)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        line, key = self._focused_line, event.key()
        if line and line.is_heading and key in (Qt.Key.Key_Left, Qt.Key.Key_Right):
            self._set_limit(line.key, FIRST_LINES * (key == Qt.Key.Key_Right))
        elif line and key == Qt.Key.Key_Delete and (row := self._state.rows.get(line.key)):
            self.commands.delete(row)
        else:
            super().keyPressEvent(event)

    @property
    def _focused_line(self) -> ListLine | None:
        return self.lines[self.currentRow()] if self.currentRow() >= 0 else None

    def _choose(self, line: ListLine) -> None:
        if line.is_heading:
            self._set_limit(line.key, 0 if self._limit(line.key) else FIRST_LINES)
        elif line.key.startswith(MORE):
            key = line.key.removeprefix(MORE)
            self._set_limit(key, self._limit(key) + _MORE_LINES)
        else:
            self._state.tasks.spawn(open_conversation(self._state, line.key))

    def _show_menu(self, line: ListLine, point: QPoint) -> None:
        place = self.viewport().mapToGlobal(point)
        if row := self._state.rows.get(line.key):
            self.commands.show_menu(row, place)
        elif line.is_heading and line.key not in (ARCHIVED, PINNED):
            self.commands.show_project_menu(line.key, place)

    def _limit(self, key: str) -> int:
        return self._limits.get(key, FIRST_LINES)

    def _set_limit(self, key: str, limit: int) -> None:
        self._limits[key] = limit
        collapsed = [key for key, limit in self._limits.items() if not limit and key != ARCHIVED]
        view_state().setValue(_COLLAPSED_KEY, "\n".join(collapsed))
        self._draw()

    def _regroup(self) -> None:
        """Projects are ordered by their latest work at launch, and then stay where they are."""
        self._groups = grouped(self._state.rows.values(), self._order)
        self._order[:0] = [key for key in self._groups if key not in self._order]
        self._draw()

    def _follow(self) -> None:
        if self._marks() != self._drawn:
            self._draw()

    def _marks(self) -> tuple[str, dict[str, str]]:
        state = self._state
        statuses = {
            key: "will_resume" if each.will_resume else each.status
            for key, each in state.opened.items()
            if each.will_resume or each.status != "idle"
        }
        front = state.conversation
        return (front.parent_id or front.id) if front else "", statuses

    def _reveal(self) -> None:
        """A collapsed project opens for a new conversation, which would have no line otherwise."""
        if (project := self._new_in()) and not self._limit(project):
            self._set_limit(project, FIRST_LINES)
        self._follow()
        for index in (index for index, line in enumerate(self.lines) if line.is_current):
            self.setCurrentRow(index)

    def _new_in(self) -> str | None:
        """The project of the conversation in front, if that has not begun."""
        conversation = self._state.conversation
        if conversation is None or self._state.front_row or conversation.parent_id:
            return None
        return conversation.files.origin

    def _draw(self) -> None:
        self._drawn = self._marks()
        outline = SidebarLines(*self._drawn, time.time())
        groups, new_in = self._groups, self._new_in()
        if new_in and new_in not in groups:
            pinned = {key: rows for key, rows in groups.items() if key == PINNED}
            groups = pinned | {new_in: []} | groups
        lines: list[ListLine] = []
        for key, rows in groups.items():
            heading, *others = outline.lines(key, rows, self._limit(key))
            if key == new_in and self._limit(key):
                new = ListLine(key=outline.front_id, text="New conversation", is_current=True)
                others.insert(0, new)
            lines += [heading, *others]
        self.set_lines(lines)


def _collapsed_projects() -> list[str]:
    return str(view_state().value(_COLLAPSED_KEY, "")).splitlines()
