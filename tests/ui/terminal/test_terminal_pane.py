"""The terminal pane, with a real shell behind it."""

import json
import shutil
import sys

import psutil
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QContextMenuEvent, QDesktopServices, QGuiApplication, QMouseEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMenu

from tests.fakes.provider import call
from tests.ui.driver import LEFT
from tests.ui.test_later_windows import move_out
from ullage.domain.modes import Mode
from ullage.ui.conversations import start_conversation
from ullage.ui.overlay import is_covered
from ullage.ui.terminal.view import TerminalView

PROMPT = "ready>"


@pytest.fixture(autouse=True)
def shell(tmp_path, monkeypatch):
    """The user's shell is bash, with a prompt of its own and no other settings."""
    program = tmp_path / "mysh"
    program.write_text(f"#!/bin/sh\nPS1='{PROMPT} ' exec bash --norc --noprofile \"$@\"\n")
    program.chmod(0o755)
    monkeypatch.setenv("SHELL", str(program))
    monkeypatch.setenv("LC_ALL", "C.UTF-8")


def shown_terminal(app):
    return next((each for each in app.shown if isinstance(each, TerminalView)), None)


async def open_terminal(app):
    app.press("Ctrl+`")
    view = await app.until(lambda: shown_terminal(app))
    await app.until(lambda: view.shown_text.endswith(PROMPT) and view.hasFocus())
    return view


async def prints(app, view, line):
    await app.until(lambda: line in view.shown_text.splitlines())


async def run(app, view, command, line):
    app.send(command)
    await app.until(lambda: view.shown_text.endswith(f"\n{line}\n{PROMPT}"))


async def test_the_users_shell_runs_in_the_project_at_the_panes_size(app, project):
    view = await open_terminal(app)
    await app.sees("mysh")
    await run(app, view, f'[ "$PWD" = "{project}" ] && echo $TERM 文é', "xterm-256color 文é")

    screen, before = view.emulator.screen, view.emulator.screen.columns
    app.window.resize(app.window.width() - 150, app.window.height())
    await app.until(lambda: screen.columns < before)
    await run(app, view, "stty size", f"{screen.rows} {screen.columns}")


async def test_ctrl_c_ends_a_flood_and_the_scrollback_can_be_read(app):
    view = await open_terminal(app)
    app.send("yes")
    await app.until(lambda: view.verticalScrollBar().maximum() > 1000)
    app.press("Ctrl+C")
    await app.until(lambda: view.shown_text.endswith(PROMPT))

    await run(app, view, "seq 100", "100")
    app.press("Shift+PgUp")
    assert "100" not in view.shown_text.splitlines()
    assert str(100 - view.emulator.screen.rows) in view.shown_text.splitlines()
    await run(app, view, "echo back", "back")


@pytest.mark.skipif(not shutil.which("vim"), reason="vim is not installed")
async def test_vim_gets_escape_and_a_paste_and_gives_the_screen_back(app, project):
    view = await open_terminal(app)
    await run(app, view, "echo before", "before")
    app.send("vim -n -u NONE -i NONE -N note.txt")
    await prints(app, view, "~")
    app.type("i")
    await prints(app, view, "-- INSERT --")
    QGuiApplication.clipboard().setText("one\r\ntwo\x1b[201~")
    app.press("Shift+Ins")
    await prints(app, view, "one")
    app.press("Esc")
    await app.until(lambda: "INSERT" not in view.shown_text)
    app.send(":wq")

    await app.until(lambda: "before" in view.shown_text and view.shown_text.endswith(PROMPT))
    assert (project / "note.txt").read_text() == "one\ntwo[201~\n"


async def test_the_windows_shortcuts_go_to_the_shell_which_can_be_started_again(app):
    view = await open_terminal(app)
    app.type("wrong")
    app.press("Ctrl+U")
    await run(app, view, "echo $((6 * 7))", "42")
    app.press("Ctrl+D")
    await app.sees("The shell exited with code 0.")

    app.press("Return")
    await app.until(lambda: view.shown_text.endswith(f"exit\n{PROMPT}"))
    app.press("Ctrl+`")
    assert shown_terminal(app) is None
    assert app.find("Message").hasFocus()


async def test_the_model_sees_only_a_selection_that_is_sent(app, provider, project):
    (project / ".env").write_text("API_TOKEN=q8Zr2Lx9Vb7Nm4Kc1Ws6\n")
    view = await open_terminal(app)
    await run(app, view, "echo private-$((1 + 1))", "private-2")
    await run(app, view, "cat .env; echo shared-$((1 + 2))", "shared-3")
    app.press("Ctrl+Shift+Up")
    app.press("Ctrl+Shift+Up")
    await app.click("Add to message")
    await app.until(lambda: app.window.composer.content.attachments)
    provider.script("Seen.")
    await app.ask("Why?")

    sent = json.dumps(provider.requests[-1].body)
    assert "shared-3" in sent
    assert "API_TOKEN=" in sent
    assert "q8Zr2Lx9" not in sent
    assert "private-" not in sent


