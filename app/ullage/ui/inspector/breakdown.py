"""The meter, drawn large, with the size of each of its parts."""

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from ullage.context.breakdown import PartKind
from ullage.domain.window import Occupancy
from ullage.ui.columns import Columns
from ullage.ui.meter.gauge import ContextGauge, color_of
from ullage.ui.meter.wording import reading
from ullage.ui.theme.tokens import SMALL_PX, XL, XS, S, colors, font, scaled
from ullage.ui.widgets import ElidedLabel, Label, column, holder, row, write_line
from ullage.ui.wording import capitalised

_BAR_HEIGHT, _LINE_HEIGHT = 20, 20


class ContextBreakdown(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._reading, self._left = Label(kind="heading"), Label(kind="muted", wrap=True)
        self._left.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._bar, self._whose = _LargeBar(), Label(kind="caption", wrap=True)
        self._sizes = {kind: Label(kind="muted") for kind in PartKind}
        keys = (_key(kind, size) for kind, size in self._sizes.items())
        legend = Columns(*keys, least_px=160, most=3, spacing=XL)
        legend.grid.setVerticalSpacing(S)
        legend.setContentsMargins(0, 0, 0, XS)
        heading = row(self._reading, self._left)
        heading.setStretch(1, 1)
        self.setLayout(column(heading, self._bar, legend, self._whose))

    def present(self, occupancy: Occupancy, gauge: ContextGauge) -> None:
        left = gauge.room.threshold_tokens - occupancy.used_tokens
        about = "~" * occupancy.estimated
        self._reading.setText(reading(occupancy))
        self._left.setText(
            f"{about}{left:,} tokens left before compaction"
            if left > 0
            else "The next request compacts first"
        )
        self._whose.setText(
            "All of these figures are estimates, until the provider counts the next request."
            if occupancy.estimated
            else "The total is as the provider counted it. Its split into parts is an estimate."
        )
        for kind, tokens in gauge.parts.items():
            self._sizes[kind].setText(f"~{tokens:,}" if tokens else "0")
        self._bar.present(gauge)


def _key(kind: PartKind, size: Label) -> QWidget:
    line = row(_Swatch(kind), ElidedLabel(capitalised(kind)), size)
    line.setStretch(1, 1)
    return holder(line)


class _Swatch(QWidget):
    def __init__(self, kind: PartKind) -> None:
        super().__init__()
        self._kind = kind
        self.setFixedSize(10, 10)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(color_of(self._kind)))
            painter.drawRoundedRect(self.rect(), 3, 3)


class _LargeBar(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._gauge: ContextGauge | None = None
        self.setFixedHeight(XS + _BAR_HEIGHT + XS + scaled(_LINE_HEIGHT))

    def present(self, gauge: ContextGauge) -> None:
        self._gauge = gauge
        self.setAccessibleName(", ".join(f"{n} at {at:.0%}" for n, at in gauge.marks.items()))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._gauge is None:
            return
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._gauge.paint(painter, QRectF(0, XS, self.width(), _BAR_HEIGHT))
            painter.setFont(font(SMALL_PX))
            end = self.width()
            for name, fraction in reversed(self._gauge.marks.items()):
                text = f"{name} {fraction:.0%}"
                width = painter.fontMetrics().horizontalAdvance(text)
                left = max(0, min(round(self.width() * fraction - width / 2), end - width))
                free = QRect(
                    left, self.height() - scaled(_LINE_HEIGHT), end - left, scaled(_LINE_HEIGHT)
                )
                write_line(painter, free, text, colors().muted)
                end = left - 2 * S
