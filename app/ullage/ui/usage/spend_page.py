"""What every conversation has spent, and the limits on it."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QButtonGroup, QFileDialog, QWidget

from ullage.agent.api import Agent
from ullage.domain.errors import UllageError
from ullage.domain.gauge import Gauge
from ullage.ui.app_state import AppState
from ullage.ui.columns import Columns
from ullage.ui.page import Page, PageButton, section
from ullage.ui.theme.tokens import L
from ullage.ui.usage.bar_lists import BarList, NamedBar, limit, shares
from ullage.ui.usage.budget_sheet import BudgetSheet
from ullage.ui.usage.day_chart import DayChart
from ullage.ui.usage.tiles import Tiles
from ullage.ui.widgets import Button, Label, add_parts, row
from ullage.ui.wording import project_name

_PERIODS = {"7 days": 7, "30 days": 30, "All time": None}
_NO_LIMITS = "No budget is set, and no provider has stated a quota."


class SpendPage(Page):
    def __init__(self, state: AppState, agent: Agent) -> None:
        self._period = _Choice(*_PERIODS)
        export = PageButton("Export CSV…", "download", self._ask_where)
        super().__init__(state, "Spend", self._period, export)
        self._agent, self._unit = agent, _Choice("Dollars", "Tokens")
        self._tiles, self._days, self._limits = Tiles(), DayChart(), BarList(_NO_LIMITS)
        self._models, self._projects = BarList("Nothing yet."), BarList("Nothing yet.")
        self._unknown = Label("? marks a day with requests of unknown cost.", "caption")
        self._unknown.hide()
        edit = Button("Set budgets…")
        edit.clicked.connect(lambda: BudgetSheet(self, state, agent))
        self._period.choose("30 days")
        self._period.on_choice(self.refresh)
        self._unit.on_choice(self.refresh)
        by_model = section("By model", self._models, None)
        by_project = section("By project", self._projects, None)
        halves = Columns(by_model, by_project, least_px=240, most=2, spacing=L)
        by_day = section("By day", self._days, self._unknown, beside=self._unit)
        limits = section("Budgets and quotas", self._limits, beside=edit)
        add_parts(self.body, [self._tiles, limits, by_day, halves])

    async def load(self) -> None:
        usage_reports, days = self._agent.usage_reports, _PERIODS[self._period.chosen]
        report, budgets = await usage_reports.report(days), await usage_reports.gauges()
        if not self._unit.is_users:
            self._unit.choose(
                "Tokens" if report.total.total and not report.total.cost else "Dollars"
            )
        in_dollars = self._unit.chosen == "Dollars"
        self._tiles.present(report.total)
        self._days.present(report.by_day, days, in_dollars=in_dollars)
        self._unknown.setVisible(in_dollars and report.total.unpriced > 0)
        names = {model.id: model.name for model in self._agent.catalog.models()}
        by_model = shares(report.by_model, lambda key: names.get(key, key), in_dollars=in_dollars)
        self._models.present(by_model)
        self._projects.present(shares(report.by_project, project_name, in_dollars=in_dollars))
        self._limits.present(self._limit_bars(budgets))

    def _limit_bars(self, budgets: list[Gauge]) -> list[NamedBar]:
        """The budgets, and then the quotas of each model in use. Models may share a quota."""
        front = self.state.conversation
        turn = [gauge for gauge in front.gauges if gauge.kind == "budget"] if front else []
        inspectors = filter(None, (each.context.inspector for each in self.state.opened.values()))
        models = [inspector.metered.model for inspector in inspectors]
        owners = dict.fromkeys([*turn, *budgets], "")
        owners |= {gauge: model.id for model in models for gauge in model.quotas}
        balances = {model.balance: model.id for model in models if model.balance}
        warning_fraction = self._agent.config.budget.usage_warning_threshold
        return [
            *(limit(gauge, owner, warning_fraction) for gauge, owner in owners.items()),
            *(NamedBar(f"Balance of {owner}", left, None) for left, owner in balances.items()),
        ]

    def _ask_where(self) -> None:
        agent, state, days = self._agent, self.state, _PERIODS[self._period.chosen]
        dialog = QFileDialog(self.window(), "Export spend", str(Path.home()), "CSV (*.csv)")
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix("csv")
        dialog.selectFile("ullage-spend.csv")
        dialog.fileSelected.connect(
            lambda name: state.tasks.spawn(_export(agent, days, Path(name)))
        )
        dialog.open()


async def _export(agent: Agent, days: int | None, path: Path) -> None:
    text = await agent.usage_reports.csv(days)
    try:
        # Without the mark, Excel reads a title in any other script as nonsense.
        await asyncio.to_thread(path.write_text, text, encoding="utf-8-sig", newline="")
    except OSError as error:
        message = f"{path} can't be written: {error.strerror}. Choose another place."
        raise UllageError("export_failed", message) from error


class _Choice(QWidget):
    """A few buttons, of which one is down."""

    def __init__(self, *names: str) -> None:
        super().__init__()
        self.is_users = False
        """The user has made the choice."""
        self._buttons = {name: Button(name, "quiet") for name in names}
        self._group = QButtonGroup(self)
        for button in self._buttons.values():
            button.setCheckable(True)
            self._group.addButton(button)
        self._group.buttonClicked.connect(lambda: setattr(self, "is_users", True))
        self.setLayout(row(*self._buttons.values(), spacing=2))

    @property
    def chosen(self) -> str:
        return next(name for name, button in self._buttons.items() if button.isChecked())

    def choose(self, name: str) -> None:
        self._buttons[name].setChecked(True)

    def on_choice(self, act: Callable[[], None]) -> None:
        self._group.buttonClicked.connect(act)
