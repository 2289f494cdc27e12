"""One picker has every model and the efforts, and the button shows what is in use."""

import pytest

from tests.fakes.efforts import effort_in
from tests.fakes.provider import error, reply


@pytest.fixture
async def picker(launch, provider, home):
    provider.configure(home, "grok-4.7", price={"input": 2, "output": 6.5})
    provider.configure(home, "gpt-4.1", context_window=64_000, price={"input": 0, "output": 0})
    provider.configure(home, "mine", name="<b>Mine</b>", model_provider="groq")
    app = await launch()
    await app.sees("Model: Grok 4.7")
    return app


def efforts(app):
    return [line[8:] for line in app.text.splitlines() if line.startswith("Effort: ")]


async def test_each_model_has_its_window_and_price_and_is_found_by_its_provider(picker):
    await picker.click("Model")

    await picker.sees("500k window · $2 in, $6.50 out")
    assert "64k window · free" in picker.text
    picker.type("groq")
    [line] = picker.find("Models").lines
    assert (line.text, line.note) == ("<b>Mine</b>", "Groq")
    assert line.detail.endswith("window (assumed) · price unknown")
    picker.type("?")
    picker.press("Return")
    assert "No model matches" in picker.text


async def test_only_the_models_own_efforts_are_offered(picker, provider):
    provider.script("Done.")
    await picker.click("Model")
    await picker.until(lambda: efforts(picker))
    assert efforts(picker) == ["Default", "Low", "Medium", "High", "Extra high"]

    await picker.click("Effort: Extra high")
    await picker.sees("Model: Grok 4.7 · Extra high")
    await picker.ask("Think.")
    assert effort_in(provider.requests[-1].body) == "xhigh"

    picker.send("/model gpt")
    await picker.sees("Model: gpt-4.1")
    await picker.click("Model")
    await picker.sees("gpt-4.1 has no efforts.")
    assert efforts(picker) == []


async def test_an_effort_that_the_server_refuses_is_not_shown_as_in_use(picker, provider):
    provider.respond_with(lambda sent: error(400, "No.") if effort_in(sent.body) else "Done.")
    picker.send("/effort high")
    await picker.sees("Model: Grok 4.7 · High")

    await picker.ask("Think.")

    await picker.until(lambda: "Model: Grok 4.7" in picker.text.splitlines())


async def test_the_commands_open_the_picker_for_the_keyboard(picker):
    picker.send("/effort ")
    await picker.until(lambda: picker.window.focusWidget() is picker.find("Effort: Default"))
    picker.press("Right")
    picker.press("Right")
    picker.press("Return")
    await picker.sees("Model: Grok 4.7 · Medium")

    picker.send("/model ")
    await picker.ready("Search models")
    picker.send("mine")
    await picker.sees("Model: <b>Mine</b> · Medium")


async def test_the_button_keeps_the_running_turns_model_until_it_ends(picker, provider):
    provider.script(reply("Slowly.").stalled())
    picker.send("Go on.")
    await picker.until(provider.stalling.is_set)

    await picker.click("Model")
    await picker.choose("Models", "gpt-4.1")

    await picker.sees("From the next turn: gpt-4.1")
    assert "Model: Grok 4.7" in picker.text
    provider.release()
    await picker.sees("Model: gpt-4.1")
    assert "From the next turn" not in picker.text
