"""Puts the set-up page in place of the conversation while a model is being added."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QStackedWidget

from ullage.ui.app_state import AppState
from ullage.ui.settings.saving import reload_config

if TYPE_CHECKING:
    from ullage.settings.home import Home
    from ullage.ui.setup.page import SetupPage

SetupMaker = Callable[["Home"], "SetupPage"]


def usual_setup_page(home: "Home") -> "SetupPage":
    from ullage.ui.setup.page import SetupPage

    return SetupPage(home, os.environ)


class SetupSwitch(QObject):
    def __init__(self, state: AppState, pages: QStackedWidget, make_setup: SetupMaker) -> None:
        super().__init__(pages)
        self._state, self._pages, self._make_setup = state, pages, make_setup
        self._setup: SetupPage | None = None
        state.setup_wanted.connect(self._open_setup)
        state.switched.connect(self._close_setup)
        state.watch(self._insist_on_a_model, state.configured, state.model_changed)

    def _lacks_model(self) -> bool:
        # With a mistake in config.toml the models may all be there, so that is shown instead.
        agent = self._state.agent
        return agent is not None and agent.catalog.default_id is None and not agent.config_error

    def _insist_on_a_model(self) -> None:
        if self._setup:
            self._setup.set_cancellable(not self._lacks_model())
        elif self._lacks_model():
            self._open_setup()

    def _open_setup(self) -> None:
        if self._state.agent and self._setup is None:
            page = self._setup = self._make_setup(self._state.agent.home)
            page.set_cancellable(not self._lacks_model())
            page.finished.connect(lambda model_id: self._state.tasks.spawn(self._adopt(model_id)))
            page.cancelled.connect(self._close_setup)
            self._pages.setCurrentIndex(self._pages.addWidget(page))

    def _close_setup(self) -> None:
        if self._setup and not self._lacks_model():
            self._pages.removeWidget(self._setup)
            self._setup.deleteLater()
            self._setup = None
            self._pages.setFocus()

    async def _adopt(self, model_id: str) -> None:
        await reload_config(self._state)
        self._close_setup()
        if model_id and (conversation := self._state.conversation):
            await conversation.switch_model(model_id)
