"""Runs the window's async tests as the app runs: on Qt's loop, in the real theme."""

import sys

import pytest
from PySide6.QtGui import QFont
from PySide6.QtWidgets import QApplication

from tests.ui.driver import Driver
from ullage.ui.loop import QtLoop
from ullage.ui.theme.style import follow_system


def pytest_asyncio_loop_factories(config, item):
    return {"qt": _qt_loop}


def _qt_loop():
    app = QApplication.instance() or QApplication([])
    app.setQuitOnLastWindowClosed(False)
    return QtLoop()


@pytest.fixture(scope="session", autouse=True)
def _theme(qapp):
    if sys.platform == "win32":  # Off the screen, Qt takes whichever font it finds first.
        qapp.setFont(QFont(["Segoe UI", "DejaVu Sans"]))
    follow_system(qapp)


@pytest.fixture
async def launch(project):
    """Opens the window as the command does, on the project unless another folder is given."""
    drivers = []

    async def launch(folder=project, *, wait=True, **options):
        drivers.append(driver := Driver(folder, **options))
        if wait:
            await driver.loaded()
        return driver

    yield launch
    for driver in drivers:
        await driver.close()


@pytest.fixture
async def app(launch, provider, home):
    """The window, with the scripted provider as its model."""
    provider.configure(home, context_window=32_000)
    return await launch()
