"""An input, under its name and over a hint."""

from PySide6.QtWidgets import QWidget

from ullage.ui.theme.tokens import XS
from ullage.ui.widgets import Label, column


class LabelledField(QWidget):
    def __init__(self, name: str, entry: QWidget) -> None:
        super().__init__()
        self._entry, self._name = entry, Label(kind="strong")
        self._hint = Label(kind="caption", wrap=True)
        self._hint.hide()
        self.setLayout(column(self._name, entry, self._hint, spacing=XS))
        self.rename(name)

    def rename(self, name: str) -> None:
        self._name.setText(name)
        self._entry.setAccessibleName(name)

    def hint(self, text: str) -> None:
        self._hint.setText(text)
        self._hint.show()
