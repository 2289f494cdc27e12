import webbrowser
from dataclasses import replace

import pytest
from PySide6.QtGui import QGuiApplication

from tests.fakes.catalogs import send
from tests.fakes.keyrings import MemoryKeyring
from tests.ui.setup.clicks import click, enter, find, see, until
from ullage.providers.presets import presets
from ullage.settings.config_file import load_config
from ullage.settings.keys import keep_key


@pytest.mark.parametrize(("name", "saved"), [("ChatGPT", "chatgpt/gpt-sol"), ("OpenRouter", "one")])
async def test_signing_in_takes_two_clicks(vendor, open_page, launcher, name, saved):
    vendor.respond_with(lambda _: "OK")
    page = open_page(hosted_presets=vendor.presets())

    await click(page, f"Continue with {name}")
    await see(page, f"Signed in to {name}")
    await click(page, "Use this model")

    assert await until(lambda: page.ids) == [saved]
    await send(await launcher.model())
    assert (len(vendor.requests), vendor.refusals) == (2, [])


async def test_a_declined_sign_in_can_be_tried_again(vendor, open_page):
    vendor.declines = True
    page = open_page(hosted_presets=vendor.presets())

    await click(page, "Continue with ChatGPT")
    await see(page, "was declined")
    vendor.declines = False
    await click(page, "Try again")

    await see(page, "as me@example.com")


async def test_without_a_browser_the_link_can_be_copied(vendor, open_page, monkeypatch):
    opened = []
    monkeypatch.setattr(webbrowser, "open", opened.append)
    page = open_page(hosted_presets=vendor.presets())

    await click(page, "Continue with ChatGPT")
    await click(page, "Copy the link")

    assert await until(lambda: opened) == [QGuiApplication.clipboard().text()]
    await click(page, "Back")
    assert find(page, "Continue with ChatGPT")


async def test_a_second_model_needs_no_address_or_key_and_is_not_the_default(
    home, provider, open_page, use_keyring, launcher
):
    use_keyring(MemoryKeyring())
    provider.key = "sk-the-right-key"
    await keep_key(provider.base_url, provider.key)
    provider.configure(home, extra_headers={"x-team": "blue"})
    provider.routes["/v1/models"] = {"data": [{"id": name} for name in ("fake", "two", "three")]}
    provider.respond_with(lambda _: "OK")
    page, server = open_page(), f"127.0.0.1:{provider.port}"

    await click(page, f"Another model from {server}")
    await enter(page, "Model", "two")
    await click(page, "Use this model")

    assert await until(lambda: page.ids) == ["two"]
    await (catalog := await launcher.launch()).refresh()
    assert catalog.default_id == "fake"
    assert [model.id for model in catalog.models()] == ["fake", "two", f"{server}/three"]
    model = await launcher.model(f"{server}/three")
    await model.set_window(9000)
    await send(await launcher.model(model.id))
    request = provider.requests[-1]
    assert (request.body["model"], request.headers["x-team"]) == ("three", "blue")


async def test_a_cloud_takes_an_address_a_command_and_a_name(
    home, provider, open_page, monkeypatch
):
    template = "http://127.0.0.1:RESOURCE/v1"
    azure = replace(presets()["azure"], base_url=template, key_command="exit 1")
    monkeypatch.setitem(presets(), "azure", azure)
    provider.key = "short-lived"
    provider.script("OK")
    page = open_page()

    await click(page, "Use your company's cloud")
    await enter(page, "Address", "https://a.example/v1")
    await click(page, "Continue")
    await see(page, "not an address of Azure OpenAI")
    await enter(page, "Address", provider.base_url)
    await enter(page, "Key command", "echo short-lived")
    await click(page, "Continue")
    await enter(page, "Model", "our-deployment")
    await click(page, "Use this model")

    assert await until(lambda: page.ids) == ["our-deployment"]
    table = load_config(home.config_file).config.model["our-deployment"]
    assert (table.model_provider, table.key_command) == ("azure", "echo short-lived")
    assert (table.base_url, table.all_models) == (provider.base_url, False)
