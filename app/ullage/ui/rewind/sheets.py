"""The questions that are asked before going back."""

from collections.abc import Awaitable, Callable, Sequence

from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QCheckBox, QWidget

from ullage.agent.api import FileRestore
from ullage.ui.app_state import AppState
from ullage.ui.context_sheets import EditingSheet
from ullage.ui.overlay import Sheet, is_covered
from ullage.ui.undo.restore_list import RestoreList
from ullage.ui.widgets import Button, Label, Part, column, row
from ullage.ui.wording import count
from ullage_daemon.protocol.undo import UndoItem

_KEPT = "What came after leaves the conversation. You can still open it as an earlier version."


class FilesChoice(QWidget):
    """Whether the files go back too. It takes no room when none has changed."""

    def __init__(self, plan: Sequence[UndoItem], visible_lines: int) -> None:
        super().__init__()
        self.box = QCheckBox()
        self._files = RestoreList(plan, visible_lines)
        advice = [Label(self._files.advice, "caption", wrap=True)] if self._files.advice else []
        self.setLayout(column(row(self.box, None), self._files, *advice))
        self._files.ticked.connect(self._count)
        self._count()
        self.box.setChecked(bool(plan))
        self.box.toggled.connect(self._files.setEnabled)
        if not plan:
            self.hide()

    @property
    def restore(self) -> FileRestore | None:
        return FileRestore(self._files.overwrite) if self.box.isChecked() else None

    def _count(self) -> None:
        self.box.setText(f"Restore {count(self._files.restored_files, 'file')} changed since")


def ask_to_edit(
    owner: QWidget,
    state: AppState,
    text: str,
    plan: Sequence[UndoItem],
    resend: Callable[[str, FileRestore | None], Awaitable[None]],
) -> None:
    if is_covered(owner):  # As after a double click.
        return
    sheet, files = EditingSheet(owner, state, "Edit and resend", _KEPT, text), FilesChoice(plan, 3)
    sheet.editor.moveCursor(QTextCursor.MoveOperation.End)
    sheet.ask("Resend", lambda edited: resend(edited, files.restore), files)


def ask_to_retry(
    owner: QWidget, plan: Sequence[UndoItem], retry: Callable[[FileRestore | None], object]
) -> None:
    files, accept = FilesChoice(plan, 5), Button("Retry", "primary")
    accept.clicked.connect(lambda: retry(files.restore))
    _present(owner, "Retry this turn", _KEPT, accept, files)


def ask_to_rewind(
    owner: QWidget,
    plan: Sequence[UndoItem],
    rewind: Callable[[bool, FileRestore | None], object],
    *,
    is_mid_turn: bool,
) -> None:
    """`rewind` is told whether the conversation goes back, and how the files do."""
    talk = QCheckBox("Take back this message, and all that came after it")
    talk.setChecked(True)
    files, accept = FilesChoice(plan, 5), Button("Rewind", "primary")
    for box in (talk, files.box):
        box.toggled.connect(lambda: accept.setEnabled(talk.isChecked() or files.box.isChecked()))
    accept.clicked.connect(lambda: rewind(talk.isChecked(), files.restore))
    about = "The message returns to the box below. You can still open the earlier version."
    if is_mid_turn:
        about += " Files go back by whole turns, so this turn's changes stay."
    _present(owner, "Rewind to here", about, accept, *[row(talk, None)] * bool(plan), files)


def _present(owner: QWidget, title: str, about: str, accept: Button, *choices: Part) -> None:
    if is_covered(owner):
        return
    sheet, cancel = Sheet(owner, 600), Button("Cancel")
    for button in (cancel, accept):
        button.clicked.connect(sheet.dismiss)
    heading = Label(title, "heading"), Label(about, "muted", wrap=True)
    sheet.present(*heading, *choices, row(None, cancel, accept), focus=accept)
