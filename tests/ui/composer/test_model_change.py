"""Before a change of model, the window says whether the conversation fits and what it costs."""

import pytest

from tests.fakes.provider import call


@pytest.fixture
async def picking(launch, provider, home, project):
    provider.configure(home, context_window=200_000)
    provider.configure(home, "dear", context_window=200_000, price={"input": 10, "output": 50})
    provider.configure(home, "small", context_window=6_000)
    (project / "big.txt").write_text("a marker and more words\n" * 1200)
    provider.script(call("read_file", path="big.txt"), "Read it.")
    app = await launch()
    await app.ask("Read it")
    await app.click("Model")
    return app


async def test_the_picker_describes_the_highlighted_model(picking):
    await picking.sees("Point at another model")
    picking.press("Down")

    await picking.sees("The conversation fits: ~")
    assert "With a cold cache, the next request costs ~$0." in picking.text


async def test_a_model_that_is_too_small_is_used_only_if_the_user_agrees(picking):
    await picking.choose("Models", "small")
    await picking.sees("Switch to small?")
    assert "The conversation does not fit" in picking.text
    await picking.click("Cancel")
    assert picking.state.conversation.model_id == "fake"

    await picking.click("Model")
    await picking.choose("Models", "small")
    await picking.click("Switch")
    await picking.sees("Model: small")
