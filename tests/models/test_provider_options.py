import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fakes.provider import error
from ullage.domain.errors import SetupError, UllageError
from ullage.models.credentials import Credentials
from ullage.models.entries import ListedModel
from ullage.models.provider_options import (
    count_models,
    list_choices,
    make_option,
    save_gguf,
    save_model,
    try_model,
)
from ullage.providers.presets import Preset, presets
from ullage.settings.config_file import load_config


@pytest.mark.parametrize(
    ("typed", "base_url"),
    [
        (" localhost:8000/v1/ ", "http://localhost:8000/v1"),
        ("192.168.1.5:8080", "http://192.168.1.5:8080"),
        ("[::1]:8080/v1", "http://[::1]:8080/v1"),
        ("llm.example.com/v1/chat/completions", "https://llm.example.com/v1"),
        ("HTTPS://llm.example.com", "https://llm.example.com"),
    ],
)
async def test_an_address_is_taken_as_people_type_it(typed, base_url):
    assert (await make_option(None, typed, "", {})).endpoint.base_url == base_url


@pytest.mark.parametrize(
    "typed", ["", "ftp://a", "a:port", "http://[", "a b", "https://me:secret@a", "a/v1?key=secret"]
)
async def test_a_bad_address_is_refused(typed):
    with pytest.raises(SetupError, match="address"):
        await make_option(None, typed, "", {})


@given(st.text() | st.text(":/[]@.a1%"))
async def test_any_text_is_an_address_or_a_clear_refusal(typed):
    try:
        offer = await make_option(None, typed, "", {})
    except SetupError:
        return
    assert await make_option(None, offer.endpoint.base_url, "", {}) == offer


async def test_a_key_goes_only_where_it_is_safe_and_meant_to():
    preset, environ = presets()["llama.cpp"], {"LLAMA_API_KEY": "mine"}

    assert (await make_option(preset, preset.base_url, "", environ)).endpoint.key == "mine"
    assert (await make_option(preset, "https://example.com", "", environ)).endpoint.key is None
    with pytest.raises(SetupError, match="unencrypted"):
        await make_option(None, "http://example.com/v1", "mine", {})


@pytest.mark.parametrize("preset", [presets()["openai"], None])
async def test_a_pasted_key_is_not_shadowed_by_the_one_in_the_environment(home, preset):
    environ = {"OPENAI_API_KEY": "stale"}
    offer = await make_option(preset, "https://api.openai.com/v1", "fresh", environ)

    model_id = await save_model(home, offer, "gpt", plain_text=True)

    table = load_config(home.config_file).config.model[model_id]
    assert (
        Credentials(table.model_copy(update={"api_key": None}), environ).known_endpoint().key
        is None
    )


async def test_an_address_without_v1_is_completed(provider):
    offer, models = await list_choices(await make_option(None, provider.root_url, "", {}))

    assert offer.endpoint.base_url == provider.base_url
    assert [model.id for model in models] == ["fake"]


async def test_ollamas_default_is_one_that_can_call_tools(provider):
    provider.routes["/api/tags"] = {"models": [{"name": "qwen3:8b"}, {"name": "other:1b"}]}
    provider.routes["/api/show"] = lambda request: {
        "capabilities": ["completion"] + ["tools"] * (request.body["model"] == "other:1b")
    }
    ollama = Preset(id="o", name="O", base_url=provider.root_url, backend="ollama", local=True)

    _, models = await list_choices(await make_option(ollama, ollama.base_url, "", {}))

    assert [model.id for model in models] == ["other:1b", "qwen3:8b"]
    provider.routes["/api/tags"] = {"models": []}
    assert await count_models(ollama, {}) == 0


@pytest.mark.parametrize("backend", ["chat_completions", "responses", "messages", "ollama"])
async def test_every_protocol_takes_the_trial_and_is_saved(home, provider, backend):
    provider.script("OK")
    base_url = provider.root_url if backend == "ollama" else provider.base_url
    preset = Preset(id="p", name="P", base_url=base_url, backend=backend, local=True)
    offer = await make_option(preset, base_url, "", {})

    await try_model(offer, ListedModel(id="fake"))
    await save_model(home, offer, "fake")

    assert provider.requests[0].output_limit == 16
    table = load_config(home.config_file).config.model["fake"]
    assert Credentials(table, {}).known_endpoint() == offer.endpoint


async def test_a_rate_limit_passes_the_trial_and_an_empty_balance_does_not(provider):
    provider.script(error(429, "Rate limit reached."), error(402, "Insufficient credits."))
    offer = await make_option(None, provider.base_url, "", {})

    await try_model(offer, ListedModel(id="fake"))
    with pytest.raises(UllageError, match="credit"):
        await try_model(offer, ListedModel(id="fake"))


async def test_saving_keeps_other_models_and_reuses_a_models_own_table(home, tmp_path):
    home.config_file.write_text("# Mine.\n[model.m]\nbase_url = 'http://a'\napi_key = 'old'\n")
    elsewhere, same = [await make_option(None, url, "", {}) for url in ("http://b", "http://a")]

    assert await save_model(home, elsewhere, "C:\\models\\m.gguf") == "m-2"
    assert await save_gguf(home, tmp_path / "m.gguf", "M") == "m-3"
    assert await save_model(home, elsewhere, "C:\\models\\m.gguf") == "m-2"
    assert await save_model(home, same, "m") == "m"

    config = load_config(home.config_file).config
    assert (config.models.default, list(config.model)) == (None, ["m", "m-2", "m-3"])
    assert config.model["m"].api_key is None
    assert home.config_file.read_text().startswith("# Mine.\n")
