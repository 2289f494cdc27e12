"""Decides which updates deserve a notification, and shows it in the tray or as a banner."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtWidgets import QApplication, QSystemTrayIcon

from ullage.agent.api import Conversation, RunReport
from ullage.domain.events import Entry, Failure, Notice, Outcome, Paused, TurnEnd, TurnStart
from ullage.domain.live import ApprovalRequest, Question, Update
from ullage.ui.banners import Banner
from ullage.ui.remedies import for_the_window
from ullage.ui.theme.tokens import L
from ullage.ui.tray.tray import Tray
from ullage.ui.widgets import Button
from ullage.ui.window import MainWindow
from ullage_daemon.protocol.records import record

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
