"""Shows a file as it is meant to look: an image as a picture, and Markdown as prose."""

import re

from PySide6.QtCore import QBuffer, QByteArray, QPoint, QRect, QSize, Qt, QTimer
from PySide6.QtGui import QImage, QImageReader, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from ullage.ui.theme.tokens import L, colors
from ullage.ui.transcript.markdown_rows import MarkdownRows
from ullage.ui.transcript.view import TranscriptView

IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".svg"}
MARKDOWN_SUFFIXES = {".md", ".markdown", ".mdx"}
IMAGE_MAX_BYTES = 32 * 2**20
_MAX_SIZE, _DRAWING_SIZE = QSize(2048, 2048), QSize(512, 512)
_FENCE = re.compile(r"\s*(`{3,}|~{3,})")
_STARTS_A_BLOCK = re.compile(r"\s*(?:$|[#>|<]|[-*+]\s|\d+[.)]\s|[-=*_\s|:]{3,}$|\[[^\]]*\]:)")
_ENDS_A_LINE = re.compile(r"\s*$|\s*[#|<]|[-=*_\s]{3,}$")
_LINK_WITHIN = re.compile(r"\[([^\[\]]*)\]\(#[^()]*\)")


def unwrapped(markdown: str) -> str:
    """Join the lines of each paragraph. A reply's line ends are meant, but a document's are not."""
    pieces, fence, is_open, is_code, previous = [], "", False, False, ""
    for line in markdown.split("\n"):
        mark = found[1] if (found := _FENCE.match(line)) else ""
        if fence or mark:
            fence = "" if fence and mark.startswith(fence) else fence or mark
            pieces.append(f"\n{line}")
            is_open = False
            continue
        is_code = line.startswith(("    ", "\t")) and (is_code or not previous.strip())
        joins = is_open and not _STARTS_A_BLOCK.match(line)
        text = line if is_code else _LINK_WITHIN.sub(r"\1", line)
        pieces.append(f" {text.lstrip()}" if joins else f"\n{text}")
        is_hard = line.endswith(("  ", "\\")) or " | " in line
        is_open, previous = not (is_code or is_hard or _ENDS_A_LINE.match(line)), line
    return "".join(pieces)[1:]


def decode_image(data: bytes) -> tuple[QImage, QSize]:
    """Return an image no larger than a screen, and its full size. Call this on a thread."""
    source = QBuffer()
    source.setData(QByteArray(data))
    reader = QImageReader(source)
    reader.setAutoTransform(True)
    size = reader.size()
    if (is_drawing := reader.format() == b"svg") or size.boundedTo(_MAX_SIZE) != size:
        wanted = _DRAWING_SIZE if is_drawing else _MAX_SIZE
        reader.setScaledSize(size.scaled(wanted, Qt.AspectRatioMode.KeepAspectRatio))
    return reader.read(), size


class ImageView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.image = self._fitted = QImage()
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def present(self, image: QImage, name: str) -> None:
        self.image = self._fitted = image
        self.setAccessibleName(f"Image {name}")
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        room = (self.size() - QSize(2 * L, 2 * L)).boundedTo(self.image.size())
        box = QRect(QPoint(), self.image.size().scaled(room, Qt.AspectRatioMode.KeepAspectRatio))
        box.moveCenter(self.rect().center())
        # A painter's own scaling skips pixels, which makes the text in a screenshot unreadable.
        size = (box.size() * self.devicePixelRatio()).boundedTo(self.image.size())
        if self._fitted.size() != size:
            self._fitted = self.image.scaled(size, mode=Qt.TransformationMode.SmoothTransformation)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.fillRect(box, colors().border_strong)  # Both black and white show on this.
            painter.drawImage(box, self._fitted)


class MarkdownView(TranscriptView):
    """Draws Markdown as replies are drawn, so it loads no image and runs no HTML."""

    def __init__(self) -> None:
        super().__init__()
        self._frame = QTimer(self, singleShot=True)
        self._frame.timeout.connect(self._draw)
        self._markdown = MarkdownRows(self._frame.start)
        self.setAccessibleName("Markdown preview")

    def present(self, text: str, *, keeps_place: bool) -> None:
        index, y = self.anchor if keeps_place else (0, 0)
        self._markdown = MarkdownRows(self._frame.start)
        self._markdown.finish(unwrapped(text))
        self.scroll_to(0, 0)
        self._draw()
        if index < len(self.rows):
            self.scroll_to(index, y)

    def _draw(self) -> None:
        self.set_rows(list(self._markdown.rows()))
