"""What is stored survives restarts, damage, a full disk and a second process."""

import sqlite3
from contextlib import closing

import pytest

from tests.fakes.provider import call, reply
from tests.harness import text_of, until
from ullage.domain.errors import UllageError
from ullage.domain.events import Failure, Notice
from ullage.domain.messages import AssistantMessage, UserMessage


def sql(home, statement):
    with closing(sqlite3.connect(home.database)) as connection, connection:
        return connection.execute(statement).fetchall()


async def test_the_prefix_is_the_same_bytes_across_edits_and_restarts(
    chat, start, provider, project
):
    (project / "AGENTS.md").write_text("Use tabs.")
    provider.script(call("read_file", path="AGENTS.md"), "One.", "Two.", "Three.")
    await chat.ask("First.")
    (project / "AGENTS.md").write_text("Use spaces.")
    await chat.ask("Second.")
    meter = chat.conversation.occupancy
    await chat.agent.close()

    again = await start(chat.conversation.id)
    assert again.conversation.occupancy == meter
    await again.ask("Third.")

    last = provider.requests[-1]
    for earlier in provider.requests[:-1]:
        assert earlier.body["tools"] == last.body["tools"]
        assert earlier.messages == last.messages[: len(earlier.messages)]
    assert again.conversation.title == "First"


@pytest.mark.parametrize("kind", ["assistant_message", "tool_result", "instructions", "turn_end"])
async def test_a_damaged_record_is_reported_and_the_rest_goes_on(chat, start, provider, home, kind):
    provider.script(call("ripgrep"), "One.", "Two.")
    await chat.ask("First.")
    await chat.agent.close()
    sql(
        home,
        "UPDATE events SET body = substr(body, 1, 9) "
        f"WHERE seq = (SELECT min(seq) FROM events WHERE type = '{kind}')",
    )

    again = await start(chat.conversation.id)
    seen = await again.ask("Second.")

    events = [entry.event for entry in await again.conversation.history.before()]
    assert [e.kind for e in events if isinstance(e, Notice)] == ["storage"]
    assert all(word in text_of(provider.requests[-1]) for word in ("Ullage", "First.", "One."))
    assert seen.outcome == "completed"


async def test_a_full_disk_is_reported_and_later_turns_are_saved(chat, provider, project):
    (project / "big").write_text("a line of text\n" * 5_000)
    provider.script("One.", call("read_file", path="big"), "Three.")
    await chat.ask("First.")
    database = chat.conversation._state.log.database
    ((pages,),) = await database.select("PRAGMA page_count")
    await database.execute(f"PRAGMA max_page_count = {pages + 2}")

    failed = await chat.ask("Second.")
    await database.execute("PRAGMA max_page_count = 1000000")
    later = await chat.ask("Third.")

    assert "Free some disk space" in failed.last(Failure).message
    assert (failed.outcome, later.outcome) == ("failed", "completed")
    entries = await chat.conversation.history.before()
    said = [e.event.text for e in entries if isinstance(e.event, UserMessage | AssistantMessage)]
    assert said == ["First.", "One.", "Second.", "", "Third.", "Three."]


async def test_a_second_owner_is_kept_out_and_then_catches_up(chat, start, provider):
    provider.script(reply("The first answer.").stalled(), "The second answer.")
    await chat.conversation.submit("From here.")
    await until(provider.stalling.is_set)
    elsewhere = await start(chat.conversation.id)

    with pytest.raises(UllageError, match="another Ullage"):
        await elsewhere.ask("Too early.")
    provider.release()
    await chat.conversation.wait()
    await elsewhere.ask("From there.")

    assert "The first answer." in text_of(provider.requests[-1])
    assert elsewhere.seen.all(Failure) == []


async def test_the_ledger_holds_what_the_server_reported(chat, provider, home):
    provider.script(call("ripgrep").but(usage=(900, 10)), reply("Done.", usage=(950, 5)))

    await chat.ask()

    assert sql(home, "SELECT turn, fresh_input, output FROM spend") == [(1, 900, 10), (1, 950, 5)]
    assert sql(home, "PRAGMA journal_mode") == [("wal",)]
    assert home.database.stat().st_mode & 0o077 == 0


async def test_a_conversation_whose_model_is_gone_opens_and_is_sent_nowhere(
    chat, start, provider, home
):
    provider.script("One.")
    await chat.ask()
    home.config_file.unlink()
    provider.configure(home, "another")

    again = await start(chat.conversation.id)

    assert len(await again.conversation.history.before()) > 0
    with pytest.raises(UllageError, match="fake"):
        await again.ask()
    assert len(provider.requests) == 1
