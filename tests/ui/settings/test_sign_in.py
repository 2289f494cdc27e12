import webbrowser

import pytest

from ullage.cli.arguments import parse
from ullage.cli.login import run_login


@pytest.fixture
async def app(vendor, launch):
    await run_login(parse(["login", "chatgpt"]))
    app = await launch()
    app.state.page_wanted.emit("settings/Providers and keys")
    await app.sees("Signed in as me@example.com.")
    return app


async def test_a_plan_is_signed_out_of_and_in_to_again(app, vendor):
    await app.click("Sign out")
    await app.sees("Signed out of ChatGPT.")
    assert (vendor.keyring.keys, vendor.refresh_tokens) == ({}, {})

    await app.click("Sign in")
    await app.sees("Signed in to ChatGPT as me@example.com.")
    vendor.script("Hello from the plan.")
    await app.click("Back to the conversation")
    await app.ask("Hello?")

    assert (len(vendor.requests), vendor.refusals) == (1, [])


async def test_a_sign_in_can_be_cancelled(app, monkeypatch):
    opened = []
    monkeypatch.setattr(webbrowser, "open", opened.append)
    await app.click("Sign out")

    await app.click("Sign in")
    await app.until(lambda: opened)
    await app.click("Cancel")

    await app.sees("Signed out.")
    assert not app.find("Copy the link")
