"""Any conversation is valid in every protocol, and is the same bytes however it was reached."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fakes.prompts import BACKENDS, HELLO, request, results
from tests.fakes.strict import CHECKS
from ullage.domain.messages import AssistantMessage, Image, Note, ToolCall, ToolResult, UserMessage
from ullage.providers import chat_completions, messages, ollama, responses
from ullage.providers.dialect import Dialect, Quirk
from ullage.providers.history import HistoryEncoder

# Dotted ids go only to a model that takes them, and no other server does.
QUIRKS = [quirk for quirk in Quirk if quirk is not Quirk.DOTTED_IDS]
WIRES = dict(zip(BACKENDS, (chat_completions, responses, messages, ollama), strict=True))
PLAIN = Dialect("here", frozenset())

texts = st.sampled_from(["", " \n", "Text.", "😀 \udc80"])
calls = st.builds(
    ToolCall,
    id=st.sampled_from(["call_1", "call_2", "", "functions.read:0", "x" * 90, "é"]),
    name=st.sampled_from(["read_file", "", "a b.c", "n" * 99]),
    arguments=st.sampled_from(
        ['{"a": 1}', "", '{"a": ', "[1]", "null", '{"a": NaN}', '{"a": 1e999}', '{"a": "\\ud800"}']
    ),
)


@st.composite
def steps(draw):
    made = draw(st.lists(calls, max_size=3, unique_by=lambda call: call.id))
    reply = AssistantMessage(text=draw(texts), tool_calls=made, interrupted=draw(st.booleans()))
    image = draw(st.sampled_from([None, Image(media_type="image/png", base64="iVBORw0KGgo=")]))
    return [reply, *results(reply, draw(texts), image=image, is_error=draw(st.booleans()))]


said = st.builds(UserMessage, text=texts) | st.builds(Note, text=texts)
conversations = st.lists(steps() | said.map(lambda message: [message]), min_size=1, max_size=8)


def body(backend, history, parts, dialect=PLAIN):
    flat = [message for part in parts for message in part]
    return b"".join(WIRES[backend].body(request(*flat), dialect, history.encode(flat)).pieces)


@pytest.mark.parametrize("backend", BACKENDS)
@given(conversations, st.frozensets(st.sampled_from(QUIRKS)))
def test_every_conversation_is_valid(backend, parts, quirks):
    dialect = Dialect("here", quirks)

    sent = json.loads(
        body(backend, HistoryEncoder(WIRES[backend], dialect), parts, dialect).decode()
    )

    CHECKS[backend](sent)


@pytest.mark.parametrize("backend", BACKENDS)
@given(conversations, conversations, st.integers(0, 8))
def test_growing_and_rewriting_give_the_same_bytes_as_starting_afresh(backend, old, new, kept):
    history = HistoryEncoder(WIRES[backend], PLAIN)
    stages = [old[: count + 1] for count in range(len(old))] + [old[:kept] + new, new + old, old]

    for parts in stages:
        assert body(backend, history, parts) == body(
            backend, HistoryEncoder(WIRES[backend], PLAIN), parts
        )


def test_what_was_sent_before_is_not_serialised_again():
    history = HistoryEncoder(chat_completions, PLAIN)
    reply = AssistantMessage(text="", tool_calls=[ToolCall(id="a", name="f", arguments="{}")])
    first = [HELLO, reply, ToolResult(call_id="a", name="f", text="x" * 1000)]
    before = [exchange.data for exchange in history.encode(first)]

    after = [e.data for e in history.encode([*first, AssistantMessage(text="Done."), HELLO])]

    assert [old is new for old, new in zip(before, after, strict=False)] == [True, True]
