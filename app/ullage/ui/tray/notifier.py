"""Tells the user what needs them: from the tray or, where there is none, in the window."""

from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtWidgets import QApplication, QSystemTrayIcon

from ullage.agent.api import Conversation
from ullage.domain.events import Entry, Failure, Notice, Outcome, Paused, TurnEnd, TurnStart
from ullage.domain.live import ApprovalRequest, Question, Update
from ullage.ui.banners import Banner
from ullage.ui.theme.tokens import L
from ullage.ui.tray.tray import Tray
from ullage.ui.widgets import Button
from ullage.ui.window import MainWindow

_TITLE_CHARS, _MESSAGE_CHARS = 60, 300
_BANNER_WIDTH, _BANNER_TOP = 440, 56


@dataclass(frozen=True)
class Alert:
    title: str
    message: str
    is_warning: bool = False
    """It is given even if the user is looking at its conversation."""
    page: str = ""
    """Where a click leads, within that conversation."""


def alert_for(update: Update, turn_began_at_s: float | None) -> Alert | None:
    match update:
        case ApprovalRequest(title=question):
            return Alert("Approval needed", question)
        case Question(text=question):
            return Alert("The model has a question", question)
        case Entry(event=Notice(kind=kind, message=message)) if kind in _WARNINGS:
            page = "context" if kind == "context" else "spend"
            return Alert(_WARNINGS[kind], message, is_warning=True, page=page)
        case Entry(event=Paused(message=message)):
            return Alert("Paused", message)
        case Entry(event=Failure(message=message)):
            return Alert("A turn failed", message)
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
        self._on_banner: tuple[Conversation, Alert] | None = None
        show = Button("Show")
        show.clicked.connect(self._lead_there)
        self._banner = Banner(show)
        self._banner.setParent(window)
        self._banner.setObjectName("floating")
        window.installEventFilter(self)
        self._state.updated.connect(self._consider)
        self._state.switched.connect(self._drop_if_seen)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() is QEvent.Type.Resize:
            self._place_banner()
        return False

    def _consider(self, conversation: Conversation, update: Update) -> None:
        if isinstance(update, Entry) and isinstance(update.event, TurnStart):
            self._began_at_s[conversation.id] = update.at_s
        if alert := alert_for(update, self._began_at_s.get(conversation.id)):
            if isinstance(update, Entry) and isinstance(update.event, Paused):
                # It is stored together with a notice or a failure, which says the same.
                self._due = [due for due in self._due if due[0] is not conversation]
            self._due.append((conversation, alert))
            QTimer.singleShot(0, self, self._announce_due)

    def _announce_due(self) -> None:
        while self._due:
            self._announce(*self._due.pop(0))

    def _announce(self, conversation: Conversation, alert: Alert) -> None:
        window = self._window
        is_in_front = conversation is self._state.conversation and window.composer.isVisible()
        if is_in_front and window.isActiveWindow() and not alert.is_warning:
            return
        QApplication.alert(window)
        text = f"“{conversation.title[:_TITLE_CHARS]}”\n{alert.message[:_MESSAGE_CHARS]}"
        if QSystemTrayIcon.isSystemTrayAvailable():
            lead_there = partial(self._tray.lead_to, conversation.id, alert.page)
            self._tray.notify(alert.title, text, lead_there, is_warning=alert.is_warning)
        elif not is_in_front:  # In front, the transcript says it.
            self._on_banner = conversation, alert
            self._banner.say(f"{alert.title}: {text}", again=True)
            self._place_banner()

    def _lead_there(self) -> None:
        self._banner.hide()
        if self._on_banner:
            conversation, alert = self._on_banner
            self._tray.lead_to(conversation.id, alert.page)

    def _drop_if_seen(self) -> None:
        if self._on_banner and self._on_banner[0] is self._state.conversation:
            self._banner.hide()

    def _place_banner(self) -> None:
        left = self._window.width() - _BANNER_WIDTH - L
        height = self._banner.heightForWidth(_BANNER_WIDTH)
        self._banner.setGeometry(left, _BANNER_TOP, _BANNER_WIDTH, height)
        self._banner.raise_()


# A shorter turn ends before anyone has turned to something else.
LONG_TURN_S = 30
_WARNINGS = {
    "context": "Context warning",
    "budget": "Budget warning",
    "quota": "Quota warning",
    "spend": "Today's spend",
}
