"""Draws the tray's icon: a glass that fills as the nearest limit is used."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPainterPath, QPen, QPixmap

from ullage.ui.theme.tokens import level_color

# The tile is its own background, so that it reads on a panel of any colour, in either theme.
TILES = {"accent": "#0c7569", "warning": "#d07c00", "danger": "#d1342e"}
_SIDES_PX = (16, 22, 24, 32, 48, 64)
_TOP, _BOTTOM = 12, 53


def gauge_icon(fraction: float, warning_fraction: float, *, is_badged: bool = False) -> QIcon:
    tile = TILES[level_color(fraction, warning_fraction)]
    result = QIcon()
    for side in _SIDES_PX:
        pixmap = QPixmap(side, side)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.scale(side / 64, side / 64)
            _paint(painter, min(fraction, 1), QColor(tile))
            if is_badged:
                _paint_badge(painter)
        result.addPixmap(pixmap)
    return result


def _paint(painter: QPainter, fraction: float, tile: QColor) -> None:
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(tile)
    painter.drawRoundedRect(QRectF(0, 0, 64, 64), 15, 15)
    glass = QPainterPath()
    glass.moveTo(15, _TOP)
    glass.arcTo(QRectF(15, _BOTTOM - 34, 34, 34), 180, 180)
    glass.lineTo(49, _TOP)
    painter.strokePath(glass, QPen(QColor("white"), 5, c=Qt.PenCapStyle.RoundCap))
    painter.setClipRect(QRectF(0, _BOTTOM - (_BOTTOM - _TOP) * fraction, 64, 64))
    painter.fillPath(glass, QColor(255, 255, 255, 190))


def _paint_badge(painter: QPainter) -> None:
    painter.setClipping(False)
    painter.setPen(QPen(QColor("white"), 4))
    painter.setBrush(QColor(TILES["danger"]))
    painter.drawEllipse(QRectF(38, 2, 24, 24))
