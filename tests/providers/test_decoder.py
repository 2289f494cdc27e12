"""Whole streams in each protocol: cut anywhere, ended early, or wrong in any one place."""

import json
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fakes.json_values import spoiled
from tests.fakes.prompts import BACKENDS, HELLO, request, results
from tests.fakes.steps import Call, Reply, Usage
from tests.fakes.streams import STREAMS, framed
from ullage.domain.live import TextDelta
from ullage.domain.messages import AssistantMessage, ToolCall
from ullage.providers import reply as reply_module
from ullage.providers.decoder import Decoder
from ullage.providers.dialect import Dialect
from ullage.providers.errors import classify
from ullage.providers.history import HistoryEncoder
from ullage.providers.interface import ProviderError, Reported
from ullage.providers.wire import wire_of

pytestmark = pytest.mark.parametrize("backend", BACKENDS)

CALL = Call("read_file", '{"path": "a"}', "c1")
FULL = Reply("Hi.", (CALL,), "Hm.", Usage(90, 9, cached=20))
texts = st.text(max_size=20)
replies = st.builds(
    lambda text, reasoning, paths, chunk_chars: FULL.but(
        text=text,
        reasoning=reasoning,
        calls=tuple(
            Call("read_file", json.dumps({"path": p}), f"c{n}") for n, p in enumerate(paths)
        ),
        chunk_chars=chunk_chars,
    ),
    texts.filter(lambda text: not text.isspace()),  # White space alone counts as no text.
    texts,
    st.lists(texts, max_size=2),
    st.integers(1, 20),
)


def events_of(backend, reply):
    asked = {"stream_options": {"include_usage": True}}
    return [e for e in STREAMS[backend](reply, asked, lambda: "seal") if isinstance(e, dict | str)]


def bytes_of(backend, events):
    return b"".join(framed(backend, event) for event in events)


def decode(backend, *chunks):
    def judge(body):
        return classify(200, {}, body, server="here", now_s=0)

    decoder = Decoder(wire_of(backend), reply_module.ReplyBuilder("origin"), "here", judge)
    return [*(item for chunk in chunks for item in decoder.feed(chunk)), *decoder.finish()]


def sent_back(backend, message):
    """The next request, once the message has been stored and read again."""
    stored = AssistantMessage.model_validate_json(message.model_dump_json())
    wire, dialect = wire_of(backend), Dialect("origin", frozenset())
    history = HistoryEncoder(wire, dialect).encode([HELLO, stored, *results(stored)])
    return json.loads(b"".join(wire.body(request(), dialect, history).pieces))


@given(replies, st.data())
def test_a_reply_arrives_as_it_was_written_wherever_its_bytes_are_cut(backend, reply, data):
    stream = bytes_of(backend, events_of(backend, reply))
    cuts = data.draw(st.sets(st.integers(0, len(stream)), max_size=8))

    items = decode(backend, *(stream[a:b] for a, b in pairwise([0, *sorted(cuts), len(stream)])))

    message = items[-1].message
    assert (message.text, message.reasoning) == (reply.text, reply.reasoning)
    assert "".join(item.text for item in items if isinstance(item, TextDelta)) == reply.text
    assert [json.loads(call.arguments) for call in message.tool_calls] == [
        json.loads(call.arguments) for call in reply.calls
    ]
    assert [item for item in items if isinstance(item, Reported)][-1].counts.total == 99


@given(st.data())
def test_a_stream_that_ends_early_never_gives_part_of_a_reply_as_the_whole(backend, data):
    stream = bytes_of(backend, events_of(backend, FULL))

    with suppress(ProviderError):
        early = decode(backend, stream[: data.draw(st.integers(0, len(stream)))])
        assert early[-1] == decode(backend, stream)[-1]


@given(st.data())
def test_a_wrong_field_gives_a_foreseen_error_or_a_reply_that_can_be_sent_back(backend, data):
    events = events_of(backend, FULL)
    at = data.draw(st.integers(0, len(events) - 1))
    events[at] = json.dumps(data.draw(spoiled(events[at])))

    with suppress(ProviderError):
        assert sent_back(backend, decode(backend, bytes_of(backend, events))[-1].message)


def test_arguments_that_come_as_a_value_are_taken_as_its_json(backend):
    stream = bytes_of(backend, events_of(backend, FULL))
    as_value = stream.replace(json.dumps(CALL.arguments).encode(), CALL.arguments.encode())

    assert decode(backend, as_value)[-1].message.tool_calls[0].arguments == CALL.arguments


@pytest.mark.parametrize("depth", [250, 900])
def test_deep_nesting_is_left_out_of_the_next_request(backend, depth):
    nested = '{"deep":' * depth + "1" + "}" * depth
    gathered = reply_module.ReplyBuilder("origin")
    gathered.state = json.loads(nested)
    calls = (ToolCall(id="c1", name="read_file", arguments=nested),)
    message = gathered.finished().message.model_copy(update={"tool_calls": calls})

    assert message.echo is None
    assert "deep" not in json.dumps(sent_back(backend, message))


def test_a_reply_that_calls_without_end_is_stopped(backend):
    calls = tuple(replace(CALL, id=f"c{n}") for n in range(reply_module.MOST_CALLS + 1))

    with pytest.raises(ProviderError, match="over 1,000 tool calls"):
        decode(backend, bytes_of(backend, events_of(backend, FULL.but(calls=calls))))
