"""Notices edits to a file, however they are made, without polling."""

import os
from pathlib import Path

from PySide6.QtCore import QFileSystemWatcher, QObject, QTimer, Signal

from ullage.settings.home import Home
from ullage.ui.app_state import AppState
from ullage.ui.settings.saving import reload_config

# An editor may empty the file, or move it aside, a moment before it writes the new one.
_SETTLE_MS = 120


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
        self._settle = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._settle.timeout.connect(self._look)
        self._watcher.fileChanged.connect(self._wait)
        self._watcher.directoryChanged.connect(self._wait)
        self._stamp = self._watch()

    def _wait(self) -> None:
        self._settle.start()

    def _look(self) -> None:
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
