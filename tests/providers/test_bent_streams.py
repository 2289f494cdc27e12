"""Streams that depart from their format: read where the meaning is clear, and otherwise failed."""

import json
import re

import pytest

from tests.fakes.prompts import HELLO, ask, results
from tests.fakes.provider import Raw
from tests.fakes.steps import Call, Reply, Usage
from tests.fakes.streams import STREAMS, framed
from ullage.providers.interface import Endpoint, ErrorCode, ProviderError, StopReason

CHAT, RESPONSES, MESSAGES = EVENT_STREAMS = "chat_completions", "responses", "messages"
CALLS = Call("read_file", '{"path": "a long name"}', "c1"), Call("read_file", '{"path": "b"}', "c2")
FULL = Reply("All is well, so far.", CALLS, "Let me think it over.", Usage(90, 9))


def events_of(backend):
    return [e for e in STREAMS[backend](FULL, {}, lambda: "seal") if isinstance(e, dict | str)]


def text_of(backend, events=None):
    return "".join(framed(backend, event).decode() for event in events or events_of(backend))


async def read(provider, backend, stream):
    provider.script(Raw(200, stream if isinstance(stream, str) else text_of(backend, stream)))
    return (await ask(provider, backend))[-1]


def assert_is_full(finished):
    message = finished.message
    assert (message.text, message.reasoning) == (FULL.text, FULL.reasoning)
    made = [Call(call.name, call.arguments, call.id) for call in message.tool_calls]
    assert (finished.reason, tuple(made)) == (StopReason.DONE, CALLS)


def each_data(change):
    return lambda text: re.sub(r"(?m)^data: (\{.*)", lambda line: change(line[1]), text)


def between(filler):
    return lambda text: text.replace("\n\n", f"\n\n{filler}\n\n")


def unnamed(text):
    return re.sub(r"event: .*\n", "", text)


def indented(data):
    return json.dumps(json.loads(data), indent=1)


FRAMINGS = {
    "no blank lines": lambda text: text.replace("\n\n", "\n"),
    "no blank lines, with pings": lambda text: text.replace("\n\n", "\ndata: ping\n"),
    "no line breaks": lambda text: unnamed(text).replace("\n", ""),
    "blank line after the name": lambda text: text.replace("\ndata:", "\n\ndata:"),
    "name after the data": lambda text: re.sub(r"(event: .*\n)(data: .*\n)", r"\2\1", text),
    "no names": unnamed,
    "type only in the name": each_data(lambda d: "data: " + re.sub(r'^\{"type"', '{"t"', d)),
    "JSON lines": lambda text: unnamed(text).replace("data: ", "").replace("\n\n", "\n"),
    "doubled prefix": lambda text: text.replace("data: ", "data: data: "),
    "indented": lambda text: text.replace("data: ", "  data:"),
    "several data lines": each_data(lambda d: re.sub(r"(?m)^", "data: ", indented(d))),
    "lines with no prefix": each_data(lambda d: f"data: {indented(d)}"),
    "in arrays": each_data(lambda d: f"data: [{d}]"),
    "null errors": each_data(lambda d: f'data: {d[:-1]}, "error": null}}'),
    "comment as data": between("data: : OPENROUTER PROCESSING"),
    "timestamps": between("data: ping - 2026-01-01T10:00:00Z"),
    "named pings": between("event: ping\ndata: still here"),
    "pings with no data": between("event: ping"),
    "bare pings": between("ping"),
    "empty objects": between("data: {}"),
    "unknown events": between('event: news\ndata: {"type": "news", "code": 7}'),
    "text after the end": lambda text: f"{text}data: Goodbye.\n\n",
}


@pytest.mark.parametrize("backend", EVENT_STREAMS)
@pytest.mark.parametrize("framing", FRAMINGS)
async def test_any_clear_framing_gives_the_same_reply(provider, backend, framing):
    assert_is_full(await read(provider, backend, FRAMINGS[framing](text_of(backend))))


def without(*endings):
    return lambda events: [event for event in events if not event["type"].endswith(endings)]


def only_the_last(events):
    return events[-1:]


def with_empty_output(events):
    return [*events[:-1], {"type": "response.done", "response": {"output": []}}]


def encrypted_only_at_the_end(events):
    early = json.dumps(events[:-1]).replace('"sealed:seal"', "null")
    return [*json.loads(early), events[-1]]


def with_one_index(events):
    return [event | {"output_index": 0, "item_id": None} for event in events]


