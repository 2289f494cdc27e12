"""Opens and closes the pages. Each is imported when it is first wanted."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QStackedWidget

from ullage.ui.app_state import AppState

if TYPE_CHECKING:
    from ullage.ui.page import Page


class PageSwitch(QObject):
    def __init__(self, state: AppState, pages: QStackedWidget) -> None:
        super().__init__(pages)
        self._state, self._pages = state, pages
        self._page: Page | None = None
        state.page_wanted.connect(self._open)

    def _open(self, name: str) -> None:
        pages = self._pages
        if self._page:
            pages.removeWidget(self._page)
            self._page.detach()
            pages.setCurrentIndex(pages.count() - 1)
            pages.setFocus()
        self._page = self._make(name)
        if self._page:
            pages.setCurrentIndex(pages.addWidget(self._page))
            self._page.setFocus()
            self._state.tasks.spawn(self._page.keep_fresh())

    def _make(self, name: str) -> "Page | None":
        state = self._state
        match name:
            case "spend" if state.agent:
                from ullage.ui.usage.spend_page import SpendPage

                return SpendPage(state, state.agent)
            case "turns" if state.conversation:
                from ullage.ui.usage.turns_page import TurnsPage

                return TurnsPage(state, state.conversation)
            case "context" if state.conversation:
                from ullage.ui.inspector.page import InspectorPage

                return InspectorPage(self._pages.window(), state, state.conversation)
        return None
