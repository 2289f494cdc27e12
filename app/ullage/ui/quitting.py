"""Asks before the user's Quit stops work. A signal from the system ends the app unasked."""

from PySide6.QtCore import QObject
from PySide6.QtGui import QCloseEvent

from ullage.domain.text import shorten
from ullage.ui.overlay import Sheet, confirm
from ullage.ui.window import MainWindow
from ullage.ui.wording import count

_NAMED = 5
_TITLE_CHARS = 44
_DOING = {"running": "is running", "waiting": "waits for you", "idle": "is to resume by itself"}


class QuitGuard(QObject):
    """Make it after whatever may turn the window's close button into hiding it."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window = window
        self._question: Sheet | None = None
        window.quit_wanted.connect(self._quit)
        window.closing.connect(self._hold_close_button)

    def _hold_close_button(self, event: QCloseEvent) -> None:
        if event.spontaneous() and event.isAccepted() and self._window.state.at_work:
            event.ignore()
            self._quit()

    def _quit(self) -> None:
        window = self._window
        if not (at_work := window.state.at_work):
            window.close()
            return
        window.bring_to_front()
        if any(s is self._question and s.isVisible() for s in window.findChildren(Sheet)):
            return
        lines = [
            f"“{shorten(c.title or 'New conversation', _TITLE_CHARS)}” {_DOING[c.status]}."
            for c in at_work[:_NAMED]
        ]
        if (unnamed := len(at_work) - _NAMED) > 0:
            lines.append(f"And {unnamed:,} more.")
        about = "\n".join([*lines, "", "What has been done so far is kept."])
        question = f"Quit, and stop {count(len(at_work), 'conversation')}?"
        self._question = confirm(window, question, about, "Stop and quit", window.close)
