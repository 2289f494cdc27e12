import pytest

from tests.fakes.provider import error, reply
from tests.harness import until
from ullage.domain.events import TurnEnd
from ullage.domain.live import TextDelta
from ullage.domain.messages import UserMessage

STALLED = reply("Working on it.", chunk_chars=4).stalled(after=1)


@pytest.fixture
async def chat(start, provider, home):
    provider.configure(home, context_window=16_000)
    return await start()


async def queue_behind_a_turn(chat, *texts):
    await chat.conversation.submit("First")
    await chat.until_seen(TextDelta)
    for text in texts:
        chat.conversation.queue.add(UserMessage(text=text))
    return chat.conversation.queue


def asked(provider):
    return [request.messages[-1]["content"] for request in provider.requests]


async def test_each_queued_message_gets_a_turn_of_its_own_in_order(chat, provider):
    provider.script(STALLED, "Two.", "Three.")
    queue = await queue_behind_a_turn(chat, "Second", "Never", "Third")

    assert queue.remove(queue.items[1].id)
    provider.release()
    await until(lambda: len(chat.seen.all(TurnEnd)) == 3)

    assert asked(provider) == ["First", "Second", "Third"]
    assert queue.items == ()


async def test_stop_holds_the_queue_until_the_user_releases_it(chat, provider):
    provider.script(STALLED, "Other.", "Two.")
    queue = await queue_behind_a_turn(chat, "Second")

    await chat.stop()
    await chat.ask("Something else")
    assert [item.is_held for item in queue.items] == [True]
    queue.release(queue.items[0].id)
    await until(lambda: len(chat.seen.all(TurnEnd)) == 3)

    assert asked(provider) == ["First", "Something else", "Second"]


async def test_a_failed_turn_holds_what_is_behind_it(chat, provider):
    provider.script(STALLED, error(401, "Incorrect API key provided"))
    queue = await queue_behind_a_turn(chat, "Second", "Third")

    provider.release()
    await until(lambda: queue.items[-1].is_held)
    await chat.conversation.wait()

    assert asked(provider) == ["First", "Second"]
    assert [item.message.text for item in queue.items] == ["Third"]


async def test_a_message_that_is_refused_stays_with_the_reason(chat, provider):
    provider.script(STALLED)
    queue = await queue_behind_a_turn(chat, "word " * 20_000, "Third")

    provider.release()
    await until(lambda: queue.items[0].problem)

    assert "was not sent" in queue.items[0].problem
    assert [item.is_held for item in queue.items] == [True, True]
    assert asked(provider) == ["First"]
