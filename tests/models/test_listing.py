"""Each server's way of publishing its windows."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fakes.catalogs import send, until
from tests.fakes.json_values import spoiled
from tests.fakes.provider import error, overflow
from ullage.domain.window import Source, Window
from ullage.models.entries import ModelListing, read_entries, rows_of
from ullage.models.listing import list_models, window_to_ask
from ullage.providers.interface import Endpoint, ProviderError

GIB = 2**30
LLAMA_8B = {
    "general.architecture": "llama",
    "llama.context_length": 131_072,
    "llama.block_count": 32,
    "llama.embedding_length": 4096,
    "llama.attention.head_count": 32,
    "llama.attention.head_count_kv": 8,
}


def usual(**fields):
    return {"/v1/models": {"data": [{"id": "fake", **fields}]}}


def as_ollama(provider, trained=131_072):
    """Loads what a request asks for, as far as the model allows."""

    def running(_):
        asked = [sent.body["options"]["num_ctx"] for sent in provider.requests[-1:]]
        return {
            "models": [{"name": "fake:latest", "context_length": min(n, trained)} for n in asked]
        }

    provider.respond_with(lambda _: "Hi.")
    provider.routes = {
        "/api/tags": {"models": [{"name": "fake:latest", "digest": "1"}]},
        "/api/show": {"model_info": {"x.context_length": trained}, "capabilities": ["tools"]},
        "/api/ps": running,
    }


@pytest.mark.parametrize(
    "routes",
    [
        usual(contextWindow=32768, context_window=1, _meta={"contextWindow": 2}),
        usual(context_window=32768, _meta={"contextWindow": 2}),
        usual(_meta={"contextWindow": 32768, "totalContextTokens": 2}),
        usual(_meta={"totalContextTokens": "32768"}),
        usual(context_length=1_048_576, top_provider={"context_length": 32768}),
        usual(context_window=400_000, max_input_tokens=32768),
        usual(max_context_length=32768),
        usual(max_model_len=32768),
        usual(owned_by="llamacpp", meta={"n_ctx": 32768, "n_ctx_train": 262_144}),
        usual(id="any.gguf", owned_by="llamacpp", meta={"n_ctx_train": 262_144})
        | {"/props": {"default_generation_settings": {"n_ctx": 32768}}},
        usual(meta={"n_ctx_train": 262_144})
        | {"/props": {"default_generation_settings": {"n_ctx": 32768}}},
        usual() | {"/api/v1/models": {"models": [
            {"key": "fake", "max_context_length": 262_144,
             "loaded_instances": [{"config": {"context_length": 32768}}]}]}},
        usual() | {"/api/v0/models": {"data": [
            {"id": "fake", "max_context_length": 262_144, "loaded_context_length": 32768}]}},
        usual() | {"/model/info": {"data": [
            {"model_name": "fake", "model_info": {"max_input_tokens": 32768}}]}},
        usual(id="fake-20260101", max_input_tokens=32768),
    ],
)  # fmt: skip
async def test_the_window_is_found_wherever_it_is_published(provider, home, launcher, routes):
    provider.routes = routes
    provider.configure(home)

    assert (await launcher.model()).window == Window(32768, Source.LISTED)


async def test_gemini_is_asked_on_its_own_route_with_its_own_header(provider):
    entry = {"name": "models/gemini-9", "inputTokenLimit": 1_048_576, "outputTokenLimit": 65_536}
    provider.routes["/v1beta/models"] = {"models": [entry]}

    [listed] = await list_models(Endpoint(base_url=f"{provider.root_url}/v1beta/openai", key="k"))

    assert (listed.id, listed.window_tokens, listed.output_tokens) == (
        "gemini-9",
        1_048_576,
        65_536,
    )
    assert provider.lookups[0].headers["x-goog-api-key"] == "k"


async def test_a_wrong_key_is_an_error_and_not_an_empty_list(provider):
    provider.key = "right"

    with pytest.raises(ProviderError, match="did not accept the key"):
        await list_models(Endpoint(base_url=provider.base_url, key="wrong"))


def test_a_malformed_entry_or_a_window_of_0_is_dropped_alone():
    bad = [{"id": "a", "contextWindow": value} for value in (0, -1, "big", True, [], 1e99)]
    rows = [*bad, {"id": 7}, {}, {"id": "a\nb"}, {"id": "good"}, {"id": "good", "contextWindow": 1}]

    assert [(entry.id, entry.window_tokens) for entry in read_entries(rows)] == [("good", None)]


names = st.sampled_from(
    ["id", "name", "meta", "n_ctx", "context_window", "capabilities", "apiBackend", "max_tokens"]
)
values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner),
    max_leaves=4,
)


@given(st.dictionaries(names, values))
def test_no_entry_spoils_its_neighbours(row):
    entries = read_entries([{"id": "odd"} | row, {"id": "good"}])

    assert entries[-1].id == "good"
    assert all(entry.model_dump_json() for entry in entries)


LIST = {
    "data": [
        {
            "id": "one",
            "context_length": 9000,
            "top_provider": {"context_length": 8000, "max_completion_tokens": 100},
            "pricing": {"prompt": "0.1", "completion": "0.2"},
            "model_info": {"input_cost_per_token": 0.1, "output_cost_per_token": 0.2},
            "loaded_instances": [{"config": {"context_length": 4096}}],
        }
    ]
}


@given(spoiled(LIST))
def test_a_list_that_is_wrong_anywhere_gives_only_sound_entries_that_can_be_saved(document):
    listing = ModelListing(models=read_entries(rows_of(document)))

    assert all(entry.window_tokens is None or entry.window_tokens > 0 for entry in listing.models)
    assert ModelListing.model_validate_json(listing.model_dump_json()) == listing


async def test_a_model_that_loads_on_demand_is_measured_once_it_has_loaded(
    provider, home, launcher
):
    entry = {"id": "fake", "max_context_length": 262_144}
    provider.routes["/api/v0/models"] = {"data": [entry]}
    provider.configure(home)
    provider.script("Hi.")
    model = await launcher.model()
    entry["loaded_context_length"] = 4096

    await send(model)
    await until(lambda: model.window.tokens == 4096)
    del entry["loaded_context_length"]
    launcher.now_s += 600
    await model.prepare()

    assert model.window == Window(4096, Source.LISTED)


@pytest.mark.parametrize(
    ("facts", "memory_bytes", "tokens"),
    [
        ({"model_info": LLAMA_8B}, 16 * GIB, 32_768),
        ({"model_info": LLAMA_8B}, 8 * GIB, 16_384),
        ({"model_info": LLAMA_8B}, 1 * GIB, 4096),
        ({"model_info": LLAMA_8B, "parameters": "num_ctx    65536"}, 8 * GIB, 65_536),
        ({"model_info": LLAMA_8B | {"llama.context_length": 8192}}, None, 8192),
        ({}, None, 32_768),
    ],
)
def test_ollama_is_asked_for_what_the_model_and_the_memory_allow(facts, memory_bytes, tokens):
    assert window_to_ask(facts, memory_bytes) == tokens


async def test_ollama_is_recognised_and_told_never_to_truncate(provider, home, launcher):
    as_ollama(provider)
    provider.configure(home)

    await send(await launcher.model())

    body = provider.requests[0].body
    assert (body["options"]["num_ctx"], body["truncate"], body["shift"]) == (32_768, False, False)


async def test_a_window_configured_for_ollama_outlasts_a_pause_but_not_the_models_ceiling(
    provider, home, launcher
):
    as_ollama(provider, trained=50_000)
    provider.configure(home, context_window=60_000)
    model = await launcher.model()
    launcher.now_s += 600
    await model.prepare()

    await send(model)

    assert provider.requests[0].body["options"]["num_ctx"] == 60_000
    await until(lambda: model.window.tokens == 50_000)


@pytest.mark.parametrize(("trained", "window"), [(131_072, 60_000), (50_000, 50_000)])
async def test_ollama_is_asked_what_it_loaded_in_place_of_a_guess(
    provider, home, launcher, trained, window
):
    as_ollama(provider, trained)
    provider.script(overflow())
    provider.configure(home, context_window=60_000)
    model = await launcher.model()

    with pytest.raises(ProviderError):
        await send(model, estimated_input=55_000)

    assert (model.window.tokens, model.window.guessed) == (window, False)


async def test_ollama_gets_a_smaller_window_when_memory_is_short(provider, home, launcher):
    as_ollama(provider)
    provider.script(error(500, {"error": "model requires more system memory (9 GiB)"}))
    provider.configure(home)
    model = await launcher.model()

    await send(model)
    await send(model)

    assert [sent.body["options"]["num_ctx"] for sent in provider.requests] == [
        32_768,
        16_384,
        16_384,
    ]
    assert model.window.tokens == 16_384
