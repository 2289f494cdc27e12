"""Paints the context as a bar, with a segment for each kind of part and compaction's marks."""

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter

from ullage.agent.api import ContextInspector
from ullage.context.breakdown import PartKind
from ullage.context.window_budget import WindowBudget
from ullage.ui.charts import paint_bar
from ullage.ui.theme.tokens import colors
from ullage_daemon.protocol.records import record


def color_of(kind: PartKind) -> str:
    return colors().series[list(PartKind).index(kind)]


@record
class ContextGauge:
    parts: dict[PartKind, int]
    room: WindowBudget

    @classmethod
    def of(cls, inspector: ContextInspector) -> "ContextGauge":
        return cls(inspector.parts(), inspector.room)

    @property
    def marks(self) -> dict[str, float]:
        """The points at which compaction starts and blocks, as fractions of the window."""
        return {
            "summary prepared": max(0, self.room.speculate_percent) / 100,
            "history shortened": self.room.threshold_tokens / self.room.window_tokens,
        }

    @property
    def explanation(self) -> str:
        prepared, applied = self.marks.values()
        return (
            "This is how much of the model's context window the conversation fills. "
            f"At the first mark ({prepared:.0%}), Ullage starts to summarise older messages in the "
            f"background. By the second ({applied:.0%}), the summary takes their place. "
            "Click for the details."
        )

    def paint(self, painter: QPainter, box: QRectF) -> None:
        window = self.room.window_tokens
        segments = [(tokens / window, color_of(kind)) for kind, tokens in self.parts.items()]
        paint_bar(painter, box, segments, list(self.marks.values()))
