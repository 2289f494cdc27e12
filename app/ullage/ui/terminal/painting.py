"""Paints a terminal's lines on a grid, in the theme's colours."""

from functools import lru_cache
from itertools import groupby

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter

from ullage.ui.terminal.lines import PLAIN, CellColor, CellStyle, TerminalLine
from ullage.ui.theme.tokens import colors, mono_font

# Black, red, green, yellow, blue, magenta, cyan and white, and then their bright forms.
_ON_LIGHT = (
    "#24292e #c0362c #1f7a37 #8a6500 #1f5fc4 #8e3fb8 #0f7b84 #c4c8c5 "
    "#666c69 #d9473c #23893f #a07400 #3273dc #a352cf #128b96 #ffffff"
)
_ON_DARK = (
    "#151616 #f58b83 #7fd398 #e9c46a #6fa8f5 #cfa2f2 #5fd0d0 #d0d3d0 "
    "#858b87 #ffa8a1 #9fe8b4 #f5d98b #9cc6ff #e0bfff #8ae6e6 #ffffff"
)
_CUBE = 0, 95, 135, 175, 215, 255
_MIN_CONTRAST = 70


class GridPainter:
    """Holds the font and the colours as they are now. Make a new one when the theme changes."""

    def __init__(self) -> None:
        theme, self._font = colors(), mono_font()
        self._font.setKerning(False)
        metrics = QFontMetricsF(self._font)
        self.cell_width = metrics.horizontalAdvance("M" * 100) / 100
        self.cell_height, self._ascent = round(metrics.height()), round(metrics.ascent())
        self._text, self.background = QColor(theme.text), QColor(theme.canvas)
        self._palette = (_ON_DARK if self.background.lightness() < 128 else _ON_LIGHT).split()
        self._look = lru_cache(maxsize=1024)(self._look_of)

    def box(self, row: int, start: int, end: int) -> QRectF:
        left, right = round(start * self.cell_width), round(end * self.cell_width)
        return QRectF(left, row * self.cell_height, right - left, self.cell_height)

    def paint(self, painter: QPainter, row: int, line: TerminalLine, selected: range) -> None:
        runs, start = [], 0
        for style, alike in groupby(line.styles):
            end = start + len(list(alike))
            runs.append((start, end, look := self._look(style)))
            if look[1]:
                painter.fillRect(self.box(row, start, end), look[1])
            start = end
        if selected:
            painter.fillRect(self.box(row, selected.start, selected.stop), colors().selection)
        for start, end, (color, _, font) in runs:
            painter.setPen(color)
            painter.setFont(font)
            self._write(painter, row, start, line.cells[start:end])

    def paint_cursor(self, painter: QPainter, row: int, x: int, line: TerminalLine) -> None:
        is_wide = line.cells[x + 1 : x + 2] == [""]
        painter.fillRect(self.box(row, x, x + 1 + is_wide), colors().accent)
        painter.setPen(QColor(colors().on_accent))
        painter.setFont(self._look(PLAIN)[2])
        self._write(painter, row, x, line.cells[x : x + 1])

    def _write(self, painter: QPainter, row: int, x: int, cells: list[str]) -> None:
        """Other characters may come from other fonts, so each is placed in its own cell."""
        baseline = row * self.cell_height + self._ascent
        is_ascii = (text := "".join(cells)).isascii()
        for is_run, alike in [(True, cells)] if is_ascii else groupby(cells, _is_ascii):
            pieces = [text if is_ascii else "".join(alike)] if is_run else alike
            for piece in pieces:
                if piece:
                    painter.drawText(QPointF(x * self.cell_width, baseline), piece)
                x += len(piece) if is_run else 1

    def _look_of(self, style: CellStyle) -> tuple[QColor, QColor | None, QFont]:
        text = self._color(style.foreground) or QColor(self._text)
        fill = self._color(style.background)
        if style.reverse:
            text, fill = fill or QColor(self.background), text
        # Many programs print white on whatever is there, and expect that to be dark.
        behind = (fill or self.background).lightness()
        if (
            isinstance(style.foreground, int | None)
            and abs(text.lightness() - behind) < _MIN_CONTRAST
        ):
            text = text.darker(220) if behind >= 128 else _lightened(text)
        text.setAlphaF(0 if style.hidden else 0.65 if style.dim else 1)
        font = QFont(self._font)
        font.setBold(style.bold)
        font.setItalic(style.italic)
        font.setUnderline(style.underline)
        font.setStrikeOut(style.strike)
        return text, fill, font

    def _color(self, color: CellColor) -> QColor | None:
        if not isinstance(color, int):
            return color and QColor(*color)
        if color < 16:
            return QColor(self._palette[color])
        if color < 232:
            return QColor(*(_CUBE[(color - 16) // step % 6] for step in (36, 6, 1)))
        return QColor(*[8 + 10 * (color - 232)] * 3)


def _lightened(color: QColor) -> QColor:
    return QColor.fromHsl(color.hslHue(), color.hslSaturation(), 200)


def _is_ascii(cell: str) -> bool:
    return len(cell) == 1 and cell.isascii()
