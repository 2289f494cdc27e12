"""The small buttons on messages and cards, such as Copy, Edit and Fork."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QGuiApplication, QPaintEvent
from PySide6.QtWidgets import QWidget

from ullage.ui.theme.tokens import XS
from ullage.ui.transcript.row import TranscriptRow
from ullage.ui.widgets import Button, Label, row


class Control(NamedTuple):
    name: str
    icon: str
    act: Callable[[], object]


class HoverButton(Button):
    """A button that keeps its space and takes Tab, but is painted only if focused or lit."""

    def __init__(self, control: Control, is_lit: Callable[[], bool]) -> None:
        super().__init__(kind="quiet", icon=control.icon)
        self.setAccessibleName(control.name)
        self.setToolTip(control.name)
        self._is_lit = is_lit
        self.clicked.connect(lambda: control.act())

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.hasFocus() or self._is_lit():
            super().paintEvent(event)


class ControlsRow(TranscriptRow):
    """The row of buttons under the user's message."""

    gap = 2

    def __init__(self, controls: Sequence[Control]) -> None:
        self.controls = controls
        self.caption = ""
        self.is_lit = False
        """Whether the pointer is over the message that the row belongs to."""

    def create(self) -> QWidget:
        widget = QWidget()
        widget.setAttribute(Qt.WidgetAttribute.WA_Hover)
        buttons = [
            HoverButton(control, lambda: self.is_lit or widget.underMouse())
            for control in self.controls
        ]
        caption = Label(kind="caption")
        caption.setContentsMargins(XS, 0, XS, 0)
        widget.setLayout(row(None, *buttons, caption, spacing=0))
        return widget

    def fill(self, widget: QWidget) -> None:
        for label in widget.findChildren(Label):
            label.setText(self.caption)
            label.setVisible(bool(self.caption))
        widget.update()


class CopyButton(Button):
    def __init__(self, text: Callable[[], str], name: str) -> None:
        super().__init__(kind="quiet")
        self._text, self._name = text, name
        self._show("copy")
        self.setToolTip(name)
        self.clicked.connect(self._copy)

    def _copy(self) -> None:
        QGuiApplication.clipboard().setText(self._text())
        self._show("check")
        QTimer.singleShot(1500, self, lambda: self._show("copy"))

    def _show(self, icon: str) -> None:
        self.present("", icon)
        self.setAccessibleName(self._name)
