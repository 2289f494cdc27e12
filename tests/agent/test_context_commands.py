"""What the user decides: memory, rules, edited summaries, pins and forks."""

import re

import pytest

from tests.agent.scripts import (
    SUMMARY,
    printing,
    talk,
    turn_requests,
    work,
)
from tests.fakes.provider import call, calls
from tests.harness import text_of
from ullage.domain.errors import UllageError
from ullage.domain.messages import AssistantMessage, ToolResult, UserMessage
from ullage.domain.rewrites import Compaction, Fold


async def test_facts_reach_later_conversations_only_once_accepted(in_window, start, provider):
    work(provider, summary=f"{SUMMARY}\n## Durable facts\n- Tests run with make check.")
    chat = await in_window(200_000)
    await talk(chat, 3, 100)
    await chat.command("/compact")

    async def is_told(conversation):
        await conversation.ask()
        return "make check" in text_of(provider.requests[-1])

    assert await is_told(chat)
    assert not await is_told(await start())
    assert "make check" in await chat.command("/memory accept")
    assert await is_told(await start())


async def test_memory_can_be_switched_off(in_window, provider):
    work(provider, summary=f"{SUMMARY}\n## Durable facts\n- A new fact.")
    chat = await in_window(200_000, memory=False)
    await chat.conversation.context.memory.accept("- An old fact.")
    await talk(chat, 3, 100)

    await chat.command("/compact")

    assert await chat.conversation.context.memory.proposed() == ""
    assert not any(b"old fact" in request.raw for request in provider.requests)


async def test_a_summary_can_be_edited_first_and_undone_after(in_window, provider):
    work(provider)
    chat = await in_window(200_000)
    await talk(chat, 3, 200)

    assert await chat.command("/compact preview") == SUMMARY
    assert chat.seen.all(Compaction) == []
    await chat.command("/compact apply: My own words.")
    await chat.ask()
    compacted = text_of(provider.requests[-1])
    with pytest.raises(UllageError, match="no summary to apply"):
        await chat.command("/compact apply")
    await chat.command("/compact undo")
    await chat.ask()

    assert ("My own words." in compacted, "message0" in compacted) == (True, False)
    restored = text_of(provider.requests[-1])
    assert ("My own words." in restored, "message0" in restored) == (False, True)


async def test_pinned_items_outlive_folds_summaries_and_restarts(in_window, start, provider):
    work(provider, call("terminal", command="echo result $((40 + 2))"), "A pinned answer.")
    chat = await in_window(8_000)
    seen = await chat.ask("A pinned request.")
    for event in (seen.last(UserMessage), seen.last(ToolResult), seen.last(AssistantMessage)):
        await chat.command(f"/pin {chat.seq_of(event)}")
    work(provider, *(printing(900) for _ in range(15)))
    await talk(chat, 8, 1_000)
    await chat.agent.close()
    again = await start(chat.conversation.id)
    await talk(again, 8, 1_000)

    assert chat.seen.all(Fold)
    assert again.seen.all(Compaction)
    for text in ("A pinned request.", "result 42", "A pinned answer."):
        assert text_of(turn_requests(provider)[-1]).count(text) == 1


async def test_an_item_left_out_is_not_sent_or_recalled_until_it_is_included(in_window, provider):
    work(provider, call("terminal", command="echo result $((40 + 2))"))
    chat = await in_window(200_000)
    seq = chat.seq_of((await chat.ask()).last(ToolResult))
    assert re.search(rf"{seq} +~\d+ +terminal echo", await chat.command("/context"))

    await chat.command(f"/exclude {seq}")
    work(provider, calls(call("recall", id=seq), call("recall", query="result")))
    await chat.ask()
    without = text_of(provider.requests[-1])
    await chat.command(f"/include {seq}")
    await chat.ask()

    assert "result 42" not in without
    assert "result 42" in text_of(provider.requests[-1])


@pytest.mark.parametrize(("inherited_turns", "kept"), [(2, True), (11, False)])
async def test_a_fork_keeps_its_parents_prefix_while_there_is_room(
    in_window, provider, inherited_turns, kept
):
    work(provider)
    parent = await in_window(32_000, speculation=False)
    await talk(parent, inherited_turns, 2_200)
    prefix = provider.requests[-1].messages
    fork = type(parent)(parent.agent, await parent.agent.fork(parent.conversation))

    await fork.ask()
    first = provider.requests[-1].messages
    await talk(fork, 12, 2_200)

    assert first[: len(prefix)] == prefix
    assert fork.seen.all(Compaction)
    assert (provider.requests[-1].messages[: len(prefix)] == prefix) == kept


@pytest.mark.parametrize(("verb", "times_sent"), [("pin", 1), ("exclude", 0)])
async def test_a_mark_on_a_call_covers_its_arguments(in_window, provider, verb, times_sent):
    work(provider, call("write_file", path="the-name", content="the content"))
    chat = await in_window(200_000)
    await chat.command(f"/{verb} {chat.seq_of((await chat.ask()).last(ToolResult))}")

    await chat.ask()
    before = text_of(provider.requests[-1])
    await chat.command("/compact")
    await chat.ask()

    after = text_of(provider.requests[-1])
    assert (before.count("the content"), after.count("the content")) == (times_sent, times_sent)
    assert ("the-name" in after) == bool(times_sent)


async def test_changed_rules_are_appended_and_take_their_place_at_a_compaction(
    in_window, start, provider, project
):
    work(provider)
    (project / "AGENTS.md").write_text("Use tabs.")
    chat = await in_window(200_000)
    await talk(chat, 2, 100)
    (project / "AGENTS.md").write_text("Use spaces.")

    await chat.ask()
    appended = provider.requests[-1]
    await chat.command("/compact")
    await (await start(chat.conversation.id)).ask()

    assert "Use tabs." in appended.messages[0]["content"]
    assert "Use spaces." in appended.messages[-2]["content"]
    assert "Use spaces." in provider.requests[-1].messages[0]["content"]
    assert re.findall(r"Use (?:tabs|spaces)", text_of(provider.requests[-1])) == ["Use spaces"]
