"""The commands in Help, and the watch for faults. The sheets are imported when first shown."""

import logging

from PySide6.QtCore import QObject, Qt, QUrl, Signal
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QWidget

from ullage.settings import logs
from ullage.settings.home import Home
from ullage.ui.actions import add_action
from ullage.ui.app_state import AppState

# The last two report what a task or a callback raised. Other libraries also log what they foresaw.
_WATCHED = ("ullage", "asyncio", "qasync")


class Help(QObject):
    _faulted = Signal(str)

    def __init__(self, window: QWidget, state: AppState) -> None:
        super().__init__(window)
        self._window, self._state = window, state
        self._shown: set[str] = set()
        add_action(window, "Help", "Check this computer…", self._check)
        add_action(window, "Help", "Open the log folder", _open_logs)
        self._faulted.connect(self._show_fault, Qt.ConnectionType.QueuedConnection)
        watch = _Watch(self)
        logging.getLogger().addHandler(watch)
        self.destroyed.connect(lambda: logging.getLogger().removeHandler(watch))

    def report(self, details: str) -> None:
        """From any thread."""
        self._faulted.emit(details)

    def _check(self) -> None:
        from ullage.ui.help.sheets import CheckSheet

        self._state.tasks.spawn(CheckSheet(self._window).fill())

    def _show_fault(self, details: str) -> None:
        """Each is shown once, or one in a timer or in painting would bury the window."""
        place = "".join(line for line in details.splitlines() if line.startswith("  File "))
        if place in self._shown:
            return
        self._shown.add(place)
        from ullage.ui.help.sheets import FaultSheet

        sheets = self._window.findChildren(FaultSheet)
        sheet = next((each for each in sheets if not each.isHidden()), None)
        (sheet or FaultSheet(self._window)).add(f"{details}\n\n")


class _Watch(logging.Handler):
    def __init__(self, owner: Help) -> None:
        super().__init__(logging.ERROR)
        self._owner = owner
        self.setFormatter(logs.KeylessFormatter())

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and record.name.partition(".")[0] in _WATCHED:
            self._owner.report(self.format(record))


def _open_logs() -> None:
    QDesktopServices.openUrl(QUrl.fromLocalFile(Home.find().log_dir))
