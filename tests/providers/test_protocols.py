"""What all four protocols do alike, over real sockets."""

import json

import pytest

from tests.fakes.catalogs import until
from tests.fakes.prompts import BACKENDS, HELLO, ask, request, results
from tests.fakes.provider import FakeProvider, Raw, Usage, call, error, raw_call, reply
from ullage.domain.live import CallBegun, ReasoningDelta, TextDelta
from ullage.domain.messages import Image, Note
from ullage.domain.tokens import TokenCounts
from ullage.providers.client import Client
from ullage.providers.interface import (
    Accepted,
    Endpoint,
    ErrorCode,
    ProviderError,
    Reported,
    StopReason,
)

pytestmark = pytest.mark.parametrize("backend", BACKENDS)

THOUGHTFUL = reply(
    "Looking.", call("read_file", path="a"), call("read_file", path="é"), reasoning="Ponder."
)


def of(kind, items):
    return [item for item in items if isinstance(item, kind)]


async def failure(provider, backend, step, **options):
    provider.script(step)
    with pytest.raises(ProviderError) as caught:
        await ask(provider, backend, **options)
    return caught.value


async def test_text_reasoning_and_calls_are_streamed_and_then_given_whole(provider, backend):
    provider.script(THOUGHTFUL.but(chunk_chars=3, headers={"X-Extra": "1"}))

    items = await ask(provider, backend)

    message = items[-1].message
    assert of(Accepted, items[:1])[0].headers["x-extra"] == "1"
    assert [delta.text for delta in of(TextDelta, items)] == ["Loo", "kin", "g."]
    assert "".join(delta.text for delta in of(ReasoningDelta, items)) == "Ponder."
    assert of(CallBegun, items) == [CallBegun("read_file")] * 2
    assert (message.text, message.reasoning, items[-1].reason) == ("Looking.", "Ponder.", "done")
    assert [json.loads(c.arguments)["path"] for c in message.tool_calls] == ["a", "é"]
    assert len({c.id for c in message.tool_calls}) == 2


async def test_usage_has_one_shape(provider, backend):
    provider.script(
        reply("Hi.", usage=Usage(10_000, 50, cached=8000, cache_write=1000, reasoning=20))
    )

    counts = of(Reported, await ask(provider, backend))[-1].counts

    detailed = TokenCounts(
        fresh_input=1000, cache_read=8000, cache_write=1000, output=50, reasoning=20
    )
    assert counts == (
        TokenCounts(fresh_input=10_000, output=50) if backend == "ollama" else detailed
    )


@pytest.mark.parametrize("usage", [None, (0, 0)])
async def test_usage_that_was_not_counted_is_not_reported(provider, backend, usage):
    provider.script(reply("Hi.", usage=usage))

    assert of(Reported, await ask(provider, backend)) == []


@pytest.mark.parametrize("other", BACKENDS)
async def test_history_carries_over_but_reasoning_goes_only_to_its_maker(provider, backend, other):
    provider.script(THOUGHTFUL, "Done.")
    message = (await ask(provider, backend))[-1].message

    await ask(provider, other, HELLO, message, *results(message))

    sent = provider.requests[-1].raw
    assert b"Looking." in sent
    assert sent.count(b"It worked.") == 2
    assert (b"Ponder." in sent) == (other == backend)


async def test_reasoning_goes_to_no_other_server_or_model(provider, backend):
    provider.script(THOUGHTFUL, "Done.")
    message = (await ask(provider, backend))[-1].message
    history = HELLO, message, *results(message)

    await ask(provider, backend, *history, model="another")
    with FakeProvider() as elsewhere:
        elsewhere.script("Done.")
        await ask(elsewhere, backend, *history)

    assert b"Ponder." not in provider.requests[-1].raw + elsewhere.requests[-1].raw


