"""What Find asks a row's widget to highlight."""

from typing import NamedTuple

from PySide6.QtGui import QColor

from ullage.ui.theme.tokens import colors


class SearchHighlight(NamedTuple):
    text: str = ""
    current: int | None = None
    """Which of the row's matches the user is at."""

    def is_current(self, index: int, matches: int) -> bool:
        return self.current is not None and index == min(self.current, matches - 1)


def match_colors(*, is_current: bool) -> tuple[QColor, QColor]:
    """The background of a match, and its text."""
    fill = QColor(colors().accent)
    fill.setAlphaF(1 if is_current else 0.28)
    return fill, QColor(colors().on_accent if is_current else colors().text)
