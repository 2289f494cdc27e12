import re

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QImage
from PySide6.QtWidgets import QApplication, QFileDialog

from tests.fakes.pictures import picture
from tests.harness import text_of
from ullage.domain.messages import Attachment, UserMessage


@pytest.fixture(autouse=True)
def clipboard():
    yield QApplication.clipboard()
    QApplication.clipboard().clear()


def drop(target, *paths):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
    actions = Qt.DropAction.MoveAction | Qt.DropAction.CopyAction
    held = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ShiftModifier
    for kind in (QDragEnterEvent, QDropEvent):
        QApplication.sendEvent(target, event := kind(QPointF(5, 5), actions, data, *held))
    return event.dropAction()


async def test_enter_straight_after_pasting_an_image_sends_it(app, provider, clipboard):
    provider.script("A square.")
    clipboard.setImage(QImage.fromData(picture()))
    app.type("What is it?")

    app.press("Ctrl+V")
    app.press("Return")
    await app.sees("A square.")

    *_, name, image, words = provider.requests[0].messages[-1]["content"]
    assert (name["text"], words["text"]) == ("Pasted image:", "What is it?")
    assert image["image_url"]["url"].startswith("data:image/png;base64,")
    assert app.find("Remove Pasted image") is None


async def test_cells_copied_with_a_picture_of_them_are_pasted_as_text(app, clipboard):
    cells = QMimeData()
    cells.setText("1\t2")
    cells.setImageData(QImage.fromData(picture()))
    clipboard.setMimeData(cells)

    app.press("Ctrl+V")

    assert app.draft == "1\t2"


async def test_dropped_files_are_attached_or_refused_and_survive_a_restart(
    app, launch, provider, project
):
    provider.script("Seen.")
    (project / "a.png").write_bytes(picture())
    for name, text in {"b.txt": "Bee", "c.txt": "Sea", ".env": "KEY=1"}.items():
        (project / name).write_text(text)

    assert drop(app.window, project / ".env", project / "a.png") is Qt.DropAction.CopyAction
    await app.sees(".env was not attached")
    drop(app.find("Message").viewport(), project / "b.txt", project / "c.txt")
    await app.sees("c.txt, 3 characters")
    await app.click("Remove b.txt")
    await app.close()
    app = await launch()
    await app.sees("a.png, Image")
    await app.ask("")

    sent = text_of(provider.requests[0])
    assert [word in sent for word in ("base64", "Sea", "Bee", "KEY")] == [True, True, False, False]


async def test_a_picked_transcript_shows_its_cut_and_its_cost(app, project):
    cues = (f"00:00:01,000 --> 00:00:02,000\nWe said thing {n}.\n" for n in range(4000))
    (project / "call.srt").write_text("\n".join(cues))

    await app.click("Attach files")
    dialog = app.window.findChild(QFileDialog)
    dialog.findChild(object, "fileNameEdit").setText("call.srt")
    dialog.accept()

    await app.sees("call.srt, Cut to the last 47,999 of 78,889 characters")
    cost = await app.until(lambda: re.search(r"^~([\d,]+) tokens$", app.text, re.MULTILINE))
    assert 10_000 < int(cost[1].replace(",", "")) < 20_000


async def test_a_long_paste_stays_out_of_the_editor_and_is_sent_whole(app, provider, clipboard):
    provider.script("Read.")
    clipboard.setText(paste := "another sentence\n" * 3000 + "end")
    app.type("Read this")

    app.press("Ctrl+V")
    assert "Pasted text, 51,003 characters" in app.text
    assert app.draft == "Read this"
    await app.ask("")

    assert paste in text_of(provider.requests[0])


async def test_a_paste_larger_than_the_window_is_cut_and_stored_whole(app, provider, clipboard):
    provider.script("Read.")
    clipboard.setText(paste := "word " * 1_000_000)

    app.press("Ctrl+V")
    assert "Cut to the first 48,000 of 5,000,000 characters" in app.text
    await app.ask("Why?")

    [(_, stored)] = await app.state.conversation._state.log.latest(UserMessage)
    assert stored.attachments[0].text == paste
    assert "call recall" in text_of(provider.requests[0])


async def test_a_message_that_cannot_fit_is_warned_of_and_comes_back_whole(app, provider):
    large = Attachment(name="big.txt", text="word " * 40_000)
    app.type("Mine")

    app.state.quoted.emit(UserMessage(text="Why?", attachments=(large,)))
    await app.sees("can't fit, with a reply, in a window of 32,000")
    app.press("Return")
    await app.sees("The message was not sent")
    await app.click("Remove big.txt")

    await app.until(lambda: "can't fit" not in app.text)
    assert app.draft == "Mine\n\nWhy?"
    assert provider.requests == []


async def test_a_draft_that_is_only_a_text_file_loads_however_long(launch, provider, home):
    provider.configure(home)
    (home.data_dir / "drafts").mkdir(parents=True)
    (home.data_dir / "drafts" / "new.txt").write_text("Read this\n\n" + "x" * 60_000)

    app = await launch()

    await app.sees("Pasted text, 60,000 characters")
    assert app.draft == "Read this"


async def test_a_command_leaves_what_is_attached_for_the_next_message(app):
    notes = Attachment(name="notes.txt", text="Hi")
    app.state.quoted.emit(UserMessage(text="/help", attachments=(notes,)))

    app.press("Return")

    await app.sees("/compact")
    await app.sees("Remove notes.txt")
    assert app.draft == ""


async def test_a_paste_over_the_limit_is_refused_and_the_draft_stays(app, clipboard):
    clipboard.setText("x" * 10_000_001)
    app.type("Look")

    app.press("Ctrl+V")

    await app.sees("over the limit of 10,000,000 characters")
    assert (app.draft, app.window.composer.attachments) == ("Look", ())
