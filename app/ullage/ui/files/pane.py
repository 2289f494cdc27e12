"""The Files pane: its bar, the tree beside or in place of the viewer, and its shortcuts."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import PurePosixPath

from PySide6.QtCore import QEvent, QTimer, Signal
from PySide6.QtGui import QHideEvent, QKeyEvent, QKeySequence, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QFrame, QSizePolicy, QSplitter, QWidget

from ullage.agent.api import Conversation
from ullage.domain.errors import UllageError
from ullage.domain.messages import ToolResult
from ullage.ui.app_state import AppState
from ullage.ui.file_opening import open_in_editor
from ullage.ui.files.quick_open import QuickOpen
from ullage.ui.files.tree import FileTree
from ullage.ui.files.viewer import FileViewer
from ullage.ui.quoting import QUOTE_KEYS, quote_button
from ullage.ui.theme.tokens import S, scaled
from ullage.ui.widgets import Button, ElidedLabel, column, icon_button, plain_tip, row
from ullage.ui.wording import project_name

# A narrower pane shows either the tree or the file.
_BOTH_MIN_PX, _TREE_PX, _MIN_PX = 680, 220, 340
# The model, the terminal and the user's editor all change files, so the pane polls for changes.
_REFRESH_MS = 1500
_RECENT_ENTRIES = 200


class FilesPane(QWidget):
    wanted = Signal()
    """The pane has something to show."""
    closed = Signal()

    def __init__(self, parent: QWidget, state: AppState) -> None:
        super().__init__(parent)
        self._state = state
        self._conversation: Conversation | None = None
        self._wants_tree: bool | None = None
        """This is the user's choice. Without one, the tree is shown if there is room for it."""
        self._is_refreshing = False
        self._tree, self._viewer = tree, viewer = FileTree(state.tasks), FileViewer(state)
        self._name, self._folder = ElidedLabel(kind="strong"), ElidedLabel(kind="muted")
        self._quote = quote_button(viewer.quote_selection)
        self._mode = Button(kind="quiet", on_click=viewer.toggle_source)
        self._edit = icon_button("open", "Open in editor", self._open_in_editor)
        self._tree_button = icon_button("sidebar", "File tree", self._toggle_tree)
        go_to = icon_button("search", "Go to file…", self.quick_open, "Go to file")
        close = icon_button("close", "Close the files", self.closed.emit, "Close")
        tools = self._quote, self._mode, self._edit, go_to, close
        bar = QFrame()
        bar.setObjectName("title_bar")
        bar.setFixedHeight(48)
        bar.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        bar.setLayout(
            layout := row(self._tree_button, self._name, self._folder, row(*tools, spacing=0))
        )
        layout.setContentsMargins(S, 0, S, 0)
        layout.setStretchFactor(self._folder, 1)
        body = QSplitter(childrenCollapsible=False, handleWidth=1)
        body.addWidget(tree)
        body.addWidget(viewer)
        body.setStretchFactor(1, 1)
        body.setSizes([scaled(_TREE_PX), 1])
        self.setLayout(column(bar, body, spacing=0))
        self.setMinimumWidth(_MIN_PX)
        self._commands: dict[str, Callable[[], object]] = {
            "Ctrl+F": viewer.begin_find,
            "F3": partial(viewer.find_next, 1),
            "Shift+F3": partial(viewer.find_next, -1),
            "Ctrl+E": self._open_in_editor,
            QUOTE_KEYS: viewer.quote_selection,
            "Esc": self.closed.emit,
        }
        self._timer = QTimer(self, interval=_REFRESH_MS)
        self._timer.timeout.connect(lambda: state.tasks.spawn(self._refresh()))
        tree.chosen.connect(self._open)
        viewer.changed.connect(self._arrange)
        self.hide()

    def set_conversation(self, conversation: Conversation) -> None:
        earlier, self._conversation = self._conversation, conversation
        if earlier is None or earlier.workspace != conversation.workspace:
            self._tree.set_project(conversation.files)
            self._viewer.set_project(conversation.files)
            self._arrange()
            if self.isVisible():
                self._state.tasks.spawn(self._tree.refresh())

    def browse(self) -> None:
        self.wanted.emit()
        (self._tree if self._tree.isVisible() else self._viewer).setFocus()
        self._state.tasks.spawn(self._tree.refresh())

    def quick_open(self, text: str = "") -> None:
        if self._conversation:
            QuickOpen(self, self._state.tasks, self._conversation.files, self._open, text or "")

    def locate(self, name: str, line: int | None) -> None:
        """Open the file that a reply means, or let the user choose among several."""

        async def find(conversation: Conversation) -> None:
            entries = await conversation.history.before(None, _RECENT_ENTRIES)
            results = (each.event for each in entries[::-1] if isinstance(each.event, ToolResult))
            recent = [seen.path for result in results for seen in result.seen]
            paths = await conversation.files.locate(name, recent)
            if conversation is not self._conversation:
                return
            if len(paths) > 1:
                self.quick_open(f"{name}:{line}" if line else name)
            elif paths:
                self._open(paths[0], line)
            else:
                message = f"There is no file {name} in the project. It may have been deleted."
                raise UllageError("no_such_file", message)

        if self._conversation:
            self._state.tasks.spawn(find(self._conversation))

    def event(self, event: QEvent) -> bool:
        """Take this pane's keys before the window's shortcuts, such as the transcript's Find."""
        if isinstance(event, QKeyEvent):
            command = self._commands.get(QKeySequence(event.keyCombination()).toString())
            if command and event.type() is not QEvent.Type.KeyRelease:
                event.accept()
                if event.type() is QEvent.Type.KeyPress:
                    command()
                return True
        return super().event(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def showEvent(self, event: QShowEvent) -> None:
        self._timer.start()
        self._viewer.refresh()

    def hideEvent(self, event: QHideEvent) -> None:
        self._timer.stop()

    def _open(self, path: str, line: int | None = None) -> None:
        is_folder, is_in_tree = path.endswith("/"), self._tree.hasFocus()
        self.wanted.emit()
        if is_folder or not self._has_room_for_both():
            self._wants_tree = is_folder or None
        if not is_folder:
            self._viewer.open(f"./{path}" if path.startswith("~") else path, line)
        self._arrange()
        stays = is_folder or (is_in_tree and self._tree.isVisible())
        (self._tree if stays else self._viewer).setFocus()
        self._state.tasks.spawn(self._tree.reveal(path))

    def _open_in_editor(self) -> None:
        if self._viewer.path:
            line = self._viewer.source.line if self._viewer.source.isVisible() else None
            open_in_editor(self._state, self._viewer.path, line)

    def _toggle_tree(self) -> None:
        self._wants_tree = self._tree.isHidden()
        self._arrange()
        (self._tree if self._wants_tree else self._viewer).setFocus()

    def _has_room_for_both(self) -> bool:
        return self.width() >= scaled(_BOTH_MIN_PX)

    def _arrange(self) -> None:
        viewer, has_room = self._viewer, self._has_room_for_both()
        shows_tree = not viewer.path or (has_room if self._wants_tree is None else self._wants_tree)
        self._tree.setVisible(shows_tree)
        viewer.setVisible(has_room or not shows_tree)
        shows_file, path = bool(viewer.path) and not viewer.isHidden(), PurePosixPath(viewer.path)
        project = project_name(self._conversation.workspace) if self._conversation else ""
        self._name.setText(path.name if shows_file else "Files")
        self._name.setToolTip(plain_tip(viewer.path))
        self._folder.setText(viewer.path.rpartition("/")[0] if shows_file else project)
        self._tree_button.setEnabled(bool(viewer.path))
        self._edit.setVisible(shows_file)
        self._quote.setVisible(shows_file and viewer.can_quote)
        self._mode.setVisible(shows_file and viewer.has_preview)
        self._mode.present("Preview" if viewer.shows_source else "Source")

    async def _refresh(self) -> None:
        if not self._is_refreshing:
            self._is_refreshing = True
            self._viewer.refresh()
            try:
                with suppress(UllageError):  # What the user asks for next reports it.
                    await self._tree.refresh()
            finally:
                self._is_refreshing = False
