"""One window for each Ullage home. A later launch hands over its options, and ends."""

import json
import os
import time
from dataclasses import asdict
from pathlib import Path

from PySide6.QtCore import QLockFile, QObject, Signal
from PySide6.QtNetwork import QLocalServer, QLocalSocket

from ullage.domain.errors import UllageError
from ullage.domain.modes import Mode
from ullage.domain.options import ConversationSpec, LaunchOptions
from ullage.settings.files import read_text_file, write_private_file

# The other process may be starting or quitting. Past this it is stuck, and a second window is
# better than none.
_HAND_OVER_TIMEOUT_S = 5
_RETRY_S = 0.05


class SingleInstance(QObject):
    launched = Signal(object)
    """Carries a later launch's `LaunchOptions`."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._address_file = folder / "window"
        self._lock = QLockFile(str(folder / "window.lock"))
        self._lock.setStaleLockTime(0)  # It is stale once its process is gone, and never by age.
        self._server = QLocalServer(self)
        self._server.setSocketOptions(QLocalServer.SocketOption.UserAccessOption)
        self._server.newConnection.connect(self._accept)

    def claim(self) -> bool:
        """Become the instance that later launches find. Return False if another already is."""
        try:
            self._address_file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            if self._lock.tryLock(0):
                # A name that can't be foreseen can't be taken first by another user.
                self._server.listen(f"ullage-{os.urandom(8).hex()}")
                write_private_file(self._address_file, self._server.fullServerName())
        except (OSError, UllageError):  # The window will say what is wrong with this home.
            self.release()
            return True
        return self._lock.isLocked() or self._lock.error() != QLockFile.LockError.LockFailedError

    def hand_over(self, options: LaunchOptions) -> bool:
        """Whether the open window took this launch. It blocks, so call it before the loop runs."""
        line = json.dumps(asdict(options)).encode() + b"\n"
        deadline_s = time.monotonic() + _HAND_OVER_TIMEOUT_S
        while time.monotonic() < deadline_s and not self.claim():
            socket = QLocalSocket()
            socket.connectToServer(read_text_file(self._address_file))
            if socket.waitForConnected():
                socket.write(line)
                if socket.waitForReadyRead(_HAND_OVER_TIMEOUT_S * 1000):
                    return True
            time.sleep(_RETRY_S)
        return False

    @property
    def is_reachable(self) -> bool:
        return self._server.isListening()

    def release(self) -> None:
        self._server.close()
        self._lock.unlock()

    def _accept(self) -> None:
        socket = self._server.nextPendingConnection()
        socket.disconnected.connect(socket.deleteLater)
        socket.readyRead.connect(lambda: self._read(socket))

    def _read(self, socket: QLocalSocket) -> None:
        if socket.canReadLine() and self.is_reachable:
            launch = json.loads(bytes(socket.readLine().data()))
            socket.write(b"\n")
            socket.flush()
            spec = launch.pop("conversation")
            spec["mode"] = spec["mode"] and Mode(spec["mode"])
            self.launched.emit(LaunchOptions(ConversationSpec(**spec), **launch))
