"""What the user can do with a stored conversation, and the menus that offer it."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QPoint, QStandardPaths, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFileDialog, QLineEdit, QWidget

from ullage.domain.titles import MAX_TITLE_CHARS
from ullage.ui import conversations
from ullage.ui.app_state import AppState
from ullage.ui.conversations import start_conversation
from ullage.ui.overlay import Sheet, confirm
from ullage.ui.widgets import Button, Label, popup_menu
from ullage_daemon.protocol.records import record

if TYPE_CHECKING:
    from ullage.agent.api import ExportFormat
    from ullage.domain.conversations import ConversationRow

# An export's name is cut to this, which even in Chinese fits the 255 bytes of a file name.
_FILE_NAME_CHARS = 60


@record
class ConversationActions:
    owner: QWidget
    state: AppState

    def schedule(self, subject: "ConversationRow") -> None:
        from ullage.ui.schedules.task_sheet import schedule_conversation

        self.state.tasks.spawn(schedule_conversation(self.owner, self.state, subject.id))

    def show_menu(
        self, subject: "ConversationRow", place: QPoint, *, leftwards: bool = False
    ) -> None:
        choices: list[tuple[str, Callable[[ConversationRow], None]] | None] = [
            ("Open in a new window", self.open_in_window),
            ("Run this on a schedule…", self.schedule),
            None,
            ("Rename…", self.rename),
            ("Unpin" if subject.is_pinned else "Pin", self.toggle_pinned),
            ("Mark as read" if subject.is_unread else "Mark as unread", self._toggle_unread),
            ("Copy ID", lambda subject: QGuiApplication.clipboard().setText(subject.id)),
            None,
            ("Export as Markdown…", partial(self.export, "markdown")),
            ("Export as JSON…", partial(self.export, "json")),
            None,
            ("Unarchive" if subject.is_archived else "Archive", self.toggle_archived),
            ("Delete…", self.delete),
        ]
        if subject.unfinished:
            text = (
                "Cancel the paused turn"
                if subject.unfinished == "paused"
                else "Dismiss the failure"
            )
            choices[:0] = [(text, self._dismiss), None]
        menu = popup_menu(self.owner.window())
        for choice in choices:
            if choice:
                menu.addAction(choice[0], partial(choice[1], subject))
            else:
                menu.addSeparator()
        menu.popup(place - QPoint(menu.sizeHint().width() * leftwards, 0))

    def show_project_menu(self, project: str, place: QPoint) -> None:
        menu, state = popup_menu(self.owner.window()), self.state
        menu.addAction(
            "New conversation here", lambda: state.tasks.spawn(start_conversation(state, project))
        )
        menu.addAction("Copy path", lambda: QGuiApplication.clipboard().setText(project))
        menu.popup(place)

    def open_in_window(self, subject: "ConversationRow") -> None:
        self.state.window_wanted.emit(subject.id)

    def rename(self, subject: "ConversationRow") -> None:
        def submit() -> None:
            if accept.isEnabled():
                sheet.dismiss()
                self.state.tasks.spawn(conversations.rename(self.state, subject, title.text()))

        sheet, title = Sheet(self.owner), QLineEdit(subject.title, maxLength=MAX_TITLE_CHARS)
        accept = Button("Rename", "primary", on_click=submit)
        title.setAccessibleName("Title")
        title.selectAll()
        title.textChanged.connect(lambda text: accept.setEnabled(bool(text.strip())))
        title.returnPressed.connect(submit)
        heading = Label("Rename conversation", "heading")
        sheet.present(heading, title, sheet.button_row(accept), focus=title)

    def toggle_archived(self, subject: "ConversationRow") -> None:
        state = self.state
        state.tasks.spawn(conversations.set_archived(state, subject, not subject.is_archived))

    def toggle_pinned(self, subject: "ConversationRow") -> None:
        state = self.state
        state.tasks.spawn(conversations.set_pinned(state, subject.id, not subject.is_pinned))

    def export(self, form: "ExportFormat", subject: "ConversationRow") -> None:
        suffix, kind = ("json", "JSON") if form == "json" else ("md", "Markdown")
        name = " ".join(re.sub(r'[\\/:*?"<>|…]', " ", subject.title).split()).lstrip(".")
        folder = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)
        dialog = QFileDialog(self.owner.window(), "Export", folder, f"{kind} (*.{suffix})")
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(suffix)
        dialog.selectFile(f"{name[:_FILE_NAME_CHARS] or subject.id}.{suffix}")
        save = partial(conversations.library(self.state).save, subject.id, form)
        dialog.fileSelected.connect(lambda path: self.state.tasks.spawn(save(Path(path))))
        dialog.open()

    def delete(self, subject: "ConversationRow") -> None:
        def erase() -> None:
            self.state.tasks.spawn(conversations.delete(self.state, subject))

        is_busy = self.state.status_of(subject.id) != "idle"
        consequence = (
            f"“{subject.title}” will be {'stopped and ' * is_busy}erased for good, and can't be "
            "brought back. Its forks, its spend and its changes to your files will stay."
        )
        confirm(self.owner, "Delete this conversation?", consequence, "Delete", erase)

    def _dismiss(self, subject: "ConversationRow") -> None:
        self.state.tasks.spawn(conversations.dismiss(self.state, subject.id))

    def _toggle_unread(self, subject: "ConversationRow") -> None:
        state = self.state
        state.tasks.spawn(conversations.set_unread(state, subject.id, not subject.is_unread))
