"""Says which files of secrets are new or have changed, without a walk through the project."""

import os
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ullage_daemon.protocol.sensitive import is_of_secret_kind, is_template
from ullage_daemon.snapshots.history import History
from ullage_daemon.snapshots.versions import is_settled, stamp

# A walk lists this many folders, shallowest first, which is where people keep such files.
_MAX_FOLDERS = 2000
_NOT_THE_USERS = {"node_modules", "__pycache__", ".venv", "venv", "site-packages"}
_GIT_SETTINGS = "config"
_FEW_FILES = 100


class SecretFiles:
    """Undo's tracking of changes reports the files. It starts with the first command, so until
    then, and where it can't be used, the shallowest folders are listed instead.

    A repository's settings count as such a file, for the credentials in its remotes' addresses.
    """

    def __init__(self, top: Path, git_dir: Path | None, history: History) -> None:
        self._top = str(top)
        self._history = history
        self._is_tracked = self._has_walked = False
        self._reported: deque[str] = deque()
        self._stamps: dict[str, object] = {}
        self._polled = {str(git_dir / _GIT_SETTINGS)} if git_dir else set()
        """The files that are checked every time, since changes to them may go unreported."""
        self._listings: dict[str, tuple[object, list[str]]] = {}
        history.subscribe(self._note)

    def changed(self, *, for_command: bool, thoroughly: bool) -> list[str]:
        """List the new and changed files. Only commands, which can print any, need a full walk."""
        if for_command or self._is_tracked:
            self._is_tracked = self._history.refresh()
        paths = set(self._polled)
        if not self._is_tracked:
            self._walk(_MAX_FOLDERS if for_command or thoroughly or not self._has_walked else 1)
        # Where the system gives no notice of changes, they are reported only around commands.
        if not self._is_tracked or len(self._stamps) <= _FEW_FILES:
            paths |= self._stamps.keys()
        while self._reported:
            paths.add(self._reported.popleft())
        return [path for path in sorted(paths) if self._has_changed(path)]

    def _note(self, folder: str, names: Iterable[str]) -> None:
        if f"{os.sep}.git{os.sep}" in folder + os.sep:
            found = [name for name in names if name == _GIT_SETTINGS]
        else:
            found = [name for name in filter(is_of_secret_kind, names) if not is_template(name)]
        self._reported.extend(os.path.join(folder, name) for name in found)  # noqa: PTH118

    def _has_changed(self, path: str) -> bool:
        current = _trusted_stamp(path)
        if current is not None and current == self._stamps.get(path):
            return False
        if not os.path.isfile(path):  # noqa: PTH113 (a Path costs more than the stat)
            self._stamps.pop(path, None)
            return False
        self._stamps[path] = current
        if os.path.islink(path):  # noqa: PTH114
            self._polled.add(path)
        return True

    def _walk(self, max_folders: int) -> None:
        self._has_walked = True
        pending = deque([self._top])
        for _ in range(max_folders):
            if not pending:
                break
            pending += self._subfolders(pending.popleft())

    def _subfolders(self, folder: str) -> list[str]:
        """Return a folder's subfolders. If it has changed, list it again and note its files."""
        current = _trusted_stamp(folder)
        if current is None or current != self._listings.get(folder, [None])[0]:
            entries = []
            with suppress(OSError):
                entries = list(os.scandir(folder))
            self._note(folder, [entry.name for entry in entries])
            inner = (e for e in entries if e.is_dir(follow_symlinks=False))
            wanted = [e.path for e in inner if e.name not in _NOT_THE_USERS]
            self._listings[folder] = current, [] if folder.endswith(f"{os.sep}.git") else wanted
        return self._listings[folder][1]


def _trusted_stamp(path: str) -> object:
    """Return a file's stamp, or None if it is gone or too new for its times to be trusted."""
    with suppress(OSError):
        status = os.stat(path)  # noqa: PTH116
        if is_settled(status, time.time_ns()):
            return stamp(status)
    return None
