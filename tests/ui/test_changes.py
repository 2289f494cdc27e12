"""The review pane, by clicks and keys."""

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtGui import QGuiApplication
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMenu

from tests.fakes.provider import call
from tests.harness import set_config, text_of
from tests.repositories import add_hook, git, make_repository
from tests.ui.driver import LEFT
from ullage.ui.changes.drawing import row_height
from ullage.ui.conversations import open_conversation, start_conversation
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
    return list(filter(None, map(view.document.row, view.shown))) if view and view.document else []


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
    await app.until(lambda: app.find("Diff").document.files[0].path == "b.txt")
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
    await app.until(lambda: view.document and len(view.document.files) == 1)
    await shows(app, "last")
    _, _, long, last = view.bands()
    assert long.height > 5 * row_height()
    QTest.mousePress(view.viewport(), LEFT, pos=QPoint(view.width() - 30, long.top + 5))
    QTest.mouseMove(view.viewport(), QPoint(view.width() - 30, last.top - 5))
    app.press("Ctrl+C")
    await app.until(lambda: QGuiApplication.clipboard().text().endswith("word end"))
    assert 800 < len(QGuiApplication.clipboard().text()) < 980


async def test_side_by_side_pairs_the_lines_and_copies_one_side(edited):
    app, view = edited, edited.find("Diff")
    await app.click("Side by side")
    await app.until(lambda: view.document.is_split and view.document.held[0].tints(1))
    assert (rows(app)[1].old.text, rows(app)[1].new.marks) == ("value_1 = 1", [10, 15])
    assert (10, 11, "string") in view.document.held[0].tints(1)["new", 1]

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


def comments_shown(app):
    """The lines that have a comment under them."""
    view = app.find("Diff")
    tall = (view.document.row(band.row) for band in view.bands() if band.height > row_height())
    return [row.new.text for row in tall if row]


async def test_comments_are_written_in_place_and_sent_as_chips(edited, provider):
    app, view = edited, edited.find("Diff")
    QTest.mouseClick(view.viewport(), LEFT, pos=at(2, 10))
    await app.sees("Comment on a.py:1")
    assert app.find("Comment").parent().parent().y() == 3 * row_height()
    app.type("Not <b>text</b>")
    await app.click("Add to message")
    for keys in ("Down", "Shift+Down", "Shift+Down", "Return"):
        app.press(keys)
    await app.sees("Comment on a.py:2-3")
    app.send("Keep")
    await app.sees("Keep, a.py:2-3")
    assert comments_shown(app) == ['value_1 = "one"', "value_3 = 3"]

    QTest.mouseClick(view.viewport(), LEFT, pos=at(3, 200) + QPoint(0, 10))
    await app.ready("Save")
    app.send("!")
    provider.script("Done.")
    await app.click("Send")
    await app.until(lambda: len(provider.requests) == 3 and not app.state.is_busy)

    sent = text_of(provider.requests[-1])
    assert 'On a.py:1:\n```diff\n+value_1 = "one"\n```\nNot <b>text</b>!' in sent
    assert "On a.py:2-3:\n```diff\n value_2 = 2\n value_3 = 3\n```\nKeep" in sent
    assert comments_shown(app) == []


async def test_a_comment_stays_on_its_line_after_a_revert(launch, provider, home, project):
    make_repository(project, {"a.py": BEFORE})
    (project / "a.py").write_text("one\ntwo\n" + BEFORE.replace("= 25", "= 0"))
    provider.configure(home, context_window=32_000)
    app = await launch(size=(1400, 800))
    app.press("Ctrl+D")
    await shows(app, "value_25 = 0")
    view = app.find("Diff").viewport()
    line = next(n for n, row in enumerate(rows(app)) if row.new and row.new.text == "value_25 = 0")
    QTest.mouseClick(view, LEFT, pos=at(line, 10))
    await app.sees("Comment on a.py:27")
    app.send("Why?")

    QTest.mouseClick(view, LEFT, pos=at(0, view.width() - 20))
    await app.sees("Why?, a.py:25")
    assert comments_shown(app) == ["value_25 = 0"]

    await app.click("Remove Why?")
    assert comments_shown(app) == []


async def test_all_files_are_in_one_scroll_that_the_list_follows(edited, project):
    app, view, files = edited, edited.find("Diff"), edited.find("Changed files")
    await shows(app, "new")

    view.scroll_by(10_000)
    assert (files.current.path, rows(app)[-1].new.text) == ("b.txt", "new")
    QTest.mouseClick(files.viewport(), LEFT, pos=QPoint(50, 10))
    assert rows(app)[0].title == "Lines 1–4"

    header = [band for band in view.bands() if view.document.row(band.row) is None][-1]
    QTest.mouseClick(
        view.viewport(), LEFT, pos=QPoint(view.viewport().width() - 20, header.top + 9)
    )
    await app.sees("Reverted b.txt.")
    assert not (project / "b.txt").exists()


async def test_the_count_appears_during_the_first_turn(app, project, provider):
    waiting = call("terminal", command="until test -e go; do sleep 0.05; done")
    provider.script(call("write_file", path="a", content="1\n"), waiting, "Done.")
    app.send("Go on.")

    await app.ready("Review changes: 1 file +1")

    (project / "go").touch()
    await app.idle()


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


async def test_a_half_written_comment_stays_with_its_conversation(edited):
    app, first = edited, edited.state.conversation
    QTest.mouseClick(app.find("Diff").viewport(), LEFT, pos=at(2, 10))
    await app.ready("Comment")
    app.type("Unfinished")

    await start_conversation(app.state, first.workspace)
    assert app.window.composer.is_empty
    await open_conversation(app.state, first.id)

    await app.sees("Unfinished, a.py:1")


async def test_a_selection_is_copied_across_files_in_either_layout(edited):
    app, view = edited, edited.find("Diff")
    await app.click("Side by side")
    await app.until(lambda: view.document.is_split)
    view.setFocus()

    for keys in ("Shift+End", "Ctrl+C"):
        app.press(keys)

    await app.until(lambda: QGuiApplication.clipboard().text().endswith("value_30 = 0\nnew"))
    assert QGuiApplication.clipboard().text().startswith('value_1 = "one"\nvalue_2')
