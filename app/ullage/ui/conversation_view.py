"""The middle of the window: a transcript or, while there is none, what to do next."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QStackedWidget, QWidget

from ullage.ui.app_state import AppState
from ullage.ui.sidebar.sidebar import ask_for_folder
from ullage.ui.theme.tokens import XL, XS, M, S
from ullage.ui.widgets import Button, ElidedLabel, Icon, Label, column, icon_button, row
from ullage.ui.wording import project_name, short_path

if TYPE_CHECKING:
    from ullage.ui.transcript.pane import TranscriptPane


_QUESTION = "What shall we work on?"


class TitleBar(QFrame):
    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._state = state
        self._title = ElidedLabel("New conversation", "strong")
        self._place = ElidedLabel(kind="muted")
        self._more: Button | None = None
        self.tools = row(spacing=XS)
        """For other features' buttons."""
        self._end = row(self.tools, spacing=XS)
        layout = row(self._title, self._place, self._end, spacing=M)
        layout.setStretchFactor(self._place, 1)  # It has the room that the title leaves.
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
        """The first paint does without it."""
        from ullage.ui.sidebar.commands import ConversationActions

        def show_menu() -> None:
            if front := self._state.front_row:
                corner = more.mapToGlobal(more.rect().bottomRight())
                ConversationActions(self, self._state).show_menu(front, corner, leftwards=True)

        more = icon_button(
            "more", "Conversation actions", show_menu, "Rename, export, archive or delete"
        )
        self._end.addWidget(more)
        return more


class ConversationView(QStackedWidget):
    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._state = state
        self._pane: TranscriptPane | None = None
        self.addWidget(_EmptyState(state))
        state.switched.connect(self._replace_pane)
        state.watch(
            lambda: None if state.is_new else self._show_pane(),
            state.status_changed,
            state.occupancy_changed,
        )
        state.replied.connect(self._show_pane)

    def _replace_pane(self) -> None:
        if self._pane:
            self.removeWidget(self._pane)
            self._pane.detach()
            self._pane = None
        if self._state.conversation:
            from ullage.ui.transcript.pane import TranscriptPane  # It imports the agent.

            self._pane = TranscriptPane(self._state, self._state.conversation)
            self.addWidget(self._pane)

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
            self._show(
                "Open a project", "Choose a folder for the model to work in.", "Open folder…"
            )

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
