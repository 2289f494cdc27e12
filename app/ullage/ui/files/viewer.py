"""Shows one file, follows its changes on the disk, and finds text in it."""

import asyncio
import dataclasses
import posixpath
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import PurePosixPath

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QStackedWidget, QWidget

from ullage.agent.api import ProjectFiles
from ullage.domain.errors import UllageError
from ullage.ui.app_state import AppState
from ullage.ui.files import previews
from ullage.ui.files.source_view import SourceView
from ullage.ui.quoting import quote
from ullage.ui.theme.tokens import XL, XS, M, S, keep_styled
from ullage.ui.transcript.links import FileReference
from ullage.ui.widgets import ENTER_KEYS, ElidedLabel, Icon, Label, column, icon_button, row
from ullage.ui.wording import count
from ullage_daemon.protocol.browsing import FilePart

_NOTHING_OPEN = "Choose a file to read it here."


class FileViewer(QWidget):
    changed = Signal()
    """The file, the way that it is shown or the selection has changed."""

    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._state = state
        self._files: ProjectFiles | None = None
        self.path, self.shows_source = "", False
        self._part: FilePart | None = None
        self._job: asyncio.Task[object] | None = None
        self._colouring: asyncio.Task[object] | None = None
        self._jobs_begun = self._jobs_ended = 0
        self.source, self._image = SourceView(), previews.ImageView()
        self._markdown = previews.MarkdownView()
        self._message = Label(_NOTHING_OPEN, "muted", wrap=True)
        self._message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._message.setContentsMargins(XL, 0, XL, 0)
        self._message.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self._pages = QStackedWidget()
        for page in (self._message, self.source, self._markdown, self._image):
            self._pages.addWidget(page)
        self._find = _FindField(self._search)
        self._status = ElidedLabel(kind="caption")
        self._earlier = icon_button("chevron-up", "Earlier lines", partial(self._turn, -1))
        self._later = icon_button("chevron-down", "Later lines", partial(self._turn, 1))
        self._foot = QFrame()
        self._foot.setObjectName("files_foot")
        self._foot.setLayout(foot := row(self._status, self._earlier, self._later, spacing=0))
        foot.setContentsMargins(M, XS, S, XS)
        foot.setStretch(0, 1)
        self._foot.hide()
        self.setLayout(column(self._find, self._pages, self._foot, spacing=0))
        self.setFocusProxy(self._message)
        self.source.selectionChanged.connect(self.changed)
        self._markdown.file_clicked.connect(self._follow_link)
        self._find.closed.connect(self._end_find)
        keep_styled(self, self._recolour)

    @property
    def has_preview(self) -> bool:
        """Whether the file can be shown both as its text and as it is meant to look."""
        is_whole_text = self._part and self._part.kind == "text" and self._part.total_parts == 1
        return bool(is_whole_text) and self._suffix in {".svg", *previews.MARKDOWN_SUFFIXES}

    @property
    def can_quote(self) -> bool:
        page = self._pages.currentWidget()
        has_selection = page is self.source and self.source.textCursor().hasSelection()
        return has_selection or page is self._markdown

    def set_project(self, files: ProjectFiles) -> None:
        self._files, self.path, self._part = files, "", None
        self._begin(lambda: self._say(_NOTHING_OPEN))

    def open(self, path: str, line: int | None) -> None:
        self.path, self._part, self.shows_source = path, None, line is not None
        self.changed.emit()
        self._begin(partial(self._load, line=line))

    def toggle_source(self) -> None:
        self.shows_source = not self.shows_source
        self._begin(self._load)

    def refresh(self) -> None:
        """Show the file again if it has changed, unless the user is waiting for something else."""
        if self.path and self._jobs_begun == self._jobs_ended:
            part = self._part
            self._begin(partial(self._load, part.index if part else 0, known=part))

    def begin_find(self) -> None:
        if self._part and self._part.kind == "text":
            if self.has_preview and not self.shows_source:
                self.toggle_source()
            selected = self.source.selection()[0]
            self._find.present("" if "\n" in selected else selected)

    def find_next(self, step: int) -> None:
        self._search(self._find.text, step)

    def quote_selection(self) -> None:
        if not (self._files and self.can_quote):
            return
        name, text = self.path, self._markdown.selected_text()
        if self._pages.currentWidget() is self.source:
            text, first, last = self.source.selection()
            name += f":{first}" if first == last else f":{first}-{last}"
        if not text.strip():
            self._status.setText("Select some text first.")
        quote(self._state, self._files, name, text, self.path)

    @property
    def _suffix(self) -> str:
        return PurePosixPath(self.path).suffix.lower()

    def _begin(self, work: Callable[[], Awaitable[None]]) -> None:
        """Do `work` in place of whatever the viewer is still doing."""

        async def run() -> None:
            if number != self._jobs_begun:
                return
            self._job = asyncio.current_task()
            try:
                await work()
            except UllageError as error:
                self._part = None
                await self._say(error.message)
            finally:
                self._jobs_ended = max(self._jobs_ended, number)

        self._jobs_begun = number = self._jobs_begun + 1
        if self._job:
            self._job.cancel()
        self._state.tasks.spawn(run())

    async def _load(
        self, index: int = 0, line: int | None = None, known: FilePart | None = None
    ) -> None:
        assert self._files
        part = await self._files.view(self.path, index, line, known.version if known else "")
        if part is None:
            return
        # A part has no version until all of it is shown, so that an interrupted load is repeated.
        self._part = dataclasses.replace(part, version="")
        is_previewed = part.kind == "binary" or (self.has_preview and not self.shows_source)
        if is_previewed and self._suffix in previews.IMAGE_SUFFIXES:
            await self._show_image(self._files, part)
        elif part.kind == "binary":
            await self._say(f"This is a binary file of {_size(part)}, which can't be shown.")
        elif is_previewed:
            self._markdown.present(part.text, keeps_place=known is not None)
            self._show(self._markdown, _extent(part))
        else:
            await self._show_source(part, line, keeps_place=known is not None)
        self._part = part

    async def _show_source(self, part: FilePart, line: int | None, *, keeps_place: bool) -> None:
        if self._colouring:
            self._colouring.cancel()
        self._colouring, bar = None, self.source.verticalScrollBar()
        top = bar.value()
        self._show(self.source, _extent(part))
        await self.source.load(part.text, part.first_line)
        if line:
            self.source.go_to(line)
        elif keeps_place:
            bar.setValue(top)
        self._recolour()

    async def _show_image(self, files: ProjectFiles, part: FilePart) -> None:
        if part.size_bytes > previews.IMAGE_MAX_BYTES:
            limit_mb = previews.IMAGE_MAX_BYTES // 2**20
            await self._say(f"This image is {_size(part)}. The viewer opens up to {limit_mb} MB.")
            return
        data = await files.read_bytes(self.path, part.size_bytes)
        image, size = await asyncio.to_thread(previews.decode_image, data)
        if image.isNull():
            await self._say("This image can't be shown. It is damaged, or has too many pixels.")
        else:
            self._image.present(image, self.path)
            self._show(self._image, f"{size.width():,} × {size.height():,} · {_size(part)}")

    async def _say(self, message: str) -> None:
        self._message.setText(message)
        self._show(self._message, "")

    def _show(self, page: QWidget, status: str) -> None:
        had_focus, part = self.hasFocus(), self._part
        self._pages.setCurrentWidget(page)
        self.setFocusProxy(page)
        if had_focus:
            page.setFocus()
        if page is not self.source:
            self._find.hide()
        self._status.setText(status)
        self._foot.setVisible(bool(status))
        index, total = (part.index, part.total_parts) if part else (0, 1)
        for button, is_possible in ((self._earlier, index > 0), (self._later, index + 1 < total)):
            button.setVisible(total > 1)
            button.setEnabled(is_possible)
        self.changed.emit()

    def _recolour(self) -> None:
        async def colour() -> None:
            if self._colouring:
                self._colouring.cancel()
            self._colouring = asyncio.current_task()
            await self.source.colour(PurePosixPath(self.path).name)

        if self._pages.currentWidget() is self.source:
            self._state.tasks.spawn(colour())

    def _turn(self, step: int) -> None:
        if self._part:
            self._begin(partial(self._load, self._part.index + step))

    def _search(self, query: str, step: int) -> None:
        """A step of 0 is for a query that is being typed, which may match where it did."""

        async def search() -> None:
            if not (self._files and (part := self._part)):
                return
            if not part.version:
                await self._load(part.index)
            source, backwards = self.source, step < 0
            if not step:
                (cursor := source.textCursor()).setPosition(cursor.selectionStart())
                source.setTextCursor(cursor)
            if not source.search(query, backwards=backwards, from_edge=False) and query:
                if part.total_parts > 1:
                    self._find.status.setText("Searching…")
                    find = self._files.find_part
                    index = await find(self.path, query, part.index, backwards=backwards)
                    if index not in (None, part.index):
                        await self._load(index or 0)
                source.search(query, backwards=backwards, from_edge=True)
            found = source.count(query) if query else 0
            words = f"{found:,} match{'es' * (found > 1)}{' here' * (part.total_parts > 1)}"
            self._find.status.setText(words if found else "No matches" if query else "")

        if self._find.isVisible():
            self._begin(search)

    def _end_find(self) -> None:
        self.source.search("", backwards=False, from_edge=False)
        self.setFocus()
        self._find.hide()

    def _follow_link(self, file: FileReference) -> None:
        """A link in a document starts at the document's folder, unless it is written as code."""
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(self.path), file.path))

        async def follow() -> None:
            is_beside = self._files and await self._files.locate(beside, [])
            self._state.file_wanted.emit(beside if is_beside else file.path, file.line)

        self._state.tasks.spawn(follow())


