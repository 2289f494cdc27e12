"""Which models there are, and which key each one gets."""

import subprocess
import sys

import keyring
import pytest
from keyring.backend import KeyringBackend

from tests.fakes.catalogs import send
from tests.fakes.provider import FakeProvider, error
from ullage.domain.errors import SetupError
from ullage.domain.window import Source, Window
from ullage.models.credentials import Credentials
from ullage.settings.config_file import edit_config, load_config
from ullage.settings.keys import keep_key
from ullage.settings.schema import ModelTable

KEY = "sk-0123456789"
GROKS = ["grok-4.7", "grok-4.6", "grok-4.5"]


@pytest.fixture
def memory_keyring():
    class Memory(KeyringBackend):
        priority = 1

        def __init__(self):
            self.passwords = {}

        def get_password(self, service, username):
            return self.passwords.get((service, username))

        def set_password(self, service, username, password):
            self.passwords[service, username] = password

    before = keyring.get_keyring()
    keyring.set_keyring(Memory())
    yield
    keyring.set_keyring(before)


def ids(catalog, **options):
    return [info.id for info in catalog.models(**options)]


def custom_endpoint(home, provider):
    edit_config(home.config_file, {("endpoints", "models_base_url"): provider.base_url})


async def test_the_default_is_the_chosen_then_the_first_then_whatever_has_a_key(home, launcher):
    environ = {"XAI_API_KEY": KEY, "ANTHROPIC_API_KEY": " "}
    assert (await launcher.launch()).default_id is None
    assert ids(launcher.catalog) == []
    assert "grok-4.5" in ids(launcher.catalog, keyless=True)

    catalog = await launcher.launch(environ)
    assert (catalog.default_id, ids(catalog)) == ("grok-4.7", GROKS)
    assert catalog.models()[0].window == Window(500_000, Source.BUILT_IN)
    edit_config(home.config_file, {("model", "mine", "gguf"): "mine.gguf"})
    assert (await launcher.launch(environ)).default_id == "mine"
    edit_config(home.config_file, {("models", "default"): "grok-4.5"})
    assert (await launcher.launch(environ)).default_id == "grok-4.5"


async def test_a_good_list_replaces_the_built_in_one(provider, home, launcher):
    rows = [{"id": "a", "model": "a-1", "name": "Aye", "contextWindow": 9000}, {"id": "grok-4.5"}]
    provider.routes["/v1/models"] = {"data": rows}
    provider.script("Hi.", "Hi.")
    custom_endpoint(home, provider)

    catalog = await launcher.launch()
    for model_id in (catalog.default_id, "a"):
        await send(await catalog.open(model_id))

    infos = [(info.id, info.name, info.window.tokens) for info in catalog.models()]
    assert infos == [("grok-4.5", "Grok 4.5", 500_000), ("a", "Aye", 9000)]
    assert "grok-4.6" not in ids(catalog, keyless=True)
    sent = [(request.path, request.body["model"]) for request in provider.requests]
    assert sent == [("/v1/responses", "grok-4.5"), ("/v1/chat/completions", "a-1")]


async def test_a_failed_list_is_a_notice_and_leaves_the_built_in_one(provider, home, launcher):
    provider.routes["/v1/models"] = error(500)
    custom_endpoint(home, provider)
    catalog = await launcher.launch()

    [notice] = await catalog.refresh()

    assert str(provider.port) in notice.message
    assert ids(catalog) == GROKS
    assert (await catalog.open("unlisted")).window.source is Source.ASSUMED


async def test_a_listed_model_outranks_a_built_in_one_that_has_no_key(provider, home, launcher):
    provider.routes["/v1/models"] = {
        "data": [{"id": "openai/gpt-oss-120b", "context_length": 9000}]
    }
    shared = {"base_url": provider.base_url, "api_key": KEY}
    edit_config(home.config_file, {("model_providers", "openrouter"): shared})

    assert (await launcher.model("openai/gpt-oss-120b")).window == Window(9000, Source.LISTED)


async def test_a_switch_takes_its_window_from_memory(provider, home, launcher):
    rows = [{"id": "fake", "contextWindow": 9000}, {"id": "b", "contextWindow": 7000}]
    provider.routes["/v1/models"] = {"data": rows}
    provider.configure(home)
    provider.configure(home, "b")
    first = await launcher.model()

    assert (await launcher.catalog.open("b")).window == Window(7000, Source.LISTED)
    assert await launcher.catalog.open("fake") is first
    assert len(provider.lookups) == 1


async def test_a_window_can_be_set_for_a_model_that_has_no_table(provider, home, launcher):
    provider.routes["/v1/models"] = {"data": [{"id": name, "contextWindow": 9000} for name in "ab"]}
    custom_endpoint(home, provider)

    await (await launcher.model("b")).set_window(5000)

    assert (await launcher.model("b")).window == Window(5000, Source.CONFIG)
    assert launcher.catalog.default_id == "a"


