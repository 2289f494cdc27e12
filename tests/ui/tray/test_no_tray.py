"""Qt's offscreen platform has no tray, so these see what such a desktop does."""

import pytest

from tests.fakes.provider import call, error, reply
from ullage.domain.events import Entry, Outcome, TurnEnd
from ullage.domain.modes import Mode
from ullage.settings.config_file import edit_config
from ullage.ui.tray.notifier import LONG_TURN_S, alert_for
from ullage.ui.tray.tray import Tray


def menu(app):
    return {action.text(): action for action in app.window.findChild(Tray).contextMenu().actions()}


async def test_a_hidden_conversations_question_shows_in_the_window(launch, provider, home):
    provider.configure(home)
    provider.script(reply("First this.", call("terminal", command="touch a")).stalled(after=1))
    app = await launch(mode=Mode.ASK)
    app.send("Hidden one")
    await app.sees("First this.")
    await app.click("New conversation")
    await app.until(lambda: app.state.is_new)

    provider.release()
    await app.sees("Approval needed: “Hidden one”")
    await app.click("Show")

    await app.ready("Allow once")
    assert "Approval needed: " not in app.text


async def test_the_menu_lists_what_paused_or_failed_even_after_a_restart(
    app, launch, provider, home
):
    provider.script(error(401, "That key is wrong."))
    await app.ask("Broken")
    await app.click("New conversation")
    await app.until(lambda: app.state.is_new)
    edit_config(home.config_file, {("budget", "token_budget"): 10})
    await app.ask("Dear")
    await app.close()

    app = await launch()

    await app.until(lambda: {"Failed: Broken", "Paused: Dear"} <= menu(app).keys())
    assert "2 conversations paused or failed" in app.window.findChild(Tray).toolTip()
    assert "Broken failed" in app.text
    assert "Dear paused" in app.text


async def test_quitting_asks_first_while_a_turn_runs(app, provider):
    provider.script(reply("Slow start.").stalled(after=1))
    app.send("Long job")
    await app.sees("Slow start.")

    app.press("Ctrl+Q")
    await app.sees("“Long job” is running.")
    menu(app)["Quit"].trigger()
    app.window.press_close_button()
    assert app.text.count("Quit, and stop 1 conversation?") == 1
    await app.click("Cancel")
    assert app.window.isVisible()
    assert app.state.is_busy

    app.press("Ctrl+Q")
    await app.click("Stop and quit")
    await app.until(lambda: app.state.agent is None)


async def test_the_menu_has_todays_spend_and_the_nearest_limit_and_stops_all(
    launch, provider, home
):
    provider.configure(home, price={"input": 100, "output": 0})
    edit_config(home.config_file, {("budget", "cost_budget_per_user"): 1.0})
    provider.script(reply("One.", usage=(2500, 10)), reply("Slow start.").stalled(after=1))
    app = await launch()
    await app.ask("Fish & chips")
    await app.until(lambda: "Spent today: $0.25" in menu(app))
    assert "Daily cost budget: 25% used" in menu(app)
    assert not menu(app)["Stop all"].isEnabled()

    app.send("More")
    await app.sees("Slow start.")
    await app.until(lambda: "Running: Fish && chips" in menu(app))
    menu(app)["Stop all"].trigger()

    await app.sees("Stopped")


@pytest.mark.parametrize(
    ("length_s", "outcome", "is_told"),
    [
        (LONG_TURN_S, Outcome.COMPLETED, True),
        (LONG_TURN_S - 1, Outcome.COMPLETED, False),
        (LONG_TURN_S, Outcome.CANCELLED, False),
    ],
)
def test_only_a_long_turn_that_finishes_is_announced(length_s, outcome, is_told):
    end = Entry(9, 1, 100 + length_s, TurnEnd(outcome=outcome))

    assert bool(alert_for(end, 100)) is is_told
