"""The Help menu and the report of a fault."""

import os
import subprocess
import sys

import pytest
from PySide6.QtCore import QObject, QUrl, Slot
from PySide6.QtGui import QDesktopServices, QGuiApplication

from ullage.settings import logs
from ullage.ui import display

# The real command, since the hooks for what nothing catches belong to a whole process.
_WITH_FAULTS = """
import asyncio, sys, threading
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QPlainTextEdit
from ullage.main import main
from ullage.ui.lifecycle import AppLifecycle

def in_a_slot(): raise ValueError("slot")
def in_a_thread(): raise ValueError("thread")
def in_a_callback(): raise ValueError("callback")
async def in_a_task(): raise ValueError("task")

async def run(life):
    QTimer.singleShot(0, in_a_slot)
    threading.Thread(target=in_a_thread).start()
    asyncio.get_running_loop().call_soon(in_a_callback)
    asyncio.ensure_future(in_a_task())
    shown = ""
    while shown.count("ValueError: ") < 4:
        await asyncio.sleep(0.01)
        boxes = [w for w in QApplication.allWidgets() if w.accessibleName() == "Details"]
        shown = "".join(box.toPlainText() for box in boxes if isinstance(box, QPlainTextEdit))
    print(shown)
    raise ValueError("fatal")

AppLifecycle.run = run
sys.exit(main([]))
"""


def choose(app, text):
    next(action for action in app.window.actions() if action.text() == text).trigger()


async def test_the_doctors_report_is_shown_and_copied(app):
    choose(app, "Check this computer…")
    await app.sees("0 problems and")

    await app.click("Copy details")

    report = QGuiApplication.clipboard().text()
    assert report.startswith("Ullage ")
    assert "ok       ripgrep" in report
    assert "lists it." in report


async def test_the_log_folder_opens(app, home):
    opened = []

    class FileManager(QObject):
        @Slot(QUrl)
        def show(self, url):
            opened.append(url.toLocalFile())

    QDesktopServices.setUrlHandler("file", manager := FileManager(), "show")
    choose(app, "Open the log folder")
    QDesktopServices.unsetUrlHandler("file")

    assert opened == [home.log_dir.as_posix()], manager


async def test_a_fault_is_shown_once_with_no_key_and_the_window_goes_on(app, provider):
    async def fault():
        raise ValueError("<b>secret-0123456789")

    logs.withhold(["secret-0123456789"])
    app.state.tasks.spawn(fault())
    await app.click("Copy details")
    assert QGuiApplication.clipboard().text().endswith("ValueError: <b>~masked~")
    await app.click("Close")

    app.state.tasks.spawn(fault())
    provider.script("Still here.")
    await app.ask("Hello?")

    assert "Still here." in app.text
    assert not app.find("Details")


def test_faults_in_slots_threads_callbacks_and_tasks_are_shown_and_logged(home):
    done = subprocess.run([sys.executable, "-c", _WITH_FAULTS], capture_output=True, text=True)

    log = (home.log_dir / "window.log").read_text()
    for place in ("slot", "thread", "callback", "task"):
        assert f"ValueError: {place}" in done.stdout
        assert f"ValueError: {place}" in log
    assert log.endswith("ValueError: fatal\n")
    assert done.returncode == 1


@pytest.mark.parametrize(("named", "used"), [("fcitx", "wayland;ibus"), ("ibus", None)])
def test_fcitx_is_reached_as_ibus_and_commands_see_no_change(monkeypatch, named, used):
    for name in ("QT_IM_MODULES", "XMODIFIERS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("QT_IM_MODULE", named)
    before = dict(os.environ)

    with display.fcitx_environment():
        assert os.environ.get("QT_IM_MODULES") == used

    assert os.environ == before
