"""Reports a fault that ended the window, since a desktop launch has no terminal to show it."""

import logging
import traceback

from PySide6.QtWidgets import QApplication, QMessageBox

from ullage.settings import logs


def show_crash_dialog(error: Exception) -> None:
    logs.start("window")  # The fault may have come before the window had started it.
    logging.getLogger(__name__).critical("Ullage met a fault of its own.", exc_info=error)
    if QApplication.instance() is None or QApplication.platformName() == "offscreen":
        return
    words = "Ullage met a fault of its own, and has to close. Your conversations are saved."
    box = QMessageBox(QMessageBox.Icon.Critical, "Ullage", words)
    details = "".join(traceback.format_exception(error))
    box.setDetailedText(f"{logs.version_line()}\n\n{logs.without_keys(details)}")
    box.exec()
