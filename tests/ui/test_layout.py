"""The window comes back as it was left."""

import pytest
from PySide6.QtCore import QPoint, QRect
from PySide6.QtTest import QTest

from tests.ui.driver import LEFT
from ullage.ui.theme.tokens import BODY_PX, look
from ullage.ui.view_state import restore_look, view_state
from ullage.ui.window import MainWindow


@pytest.fixture
def reopen():
    windows = []

    def reopen():
        windows.append(window := MainWindow())
        window.show()
        return window

    yield reopen
    for window in windows:
        window.close()
        window.deleteLater()


async def test_the_sidebar_keeps_its_width_even_while_hidden(app, launch):
    handle = app.window.frame.handle(1)
    QTest.mousePress(handle, LEFT)
    QTest.mouseMove(handle, handle.rect().center() + QPoint(70, 0))
    QTest.mouseRelease(handle, LEFT)
    width = app.window.sidebar.width()
    assert width > 300
    app.press("Ctrl+B")
    await app.close()

    app = await launch()
    assert app.find("Open folder…") is None
    await app.click("Show or hide the sidebar")

    await app.until(lambda: app.find("Open folder…") and app.window.sidebar.width() == width)


async def test_a_narrow_window_shows_the_sidebar_only_to_pick_something(app, provider):
    provider.script("Done.")
    await app.ask("First")
    app.window.resize(700, 600)
    await app.until(lambda: app.find("Conversations") is None)
    assert app.window.width() == 700

    app.press("Ctrl+B")
    await app.click("New conversation")
    await app.until(lambda: app.state.is_new and app.find("Conversations") is None)

    app.window.resize(1100, 600)
    await app.ready("Conversations")


def test_size_and_maximised_are_kept_and_the_window_is_never_off_the_screen(reopen):
    window = reopen()
    window.setGeometry(QRect(9000, 7000, 870, 530))
    window.close()

    window = reopen()
    assert window.height() == 530
    assert window.screen().availableGeometry().contains(window.geometry().center())
    window.showMaximized()
    window.close()

    assert reopen().isMaximized()


def test_damaged_state_gives_the_usual_window(reopen):
    state = view_state()
    for key in ("layout/window", "layout/sidebar", "look/font_px"):
        state.setValue(key, "rubbish")

    restore_look()
    window = reopen()
    window.resize(1100, 600)
    QTest.qWaitForWindowExposed(window)

    assert (look.font_px, window.sidebar.width()) == (BODY_PX, 256)


async def test_with_no_folder_the_conversation_that_was_in_front_opens(app, launch, provider):
    provider.script("The older.", "The newer.")
    await app.ask("First")
    await app.click("New conversation")
    await app.until(lambda: app.state.is_new)
    await app.ask("Second")
    await app.choose("Conversations", "First")
    await app.sees("The older.")
    await app.close()

    app = await launch(None)

    await app.sees("The older.")
