"""Each provider's departures from the protocols, in what it sends and in what it must be sent."""

import base64
import json
import re

import pytest

from tests.fakes.pictures import picture
from tests.fakes.prompts import HELLO, ask, request, results
from tests.fakes.provider import Raw, call, error, reply
from ullage.domain.messages import AssistantMessage, Image, Note, ToolCall, UserMessage
from ullage.domain.tokens import TokenCounts
from ullage.providers.client import Client
from ullage.providers.dialect import Quirk
from ullage.providers.interface import Endpoint, ProviderError, Reported, StopReason
from ullage.providers.presets import presets

CHAT = "chat_completions"
FOREIGN = AssistantMessage(text="", tool_calls=[ToolCall(id="toolu_1", name="f", arguments="{}")])
HISTORY = HELLO, FOREIGN, *results(FOREIGN), Note(text="One."), UserMessage(text="Two.")


def events(*data, end="data: [DONE]\n\n"):
    return Raw(200, "".join(f"data: {json.dumps(each)}\n\n" for each in data) + end)


def delta(finish=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish}]}


def piece(name=None, arguments="", **fields):
    return {"function": {"name": name, "arguments": arguments}, **fields}


async def sent_to(provider, name, backend=CHAT, **options):
    provider.script("Done.")
    await ask(provider, backend, *HISTORY, endpoint={"provider": name}, **options)
    return provider.requests[-1]


def test_the_presets_name_only_known_quirks():
    assert {quirk for preset in presets().values() for quirk in preset.quirks} <= set(Quirk)


@pytest.mark.parametrize(
    ("event", "counts", "cost"),
    [
        (  # xAI counts reasoning beside the completion.
            {"usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 140,
                       "cost_in_usd_ticks": 25_000_000}},
            {"fresh_input": 100, "output": 40, "reasoning": 30}, 0.0025,
        ),
        (  # DeepSeek
            {"usage": {"prompt_tokens": 100, "prompt_cache_hit_tokens": 90}},
            {"fresh_input": 10, "cache_read": 90}, None,
        ),
        (  # LiteLLM repeats the cached part under Anthropic's names.
            {"usage": {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 70},
                       "cache_read_input_tokens": 70, "cache_creation_input_tokens": 20}},
            {"fresh_input": 10, "cache_read": 70, "cache_write": 20}, None,
        ),
        (  # OpenRouter, with the user's own key upstream
            {"usage": {"prompt_tokens": 5, "cost": 0.25, "is_byok": True,
                       "cost_details": {"upstream_inference_cost": 2}}},
            {"fresh_input": 5}, 2.25,
        ),
        (  # Kimi
            {"choices": [{"usage": {"prompt_tokens": 9, "cached_tokens": 4}}]},
            {"fresh_input": 5, "cache_read": 4}, None,
        ),
        ({"x_groq": {"usage": {"prompt_tokens": 5}}}, {"fresh_input": 5}, None),
        (
            {"timings": {"cache_n": 8, "prompt_n": 2, "predicted_n": 3}},
            {"fresh_input": 2, "cache_read": 8, "output": 3}, None,
        ),
        (
            {"usage": {"prompt_tokens": 5, "completion_tokens": -1, "prompt_tokens_details": None,
                       "total_tokens": "many", "cost": float("nan")}},
            {"fresh_input": 5}, None,
        ),
    ],
)  # fmt: skip
async def test_the_last_usage_is_normalised(provider, event, counts, cost):
    provider.script(events({"usage": {"prompt_tokens": 1}}, delta("stop", content="Hi."), event))

    assert (await ask(provider, CHAT))[-2] == Reported(TokenCounts(**counts), cost)


@pytest.mark.parametrize(
    "pieces",
    [
        [piece("f", '{"a":', index=0, id="1"), piece("g", "{", index=1, id="2"),
         piece(None, "1}", index=0), piece(None, "}", index=1)],
        [piece("f", '{"a":1}', id="1"), piece("g", "{}", id="2")],
        [piece("f", '{"a":1}', index=0, id="1"), piece("g", "", index=0, id="2")],
        [piece("f", '{"a":1}'), piece("g", "{}")],
        [piece("f", '{"a":', index=0, id="1"), piece("f", "1}", index=0, id="1"),
         piece("g", "{}", index=1, id="1")],
        [piece("f", {"a": 1}, index=0), piece("g", {}, index=1)],
    ],
    ids=["interleaved", "no index", "one index", "no id", "repeated", "objects"],
)  # fmt: skip
async def test_calls_are_told_apart_however_they_are_numbered(provider, pieces):
    provider.script(events(*(delta(tool_calls=[each]) for each in pieces), delta("stop")))

    made = (await ask(provider, CHAT))[-1].message.tool_calls

    assert [(c.name, json.loads(c.arguments)) for c in made] == [("f", {"a": 1}), ("g", {})]
    assert made[0].id != made[1].id


async def test_mistrals_parts_and_a_filtered_ending(provider):
    parts = [{"thinking": [{"text": "Hm."}]}, {"type": "text", "text": "No."}]
    provider.script(events(delta("content_filter", content=parts), end=""))

    finished = (await ask(provider, CHAT))[-1]

    assert (finished.message.reasoning, finished.message.text) == ("Hm.", "No.")
    assert finished.reason is StopReason.REFUSED


async def test_a_server_that_does_not_stream_is_understood(provider):
    whole = {"choices": [{"message": {"content": "Hi."}, "finish_reason": "stop"}]}
    provider.script(Raw(200, json.dumps(whole, indent=2)))

    assert (await ask(provider, CHAT))[-1].message.text == "Hi."


