"""One changed file: its name, its diff, and what can be done with either."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import QEvent, QObject, QPoint, Qt, Signal
from PySide6.QtGui import QAction, QGuiApplication, QKeySequence
from PySide6.QtWidgets import QFrame, QMenu, QWidget

from ullage.domain.errors import UllageError
from ullage.ui.app_state import AppState
from ullage.ui.changes.diff_view import DiffView
from ullage.ui.changes.pages import DiffPages, DiffSpec, cell_of
from ullage.ui.changes.sheets import CommentSheet
from ullage.ui.changes.wording import file_title
from ullage.ui.file_opening import open_in_editor
from ullage.ui.theme.tokens import XS, M, S
from ullage.ui.widgets import Button, ElidedLabel, Label, column, plain_tip, row
from ullage_daemon.protocol.review import ROWS_PAGE


class FilePanel(QWidget):
    revert_wanted = Signal(object, object)
    """Carries the `ChangedFile`, and the number of a hunk or None for all."""
    commented = Signal()

    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._state = state
        self._wanted: DiffSpec | None = None
        self._is_loading = False
        self.view = DiffView()
        self._title, self._notes = ElidedLabel(kind="strong"), Label(kind="muted", wrap=True)
        self._notes.setObjectName("changed_file_notes")
        self._open = Button("Open", "quiet", icon="edit")
        self._revert = Button("Revert file", "quiet", icon="undo")
        self._open.setAccessibleName("Open in editor")
        self._open.clicked.connect(self._open_in_editor)
        self._revert.clicked.connect(self._revert_file)
        self._revert.installEventFilter(self)
        bar = QFrame()
        bar.setObjectName("changed_file_bar")
        bar.setLayout(tools := row(self._title, None, self._open, self._revert, spacing=0))
        tools.setContentsMargins(M, XS, S, XS)
        self.setLayout(layout := column(bar, self._notes, self.view, spacing=0))
        layout.setStretch(2, 1)
        self._notes.hide()
        self.view.scrolled.connect(self._load)
        self.view.activated.connect(self._activate)
        self.view.revert_wanted.connect(self._revert_hunk)
        self.view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.view.customContextMenuRequested.connect(self._show_menu)
        self._offer("Comment…", self._activate, "Return")
        self._offer("Copy", lambda: state.tasks.spawn(self._copy()), QKeySequence.StandardKey.Copy)
        self._offer("Select all", self.view.select_all, QKeySequence.StandardKey.SelectAll)
        self._offer("Open in editor", self._open_in_editor, "Ctrl+E")
        self._offer("Revert this hunk", self._revert_hunk, "Ctrl+Backspace")

    def show_file(self, wanted: DiffSpec | None) -> None:
        """Show a file's diff. The old diff stays on screen until the new one is ready."""
        if wanted and self._wanted and wanted.file == self._wanted.file:
            wanted = wanted._replace(opened=self._wanted.opened)
        self._wanted = wanted
        if wanted is None:
            self.view.show_pages(None)
        self._load()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Drop a double click on Revert, since the next file may be shown by its second click."""
        return event.type() is QEvent.Type.MouseButtonDblClick

    def _offer(
        self, text: str, act: Callable[[], None], keys: str | QKeySequence.StandardKey
    ) -> None:
        action = QAction(text, self.view, shortcutContext=Qt.ShortcutContext.WidgetShortcut)
        action.setShortcut(QKeySequence(keys))
        action.setAutoRepeat(False)
        action.triggered.connect(lambda: act())
        self.view.addAction(action)

    def _show_menu(self, point: QPoint) -> None:
        self.view.point_at(point)
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addActions(self.view.actions())
        menu.popup(self.view.viewport().mapToGlobal(point))

    def _load(self) -> None:
        if self._wanted and not self._is_loading:
            self._is_loading = True
            self._state.tasks.spawn(self._load_wanted())

    async def _load_wanted(self) -> None:
        """Fetch what is in view, one request at a time, so that a fast scroll skips pages."""
        try:
            while wanted := self._wanted:
                try:
                    if not await self._advance(wanted):
                        return
                except UllageError as error:
                    if wanted == self._wanted:
                        self._wanted = None
                        self._show_notes([error.message])
        finally:
            self._is_loading = False

    async def _advance(self, wanted: DiffSpec) -> bool:
        pages, rows, file = self.view.pages, self.view.shown, wanted.file
        if pages and pages.spec == wanted:
            if did_more := await pages.fetch(rows) or await pages.colour(rows):
                self.view.measure()
            return did_more
        new = DiffPages(wanted, await wanted.review.outline(file, wanted.opened))
        first = caret = 0
        if pages and pages.spec.file.path == file.path:
            first, caret = rows.start, self.view.selection.caret.row
            if pages.is_split != new.is_split:
                first = caret = first * new.row_count // max(1, pages.row_count)
        await new.fetch(range(first, first + 1))
        if self._wanted == wanted:
            self._title.setText(file_title(file))
            self._title.setToolTip(plain_tip(file_title(file)))
            self._open.setEnabled(file.status != "deleted")
            self._revert.setEnabled(new.outline.can_revert)
            self._show_notes(new.outline.notes)
            self.view.show_pages(new, first, caret)
        return True

    def _show_notes(self, notes: list[str]) -> None:
        self._notes.setText(" ".join(notes))
        self._notes.setVisible(bool(notes))

    def _open_in_editor(self) -> None:
        if pages := self.view.pages:
            at = self.view.selection.caret.row
            below = (each.new for each in map(pages.row, range(at, at + ROWS_PAGE)) if each)
            line = next((cell.number for cell in below if cell), None)
            open_in_editor(self._state, pages.spec.file.path, line)

    def _revert_file(self) -> None:
        if pages := self.view.pages:
            self.revert_wanted.emit(pages.spec.file, None)

    def _revert_hunk(self) -> None:
        pages = self.view.pages
        at = pages.row(self.view.selection.caret.row) if pages else None
        if pages and at and (at.title or at.kind != "hunk"):
            self.revert_wanted.emit(pages.spec.file, at.hunk)

    async def _copy(self) -> None:
        selection, pages = self.view.selection, self.view.pages
        if pages and selection.anchor != selection.caret:
            lines: list[str] = []
            at = selection.rows.start
            async for rows in pages.between(selection.rows):
                lines += selection.lines(at, rows)
                at += len(rows)
            QGuiApplication.clipboard().setText("\n".join(lines))

    def _activate(self) -> None:
        if (pages := self.view.pages) is None:
            return
        first, *others = self.view.selection.rows[:2]
        if not others and (at := pages.row(first)) and at.hidden_lines:
            self._wanted = pages.spec._replace(opened=(*pages.spec.opened, at.hunk))
            self._load()
        else:
            self._state.tasks.spawn(self._ask_for_comment(pages))

    async def _ask_for_comment(self, pages: DiffPages) -> None:
        selection = self.view.selection
        found = [r async for page in pages.between(selection.rows[:ROWS_PAGE]) for r in page]
        rows = [each for each in found if cell_of(each, selection.side)]
        if selection.side == "old":  # The comment is only about the column that was clicked.
            rows = [each if each.kind == "same" else replace(each, new=None) for each in rows]
        elif selection.side == "new":
            rows = [replace(each, old=None) for each in rows]
        if rows and self._wanted:
            quote = await pages.spec.review.quote(pages.spec.file, rows)
            key = self.view.key_of(rows[-1])

            def add(comment: str) -> None:
                self.view.commented.add(key)
                self._state.quoted.emit(quote.with_comment(comment))
                self.view.setFocus()
                self.commented.emit()

            CommentSheet(self, quote, add)
