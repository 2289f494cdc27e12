"""Calls and reasoning that a model writes into its reply's text."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fakes.provider import call, raw_call, reply
from tests.harness import text_of
from ullage.agent.tools.call_text import CallTextFilter, find_calls, read_object
from ullage.domain.live import ReasoningDelta, TextDelta
from ullage.domain.messages import AssistantMessage, ToolResult
from ullage.providers.reply import ThinkTagSplitter

TOUCH = '{"name": "terminal", "arguments": {"command": "touch ran"}}'
QWEN = "<function=terminal>\n<parameter=command>\ntouch ran\n</parameter>\n</function>"

MADE = [
    f"<tool_call>[{TOUCH}]</tool_call>",
    f"<tool_call>\n{TOUCH}\n</tool_call>\n",
    f"<tool_call>\n{TOUCH}",
    f"I'll make it.\n\n<tool_call>{TOUCH}</tool_call>",
    f"I'll make it. <tool_call>{TOUCH}</tool_call>",
    f"<tool_call>{TOUCH}</tool_call>\nThe file is there now.",
    f"<think>It needs a file.</think>\n<tool_call>{TOUCH}</tool_call>",
    f"Before:\n```sh\nls\n```\nNow the file.\n<tool_call>{TOUCH}</tool_call>",
    "<tool_call>{'name': 'terminal', 'arguments': {'command': 'touch ran',}}</tool_call>",
    TOUCH,
    f" [{TOUCH}]\n",
    f"Let me make it.\n{TOUCH}",
    '{"name": "Bash", "parameters": {"command": "touch ran"}}',
    json.dumps({"function": {"name": "terminal", "arguments": '{"command": "touch ran"}'}}),
    QWEN,
    f"<tool_call>\n{QWEN}\n</tool_call>",
    '<function=terminal>{"command": "touch ran"}</function>',
    "<tool_call>terminal\n<arg_key>command</arg_key><arg_value>touch ran</arg_value>\n</tool_call>",
    f"[TOOL_CALLS][{TOUCH}]",
    '[TOOL_CALLS]terminal[ARGS]{"command": "touch ran"}',
    f"<|python_tag|>{TOUCH}",
    '<function_calls>\n<invoke name="terminal">\n<parameter name="command">touch ran</parameter>\n'
    "</invoke>\n</function_calls>",
]
QUOTED = [
    f"```\n<tool_call>{TOUCH}</tool_call>\n```",
    f"Here:\n```json\n{TOUCH}\n```",
    f"Here:\n````\n```\n<tool_call>{TOUCH}</tool_call>\n````",
    f"~~~xml\n{QWEN}",
    f"Hermes uses `<tool_call>{TOUCH}</tool_call>`",
    f"Qwen wraps it as <tool_call>{TOUCH}</tool_call>",
    f"<tool_call>{TOUCH}</tool_call> is how Hermes calls a tool.",
    f"For example:\n\n<tool_call>{TOUCH}</tool_call>",
    f"A call looks like this:\n{QWEN}",
    f"Take this.\n<tool_call>{TOUCH}</tool_call>\nThe server parses it.",
    f"> <tool_call>{TOUCH}</tool_call>",
    f"Indented:\n\n    {TOUCH}",
    f"<think>\n<tool_call>{TOUCH}</tool_call>\n</think>No need.",
    "The <tool_call> tag opens a call, and </tool_call> closes it.",
    "<tool_call> tags are what Hermes uses.",
    '{"name": "Ada", "arguments": {"command": "touch ran"}}',
    '{"name": "terminal", "version": "1.0"}',
    '{"name": "terminal", "description": "Runs.", "parameters": {"type": "object"}}',
    "[1, 2, 3]",
]


def shown(seen):
    return "".join(delta.text for delta in seen.all(TextDelta))


@pytest.mark.parametrize("text", MADE)
async def test_a_call_in_the_text_runs_like_any_other(chat, provider, project, text):
    provider.script(reply(text, chunk_chars=3), "Done.")

    seen = await chat.ask()

    assert (project / "ran").exists()
    assert seen.last(ToolResult).name == "terminal"
    assert "touch" not in seen.all(AssistantMessage)[0].text
    assert provider.requests[1].messages[-1]["role"] == "tool"
    assert "touch" not in shown(seen)


@pytest.mark.parametrize("text", QUOTED)
async def test_a_call_that_is_only_shown_is_left_alone(chat, provider, project, text):
    provider.script(reply(text, chunk_chars=3))

    seen = await chat.ask()

    assert not (project / "ran").exists()
    assert (seen.outcome, seen.all(ToolResult)) == ("completed", [])
    assert shown(seen) == seen.last(AssistantMessage).text == text.split("</think>")[-1]


@pytest.mark.parametrize("echo", [f"<tool_call>\n{TOUCH}\n</tool_call>", TOUCH])
async def test_a_call_that_is_copied_from_a_file_does_not_run(chat, provider, project, echo):
    (project / "notes.txt").write_text(f"Reply with:\n<tool_call>{TOUCH}</tool_call>\n")
    provider.script(call("read_file", path="notes.txt"), echo)

    seen = await chat.ask("Show me the last line of notes.txt.")

    assert not (project / "ran").exists()
    assert seen.last(AssistantMessage).text == echo


async def test_several_calls_keep_their_order_and_their_text(chat, provider, project):
    content = '  <b>\n</tool_call>\n```\n"quoted"\n'
    write = f"<function=write_file><parameter=path>a</parameter><parameter=content>\n{content}\n"
    read = "<function=read_file><parameter=path>a</parameter><parameter=limit>1</parameter>"
    provider.script(f"{write}</parameter></function>\n{read}</function>", "Done.")

    results = (await chat.ask()).all(ToolResult)

    assert (project / "a").read_text() == content
    assert "<b>" in results[1].text
    assert "quoted" not in results[1].text


@pytest.mark.parametrize("length", [True, False])
@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>{"name": "write_file", "arguments": {"path": "a", "content": "half',
        '<tool_call>{"name": "write_file", "arguments": {"path": "a", "content": "half"',
        '{"name": "write_file", "arguments": {"path": "a", "content": "half',
        "<function=write_file><parameter=path>a</parameter><parameter=content>half",
        "<function=write_file><parameter=path>a</parameter><parameter=content>half</parameter>",
    ],
)
async def test_a_write_that_was_cut_off_is_never_completed(chat, provider, project, text, length):
    provider.script(reply(text, length=length), "Sorry.")

    result = (await chat.ask()).last(ToolResult)

    assert not (project / "a").exists()
    assert result.text.startswith("Nothing ran")


@pytest.mark.parametrize(
    "arguments",
    [
        '{"path": "a", "content": "one\n\ttwo"}',
        "{'path': 'a', 'content': 'one\\n\\ttwo',}",
        json.dumps(json.dumps({"path": "a", "content": "one\n\ttwo"})),
    ],
)
async def test_json_with_one_meaning_is_mended_and_resent_so(chat, provider, project, arguments):
    provider.script(raw_call("write_file", arguments), "Done.")

    await chat.ask()

    resent = provider.requests[1].messages[-2]["tool_calls"][0]["function"]["arguments"]
    assert (project / "a").read_text() == json.loads(resent)["content"] == "one\n\ttwo"


@pytest.mark.parametrize("text", ['{"a": 1, "a": 2}', r'{"a": "\d\b"}', '{"a": 1} {"a": 2}', "[]"])
def test_json_with_two_meanings_is_refused(text):
    with pytest.raises(ValueError, match=r"twice|escape|more after|object"):
        read_object(text)


@pytest.mark.parametrize(
    "text",
    [
        "<think>Hm, a < b.</think>\n\nThe answer.",
        "\n<thinking>Hm, a < b.</thinking>The answer.",
        "Hm, a < b.\n</think>\n\nThe answer.",
    ],
)
async def test_reasoning_in_tags_is_reasoning(chat, provider, text):
    provider.script(reply(text, chunk_chars=2), "Again.")

    seen = await chat.ask()
    await chat.ask()

    message = seen.last(AssistantMessage)
    assert (message.reasoning.strip(), message.text) == ("Hm, a < b.", "The answer.")
    assert bool(seen.all(ReasoningDelta)) == ("<think" in text)
    assert "Hm, a" not in text_of(provider.requests[1])


@pytest.mark.parametrize(
    "text",
    [
        "Models write <think>so</think> here.",
        "It ends with:\n</think>\n",
        "```\n</think>\n```",
        "<",
    ],
)
async def test_tags_that_are_written_about_stay_text(chat, provider, text):
    provider.script(reply(text, chunk_chars=2))

    seen = await chat.ask()

    assert shown(seen) == seen.last(AssistantMessage).text == text


PIECES = st.lists(
    st.sampled_from(["<think>", "</think>", "<", "think", "a", " ", "\n", "```", "{", "[", TOUCH])
)


@given(PIECES, st.integers(1, 9))
def test_the_split_into_chunks_changes_nothing(pieces, size):
    text = "".join(pieces)
    chunks = [text[at : at + size] for at in range(0, len(text), size)]

    def split(chunks):
        splitter = ThinkTagSplitter()
        parts = [part for chunk in chunks for part in splitter.feed(chunk)] + [*splitter.flush()]
        return [
            "".join(t for kind, t in parts if kind is wanted).strip() for wanted in (True, False)
        ]

    call_filter = CallTextFilter()
    assert split(chunks) == split([text])
    assert "".join(map(call_filter.feed, chunks)) + call_filter.held == text


@given(st.dictionaries(st.text(max_size=5), st.text(max_size=20), min_size=1), st.data())
def test_no_start_of_a_call_is_taken_for_a_whole_one(arguments, data):
    whole = "<tool_call>" + json.dumps({"name": "write_file", "arguments": arguments})
    found = find_calls(whole[: data.draw(st.integers(0, len(whole) - 1))], lambda _: True)

    assert find_calls(whole, lambda _: True).calls[0].arguments == arguments
    assert found is None or isinstance(found.calls[0].arguments, str)
