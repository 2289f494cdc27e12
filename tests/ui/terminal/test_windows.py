"""The terminal pane on Windows, with PowerShell in a real pseudoconsole behind it."""

import sys

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtTest import QTest

from tests.systems import IS_WINE, RESIZES_A_CONSOLE, SENDS_CTRL_C
from tests.ui.driver import LEFT
from tests.ui.terminal.test_terminal_pane import prints, shown_terminal

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")

PROMPT = "ready>"


@pytest.fixture
async def view(app):
    """The open pane. Its prompt is short, because the project's path would fill a line."""
    app.press("Ctrl+`")
    view = await app.until(lambda: shown_terminal(app))
    await app.until(lambda: view.shown_text.endswith(">") and view.hasFocus())
    # PowerShell's line editor writes escape sequences, which Wine 8's console takes for text.
    plain_editing = "Remove-Module PSReadLine; " if IS_WINE else ""
    app.send(f"{plain_editing}function prompt {{ '{PROMPT} ' }}; Clear-Host")
    await app.until(lambda: view.shown_text == PROMPT)
    return view


async def test_powershell_runs_in_the_project_at_the_panes_size(app, view, project):
    app.send("(Split-Path -Leaf $PWD) + ' é ' + [Console]::WindowWidth")
    await prints(app, view, f"{project.name} é {view.emulator.screen.columns}")


@RESIZES_A_CONSOLE
async def test_the_console_follows_the_panes_size(app, view):
    screen, before = view.emulator.screen, view.emulator.screen.columns
    app.window.resize(app.window.width() - 150, app.window.height())
    await app.until(lambda: screen.columns < before)
    app.send(f"while ([Console]::WindowWidth -eq {before}) {{}}; [Console]::WindowWidth")
    await prints(app, view, str(screen.columns))


async def test_a_line_is_edited_pasted_into_and_recalled(app, view):
    app.type("$n += 29")
    app.press("Backspace")
    QGuiApplication.clipboard().setText("1; $n")
    app.press("Shift+Ins")
    app.press("Return")
    await prints(app, view, "21")
    await app.until(lambda: view.shown_text.endswith(PROMPT))
    app.press("Up")
    app.press("Return")
    await prints(app, view, "42")


@pytest.fixture
async def running_program(app, view):
    app.send(f"& '{sys.executable}' -c 'import time; print(6 * 7); time.sleep(600)'")
    await prints(app, view, "42")
    await app.until(lambda: app.state.busy_terminals)


@pytest.mark.usefixtures("running_program")
async def test_quitting_asks_while_a_program_runs(app):
    app.window.quit_wanted.emit()
    await app.sees("A command runs in the terminal of project.")
    await app.click("Cancel")
    assert app.state.busy_terminals


@SENDS_CTRL_C
@pytest.mark.usefixtures("running_program")
async def test_ctrl_c_ends_a_program_and_leaves_the_shell(app, view):
    app.press("Ctrl+C")

    await app.until(lambda: view.shown_text.endswith(PROMPT) and not app.state.busy_terminals)


async def test_a_shell_that_has_exited_is_started_again(app, view):
    app.send("exit 5")
    await app.sees("The shell exited with code 5.")
    app.press("Return")
    await app.until(lambda: view.shown_text.replace("\n", "").endswith("project>"))


async def test_a_path_with_backslashes_opens_in_the_viewer(app, view, project):
    (project / "src").mkdir()
    (project / "src" / "calc.py").write_text("a\nb\nc\n")
    app.send(r"Clear-Host; '.\src\calc.py:' + (1 + 1)")
    await app.until(lambda: view.shown_text == f".\\src\\calc.py:2\n{PROMPT}")
    QTest.mouseClick(view.viewport(), LEFT, Qt.KeyboardModifier.ControlModifier, QPoint(40, 6))

    source = await app.ready("File contents")
    await app.until(lambda: source.line == 2)
