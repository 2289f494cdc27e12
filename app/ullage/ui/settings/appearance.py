"""Keeps the window in the theme and the font size that config.toml names."""

import asyncio
from typing import cast

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QApplication

from ullage.ui.app_state import AppState
from ullage.ui.layout import remember_look
from ullage.ui.settings.saving import save
from ullage.ui.theme.style import apply_theme
from ullage.ui.theme.tokens import BODY_PX, FONT_SIZES_PX, look


class Appearance(QObject):
    def __init__(self, parent: QObject, state: AppState) -> None:
        super().__init__(parent)
        self._state = state
        self._in_file: tuple[str, int] | None = None
        self._unsaved = 0
        self._saving = asyncio.Lock()
        state.watch(self._follow, state.configured)

    def zoom(self, steps: int) -> None:
        """By no steps, go back to the usual size."""
        size_px = look.font_px + steps if steps else BODY_PX
        if size_px in FONT_SIZES_PX and size_px != look.font_px:
            _wear(look.theme, size_px)
            self._unsaved += 1
            self._state.tasks.spawn(self._save_size())

    async def _save_size(self) -> None:
        try:
            async with self._saving:
                await save(self._state, {("appearance", "font_size"): look.font_px})
        finally:
            self._unsaved -= 1
        self._follow()

    def _follow(self) -> None:
        agent = self._state.agent
        if agent and not agent.config_error and not self._unsaved:
            chosen = agent.config.appearance
            if self._in_file != (in_file := (chosen.theme, chosen.font_size)):
                self._in_file = in_file
                _wear(*in_file)


def _wear(theme: str, size_px: int) -> None:
    if (theme, size_px) != (look.theme, look.font_px):
        apply_theme(cast(QApplication, QApplication.instance()), theme, size_px)
    remember_look()
