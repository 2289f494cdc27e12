"""Scrolling, selecting and paging, in the real window."""

import asyncio

import pytest
from PySide6.QtCore import QObject, QPoint, QRect, QUrl, Slot
from PySide6.QtGui import QCursor, QDesktopServices, QGuiApplication
from PySide6.QtTest import QTest

from tests.fakes.provider import reply
from tests.ui.driver import LEFT
from ullage.domain.events import Outcome, TurnEnd, TurnStart
from ullage.domain.messages import AssistantMessage, ToolCall, ToolResult, UserMessage


def paragraphs(start, stop):
    return "".join(f"Paragraph {number}.\n\n" for number in range(start, stop))


def drag(app, start, end):
    """From the start of one row's text to the end of another's."""
    viewport = app.transcript.viewport()
    QTest.mousePress(viewport, LEFT, pos=start.geometry().topLeft())
    QTest.mouseMove(viewport, end.geometry().bottomRight())
    QTest.mouseRelease(viewport, LEFT, pos=end.geometry().bottomRight())


async def test_a_selection_across_messages_copies_as_it_reads(app, provider):
    provider.script("Some **bold** text\n\n- one\n- two", "Last.")
    await app.ask("Hello")
    await app.ask("A <b> *tag*")

    drag(app, app.find("Some bold"), app.find("A <b>"))
    app.press("Ctrl+C")

    assert QGuiApplication.clipboard().text() == "Some bold text\n• one\n• two\n\nA <b> *tag*"


async def test_a_drag_past_the_edge_selects_on_into_pages_not_read_yet(long):
    view, above = long.transcript, QPoint(200, -400)
    QTest.mousePress(view.viewport(), LEFT, pos=long.find("Answer 199.").geometry().bottomRight())
    QCursor.setPos(view.viewport().mapToGlobal(above))
    QTest.mouseMove(view.viewport(), above)
    await long.until(lambda: "Question 180." in view.selected_text())
    QTest.mouseRelease(view.viewport(), LEFT, pos=above)

    turns = (f"Question {turn}.\n\nAnswer {turn}." for turn in range(180, 200))
    assert view.selected_text().endswith("\n\n".join(turns))


async def test_a_text_cut_into_rows_copies_whole(app, provider):
    text = "x" * 9000 + "\n" + "line\n\n" * 100 + "end"
    provider.script("")
    app.find("Message").set_text(text)
    await app.ask("")

    app.transcript.select_all()

    assert app.transcript.selected_text().startswith(text)


async def test_position_and_selection_hold_while_a_reply_streams(app, provider):
    first = paragraphs(0, 60)
    provider.script(reply(first + paragraphs(60, 90), chunk_chars=len(first)).stalled(after=1))
    app.send("Go")
    await app.sees("Paragraph 59.")
    bar = app.transcript.verticalScrollBar()
    bar.setValue(bar.value() - 300)
    held = app.find("Paragraph 40.")
    drag(app, held, held)
    top = held.y()

    provider.release()
    await app.idle()

    assert app.find("Paragraph 40.").y() == top
    assert app.transcript.selected_text() == "Paragraph 40."
    await app.click("Latest")
    assert "Paragraph 89." in app.text
    assert "Paragraph 40." not in app.text


