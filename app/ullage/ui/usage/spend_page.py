"""The Spend page: what was spent by day, model and project, and the budgets and quotas."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QDate, QRectF, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QButtonGroup, QFileDialog, QWidget

from ullage.agent.api import Agent
from ullage.domain.errors import UllageError
from ullage.domain.gauge import Gauge
from ullage.ui.app_state import AppState
from ullage.ui.charts import Bar, Plot, round_ceiling
from ullage.ui.page import Columns, Page, PageButton, section
from ullage.ui.theme.tokens import XS, L, M, colors, level_color
from ullage.ui.usage.budget_sheet import BudgetSheet
from ullage.ui.usage.tiles import Tiles
from ullage.ui.widgets import (
    Button,
    ElidedLabel,
    Label,
    Part,
    add_parts,
    column,
    holder,
    plain_tip,
    refill,
    row,
)
from ullage.ui.wording import capitalised, count, project_name, short_number
from ullage.usage.labels import amount_label, cost_label, spend_label
from ullage.usage.spend import Spend, total

_SHARES_SHOWN = 6


class NamedBar(NamedTuple):
    name: str
    figure: str
    fraction: float | None
    color: str = "accent"
    note: str = ""
    tip: str = ""


class BarList(QWidget):
    def __init__(self, empty_text: str) -> None:
        super().__init__()
        self._empty_text = empty_text
        self._shown: Sequence[NamedBar] | None = None
        self._column = column(spacing=M)
        self.setLayout(self._column)

    def present(self, bars: Sequence[NamedBar]) -> None:
        if bars != self._shown:
            self._shown = bars
            lines = [_line(bar) for bar in bars]
            refill(self._column, lines or [Label(self._empty_text, "muted", wrap=True)])


def shares(
    spends: Mapping[str, Spend], name_of: Callable[[str], str], *, in_dollars: bool
) -> list[NamedBar]:
    """Return a bar for each share of the spend, largest first, with the smallest in one bar."""

    def size(spend: Spend) -> float:
        return spend.cost if in_dollars else spend.total

    def bar(name: str, key: str, spend: Spend) -> NamedBar:
        tokens = f"{'~' * bool(spend.estimated)}{short_number(spend.total)} tokens"
        figure = cost_label(spend) if in_dollars else tokens
        return NamedBar(name, figure, size(spend) / total_size, tip=f"{key}\n{spend_label(spend)}")

    total_size = size(total(spends.values())) or 1
    keys = sorted(spends, key=lambda key: -size(spends[key]))
    rest = keys[_SHARES_SHOWN - 1 :] if len(keys) > _SHARES_SHOWN else []
    bars = [bar(name_of(key), key, spends[key]) for key in keys[: len(keys) - len(rest)]]
    if rest:
        others = f"{len(rest)} others"
        bars.append(bar(others, others, total(spends[key] for key in rest)))
    return bars


def limit(gauge: Gauge, model_id: str, warning_fraction: float) -> NamedBar:
    used, most, left = (amount_label(n, gauge.unit) for n in (gauge.used, gauge.limit, gauge.left))
    note = f"{used.removesuffix(f' {gauge.unit}')} of {most} used"
    if gauge.resets_at_s is not None:
        note += f" · resets {_moment(gauge.resets_at_s)}"
    color = level_color(gauge.fraction, warning_fraction)
    name = f"{model_id}: {gauge.name}" if model_id else capitalised(gauge.name)
    return NamedBar(name, f"{left} left", gauge.fraction, color, note)


def _moment(at_s: float) -> str:
    then = time.localtime(at_s)
    day = "today" if then[:3] == time.localtime()[:3] else time.strftime(f"{then.tm_mday} %b", then)
    return f"{day} at {time.strftime('%H:%M', then)}"


def _line(bar: NamedBar) -> QWidget:
    words = row(ElidedLabel(bar.name), Label(bar.figure, "muted"))
    words.setStretch(0, 1)
    parts: list[Part] = [] if bar.fraction is None else [Bar(bar.fraction, bar.color)]
    parts += [Label(bar.note, "caption")] if bar.note else []
    line = holder(column(words, *parts, spacing=XS))
    line.setToolTip(plain_tip(bar.tip))
    return line


_LEAST_DAYS, _MOST_DAYS = 7, 730
_WIDEST_COLUMN = 40


class DayChart(Plot):
    def __init__(self) -> None:
        super().__init__("Spend by day", "Nothing was spent in these days.")
        self._days: list[tuple[date, Spend]] = []
        self._in_dollars = True

    def present(self, by_day: Mapping[str, Spend], days: int | None, *, in_dollars: bool) -> None:
        """Show the last `days` or, if that is None, every day since the first spend."""
        today = date.fromisoformat(QDate.currentDate().toString(Qt.DateFormat.ISODate))
        # A change of time zone can leave spend on what is still tomorrow here.
        last = min(max([today, *map(date.fromisoformat, by_day)]), today + timedelta(1))
        earliest = date.fromisoformat(min(by_day, default=f"{today}"))
        first = today - timedelta(days - 1) if days else earliest
        length = min(max((last - first).days + 1, _LEAST_DAYS), _MOST_DAYS) if by_day else 0
        dates = [last - timedelta(back) for back in reversed(range(length))]
        self._days = [(day, by_day.get(day.isoformat(), Spend())) for day in dates]
        self._in_dollars, self.slots = in_dollars, length
        self.top = round_ceiling(max((self._value(spend) for _, spend in self._days), default=0))
        self.update()

    def scale_text(self, value: float) -> str:
        if self._in_dollars and 0 < value < 1:
            return f"${value:.2f}" if round(value, 2) == round(value, 6) else f"${value:.3g}"
        return "$" * self._in_dollars + short_number(value)

    def slot_text(self, slot: int) -> str:
        day = self._days[slot][0]
        return f"{day.day} {day:%b}"

    def tip(self, slot: int) -> str:
        day, spend = self._days[slot]
        tokens = "~" * bool(spend.estimated) + count(spend.total, "token")
        requests = count(spend.requests, "request")
        return f"{day:%a} {day.day} {day:%b %Y}\nCost {cost_label(spend)}\n{tokens} in {requests}"

    def draw(self, painter: QPainter) -> None:
        theme = colors()
        width = min(self.area.width() / self.slots * 0.7, _WIDEST_COLUMN)
        for slot, (_, spend) in enumerate(self._days):
            if not spend.requests:
                continue
            top = min(self.y_of(self._value(spend)), self.area.bottom() - 2)
            box = QRectF(self.x_of(slot + 0.5) - width / 2, top, width, self.area.bottom() - top)
            if not self._in_dollars or spend.known_cost is not None:
                painter.setPen(Qt.PenStyle.NoPen)
                color = theme.accent_hover if slot == self.hovered else theme.accent
                painter.setBrush(QColor(color))
                painter.drawRoundedRect(box, 2, 2)
            if self._in_dollars and spend.unpriced:  # An unknown cost must not look like none.
                painter.setPen(QColor(theme.muted))
                above = QRectF(box.center().x() - 8, top - 16, 16, 16)
                painter.drawText(above, Qt.AlignmentFlag.AlignCenter, "?")

    def _value(self, spend: Spend) -> float:
        return spend.cost if self._in_dollars else spend.total


_PERIODS = {"7 days": 7, "30 days": 30, "All time": None}
_NO_LIMITS = "No budget is set, and no provider has stated a quota."


class SpendPage(Page):
    def __init__(self, state: AppState, agent: Agent) -> None:
        self._period = _SegmentedButtons(*_PERIODS)
        export = PageButton("Export CSV…", "download", self._ask_where)
        super().__init__(state, "Spend", self._period, export)
        self._agent, self._unit = agent, _SegmentedButtons("Dollars", "Tokens")
        self._tiles, self._days, self._limits = Tiles(), DayChart(), BarList(_NO_LIMITS)
        self._models, self._projects = BarList("Nothing yet."), BarList("Nothing yet.")
        self._unknown = Label("? marks a day with requests of unknown cost.", "caption")
        self._unknown.hide()
        edit = Button("Set budgets…")
        edit.clicked.connect(lambda: BudgetSheet(self, state, agent))
        self._period.choose("30 days")
        self._period.group.buttonClicked.connect(self.refresh)
        self._unit.group.buttonClicked.connect(self.refresh)
        by_model = section("By model", self._models, None)
        by_project = section("By project", self._projects, None)
        halves = Columns(by_model, by_project, least_px=240, most=2, spacing=L)
        by_day = section("By day", self._days, self._unknown, beside=self._unit)
        limits = section("Budgets and quotas", self._limits, beside=edit)
        add_parts(self.body, [self._tiles, limits, by_day, halves])

    async def load(self) -> None:
        usage_reports, days = self._agent.usage_reports, _PERIODS[self._period.chosen]
        report, budgets = await usage_reports.report(days), await usage_reports.gauges()
        if not self._unit.was_clicked:
            is_free = report.total.total and not report.total.cost
            self._unit.choose("Tokens" if is_free else "Dollars")
        in_dollars = self._unit.chosen == "Dollars"
        self._tiles.present(report.total)
        self._days.present(report.by_day, days, in_dollars=in_dollars)
        self._unknown.setVisible(in_dollars and report.total.unpriced > 0)
        names = {model.id: model.name for model in self._agent.catalog.models()}
        by_model = shares(report.by_model, lambda key: names.get(key, key), in_dollars=in_dollars)
        self._models.present(by_model)
        self._projects.present(shares(report.by_project, project_name, in_dollars=in_dollars))
        self._limits.present(self._limit_bars(budgets))
        self._tiles.present_saving(await usage_reports.folding_saving(days))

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
        agent, tasks, days = self._agent, self.state.tasks, _PERIODS[self._period.chosen]
        dialog = QFileDialog(self.window(), "Export spend", str(Path.home()), "CSV (*.csv)")
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix("csv")
        dialog.selectFile("ullage-spend.csv")
        dialog.fileSelected.connect(lambda name: tasks.spawn(_export(agent, days, Path(name))))
        dialog.open()


async def _export(agent: Agent, days: int | None, path: Path) -> None:
    text = await agent.usage_reports.csv(days)
    try:
        # Without a byte order mark, Excel garbles any title that is not ASCII.
        await asyncio.to_thread(path.write_text, text, encoding="utf-8-sig", newline="")
    except OSError as error:
        message = f"{path} can't be written: {error.strerror}. Choose another place."
        raise UllageError("export_failed", message) from error


class _SegmentedButtons(QWidget):
    """A few buttons, of which one is down."""

    def __init__(self, *names: str) -> None:
        super().__init__()
        self.was_clicked = False
        """Whether the user has clicked one of the buttons."""
        self._buttons = {name: Button(name, "quiet") for name in names}
        self.group = QButtonGroup(self)
        for button in self._buttons.values():
            button.setCheckable(True)
            self.group.addButton(button)
        self.group.buttonClicked.connect(lambda: setattr(self, "was_clicked", True))
        self.setLayout(row(*self._buttons.values(), spacing=2))

    @property
    def chosen(self) -> str:
        return next(name for name, button in self._buttons.items() if button.isChecked())

    def choose(self, name: str) -> None:
        self._buttons[name].setChecked(True)
