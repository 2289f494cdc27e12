"""Saves, reloads and watches config.toml, and applies its theme and font size to the window."""

import asyncio
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, cast

from PySide6.QtCore import QFileSystemWatcher, QObject, QTimer, Signal
from PySide6.QtWidgets import QApplication

from ullage.domain.errors import SetupError
from ullage.settings.home import Home
from ullage.ui.app_state import AppState
from ullage.ui.theme.style import apply_theme
from ullage.ui.theme.tokens import BODY_PX, FONT_SIZES_PX, look
from ullage.ui.view_state import save_look

if TYPE_CHECKING:
    from ullage.settings.config_file import KeyPath

# An editor may empty the file, or move it aside, a moment before it writes the new one.
_DEBOUNCE_MS = 120


async def save(state: AppState, changes: "Mapping[KeyPath, object]") -> None:
    """Write `changes` to config.toml and reload it. None removes a key, or a whole table."""
    await state.loaded.wait()
    if state.agent:
        from ullage.settings.config_file import edit_config

        await asyncio.to_thread(edit_config, state.agent.home.config_file, changes)
        await reload_config(state)


async def reload_config(state: AppState) -> None:
    if state.agent:
        await state.agent.reload_config()
        state.tasks.spawn(list_models(state))
        if state.conversation:
            with suppress(SetupError):  # Its model is gone, which the next send will say.
                await state.conversation.model()
        state.configured.emit()
        state.spent.emit()


async def list_models(state: AppState) -> None:
    if state.agent:
        state.model_notices = [notice.message for notice in await state.agent.catalog.refresh()]
        state.configured.emit()


class Appearance(QObject):
    def __init__(self, parent: QObject, state: AppState) -> None:
        super().__init__(parent)
        self._state = state
        self._in_file: tuple[str, int] | None = None
        self._unsaved = 0
        self._saving = asyncio.Lock()
        state.watch(self._follow, state.configured)

    def zoom(self, steps: int) -> None:
        """Change the font size by `steps` pixels, or go back to the usual size if that is 0."""
        size_px = look.font_px + steps if steps else BODY_PX
        if size_px in FONT_SIZES_PX and size_px != look.font_px:
            _apply_look(look.theme, size_px)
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
                _apply_look(*in_file)


def _apply_look(theme: str, size_px: int) -> None:
    if (theme, size_px) != (look.theme, look.font_px):
        apply_theme(cast(QApplication, QApplication.instance()), theme, size_px)
    save_look()


def follow_config(owner: QObject, state: AppState) -> None:
    async def reload() -> None:
        await state.loaded.wait()
        await reload_config(state)

    FileWatcher(owner, Home.find().config_file).changed.connect(lambda: state.tasks.spawn(reload()))


class FileWatcher(QObject):
    changed = Signal()

    def __init__(self, parent: QObject, path: Path) -> None:
        super().__init__(parent)
        self._path = path
        self._watcher = QFileSystemWatcher(self)
        self._debounce = QTimer(self, singleShot=True, interval=_DEBOUNCE_MS)
        self._debounce.timeout.connect(self._check_for_change)
        for signal in (self._watcher.fileChanged, self._watcher.directoryChanged):
            signal.connect(lambda: self._debounce.start())
        self._stamp = self._watch()

    def _check_for_change(self) -> None:
        last, self._stamp = self._stamp, self._watch()
        if self._stamp != last:
            self.changed.emit()

    def _watch(self) -> tuple[int, ...]:
        """Start afresh, since a watch stays with a file that is renamed. Return the file's state.

        The folders tell of a file that is made or replaced, at either end of a link.
        """
        if watched := self._watcher.files() + self._watcher.directories():
            self._watcher.removePaths(watched)
        target = Path(os.path.realpath(self._path))
        places = {str(target)}
        for end in (self._path, target):
            places.add(str(next(filter(os.path.isdir, end.parents), end)))
        self._watcher.addPaths(list(filter(os.path.exists, places)))
        try:
            status = target.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size
