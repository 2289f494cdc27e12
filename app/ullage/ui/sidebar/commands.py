"""What can be done to a conversation, from its menu or from the window's."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QPoint, QStandardPaths, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFileDialog, QLineEdit, QMenu, QWidget

from ullage.domain.titles import MAX_TITLE_CHARS
from ullage.ui import conversations
from ullage.ui.app_state import AppState
from ullage.ui.conversations import start_conversation
from ullage.ui.overlay import Sheet, confirm
from ullage.ui.widgets import Button, Label

if TYPE_CHECKING:
    from ullage.agent.api import ExportFormat
    from ullage.domain.conversations import ConversationRow

# In Chinese, this many still fit the 255 bytes that a file's name may have.
_FILE_NAME_CHARS = 60


@dataclass(frozen=True)
class ConversationActions:
    owner: QWidget
    state: AppState

    def show_menu(
        self, subject: "ConversationRow", place: QPoint, *, leftwards: bool = False
    ) -> None:
        choices: list[tuple[str, Callable[[ConversationRow], None]] | None] = [
            ("Rename…", self.rename),
            ("Mark as read" if subject.is_unread else "Mark as unread", self._toggle_unread),
            ("Copy ID", lambda subject: QGuiApplication.clipboard().setText(subject.id)),
            None,
            ("Export as Markdown…", partial(self.export, "markdown")),
            ("Export as JSON…", partial(self.export, "json")),
            None,
            ("Unarchive" if subject.is_archived else "Archive", self.toggle_archived),
            ("Delete…", self.delete),
        ]
        menu = self._menu()
        for choice in choices:
            if choice:
                menu.addAction(choice[0], partial(choice[1], subject))
            else:
                menu.addSeparator()
        menu.popup(place - QPoint(menu.sizeHint().width() * leftwards, 0))

    def show_project_menu(self, project: str, place: QPoint) -> None:
        menu, state = self._menu(), self.state
        menu.addAction(
            "New conversation here", lambda: state.tasks.spawn(start_conversation(state, project))
        )
        menu.addAction("Copy path", lambda: QGuiApplication.clipboard().setText(project))
        menu.popup(place)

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
        self.state.tasks.spawn(
            conversations.set_archived(self.state, subject, not subject.is_archived)
        )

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

    def _toggle_unread(self, subject: "ConversationRow") -> None:
        self.state.tasks.spawn(
            conversations.set_unread(self.state, subject.id, not subject.is_unread)
        )

    def _menu(self) -> QMenu:
        menu = QMenu(self.owner.window())
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        return menu
