"""What every section of Settings is laid out with: rows, in titled groups."""

from collections.abc import Callable
from typing import Generic, TypeVar

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QWidget

from ullage.ui.app_state import AppState
from ullage.ui.theme.tokens import XS, L, M, S
from ullage.ui.widgets import Card, Label, Part, column, holder, refill, row

Facts = TypeVar("Facts")


class SettingRow(QFrame):
    """A name and what it means, with controls at the end and room for a mistake below."""

    def __init__(self, title: str, about: str = "", *controls: Part) -> None:
        super().__init__()
        self.title, self._about = Label(title, wrap=True), Label(kind="caption", wrap=True)
        self._mistake = Label(kind="danger", wrap=True)
        self._mistake.setAlignment(Qt.AlignmentFlag.AlignRight)
        for label in (self.title, self._about, self._mistake):
            label.setMinimumWidth(1)  # A long address must not widen the page.
        words = column(None, self.title, self._about, None, spacing=2)
        line = row(words, row(*controls, spacing=XS), spacing=L)
        line.setStretch(0, 1)
        self.body = column(line, self._mistake, spacing=S)
        self.body.setContentsMargins(0, M, 0, M)
        self.setLayout(self.body)
        self.explain(about)
        self.complain("")

    def explain(self, about: str) -> None:
        self._about.setText(about)
        self._about.setVisible(bool(about))

    def complain(self, mistake: str) -> None:
        self._mistake.setText(mistake)
        self._mistake.setVisible(bool(mistake))


def group(title: str, *rows: QWidget, beside: QWidget | None = None) -> QWidget:
    """A card of rows with rules between them. `beside` stands at the end of its title."""
    card = Card(*rows)
    card.body.setSpacing(0)
    card.body.setContentsMargins(L, 0, L, 0)
    for each in rows[1:]:
        each.setProperty("is_ruled", True)
    heading = row(Label(title, "strong"), None, *filter(None, [beside]))
    return holder(column(heading, card) if title else column(card))


class LiveGroup(QWidget, Generic[Facts]):
    """Is drawn anew when its facts change, and only then, so that the focus stays."""

    def __init__(
        self, state: AppState, facts: Callable[[], Facts], draw: Callable[[Facts], QWidget]
    ) -> None:
        super().__init__()
        self._facts, self._draw, self._drawn = facts, draw, facts()
        self._column = column(draw(self._drawn))
        self.setLayout(self._column)
        state.watch(
            self._refresh,
            state.configured,
            state.status_changed,
            state.servers_changed,
            state.model_changed,
        )

    def _refresh(self) -> None:
        if (facts := self._facts()) != self._drawn:
            self._drawn = facts
            refill(self._column, [self._draw(facts)])
