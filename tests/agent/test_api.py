"""Whole conversations, driven through `agent.api` alone, as any front end drives them."""

import ast
import asyncio
import sys
from pathlib import Path

import psutil
import pytest

from tests.fakes.provider import Usage, call, reply
from tests.harness import set_config, text_of, until
from ullage.agent import api
from ullage.agent.api import Agent, ConversationSpec, Status, When
from ullage.domain import live
from ullage.domain.errors import UllageError
from ullage.domain.events import Entry, Notice
from ullage.domain.modes import Mode

WRITE = call("write_file", path="a.txt", content="oak\n")


@pytest.fixture
async def agent(provider, home):
    provider.configure(home, context_window=32_000)
    yield (agent := await Agent.start())
    await agent.close()


async def ask(conversation, text="Go."):
    await conversation.submit(text)
    await conversation.wait()


async def reopened(agent, conversation, **spec):
    """The conversation as a later launch finds it. The caller closes the new agent."""
    await agent.close()
    later = await Agent.start()
    return later, await later.open(ConversationSpec(resume=conversation.id, **spec))


def daemons():
    children = (each for each in psutil.Process().children() if each.status() != "zombie")
    return [each for each in children if "ullage_daemon" in " ".join(each.cmdline())]


async def test_a_whole_conversation(agent, provider, project):
    provider.script(call("plan", steps=["Write"]), WRITE, "Wrote it.", "Yes.")
    conversation = await agent.open(ConversationSpec(str(project), mode=Mode.ASK))
    conversation.subscribe((updates := []).append)

    assert await conversation.submit("Write a.txt.") is None
    await until(lambda: conversation.status is Status.WAITING)
    await conversation.submit("Use oak.")
    await conversation.submit("Is it done?", When.AFTER_TURN)
    (request,) = (each for each in updates if isinstance(each, live.ApprovalRequest))
    conversation.answer(request.call_id, live.Answer(live.Verdict.ONCE))
    await until(lambda: conversation.turn == 2 and conversation.status is Status.IDLE)

    said = [each["content"] for each in provider.requests[-1].messages if each["role"] == "user"]
    assert said[-3:] == ["Write a.txt.", "Use oak.", "Is it done?"]
    assert (await conversation.changes.count()).files == 1
    assert "deleted: a.txt" in await conversation.submit("/undo")
    statuses = [each.status for each in updates if isinstance(each, live.StatusChanged)]
    assert statuses[:4] == ["running", "waiting", "running", "idle"]
    plans = [each.plan for each in updates if isinstance(each, live.PlanChanged)]
    assert plans[-1].steps == ("Write",)
    assert [each for each in updates if isinstance(each, live.OccupancyChanged)][-1] == (
        live.OccupancyChanged(conversation.occupancy)
    )
    fork = await agent.open(ConversationSpec(str(project), continue_last=True, fork=True))
    assert (fork.title, fork.turn) == ("Write a.txt (fork)", 2)


def test_each_name_that_is_loaded_on_first_use_is_there():
    (block,) = (n for n in ast.parse(Path(api.__file__).read_text()).body if isinstance(n, ast.If))

    for node in block.body:
        for name in node.names:
            assert getattr(api, name.name) is getattr(sys.modules[node.module], name.name)


async def test_a_listener_that_raises_harms_no_one_else(agent, provider, project, caplog):
    provider.script("Hello.")
    conversation = await agent.open(ConversationSpec(str(project)))
    conversation.subscribe(lambda _: 1 / 0)
    conversation.subscribe((updates := []).append)

    await ask(conversation)

    assert [each for each in updates if isinstance(each, Entry)][-1].event.outcome == "completed"
    assert "ZeroDivisionError" in caplog.text
    caplog.clear()


async def test_what_a_spec_sets_belongs_to_its_conversation(agent, provider, project):
    provider.script(WRITE, "Refused.", WRITE)
    await agent.open(ConversationSpec(str(project), mode=Mode.FULL))
    alone = await agent.open(ConversationSpec(str(project), mode=Mode.ASK, attended=False))
    watched = await agent.open(ConversationSpec(str(project), mode=Mode.ASK))

    await ask(alone)
    await watched.submit("Go.")

    await until(lambda: watched.status is Status.WAITING)
    assert "no one is there" in text_of(provider.requests[1])
    assert (await agent.open(ConversationSpec(str(project)))).mode is Mode.AUTO