@pytest.mark.parametrize(
    ("backend", "bend"),
    [
        (RESPONSES, without(".added")),
        (RESPONSES, without(".delta")),
        (RESPONSES, without("item.done")),
        (RESPONSES, only_the_last),
        (RESPONSES, with_empty_output),
        (RESPONSES, encrypted_only_at_the_end),
        (RESPONSES, with_one_index),
        (MESSAGES, without("block_stop")),
        (MESSAGES, without("message_stop")),
        (MESSAGES, without("message_start", "message_delta")),
    ],
)
async def test_a_reply_is_whole_whichever_events_carry_it(provider, backend, bend):
    finished = await read(provider, backend, bend(events_of(backend)))

    assert_is_full(finished)
    assert "seal" in json.dumps(finished.message.echo.payload)


async def test_reasoning_that_cannot_go_back_takes_the_ids_with_it(provider):
    stream = text_of(RESPONSES).replace('"sealed:seal"', "null")
    message = (await read(provider, RESPONSES, stream)).message
    provider.script("Done.")

    await ask(provider, RESPONSES, HELLO, message, *results(message))

    assert not any("id" in item for item in provider.requests[-1].messages)


async def test_servers_that_ignore_stream_are_understood(provider):
    blocks = [
        {"type": "thinking", "thinking": FULL.reasoning, "signature": "seal"},
        {"type": "text", "text": FULL.text},
        *(
            {"type": "tool_use", "id": c.id, "name": c.name, "input": json.loads(c.arguments)}
            for c in CALLS
        ),
    ]
    message = {"type": "message", "content": blocks, "stop_reason": "tool_use"}

    for backend, whole in (MESSAGES, message), (RESPONSES, events_of(RESPONSES)[-1]["response"]):
        for indent in (None, 2):
            assert_is_full(await read(provider, backend, json.dumps(whole, indent=indent)))


def chunk(finish=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish}]}


