"""The review pane and worktrees, by clicks and keys."""

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtGui import QGuiApplication
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMenu

from tests.fakes.provider import call
from tests.harness import set_config
from tests.repositories import add_hook, git, make_repository
from tests.ui.driver import LEFT
from ullage.ui.changes.drawing import row_height
from ullage.ui.settings.config_sync import reload_config

BEFORE = "".join(f"value_{number} = {number}\n" for number in range(1, 31))
EDIT = "sed -i 's/= 1$/= \"one\"/; s/= 30/= 0/' a.py; echo new > b.txt"


@pytest.fixture
async def edited(launch, provider, home, project):
    make_repository(project, {"a.py": BEFORE})
    provider.configure(home, context_window=32_000)
    provider.script(call("terminal", command=EDIT), "Done.")
    app = await launch(size=(1400, 800))
    await app.ask("Edit it.")
    await app.click("Review changes: 2 files +3 −2")
    await shows(app, 'value_1 = "one"')
    return app


def rows(app):
    view = app.find("Diff")
    return list(filter(None, map(view.pages.row, view.shown))) if view and view.pages else []


async def shows(app, text):
    await app.until(lambda: any(row.new and row.new.text == text for row in rows(app)))


def at(row, x):
    return QPoint(x, row * row_height() + 5)


async def test_a_hunk_and_a_file_are_reverted_and_brought_back(edited, project):
    app, view = edited, edited.find("Diff").viewport()

    QTest.mouseClick(view, LEFT, pos=at(0, view.width() - 20))
    await app.sees("Reverted a.py (lines 1–4).")
    await app.until(lambda: rows(app)[0].title == "Lines 27–30")
    assert (project / "a.py").read_text() == BEFORE.replace("= 30", "= 0")

    await app.click("Bring it back")
    await shows(app, 'value_1 = "one"')
    await app.click("Revert file")
    await shows(app, "new")
    assert (project / "a.py").read_text() == BEFORE
    QTest.mouseDClick(app.find("Revert file"), LEFT)
    await app.click("Revert file")
    await app.sees("No changes")

    app.press("Ctrl+D")
    app.press("Ctrl+D")
    await app.click("Bring back something")
    menu = next(widget for widget in app.shown if isinstance(widget, QMenu))
    assert [each.text() for each in menu.actions()] == ["Bring back b.txt", "Bring back a.py"]
    QTest.mouseClick(menu, LEFT, pos=menu.actionGeometry(menu.actions()[1]).center())
    await shows(app, 'value_1 = "one"')


async def test_hidden_lines_open_and_long_lines_wrap(edited, project, provider):
    app, view = edited, edited.find("Diff")
    assert rows(app)[6].hidden_lines == 22
    QTest.mouseClick(view.viewport(), LEFT, pos=at(6, 120))
    await shows(app, "value_15 = 15")

    provider.script(call("write_file", path="c", content="word " * 198 + "end\nlast"), "Done.")
    app.find("Message").setFocus()
    await app.ask("More.")
    app.state.changes_wanted.emit(2)
    await shows(app, "last")
    _, long, last, *_ = view.bands()
    assert long.height > 5 * row_height()
    QTest.mousePress(view.viewport(), LEFT, pos=QPoint(view.width() - 30, long.top + 5))
    QTest.mouseMove(view.viewport(), QPoint(view.width() - 30, last.top - 5))
    app.press("Ctrl+C")
    await app.until(lambda: QGuiApplication.clipboard().text().endswith("word end"))
    assert 800 < len(QGuiApplication.clipboard().text()) < 980


