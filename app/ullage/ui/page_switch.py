"""Opens and closes the pages that replace the conversation. Each is imported on first use."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QStackedWidget

from ullage.settings.home import Home
from ullage.ui.app_state import AppState
from ullage.ui.settings.config_sync import reload_config

if TYPE_CHECKING:
    from ullage.ui.page import Page
    from ullage.ui.setup.page import SetupPage

SetupMaker = Callable[[Home], "SetupPage"]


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
            self._state.tasks.spawn(self._page.keep_updated())

    def _make(self, name: str) -> "Page | None":
        state = self._state
        match name:
            case "spend" if state.agent:
                from ullage.ui.usage.spend_page import SpendPage

                return SpendPage(state, state.agent)
            case "schedules" if state.agent:
                from ullage.ui.schedules.page import SchedulesPage

                return SchedulesPage(state, state.agent)
            case "turns" if state.conversation:
                from ullage.ui.usage.turns_page import TurnsPage

                return TurnsPage(state, state.conversation)
            case "context" if state.conversation:
                from ullage.ui.inspector.page import InspectorPage

                return InspectorPage(self._pages.window(), state, state.conversation)
        return None


def usual_setup_page(home: Home) -> "SetupPage":
    from ullage.ui.setup.page import SetupPage

    return SetupPage(home, os.environ)


class SetupSwitch(QObject):
    def __init__(self, state: AppState, pages: QStackedWidget, make_setup: SetupMaker) -> None:
        super().__init__(pages)
        self._state, self._pages, self._make_setup = state, pages, make_setup
        self._setup: SetupPage | None = None
        state.setup_wanted.connect(self._open_setup)
        state.switched.connect(self._close_setup)
        state.watch(self._require_model, state.configured, state.model_changed)

    def _lacks_model(self) -> bool:
        # With a mistake in config.toml the models may all be there, so that is shown instead.
        agent = self._state.agent
        return agent is not None and agent.catalog.default_id is None and not agent.config_error

    def _require_model(self) -> None:
        if self._setup:
            self._setup.set_cancellable(not self._lacks_model())
        elif self._lacks_model():
            self._open_setup()

    def _open_setup(self) -> None:
        if self._state.agent and self._setup is None:
            page = self._setup = self._make_setup(self._state.agent.home)
            page.set_cancellable(not self._lacks_model())
            page.finished.connect(
                lambda model_id: self._state.tasks.spawn(self._use_model(model_id))
            )
            page.conversations_wanted.connect(self._state.import_wanted)
            page.cancelled.connect(self._close_setup)
            self._pages.setCurrentIndex(self._pages.addWidget(page))

    def _close_setup(self) -> None:
        if self._setup and not self._lacks_model():
            self._pages.removeWidget(self._setup)
            self._setup.deleteLater()
            self._setup = None
            self._pages.setFocus()

    async def _use_model(self, model_id: str) -> None:
        await reload_config(self._state)
        self._close_setup()
        if model_id and (conversation := self._state.conversation):
            await conversation.switch_model(model_id)