async def test_an_image_and_a_note_reach_the_model(provider, backend):
    provider.script(THOUGHTFUL, "A cat.")
    message = (await ask(provider, backend))[-1].message
    image = Image(media_type="image/png", base64="iVBORw0KGgo=")

    await ask(provider, backend, HELLO, message, *results(message, image=image), Note(text="Go."))

    last = provider.requests[-1]
    assert last.raw.count(b"iVBORw0KGgo=") == 2
    assert last.messages[-1]["role"] == "user"
    assert "<ullage_note>\\nGo.\\n</ullage_note>" in json.dumps(last.messages[-1])


async def test_a_reply_that_is_cut_off_in_a_call_keeps_what_came(provider, backend):
    arguments = "{}" if backend == "ollama" else '{"path": "a", "content": "def f('
    provider.script(raw_call("write_file", arguments).but(length=True), "Sorry.")

    finished = (await ask(provider, backend))[-1]
    await ask(provider, backend, HELLO, finished.message, *results(finished.message))

    assert finished.reason is StopReason.LENGTH
    assert finished.message.tool_calls[0].arguments == arguments
    assert b"def f(" not in provider.requests[-1].raw


@pytest.mark.parametrize("after", [0, 1, None])
async def test_a_stream_that_breaks_off_can_be_retried(provider, backend, after):
    found = await failure(provider, backend, THOUGHTFUL.broken(after))

    assert (found.code, found.retryable) == (ErrorCode.CONNECTION_FAILED, True)


async def test_a_stream_that_ends_early_but_cleanly_is_a_failure(provider, backend):
    found = await failure(provider, backend, Raw(200, 'data: {"cho'))

    assert (found.code, found.retryable) == (ErrorCode.CONNECTION_FAILED, True)


@pytest.mark.parametrize("streamed", [True, False])
async def test_an_error_under_status_200_is_classified(provider, backend, streamed):
    body = {"error": {"message": "prompt is too long: 9000 tokens > 8000 maximum"}}
    step = reply("So").failing(body) if streamed else Raw(200, json.dumps(body, indent=1))

    found = await failure(provider, backend, step)

    assert (found.code, found.window_tokens) == (ErrorCode.CONTEXT_TOO_LARGE, 8000)


async def test_a_web_page_in_place_of_a_stream_names_the_likely_causes(provider, backend):
    found = await failure(provider, backend, Raw(200, "<html><body>Sign in</body></html>"))

    assert "base_url" in found.message
    assert "Sign in" in found.detail
    assert not found.retryable


async def test_a_refusal_never_repeats_the_key(provider, backend):
    step = error(401, "Incorrect API key provided: sk-0123456789.")

    found = await failure(provider, backend, step, endpoint={"key": "sk-0123456789"})

    assert found.code is ErrorCode.AUTH_REJECTED
    assert found.detail == "Incorrect API key provided: [hidden]."


async def test_surrogates_are_joined_or_replaced_so_that_a_reply_can_be_stored(provider, backend):
    text = "\ud83d\ude00 \udc80 \u2028"
    provider.script(
        reply(text, raw_call("a\ud800", '{"b": "\udfff"}'), reasoning=text, chunk_chars=1)
    )

    items = await ask(provider, backend)

    assert "".join(delta.text for delta in of(TextDelta, items)) == "😀 \ufffd \u2028"
    assert json.loads(items[-1].message.model_dump_json())["text"] == "😀 \ufffd \u2028"


async def test_silence_ends_at_the_idle_timeout(provider, backend):
    found = await failure(
        provider, backend, reply("So").stalled(), endpoint={"idle_timeout_s": 0.05}
    )

    assert "inference_idle_timeout_secs" in found.message
    assert found.retryable


async def test_a_connection_is_kept_and_survives_an_abandoned_stream(provider, backend):
    client, endpoint = Client(), Endpoint(base_url=provider.base_url, backend=backend)
    provider.script("One.", "Two.", reply("Three.").stalled(), "Four.")

    async def text():
        return [item async for item in client.stream(endpoint, request())][-1].message.text

    assert [await text(), await text()] == ["One.", "Two."]
    abandoned = client.stream(endpoint, request())
    await anext(abandoned)
    await until(provider.stalling.is_set)
    await abandoned.aclose()
    assert await text() == "Four."
    await client.close()

    assert len({received.client_port for received in provider.requests[:3]}) == 1
