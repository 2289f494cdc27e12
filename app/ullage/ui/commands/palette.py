"""The command palette: type a few letters of anything, and press Enter."""

import unicodedata
from collections.abc import Iterable

from PySide6.QtWidgets import QLineEdit, QWidget

from ullage.ui.commands.palette_items import PaletteItem
from ullage.ui.line_list import ListLine
from ullage.ui.query_sheet import QuerySheet

# No one scrolls further, when another letter would narrow it.
_MOST_LINES = 60
_QUERY_CHARS = 200


class Palette(QuerySheet):
    def __init__(self, window: QWidget, offers: Iterable[PaletteItem], query: str = "") -> None:
        super().__init__(window, QLineEdit(query, maxLength=_QUERY_CHARS), "Commands")
        self._offers = [(folded(offer.text), offer) for offer in offers]
        self._shown: list[PaletteItem] = []
        self.query.setPlaceholderText("Search commands, conversations, models and settings")
        self.query.setAccessibleName("Search commands")
        self.query.textChanged.connect(self._narrow)
        self._narrow(query)

    def take(self, index: int) -> None:
        self._shown[index].act()

    def _narrow(self, text: str) -> None:
        query = folded(text)
        costs = ((misfit(query, name), offer) for name, offer in self._offers)
        fitting = sorted(((c, offer) for c, offer in costs if c is not None), key=lambda it: it[0])
        self._shown = [offer for _, offer in fitting[:_MOST_LINES]]
        lines = [ListLine(key=o.text, text=o.text, icon=o.icon, note=o.note) for o in self._shown]
        self.list_lines(lines, "" if lines else "Nothing matches. Try fewer letters.")


def folded(text: str) -> str:
    """Without case or accents."""
    parts = unicodedata.normalize("NFKD", text.casefold())
    return parts if parts.isascii() else "".join(c for c in parts if not unicodedata.combining(c))


def misfit(query: str, name: str) -> int | None:
    """Less is better, and None is no fit. Both are `folded`. The words may come in any order."""
    total = 0
    for word in query.split():
        if (cost := _word_misfit(word, name)) is None:
            return None
        total += cost
    return total


def _word_misfit(word: str, name: str) -> int | None:
    if name.startswith(word):
        return 0
    if f" {word}" in name:
        return 1
    if word in "".join(each[0] for each in name.split()):
        return 2
    if word in name:
        return 3
    # Letters may be left out, but the first starts a word, or nearly anything would fit.
    if (start := f" {name}".find(f" {word[0]}")) < 0:
        return None
    at = start
    for letter in word[1:]:
        if (at := name.find(letter, at + 1)) < 0:
            return None
    return 4 + at - start
