"""Attaches what is pasted, dropped on the window or picked."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QBuffer, QEvent, QMimeData, QObject, Qt
from PySide6.QtGui import QDropEvent, QImage, QImageWriter
from PySide6.QtWidgets import QFileDialog

from ullage.domain.errors import UllageError
from ullage.domain.locations import is_remote
from ullage.ui.app_state import AppState
from ullage.ui.composer.composer import Composer
from ullage.ui.composer.content import MAX_EDITED_CHARS, DraftContent
from ullage.ui.composer.draft_controller import DraftController

if TYPE_CHECKING:
    from ullage.domain.messages import Attachment

_Reader = Callable[[], "Attachment"]

# As for a file, since all of it is stored, in the draft and then in the conversation.
_PASTE_MAX_CHARS = 10_000_000
_TOO_LONG = (
    f"Nothing was pasted: the text is over the limit of {_PASTE_MAX_CHARS:,} characters. "
    "Save it as a file, and name its path in your message for the model to search."
)


class Attacher(QObject):
    def __init__(
        self, state: AppState, composer: Composer, draft_controller: DraftController
    ) -> None:
        super().__init__(composer)
        self._state, self._composer, self._draft_controller = state, composer, draft_controller
        self._in_order = asyncio.Lock()
        composer.editor.paste_taker = self._take
        composer.window().setAcceptDrops(True)
        for target in (composer.window(), composer.editor.viewport()):
            target.installEventFilter(self)

    def pick(self) -> None:
        folder = self._state.conversation.workspace if self._state.conversation else ""
        start = "" if is_remote(folder) else folder
        dialog = QFileDialog(self._composer.window(), "Attach files", start)
        dialog.setFileMode(QFileDialog.FileMode.ExistingFiles)
        dialog.filesSelected.connect(self._attach_files)
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() is QEvent.Type.DragLeave:
            self._composer.set_dropping(False)
        if not isinstance(event, QDropEvent) or not self._composer.isVisible():
            return False
        source, is_drop = event.mimeData(), event.type() is QEvent.Type.Drop
        if not (_files_in(source) or _is_image(source)):
            return False
        event.setDropAction(Qt.DropAction.CopyAction)  # After a move, the file would be deleted.
        event.accept()
        self._composer.set_dropping(not is_drop)
        if is_drop:
            self._take(source)
            self._composer.setFocus()
        return True

    def _take(self, source: QMimeData) -> bool:
        if files := _files_in(source):
            self._attach_files(files)
        elif _is_image(source):
            self._attach([partial(_read_image, QImage(source.imageData()))])
        elif len(text := source.text()) > _PASTE_MAX_CHARS:
            self._state.tasks.failed.emit(UllageError("bad_attachment", _TOO_LONG))
        elif len(text) > MAX_EDITED_CHARS:
            from ullage.agent.api import pasted

            occupancy = self._state.conversation and self._state.conversation.occupancy
            paste = pasted(text, occupancy.window.tokens if occupancy else None)
            self._composer.editor.textCursor().removeSelectedText()
            self._draft_controller.adder()(DraftContent(attachments=(paste,)))
        else:
            return False
        return True

    def _attach_files(self, paths: Sequence[str]) -> None:
        self._attach([partial(_read_file, path) for path in paths])

    def _attach(self, readers: Sequence[_Reader]) -> None:
        count = len(self._composer.attachments) + len(readers)
        self._composer.begin_attaching()
        self._state.tasks.failed.emit(None)
        self._state.tasks.spawn(self._read(readers, count, self._draft_controller.adder()))

    async def _read(
        self, readers: Sequence[_Reader], count: int, add: Callable[[DraftContent], None]
    ) -> None:
        """One file that is refused does not keep the others out."""
        refusals, went_well = [], False
        try:
            async with self._in_order:
                await asyncio.to_thread(_check_count, count)
                for read in readers:
                    try:
                        add(DraftContent(attachments=(await asyncio.to_thread(read),)))
                    except UllageError as error:
                        refusals.append(error.message)
            went_well = not refusals
        finally:
            self._composer.end_attaching(went_well=went_well)
        if refusals:
            raise UllageError("bad_attachment", "\n".join(refusals))


def _files_in(source: QMimeData) -> list[str]:
    return [url.toLocalFile() for url in source.urls() if url.isLocalFile()]


def _is_image(source: QMimeData) -> bool:
    """A spreadsheet copies a picture of its cells beside their text, which is what was meant."""
    return source.hasImage() and (source.hasUrls() or not source.text().strip())


# These run on a worker thread, and so do their slow imports.


def _check_count(count: int) -> None:
    from ullage.agent.api import check_count

    check_count(count)


def _read_file(path: str) -> "Attachment":
    from ullage.agent.api import read_attachment

    return read_attachment(Path(path))


def _read_image(image: QImage) -> "Attachment":
    from ullage.agent.api import image_attachment

    buffer = QBuffer()
    writer = QImageWriter(buffer, b"png")
    writer.setCompression(0)  # It is encoded again once it is scaled.
    writer.write(image)
    return image_attachment("Pasted image", bytes(buffer.data().data()))
