"""Asks before a Quit or a closed window stops work. A signal from the system ends it unasked."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtGui import QCloseEvent

from ullage.domain.text import shorten
from ullage.ui.overlay import Sheet, confirm
from ullage.ui.window import MainWindow
from ullage.ui.wording import count, project_name

if TYPE_CHECKING:
    from ullage.agent.api import Conversation

_NAMED = 5
_TITLE_CHARS = 44
_DOING = {"running": "is running", "waiting": "waits for you", "idle": "is to resume by itself"}


class QuitGuard(QObject):
    """Make it after whatever may turn the window's close button into hiding it.

    Closing the first window ends the app. Closing another ends only its own terminals.
    """

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._state = window, window.state
        self._question: Sheet | None = None
        window.closing.connect(self._hold_close_button)
        if window.is_first:
            window.quit_wanted.connect(self._close)

    def _work_to_stop(self) -> tuple[list["Conversation"], list[str]]:
        """Return the conversations that closing would stop, and the projects of such terminals."""
        if not self._window.is_first:
            return [], sorted(self._state.busy_terminals)
        terminals = (each for window in self._state.windows for each in window.busy_terminals)
        return self._state.at_work, sorted(terminals)

    def _hold_close_button(self, event: QCloseEvent) -> None:
        if event.spontaneous() and event.isAccepted() and any(self._work_to_stop()):
            event.ignore()
            self._close()

    def _close(self) -> None:
        window, (at_work, terminals) = self._window, self._work_to_stop()
        if not (at_work or terminals):
            window.close()
            return
        window.bring_to_front()
        if any(s is self._question and s.isVisible() for s in window.findChildren(Sheet)):
            return
        lines = [
            f"“{shorten(c.title or 'New conversation', _TITLE_CHARS)}” {_DOING[c.status]}."
            for c in at_work
        ]
        lines += [f"A command runs in the terminal of {project_name(each)}." for each in terminals]
        if len(lines) > _NAMED:
            lines[_NAMED:] = [f"And {len(lines) - _NAMED:,} more."]
        lines += ["", "What has been done so far is kept."] * (not terminals)
        stopped = {"conversation": len(at_work), "command": len(terminals)}
        what = " and ".join(count(number, noun) for noun, number in stopped.items() if number)
        verb = "quit" if window.is_first else "close"
        question = f"{verb.capitalize()}, and stop {what}?"
        about = "\n".join(lines)
        self._question = confirm(window, question, about, f"Stop and {verb}", window.close)
