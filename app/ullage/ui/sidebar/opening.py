"""Asks which project to open."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QLineEdit, QWidget

from ullage.domain.errors import UllageError
from ullage.domain.locations import SSH, is_remote, ssh_destination
from ullage.ui.app_state import AppState
from ullage.ui.conversations import start_conversation
from ullage.ui.overlay import Sheet
from ullage.ui.widgets import Button, Label, row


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
            mistake.setText(error.message)
            mistake.show()
        else:
            sheet.dismiss()
            state.tasks.spawn(start_conversation(state, location))

    sheet, mistake = Sheet(owner), Label(kind="danger", wrap=True)
    address = QLineEdit(placeholderText="ssh://host/path/to/project")
    address.setAccessibleName("Address")
    address.returnPressed.connect(submit)
    cancel, accept = Button("Cancel"), Button("Open", "primary")
    cancel.clicked.connect(sheet.dismiss)
    accept.clicked.connect(submit)
    mistake.hide()
    explanation = (
        "Ullage connects with your own ssh, so the host must let you in without a password "
        "prompt. It needs only Python there. Your model keys stay on this computer."
    )
    sheet.present(
        Label("Open on another machine", "heading"),
        Label(explanation, "muted", wrap=True),
        address,
        mistake,
        row(None, cancel, accept),
        focus=address,
    )
