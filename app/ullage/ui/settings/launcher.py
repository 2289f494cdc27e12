"""Opens and closes Settings, which is imported when it is first wanted."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from ullage.ui.page_switch import SetupMaker
from ullage.ui.window import MainWindow

if TYPE_CHECKING:
    from ullage.ui.settings.page import SettingsPage


class SettingsLauncher(QObject):
    """Opens Settings when the page `settings` or `settings/SECTION` is asked for."""

    def __init__(self, window: MainWindow, make_setup: SetupMaker) -> None:
        super().__init__(window)
        self._window, self._make_setup = window, make_setup
        self._page: SettingsPage | None = None
        state = window.state
        state.page_wanted.connect(self._go)
        state.setup_wanted.connect(self._close)
        state.changes_wanted.connect(self._close)

    def _go(self, wanted: str) -> None:
        name, _, place = wanted.partition("/")
        window, state = self._window, self._window.state
        if name != "settings":
            self._close()
        elif not state.loaded.is_set():
            state.tasks.spawn(self._go_once_loaded(wanted))
        elif state.agent:
            from ullage.ui.settings.page import SettingsPage

            self._page = self._page or SettingsPage(state, state.agent, self._make_setup)
            window.covers.addWidget(self._page)
            window.covers.setCurrentWidget(self._page)
            self._page.open(place)

    async def _go_once_loaded(self, wanted: str) -> None:
        await self._window.state.loaded.wait()
        self._go(wanted)

    def _close(self) -> None:
        if page := self._page:
            self._page = None
            self._window.covers.removeWidget(page)
            page.deleteLater()
            self._window.pages.setFocus()
