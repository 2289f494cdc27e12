"""Run as a program, for the command line: prints whether this desktop has a tray."""

import os
import sys

from PySide6.QtCore import QMessageLogContext, QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication, QSystemTrayIcon


def _exit_without_a_plugin(kind: QtMsgType, context: QMessageLogContext, message: str) -> None:
    """On Windows, Qt would go on to open a message box, and wait there for a click."""
    if kind is not QtMsgType.QtDebugMsg and context.category == "qt.qpa.plugin":
        os.write(2, message.encode(errors="replace"))
        os._exit(1)


if __name__ == "__main__":
    if sys.platform == "win32":
        qInstallMessageHandler(_exit_without_a_plugin)
    app = QApplication([])
    print(QSystemTrayIcon.isSystemTrayAvailable())  # noqa: T201
