"""The tray's icon and menu, and notifications, which are banners where there is no tray."""

import time
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, QObject, QRectF, Qt, QTimer
from PySide6.QtGui import QColor, QIcon, QPainter, QPainterPath, QPen, QPixmap
from PySide6.QtWidgets import QApplication, QMenu, QSystemTrayIcon

from ullage.agent.api import Agent, Conversation, RunReport, Status, midnight_s
from ullage.domain.events import Entry, Failure, Notice, Outcome, Paused, TurnEnd, TurnStart
from ullage.domain.gauge import Gauge
from ullage.domain.live import ApprovalRequest, Question, Update
from ullage.ui.banners import Banner
from ullage.ui.conversations import open_conversation
from ullage.ui.remedies import for_the_window
from ullage.ui.theme.tokens import L, level_color
from ullage.ui.widgets import Button
from ullage.ui.window import MainWindow
from ullage.ui.wording import capitalised, count
from ullage.usage.labels import cost_label
from ullage_daemon.protocol.records import record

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


# The tile is its own background, so that it reads on a panel of any colour, in either theme.
TILES = {"accent": "#0c7569", "warning": "#d07c00", "danger": "#d1342e"}
_SIDES_PX = (16, 22, 24, 32, 48, 64)
_TOP, _BOTTOM = 12, 53


def gauge_icon(fraction: float, warning_fraction: float, *, is_badged: bool = False) -> QIcon:
    tile = TILES[level_color(fraction, warning_fraction)]
    result = QIcon()
    for side in _SIDES_PX:
        pixmap = QPixmap(side, side)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.scale(side / 64, side / 64)
            _paint(painter, min(fraction, 1), QColor(tile))
            if is_badged:
                _paint_badge(painter)
        result.addPixmap(pixmap)
    return result


def _paint(painter: QPainter, fraction: float, tile: QColor) -> None:
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(tile)
    painter.drawRoundedRect(QRectF(0, 0, 64, 64), 15, 15)
    glass = QPainterPath()
    glass.moveTo(15, _TOP)
    glass.arcTo(QRectF(15, _BOTTOM - 34, 34, 34), 180, 180)
    glass.lineTo(49, _TOP)
    painter.strokePath(glass, QPen(QColor("white"), 5, c=Qt.PenCapStyle.RoundCap))
    painter.setClipRect(QRectF(0, _BOTTOM - (_BOTTOM - _TOP) * fraction, 64, 64))
    painter.fillPath(glass, QColor(255, 255, 255, 190))


def _paint_badge(painter: QPainter) -> None:
    painter.setClipping(False)
    painter.setPen(QPen(QColor("white"), 4))
    painter.setBrush(QColor(TILES["danger"]))
    painter.drawEllipse(QRectF(38, 2, 24, 24))


_TITLE_CHARS, _MESSAGE_CHARS = 60, 300
_BANNER_WIDTH, _BANNER_TOP = 440, 56
# A shorter turn ends before anyone has turned to something else.
LONG_TURN_S = 30
_WARNINGS = {
    "context": "Context warning",
    "budget": "Budget warning",
    "quota": "Quota warning",
    "spend": "Today's spend",
}


@record
class Alert:
    title: str
    message: str
    is_warning: bool = False
    """A warning is given even if the user is looking at its conversation."""
    page: str = ""
    """The page of that conversation that a click on the notification opens."""


def alert_for(update: Update, turn_began_at_s: float | None) -> Alert | None:
    match update:
        case ApprovalRequest(title=question):
            return Alert("Approval needed", question)
        case Question(text=question):
            return Alert("The model has a question", question)
        case Entry(event=Notice(kind=kind, message=message)) if kind in _WARNINGS:
            page = "context" if kind == "context" else "spend"
            return Alert(_WARNINGS[kind], message, is_warning=True, page=page)
        case Entry(event=Paused(cause=cause, message=message)):
            return Alert("Paused", for_the_window(cause, message))
        case Entry(event=Failure(code=code, message=message)):
            return Alert("A turn failed", for_the_window(code, message))
        case Entry(at_s=at_s, event=TurnEnd(outcome=Outcome.COMPLETED)):
            if turn_began_at_s is not None and at_s - turn_began_at_s >= LONG_TURN_S:
                return Alert("Finished", "The reply is ready.")
    return None


