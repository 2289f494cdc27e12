import re

import pytest
from PySide6.QtGui import QInputMethodEvent
from PySide6.QtWidgets import QApplication

from tests.fakes.provider import reply
from ullage.domain.window import parse_tokens


async def test_shift_enter_breaks_the_line_and_enter_sends_it_as_typed(app, provider):
    provider.script("Yes.")
    app.type("<b>one</b>\u00a0*")
    app.press("Shift+Return")

    await app.ask("two")

    assert provider.requests[0].messages[-1]["content"] == "<b>one</b>\u00a0*\ntwo"
    assert "<b>one</b>" in app.text
    assert app.draft == ""


async def test_the_enter_that_ends_a_composition_does_not_send(app, provider):
    provider.script("はい")
    editor = app.find("Message")
    app.type("これは")
    QApplication.sendEvent(editor, QInputMethodEvent("にほんご", []))

    app.press("Return")
    commit = QInputMethodEvent()
    commit.setCommitString("日本語")
    QApplication.sendEvent(editor, commit)
    assert app.draft == "これは日本語"
    await app.ask("")

    assert [request.messages[-1]["content"] for request in provider.requests] == ["これは日本語"]


async def test_a_prompt_sent_before_the_agent_has_loaded_waits_for_it(launch, provider, home):
    provider.configure(home)
    provider.script("Here now.")
    app = await launch(wait=False)

    app.send("Early")
    app.type("and more")

    assert app.state.agent is None
    await app.sees("Here now.")
    assert app.draft == "and more"


async def test_a_prompt_that_cannot_be_sent_comes_back(launch, provider, home):
    provider.configure(home)
    app = await launch(model="nonesuch")

    app.send("Keep me")

    await app.sees("There is no model called nonesuch")
    assert app.draft == "Keep me"


async def test_each_conversation_keeps_its_draft_across_switches_and_restarts(
    app, launch, provider
):
    provider.script("One.")
    await app.ask("First")
    app.type("for the first")
    await app.click("New conversation")
    await app.until(lambda: app.draft == "")
    app.type("for a new one")
    await app.close()

    app = await launch()

    await app.until(lambda: app.draft == "for a new one")
    await app.choose("Conversations", "First")
    await app.until(lambda: app.draft == "for the first")


async def test_a_prompt_survives_quitting_before_the_agent_has_loaded(launch, provider, home):
    provider.configure(home)
    app = await launch(wait=False)
    app.send("Sent")
    app.type("typed")
    await app.close()

    app = await launch()

    await app.until(lambda: app.draft == "Sent\n\ntyped")
    assert provider.requests == []


async def test_a_sent_prompt_is_no_longer_a_draft(app, launch, provider, home):
    provider.script("Yes.")
    app.type("Secret")
    await app.until(lambda: list(home.data_dir.glob("drafts/*.txt")))
    await app.ask("")

    await app.close()

    assert list(home.data_dir.glob("drafts/*")) == []


async def test_one_model_among_hundreds_is_found_from_the_keyboard(launch, provider, home):
    provider.configure(home)
    with home.config_file.open("a") as config:
        for number in range(300):
            config.write(f'[model.m{number}]\nbase_url = "{provider.base_url}"\n')
    provider.script("Hello.")
    app = await launch()

    await app.click("Model")
    app.type("M21")
    app.press("Down")
    app.press("Return")
    await app.sees("Model: m210")
    await app.ask("Hi")

    assert provider.requests[0].body["model"] == "m210"


async def test_the_window_can_be_set_and_reset_from_the_meter(launch, provider, home):
    provider.configure(home)
    app = await launch()
    assert "200,000 assumed" in app.find("Context").text()
    assert "is assumed" in app.find("Context").toolTip()

    await app.click("Context")
    await app.click("Window size")
    app.send("lots")
    assert "Write a number" in app.text
    app.press("Ctrl+A")
    app.send("64k")
    await app.sees("/ 64,000 ·")
    assert "Set in config.toml\nin use · 64,000" in app.text

    await app.click("Reset")
    await app.sees("200,000 assumed")


async def test_a_message_sent_during_a_turn_waits_and_then_steers_it(app, provider):
    provider.script(reply("Looking at it.", chunk_chars=7).stalled(after=1), "Tabs it is.")
    app.send("Go")
    await app.sees("Looking")

    app.send("Use tabs")
    await app.sees("At the next step:\nUse tabs")
    provider.release()

    await app.sees("Tabs it is.")
    assert "At the next step" not in app.text
    assert provider.requests[-1].messages[-1]["content"] == "Use tabs"


async def test_a_send_with_nothing_cached_shows_its_cost(launch, provider, home):
    provider.configure(home, price={"input": 10, "output": 10})
    provider.configure(home, "other", price={"input": 20, "output": 20})
    provider.script("Read.")
    app = await launch()
    app.find("Message").set_text("word " * 30_000)
    await app.ask("")
    assert "afresh" not in app.text

    await app.click("Model")
    await app.choose("Models", "other")
    await app.click("Switch")

    await app.sees("afresh")
    tokens, cost = re.search(r"~([\d,]+) tokens afresh, for ~\$([\d.]+\d)", app.text).groups()
    assert float(cost) == round(int(tokens.replace(",", "")) * 20 / 10**6, 2)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [("32768", 32768), (" 32,768 ", 32768), ("1.000.000", 10**6), ("128K", 128_000)]
    + [(bad, None) for bad in ("", "0", "-5", "1.5k", "9" * 5000)],
    ids=lambda value: str(value)[:12],
)
def test_sizes_are_read_as_people_write_them(text, tokens):
    assert parse_tokens(text) == tokens


async def test_a_slash_command_is_answered_without_the_model(app, provider):
    app.send("/help")

    await app.sees("/compact")
    assert provider.requests == []
