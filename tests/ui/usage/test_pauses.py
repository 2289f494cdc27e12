"""A turn that a budget or a quota pauses."""

from tests.fakes.provider import error
from ullage.settings.config_file import edit_config


def quota(wait_s):
    body = {"error": {"message": "You exceeded your current quota.", "code": "insufficient_quota"}}
    return error(429, body, {"retry-after": str(wait_s)})


async def test_raising_the_limit_resumes_the_turn_even_after_a_restart(launch, provider, home):
    provider.configure(home)
    edit_config(home.config_file, {("budget", "token_budget"): 10})
    provider.script("Done.")
    app = await launch()
    await app.ask("Go")
    await app.close()
    app = await launch(continue_last=True)
    await app.ready("Resume")
    assert app.text.count("Paused at the turn's token budget") == 1
    assert provider.requests == []

    await app.click("Raise the limit…")
    app.send("1m")

    await app.sees("Done.")
    assert app.find("Resume") is None
    assert len(provider.requests) == 1


async def test_a_model_with_no_price_asks_first_under_a_dollar_limit(launch, provider, home):
    provider.configure(home)
    edit_config(home.config_file, {("budget", "cost_budget"): 1.0})
    provider.script("Done.")
    app = await launch()
    await app.ask("Go")
    assert provider.requests == []

    await app.click("Go on without a price")

    await app.sees("Done.")


async def test_a_quota_counts_down_and_resume_goes_on(app, provider):
    provider.script(quota(7300), "Done.")
    await app.ask("Go")
    await app.sees("Frees in 2 h 1 min")
    assert "You exceeded your current quota." in app.text
    assert app.find("Try again") is None

    await app.click("Resume")

    await app.sees("Done.")


async def test_resuming_by_itself_is_chosen_on_the_card_for_that_turn_alone(app, provider):
    provider.script(quota(1), "Done.")
    await app.ask("Go")
    await app.sees("The wait is over")
    assert len(provider.requests) == 1

    app.find("Resume by itself").click()

    await app.sees("Done.")
    assert not app.state.agent.config.budget.auto_resume


async def test_esc_takes_back_resuming_by_itself(app, provider):
    provider.script(quota(7300))
    await app.ask("Go")
    await app.sees("Go paused")
    (await app.ready("Resume by itself")).click()
    await app.sees("Go will resume")

    app.press("Esc")

    await app.sees("Go paused")
    assert not app.find("Resume by itself").isChecked()


async def test_cancel_ends_a_pause_for_good(app, launch, provider):
    provider.script(quota(7300))
    await app.ask("Go")
    await app.sees("Go paused")

    await app.click("Cancel")

    await app.until(lambda: "Go now" in app.text and app.find("Resume") is None)
    await app.close()
    app = await launch(continue_last=True)
    await app.sees("You exceeded your current quota.")
    assert app.find("Resume") is None


async def test_raising_the_limit_on_one_card_resumes_no_other(launch, provider, home):
    provider.configure(home)
    edit_config(home.config_file, {("budget", "token_budget_per_user"): 10})
    provider.script("Done.")
    app = await launch()
    await app.ask("First")
    first = app.state.conversation
    await app.click("New conversation")
    await app.until(lambda: app.state.is_new)
    await app.ask("Second")

    await app.click("Raise the limit…")
    app.send("1m")

    await app.sees("Done.")
    await app.idle()
    assert (first.turn, first.will_resume, len(provider.requests)) == (1, False, 1)
    assert "First paused" in app.text