async def test_an_open_model_follows_its_table_to_another_server(provider, home, launcher):
    provider.listed_window = 9000
    provider.configure(home)
    model = await launcher.model()

    with FakeProvider(listed_window=7000) as other:
        other.configure(home)
        other.script("Hi.")
        launcher.catalog.reconfigure(load_config(home.config_file).config)
        await model.prepare()
        await send(model)

    assert (model.window.tokens, len(other.requests)) == (7000, 1)


@pytest.mark.parametrize(
    ("table", "model_id", "advice"),
    [
        ({"gguf": "a"}, "Mien", "Did you mean mine"),
        ({"name": "Mine"}, "mine", "base_url"),
        ({"model_provider": "antropic"}, "mine", "Did you mean anthropic"),
    ],
)
async def test_a_model_that_can_not_be_opened_says_why(home, launcher, table, model_id, advice):
    edit_config(home.config_file, {("model", "mine"): table})

    with pytest.raises(SetupError, match=advice):
        await launcher.model(model_id)


async def test_keys_and_headers_come_from_a_shared_table_and_are_known_as_secrets(
    provider, home, launcher
):
    shared = {
        "base_url": provider.base_url,
        "env_key": ["UNSET", "MY_KEY"],
        "extra_headers": {"X-Title": "A long title"},
        "env_http_headers": {"X-Team-Token": "TEAM", "X-Absent": "UNSET"},
    }
    changes = {("model_providers", "work"): shared, ("model", "fake", "model_provider"): "work"}
    edit_config(home.config_file, changes)
    provider.key = KEY
    provider.script("Hi.")

    await send(await launcher.model(environ={"MY_KEY": f"{KEY}\r\n", "TEAM": "team-012345"}))

    assert provider.requests[0].headers["x-team-token"] == "team-012345"
    assert "x-absent" not in provider.requests[0].headers
    assert launcher.catalog.secrets() == {KEY, "team-012345"}


@pytest.mark.parametrize(
    ("keys", "key"),
    [
        ({"base_url": "https://API.openai.com:443/v1"}, KEY),
        ({"base_url": "https://api.openai.com/v1", "env_key": []}, None),
        ({"base_url": "http://api.openai.com/v1"}, None),
        ({"base_url": "https://api.openai.com.example.test/v1"}, None),
        ({"base_url": "https://example.test/v1", "model_provider": "openai"}, None),
    ],
)
def test_a_presets_variable_is_for_its_own_origin_alone(keys, key):
    assert Credentials(ModelTable(**keys), {"OPENAI_API_KEY": KEY}).known_endpoint().key == key


async def test_a_missing_key_says_where_to_put_it_and_is_found_once_it_is_there(
    provider, home, launcher, memory_keyring
):
    provider.key, provider.listed_window = KEY, 9000
    provider.configure(home, env_key="MY_KEY")
    with pytest.raises(SetupError, match="MY_KEY"):
        await launcher.model()
    assert provider.lookups == []

    await keep_key(provider.base_url, KEY)
    model = await launcher.catalog.open("fake")
    await model.prepare()

    assert model.window.tokens == 9000
    assert KEY in launcher.catalog.secrets()


async def test_a_local_server_that_wants_a_key_gets_the_keyrings_latest(
    provider, home, launcher, memory_keyring
):
    provider.configure(home, context_window=9000)
    provider.respond_with(lambda _: "Hi.")
    model = await launcher.model()

    for provider.key in (KEY, "sk-9876543210"):
        await keep_key(provider.base_url, provider.key)
        assert (await send(model))[-1].message.text == "Hi."


SLOW_IMPORTS = """
import asyncio, os, sys
from ullage.domain.messages import Prompt, UserMessage
from ullage.models.catalog import Catalog
from ullage.settings.config_file import load_config
from ullage.settings.home import Home

async def main():
    home = Home.find()
    catalog = Catalog(load_config(home.config_file).config, home, os.environ)
    model = await catalog.open("fake")
    await model.prepare()
    prompt = Prompt("", [], [UserMessage(text="Hi.")])
    [item async for item in model.stream(prompt, conversation_id="c", estimated_input=1)]
    await catalog.close()
    print(*{"genai_prices", "keyring", "truststore", "rich", "psutil"} & set(sys.modules))

asyncio.run(main())
"""


def test_a_first_request_imports_nothing_slow_that_it_can_do_without(provider, home):
    provider.configure(home)
    provider.respond_with(lambda _: "Hi.")

    runs = [
        subprocess.check_output([sys.executable, "-c", SLOW_IMPORTS], text=True) for _ in range(2)
    ]

    assert [run.split() for run in runs] == [["genai_prices"], []]
