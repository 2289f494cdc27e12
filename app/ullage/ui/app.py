"""Opens the window. Imports only Qt until it has been painted."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from ullage.domain.options import LaunchOptions
from ullage.settings.home import Home
from ullage.ui import display

if TYPE_CHECKING:
    from PySide6.QtWidgets import QApplication

    from ullage.ui.window import MainWindow

_CANNOT_START = 2
# A window that opens minimised, or on another desktop, is never painted.
_PAINT_WAIT_S = 0.5


def run(
    options: LaunchOptions,
    without_collecting: Callable[[], AbstractContextManager[None]],
    *,
    in_background: bool = False,
) -> int:
    """`in_background` starts in the tray, if there is one."""
    with without_collecting():
        if (app := _start_qt()) is None:
            return _CANNOT_START
        if _is_open_already(options, in_background=in_background):
            return 0
        window = _make_window(app)
        stays_hidden = in_background and _has_tray()
        if not stays_hidden:
            _paint(app, window)

    try:
        from ullage.ui.lifecycle import live
    except ImportError as error:  # Qt's local sockets need libraries that its windows don't.
        sys.stderr.write(display.explain(str(error)))
        return _CANNOT_START

    if stays_hidden or window.isVisible():
        _finish_dressing(app)
        live(window, options)
    return 0


def _start_qt() -> "QApplication | None":
    try:
        from PySide6.QtCore import QtMsgType, qInstallMessageHandler
        from PySide6.QtWidgets import QApplication
    except ImportError as error:
        sys.stderr.write(display.explain(str(error)))
        return None

    def instead_of_aborting(kind: QtMsgType, _: object, message: str) -> None:
        if kind is QtMsgType.QtFatalMsg:
            sys.stderr.write(display.explain(message))
            sys.stderr.flush()
            os._exit(_CANNOT_START)

    qInstallMessageHandler(instead_of_aborting)
    # The themes are drawn over Fusion. Naming it here is 10 ms quicker than `setStyle`.
    with display.reaching_fcitx():
        app = QApplication(["ullage", "-style", "fusion"])
    qInstallMessageHandler(None)
    app.setDesktopFileName("ullage")  # By which Wayland finds the icon.
    app.setQuitOnLastWindowClosed(False)  # The loop must outlive the window, to stop the work.
    return app


def _is_open_already(options: LaunchOptions, *, in_background: bool) -> bool:
    """If so, that window takes this launch. `live` settles two that start at the same moment."""
    data_dir = Home.find().data_dir
    if not os.path.exists(data_dir / "window.lock"):  # noqa: PTH110  # Path's may raise.
        return False
    from ullage.ui.single_instance import SingleInstance

    instance = SingleInstance(data_dir)
    try:
        return not instance.claim() and (in_background or instance.hand_over(options))
    finally:
        instance.release()


def _make_window(app: "QApplication") -> "MainWindow":
    from ullage.ui.theme.icons import app_icon
    from ullage.ui.theme.style import follow_system
    from ullage.ui.view_state import recall_look
    from ullage.ui.window import MainWindow

    recall_look()
    follow_system(app, sheets="widgets")
    app.setWindowIcon(app_icon([64]))
    return MainWindow()


def _has_tray() -> bool:
    from PySide6.QtWidgets import QSystemTrayIcon

    return QSystemTrayIcon.isSystemTrayAvailable()


def _paint(app: "QApplication", window: "MainWindow") -> None:
    from PySide6.QtCore import QEventLoop

    window.show()
    give_up_s = time.monotonic() + _PAINT_WAIT_S
    while not window.is_painted and time.monotonic() < give_up_s:
        app.processEvents(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)  # Keys wait.
        time.sleep(0.001)


def _finish_dressing(app: "QApplication") -> None:
    from ullage.ui.theme.icons import app_icon
    from ullage.ui.theme.style import dress

    dress(app)
    app.setWindowIcon(app_icon([16, 24, 32, 48, 64, 128, 256]))
