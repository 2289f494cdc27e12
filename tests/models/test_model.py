"""What a model asks for, and how it gets around a refusal."""

import json
import math
import socket

import pytest

from tests.fakes.catalogs import send
from tests.fakes.prompts import BACKENDS, HELLO, prompt
from tests.fakes.provider import error, reply
from ullage.domain.events import Notice
from ullage.domain.messages import UserMessage
from ullage.domain.window import Source, Window
from ullage.providers.interface import ErrorCode, ProviderError


def limits(provider):
    return [request.output_limit for request in provider.requests]


async def opened(provider, home, launcher, **keys):
    provider.respond_with(lambda _: "Hi.")
    provider.configure(home, **{"context_window": 100_000} | keys)
    return await launcher.model()


@pytest.mark.parametrize("backend", BACKENDS)
async def test_the_output_limit_is_cut_to_the_room_left(provider, home, launcher, backend):
    model = await opened(
        provider, home, launcher, api_backend=backend, max_completion_tokens=20_000
    )

    await send(model, estimated_input=1000)
    await send(model, estimated_input=90_000)
    await send(model, max_output_tokens=500)

    assert limits(provider) == [20_000, 5000, 500]


async def test_the_tables_settings_reach_the_wire(provider, home, launcher):
    keys = {"temperature": 0.0, "top_p": 0.5, "reasoning_effort": "low", "model": "real"}
    model = await opened(provider, home, launcher, query_params={"v": "a b"}, max_retries=0, **keys)

    await send(model)

    assert keys.items() <= provider.requests[0].body.items()
    assert (provider.requests[0].query, model.max_retries, limits(provider)) == ("v=a+b", 0, [None])


async def test_a_header_sets_the_output_limit(provider, home, launcher):
    model = await opened(provider, home, launcher, max_completion_tokens=1000)
    provider.script(reply("Hi.", headers={"x-grok-max-completion-tokens": 3000}))

    for _ in range(3):
        await send(model)

    assert limits(provider) == [1000, 3000, 3000]


@pytest.mark.parametrize(
    ("complaint", "tried"),
    [
        ("max_tokens: 32000 > 8192, which is the maximum", [32_000, 8192, 8192]),
        ("max_tokens is too large", [32_000, 16_000, 8000, 8000]),
    ],
)
async def test_a_refused_output_limit_is_lowered_once_and_for_all(
    provider, home, launcher, complaint, tried
):
    model = await opened(provider, home, launcher, api_backend="messages")
    provider.respond_with(lambda sent: error(400, complaint) if sent.output_limit > 8192 else "Hi.")

    await send(model)
    await send(model)

    assert limits(provider) == tried
    assert model.window == Window(100_000, Source.CONFIG)


async def test_a_prompt_that_fits_is_resent_with_less_output_and_one_that_does_not_is_not(
    provider, home, launcher
):
    provider.window = 8000
    model = await opened(provider, home, launcher, max_completion_tokens=20_000)

    assert (await send(model))[-1].message.text == "Hi."
    assert model.window == Window(8000, Source.ERROR)
    with pytest.raises(ProviderError) as caught:
        await send(model, UserMessage(text="word " * 8000))

    assert caught.value.code is ErrorCode.CONTEXT_TOO_LARGE
    assert len(provider.requests) == 3


async def test_resends_are_bounded_and_never_repeat_text(provider, home, launcher):
    model = await opened(provider, home, launcher, max_completion_tokens=90_000)
    provider.script(reply("So").failing({"error": {"message": "max_tokens is too large"}}))
    provider.respond_with(lambda _: error(400, "max_tokens is too large"))

    for sent in (1, 7):
        with pytest.raises(ProviderError):
            await send(model)
        assert len(provider.requests) == sent


@pytest.mark.parametrize(
    ("keys", "hint"),
    [({"gateway": True}, "85000"), ({"model_provider": "xai"}, "85000"), ({}, None)],
)
async def test_xai_and_gateways_hear_the_threshold_until_the_first_compaction(
    provider, home, launcher, keys, hint
):
    model = await opened(provider, home, launcher, **keys)

    await send(model)
    await send(model, compacted=True)

    assert [sent.headers.get("x-compaction-at") for sent in provider.requests] == [hint, None]


@pytest.mark.parametrize(
    ("sizes", "notices"),
    [
        ([(9000, 2048), (9500, 2048)], 1),
        ([(30_000, 30_000), (33_000, 30_000)], 1),
        ([(9000, 7000), (12_000, 10_000), (5000, 4000)], 0),
        ([(1500, 600)], 0),
    ],
)
async def test_silent_truncation_is_noticed_once(provider, home, launcher, sizes, notices):
    model, items = await opened(provider, home, launcher), []

    for estimated, reported in sizes:
        provider.script(reply("Hi.", usage=(reported, 1)))
        items += await send(model, estimated_input=estimated)

    said = [item for item in items if isinstance(item, Notice)]
    assert [notice.kind for notice in said] == ["context"] * notices
    assert all("Raise its context window" in notice.message for notice in said)


async def test_a_server_that_has_never_answered_gets_one_retry_a_turn(provider, home, launcher):
    retryable = []
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        base_url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        model = await opened(provider, home, launcher, base_url=base_url)
        for attempt in range(3):
            if attempt == 2:
                await model.prepare()
            with pytest.raises(ProviderError) as caught:
                await send(model)
            retryable.append(caught.value.retryable)

    assert retryable == [True, False, True]


async def test_the_caches_lifetime_is_the_providers_and_a_local_one_has_none(
    provider, home, launcher
):
    tables = [{"model": "x/claude-9"}, {"model_provider": "openai"}, {"api_backend": "ollama"}]

    models = [await opened(provider, home, launcher, **keys) for keys in tables]

    assert [model.cache_lifetime_s for model in models] == [300, 1800, math.inf]


@pytest.mark.parametrize("backend", BACKENDS)
async def test_the_preview_is_what_is_then_sent(provider, home, launcher, backend):
    provider.script(reply("One.", reasoning="Hm."))
    model = await opened(provider, home, launcher, api_backend=backend, api_key="sk-0123456789")
    messages = HELLO, (await send(model))[-1].message, UserMessage(text="Два.")

    shown = await model.preview(
        prompt(*messages), conversation_id="c1", estimated_input=100, compacted=False
    )
    await send(model, *messages)

    assert shown == provider.requests[1].raw.decode()
    assert "sk-0123456789" not in shown


async def test_a_preview_starts_no_server(home, launcher):
    home.config_file.write_text('[model.local]\ngguf = "absent.gguf"')
    model = await (await launcher.launch()).open("local")

    shown = await model.preview(prompt(), conversation_id="c", estimated_input=9, compacted=False)

    assert json.loads(shown)["messages"][-1]["content"] == HELLO.text
