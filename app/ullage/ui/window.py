"""The main window, with its title bar, its conversation view and that view's empty state.

It holds only what the first paint shows, and `lifecycle.add_features` adds the rest. Features
listen to `AppState` themselves.
"""

import sys
from typing import TYPE_CHECKING

from PySide6.QtCore import QCoreApplication, QEvent, Qt, Signal
from PySide6.QtGui import QCloseEvent, QKeyEvent, QPaintEvent
from PySide6.QtWidgets import QAbstractSlider, QFrame, QLayout, QSplitter, QStackedWidget, QWidget

from ullage.ui.app_state import AppState
from ullage.ui.composer.composer import Composer
from ullage.ui.overlay import is_covered, move_focus
from ullage.ui.sidebar.sidebar import Sidebar, ask_for_folder
from ullage.ui.theme.tokens import COLUMN_WIDTH, XL, XS, L, M, S
from ullage.ui.view_state import WindowFrame, view_state
from ullage.ui.widgets import Button, ElidedLabel, Icon, Label, centred, column, icon_button, row
from ullage.ui.wording import project_name, short_path

if TYPE_CHECKING:
    from ullage.ui.transcript.pane import TranscriptPane

# The corner holds the sidebar's button and, where there is no menu bar, the menu's.
_CORNER_PX = S + 34 * (1 if sys.platform == "darwin" else 2)
_QUESTION = "What shall we work on?"


class MainWindow(QWidget):
    closing = Signal(QCloseEvent)
    """A listener that ignores the event keeps the app running."""
    closed = Signal()
    quit_wanted = Signal()
    """The user has asked to end the app, and is asked again if that would stop work."""
    activated = Signal()

    def __init__(self, first: "MainWindow | None" = None) -> None:
        """Only the first window's layout and conversation are kept for the next launch."""
        super().__init__(windowTitle="Ullage")
        self.is_first = first is None
        self.is_painted = False
        state = AppState(first.state if first else None)
        self.state: AppState = state
        self.sidebar, self.composer, self.pages = Sidebar(state), Composer(state), QStackedWidget()
        self.title_bar, self.corner, self.above_composer = TitleBar(state), row(spacing=0), column()
        self.covers = QStackedWidget()
        """This stack holds the frame, and any page that takes the whole window."""
        self.frame = WindowFrame(self.sidebar, self.pages, is_saved=self.is_first)
        self.panes = QSplitter(childrenCollapsible=False, handleWidth=1)
        """This splitter holds the conversation, and any pane beside it."""

        # Build from the outside in, because Qt restyles a widget's children whenever it moves.
        self.setLayout(row(self.covers))
        self.covers.addWidget(self.frame)
        self.pages.addWidget(self.panes)
        self.conversation_side = QWidget()
        self.panes.addWidget(self.conversation_side)
        self.conversation_side.setLayout(self._conversation_layout())

        self.frame.restore()
        self.pages.setFocusProxy(self.composer)
        self.composer.setFocus()
        state.switched.connect(self._focus_composer)
        state.raise_wanted.connect(self.bring_to_front)
        state.page_wanted.connect(self.frame.make_room)

    def bring_to_front(self) -> None:
        self.setWindowState(self.windowState() & ~Qt.WindowState.WindowMinimized)
        self.show()
        self.raise_()
        self.activateWindow()

    def press_close_button(self) -> None:
        """Close as the window's own button does, which unlike `close` may only hide it."""
        QCoreApplication.sendEvent(self.windowHandle(), QCloseEvent())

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
        head = row(corner, self.title_bar, spacing=0)
        view = ConversationView(self.state)
        self.composer.editor.paged.connect(view.turn_page)
        layout = column(head, view, foot, spacing=0)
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
        self.frame.save()
        if self.is_first and (front := self.state.conversation):
            view_state().setValue("front", "" if self.state.is_new else front.id)
        self.closing.emit(event)
        if event.isAccepted():
            self.closed.emit()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() is QEvent.Type.ActivationChange:
            self.state.is_active = self.isActiveWindow()
            if self.state.is_active:
                self.activated.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        is_shortcut = event.modifiers() == Qt.KeyboardModifier.ControlModifier
        is_text = event.text().isprintable() and not is_shortcut
        if event.key() == Qt.Key.Key_Escape and self.state.conversation:
            self.state.conversation.stop()
        elif event.text() and is_text and self.composer.isVisible():
            # Typing after a click in the transcript still goes to the message.
            self.composer.setFocus()
            self.composer.editor.insertPlainText(event.text())


