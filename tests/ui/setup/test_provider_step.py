import tomllib

import keyring
import keyring.backends.null
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtTest import QTest

from tests.fakes.keyrings import MemoryKeyring
from tests.fakes.provider import FakeProvider, error
from tests.ui.setup.clicks import click, enter, find, see, shown, until
from ullage.models.credentials import Credentials
from ullage.providers.presets import Preset
from ullage.settings.config_file import load_config
from ullage.ui.theme.tokens import colors

KEY = "sk-the-right-key"


@pytest.fixture
def acme(provider):
    provider.key = KEY
    provider.respond_with(lambda _: "OK")
    return Preset(id="acme", name="Acme", base_url=provider.base_url, env_key="ACME_KEY")


async def paste(page, key):
    await click(page, "Use an API key")
    await enter(page, "API key", key)
    await click(page, "Continue")


async def key_in_use(home, environ):
    config = load_config(home.config_file).config
    table = config.model[config.models.default]
    return (await Credentials(table, environ).endpoint(refused=True)).key


async def test_a_key_in_the_environment_takes_two_clicks(home, provider, acme, open_page):
    provider.routes["/v1/models"] = {"data": [{"id": "a-embed"}, {"id": "a-1"}, {"id": "a-2"}]}
    page = open_page({"ACME_KEY": KEY}, hosted_presets=[acme])
    await see(page, "Use the key in ACME_KEY")
    assert not provider.lookups

    await click(page, "Acme")
    await click(page, "Use this model")

    assert await until(lambda: page.ids) == ["a-2"]
    assert tomllib.loads(home.config_file.read_text()) == {
        "models": {"default": "a-2"},
        "model": {
            "a-2": {
                "base_url": provider.base_url,
                "model": "a-2",
                "env_key": "ACME_KEY",
                "all_models": True,
            }
        },
    }


async def test_a_running_server_is_offered_and_needs_no_keyring(provider, open_page):
    provider.script("OK")
    with FakeProvider() as website:
        website.routes["/v1/models"] = {"hello": "world"}
        local = [
            Preset(id="one", name="Studio", base_url=provider.base_url, local=True),
            Preset(id="two", name="Website", base_url=website.base_url, local=True),
        ]
        page = open_page(local_presets=local)
        await see(page, f"Running at 127.0.0.1:{provider.port}, with 1 model")
        assert not find(page, "Website")

        await click(page, "Studio")
        await click(page, "Use this model")

        assert await until(lambda: page.ids) == ["fake"]


async def test_a_pasted_key_goes_to_the_keyring_alone(home, acme, open_page, use_keyring):
    use_keyring(MemoryKeyring())
    page = open_page(hosted_presets=[acme])

    await paste(page, f" {KEY} ")
    await click(page, "Use this model")

    await until(lambda: page.ids)
    assert await key_in_use(home, {}) == KEY
    assert KEY not in home.config_file.read_text()


@pytest.mark.parametrize("list_is_public", [False, True])
async def test_a_wrong_key_is_not_saved(home, provider, acme, open_page, list_is_public):
    if list_is_public:
        provider.key = None
        provider.script(error(401, "No auth credentials found"))
    page = open_page(hosted_presets=[acme])

    await paste(page, "sk-a-wrong-key")
    if list_is_public:
        await click(page, "Use this model")

    await see(page, "did not accept the key")
    assert not find(page, "Save the key in config.toml")
    assert not home.config_file.exists()


@pytest.mark.parametrize("switched_off", [False, True])
async def test_with_no_keyring_plain_text_must_be_asked_for(
    home, acme, open_page, use_keyring, switched_off
):
    if switched_off:
        use_keyring(keyring.backends.null.Keyring())
    page = open_page(hosted_presets=[acme])

    await paste(page, KEY)
    await click(page, "Use this model")
    await see(page, "start Ullage with the key in ACME_KEY")
    assert not home.config_file.exists()

    await click(page, "Save the key in config.toml")
    await until(lambda: page.ids)
    assert await key_in_use(home, {}) == KEY


async def test_a_locked_keyring_leaves_the_page_working(home, acme, open_page, use_keyring):
    locked = use_keyring(MemoryKeyring())
    locked.unlocked.clear()
    page = open_page(hosted_presets=[acme])
    try:
        await paste(page, KEY)
        await click(page, "Use this model")
        await see(page, "Saving…")

        await click(page, "Back")

        assert "Choose a model" in shown(page)
        assert not home.config_file.exists()
    finally:
        locked.unlocked.set()


async def test_a_key_never_follows_a_change_of_provider(acme, open_page):
    page = open_page(hosted_presets=[acme])
    await paste(page, KEY)
    await see(page, "Model")

    QTest.keyClick(find(page, "Provider"), Qt.Key.Key_Down)

    assert find(page, "API key").text() == ""
    assert not find(page, "Model")


async def test_any_server_works_by_keyboard_even_without_a_list(provider, open_page):
    provider.routes["/v1/models"] = error(404)
    provider.script("OK")
    page = open_page()
    await click(page, "Connect to a server")

    await enter(page, "Address", f"{provider.base_url}/chat/completions")
    QTest.keyClick(page.focusWidget(), Qt.Key.Key_Return)
    await see(page, "This server lists no models")
    assert not find(page, "Use this model")
    await enter(page, "Model", "team/<b>own</b>-7")
    QTest.keyClick(page.focusWidget(), Qt.Key.Key_Return)

    await until(lambda: page.ids)
    assert provider.requests[0].body["model"] == "team/<b>own</b>-7"


async def test_typing_searches_the_list_legibly(provider, acme, open_page):
    provider.routes["/v1/models"] = {"data": [{"id": "a-Mini"}, {"id": "b"}]}
    page = open_page(hosted_presets=[acme])
    await paste(page, KEY)

    await enter(page, "Model", "mini")

    search = find(page, "Model").completer()
    assert (search.completionCount(), search.currentCompletion()) == (1, "a-Mini")
    picture = search.popup().grab().toImage()
    assert picture.pixelColor(picture.width() - 9, 9) == QColor(colors().surface)
    search.popup().hide()


async def test_only_a_cancellable_page_can_be_left(open_page):
    page, left = open_page(), []
    page.cancelled.connect(lambda: left.append(True))
    QTest.keyClick(page.focusWidget(), Qt.Key.Key_Escape)
    assert not find(page, "Cancel")
    assert not left

    page.set_cancellable(True)
    await click(page, "Cancel")

    assert left == [True]


async def test_a_workspace_id_is_asked_for_only_when_the_key_needs_one(
    home, provider, acme, open_page
):
    provider.workspace = "wrkspc_01A"
    page = open_page({"ACME_KEY": KEY}, hosted_presets=[acme])
    await click(page, "Acme")
    await see(page, "needs the ID of a workspace")

    await enter(page, "Workspace ID", "wrkspc_01A")
    await click(page, "Continue")
    await click(page, "Use this model")

    (model_id,) = await until(lambda: page.ids)
    saved = load_config(home.config_file).config.model[model_id]
    assert saved.extra_headers == {"anthropic-workspace-id": "wrkspc_01A"}
