"""A sheet for editing a text, which stays open until the text has been accepted."""

from collections.abc import Awaitable, Callable

from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from ullage.domain.errors import UllageError
from ullage.ui.desk import Desk
from ullage.ui.overlay import Sheet
from ullage.ui.widgets import Button, Label, Part, row


class EditingSheet(Sheet):
    def __init__(self, owner: QWidget, desk: Desk, title: str, about: str, text: str) -> None:
        super().__init__(owner, 640)
        self._desk = desk
        self._heading = [Label(title, "heading"), Label(about, "muted", wrap=True)]
        self.editor = QPlainTextEdit(plainText=text, tabChangesFocus=True)
        self.editor.setAccessibleName(title)

    def ask(self, verb: str, save: Callable[[str], Awaitable[None]], *parts: Part) -> None:
        """If `save` refuses the text, the sheet says why and keeps it."""

        async def submit() -> None:
            self.setEnabled(False)
            try:
                await save(self.editor.toPlainText())
            except UllageError as error:
                mistake.setText(error.message)
                mistake.show()
                return
            finally:
                self.setEnabled(True)
                self.editor.setFocus()
            self.dismiss()

        cancel, accept = Button("Cancel"), Button(verb, "primary")
        cancel.clicked.connect(self.dismiss)
        accept.clicked.connect(lambda: self._desk.tasks.spawn(submit()))
        mistake = Label(kind="danger", wrap=True)
        mistake.hide()
        buttons = row(None, cancel, accept)
        self.present(*self._heading, self.editor, *parts, mistake, buttons, focus=self.editor)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """A stray click must not throw an edit away."""
