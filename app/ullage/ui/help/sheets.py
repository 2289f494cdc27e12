"""The sheets that show a report to read and copy: the doctor's, and a fault's."""

from PySide6.QtGui import QGuiApplication, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from ullage.settings import logs
from ullage.ui.overlay import Sheet
from ullage.ui.theme.tokens import mono_font
from ullage.ui.widgets import Button, Label, row
from ullage.ui.wording import count

_WIDTH_PX, _TEXT_HEIGHT_PX = 760, 260


class _Report(Sheet):
    def __init__(self, owner: QWidget, heading: str, about: str) -> None:
        super().__init__(owner, _WIDTH_PX)
        self._about = Label(about, "muted", wrap=True)
        self._text = QPlainTextEdit(
            f"{logs.version_line()}\n\n", readOnly=True, tabChangesFocus=True
        )
        self._text.setAccessibleName("Details")
        self._text.setFont(mono_font())
        self._text.setFixedHeight(_TEXT_HEIGHT_PX)
        self._copy = Button("Copy details", icon="copy", on_click=self._copy_text)
        buttons = row(self._copy, None, Button("Close", "primary", on_click=self.dismiss))
        # Whoever is typing when a fault comes must not close its report with the next space.
        self.present(Label(heading, "heading"), self._about, self._text, buttons, focus=self._text)

    def add(self, text: str) -> None:
        end = QTextCursor(self._text.document())
        end.movePosition(QTextCursor.MoveOperation.End)
        end.insertText(logs.without_keys(text))

    def _copy_text(self) -> None:
        QGuiApplication.clipboard().setText(self._text.toPlainText().strip())
        self._copy.present("Copied", "check")


class FaultSheet(_Report):
    def __init__(self, owner: QWidget) -> None:
        about = (
            "Your conversations are saved. If the window misbehaves, restart Ullage. To report "
            "the fault, copy these details. They hold no keys, but may name your files."
        )
        super().__init__(owner, "Ullage met a fault of its own", about)


class CheckSheet(_Report):
    def __init__(self, owner: QWidget) -> None:
        super().__init__(owner, "This computer", "Checking…")
        self._is_open = True

    def dismiss(self) -> None:
        self._is_open = False
        super().dismiss()

    async def fill(self) -> None:
        from ullage.agent.api import CheckLevel, run_checks

        levels = []
        async for finding in run_checks():
            if not self._is_open:
                return
            levels.append(finding.level)
            self.add(finding.line)
        if self._is_open:
            problems, warnings = levels.count(CheckLevel.PROBLEM), levels.count(CheckLevel.WARNING)
            self._about.setText(
                f"{count(problems, 'problem')} and {count(warnings, 'warning')}. "
                "In a terminal, “ullage doctor” gives the same report."
            )