async def test_each_project_keeps_its_shell_until_the_window_closes(app, project, tmp_path):
    first, other = await open_terminal(app), tmp_path / "other"
    other.mkdir()
    await run(app, first, "echo $$ > pid; mark=kept; echo set", "set")
    process = psutil.Process(int((project / "pid").read_text()))

    await start_conversation(app.state, str(other))
    assert shown_terminal(app) is None
    await run(app, await open_terminal(app), 'basename "$PWD"', "other")
    await start_conversation(app.state, str(project))
    assert shown_terminal(app) is first
    first.setFocus()
    await run(app, first, "echo $mark", "kept")

    await app.close()
    await app.until(lambda: not process.is_running())


async def test_a_branch_that_is_made_there_is_shown_in_the_window(app):
    await open_terminal(app)
    app.send("git init -qb trunk-$((1 + 1))")
    await app.sees("trunk-2")


async def test_a_path_in_the_output_opens_in_the_viewer(app, project):
    (project / "calc.py").write_text("a\nb\nc\n")
    view = await open_terminal(app)
    app.send("clear; echo calc.py:$((1 + 1))")
    await app.until(lambda: view.shown_text == f"calc.py:2\n{PROMPT}")
    QTest.mouseClick(view.viewport(), LEFT, Qt.KeyboardModifier.ControlModifier, QPoint(12, 6))

    source = await app.ready("File contents")
    await app.until(lambda: source.line == 2)


SERVER = """
import http.server
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
open("port", "w").write(str(server.server_port))
print(f"Local: http://0.0.0.0:\\033[1m{server.server_port}\\033[0m/app.", flush=True)
server.serve_forever()
"""


@pytest.mark.parametrize("starter", ["user", "model"])
async def test_a_dev_server_is_one_click_from_the_browser(
    launch, provider, home, project, monkeypatch, starter
):
    opened, command = [], f"{sys.executable} serve.py"
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: not opened.append(url.toString()))
    (project / "serve.py").write_text(SERVER)
    provider.configure(home, context_window=32_000)
    app = await launch(mode=Mode.FULL)
    if starter == "user":
        await open_terminal(app)
        app.send(command)
    else:
        provider.script(call("terminal", command=command, background=True), "It runs.")
        await app.ask("Serve it.")

    await app.click("Open localhost:")
    await app.until(lambda: opened)
    assert opened == [f"http://localhost:{(project / 'port').read_text()}/app"]
    await app.click("End the shell" if starter == "user" else "Stop /")
    await app.until(lambda: not app.find("Open localhost:"))


async def test_a_program_that_asks_for_the_mouse_gets_all_of_it(app):
    view = await open_terminal(app)
    app.send(r"clear; stty -icanon -echo; printf '\e[?1003h\e[?1006hlistening\n'; cat -v")
    await prints(app, view, "listening")
    corner = QPoint(1, 1)

    no_button, no_key = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
    move = QMouseEvent(QMouseEvent.Type.MouseMove, corner, corner, no_button, no_button, no_key)
    QGuiApplication.sendEvent(view.viewport(), move)
    QTest.mouseClick(view.viewport(), Qt.MouseButton.RightButton, pos=corner)
    menu_event = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, corner, corner)
    QGuiApplication.sendEvent(view.viewport(), menu_event)

    await app.until(lambda: "^[[<35;1;1M^[[<2;1;1M^[[<2;1;1m" in view.shown_text)
    assert not view.findChildren(QMenu)


async def test_quitting_asks_only_while_a_command_runs(app):
    await open_terminal(app)
    app.send("sleep 600")
    await app.until(lambda: app.state.busy_terminals)

    app.window.quit_wanted.emit()
    await app.sees("A command runs in the terminal of project.")
    await app.click("Cancel")
    app.press("Ctrl+C")
    await app.until(lambda: not app.state.busy_terminals)
    app.window.quit_wanted.emit()

    await app.until(lambda: app.state.agent is None)


async def test_closing_a_second_window_asks_before_it_ends_a_command(app, provider):
    provider.script("One.")
    await app.ask("First")
    other = await move_out(app)
    await open_terminal(other)
    other.send("sleep 600")
    await other.until(lambda: other.state.busy_terminals)

    other.window.press_close_button()
    await other.sees("Close, and stop 1 command?")
    await other.click("Stop and close")

    await app.until(lambda: app.state.windows == [app.state])
    assert app.state.agent


async def test_choosing_a_model_takes_the_keyboard_from_the_shell(app):
    await open_terminal(app)
    picker = await app.ready("Model: ")

    QTest.mouseClick(app.window.windowHandle(), LEFT, pos=picker.mapTo(app.window, QPoint(9, 9)))
    await app.until(lambda: is_covered(app.window))
    app.press("Esc")

    await app.until(app.find("Message").hasFocus)
