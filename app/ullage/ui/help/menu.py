"""The Help menu's commands, the Shortcuts and About sheets, and the watch for logged faults."""

import logging
import sys

from PySide6.QtCore import QObject, Qt, QUrl, Signal, qVersion
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QScrollArea, QWidget

from ullage import __version__
from ullage.settings import logs
from ullage.settings.home import Home
from ullage.ui.actions import add_action
from ullage.ui.commands.menus import actions_by_menu, keys_of
from ullage.ui.overlay import Sheet
from ullage.ui.tasks import TaskRunner
from ullage.ui.theme.tokens import XS, L, M
from ullage.ui.widgets import Button, Icon, Label, Part, column, holder, row

# asyncio and qasync log what a task or a callback raised. Other libraries also log handled errors,
# so their loggers are not watched.
_WATCHED = ("ullage", "asyncio", "qasync")
_WHILE_WRITING = {"Send": "Enter", "New line": "Shift+Enter", "Stop the work": "Esc"}


class Help(QObject):
    faulted = Signal(str)
    """Carries a fault's traceback. It may be emitted from any thread."""

    def __init__(self, window: QWidget, tasks: TaskRunner) -> None:
        super().__init__(window)
        self._window, self._tasks = window, tasks
        self._shown: set[str] = set()
        add_action(window, "Help", "Check this computer…", self._check)
        add_action(window, "Help", "Open the log folder", _open_logs)
        self.faulted.connect(self._show_fault, Qt.ConnectionType.QueuedConnection)
        watch = _FaultHandler(self)
        logging.getLogger().addHandler(watch)
        self.destroyed.connect(lambda: logging.getLogger().removeHandler(watch))

    def _check(self) -> None:
        from ullage.ui.help.sheets import CheckSheet

        self._tasks.spawn(CheckSheet(self._window).fill())

    def _show_fault(self, details: str) -> None:
        """Show each fault once, or one in a timer or in painting would bury the window."""
        place = "".join(line for line in details.splitlines() if line.startswith("  File "))
        if place in self._shown:
            return
        self._shown.add(place)
        from ullage.ui.help.sheets import FaultSheet

        sheets = self._window.findChildren(FaultSheet)
        sheet = next((each for each in sheets if not each.isHidden()), None)
        (sheet or FaultSheet(self._window)).add(f"{details}\n\n")


class _FaultHandler(logging.Handler):
    def __init__(self, owner: Help) -> None:
        super().__init__(logging.ERROR)
        self._owner = owner
        self.setFormatter(logs.KeylessFormatter())

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and record.name.partition(".")[0] in _WATCHED:
            self._owner.faulted.emit(self.format(record))


def _open_logs() -> None:
    QDesktopServices.openUrl(QUrl.fromLocalFile(Home.find().log_dir))


def show_shortcuts(window: QWidget) -> None:
    groups = {"While writing": _WHILE_WRITING}
    for menu, actions in actions_by_menu(window).items():
        groups[menu] = {action.text(): keys for action in actions if (keys := keys_of(action))}
    lists = column(*(_shortcut_group(*each) for each in groups.items() if each[1]), None, spacing=L)
    lists.setContentsMargins(0, 0, M, 0)
    area = QScrollArea(widgetResizable=True)
    area.setAccessibleName("Shortcuts")
    area.setWidget(holder(lists))
    area.setMinimumHeight(window.height() // 2)
    _present_with_close(Sheet(window), Label("Keyboard shortcuts", "heading"), area, focus=area)


def show_about(window: QWidget) -> None:
    made_with = f"Python {sys.version.split()[0]} and Qt {qVersion()} (LGPL 3)"
    labels = [
        Label("Ullage", "title"),
        Label("A coding agent that knows how much room is left.", "muted", wrap=True),
        Label(f"Version {__version__}\n{made_with}", "caption", wrap=True),
    ]
    for label in labels:
        label.setAlignment(Qt.AlignmentFlag.AlignCenter)
    labels[-1].setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    _present_with_close(Sheet(window, 380), row(None, Icon("ullage", size_px=64), None), *labels)


def _shortcut_group(title: str, shortcuts: dict[str, str]) -> Part:
    lines = (
        row(Label(text.removesuffix("…")), None, Label(keys, "keys"))
        for text, keys in shortcuts.items()
    )
    return column(Label(title, "caption"), *lines, spacing=XS)


def _present_with_close(sheet: Sheet, *parts: Part, focus: QWidget | None = None) -> None:
    close = Button("Close", on_click=sheet.dismiss)
    sheet.present(*parts, row(None, close), focus=focus or close)
