"""A conversation's model and effort are its own, are kept, and are those that its requests have."""

import json

import pytest

from tests.fakes.efforts import effort_in
from tests.fakes.provider import call, reply
from tests.harness import Chat, until
from ullage.domain.errors import SetupError
from ullage.domain.events import ModelSet, Notice
from ullage.domain.live import ModelChanged
from ullage.domain.options import ConversationSpec

LUNA, GROK, MISTRAL = "gpt-6-luna", "grok-4.7", "mistral-medium-3-5"


@pytest.fixture(autouse=True)
def models(provider, home):
    provider.configure(home, LUNA, context_window=200_000)
    provider.configure(home, GROK, context_window=100_000, reasoning_effort="medium")
    provider.configure(home, MISTRAL)
    provider.configure(home, "gpt-4.1", context_window=100_000)
    provider.respond_with(lambda _: "Done.")


def sent(provider):
    return [(request.body["model"], effort_in(request.body)) for request in provider.requests]


async def test_an_effort_changes_no_other_conversation(start, provider, project, home):
    chat, config = await start(), home.config_file.read_text()
    other = Chat(chat.agent, await chat.agent.open(ConversationSpec(str(project))))

    assert await chat.command("/effort High") == "The model is GPT-6 Luna, at effort high."
    shown = await (await chat.conversation.context.inspect()).next_request()
    await chat.ask()
    await other.ask()

    assert sent(provider) == [(LUNA, "high"), (LUNA, None)]
    assert effort_in(json.loads(shown)) == "high"
    assert home.config_file.read_text() == config


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, (GROK, "xhigh")),
        ({"fork": True}, (GROK, "xhigh")),
        ({"effort": "low"}, (GROK, "low")),
        ({"effort": "default"}, (GROK, "medium")),
        ({"model": LUNA}, (LUNA, "xhigh")),
        ({"model": MISTRAL}, (MISTRAL, None)),
    ],
)
async def test_a_choice_made_after_the_last_turn_is_kept(start, provider, spec, expected):
    chat = await start()
    await chat.ask()
    await chat.command("/model grok xhigh")
    await chat.until_seen(ModelSet)
    await chat.conversation.sync()

    await (await start(chat.conversation.id, **spec)).ask()

    assert sent(provider)[-1] == expected


async def test_a_fork_from_an_earlier_turn_has_the_latest_effort(start, provider):
    chat = await start(effort="low")
    await chat.ask()
    await chat.conversation.set_effort("max")
    await chat.ask()

    cut = await chat.conversation.history.cut_before_turn(2)
    await Chat(chat.agent, await chat.agent.fork(chat.conversation, cut)).ask()

    assert sent(provider) == [(LUNA, "low"), (LUNA, "max"), (LUNA, "max")]


async def test_a_choice_made_during_a_turn_waits_for_the_next(start, provider):
    provider.script(reply("", call("list_dir", path=".")).stalled())
    chat = await start(effort="low")
    conversation = chat.conversation
    await conversation.submit("Look around.")
    await until(provider.stalling.is_set)

    answer = await chat.command("/model grok high")

    assert answer.startswith("From the next turn, the model is Grok 4.7, at effort high.")
    shown = chat.seen.last(ModelChanged)
    assert (shown.model_id, shown.effort) == (LUNA, "low")
    assert shown.waiting == ModelSet(model=GROK, effort="high")
    assert conversation.occupancy.window.tokens == 200_000

    provider.release()
    await conversation.wait()
    assert (conversation.model_id, conversation.occupancy.window.tokens) == (GROK, 100_000)
    await chat.ask()
    assert sent(provider) == [(LUNA, "low"), (LUNA, "low"), (GROK, "high")]


async def test_a_waiting_choice_can_be_taken_back(start, provider):
    provider.script(reply("Slowly.").stalled())
    chat = await start()
    await chat.conversation.submit("Go on.")
    await until(provider.stalling.is_set)

    await chat.conversation.switch_model(GROK)
    await chat.conversation.switch_model(LUNA)
    await chat.stop()

    assert (chat.seen.last(ModelChanged).waiting, chat.conversation.model_id) == (None, LUNA)


async def test_a_sub_agent_has_its_parents_effort(start, provider):
    provider.script(call("sub_agent", title="Count", task="Count the files."))

    await (await start(effort="xhigh")).ask()

    assert sent(provider) == [(LUNA, "xhigh")] * 3


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("/effort none", "Grok 4.7 takes one of these efforts: low, medium, high, xhigh."),
        ("/effort very hard", "takes one of these efforts"),
        ("/model gpt-4.1 high", "has no efforts to choose from"),
        ("/model gpt", "Several models match"),
        ("/model llama", "No model matches llama"),
    ],
)
async def test_a_choice_that_cannot_be_made_changes_nothing(start, command, complaint):
    chat = await start(model=GROK, effort="low")

    with pytest.raises(SetupError, match=complaint):
        await chat.command(command)

    assert chat.conversation.choice.chosen == ModelSet(model=GROK, effort="low")


async def test_the_commands_alone_say_what_there_is_to_choose(start):
    chat = await start()

    assert (await chat.command("/model")).splitlines()[2:4] == [f"  {LUNA}", f"  {GROK}"]
    assert await chat.command("/model Mistral Medium") == "The model is Mistral Medium 3.5."
    assert (await chat.command("/effort")).endswith("/effort takes none, high or default.")


async def test_opening_with_an_effort_that_the_model_lacks_says_what_is_used(start, provider):
    seen = await (await start(model=GROK, effort="max")).ask()

    assert seen.last(Notice).message.endswith("The effort is xhigh instead.")
    assert sent(provider) == [(GROK, "xhigh")]
