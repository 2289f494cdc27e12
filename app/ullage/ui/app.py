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
    """Run the app and return its exit code. `in_background` starts in the tray, if there is one."""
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
        from ullage.ui.lifecycle import run_window
    except ImportError as error:  # Qt's local sockets need libraries that its windows don't.
        sys.stderr.write(display.explain(str(error)))
        return _CANNOT_START

    if stays_hidden or window.isVisible():
        _apply_full_theme(app)
        run_window(window, options)
    return 0


def _start_qt() -> "QApplication | None":
    try:
        from PySide6.QtCore import QtMsgType, qInstallMessageHandler
        from PySide6.QtWidgets import QApplication
    except ImportError as error:
        sys.stderr.write(display.explain(str(error)))
        return None

    def exit_with_explanation(kind: QtMsgType, _: object, message: str) -> None:
        if kind is QtMsgType.QtFatalMsg:
            sys.stderr.write(display.explain(message))
            sys.stderr.flush()
            os._exit(_CANNOT_START)

    qInstallMessageHandler(exit_with_explanation)
    # The themes are drawn over Fusion. Naming it here is 10 ms quicker than `setStyle`.
    with display.fcitx_environment():
        app = QApplication(["ullage", "-style", "fusion"])
    qInstallMessageHandler(None)
    app.setDesktopFileName("ullage")  # Wayland finds the icon by this name.
    app.setQuitOnLastWindowClosed(False)  # The loop must outlive the window, to stop the work.
    return app


def _is_open_already(options: LaunchOptions, *, in_background: bool) -> bool:
    """Hand this launch to an open window, if any. `run_window` handles simultaneous launches."""
    data_dir = Home.find().data_dir
    if not os.path.exists(data_dir / "window.lock"):  # noqa: PTH110  # Path.exists may raise.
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
    from ullage.ui.view_state import restore_look
    from ullage.ui.window import MainWindow

    restore_look()
    follow_system(app, sheets="widgets")
    app.setWindowIcon(app_icon([64]))
    return MainWindow()


def _has_tray() -> bool:
    from PySide6.QtWidgets import QSystemTrayIcon

    return QSystemTrayIcon.isSystemTrayAvailable()


def _paint(app: "QApplication", window: "MainWindow") -> None:
    from PySide6.QtCore import QEventLoop

    window.show()
    deadline_s = time.monotonic() + _PAINT_WAIT_S
    # Key presses stay queued until the features that handle them are there.
    while not window.is_painted and time.monotonic() < deadline_s:
        app.processEvents(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
        time.sleep(0.001)


def _apply_full_theme(app: "QApplication") -> None:
    from ullage.ui.theme.icons import app_icon
    from ullage.ui.theme.style import apply_styles

    apply_styles(app)
    app.setWindowIcon(app_icon([16, 24, 32, 48, 64, 128, 256]))
