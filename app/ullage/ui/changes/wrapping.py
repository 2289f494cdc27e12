"""Lays out one line of code in as many rows as it needs."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import cast

from PySide6.QtCore import QPoint, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QTextLayout, QTextLine, QTextOption

from ullage.ui.changes.colouring import Tint
from ullage.ui.theme.tokens import colors

# Those that would break the line, hide in it, or show it in another order than it is read in.
_UNSEEN = [*range(9), *range(10, 32), 0x85, *range(0x2028, 0x202F), *range(0x2066, 0x206A)]
_VISIBLY = dict.fromkeys(_UNSEEN, "\ufffd")


class WrappedLine:
    def __init__(
        self, text: str, font: QFont, width: int, pitch: int, tints: Sequence[Tint] = ()
    ) -> None:
        """`pitch` is the height of each row."""
        self._text, self._pitch = text, pitch
        self.layout, option = QTextLayout(text.translate(_VISIBLY), font), QTextOption()
        option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        option.setTextDirection(Qt.LayoutDirection.LeftToRight)
        option.setTabStopDistance(4 * QFontMetricsF(font).horizontalAdvance("0"))
        self.layout.setTextOption(option)
        self.layout.setFormats(list(map(self._format, tints)))
        self.lines: list[QTextLine] = []
        self.layout.beginLayout()
        left = 0.0
        while (line := self.layout.createLine()).isValid():
            line.setLineWidth(width - left)
            line.setPosition(QPointF(left, len(self.lines) * pitch + (pitch - line.height()) / 2))
            self.lines.append(line)
            # The rest hangs under the line's start, since indentation means something in code.
            left = left or min(_x_of(line, len(text) - len(text.lstrip())), width / 2)
        self.layout.endLayout()

    def boxes(self, span: tuple[int, int]) -> Iterator[QRectF]:
        """Those that some characters fill."""
        start, end = map(self._units, span)
        for at, line in enumerate(self.lines):
            ends = max(start, line.textStart()), min(end, line.textStart() + line.textLength())
            if ends[0] < ends[1]:
                left, right = (_x_of(line, each) for each in ends)
                yield QRectF(left, at * self._pitch, right - left, self._pitch)

    def column_at(self, point: QPoint) -> int:
        if (at := point.y() // self._pitch) >= len(self.lines):
            return len(self._text)
        units = self.lines[at].xToCursor(point.x())
        return len(self._text.encode("utf-16-le")[: 2 * units].decode("utf-16-le", "ignore"))

    def _format(self, tint: Tint) -> QTextLayout.FormatRange:
        start, end, color = tint
        span = QTextLayout.FormatRange()
        span.start = self._units(start)
        span.length = self._units(end) - span.start
        span.format.setForeground(QColor(getattr(colors(), color)))
        return span

    def _units(self, characters: int) -> int:
        """Qt counts in UTF-16, where an emoji is two."""
        return len(self._text[:characters].encode("utf-16-le")) // 2


def _x_of(line: QTextLine, units: int) -> float:
    return cast(tuple[float, int], line.cursorToX(units))[0]


@lru_cache(maxsize=512)  # Each move of the pointer asks about every row in view.
def rows_needed(text: str, font: QFont, width: int) -> int:
    return len(WrappedLine(text, font, width, 1).lines)
