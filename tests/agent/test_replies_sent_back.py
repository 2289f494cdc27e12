"""Each provider gets back what it needs of its own replies, before a fold and after one."""

import json

import pytest

from tests.agent.scripts import searching
from tests.fakes.provider import Raw, reply
from ullage.domain.messages import AssistantMessage, ToolResult


async def fold_the_first_call(chat, provider):
    """Return the requests from just before the fold and just after it."""
    steps = [reply(f"Step {n}.", searching(), reasoning=f"Thought {n}.") for n in (1, 2)]
    provider.script(*steps, reply("Done.", reasoning="Thought 3."), "Yes.", "Yes.")
    await chat.ask()
    await chat.ask()
    await chat.conversation.context.fold(chat.seq_of(chat.seen.all(ToolResult)[0]))
    assert (await chat.ask()).outcome == "completed"
    return provider.requests[-2:]


def of_replies(request, key):
    return [each.get(key) for each in request.messages if each.get("role") == "assistant"]


async def test_gpt_keeps_each_phase_when_its_reasoning_goes(in_window, provider):
    chat = await in_window(200_000, model={"api_backend": "responses"})

    before, after = await fold_the_first_call(chat, provider)

    assert of_replies(before, "phase") == ["commentary", "commentary", "final_answer"]
    assert of_replies(after, "phase") == ["commentary", "final_answer", "final_answer"]
    assert b"sealed:" in before.raw
    assert not any("id" in item for item in after.messages[:-3])


async def test_a_phase_goes_to_another_model_on_the_same_server(start, provider, home):
    for name in ("first", "second"):
        provider.configure(home, name, api_backend="responses")
    provider.script(reply("Done.", reasoning="Hm."), "Yes.")
    chat = await start()
    await chat.ask()

    await chat.conversation.switch_model("second")
    await chat.ask()

    assert of_replies(provider.requests[-1], "phase") == ["final_answer"]
    assert b"sealed:" not in provider.requests[-1].raw


async def test_unsigned_reasoning_outlasts_a_fold(in_window, provider):
    table = {"model": "deepseek-v4-pro", "model_provider": "deepseek", "api_key": "key"}

    before, after = await fold_the_first_call(await in_window(200_000, model=table), provider)

    assert of_replies(before, "reasoning_content") == ["Thought 1.", "Thought 2.", "Thought 3."]
    assert of_replies(after, "reasoning_content") == ["Thought 2.", "Thought 3.", " "]


@pytest.mark.parametrize(
    ("preset", "model"), [("gemini", "gemini-3.8-flash"), ("mistral", "mistral-medium-3-5")]
)
async def test_ids_and_signatures_are_accepted_after_a_fold(in_window, provider, preset, model):
    table = {"model": model, "model_provider": preset, "api_key": "key"}

    _, after = await fold_the_first_call(await in_window(200_000, model=table), provider)

    assert any(of_replies(after, "tool_calls"))


async def test_a_reply_that_is_left_out_takes_its_reasoning_with_it(chat, provider):
    provider.script(reply("Done.", reasoning="A secret."), "Yes.")
    seen = await chat.ask()

    await chat.conversation.context.mark(chat.seq_of(seen.last(AssistantMessage)), "left_out")
    await chat.ask()

    assert b"A secret." not in provider.requests[-1].raw


async def test_mistrals_thinking_goes_back_as_a_part(chat, provider):
    parts = [
        {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}], "signature": "s"},
        {"type": "text", "text": "Done."},
    ]
    event = {"choices": [{"delta": {"content": parts}, "finish_reason": "stop"}]}
    provider.script(Raw(200, f"data: {json.dumps(event)}\n\n"), "Yes.")

    await chat.ask()
    await chat.ask()

    assert of_replies(provider.requests[-1], "content") == [parts]
