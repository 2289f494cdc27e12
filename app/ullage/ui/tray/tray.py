"""The tray's item: its tool tip, its menu and the level that its icon shows."""

import time
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QMenu, QSystemTrayIcon

from ullage.agent.api import Agent, Conversation, Status, midnight_s
from ullage.domain.gauge import Gauge
from ullage.ui.conversations import open_conversation
from ullage.ui.tray.icon import gauge_icon
from ullage.ui.window import MainWindow
from ullage.ui.wording import capitalised, count
from ullage.usage.labels import cost_label

_MENU_TITLE_CHARS = 48
_MENU_CONVERSATIONS = 15
_ACTIVE = {Status.WAITING: "Needs you", Status.RUNNING: "Running", Status.IDLE: "Will resume"}
_RECOUNT_DELAY_MS = 200


class Tray(QSystemTrayIcon):
    """The icon is shown even without a tray, since Qt adds it to a tray that appears later."""

    def __init__(self, window: MainWindow, agent: Agent) -> None:
        super().__init__(window)
        self._window, self._state, self._agent = window, window.state, agent
        self._budgets: list[Gauge] = []
        self._today = "…"
        self._drawn: object = None
        self._menu = QMenu()
        self._menu.aboutToShow.connect(self._recount)
        self.setContextMenu(self._menu)
        self._next_count = QTimer(self, singleShot=True)
        self._next_count.timeout.connect(self._recount)
        self._on_click: Callable[[], None] = window.bring_to_front
        self.messageClicked.connect(lambda: self._on_click())
        self.activated.connect(self._activate)
        state = self._state
        changes = state.status_changed, state.occupancy_changed, state.model_changed, state.listed
        state.watch(self._draw, *changes)
        self._state.spent.connect(self._count_soon)
        window.closed.connect(self.hide)
        self._draw()
        self._recount()
        self.show()

    def notify(
        self, title: str, text: str, on_click: Callable[[], None], *, is_warning: bool = False
    ) -> None:
        self._on_click = on_click
        kinds = QSystemTrayIcon.MessageIcon
        # Some desktops read a notification as markup and some don't, so escaping won't do.
        inert = text.replace("<", "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}")
        self.showMessage(title, inert, kinds.Warning if is_warning else kinds.Information)

    def show_conversation(self, conversation_id: str, page: str) -> None:
        conversation = self._state.opened.get(conversation_id)
        ((conversation and self._state.showing(conversation)) or self._state).raise_wanted.emit()
        self._state.tasks.spawn(open_conversation(self._state, conversation_id, page))

    def _activate(self, reason: QSystemTrayIcon.ActivationReason) -> None:
        if reason is QSystemTrayIcon.ActivationReason.Trigger:
            self._window.bring_to_front()

    def _count_soon(self) -> None:
        if not 0 <= self._next_count.remainingTime() <= _RECOUNT_DELAY_MS:
            self._next_count.start(_RECOUNT_DELAY_MS)

    def _recount(self) -> None:
        if self._state.agent:
            self._state.tasks.spawn(self._count())

    async def _count(self) -> None:
        usage_reports = self._agent.usage_reports
        self._budgets = await usage_reports.gauges()
        self._today = cost_label((await usage_reports.report(1)).total)
        self._draw()
        if not self._next_count.isActive():  # Time alone changes the figures, but seldom.
            resets_s = [midnight_s(time.time(), 1), *(g.resets_at_s or 0 for g in self._gauges())]
            due_s = min(at_s for at_s in resets_s if at_s > time.time())
            self._next_count.start(round((due_s - time.time() + 1) * 1000))

    def _watched(self) -> list[Conversation]:
        return [*self._agent.running, *filter(None, (w.conversation for w in self._state.windows))]

    def _gauges(self) -> list[Gauge]:
        """Return the limits that apply now, leaving out the budgets of turns that have ended."""
        return self._budgets + [
            gauge
            for each in self._watched()
            for gauge in each.gauges
            if gauge.kind == "quota" or each.status is not Status.IDLE
        ]

    def _nearest_limit(self) -> tuple[int, str]:
        """Return the percent used and the name of the limit that is nearest to being reached."""
        limits = [(int(gauge.fraction * 100), gauge.name) for gauge in self._gauges()]
        contexts = filter(None, (each.occupancy for each in self._watched()))
        return max([*limits, *((c.percent, "context") for c in contexts)], default=(0, "context"))

    def _active(self) -> dict[str, str]:
        """Return the menu's text for each conversation that is at work, by id."""
        return {
            each.id: _menu_text(_ACTIVE[each.status], each.title or "New conversation")
            for each in self._state.at_work
        }

    def _stalled(self) -> dict[str, str]:
        """Return the menu's text for each conversation that has paused or failed, by id."""
        at_work = {each.id for each in self._state.at_work}
        return {
            row.id: _menu_text(capitalised(row.unfinished), row.title)
            for row in self._state.rows.values()
            if row.unfinished and not row.is_archived and row.id not in at_work
        }

    def _draw(self) -> None:
        percent, name = self._nearest_limit()
        warning_fraction = self._agent.config.budget.usage_warning_threshold
        active, stalled = self._active(), self._stalled()
        state = percent, name, warning_fraction, self._today, active, stalled
        if state == self._drawn:
            return
        self._drawn = state
        nearest = f"{capitalised(name)}: {min(percent, 100)}% used"
        self.setIcon(gauge_icon(percent / 100, warning_fraction, is_badged=bool(stalled)))
        attention = f"\n{count(len(stalled), 'conversation')} paused or failed" * bool(stalled)
        self.setToolTip(f"Ullage\n{nearest}{attention}")
        menu = self._menu
        menu.clear()
        menu.addAction("Open Ullage", self._window.bring_to_front)
        menu.addSeparator()
        menu.addAction(f"Spent today: {self._today}", partial(self.show_page, "spend"))
        page = "context" if name == "context" else "spend"
        menu.addAction(nearest, partial(self.show_page, page))
        menu.addAction("Schedules", partial(self.show_page, "schedules"))
        menu.addSeparator()
        for conversation_id, text in [*active.items(), *stalled.items()][:_MENU_CONVERSATIONS]:
            menu.addAction(text, partial(self.show_conversation, conversation_id, ""))
        menu.addAction("Stop all", self._stop_all).setEnabled(bool(active))
        menu.addSeparator()
        menu.addAction("Quit", self._window.quit_wanted.emit)

    def show_page(self, name: str) -> None:
        self._window.bring_to_front()
        self._state.page_wanted.emit(name)

    def _stop_all(self) -> None:
        for conversation in self._state.at_work:
            conversation.stop()


def _menu_text(state: str, title: str) -> str:
    return f"{state}: {' '.join(title[:_MENU_TITLE_CHARS].split())}".replace("&", "&&")