class TitleBar(QFrame):
    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._state = state
        self._title = ElidedLabel("New conversation", "strong")
        self._place = ElidedLabel(kind="muted")
        self._more: Button | None = None
        self.tools = row(spacing=XS)
        """Other features put their buttons in this row."""
        self._end = row(self.tools, spacing=XS)
        layout = row(self._title, self._place, self._end, spacing=M)
        layout.setStretchFactor(self._place, 1)  # It takes what the title leaves.
        layout.setContentsMargins(S, 0, M, 0)
        self.setLayout(layout)
        self.setFixedHeight(48)
        self.setObjectName("title_bar")
        state.watch(self._refresh, state.listed)

    def _refresh(self) -> None:
        if (conversation := self._state.conversation) is None:
            return
        project, front = conversation.files.origin, self._state.front_row
        place = [
            "Archived" if front and front.is_archived else "",
            short_path(project),
            "in a worktree" if project != conversation.workspace else "",
        ]
        self._title.setText(conversation.title or "New conversation")
        self._place.setText(" · ".join(filter(None, place)))
        self.window().setWindowTitle(f"{project_name(project)} – Ullage")
        self._more = self._more or self._add_more()
        self._more.setEnabled(front is not None)

    def _add_more(self) -> Button:
        """Add the conversation's menu button, which the first paint does without."""
        from ullage.ui.sidebar.conversation_actions import ConversationActions

        def show_menu() -> None:
            if front := self._state.front_row:
                corner = more.mapToGlobal(more.rect().bottomRight())
                ConversationActions(self, self._state).show_menu(front, corner, leftwards=True)

        tip = "Pin, rename, export, archive or delete"
        more = icon_button("more", "Conversation actions", show_menu, tip)
        self._end.addWidget(more)
        return more


class ConversationView(QStackedWidget):
    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._state = state
        self._pane: TranscriptPane | None = None
        self.addWidget(_EmptyState(state))
        state.switched.connect(self._replace_pane)
        signals = state.status_changed, state.occupancy_changed, state.listed
        state.watch(self._show_pane_once_begun, *signals)
        state.replied.connect(self._show_pane)

    def turn_page(self, direction: int) -> None:
        if self._pane:
            actions = QAbstractSlider.SliderAction
            step = actions.SliderPageStepAdd if direction > 0 else actions.SliderPageStepSub
            self._pane.verticalScrollBar().triggerAction(step)

    def _replace_pane(self) -> None:
        if self._pane:
            self.removeWidget(self._pane)
            self._pane.detach()
            self._pane = None
        if self._state.conversation:
            from ullage.ui.transcript.pane import TranscriptPane  # It imports the agent.

            self._pane = TranscriptPane(self._state, self._state.conversation)
            self.addWidget(self._pane)

    def _show_pane_once_begun(self) -> None:
        if self._state.front_row or not self._state.is_new:
            self._show_pane()

    def _show_pane(self) -> None:
        if self._pane:
            self.setCurrentWidget(self._pane)


class _EmptyState(QWidget):
    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._state = state
        self._title, self._advice = Label(kind="title", wrap=True), Label(kind="muted", wrap=True)
        for label in (self._title, self._advice):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._button = Button(kind="primary", on_click=self._act)
        logo, button = row(None, Icon("ullage", size_px=48), None), row(None, self._button, None)
        logo.setContentsMargins(0, 0, 0, S)
        button.setContentsMargins(0, S, 0, 0)
        self.setLayout(column(None, logo, self._title, self._advice, button, None))
        self.setContentsMargins(2 * XL, 0, 2 * XL, 0)
        state.switched.connect(self._refresh)
        self._show(_QUESTION, "Starting. You can type already.")

    def _refresh(self) -> None:
        state = self._state
        if failure := state.failure:
            advice = f"{failure.message}\n{failure.detail}".strip()
            self._show("Ullage could not start", advice, "Try again")
        elif state.conversation:
            name = project_name(state.conversation.workspace)
            self._show(_QUESTION, f"The model can read, edit and run commands in “{name}”.")
        else:
            advice = "Choose a folder for the model to work in."
            self._show("Open a project", advice, "Open folder…")

    def _show(self, title: str, advice: str, action: str = "") -> None:
        self._title.setText(title)
        self._advice.setText(advice)
        self._button.present(action)
        self._button.setVisible(bool(action))

    def _act(self) -> None:
        if self._state.failure:
            self._state.load_wanted.emit()
        else:
            ask_for_folder(self, self._state)
