"""Rewinding, resending and forking, judged by the requests that follow."""

import asyncio
import random

import pytest

from tests.agent.scripts import (
    SUMMARY,
    printing,
    summary_requests,
    talk,
    turn_requests,
    words,
    work,
)
from tests.fakes.provider import call, reply
from tests.harness import Chat, text_of
from ullage.agent.changes.rewind import FileRestore
from ullage.domain.errors import UllageError
from ullage.domain.events import Failure, TurnEnd, TurnStart
from ullage.domain.live import TextDelta
from ullage.domain.messages import AssistantMessage, UserMessage
from ullage.domain.options import ConversationSpec
from ullage.domain.rewrites import Compaction, Rewound


async def cut(chat, event):
    return await chat.conversation.history.cut_at(chat.seq_of(event))


async def fork(chat, event):
    return Chat(chat.agent, await chat.agent.fork(chat.conversation, await cut(chat, event)))


@pytest.fixture
async def three_turns(chat, provider):
    for name in ("one", "two", "three"):
        provider.script(call("terminal", command=f"printf {name} | tee a > {name}"), f"Did {name}.")
        await chat.ask(f"Do {name}.")
    return chat


def files(project):
    return {path.name: path.read_text() for path in project.iterdir()}


async def test_resending_makes_the_very_request_that_was_made_before(
    three_turns, provider, project
):
    chat, first_time = three_turns, provider.requests[2]
    provider.script("Again.")

    await chat.conversation.history.rewinder().resend(
        await cut(chat, UserMessage(text="Do two.")), FileRestore()
    )
    await chat.conversation.wait()

    assert provider.requests[-1].body == first_time.body
    assert files(project) == {"a": "one", "one": "one"}


async def test_the_model_is_told_of_changes_that_outlive_a_rewind(three_turns, provider, project):
    assert await three_turns.command("/rewind 2") == "Went back to before turn 2."
    provider.script("Yes.")
    await three_turns.ask("Next.")

    sent = text_of(provider.requests[-1])
    assert "Do two" not in sent
    assert "These files have been changed: a, three, two" in sent
    assert files(project)["a"] == "three"


async def test_files_alone_go_back_and_the_users_edit_stays(three_turns, provider, project):
    (project / "three").write_text("mine")

    report = await three_turns.command("/rewind 2 files")
    provider.script("Yes.")
    await three_turns.ask("Next.")

    assert files(project) == {"a": "one", "one": "one", "three": "mine"}
    assert "left as it is: three" in report
    assert "Did three." in text_of(provider.requests[-1])
    assert "undid your changes to: a, two" in text_of(provider.requests[-1])


async def test_files_of_a_turn_that_was_rewound_earlier_go_back_too(three_turns, project):
    await three_turns.command("/rewind")
    await three_turns.command("/rewind 1 both")

    assert files(project) == {}
    assert [type(entry.event) for entry in await three_turns.conversation.history.before()] == [
        Rewound
    ]


async def test_the_report_says_how_to_bring_the_files_back(three_turns, project):
    before = files(project)

    report = await three_turns.command("/rewind 2 both")

    assert report.splitlines()[1:] == [
        "restored: a",
        "deleted: three",
        "deleted: two",
        "To bring the files back: /redo 2, then /redo 3",
    ]
    await three_turns.command("/redo 2")
    await three_turns.command("/redo 3")
    assert files(project) == before


async def test_a_preview_changes_nothing(three_turns, project):
    before, last_seq = files(project), three_turns.conversation._state.last_seq

    preview = await three_turns.command("/rewind both preview")

    assert "restore: three" in preview
    assert (files(project), three_turns.conversation._state.last_seq) == (before, last_seq)


async def test_what_was_rewound_stays_spent_and_can_be_opened_as_a_fork(three_turns, provider):
    chat, spent = three_turns, await three_turns.command("/usage")
    await chat.command("/rewind 1")

    earlier = await fork(chat, chat.seen.last(Rewound))
    provider.script("Yes.")
    await earlier.ask()

    assert await chat.command("/usage") == spent
    assert "Did three." in text_of(provider.requests[-1])


async def test_recall_does_not_find_what_was_rewound(three_turns, provider):
    await three_turns.command("/rewind 3 both")
    provider.script(call("recall", query="Did three"), "Nothing.")
    await three_turns.ask()

    assert "Did three." not in text_of(provider.requests[-1])


async def test_an_edit_that_cannot_be_sent_takes_nothing_back(three_turns, project):
    chat = three_turns
    first = await cut(chat, UserMessage(text="Do one."))
    for text in ("", " \n", "word " * 300_000):
        with pytest.raises(UllageError):
            await chat.conversation.history.rewinder().resend(first, FileRestore(), text=text)

    assert not chat.seen.all(Rewound)
    assert files(project)["a"] == "three"


async def test_there_must_be_such_a_turn(three_turns):
    for command in ("/rewind 9", "/rewind 0", "/rewind yesterday"):
        with pytest.raises(UllageError, match="turn"):
            await three_turns.command(command)


async def test_going_back_to_a_steering_message_keeps_the_start_of_its_turn(chat, provider, start):
    provider.script(reply("Looking.", call("terminal", command="echo seen")).stalled(), "Steered.")
    await chat.conversation.submit("Begin.")
    await chat.until_seen(TextDelta)
    await chat.conversation.submit("Go left.")
    provider.release()
    await chat.conversation.wait()

    await chat.conversation.history.rewinder().rewind(
        await cut(chat, UserMessage(text="Go left.")), None
    )
    again = await start(chat.conversation.id)
    provider.script("Yes.")
    await again.ask("Go right.")

    sent = text_of(provider.requests[-1])
    assert "seen" in sent
    assert "Go left" not in sent
    assert not [
        e for e in await again.conversation.history.before() if isinstance(e.event, Failure)
    ]