def piece(arguments, name=None, **fields):
    return chunk(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


OPENING = piece("", "look", index=0, id="c1")


@pytest.mark.parametrize(
    "chunks",
    [
        [OPENING, piece('{"a"', index=0), piece('{"a":1', index=0), piece('{"a":1}', index=0)],
        [OPENING, piece('{"a"', index=0), piece(":1}", index=0), piece('{"a": 1}', index=0)],
        [piece('{"a":1}', "look", index=0, id="c1")] * 2,
        [piece("{}", "look", index=0, id="c1"), piece('{"a"', index=0), piece(":1}", index=0)],
        [piece("", "lo", index=0, id="c1"), piece('{"a":1}', "ok", index=0)],
        [OPENING, piece('{"a"'), piece(":1}")],
        [piece("", "look", id="c1"), piece('{"a"', id="c2"), piece(":1}", id="c3")],
        [OPENING, piece('{"a"', index=1), piece(":1}", index=2)],
        [OPENING, piece('{"a":1}', "", index="0", id=""), piece("", "", index=1, id="")],
        [piece('{"a"', "look", id="c1"), piece(":1}", "look", id="c1")],
        [chunk(function_call={"name": "look"}), chunk(function_call={"arguments": '{"a":1}'})],
        [chunk(tool_calls={"function": {"name": "look", "arguments": '{"a":1}'}})],
    ],
    ids=["cumulative", "repeated at the end", "sent twice", "placeholder", "name in pieces",
         "index only at first", "a new id each",
         "a new index each", "empty fields", "name and id each time",
         "older form", "no list"],
)  # fmt: skip
async def test_one_call_is_one_call_however_its_pieces_come(provider, chunks):
    (call,) = (await read(provider, CHAT, [*chunks, chunk("stop")])).message.tool_calls

    assert (call.name, json.loads(call.arguments)) == ("look", {"a": 1})


async def test_two_whole_calls_of_one_tool_under_one_index_stay_two(provider):
    arguments = ['{"a":1}', '{"a":2}']
    chunks = [*(piece(each, "look", index=0) for each in arguments), chunk("stop")]

    made = (await read(provider, CHAT, chunks)).message.tool_calls

    assert [call.arguments for call in made] == arguments


@pytest.mark.parametrize(
    "chunks",
    [
        [chunk("null", content="H"), chunk("", content="i."), chunk("STOP")],
        [chunk(content="Hi."), "[DONE]"],
        [chunk("stop", content="H"), chunk("stop", content="i.")],
        [
            chunk(content="Hi."),
            {"choices": [{"delta": {}, "message": {"content": "Hi."}}]},
            "[DONE]",
        ],
        [{"choices": [], "prompt_filter_results": []}, chunk("stop", content="Hi.")],
        [{"choices": [{"text": "Hi.", "finish_reason": "stop"}]}],
    ],
)
async def test_text_is_read_once_however_it_ends(provider, chunks):
    finished = await read(provider, CHAT, chunks)

    assert (finished.message.text, finished.reason) == ("Hi.", StopReason.DONE)


@pytest.mark.parametrize("backend", EVENT_STREAMS)
@pytest.mark.parametrize(
    "failure",
    [
        'event: error\ndata: {"message": "It broke."}',
        "event: error\ndata: It broke.",
        'error: {"code": 500, "message": "It broke."}',
        'data: {"code": 50507, "message": "It broke."}',
        'data: {"detail": "It broke."}',
        'data: {"base_resp": {"status_code": 1013, "status_msg": "It broke."}}',
        '{"error": "It broke."}',
        "data: It broke.",
        "Internal Server Error: It broke.",
    ],
)
async def test_a_failure_in_any_shape_is_not_hidden_by_a_closing_marker(provider, backend, failure):
    half = text_of(backend, events_of(backend)[:7])

    with pytest.raises(ProviderError) as caught:
        await read(provider, backend, f"{half}{failure}\n\ndata: [DONE]\n\n")

    assert "It broke." in caught.value.detail


@pytest.mark.parametrize(
    ("backend", "ending"),
    [
        (RESPONSES, ["[DONE]"]),
        (MESSAGES, ["[DONE]"]),
        (RESPONSES, [{"type": "response.cancelled"}]),
        (RESPONSES, [{"type": "response.completed", "response": {"status": "failed"}}]),
        (CHAT, [chunk("stop"), chunk("network_error")]),
        (CHAT, ['{"choices": [{"delta": {"content": "lost', chunk("stop")]),
    ],
)
async def test_half_a_reply_is_a_failure(provider, backend, ending):
    with pytest.raises(ProviderError) as caught:
        await read(provider, backend, [*events_of(backend)[:7], *ending])

    assert caught.value.retryable


async def test_a_web_page_is_no_stream_whatever_its_lines_look_like(provider):
    page = "<html>\n<style>\n:root {}\n</style>\n<script>\n  data: 1,\n{}\n</script>Sign in"

    with pytest.raises(ProviderError, match="something other than a model's reply"):
        await read(provider, CHAT, page)


DECLINING = {"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}
EXPLAINED = {"stop_reason": "refusal", "stop_details": {"explanation": "No."}}


@pytest.mark.parametrize(
    ("backend", "events"),
    [
        (CHAT, [chunk(refusal="No."), "[DONE]"]),
        (CHAT, [chunk("stop", content="No."), chunk("content_filter"), chunk("stop")]),
        (RESPONSES, [{"type": "response.completed", "response": {"output": [DECLINING]}}]),
        (MESSAGES, [{"type": "message_delta", "delta": EXPLAINED}, {"type": "message_stop"}]),
    ],
)
async def test_a_refusal_is_one_however_the_stream_ends(provider, backend, events):
    finished = await read(provider, backend, events)

    assert (finished.reason, finished.message.text) == (StopReason.REFUSED, "No.")


@pytest.mark.parametrize(
    ("backend", "keep_alive"),
    [
        (CHAT, b": still here\n\n"),
        (CHAT, framed(CHAT, chunk(content=""))),
        (RESPONSES, framed(RESPONSES, {"type": "keepalive"})),
        (MESSAGES, framed(MESSAGES, {"type": "ping"})),
        ("ollama", b"\n"),
    ],
)
async def test_keep_alives_alone_reach_the_idle_limit(provider, backend, keep_alive):
    provider.script(FULL.idling(keep_alive, after=1))

    with pytest.raises(ProviderError) as caught:
        await ask(provider, backend, endpoint={"idle_timeout_s": 0.2})

    assert (caught.value.code, caught.value.retryable) == (ErrorCode.CONNECTION_FAILED, True)


def test_keep_alives_buy_a_thinking_model_time_unless_the_user_set_a_limit():
    hosted = "https://models.example.com/v1"

    assert Endpoint(base_url=hosted).stall_timeout_s == 900
    assert Endpoint(base_url=hosted, idle_timeout_s=20).stall_timeout_s == 20
    assert Endpoint(base_url="http://127.0.0.1:1").stall_timeout_s is None