class Notifier(QObject):
    def __init__(self, window: MainWindow, tray: Tray) -> None:
        super().__init__(window)
        self._window, self._state, self._tray = window, window.state, tray
        self._began_at_s: dict[str, float] = {}
        self._due: list[tuple[Conversation, Alert]] = []
        self._on_banner: tuple[Conversation | None, Callable[[], None]] | None = None
        """The conversation that the banner is about, and what its button does."""
        show = Button("Show")
        show.clicked.connect(self._follow_banner)
        self._banner = Banner(show)
        self._banner.setParent(window)
        self._banner.setObjectName("floating")
        window.installEventFilter(self)
        self._state.updated.connect(self._queue_alert)
        self._state.run_ended.connect(self._announce_run)
        self._state.switched.connect(self._drop_if_seen)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() is QEvent.Type.Resize:
            self._place_banner()
        return False

    def _queue_alert(self, conversation: Conversation, update: Update) -> None:
        if isinstance(update, Entry) and isinstance(update.event, TurnStart):
            self._began_at_s[conversation.id] = update.at_s
        if alert := alert_for(update, self._began_at_s.get(conversation.id)):
            if isinstance(update, Entry) and isinstance(update.event, Paused):
                # A pause is stored with a notice or a failure that says the same.
                self._due = [due for due in self._due if due[0] is not conversation]
            if isinstance(update, Entry) and not alert.is_warning and self._is_run(conversation):
                return  # The run's own result says how it ended.
            self._due.append((conversation, alert))
            QTimer.singleShot(0, self, self._announce_due)

    def _is_run(self, conversation: Conversation) -> bool:
        agent = self._state.agent
        return agent is not None and conversation in agent.scheduler.conversations

    def _announce_run(self, report: RunReport) -> None:
        lines = [report.facts, report.task.pause_reason and "The task is now paused."]
        message = "\n".join(filter(None, [*lines, report.message]))
        is_failure = bool(report.run.outcome and report.run.outcome.is_failure)
        alert = Alert(f"Scheduled task: {report.headline.lower()}", message, is_failure)
        on_click = partial(self._tray.show_page, "schedules")
        page = self._window.pages.currentWidget()
        is_in_front = page is not None and page.objectName() == "schedules"
        self._show(alert, report.task.title, None, on_click, is_in_front=is_in_front)

    def _announce_due(self) -> None:
        while self._due:
            self._announce(*self._due.pop(0))

    def _announce(self, conversation: Conversation, alert: Alert) -> None:
        window = self._window
        is_in_front = conversation is self._state.conversation and window.composer.isVisible()
        holder = self._state.showing(conversation)
        is_in_view = holder and holder.is_active and (is_in_front or holder is not self._state)
        if is_in_view and not alert.is_warning:
            return
        on_click = partial(self._tray.show_conversation, conversation.id, alert.page)
        self._show(alert, conversation.title, conversation, on_click, is_in_front=is_in_front)

    def _show(
        self,
        alert: Alert,
        subject: str,
        conversation: Conversation | None,
        on_click: Callable[[], None],
        *,
        is_in_front: bool,
    ) -> None:
        QApplication.alert(self._window)
        text = f"“{subject[:_TITLE_CHARS]}”\n{alert.message[:_MESSAGE_CHARS]}"
        if QSystemTrayIcon.isSystemTrayAvailable():
            self._tray.notify(alert.title, text, on_click, is_warning=alert.is_warning)
        elif not is_in_front:  # What is in front shows it already.
            self._on_banner = conversation, on_click
            self._banner.say(f"{alert.title}: {text}", again=True)
            self._place_banner()

    def _follow_banner(self) -> None:
        self._banner.hide()
        if self._on_banner:
            self._on_banner[1]()

    def _drop_if_seen(self) -> None:
        if self._on_banner and self._on_banner[0] is self._state.conversation:
            self._banner.hide()

    def _place_banner(self) -> None:
        left = self._window.width() - _BANNER_WIDTH - L
        height = self._banner.heightForWidth(_BANNER_WIDTH)
        self._banner.setGeometry(left, _BANNER_TOP, _BANNER_WIDTH, height)
        self._banner.raise_()