async def test_side_by_side_pairs_the_lines_and_copies_one_side(edited):
    app, view = edited, edited.find("Diff")
    await app.click("Side by side")
    await app.until(lambda: view.pages.is_split and view.pages.tints(1))
    assert (rows(app)[1].old.text, rows(app)[1].new.marks) == ("value_1 = 1", [10, 15])
    assert (10, 11, "string") in view.pages.tints(1)["new", 1]

    QTest.mousePress(view.viewport(), LEFT, pos=at(2, view.viewport().width() // 2 - 5))
    QTest.mouseMove(view.viewport(), at(1, 0))
    QTest.mouseRelease(view.viewport(), LEFT, pos=at(1, 0))
    app.press("Ctrl+C")

    await app.until(lambda: QGuiApplication.clipboard().text() == "value_1 = 1\nvalue_2 = 2")


async def test_the_file_opens_at_the_line_in_the_editor(edited, project, home):
    app, opened = edited, project.parent / "opened"
    set_config(home, "appearance", editor=f"sh -c 'echo {{path}} {{line}} > {opened}'")
    await reload_config(app.state)

    QTest.mouseClick(app.find("Diff").viewport(), LEFT, pos=at(4, 200))
    await app.click("Open in editor")

    await app.until(lambda: opened.exists() and opened.read_text() == f"{project}/a.py 3\n")


async def test_comments_collect_in_the_draft(edited):
    app, view = edited, edited.find("Diff")
    QTest.mouseClick(view.viewport(), LEFT, pos=at(2, 10))
    await app.sees("Comment on a.py:1")
    app.type("Not <b>text</b>")
    await app.click("Add to message")
    for keys in ("Down", "Shift+Down", "Shift+Down", "Return"):
        app.press(keys)
    await app.sees("Comment on a.py:2-3")
    app.type("Keep")
    app.press("Ctrl+Return")

    await app.sees("2 comments added")
    await app.until(lambda: "Keep" in app.draft)
    assert 'On a.py:1:\n```diff\n+value_1 = "one"\n```\nNot <b>text</b>' in app.draft
    assert "On a.py:2-3:\n```diff\n value_2 = 2\n value_3 = 3\n```\nKeep" in app.draft


async def test_a_drafted_message_is_edited_and_survives_a_hook(edited, project, provider):
    app = edited
    add_hook(project, "pre-commit", "test -e .git/ready || { echo Not ready; exit 1; }")
    provider.script("values")
    await app.click("Commit…")
    await app.ready("Commit 2 files")
    app.type("Change ")
    QTest.mouseClick((await app.ready("Files to commit")).viewport(), LEFT, pos=QPoint(20, 40))

    await app.click("Commit 1 file")
    await app.sees("Not ready")
    (project / ".git/ready").touch()
    await app.click("Commit 1 file")

    await app.sees("Committed ")
    assert git(project, "show", "--format=%s", "--name-only") == "Change values\n\na.py\n"


async def test_it_follows_a_running_turn_and_shows_the_turn_asked_for(edited, project, provider):
    app = edited
    waiting = call("terminal", command="until test -e .git/go; do sleep 0.05; done")
    provider.script(call("terminal", command="seq 100000 > c"), waiting, "Done.")
    app.find("Message").setFocus()
    app.send("More.")

    await app.sees("3 files  +100,003 −2")
    await app.click("Revert file")
    await app.sees("The model is at work")
    (project / ".git/go").touch()
    await app.idle()
    app.state.changes_wanted.emit(2)
    await app.sees("1 file  +100,000")
    await shows(app, "1")
    app.find("Diff").setFocus()
    app.press("End")
    await shows(app, "100000")


async def test_in_a_small_window_it_takes_the_conversations_place(launch, provider, home):
    provider.configure(home, context_window=32_000)
    app = await launch(size=(900, 600))

    app.press("Ctrl+D")
    await app.sees("No changes")
    assert not app.window.composer.isVisible()
    assert app.window.width() == 900

    app.press("Escape")
    assert app.window.composer.editor.hasFocus()


async def test_a_conversation_starts_in_a_worktree_and_names_its_branch(app, project):
    app.press("Ctrl+Shift+N")
    await app.sees("is not in a git repository")
    make_repository(project, {"a": "1"})

    app.press("Ctrl+Shift+N")
    await app.click("Copy the branch's name: ullage/")

    branch = git(app.state.conversation.workspace, "branch", "--show-current").strip()
    assert QGuiApplication.clipboard().text() == branch != "main"
