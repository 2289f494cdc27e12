"""Opens and closes Settings, which is imported when it is first wanted."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from ullage.ui.setup_switch import SetupMaker
from ullage.ui.window import MainWindow

if TYPE_CHECKING:
    from ullage.ui.settings.page import SettingsPage


class SettingsLauncher(QObject):
    """Answers to the page `settings`, and to `settings/SECTION`."""

    def __init__(self, window: MainWindow, make_setup: SetupMaker) -> None:
        super().__init__(window)
        self._window, self._make_setup = window, make_setup
        self._page: SettingsPage | None = None
        desk = window.desk
        desk.page_wanted.connect(self._go)
        desk.setup_wanted.connect(self._close)
        desk.changes_wanted.connect(self._close)

    def _go(self, wanted: str) -> None:
        name, _, place = wanted.partition("/")
        window, desk = self._window, self._window.desk
        if name != "settings":
            self._close()
        elif not desk.loaded.is_set():
            desk.tasks.spawn(self._go_once_loaded(wanted))
        elif desk.agent:
            from ullage.ui.settings.page import SettingsPage

            self._page = self._page or SettingsPage(desk, desk.agent, self._make_setup)
            window.covers.addWidget(self._page)
            window.covers.setCurrentWidget(self._page)
            self._page.open(place)

    async def _go_once_loaded(self, wanted: str) -> None:
        await self._window.desk.loaded.wait()
        self._go(wanted)

    def _close(self) -> None:
        if page := self._page:
            self._page = None
            self._window.covers.removeWidget(page)
            page.deleteLater()
            self._window.pages.setFocus()