async def test_a_fork_from_a_reply_holds_its_results_and_nothing_later(three_turns, provider):
    calling = three_turns.seen.all(AssistantMessage)[2]
    forked = await fork(three_turns, calling)
    provider.script("Yes.")
    await forked.ask("Next.")

    assert provider.requests[-1].messages[: len(sent := provider.requests[3].messages)] == sent
    assert "Did two." not in text_of(provider.requests[-1])
    assert "These files have been changed: a, three, two" in text_of(provider.requests[-1])
    assert not [
        e for e in await forked.conversation.history.before() if isinstance(e.event, Failure)
    ]


async def test_a_fork_can_be_taken_while_a_call_is_running(chat, provider):
    provider.script(call("terminal", command="sleep 30"), "Yes.")
    await chat.conversation.submit("Begin.")

    forked = await fork(chat, await chat.until_seen(AssistantMessage))

    assert (await forked.ask()).outcome == "completed"


async def test_another_process_sees_the_rewind(three_turns, provider, start):
    other = await start(three_turns.conversation.id)
    await three_turns.command("/rewind 2 both")
    provider.script("Yes.")
    await other.ask()

    assert "Do two" not in text_of(provider.requests[-1])


@pytest.mark.parametrize("way", ["rewind", "fork"])
async def test_a_turn_that_is_cut_short_can_still_be_undone(three_turns, provider, project, way):
    chat = three_turns
    await chat.command("/undo")
    calling = chat.seen.all(AssistantMessage)[2]
    if way == "fork":
        chat = await fork(chat, calling)
    else:
        await chat.conversation.history.rewinder().rewind(await cut(chat, calling), None)

    assert (await chat.command("/undo")).startswith("Turn 2 was undone")
    assert files(project) == {"a": "one", "one": "one"}
    provider.script("Yes.")
    await chat.ask()
    assert chat.entries[-1].turn == {"rewind": 4, "fork": 3}[way]


async def test_stop_while_going_back_sends_nothing(three_turns, provider):
    chat, requests = three_turns, len(provider.requests)
    first = await cut(chat, UserMessage(text="Do one."))
    chat.conversation.subscribe(
        lambda update: (
            isinstance(getattr(update, "event", None), Rewound) and chat.conversation.stop()
        )
    )

    with pytest.raises(UllageError, match="Nothing was sent"):
        await chat.conversation.history.rewinder().resend(first, FileRestore())

    assert len(provider.requests) == requests


async def test_a_rewind_takes_back_no_turn_that_its_plan_did_not_show(three_turns, provider):
    chat, rewinder = three_turns, three_turns.conversation.history.rewinder()
    third = await cut(chat, UserMessage(text="Do three."))
    await rewinder.plan(third)
    provider.script("Did four.")
    await chat.ask("Do four.")

    with pytest.raises(UllageError, match="another turn"):
        await rewinder.rewind(third, FileRestore())


async def test_what_another_process_adds_is_taken_in_once(three_turns, provider, start):
    other = await start(three_turns.conversation.id)
    provider.script("Did four.")
    await three_turns.ask("Do four.")

    await asyncio.gather(*(other.conversation._state.catch_up() for _ in range(2)))

    assert len(other.seen.all(TurnStart)) == 1


async def test_a_summary_under_way_is_dropped_by_a_rewind(in_window, provider):
    chat = await in_window(16_000)
    work(provider, summary=reply(SUMMARY).stalled())
    while not summary_requests(provider):
        await talk(chat, 1, 1_000)
    await chat.command("/rewind 2")
    provider.release()

    await chat.ask()

    assert SUMMARY not in text_of(turn_requests(provider)[-1])


async def test_a_long_conversation_can_be_read_before_its_context_is_built(three_turns, start):
    agent = (await start()).agent

    conversation = await agent.open(ConversationSpec(resume=three_turns.conversation.id))

    assert isinstance((await conversation.history.before(limit=1))[0].event, TurnEnd)
    assert conversation.occupancy is None
    await conversation.sync()
    assert conversation.occupancy == three_turns.conversation.occupancy


@pytest.mark.parametrize("seed", range(2))
async def test_any_rewind_restores_the_context_as_it_was(in_window, provider, start, seed):
    chance, chat = random.Random(seed), await in_window(8_000, speculation=False)
    state, prompts = chat.conversation._state, {}
    for number in range(14):
        prompts[state.turn + 1] = state.context.prompt()
        work(provider, *(printing(chance.randrange(900)) for _ in range(chance.randrange(4))))
        await chat.ask(words(chance.randrange(500, 1_500), f"message{number}"))
        if number % 4 == 3:
            turn = chance.choice(list(prompts)[-3:])
            await chat.command(f"/rewind {turn}")
            assert state.context.prompt() == prompts[turn]
            prompts = {each: prompt for each, prompt in prompts.items() if each < turn}

    again = await start(chat.conversation.id)
    assert again.conversation.context.current.prompt() == state.context.prompt()
    assert chat.seen.all(Compaction)


def test_the_command_line_tries_another_way_in_a_fork(ullage, provider, home):
    provider.configure(home, context_window=32_000)
    provider.script("One.", "Two.", "Other.")
    ullage("--print", "First.")
    ullage("--print", "--continue", "Second.")

    ullage("--print", "--continue", "--fork", "/rewind 2")
    ullage("--print", "--continue", "Instead.")

    sent = [message["content"] for message in provider.requests[-1].messages]
    assert sent[-2:] == ["One.", "Instead."]
