"""The window as a whole: in little room, with much to show, and from the keyboard."""

import shutil

import pytest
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
    if not shutil.which("rg"):  # The offer to fetch it would be a fourth bar.
        await app.click("Not now")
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


@pytest.mark.parametrize("has_limit", [False, True])
async def test_the_composers_controls_stay_whole_in_a_narrow_window(
    launch, provider, home, has_limit
):
    provider.configure(home, name="Claude Sonnet 4.5")
    app = await launch()
    model, meter = await app.ready("Model: "), app.find("Context")
    buttons = [app.find("Permissions"), model, app.find("Limit and check")]
    app.window.resize(700, 520)
    await app.until(lambda: app.find("Conversations") is None)

    app.press("Ctrl+B")
    if has_limit:
        await app.state.conversation.set_stop_conditions(max_tokens=500_000, check="pytest")
        await app.sees("Limit and check: 500,000 tokens")

    await app.until(lambda: model.geometry().bottom() <= meter.y())
    await app.until(lambda: all(each.width() >= each.sizeHint().width() for each in buttons))
    assert "Claude Sonnet 4.5" in model.text()
    assert all(map(is_whole, [*buttons, meter, app.find("Send")]))

    app.window.resize(1180, 520)
    await app.until(lambda: model.geometry().bottom() > meter.y())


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