async def test_a_long_conversation_opens_at_its_end_and_pages_back_to_its_start(app, launch):
    events = []
    for turn in range(60):  # Seven entries a turn, so that pages part calls from their results.
        calls = tuple(
            ToolCall(id=i, name="read_file", arguments=f'{{"path": "{i}"}}') for i in "abc"
        )
        events += [
            TurnStart(model="fake", mode="auto"),
            UserMessage(text=f"Question {turn}."),
            AssistantMessage(text="", tool_calls=calls),
            *(ToolResult(call_id=i, name="read_file", text="") for i in "abc"),
            TurnEnd(outcome=Outcome.COMPLETED),
        ]
    await app.state.conversation._state.append(*events)
    await app.close()
    app = await launch(continue_last=True)
    await app.sees("Question 59.")
    view = app.transcript
    assert len(view.rows) < 200
    assert len(view.widgets) < 30

    bar = view.verticalScrollBar()
    while len(view.rows) < 240:
        loaded = len(view.rows)
        bar.setValue(0)
        row, widget = list(view.widgets.items())[3]
        top = widget.y()
        await app.until(lambda loaded=loaded: len(view.rows) > loaded)
        assert view.widgets[row].y() == top

    headings = [row.heading for row in view.rows if hasattr(row, "heading")]
    assert [heading.verb for heading in headings] == ["Explored 3 files"] * 60


async def test_what_slides_on_screen_is_what_a_fresh_paint_would_show(long, provider):
    view = long.transcript

    async def is_as_if_fresh():
        await asyncio.sleep(0.15)  # For the colours of code.
        box = QRect(view.mapTo(long.window, QPoint()), view.viewport().size())
        on_screen = long.window.screen().grabWindow(long.window.winId()).copy(box).toImage()
        return on_screen == long.window.grab(box).toImage().convertToFormat(on_screen.format())

    text = "- `a`\n" * 9 + "\n|a|b|\n|-|-|\n" + "|1|2|\n" * 9 + "\n```py\n" + "x = 1\n" * 9
    provider.script(reply(text).slow(0.01, chunk_chars=9))
    await long.ask("Go")
    assert await is_as_if_fresh()
    view.verticalScrollBar().setValue(view.verticalScrollBar().value() - 600)
    for _ in ("open", "closed"):
        await long.click("Read file199.py")
        assert await is_as_if_fresh()


class Browser(QObject):
    def __init__(self):
        super().__init__()
        self.opened = []

    @Slot(QUrl)
    def open(self, url):
        self.opened.append(url.toString())


@pytest.fixture
def browser():
    browser = Browser()
    for scheme in ("http", "smb"):
        QDesktopServices.setUrlHandler(scheme, browser, "open")
    yield browser
    for scheme in ("http", "smb"):
        QDesktopServices.unsetUrlHandler(scheme)


async def test_nothing_loads_and_only_a_web_link_opens_when_clicked(app, provider, browser):
    url = provider.root_url
    provider.script(
        f'![i]({url}/a.png) <img src="{url}/b.png">\n\n[Web]({url}/c)\n\n[Share](smb://127.0.0.1/d)'
    )
    await app.ask("Links")
    assert browser.opened == []

    for name in ("[image", "Web", "Share"):
        point = app.find(name).pos() + QPoint(8, 8)
        QTest.mouseClick(app.transcript.viewport(), LEFT, pos=point)

    assert browser.opened == [f"{url}/c"]
    assert not [lookup for lookup in provider.lookups if lookup.path.endswith(".png")]


async def test_tab_goes_through_the_links_in_prose_and_enter_opens_one(app, provider, browser):
    url = provider.root_url
    provider.script(f"[One **two**]({url}/1) and {url}/2.\n\nNone.\n\n|a|\n|-|\n|[Three]({url}/3)|")
    await app.ask("Links")
    app.find("Copy the message").setFocus()

    for key in ["Tab", "Tab", "Tab", "Shift+Tab"]:
        app.press(key)
        app.press("Return")

    assert browser.opened == [f"{url}/{number}" for number in "1232"]


async def test_two_clicks_select_a_word_and_three_its_paragraph(app, provider):
    provider.script("First one.\n\nSecond one.")
    await app.ask("Go")
    view, point = app.transcript, app.find("Second").pos() + QPoint(8, 8)

    QTest.mouseDClick(view.viewport(), LEFT, pos=point)
    assert view.selected_text() == "Second"
    QTest.mouseClick(view.viewport(), LEFT, pos=point)
    assert view.selected_text() == "Second one."
