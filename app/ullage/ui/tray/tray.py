"""The tray's icon and menu."""

import time
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QRectF, Qt, QTimer
from PySide6.QtGui import QColor, QIcon, QPainter, QPainterPath, QPen, QPixmap
from PySide6.QtWidgets import QMenu, QSystemTrayIcon

from ullage.agent.api import Agent, Conversation, Status, midnight_s
from ullage.domain.gauge import Gauge
from ullage.ui.conversations import open_conversation
from ullage.ui.theme.tokens import level_color
from ullage.ui.window import MainWindow
from ullage.ui.wording import capitalised
from ullage.usage.labels import cost_label

_TITLE_CHARS = 48
_SETTLE_MS = 200


class Tray(QSystemTrayIcon):
    """It is shown even where there is no tray, since Qt adds it to one that appears later."""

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
        self._on_click: Callable[[], None] = window.come_forward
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

    def lead_to(self, conversation_id: str, page: str) -> None:
        self._window.come_forward()
        self._state.tasks.spawn(open_conversation(self._state, conversation_id, page))

    def _activate(self, reason: QSystemTrayIcon.ActivationReason) -> None:
        if reason is QSystemTrayIcon.ActivationReason.Trigger:
            self._window.come_forward()

    def _count_soon(self) -> None:
        if not 0 <= self._next_count.remainingTime() <= _SETTLE_MS:
            self._next_count.start(_SETTLE_MS)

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
        return [*self._agent.running, *filter(None, [self._state.conversation])]

    def _gauges(self) -> list[Gauge]:
        """The budget of a turn that is over limits nothing."""
        return self._budgets + [
            gauge
            for each in self._watched()
            for gauge in each.gauges
            if gauge.kind == "quota" or each.status is not Status.IDLE
        ]

    def _nearest_limit(self) -> tuple[int, str]:
        """Its percent and its name."""
        limits = [(int(gauge.fraction * 100), gauge.name) for gauge in self._gauges()]
        contexts = filter(None, (each.occupancy for each in self._watched()))
        return max([*limits, *((c.percent, "context") for c in contexts)], default=(0, "context"))

    def _draw(self) -> None:
        percent, name = self._nearest_limit()
        warning_fraction = self._agent.config.budget.usage_warning_threshold
        running = [(each.id, _menu_text(each)) for each in self._agent.running]
        state = percent, name, warning_fraction, self._today, running
        if state == self._drawn:
            return
        self._drawn = state
        nearest = f"{capitalised(name)}: {min(percent, 100)}% used"
        self.setIcon(gauge_icon(percent / 100, warning_fraction))
        self.setToolTip(f"Ullage\n{nearest}")
        menu = self._menu
        menu.clear()
        menu.addAction("Open Ullage", self._window.come_forward)
        menu.addSeparator()
        menu.addAction(f"Spent today: {self._today}", partial(self._show_page, "spend"))
        page = "context" if name == "context" else "spend"
        menu.addAction(nearest, partial(self._show_page, page))
        menu.addSeparator()
        for conversation_id, text in running:
            menu.addAction(text, partial(self.lead_to, conversation_id, ""))
        menu.addAction("Stop all", self._stop_all).setEnabled(bool(running))
        menu.addSeparator()
        menu.addAction("Quit", self._window.close)

    def _show_page(self, name: str) -> None:
        self._window.come_forward()
        self._state.page_wanted.emit(name)

    def _stop_all(self) -> None:
        for conversation in self._agent.running:
            conversation.stop()


def _menu_text(conversation: Conversation) -> str:
    state = "Needs you" if conversation.status is Status.WAITING else "Running"
    title = " ".join(conversation.title[:_TITLE_CHARS].split())
    return f"{state}: {title}".replace("&", "&&")


# The tile is its own background, so that it reads on a panel of any colour, in either theme.
TILES = {"accent": "#0c7569", "warning": "#d07c00", "danger": "#d1342e"}
_SIDES_PX = (16, 22, 24, 32, 48, 64)
_TOP, _BOTTOM = 12, 53


def gauge_icon(fraction: float, warning_fraction: float) -> QIcon:
    tile = TILES[level_color(fraction, warning_fraction)]
    result = QIcon()
    for side in _SIDES_PX:
        pixmap = QPixmap(side, side)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.scale(side / 64, side / 64)
            _paint(painter, min(fraction, 1), QColor(tile))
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
