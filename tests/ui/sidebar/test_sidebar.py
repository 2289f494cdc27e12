"""The list of conversations and their menus, by clicks and keys."""

import asyncio
import json
import shutil

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QMenu

from tests.fakes.provider import call, error, reply
from tests.harness import set_config
from tests.store.logs import files_with, store
from tests.ui.driver import LEFT
from ullage.store import records
from ullage.store.database import Database
from ullage.ui.app_controller import EraseScheduler
from ullage.ui.view_state import view_state


@pytest.fixture
async def seed(home, provider, project):
    """Stores a conversation for each title, the last one newest."""
    provider.configure(home, context_window=32_000)
    database = Database(home.database)

    async def seed(*titles, workspace=project, said=("Hello",)):
        for title in titles:
            await store(database, title.lower(), *said, title=title, workspace=workspace)

    seed.database = database
    yield seed
    await database.close()


def texts(app):
    return [line.text for line in app.find("Conversations").lines]


def middle_of(app, text):
    lines = app.find("Conversations")
    return lines.visualItemRect(lines.item(texts(app).index(text))).center()


def click_button_of(app, text):
    viewport = app.find("Conversations").viewport()
    QTest.mouseClick(viewport, LEFT, pos=QPoint(viewport.width() - 16, middle_of(app, text).y()))


def right_click(app, text):
    event = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, middle_of(app, text), QPoint())
    QApplication.sendEvent(app.find("Conversations").viewport(), event)


def pick(app, text):
    menu = next(widget for widget in app.shown if isinstance(widget, QMenu))
    action = next(action for action in menu.actions() if action.text() == text)
    QTest.mouseClick(menu, LEFT, pos=menu.actionGeometry(action).center())


async def in_front(app, title):
    await app.until(lambda: app.state.conversation.title == title)


async def test_marks_for_running_waiting_and_unread_which_outlives_a_restart(
    launch, provider, home
):
    provider.configure(home)
    provider.script(reply("At last.").stalled(), call("terminal", command="touch a"))
    set_config(home, "permissions", mode="ask")
    app = await launch()
    app.send("Slow")
    await app.until(provider.stalling.is_set)
    app.press("Ctrl+N")
    await in_front(app, "")
    app.send("Asking")
    await app.sees("Asking needs you")
    assert "Slow running" in app.text

    provider.release()
    await app.sees("Slow unread")
    await app.close()
    app = await launch()

    assert "Asking now" in app.text
    await app.choose("Conversations", "Slow unread")
    await app.sees("Slow now")


async def test_projects_collapse_show_more_and_hold_their_worktrees(
    launch, seed, project, tmp_path
):
    await records.add_worktree(seed.database, str(tmp_path / "tree"), str(project))
    await seed(*(f"Old{number}" for number in range(30)), workspace=tmp_path)
    await seed("Branch", workspace=tmp_path / "tree")
    app = await launch()
    assert texts(app)[:4] == ["project", "New conversation", "Branch", tmp_path.name]
    assert "Show more 22" in app.text

    await app.choose("Conversations", "Show more")
    assert texts(app)[-1] == "Old0"
    await app.choose("Conversations", tmp_path.name)
    await app.close()
    app = await launch()
    assert texts(app)[-1] == tmp_path.name

    click_button_of(app, tmp_path.name)
    await app.until(lambda: app.state.conversation.workspace == str(tmp_path))
    assert "Old29" in texts(app)


async def test_keys_go_round_the_conversations_and_rename_one(launch, seed):
    await seed("One", "Two", "Three")
    app = await launch()

    for keys, title in [("Ctrl+Tab", "Three"), ("Ctrl+Tab", "Two"), ("Ctrl+Shift+Tab", "Three")]:
        app.press(keys)
        await in_front(app, title)
    app.press("F2")
    app.send("<b>Last</b>")

    await in_front(app, "<b>Last</b>")
    await app.sees("<b>Last</b> now")


async def test_archived_ones_have_a_group_of_their_own(launch, seed):
    await seed("One", "Two")
    app = await launch(continue_last=True)

    await app.click("Conversation actions")
    pick(app, "Archive")
    await in_front(app, "")
    assert texts(app) == ["project", "New conversation", "One", "Archived"]

    await app.choose("Conversations", "Archived")
    click_button_of(app, "Two")
    pick(app, "Unarchive")
    await app.until(lambda: texts(app) == ["project", "New conversation", "Two", "One"])


