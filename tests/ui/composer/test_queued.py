from tests.fakes.provider import reply
from ullage.domain.events import QueueSet

STALLED = reply("Looking at it.", chunk_chars=7).stalled(after=1)


async def test_the_queue_is_edited_and_then_sent_from_behind_another_conversation(app, provider):
    provider.script(STALLED, "Two.")
    app.send("First")
    await app.sees("Looking")
    app.type("Never")
    await app.click("Queue for after the turn")
    await app.click("Remove the queued message: Never")
    app.type("Second")
    app.press("Alt+Return")
    await app.click("Edit the queued message: Second")
    app.type(", edited")
    app.press("Alt+Return")
    await app.sees("After this turn:\nSecond, edited")

    await app.click("New conversation")
    await app.until(lambda: "After this turn" not in app.text)
    provider.release()
    await app.until(lambda: len(provider.requests) == 2)

    assert provider.requests[1].messages[-1]["content"] == "Second, edited"


async def test_quitting_keeps_the_queue_and_it_waits_to_be_sent(app, launch, provider, home):
    provider.script(STALLED, "Two.")
    app.send("First")
    await app.sees("Looking")
    app.type("Second")
    app.press("Alt+Return")
    await app.sees("After this turn")
    await app.close()

    app = await launch(continue_last=True)
    await app.sees("Not sent:\nSecond")
    assert len(provider.requests) == 1
    await app.click("Send the queued message")
    await app.sees("Two.")
    await app.close()

    assert list(home.data_dir.glob("drafts/*")) == []


async def test_what_steers_a_turn_is_stored_until_the_turn_takes_it(app, provider):
    def stored():
        return [[m.text for m in each.messages] for each in events if isinstance(each, QueueSet)]

    events = []
    app.state.conversation.subscribe(lambda update: events.append(getattr(update, "event", None)))
    provider.script(STALLED, "Steered.")
    app.send("First")
    await app.sees("Looking")
    app.send("Go left.")
    await app.until(lambda: stored() == [["Go left."]])

    provider.release()
    await app.sees("Steered.")
    assert stored() == [["Go left."], []]


async def test_a_queue_that_format_2_kept_with_its_draft_comes_back(app, launch, provider, home):
    provider.script("One.")
    await app.ask("First")
    draft = home.data_dir / f"drafts/{app.state.conversation.id}.json"
    await app.close()
    draft.parent.mkdir(exist_ok=True)
    draft.write_text('{"attachments": [], "queued": [{"type": "user_message", "text": "Second"}]}')

    for _ in range(2):
        app = await launch(continue_last=True)
        await app.sees("Not sent:\nSecond")
        assert len(app.state.conversation.queue.items) == 1
        await app.close()
