"""A message's attachments, as chips in as many rows as they need."""

import base64
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QRect, QRectF, QSize, Qt
from PySide6.QtGui import (
    QColor,
    QFontMetrics,
    QImage,
    QPainter,
    QPainterPath,
    QPaintEvent,
    QResizeEvent,
)
from PySide6.QtWidgets import QSizePolicy, QWidget

from ullage.ui.theme.icons import ICON_PX, paint_icon
from ullage.ui.theme.tokens import RADIUS, SMALL_PX, XS, S, colors, font, keep_styled, scaled
from ullage.ui.widgets import Button, plain_tip, write_line

if TYPE_CHECKING:
    from ullage.domain.messages import Attachment

_HEIGHT, _MAX_NAME_WIDTH, _REMOVE_PX = 44, 170, 24
_TIP_CHARS = 300


class Chips(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._chips: list[_Chip] = []
        policy = QSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)
        keep_styled(self, self._place)

    def present(
        self, attachments: Sequence["Attachment"], remove: Callable[[int], None] | None = None
    ) -> None:
        """Show the attachments. With `remove`, each has a button that calls it with its index."""
        for chip in self._chips:
            chip.hide()
            chip.deleteLater()
        self._chips = [
            _Chip(self, each, partial(remove, index) if remove else None)
            for index, each in enumerate(attachments)
        ]
        self._place()

    def heightForWidth(self, width: int) -> int:  # noqa: N802
        return max((box.bottom() + 1 for box in self._boxes(width)), default=0)

    def sizeHint(self) -> QSize:
        return QSize(sum(chip.sizeHint().width() + XS for chip in self._chips), scaled(_HEIGHT))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._place()

    def _place(self) -> None:
        for chip, box in zip(self._chips, self._boxes(self.width()), strict=True):
            chip.setGeometry(box)
            chip.show()
        self.updateGeometry()

    def _boxes(self, width: int) -> list[QRect]:
        boxes, left, top = [], 0, 0
        for size in (chip.sizeHint() for chip in self._chips):
            if left and left + size.width() > width:
                left, top = 0, top + size.height() + XS
            boxes.append(QRect(left, top, min(size.width(), width), size.height()))
            left += size.width() + XS
        return boxes


class _Chip(QWidget):
    def __init__(
        self, parent: QWidget, attachment: "Attachment", remove: Callable[[], None] | None
    ) -> None:
        super().__init__(parent)
        self._name, self._extent = " ".join(attachment.name.split()), attachment.extent
        self._is_cut, self._icon = attachment.is_cut, "file"
        if comment := attachment.comment:
            self._name, self._icon = " ".join(comment.text.split()), "comment"
            self._extent = comment.place.rpartition("/")[2]
        small = attachment.thumbnail
        self._picture = QImage.fromData(base64.b64decode(small.base64)) if small else None
        self.setAccessibleName(f"{self._name}, {self._extent}")
        rest = "The model can recall the rest." * self._is_cut
        start = attachment.text[attachment.sent_from : attachment.sent_from + _TIP_CHARS]
        self.setToolTip(plain_tip("\n\n".join(filter(None, [self._name, rest, start]))))
        self._remove = Button(kind="quiet", icon="close") if remove else None
        if self._remove and remove:
            self._remove.setParent(self)
            self._remove.setObjectName("remove")
            self._remove.setAccessibleName(f"Remove {self._name}")
            self._remove.clicked.connect(lambda: remove())

    def sizeHint(self) -> QSize:
        advance = QFontMetrics(font(SMALL_PX)).horizontalAdvance
        text_width = max(min(advance(self._name), scaled(_MAX_NAME_WIDTH)), advance(self._extent))
        return QSize(scaled(_HEIGHT) + XS + text_width + self._end_width, scaled(_HEIGHT))

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self._remove:
            left, top = self.width() - _REMOVE_PX - XS, (self.height() - _REMOVE_PX) // 2
            self._remove.setGeometry(left, top, _REMOVE_PX, _REMOVE_PX)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, side = colors(), self.height()
        with QPainter(self) as painter:
            painter.setRenderHints(
                QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
            )
            painter.setPen(QColor(theme.border))
            painter.setBrush(QColor(theme.sunken))
            painter.drawRoundedRect(
                QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), RADIUS, RADIUS
            )
            painter.setFont(font(SMALL_PX))
            upper = QRect(side + XS, XS, self.width() - side - XS - self._end_width, side // 2 - XS)
            lower = upper.translated(0, upper.height())
            write_line(painter, upper, self._name, theme.text)
            write_line(painter, lower, self._extent, theme.warning if self._is_cut else theme.muted)
            self._paint_picture(painter, QRectF(XS, XS, side - S, side - S))

    @property
    def _end_width(self) -> int:
        return S + (_REMOVE_PX if self._remove else XS)

    def _paint_picture(self, painter: QPainter, box: QRectF) -> None:
        outline = QPainterPath()
        outline.addRoundedRect(box, XS + 1, XS + 1)
        if picture := self._picture:
            side = min(picture.width(), picture.height())
            middle = QRectF(0, 0, side, side)
            middle.moveCenter(QRectF(picture.rect()).center())
            painter.setClipPath(outline, Qt.ClipOperation.IntersectClip)
            painter.drawImage(box, picture, middle)
        else:
            painter.fillPath(outline, QColor(colors().accent_soft))
            margin = (box.width() - ICON_PX) / 2
            icon_box = box.adjusted(margin, margin, -margin, -margin)
            paint_icon(painter, self._icon, colors().accent, icon_box)