async def test_deleting_asks_first_then_stops_and_erases(app, provider, home):
    provider.script(reply("Zyxwv is the word.").stalled(after=1))
    app.send("Zyxwv")
    await app.sees("Zyxwv running")
    doomed = app.state.conversation.id
    app.type("Zyxwv again")
    view_state().setValue(f"conversations/{doomed}/place", 1)
    right_click(app, "Zyxwv")
    pick(app, "Delete…")
    await app.click("Cancel")
    await app.until(lambda: files_with(home.data_dir / "drafts", "zyxwv"))
    assert app.state.is_busy

    right_click(app, "Zyxwv")
    pick(app, "Delete…")
    await app.click("Delete")

    await app.until(lambda: "Zyxwv" not in app.text + app.draft)
    await app.close()
    assert files_with(home.data_dir, "zyxwv") == []
    assert not any(doomed in key for key in view_state().allKeys())


async def test_traces_are_scrubbed_once_no_turn_would_wait(launch, seed, provider, home):
    provider.script(reply("Still at it.").stalled(after=1))
    await seed("Zyxwv")
    await records.delete(seed.database, "zyxwv")  # And then the app was killed.
    app = await launch()
    scrubber = app.state.findChild(EraseScheduler)
    app.send("Work")
    await app.until(lambda: provider.stalling.is_set() and scrubber.isActive())

    scrubber.start(0)
    await app.until(lambda: not scrubber.isActive())
    await asyncio.sleep(0.1)
    assert files_with(home.data_dir, "zyxwv")
    await app.click("Stop")

    await app.until(lambda: not files_with(home.data_dir, "zyxwv"))


async def test_what_the_command_line_does_shows_on_coming_back(launch, seed, ullage):
    await seed("One", "Two")
    app = await launch(continue_last=True)
    await asyncio.to_thread(ullage, "conversations", "delete", "two", "--yes")

    await app.come_back()

    await in_front(app, "")
    assert texts(app) == ["project", "New conversation", "One"]


async def test_one_whose_folder_has_gone_is_read_and_exported(launch, seed, project, tmp_path):
    await seed("One", said=["Still here"])
    shutil.rmtree(project)
    app = await launch(tmp_path)

    await app.choose("Conversations", "One")
    await app.sees("You can still read and export")
    await app.sees("Still here")
    assert str(project) in app.text
    right_click(app, "One")
    pick(app, "Export as JSON…")
    dialog = app.window.findChild(QFileDialog)
    dialog.setDirectory(str(tmp_path))
    dialog.accept()

    await app.until((tmp_path / "One.json").exists)
    assert json.loads((tmp_path / "One.json").read_text())["events"][0]["text"] == "Still here"


async def test_a_search_result_opens_at_its_message(launch, seed):
    await seed("One", said=["Start", "请修复登录页面", *["Filler"] * 300])
    await seed("Two", said=["登录"])
    app, revealed = await launch(), []
    app.state.reveal_wanted.connect(revealed.append)

    await app.click("Search conversations…")
    app.type("x")
    await app.sees("Nothing matches")
    QTest.keyClick(app.window.focusWidget(), Qt.Key.Key_Backspace)
    app.type("登录")
    await app.sees("请修复登录页面")
    app.press("Down")
    app.press("Return")

    await app.until(lambda: revealed)
    assert (app.state.conversation.title, revealed) == ("One", [2])


async def test_projects_keep_their_places_when_one_gets_a_turn(seed, launch, provider, tmp_path):
    (other := tmp_path / "other").mkdir()
    await seed("Older")
    await seed("Newer", workspace=other)
    provider.script("Done.")
    app = await launch(resume="older")
    before = texts(app)
    assert before == ["other", "Newer", "project", "Older"]

    await app.ask("More")

    await app.until(lambda: next(iter(app.state.rows)) == "older")
    assert texts(app) == before


async def test_a_pinned_conversation_stays_at_the_top(seed, launch):
    await seed("Older", "Newer")
    app = await launch(resume="newer")
    right_click(app, "Older")
    pick(app, "Pin")
    await app.sees("Pinned")
    await app.close()

    app = await launch(resume="newer")
    assert texts(app) == ["Pinned", "Older", "project", "Newer"]
    right_click(app, "Older")
    pick(app, "Unpin")

    await app.until(lambda: texts(app) == ["project", "Newer", "Older"])


async def test_a_fork_is_marked_where_its_title_is_cut(app, provider):
    provider.script("Done.")
    await app.ask("Go")

    await app.click("Fork from here")

    await app.sees("Go (fork) fork · now")
    assert [line.icon for line in app.find("Conversations").lines[1:]] == ["fork", ""]


async def test_a_failure_is_dismissed_from_the_list(app, provider):
    provider.script(error(401, "That key is wrong."))
    await app.ask("Broken")
    await app.click("New conversation")
    await app.until(lambda: app.state.is_new and "Broken failed" in app.text)

    right_click(app, "Broken")
    pick(app, "Dismiss the failure")

    await app.sees("Broken now")