class _FindField(QFrame):
    closed = Signal()

    def __init__(self, search: Callable[[str, int], None]) -> None:
        super().__init__()
        self._search = search
        self._field, self.status = QLineEdit(placeholderText="Find"), Label(kind="caption")
        self._field.setAccessibleName("Find in the file")
        self._field.textChanged.connect(lambda text: search(text, 0))
        buttons = [
            icon_button("chevron-up", "Previous match", lambda: search(self.text, -1)),
            icon_button("chevron-down", "Next match", lambda: search(self.text, 1)),
            icon_button("close", "Close find", self.closed.emit),
        ]
        self.setObjectName("files_find")
        self.setLayout(layout := row(Icon("search"), self._field, self.status, *buttons, spacing=0))
        layout.setContentsMargins(M, XS, S, XS)
        self.hide()

    @property
    def text(self) -> str:
        return self._field.text()

    def present(self, text: str) -> None:
        self.show()
        self._field.setText(text or self.text)
        self._field.selectAll()
        self._field.setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.closed.emit()
        elif event.key() in ENTER_KEYS:
            is_back = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
            self._search(self.text, -1 if is_back else 1)


def _size(part: FilePart) -> str:
    size = part.size_bytes
    return f"{size / 2**20:,.1f} MB" if size >= 2**20 else f"{-(-size // 1024):,} KB"


def _extent(part: FilePart) -> str:
    if part.total_parts == 1:
        return f"{count(part.total_lines, 'line')} · {_size(part)}"
    last = part.first_line + part.text.removesuffix("\n").count("\n")
    return f"Lines {part.first_line:,}–{last:,} of {part.total_lines:,} · {_size(part)}"