@pytest.mark.parametrize(
    "event", [{"choices": 3}, {"choices": [3]}, delta(content=3), delta("error")]
)
async def test_a_malformed_event_is_the_servers_failure(provider, event):
    provider.script(events(event))

    with pytest.raises(ProviderError) as caught:
        await ask(provider, CHAT)

    assert caught.value.code == "provider_5xx_terminal"


async def test_signatures_inside_chat_completions_are_sent_back_whole(provider):
    signed = {"google": {"thought_signature": "g"}}
    detail = {"type": "reasoning.text", "index": 0}
    stream = events(
        delta(reasoning="A", reasoning_details=[detail | {"text": "A"}]),
        delta(reasoning="B", reasoning_details=[detail | {"text": "B", "signature": "s"}]),
        delta("stop", tool_calls=[piece("f", "{}", id="1", extra_content=signed)]),
    )
    provider.script(stream, "Done.")
    message = (await ask(provider, CHAT))[-1].message

    await ask(provider, CHAT, HELLO, message, *results(message))

    sent = provider.requests[-1].messages[2]
    assert sent["reasoning_details"] == [detail | {"text": "AB", "signature": "s"}]
    assert sent["tool_calls"][0]["extra_content"] == signed


async def test_claudes_blocks_go_back_unchanged_and_in_order(provider):
    blocks = [
        {"type": "redacted_thinking", "data": "opaque"},
        {"type": "text", "text": "First."},
        {"type": "redacted_thinking", "data": "more"},
        {"type": "tool_use", "id": "t1", "name": "f", "input": {"a": 1}},
        {"type": "text", "text": "Second."},
    ]
    frames = [
        {"type": f"content_block_{edge}", "index": index, "content_block": block}
        for index, block in enumerate(blocks)
        for edge in ("start", "stop")
    ]
    provider.script(events(*frames, {"type": "message_stop"}, end=""), "Done.")
    message = (await ask(provider, "messages"))[-1].message

    await ask(provider, "messages", HELLO, message, *results(message))

    assert provider.requests[-1].messages[1]["content"] == blocks


async def test_thinking_whose_prefix_has_changed_is_dropped_once_it_is_refused(provider):
    provider.script(reply("", call("f"), reasoning="Ponder."), "Done.")
    message = (await ask(provider, "messages"))[-1].message

    await ask(provider, "messages", UserMessage(text="Rewritten."), message, *results(message))

    assert provider.refusals == ["a thinking block is bound to a different conversation"]
    assert b"Ponder." not in provider.requests[-1].raw


async def test_mistral_gets_short_ids_and_roles_in_turn(provider):
    sent = await sent_to(provider, "mistral")

    roles = [message["role"] for message in sent.messages]
    assert roles == ["system", "user", "assistant", "tool", "assistant", "user"]
    assert re.fullmatch("[A-Za-z0-9]{9}", sent.messages[3]["tool_call_id"])
    assert "stream_options" not in sent.body


async def test_another_models_calls_get_the_placeholders_that_a_provider_requires(provider):
    assert (await sent_to(provider, "deepseek")).messages[2]["reasoning_content"] == " "
    assert b"skip_thought_signature_validator" in (await sent_to(provider, "gemini")).raw


async def test_each_cache_is_steered_in_its_own_way(provider):
    assert (await sent_to(provider, "openai")).body["prompt_cache_key"] == "c1"
    assert (await sent_to(provider, "xai", "responses")).body["prompt_cache_key"] == "c1"
    assert (await sent_to(provider, "xai")).headers["x-grok-conv-id"] == "c1"
    assert (await sent_to(provider, "openrouter")).body["session_id"] == "c1"
    assert (await sent_to(provider, None, model="x/claude-9")).raw.count(b"cache_control") == 3
    assert (await sent_to(provider, None, "messages")).raw.count(b"cache_control") == 3
    assert b"cache" not in (await sent_to(provider, None)).raw


@pytest.mark.parametrize(
    ("backend", "complaint", "offence"),
    [
        (
            CHAT,
            "'max_tokens' is not supported. Use 'max_completion_tokens' instead.",
            b'"max_tokens"',
        ),
        (CHAT, "Unrecognized request argument supplied: stream_options", b"stream_options"),
        (CHAT, "Tool call id was toolu_1 but must be a-z, with a length of 9.", b"toolu_1"),
        ("responses", "Encrypted content is not supported with this model.", b"include"),
        ("responses", "You must be verified to generate reasoning summaries.", b"summary"),
        ("messages", "adaptive thinking is not supported on this model", b"adaptive"),
    ],
)
async def test_a_quirk_is_learned_from_one_refusal(provider, backend, complaint, offence):
    provider.respond_with(lambda sent: error(400, complaint) if offence in sent.raw else "Done.")
    client, endpoint = Client(), Endpoint(base_url=provider.base_url, backend=backend)
    asked = request(*HISTORY, max_output_tokens=8000, reasoning_effort="low")

    for _ in range(2):
        assert [item async for item in client.stream(endpoint, asked)][-1].message.text == "Done."
    await client.close()

    assert len(provider.requests) == 3


async def test_a_refusal_is_not_resent_when_nothing_would_change(provider):
    provider.script(error(400, "Function call is missing a thought_signature."))

    with pytest.raises(ProviderError):
        await ask(provider, CHAT)

    assert len(provider.requests) == 1


async def test_claude_gets_a_failed_calls_image_after_the_results(provider):
    image = Image(media_type="image/png", base64=base64.b64encode(picture()).decode())
    failed = results(FOREIGN)[0].model_copy(update={"is_error": True, "image": image})
    provider.script("Done.")

    await ask(provider, "messages", HELLO, FOREIGN, failed)

    blocks = provider.requests[-1].messages[-1]["content"]
    assert ([block["type"] for block in blocks], provider.refusals) == (
        ["tool_result", "image"],
        [],
    )
