"""A conversation in a window of its own."""

import copy

import pytest
from PySide6.QtWidgets import QApplication

from tests.fakes.provider import reply
from ullage.ui import conversations
from ullage.ui.window import MainWindow


async def move_out(app):
    """Move the conversation in front to a new window, and return a driver of that."""
    moved = app.state.conversation
    next(a for a in app.window.actions() if a.text() == "Open in a new window").trigger()
    state = await app.until(lambda: (s := app.state.showing(moved)) is not app.state and s)
    windows = (w for w in QApplication.topLevelWidgets() if isinstance(w, MainWindow))
    other = copy.copy(app)
    other.state, other.window = state, next(w for w in windows if w.state is state)
    await other.loaded()
    return other


@pytest.fixture
async def other(app, provider):
    provider.script("The first answer.")
    await app.ask("First")
    app.type("A draft")
    other = await move_out(app)
    await other.sees("The first answer.")
    await other.until(lambda: other.draft == "A draft")
    return other


async def test_each_window_works_in_its_own_conversation(app, other, provider):
    assert (app.state.is_new, app.draft) == (True, "")
    provider.script(reply("Slow start.").stalled(after=1), "The second answer.")
    other.press("Return")
    await other.sees("Slow start.")
    await app.sees("First running")

    await app.loaded()
    await app.ask("Second")

    await app.sees("The second answer.")
    assert "The second answer." not in other.text
    await other.until(lambda: len(other.state.rows) == 2)


async def test_choosing_it_in_the_first_window_raises_its_own(app, other):
    await app.loaded()

    await app.choose("Conversations", "First")

    await app.until(other.window.isActiveWindow)
    assert app.state.is_new


async def test_a_search_hit_is_revealed_in_the_window_that_has_its_conversation(app, other):
    revealed_in = []
    for each in (app, other):
        each.state.reveal_wanted.connect(lambda _, each=each: revealed_in.append(each))
    await app.loaded()

    await app.click("Search conversations…")
    app.find("Words to find").setText("answer")
    await app.choose("Search results", "First")

    assert await app.until(lambda: revealed_in) == [other]


async def test_closing_the_window_keeps_its_turn_and_its_draft(app, other, provider):
    provider.script(reply("Slow start. And the end.").stalled(after=1))
    other.press("Return")
    await other.sees("Slow start.")
    other.type("Unsent")

    other.press("Ctrl+W")
    await app.until(lambda: app.state.windows == [app.state])
    provider.release()
    await app.choose("Conversations", "First")

    await app.sees("And the end.")
    assert app.draft == "Unsent"


async def test_a_new_conversations_draft_goes_back_to_the_first_window(app, other):
    other.press("Ctrl+N")
    await other.until(lambda: other.state.is_new and not other.draft)
    other.type("An idea")

    other.press("Ctrl+W")

    await app.until(lambda: app.draft == "An idea")


async def test_deleting_a_conversation_takes_it_out_of_every_window(app, other):
    await conversations.delete(app.state, other.state.front_row)

    await other.until(lambda: other.state.is_new and "The first answer." not in other.text)


async def test_the_app_ends_with_its_last_window(app, other):
    app.window.press_close_button()
    assert app.window.isHidden()
    assert app.state.agent

    other.window.press_close_button()

    await app.until(lambda: app.state.agent is None)


async def test_quitting_from_a_later_window_saves_its_draft(app, other, launch):
    other.press("Ctrl+Q")
    await app.until(lambda: app.state.agent is None)
    await app.close()

    app = await launch(continue_last=True)

    await app.until(lambda: app.draft == "A draft")
