"""The Files pane, on real files through the real daemon."""

import json

import pytest
from PIL import Image
from PySide6.QtCore import QEvent, QMetaObject, QObject, Qt
from PySide6.QtGui import QColor, QTextCursor
from PySide6.QtTest import QTest
from shiboken6 import Shiboken

from tests.fakes.provider import call
from tests.repositories import make_repository
from tests.ui.driver import LEFT
from ullage.ui.theme.style import apply_theme
from ullage.ui.theme.tokens import theme_colors


def put(project, name, content):
    (path := project / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


async def shows(app, text):
    source = await app.ready("File contents")
    await app.until(lambda: source.toPlainText() == text)
    return source


def entries(tree, text):
    return tree.findItems(text, Qt.MatchFlag.MatchStartsWith | Qt.MatchFlag.MatchRecursive)


async def click_entry(app, text):
    tree = await app.ready("Project files")
    [item] = await app.until(lambda: entries(tree, text))
    tree.scrollToItem(item)
    QTest.mouseClick(tree.viewport(), LEFT, pos=tree.visualItemRect(item).center())


async def test_the_tree_opens_a_file_in_colour_and_both_follow_the_disk(app, project):
    put(project, "src/calc.py", 's = "😀"; import os\n')
    app.window.resize(1700, 800)
    await app.click("Show or hide the files")
    await click_entry(app, "src")
    await click_entry(app, "calc.py")

    source = await shows(app, 's = "😀"; import os')
    formats = await app.until(lambda: source.document().begin().layout().formats())
    assert (10, 6) in [(each.start, each.length) for each in formats]

    put(project, "src/calc.py", "changed = True\n")
    put(project, "src/new.py", "")
    await shows(app, "changed = True")
    await app.until(lambda: entries(app.find("Project files"), "new.py"))


async def test_a_crowded_folder_is_listed_a_page_at_a_time(app, project):
    for number in range(510):
        put(project, f"f{number:03}", "")
    app.press("Ctrl+Shift+B")
    await click_entry(app, "Show more (1")
    await app.until(lambda: entries(app.find("Project files"), "f509"))
    assert not entries(app.find("Project files"), "Show more")


async def test_quick_open_goes_to_a_line_and_a_selection_is_quoted(app, provider, project):
    put(project, "deep/er/parser.py", "one\ntwo\nthree\nfour\n")
    app.press("Ctrl+P")
    await app.sees("parser.py deep/er")
    app.send("prsr:2")
    source = await app.ready("File contents")
    await app.until(lambda: source.line == 2)
    for keys in ("Shift+Down", "Shift+Down", "Ctrl+Shift+L"):
        app.press(keys)
    await app.until(lambda: app.window.composer.content.attachments)
    provider.script("Seen.")
    await app.ask("Why?")

    sent = json.dumps(provider.requests[-1].body)
    assert "deep/er/parser.py:2-3" in sent
    assert "two\\nthree" in sent
    assert "one\\ntwo" not in sent
    assert "three\\nfour" not in sent


async def test_find_reaches_every_part_of_a_large_file(app, project):
    lines = ["x"] * 30_000
    lines[4] = lines[28_999] = "a Needle"
    put(project, "log.txt", "\n".join(lines))
    app.state.file_wanted.emit("log.txt", None)
    await app.sees("of 30,000")
    source = app.find("File contents")
    app.press("Ctrl+F")
    app.type("needle")
    for line, keys in [(5, "Return"), (29_000, "Return"), (5, "Esc")]:
        await app.until(lambda line=line: source.selection() == ("Needle", line, line))
        app.press(keys)
    assert source.hasFocus()


async def test_a_long_line_keeps_its_number_and_is_quoted_whole(app, project):
    put(project, "min.js", "a" * 5000 + "\nb\n")
    app.state.file_wanted.emit("min.js", 2)
    source = await app.ready("File contents")
    await app.until(lambda: source.line == 2)
    assert source.textCursor().block().text() == "b"
    source.moveCursor(QTextCursor.MoveOperation.Start, QTextCursor.MoveMode.KeepAnchor)
    assert source.selection() == ("a" * 5000 + "\n", 1, 1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_a_file_saved_on_windows_reads_like_any_other(app, project, encoding):
    put(project, "说明.TXT", "café\r\n<b>二</b>\r\n".encode(encoding))
    app.state.file_wanted.emit("说明.TXT", None)
    await shows(app, "café\n<b>二</b>")


async def test_images_markdown_and_what_cannot_be_shown(app, project):
    Image.new("RGB", (30, 20), "red").save(project / "logo.PNG")
    put(project, "docs/guide.md", "# Guide\n\nSome\n**words**.\n")
    put(project, "broken.png", b"\x89PNG\0")
    put(project, "a.out", b"\x7fELF\0")
    for name, words in [
        ("logo.PNG", "30 × 20"),
        ("broken.png", "It is damaged"),
        ("a.out", "a binary file"),
        ("docs/guide.md", "Some words."),
    ]:
        app.state.file_wanted.emit(name, None)
        await app.sees(words)
    await app.click("Source")
    await shows(app, "# Guide\n\nSome\n**words**.")


async def test_a_bare_name_means_the_file_that_the_model_read(app, provider, project):
    for folder in ("client", "server"):
        put(project, f"{folder}/api.py", folder)
    app.state.file_wanted.emit("api.py", None)
    await app.sees("api.py client")
    await app.sees("api.py server")
    app.press("Esc")

    provider.script(call("read_file", path="server/api.py"), "See `api.py`.")
    await app.ask("Where?")
    app.state.file_wanted.emit("api.py", None)
    await shows(app, "server")


async def test_files_and_review_take_turns_and_a_narrow_window_keeps_one(app, project):
    put(project, "a.py", "a")
    app.state.file_wanted.emit("a.py", None)
    await shows(app, "a")
    app.press("Ctrl+D")
    await app.until(lambda: not app.find("File contents"))
    app.state.file_wanted.emit("a.py", None)
    await shows(app, "a")
    assert sum(size > 0 for size in app.window.panes.sizes()) == 2

    app.window.resize(700, 600)
    await app.until(lambda: not app.window.composer.isVisible())
    app.press("Esc")
    assert app.find("Message").hasFocus()


async def test_no_pane_holds_an_object_that_qt_can_free_unnoticed(app, project):
    """PySide hears only of a QObject's end. Any other wrapper would be left to corrupt memory."""

    def untracked():
        wrappers = Shiboken.getAllValidWrappers()
        of_qt = (
            w for w in wrappers if not (Shiboken.createdByPython(w) or Shiboken.ownedByPython(w))
        )
        return {id(w): w for w in of_qt if not isinstance(w, QObject | QMetaObject | QEvent)}

    before = untracked()
    put(project, "src/a.py", "import os\n")
    make_repository(project, {})
    put(project, "src/a.py", "import sys\n")
    app.press("Ctrl+D")
    await app.ready("Revert file")
    app.state.file_wanted.emit("src/a.py", 1)
    source = await app.ready("File contents")
    await app.until(lambda: "sys" in source.toPlainText())

    assert [w for key, w in untracked().items() if key not in before] == []


async def test_the_marked_line_follows_the_theme(app, project, qapp):
    put(project, "a.py", "a")
    app.state.file_wanted.emit("a.py", 1)
    source = await app.ready("File contents")
    await app.until(source.extraSelections)

    apply_theme(qapp, "dark")
    shades = [mark.format.background().color() for mark in source.extraSelections()]
    apply_theme(qapp, "system")

    assert shades == [QColor(theme_colors("dark").accent_soft)]
