"""Puts the app in the tray, and keeps it there when its window is closed."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QApplication, QSystemTrayIcon

from ullage.ui.window import MainWindow

if TYPE_CHECKING:
    from ullage.ui.tray.tray import Tray


class TrayController(QObject):
    def __init__(self, window: MainWindow, can_be_raised: Callable[[], bool]) -> None:
        """`can_be_raised` says whether another launch would bring a hidden window back."""
        super().__init__(window)
        self._window, self._can_be_raised = window, can_be_raised
        self._tray: Tray | None = None
        self._has_explained = False
        window.state.switched.connect(self._enter_tray)
        window.closing.connect(self._hide_to_tray)
        if sys.platform == "darwin" and isinstance(app := QApplication.instance(), QApplication):
            # There a second launch starts no process, and only makes this one active.
            app.applicationStateChanged.connect(self._return_if_active)

    def _return_if_active(self, state: Qt.ApplicationState) -> None:
        if state is Qt.ApplicationState.ApplicationActive and self._has_explained:
            self._window.show()

    def _enter_tray(self) -> None:
        if self._tray is None and (agent := self._window.state.agent):
            from ullage.ui.tray.notifier import Notifier  # Both import the agent.
            from ullage.ui.tray.tray import Tray

            self._tray = tray = Tray(self._window, agent)
            Notifier(self._window, tray)
        elif self._window.state.failure:  # Started in the background, it has no icon to click.
            self._window.show()

    def _hide_to_tray(self, event: QCloseEvent) -> None:
        """Only the window's own close button hides it. Ctrl+Q, Quit and signals end the app."""
        has_tray = QSystemTrayIcon.isSystemTrayAvailable()
        if self._tray and has_tray and event.spontaneous() and self._can_be_raised():
            event.ignore()
            self._window.hide()
            if not self._has_explained:
                self._has_explained = True
                advice = "Work goes on. To quit, use this icon's menu."
                self._tray.notify("Ullage is in the tray", advice, self._window.bring_to_front)
