"""The bars and plots that the meter, the inspector and the spend page draw."""

import math
from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPainterPath, QPaintEvent, QPen
from PySide6.QtWidgets import QToolTip, QWidget

from ullage.ui.theme.tokens import SMALL_PX, XS, S, colors, font, scaled
from ullage.ui.widgets import plain_tip, write_line

Segment = tuple[float, str]
"""A segment is a fraction of the bar, and its colour."""

_AXIS_WIDTH, _LINE_HEIGHT = 52, 18


def paint_bar(
    painter: QPainter, box: QRectF, segments: Sequence[Segment], marks: Sequence[float] = ()
) -> None:
    """Paint a track filled from the left, with a tick across it at each mark."""
    track, radius = QPainterPath(), min(box.height() / 2, 6)
    track.addRoundedRect(box, radius, radius)
    painter.fillPath(track, QColor(colors().pressed))
    # Segments are drawn from the left end, the last first, so that no seam shows between them.
    end = sum(fraction for fraction, _ in segments)
    for fraction, color in reversed(segments):
        part = QPainterPath()
        part.addRect(box.left() - 1, box.top() - 1, box.width() * end + 1, box.height() + 2)
        painter.fillPath(track.intersected(part), QColor(color))
        end -= fraction
    for mark in marks:
        x = round(box.left() + box.width() * mark)
        painter.fillRect(QRectF(x, box.top() - 2, 1, box.height() + 4), QColor(colors().muted))


def round_ceiling(value: float) -> float:
    """Return a round top for an axis that holds `value`, such that its half is round too."""
    if value <= 0:
        return 1
    unit: float = 10 ** math.floor(math.log10(value))
    return next(step * unit for step in (1, 2, 3, 4, 6, 8, 10) if step * unit >= value)


class Bar(QWidget):
    """A thin bar on its own, in the theme's colour of that name."""

    def __init__(self, fraction: float, color: str = "accent") -> None:
        super().__init__()
        self._fraction, self._color = fraction, color
        self.setFixedHeight(6)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            segment = (min(self._fraction, 1), getattr(colors(), self._color))
            paint_bar(painter, QRectF(self.rect()), [segment])


class Plot(QWidget):
    """A row of slots under a scale. A subclass draws them, and says what each one holds."""

    def __init__(self, name: str, empty_text: str) -> None:
        super().__init__()
        self._empty_text = empty_text
        self.slots = 0
        self.top = 1.0
        self.hovered: int | None = None
        self.setAccessibleName(name)
        self.setMouseTracking(True)
        self.setFixedHeight(168)

    def scale_text(self, value: float) -> str:
        raise NotImplementedError

    def slot_text(self, slot: int) -> str:
        """Return the label that is drawn under the slot, where there is room."""
        raise NotImplementedError

    def tip(self, slot: int) -> str:
        raise NotImplementedError

    def draw(self, painter: QPainter) -> None:
        raise NotImplementedError

    @property
    def area(self) -> QRectF:
        return QRectF(self.rect()).adjusted(
            scaled(_AXIS_WIDTH), S + XS, 0, -scaled(_LINE_HEIGHT) - XS
        )

    def x_of(self, slot: float) -> float:
        return self.area.left() + self.area.width() * slot / self.slots

    def y_of(self, value: float) -> float:
        return self.area.bottom() - self.area.height() * min(value / self.top, 1)

    def rule(self, painter: QPainter, value: float, pen: QPen) -> None:
        y = round(self.y_of(value)) + 0.5
        painter.setPen(pen)
        painter.drawLine(QPointF(self.area.left(), y), QPointF(self.area.right(), y))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if not self.slots:
                painter.setPen(QColor(colors().muted))
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, self._empty_text)
                return
            painter.setFont(font(SMALL_PX))
            self._draw_axes(painter)
            self.draw(painter)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        area = self.area
        slot = math.floor((event.position().x() - area.left()) / area.width() * self.slots)
        self.hovered = slot if 0 <= slot < self.slots else None
        tip = "" if self.hovered is None else plain_tip(self.tip(slot))
        QToolTip.showText(event.globalPosition().toPoint(), tip, self)
        self.update()

    def leaveEvent(self, event: object) -> None:
        self.hovered = None
        self.update()

    def _draw_axes(self, painter: QPainter) -> None:
        theme, line_px = colors(), scaled(_LINE_HEIGHT)
        for value in (0, self.top / 2, self.top):
            self.rule(painter, value, QPen(QColor(theme.border)))
            top = round(self.y_of(value)) - line_px // 2
            free = QRect(0, top, scaled(_AXIS_WIDTH) - S, line_px)
            write_line(painter, free, self.scale_text(value), theme.muted, at_end=True)
        taken_to = self.area.left() - 100
        for slot in range(self.slots):
            middle = self.x_of(slot + 0.5)
            if middle > taken_to and (text := self.slot_text(slot)):
                width = painter.fontMetrics().horizontalAdvance(text)
                left = round(min(middle - width / 2, self.width() - width))
                if left >= taken_to:
                    free = QRect(left, self.height() - line_px, width, line_px)
                    write_line(painter, free, text, theme.muted)
                    taken_to = left + width + 3 * S
