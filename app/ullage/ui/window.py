"""The main window. It only places features, which each listen to the desk themselves.

It holds what the first paint shows. `features` adds the rest.
"""

import sys

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QCloseEvent, QKeyEvent, QPaintEvent
from PySide6.QtWidgets import QFrame, QLayout, QSplitter, QStackedWidget, QWidget

from ullage.ui.app_state import AppState
from ullage.ui.composer.composer import Composer
from ullage.ui.conversation_view import ConversationView, TitleBar
from ullage.ui.overlay import is_covered, move_focus
from ullage.ui.sidebar.sidebar import Sidebar
from ullage.ui.theme.tokens import COLUMN_WIDTH, XL, L, S
from ullage.ui.view_state import WindowFrame, view_state
from ullage.ui.widgets import centred, column, row

# For the sidebar's button and, where there is no menu bar, the menu's.
_CORNER_PX = S + 34 * (1 if sys.platform == "darwin" else 2)


class MainWindow(QWidget):
    closing = Signal(QCloseEvent)
    """Whoever ignores the event keeps the app running."""
    closed = Signal()
    activated = Signal()

    def __init__(self) -> None:
        super().__init__(windowTitle="Ullage")
        self.is_painted = False
        self.state = state = AppState()
        self.sidebar, self.composer, self.pages = Sidebar(state), Composer(state), QStackedWidget()
        self.title_bar, self.corner, self.above_composer = TitleBar(state), row(spacing=0), column()
        self.covers = QStackedWidget()
        """The frame, and any page that takes the whole window."""
        self.frame = WindowFrame(self.sidebar, self.pages)
        self.panes = QSplitter(childrenCollapsible=False, handleWidth=1)
        """The conversation, and whatever stands beside it."""

        # From the outside in, because Qt styles a widget's children anew each time that it moves.
        self.setLayout(row(self.covers))
        self.covers.addWidget(self.frame)
        self.pages.addWidget(self.panes)
        self.panes.addWidget(conversation := QWidget())
        conversation.setLayout(self._conversation_layout())

        self.frame.recall()
        self.pages.setFocusProxy(self.composer)
        self.composer.setFocus()
        state.switched.connect(self._focus_composer)

    def come_forward(self) -> None:
        self.setWindowState(self.windowState() & ~Qt.WindowState.WindowMinimized)
        self.show()
        self.raise_()
        self.activateWindow()

    def _conversation_layout(self) -> QLayout:
        corner = QFrame()
        corner.setObjectName("title_bar")
        corner.setLayout(self.corner)
        corner.setContentsMargins(S, 0, 0, 0)
        corner.setFixedWidth(_CORNER_PX)  # It is filled after the first paint, and nothing moves.
        dock = QWidget(maximumWidth=COLUMN_WIDTH)
        dock.setLayout(column(self.above_composer, self.composer))
        foot = centred(dock)
        foot.setContentsMargins(XL, 0, XL, L)
        layout = column(
            row(corner, self.title_bar, spacing=0), ConversationView(self.state), foot, spacing=0
        )
        layout.setStretch(1, 1)
        return layout

    def _focus_composer(self) -> None:
        if self.composer.isVisible() and not is_covered(self):
            self.composer.setFocus()

    def focusNextPrevChild(self, forward: bool) -> bool:  # noqa: N802
        move_focus(self, forward=forward)
        return True

    def paintEvent(self, event: QPaintEvent) -> None:
        self.is_painted = True

    def closeEvent(self, event: QCloseEvent) -> None:
        self.frame.remember()
        if front := self.state.conversation:
            view_state().setValue("front", "" if self.state.is_new else front.id)
        self.closing.emit(event)
        if event.isAccepted():
            self.closed.emit()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() is QEvent.Type.ActivationChange and self.isActiveWindow():
            self.activated.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        is_text = (
            event.text().isprintable() and event.modifiers() != Qt.KeyboardModifier.ControlModifier
        )
        if event.key() == Qt.Key.Key_Escape and self.state.conversation:
            self.state.conversation.stop()
        elif event.text() and is_text and self.composer.isVisible():
            # Typing after a click in the transcript still goes to the message.
            self.composer.setFocus()
            self.composer.editor.insertPlainText(event.text())
