"""Every changed file's diff in one scroll, under a bar for the file that is at the top."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace

from PySide6.QtCore import QEvent, QObject, QPoint, Qt, Signal
from PySide6.QtGui import QAction, QGuiApplication, QKeySequence
from PySide6.QtWidgets import QFrame, QWidget

from ullage.agent.api import Review
from ullage.ui.app_state import AppState
from ullage.ui.changes.comments import InlineComments
from ullage.ui.changes.diff_view import DiffView
from ullage.ui.changes.drawing import header_height, row_height
from ullage.ui.changes.pages import HEADER, DiffDocument, DiffPages, Selection, cell_of
from ullage.ui.changes.wording import file_title
from ullage.ui.file_opening import open_in_editor
from ullage.ui.theme.tokens import M, S, keep_styled
from ullage.ui.widgets import Button, ElidedLabel, column, plain_tip, popup_menu, row
from ullage_daemon.protocol.review import ROWS_PAGE, ChangedFile


class DiffPanel(QWidget):
    revert_wanted = Signal(object, object)
    """Carries the `ChangedFile`, and the number of a hunk or None for all."""
    file_reached = Signal(int)
    """Carries the index of the file that is at the top."""

    def __init__(self, state: AppState, comments: InlineComments) -> None:
        super().__init__()
        self._state, self._comments = state, comments
        self._is_loading = False
        self._replacing = asyncio.Lock()
        self._clearings = 0
        self.view = DiffView(comments)
        self._title = ElidedLabel(kind="strong")
        self._open = Button("Open", "quiet", icon="edit", on_click=self._open_top_file)
        self._revert = Button("Revert file", "quiet", icon="undo", on_click=self._revert_top_file)
        self._open.setAccessibleName("Open in editor")
        self._revert.installEventFilter(self)
        bar = QFrame()
        bar.setObjectName("changed_file_bar")
        bar.setLayout(tools := row(self._title, None, self._open, self._revert, spacing=0))
        tools.setContentsMargins(M, 0, S, 0)
        keep_styled(bar, lambda: bar.setFixedHeight(header_height()))
        self.setLayout(column(bar, self.view, spacing=0))
        self.view.scrolled.connect(self._follow_scroll)
        self.view.activated.connect(self._activate)
        self.view.revert_wanted.connect(self._revert_at_caret)
        self.view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.view.customContextMenuRequested.connect(self._show_menu)
        self._offer("Comment", self._activate, "Return")
        self._offer("Copy", lambda: state.tasks.spawn(self._copy()), QKeySequence.StandardKey.Copy)
        self._offer("Select all", self.view.select_all, QKeySequence.StandardKey.SelectAll)
        self._offer("Open in editor", lambda: self._open_at(self._caret), "Ctrl+E")
        self._offer("Revert", self._revert_at_caret, "Ctrl+Backspace")

    async def show_files(
        self, review: Review, files: Sequence[ChangedFile], is_split: bool
    ) -> None:
        """Show the files. What was there stays on screen until its replacement is ready."""
        clearings = self._clearings
        async with self._replacing:
            earlier = self.view.document
            if earlier and earlier.shows(review, files, is_split):
                return  # The selection stays, as when the user comes back from another window.
            document = DiffDocument(
                review, files, is_split, earlier.held.values() if earlier else ()
            )
            first = document.place_of(self.view.shown.start, earlier) if earlier else 0
            lines = await self._comments.find_lines(document)
            await document.fetch(range(first, first + self.view.height() // row_height()))
            if clearings == self._clearings:
                self._comments.move(lines)
                self.view.show_document(document)

    def clear(self) -> None:
        self._clearings += 1
        self._comments.save()
        self.view.show_document(None)
        self._title.clear()
        self._open.setEnabled(False)
        self._revert.setEnabled(False)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Drop a double click on Revert, since the next file may be shown by its second click."""
        return event.type() is QEvent.Type.MouseButtonDblClick

    @property
    def _caret(self) -> int:
        return self.view.selection.caret.row

    @property
    def _top(self) -> int:
        return self.view.verticalScrollBar().value()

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
        menu = popup_menu(self)
        menu.addActions(self.view.actions())
        menu.popup(self.view.viewport().mapToGlobal(point))

    def _follow_scroll(self) -> None:
        if (document := self.view.document) is None:
            return
        pages = document.locate(self._top)[0]
        self._title.setText(title := file_title(pages.spec.file))
        self._title.setToolTip(plain_tip(title))
        self._open.setEnabled(pages.spec.file.status != "deleted")
        self._revert.setEnabled(pages.can_revert)
        self.file_reached.emit(document.index_at(self._top))
        if not self._is_loading:
            self._is_loading = True
            self._state.tasks.spawn(self._load())

    async def _load(self) -> None:
        """Fetch what is in view, one request at a time, so that a fast scroll skips pages."""
        try:
            while document := self.view.document:
                rows = self.view.shown
                if not (await document.fetch(rows) or await document.colour(rows)):
                    return
                self.view.measure()
        finally:
            self._is_loading = False

    def _open_top_file(self) -> None:
        if document := self.view.document:
            has_caret = document.index_at(self._caret) == document.index_at(self._top)
            self._open_at(self._caret if has_caret else self._top)

    def _open_at(self, at: int) -> None:
        if document := self.view.document:
            pages, within = document.locate(at)
            below = (each.new for each in map(pages.row, range(within, within + ROWS_PAGE)) if each)
            line = next((cell.number for cell in below if cell), None)
            open_in_editor(self._state, pages.spec.file.path, line)

    def _revert_top_file(self) -> None:
        if document := self.view.document:
            self.revert_wanted.emit(document.locate(self._top)[0].spec.file, None)

    def _revert_at_caret(self) -> None:
        if document := self.view.document:
            pages, within = document.locate(self._caret)
            if within == HEADER:
                self.revert_wanted.emit(pages.spec.file, None)
            elif (at := pages.row(within)) and (at.title or at.kind != "hunk"):
                self.revert_wanted.emit(pages.spec.file, at.hunk)

    async def _copy(self) -> None:
        selection, document = self.view.selection, self.view.document
        if document and selection.anchor != selection.caret:
            lines: list[str] = []
            for pages, first, share in list(document.parts(selection.rows)):
                at = first + share.start
                async for rows in pages.between(share):
                    lines += selection.lines(at, rows, pages.side(selection.side))
                    at += len(rows)
            QGuiApplication.clipboard().setText("\n".join(lines))

    def _activate(self) -> None:
        if (document := self.view.document) is None:
            return
        selection = self.view.selection
        pages, within = document.locate(selection.rows[-1])
        at = pages.row(within)
        if at and at.hidden_lines and len(selection.rows) == 1:
            self._state.tasks.spawn(self._expand(document, pages, at.hunk))
        elif at and (written := self._comments.on(pages.spec.file.path, at)):
            self._comments.edit(written[-1])
            self.view.reveal(selection.rows[-1])
        else:
            self._state.tasks.spawn(self._start_comment(document, selection))

    async def _expand(self, document: DiffDocument, pages: DiffPages, hunk: int) -> None:
        expanded = DiffPages(pages.spec._replace(opened=(*pages.spec.opened, hunk)))
        first = max(0, self._top - document.starts[document.index_of[pages.spec.file.path]])
        await expanded.fetch(range(first, first + ROWS_PAGE))
        if self.view.document is document:
            earlier = [*document.held.values(), expanded]
            self.view.show_document(
                DiffDocument(document.review, document.files, document.is_split, earlier)
            )

    async def _start_comment(self, document: DiffDocument, selection: Selection) -> None:
        """Comment on the selection, or on its part in the last file that it reaches."""
        *_, (pages, first, share) = document.parts(selection.rows[-ROWS_PAGE:])
        side = pages.side(selection.side)
        rows = [each async for page in pages.between(share) for each in page if cell_of(each, side)]
        if side == "old":  # The comment is only about the column that was clicked.
            rows = [each if each.kind == "same" else replace(each, new=None) for each in rows]
        elif side == "new":
            rows = [replace(each, old=None) for each in rows]
        if rows:
            comment = await document.review.start_comment(pages.spec.file, rows)
            if self.view.document:
                self._comments.edit(comment)
                self.view.reveal(first + share.stop - 1)
