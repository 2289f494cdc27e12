"""Attaches what is pasted, dropped or picked, and lists the composer's attachments."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QBuffer, QEvent, QMimeData, QObject, QSize, Qt
from PySide6.QtGui import QDropEvent, QImage, QImageWriter, QResizeEvent
from PySide6.QtWidgets import QFileDialog, QScrollArea, QSizePolicy

from ullage.domain.errors import UllageError
from ullage.domain.locations import is_remote
from ullage.ui.app_state import AppState
from ullage.ui.chips import Chips
from ullage.ui.composer.composer import MAX_EDITED_CHARS, Composer, DraftContent
from ullage.ui.composer.draft_controller import DraftController
from ullage.ui.theme.tokens import keep_styled, scaled

if TYPE_CHECKING:
    from ullage.domain.messages import Attachment

# The attachment list shows two rows and a half, so that the user sees that there are more.
_MAX_HEIGHT = 120
_Reader = Callable[[], Awaitable["Attachment"]]
# A paste is limited as a file is, since all of it is stored, in the draft and the conversation.
_PASTE_MAX_CHARS = 10_000_000
_TOO_LONG = (
    f"Nothing was pasted: the text is over the limit of {_PASTE_MAX_CHARS:,} characters. "
    "Save it as a file, and name its path in your message for the model to search."
)


class AttachedList(QScrollArea):
    def __init__(self, composer: Composer) -> None:
        super().__init__(widgetResizable=True)
        self._composer, self._chips = composer, Chips()
        self.setAccessibleName("Attachments")
        self.setWidget(self._chips)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Maximum)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        composer.attachments_changed.connect(self._refresh)
        keep_styled(self, self.updateGeometry)
        self.hide()

    def sizeHint(self) -> QSize:
        return QSize(0, min(self._chips.heightForWidth(self.width()), scaled(_MAX_HEIGHT)))

    def minimumSizeHint(self) -> QSize:
        return QSize(0, self._chips.sizeHint().height())

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.updateGeometry()

    def _refresh(self) -> None:
        self._chips.present(self._composer.attachments, self._remove)
        self.setVisible(bool(self._composer.attachments))
        self.updateGeometry()

    def _remove(self, index: int) -> None:
        content = self._composer.content
        left = content.attachments[:index] + content.attachments[index + 1 :]
        self._composer.setFocus()
        self._composer.set_content(DraftContent(content.text, left))


class Attacher(QObject):
    """Attaches what is pasted, dropped on the window or picked."""

    def __init__(
        self, state: AppState, composer: Composer, draft_controller: DraftController
    ) -> None:
        super().__init__(composer)
        self._state, self._composer, self._draft_controller = state, composer, draft_controller
        self._in_order = asyncio.Lock()
        composer.editor.paste_handler = self._attach_mime_data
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
            self._attach_mime_data(source)
            self._composer.setFocus()
        return True

    def _attach_mime_data(self, source: QMimeData) -> bool:
        if files := _files_in(source):
            self._attach_files(files)
        elif _is_image(source):
            self._attach([partial(asyncio.to_thread, _read_image, QImage(source.imageData()))])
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
        self._attach([partial(self._read_file, Path(path)) for path in paths])

    async def _read_file(self, path: Path) -> "Attachment":
        if attachment := await asyncio.to_thread(_read_unless_recording, path):
            return attachment
        await asyncio.to_thread(import_module, "ullage.ui.voice.recordings")
        from ullage.ui.voice.recordings import transcribe_recording

        return await transcribe_recording(self._state, self._composer, path)

    def _attach(self, readers: Sequence[_Reader]) -> None:
        count = len(self._composer.attachments) + len(readers)
        self._composer.begin_attaching()
        self._state.tasks.failed.emit(None)
        self._state.tasks.spawn(self._read(readers, count, self._draft_controller.adder()))

    async def _read(
        self, readers: Sequence[_Reader], count: int, add: Callable[[DraftContent], None]
    ) -> None:
        """Read the attachments in order. One that is refused does not keep the others out."""
        refusals, succeeded = [], False
        try:
            async with self._in_order:
                await asyncio.to_thread(_check_count, count)
                for read in readers:
                    try:
                        add(DraftContent(attachments=(await read(),)))
                    except UllageError as error:
                        refusals.append(error.message)
            succeeded = not refusals
        finally:
            self._composer.end_attaching(succeeded=succeeded)
        if refusals:
            raise UllageError("bad_attachment", "\n".join(refusals))


def _files_in(source: QMimeData) -> list[str]:
    return [url.toLocalFile() for url in source.urls() if url.isLocalFile()]


def _is_image(source: QMimeData) -> bool:
    """A spreadsheet copies a picture of its cells beside their text, which is what was meant."""
    return source.hasImage() and (source.hasUrls() or not source.text().strip())


# The functions below run on a worker thread, and so do their slow imports.


def _check_count(count: int) -> None:
    from ullage.agent.api import check_count

    check_count(count)


def _read_unless_recording(path: Path) -> "Attachment | None":
    from ullage.agent.api import is_recording, read_attachment

    return None if is_recording(path) else read_attachment(path)


def _read_image(image: QImage) -> "Attachment":
    from ullage.agent.api import image_attachment

    buffer = QBuffer()
    writer = QImageWriter(buffer, b"png")
    writer.setCompression(0)  # It is encoded again once it is scaled.
    writer.write(image)
    return image_attachment("Pasted image", bytes(buffer.data().data()))
