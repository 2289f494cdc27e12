"""The window as a whole: in little room, with much to show, and from the keyboard."""

from PySide6.QtWidgets import QApplication, QScrollArea

from tests.fakes.provider import call, reply
from tests.ui.driver import name_of
from ullage.domain.errors import UllageError
from ullage.ui.banners import BarStack
from ullage.ui.page import PageButton
from ullage.ui.theme.style import apply_theme
from ullage.ui.theme.tokens import BODY_PX
from ullage.ui.widgets import Card


def is_whole(widget):
    return widget.visibleRegion().boundingRect() == widget.rect()


def tab_through(app, count, keys="Tab"):
    names = []
    for _ in range(count):
        app.press(keys)
        names.append(name_of(app.window.focusWidget()).partition(":")[0])
    return names


async def test_tab_goes_in_reading_order_both_ways(app):
    assert tab_through(app, 10) == [
        "Attach files",
        "Permissions",
        "Model",
        "Limit and check",
        "Context",
        "Dictate",
        "Voice call",
        "Search conversations…",
        "New conversation",
        "Open folder…",
    ]
    assert tab_through(app, 5, "Shift+Tab")[-1] == "Context"

    app.press("Ctrl+,")
    await app.ready("Theme")
    assert tab_through(app, 1, "Shift+Tab") == ["Back to the conversation"]
    assert tab_through(app, 4) == ["Sections", "Open config.toml", "Theme", "Font size"]


async def test_many_bars_scroll_and_leave_the_transcript_and_the_message_room(app, provider):
    app.window.resize(900, 600)
    provider.script(call("plan", steps=list("abcdef"), done=1), reply("Looking.").stalled())
    app.send("Go.")
    await app.click("Show the plan")
    for text in "xyz":
        app.type(text)
        app.press("Alt+Return")
        await app.sees(f"After this turn:\n{text}")
    await app.until(lambda: is_whole(app.find("Queued messages")))

    app.state.tasks.failed.emit(UllageError("long", "It went wrong. " * 20))

    banner = app.find("It went wrong.").parentWidget()
    stack = app.window.findChild(BarStack)
    bars = [bar for bar in stack.findChildren(Card) if bar.isVisible()]
    assert len(bars) == 3
    await app.until(lambda: all(bar.height() >= bar.minimumSizeHint().height() for bar in bars))
    await app.until(lambda: is_whole(banner))
    assert stack.verticalScrollBar().maximum() > 0
    assert app.transcript.height() >= 180
    assert is_whole(app.find("Message"))


async def test_pages_fit_a_small_window_with_large_text(app):
    def fits(title):
        area = next(w for w in app.shown if isinstance(w, QScrollArea) and name_of(w) == title)
        tools = [each for each in app.shown if isinstance(each, PageButton)]
        are_whole = all(tool.width() >= tool.sizeHint().width() for tool in tools)
        return are_whole and area.widget().width() == area.viewport().width()

    apply_theme(QApplication.instance(), "system", 18)
    try:
        app.window.resize(900, 600)
        for page, title, loaded in [
            ("context", "Context", "left before compaction"),
            ("turns", "Turn usage", "0 requests"),
            ("spend", "Spend", "No budget is set"),
        ]:
            app.state.page_wanted.emit(page)
            await app.sees(loaded)
            await app.until(lambda title=title: fits(title))
    finally:
        apply_theme(QApplication.instance(), "system", BODY_PX)
