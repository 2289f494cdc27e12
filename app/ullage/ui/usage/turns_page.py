"""The Turn usage page: a table with a row for each turn of one conversation."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QHeaderView, QTableView

from ullage.agent.api import Conversation
from ullage.ui.app_state import AppState
from ullage.ui.page import Page, PageButton, section
from ullage.ui.theme.tokens import SMALL_PX, M, S, font, keep_styled, scaled
from ullage.ui.usage.tiles import Tiles
from ullage.ui.widgets import Label, add_parts
from ullage.usage.labels import cost_label
from ullage.usage.spend import TurnUsage, total

_Index = QModelIndex | QPersistentModelIndex
_COLUMNS: dict[str, Callable[[TurnUsage], str]] = {
    "Turn": lambda t: str(t.turn),
    "Prompt": lambda t: f"{t.spend.input:,}",
    "Cached": lambda t: f"{t.spend.cached_input:,}",
    "Completion": lambda t: f"{t.spend.output:,}",
    "Total": lambda t: f"{'est. ' * bool(t.spend.estimated)}{t.spend.total:,}",
    "Window": lambda t: f"{t.context.percent}%" if t.context else "–",
    "Cost": lambda t: cost_label(t.spend),
    "Outcome": lambda t: t.outcome or "running",
    "First token": lambda t: "–" if t.first_render_ms is None else f"{t.first_render_ms:,} ms",
}
_ROW_HEIGHT, _VISIBLE_ROWS = 32, 14
_EMPTY = "No turns yet. Send a message, and its usage will be here."
_ABOUT = "Summaries, retries and stopped requests are counted."


class TurnsPage(Page):
    def __init__(self, state: AppState, conversation: Conversation) -> None:
        context = PageButton("Context", "compact", lambda: state.page_wanted.emit("context"))
        super().__init__(state, "Turn usage", context)
        self._conversation = conversation
        self._tiles, self._turns = Tiles(), _Turns()
        self._empty, self._table = Label(_EMPTY, "muted", wrap=True), _Table(self._turns)
        about = Label(_ABOUT, "caption", wrap=True)
        card = section("Turns, latest first", self._empty, self._table, about)
        add_parts(self.body, [self._tiles, card])

    async def load(self) -> None:
        inspector = self._conversation.context.inspector
        turns = await inspector.turns() if inspector else []
        self._tiles.present(total(turn.spend for turn in turns))
        self._turns.present(turns[::-1])
        self._empty.setVisible(not turns)
        self._table.setVisible(bool(turns))
        self._tiles.present_saving((await self._conversation.billing.bill()).saved)


class _Table(QTableView):
    def __init__(self, model: QAbstractTableModel) -> None:
        super().__init__(showGrid=False, wordWrap=False)
        self.setTabKeyNavigation(False)
        self.setAccessibleName("Turns")
        self.setModel(model)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.verticalHeader().hide()
        header = self.horizontalHeader()
        header.setSectionsClickable(False)
        header.setHighlightSections(False)
        header.setMinimumSectionSize(0)
        header.setResizeContentsPrecision(50)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        model.modelReset.connect(self._fit)
        keep_styled(self, self._restyle)
        self.hide()

    def _restyle(self) -> None:
        self.verticalHeader().setDefaultSectionSize(scaled(_ROW_HEIGHT))
        self.setFont(font(SMALL_PX))
        self._fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def _fit(self) -> None:
        """Give each column the width that it needs, and an equal share of what is left over."""
        header, model, metrics = self.horizontalHeader(), self.model(), self.fontMetrics()
        rows = min(model.rowCount(), _VISIBLE_ROWS)
        self.setFixedHeight(header.sizeHint().height() + rows * scaled(_ROW_HEIGHT) + M)
        needs = [
            max(self.sizeHintForColumn(at), metrics.horizontalAdvance(name)) + S
            for at, name in enumerate(_COLUMNS)
        ]
        share = max(0, self.viewport().width() - sum(needs)) // (len(needs) - 1)
        for at, need in enumerate(needs):
            header.resizeSection(at, need + share * (at > 0))


class _Turns(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self._turns: Sequence[TurnUsage] = []

    def present(self, turns: Sequence[TurnUsage]) -> None:
        if turns != self._turns:
            self.beginResetModel()
            self._turns = turns
            self.endResetModel()

    def rowCount(self, parent: _Index | None = None) -> int:  # noqa: N802
        return len(self._turns)

    def columnCount(self, parent: _Index | None = None) -> int:  # noqa: N802
        return len(_COLUMNS)

    def headerData(self, at: int, side: Qt.Orientation, role: int = 0) -> str | None:  # noqa: N802
        is_name = role == Qt.ItemDataRole.DisplayRole and side is Qt.Orientation.Horizontal
        return list(_COLUMNS)[at] if is_name else None

    def data(self, index: _Index, role: int = 0) -> object:
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        if role == Qt.ItemDataRole.DisplayRole:
            return str(list(_COLUMNS.values())[index.column()](self._turns[index.row()]))
        return None
