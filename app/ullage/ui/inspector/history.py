"""A chart of the context at each request, with the folds and compactions between them."""

from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRect, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPolygonF

from ullage.context.window_budget import WindowBudget
from ullage.domain.events import Entry, Usage
from ullage.domain.rewrites import Compaction, Fold
from ullage.ui.charts import Plot, round_ceiling
from ullage.ui.theme.tokens import colors
from ullage.ui.widgets import write_line
from ullage.ui.wording import count, short_number
from ullage.usage.bill import fold_label
from ullage.usage.labels import compaction_label
from ullage_daemon.protocol.records import record

_FOLD, _COMPACTION = "○", "◆"


@record
class _Point:
    turn: int
    tokens: int
    text: str
    sign: str = ""


def _points(entries: Sequence[Entry]) -> list[_Point]:
    points: list[_Point] = []
    for entry in entries:
        match event := entry.event:
            case Usage(occupancy=now):
                text = f"{'~' * now.estimated}{now.used_tokens:,} tokens, {now.percent}%"
                points.append(_Point(entry.turn, now.used_tokens, text))
            case Fold(saved_tokens=saved) if points:
                text = fold_label(event)
                points.append(_Point(entry.turn, max(0, points[-1].tokens - saved), text, _FOLD))
            case Compaction(before=before, after=after):
                text = compaction_label(before, after)
                points.append(_Point(entry.turn, after, text, _COMPACTION))
    return points


class HistoryChart(Plot):
    def __init__(self) -> None:
        super().__init__("Context over the conversation", "The chart begins with the first reply.")
        self._points: list[_Point] = []
        self._threshold = 0

    @property
    def legend(self) -> str:
        signs = [point.sign for point in self._points]
        names = {_FOLD: "fold", _COMPACTION: "compaction"}
        return "    ".join(f"{s} {count(signs.count(s), names[s])}" for s in names if s in signs)

    def present(self, entries: Sequence[Entry], room: WindowBudget) -> None:
        self._points, self._threshold = _points(entries), room.threshold_tokens
        self.slots = len(self._points)
        self.top = round_ceiling(max((point.tokens for point in self._points), default=0) * 1.05)
        self.update()

    def scale_text(self, value: float) -> str:
        return short_number(value)

    def slot_text(self, slot: int) -> str:
        turn = self._points[slot].turn
        return f"turn {turn}" if slot == 0 or self._points[slot - 1].turn != turn else ""

    def tip(self, slot: int) -> str:
        return f"Turn {self._points[slot].turn}: {self._points[slot].text}"

    def draw(self, painter: QPainter) -> None:
        theme, area = colors(), self.area
        if self._threshold <= self.top:
            self.rule(painter, self._threshold, QPen(QColor(theme.muted), 1, Qt.PenStyle.DashLine))
            free = QRect(round(area.left()), round(self.y_of(self._threshold)), 200, 18)
            write_line(painter, free, "history shortened", theme.muted)
        line = [
            QPointF(self.x_of(i + 0.5), self.y_of(p.tokens)) for i, p in enumerate(self._points)
        ]
        foot = [QPointF(end.x(), area.bottom()) for end in (line[-1], line[0])]
        wash = QColor(theme.accent)
        wash.setAlpha(36)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(wash)
        painter.drawPolygon(QPolygonF([*line, *foot]))
        painter.setPen(QPen(QColor(theme.accent), 2, j=Qt.PenJoinStyle.RoundJoin))
        painter.drawPolyline(QPolygonF(line))
        for slot, (point, at) in enumerate(zip(self._points, line, strict=True)):
            painter.setPen(QPen(QColor(theme.text if point.sign else theme.accent), 1.5))
            if point.sign == _COMPACTION:
                painter.setBrush(QColor(theme.text))
                corners = [(-4, 0), (0, -4), (4, 0), (0, 4)]
                painter.drawPolygon(QPolygonF([at + QPointF(*corner) for corner in corners]))
            elif point.sign or slot in (self.hovered, self.slots - 1):
                painter.setBrush(QColor(theme.surface if point.sign else theme.accent))
                painter.drawEllipse(at, 3.5, 3.5)
