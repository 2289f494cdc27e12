"""An error has the button that mends it, and doesn't send the user to config.toml."""

import re

import pytest

from tests.fakes.provider import error
from ullage.providers.errors import Fault
from ullage.settings.config_file import edit_config
from ullage.ui.remedies import for_the_window


@pytest.mark.parametrize("fault", Fault)
def test_advice_keeps_its_cause_and_names_no_file_or_command(fault):
    message = fault.advice.format(server="api.a.test", status=400)

    shown = for_the_window(fault.code, message)

    assert not re.search(r"config\.toml|`ullage", shown)
    assert shown.startswith(message.partition(". ")[0])


@pytest.mark.parametrize(
    ("refusal", "button", "leads_to"),
    [
        (error(401, "Incorrect API key."), "Change the key…", "Add a provider…"),
        (error(404, "No such model."), "Model settings…", "Model id"),
        (error(402, "Insufficient credits."), "Choose another model…", "Add a model…"),
    ],
)
async def test_the_button_leads_to_where_it_is_mended(app, provider, refusal, button, leads_to):
    provider.script(refusal)
    await app.ask("Go")
    await app.ready("Try again")
    assert "config.toml" not in app.text

    await app.click(button)

    await app.sees(leads_to)


async def test_a_model_with_no_price_can_be_given_one(launch, provider, home):
    provider.configure(home)
    edit_config(home.config_file, {("budget", "cost_budget"): 1.0})
    app = await launch()
    await app.ask("Go")
    await app.sees("has no known price")
    assert not re.search(r"config\.toml|cost_budget", app.text)
    assert app.text.count("has no known price") == 1

    await app.click("Set a price…")

    await app.sees("Dollars a million tokens")


async def test_an_error_outside_a_turn_has_its_button_too(app):
    app.state.tasks.spawn(app.state.conversation.switch_model("no-such-model"))

    await app.sees("There is no model called no-such-model.")
    assert "config.toml" not in app.text
    assert app.find("Choose another model…")
