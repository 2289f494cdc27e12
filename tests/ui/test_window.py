"""Opening, closing, and moving between conversations and projects."""

import asyncio
import os
import subprocess
import sys

import psutil
from PySide6.QtWidgets import QFileDialog

from tests.fakes.provider import call, reply
from tests.harness import ULLAGE, text_of
from tests.systems import for_shell
from ullage.domain.modes import Mode
from ullage.ui.setup.page import SetupPage
from ullage.ui.widgets import Label


async def test_a_conversation_is_there_after_a_restart_and_goes_on(app, launch, provider):
    provider.script(reply("Noted: blue.", usage=(900, 100)), "Blue.")
    await app.ask("Remember blue")
    await app.close()

    app = await launch(continue_last=True)

    await app.sees("Noted: blue.")
    assert "tokens 1000/32000 (3%)" in app.text
    await app.ask("Which colour?")
    assert "Remember blue" in text_of(provider.requests[-1])


async def test_two_conversations_run_at_once(app, provider):
    provider.script(reply("Slow start, slow end.", chunk_chars=11).stalled(after=1), "Quick.")
    app.send("Slow one")
    await app.sees("Slow start,")
    await app.click("New conversation")
    await app.until(lambda: app.state.is_new)
    await app.ask("Quick one")
    assert "Slow start," not in app.text

    await app.choose("Conversations", "Slow one running")
    await app.sees("Slow start,")
    provider.release()

    await app.sees("Slow start, slow end.")
    assert "Quick." not in app.text


async def test_closing_the_window_ends_the_work(launch, provider, home, project):
    provider.configure(home)
    command = for_shell("echo $$ > pid; exec sleep 60", "Set-Content pid $PID; sleep 60")
    provider.script(call("terminal", command=command))
    app = await launch(mode=Mode.FULL)
    app.send("Go")
    pid = await app.until(lambda: (project / "pid").exists() and (project / "pid").read_text())

    await app.close()

    assert not psutil.pid_exists(int(pid))
    app = await launch(continue_last=True)
    await app.sees("Stopped")


async def test_with_no_folder_it_asks_for_one_and_keeps_the_prompt(launch, provider, home, project):
    provider.configure(home)
    app = await launch(None)
    app.send("Hello")
    await app.sees("no folder is open")

    await app.click("Open folder…")
    dialog = app.window.findChild(QFileDialog)
    dialog.selectFile(str(project))
    dialog.accept()

    await app.sees("run commands in “project”")
    assert app.draft == "Hello"


async def test_a_bad_remote_address_is_explained_in_the_sheet(app):
    await app.click("Open on another machine…")

    app.send("ssh://no-path")

    assert "names no folder on another machine" in app.text
    assert app.find("Address").text() == "ssh://no-path"


async def test_with_no_model_the_set_up_page_shows_until_one_is_added(launch, provider, home):
    app = await launch(wait=False)
    app.type("Hello")
    page = await app.until(lambda: app.window.findChild(SetupPage))
    assert app.find("Message") is None

    provider.configure(home)
    page.finished.emit("fake")

    await app.sees("Model: fake")
    assert app.draft == "Hello"


async def test_adding_a_model_can_be_abandoned(app):
    await app.click("Model")
    await app.click("Add a model…")
    assert app.find("Message") is None

    app.window.findChild(SetupPage).cancelled.emit()

    app.type("back")
    assert app.draft == "back"


async def test_a_mistake_in_the_config_is_named_until_it_is_mended(launch, provider, home):
    home.config_file.write_text('[model.fake]\ncontext_window = "big"\n')
    app = await launch()
    await app.sees("context_window")

    home.config_file.unlink()
    provider.configure(home)
    await app.come_back()

    await app.sees("Model: fake")
    assert "context_window" not in app.text


async def test_a_turn_from_the_command_line_shows_on_coming_back(app, provider, ullage):
    provider.script("In the window.", "In the terminal.")
    await app.ask("Here")
    await asyncio.to_thread(ullage, "--print", "--continue", "There")

    await app.come_back()

    await app.sees("In the terminal.")


def test_the_first_paint_needs_nothing_slow():
    code = "import sys, ullage.main, ullage.ui.app, ullage.ui.window; print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)

    assert not {"asyncio", "pydantic", "httpx", "markdown_it", "pygments", "sqlite3"} & set(
        run.stdout.split()
    )


def test_no_display_gives_a_message_and_no_abort():
    environ = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}

    run = subprocess.run(ULLAGE, env=environ | {"QT_QPA_PLATFORM": "xcb"}, capture_output=True)

    assert run.returncode == 2
    assert b"ullage --print" in run.stderr


async def test_a_folder_that_has_gone_is_named_at_once(launch, provider, home, tmp_path):
    provider.configure(home)

    app = await launch(tmp_path / "gone")

    await app.until(lambda: app.find("Dismiss"))
    assert str(tmp_path / "gone") in app.find("Dismiss").parent().findChild(Label).text()


async def test_missing_programs_are_explained(launch, provider, home, tmp_path, monkeypatch):
    provider.configure(home)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("SHELL", "/bin/false")  # So that no profile puts them back.
    app = await launch()

    await app.ready("Fetch ripgrep")
    await app.click("Permissions: Auto, no sandbox")

    assert "Auto asks before each command" in app.text


async def test_a_later_launch_has_its_own_folder_and_options(launch, provider, home, tmp_path):
    provider.configure(home)
    provider.configure(home, "other")
    app = await launch(mode=Mode.FULL)

    command = [*ULLAGE, "--model", "other", "--context-window", "9000", tmp_path]

    await asyncio.to_thread(subprocess.run, command, check=True, timeout=30)

    await app.sees("--context-window was not applied")
    conversation = app.state.conversation
    assert (conversation.workspace, conversation.model_id) == (str(tmp_path), "other")
    assert conversation.mode is Mode.AUTO