@pytest.mark.parametrize("after_the_turn", [False, True])
@pytest.mark.parametrize(
    ("used", "default", "expected"),
    [
        ("plan", "auto", "plan"),
        ("ask", "full", "ask"),
        ("full", "auto", "auto"),
        ("auto", "ask", "ask"),
    ],
)
async def test_a_restriction_lasts_and_full_does_not(
    agent, provider, project, home, used, default, expected, after_the_turn
):
    provider.script("Done.")
    set_config(home, "permissions", mode=default)
    first = Mode(default if after_the_turn else used)
    conversation = await agent.open(ConversationSpec(str(project), mode=first))
    await ask(conversation)
    conversation.set_mode(Mode(used))

    later, again = await reopened(agent, conversation)
    await later.close()

    assert again.mode == expected


async def test_queued_messages_are_held_after_a_restart(agent, provider, project):
    provider.script(reply("Working on it.").stalled(after=1))
    conversation = await agent.open(ConversationSpec(str(project)))
    await conversation.submit("First.")
    for text in ("Second.", "Regretted."):
        await conversation.submit(text, When.AFTER_TURN)
    assert conversation.queue.remove(conversation.queue.items[1].id)
    await until(provider.stalling.is_set)

    later, again = await reopened(agent, conversation)
    fork = await later.fork(again)
    exported = "".join([piece async for piece in later.library.export(again.id, "json")])
    await later.close()

    assert [(item.message.text, item.is_held) for item in again.queue.items] == [("Second.", True)]
    assert (fork.queue.items, "Regretted" in exported, len(provider.requests)) == ((), False, 1)


async def test_a_project_that_nothing_uses_stops_its_daemon(agent, provider, tmp_path):
    provider.script(call("terminal", command="sleep 0.3"), "Done.", "Again.")
    conversations = []
    for number in range(3):
        (folder := tmp_path / str(number)).mkdir()
        conversations.append(await agent.open(ConversationSpec(str(folder), mode=Mode.FULL)))
        await conversations[-1].files.connect()
    working, idle, _ = conversations
    await working.submit("Go.")

    agent.release(working)
    agent.release(idle)

    await until(lambda: len(daemons()) == 1)
    assert "[exit 0]" in text_of(provider.requests[-1])
    await ask(await agent.open(ConversationSpec(resume=working.id)))
    assert len(daemons()) == 2


async def test_a_background_command_keeps_its_project(agent, provider, project):
    provider.script(call("terminal", command="sleep 60", background=True), "Started.")
    conversation = await agent.open(ConversationSpec(str(project), mode=Mode.FULL))
    await ask(conversation)

    agent.release(conversation)
    await asyncio.sleep(0.1)

    (command,) = conversation.files.background
    await conversation.files.stop_background(command.id)
    await until(lambda: not daemons())


async def test_reasoning_that_is_not_resent_does_not_fill_the_window(agent, provider, project):
    provider.script(reply("Hm.", usage=Usage(1_000, 25_100, reasoning=25_000)))
    conversation = await agent.open(ConversationSpec(str(project)))

    await ask(conversation)

    events = [entry.event for entry in await conversation.history.before()]
    assert not [each for each in events if isinstance(each, Notice) and each.kind == "context"]
    assert conversation.occupancy.used_tokens == 1_100
    assert "tokens 1100/32000 (3%)" in await conversation.submit("/context")


@pytest.mark.parametrize(("mark", "other"), [("/exclude", "/unpin"), ("/pin", "/include")])
async def test_taking_back_one_mark_leaves_the_other(agent, provider, project, mark, other):
    provider.script("Noted.")
    conversation = await agent.open(ConversationSpec(str(project)))
    await ask(conversation, "A secret.")
    (seq,) = conversation.context.current.request_seqs
    await conversation.submit(f"{mark} {seq}")

    with pytest.raises(UllageError, match="and stays so"):
        await conversation.submit(f"{other} {seq}")

    context = conversation.context.current
    assert seq in (context.pinned if mark == "/pin" else context.left_out)
