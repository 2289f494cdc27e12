"""The sidebar, and the dialogs that ask which folder or remote project to open."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QFrame, QLineEdit, QWidget

from ullage.domain.errors import UllageError
from ullage.domain.locations import SSH, is_remote, ssh_destination
from ullage.ui.actions import Menu, add_action
from ullage.ui.app_state import AppState
from ullage.ui.conversations import start_conversation
from ullage.ui.overlay import Sheet
from ullage.ui.theme.tokens import XS, L, S
from ullage.ui.widgets import Button, ErrorLabel, Icon, Label, column, icon_button, keys_label, row

if TYPE_CHECKING:
    from ullage.ui.sidebar.conversations import ConversationList


class Sidebar(QFrame):
    def __init__(self, state: AppState) -> None:
        super().__init__()
        self.setObjectName("sidebar")
        self._state = state
        self._hint = Label("Loading…", "caption", wrap=True)
        self._hint.setContentsMargins(S, L, S, 0)
        new = Button("New conversation", "nav", icon="plus", on_click=self._new)
        folder = Button("Open folder…", "nav", icon="folder")
        folder.clicked.connect(lambda: ask_for_folder(self, state))
        remote = Button("Open on another machine…", "nav", icon="server")
        remote.clicked.connect(lambda: ask_for_remote(self, state))
        self._openers = {"Ctrl+N": new, "Ctrl+O": folder, "Ctrl+Shift+O": remote}
        self._brand = row(Icon("ullage", size_px=20), Label("Ullage", "heading"), None)
        self._brand.setContentsMargins(S - 1, XS, 0, S)
        self._brand.addStrut(28)  # Reserve the search button's height, so that nothing moves.
        self._column = column(
            self._brand, new, folder, remote, self._hint, None, spacing=0, margin=S
        )
        self.setLayout(self._column)
        state.watch(self._refresh_hint, state.listed)

    def complete(self, conversations: "ConversationList") -> None:
        """Add what the first paint does without."""
        search = icon_button("search", "Search conversations…", self._search)
        importer = Button("Import conversations…", "nav", icon="download", on_click=self._import)
        schedules = Button("Schedules", "nav", icon="clock")
        spend = Button("Spend and budgets", "nav", icon="chart")
        settings = Button("Settings", "nav", icon="settings")
        settings.setToolTip(_tip(settings, "Ctrl+,"))
        self._brand.addWidget(search)
        self._column.addWidget(conversations, stretch=1)
        self._column.addSpacing(XS)
        self._column.addWidget(importer)
        for page, button in {"schedules": schedules, "spend": spend, "settings": settings}.items():
            button.clicked.connect(partial(self._state.page_wanted.emit, page))
            self._column.addWidget(button)
        for keys, button in self._openers.items():
            self._add_action(button, "File", keys)
        add_action(self, "File", importer.accessibleName(), importer.click)
        self._state.import_wanted.connect(self._import)
        self._add_action(search, "Edit", "Ctrl+Shift+F")
        self._add_action(spend, "View", "Ctrl+U")
        add_action(self, "View", schedules.accessibleName(), schedules.click)
        add_action(self, "File", "New scheduled task…", self._new_task)
        conversations.add_menu_actions()

    def _add_action(self, button: Button, menu: Menu, keys: str) -> None:
        button.setToolTip(_tip(button, keys))
        add_action(self, menu, button.accessibleName(), button.click, keys)

    def _new(self) -> None:
        state = self._state
        if conversation := state.conversation:
            state.tasks.spawn(start_conversation(state, conversation.files.origin))
        elif state.agent:
            ask_for_folder(self, state)

    def _search(self) -> None:
        if self._state.agent:
            from ullage.ui.sidebar.search import SearchSheet

            SearchSheet(self, self._state)

    def _import(self) -> None:
        if self._state.agent:
            from ullage.ui.sidebar.import_sheet import ConversationImportSheet

            ConversationImportSheet(self, self._state)

    def _new_task(self) -> None:
        if self._state.agent:
            from ullage.ui.schedules.task_sheet import open_new_task

            open_new_task(self, self._state)

    def _refresh_hint(self) -> None:
        state = self._state
        self._hint.setText("Open a folder, and its conversations will be listed here.")
        self._hint.setVisible(not (state.conversation or state.rows or state.failure))


def _tip(button: Button, keys: str) -> str:
    return f"{button.accessibleName().rstrip('…')} ({keys_label(keys)})"


def ask_for_folder(owner: QWidget, state: AppState) -> None:
    dialog = QFileDialog(owner.window(), "Open folder")
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    dialog.setOption(QFileDialog.Option.ShowDirsOnly)
    dialog.fileSelected.connect(
        lambda folder: state.tasks.spawn(start_conversation(state, str(Path(folder).resolve())))
    )
    dialog.open()


def ask_for_remote(owner: QWidget, state: AppState) -> None:
    def submit() -> None:
        text = address.text().strip()
        location = text if is_remote(text) else SSH + text
        try:
            ssh_destination(location)
        except UllageError as error:
            error_label.present(error.message)
        else:
            sheet.dismiss()
            state.tasks.spawn(start_conversation(state, location))

    sheet, error_label = Sheet(owner), ErrorLabel()
    address = QLineEdit(placeholderText="ssh://host/path/to/project")
    address.setAccessibleName("Address")
    address.returnPressed.connect(submit)
    accept = Button("Open", "primary", on_click=submit)
    explanation = (
        "Ullage connects with your own ssh, so the host must let you in without a password "
        "prompt. It needs only Python there. Your model keys stay on this computer."
    )
    sheet.present(
        Label("Open on another machine", "heading"),
        Label(explanation, "muted", wrap=True),
        address,
        error_label,
        sheet.button_row(accept),
        focus=address,
    )
