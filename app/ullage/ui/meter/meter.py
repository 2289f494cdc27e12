"""The context meter beside the composer, and the wording of its figures."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractButton, QSizePolicy

from ullage.domain.window import Occupancy, Source, Window
from ullage.ui.app_state import AppState
from ullage.ui.theme.tokens import (
    RADIUS,
    SMALL_PX,
    S,
    colors,
    font,
    keep_styled,
    level_color,
    scaled,
)
from ullage.ui.widgets import plain_tip, write_line

if TYPE_CHECKING:
    from ullage.ui.meter.gauge import ContextGauge

_BAR_WIDTH, _LEAST_BAR_WIDTH = 88, 32


class Meter(QAbstractButton):
    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._state = state
        self._occupancy: Occupancy | None = None
        self._gauge: ContextGauge | None = None
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.clicked.connect(lambda: state.page_wanted.emit("context"))
        state.watch(self._refresh, state.occupancy_changed, state.model_changed, state.configured)
        keep_styled(self, self._refresh)

    def _refresh(self) -> None:
        conversation = self._state.conversation
        occupancy = self._occupancy = conversation.occupancy if conversation else None
        self.setText(occupancy_label(occupancy) if occupancy else "– / –")
        self.setAccessibleName(f"Context: {self.text()}")
        self.setEnabled(occupancy is not None)
        self._gauge = None
        if conversation and (inspector := conversation.context.inspector):
            from ullage.ui.meter.gauge import ContextGauge  # It imports the agent.

            self._gauge = ContextGauge.of(inspector)
        tips = [self._gauge.explanation] if self._gauge else []
        tips += [self.text(), window_source_label(occupancy.window)] if occupancy else []
        self.setToolTip(plain_tip("\n\n".join(tips)))
        self.updateGeometry()
        self.update()

    @property
    def _short_text(self) -> str:
        """What is shown where the figures don't fit."""
        return f"{self._occupancy.percent}%" if self._occupancy else self.text()

    def sizeHint(self) -> QSize:
        return QSize(_width_beside_bar(self.text()) + _BAR_WIDTH, scaled(28))

    def minimumSizeHint(self) -> QSize:
        return QSize(_width_beside_bar(self._short_text) + _LEAST_BAR_WIDTH, scaled(28))

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = colors()
        level = level_color(self._occupancy.percent / 100 if self._occupancy else 0)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if self.isEnabled() and (self.underMouse() or self.hasFocus()):
                painter.setPen(QColor(theme.accent if self.hasFocus() else theme.hover))
                painter.setBrush(QColor(theme.hover))
                painter.drawRoundedRect(QRectF(self.rect()).adjusted(1, 1, -1, -1), RADIUS, RADIUS)
            fits = self.width() >= _width_beside_bar(self.text()) + _LEAST_BAR_WIDTH
            text = self.text() if fits else self._short_text
            bar_width = self.width() - _width_beside_bar(text)
            if self._gauge:
                self._gauge.paint(painter, QRectF(S, self.height() / 2 - 3, bar_width, 6))
            painter.setFont(font(SMALL_PX))
            free = self.rect().adjusted(bar_width + 2 * S, 0, 0, 0)
            color = theme.muted if level == "accent" else getattr(theme, level)
            write_line(painter, free, text, color)


def _width_beside_bar(text: str) -> int:
    return QFontMetrics(font(SMALL_PX)).horizontalAdvance(text) + 28


_SOURCES = {
    Source.ASSUMED: "is assumed: nothing says what this model's is. Set it if you know it.",
    Source.BUILT_IN: "comes from Ullage's own list of models.",
    Source.LISTED: "comes from the provider's list of models.",
    Source.CONFIG: "is the one that you set, in config.toml.",
    Source.HEADER: "was stated by the provider with a reply.",
    Source.REFRESH: "was stated by the provider when it was last asked.",
    Source.ERROR: "was learned when the provider refused a request as too large.",
    Source.LOCKED: "is locked by --context-window or the debug variable.",
}
_GUESSED = "is a guess: just under a request that the provider refused as too large."


def window_source_label(window: Window) -> str:
    origin = _GUESSED if window.guessed else _SOURCES[window.source]
    return f"The window of {window.tokens:,} tokens {origin}"


def occupancy_label(occupancy: Occupancy) -> str:
    window = occupancy.window
    note = " assumed" if window.source is Source.ASSUMED else " guessed" if window.guessed else ""
    about = "~" if occupancy.estimated else ""
    return f"{about}{occupancy.used_tokens:,} / {window.tokens:,}{note} · {occupancy.percent}%"
