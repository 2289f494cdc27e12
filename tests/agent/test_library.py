"""Renaming, archiving, exporting and deleting, with the real agent."""

import json
import random
import zlib

import pytest
from markdown_it import MarkdownIt

from tests.fakes.provider import call, reply
from tests.harness import Chat, until
from tests.store.logs import files_with, select, store
from ullage.agent.library.library import ConversationLibrary
from ullage.domain.errors import UllageError
from ullage.domain.messages import AssistantMessage, Attachment, Image, UserMessage
from ullage.domain.rewrites import Rewound
from ullage.store.database import Database


@pytest.fixture
async def database(home):
    database = Database(home.database)
    yield database
    await database.close()


async def titles(agent):
    return [row.title for row in await agent.library.everything() if not row.is_archived]


async def exported(library, conversation_id, form):
    return "".join([piece async for piece in library.export(conversation_id, form)])


async def test_a_rename_outlives_later_turns_in_any_process(chat, start, provider):
    provider.respond_with(lambda _: "Done.")
    await chat.ask("Mend the **cask**. It leaks.")
    other = await start(chat.conversation.id)
    assert await titles(chat.agent) == ["Mend the cask"]

    await chat.agent.library.rename(chat.conversation.id, " Leaky\ncask ")
    await other.ask()
    fork = await chat.agent.fork(chat.conversation)
    await Chat(chat.agent, fork).ask()

    assert await titles(chat.agent) == ["Leaky cask (fork)", "Leaky cask"]
    assert (chat.conversation.title, fork.title) == ("Leaky cask", "Leaky cask (fork)")


async def test_an_archived_conversation_comes_back_with_its_next_turn(chat, provider):
    provider.respond_with(lambda _: "Done.")
    await chat.ask("Casks")

    await chat.agent.library.set_archived(chat.conversation.id, True)
    assert await titles(chat.agent) == []
    await chat.ask()

    assert await titles(chat.agent) == ["Casks"]


async def test_deleting_a_running_one_erases_it_and_keeps_spend_and_forks(chat, provider, home):
    provider.script("Shared.", "Zyxwv too.", reply("Zyxwv " * 9).stalled(after=2), "Still here.")
    await chat.ask("Casks")
    fork = await chat.agent.fork(chat.conversation)
    doomed, library = chat.conversation.id, chat.agent.library
    await chat.ask("The secret is Zyxwv")
    await store(fork._state.log.database, "sub", "Zyxwv", parent=doomed)
    await library.rename(doomed, "Zyxwv")
    (home.data_dir / "drafts").mkdir(exist_ok=True)
    for id_ in (doomed, "sub"):
        (home.data_dir / "drafts" / f"{id_}.txt").write_text("Zyxwv")
    assert await library.search("secret zyxwv")
    await chat.conversation.submit("More")
    await until(provider.stalling.is_set)

    await library.delete(doomed)
    assert await library.owes_scrub()
    await library.scrub()

    assert not await library.owes_scrub()
    assert files_with(home.data_dir, "zyxwv") == []
    assert (await chat.agent.usage_reports.report(None)).total.requests == 3
    assert [hit.row.id for hit in await library.search("shared")] == [fork.id]
    assert (await Chat(chat.agent, fork).ask()).outcome == "completed"


async def test_undo_copies_go_with_the_last_conversation_that_can_use_them(
    chat, start, provider, project, home, database
):
    (project / "a").write_text("Old")
    provider.script(call("terminal", command="echo New > a"), "Done.")
    await chat.ask()
    fork = await chat.agent.fork(chat.conversation)
    [undo_store] = home.data_dir.glob("workspaces/*/undo-*.sqlite")
    old = f"SELECT 1 FROM pieces WHERE packed = x'{zlib.compress(b'Old', 1).hex()}'"

    provider.script("Hello.")
    await (other := await start()).ask()

    await chat.agent.library.delete(chat.conversation.id)
    assert [item.verdict for item in await fork.changes.plan_undo(1)] == ["restore"]
    assert select(undo_store, old)
    assert await ConversationLibrary(database).delete(fork.id) is None

    assert select(undo_store, old) == select(undo_store, "SELECT * FROM changes") == []
    await chat.agent.library.delete(other.conversation.id)
    assert not undo_store.parent.exists()


async def test_nothing_is_left_in_pages_that_were_shared_and_rearranged(database, home):
    library, chance = ConversationLibrary(database), random.Random(1)
    ids = [f"zq{letter * 3}zq" for letter in "abcdefghijkl"]
    for step in range(1200):
        id_ = chance.choice(ids)
        await store(database, id_[::2], f"{id_} " * chance.choice([1, 9, 40, 900]), title=id_)
        if step % 20 == 0:
            await library.search("anything")

    for id_ in ids:
        await library.delete(id_[::2])
        await library.scrub()
        assert files_with(home.data_dir, id_) == []


async def test_one_that_another_process_deleted_is_not_brought_back(chat, provider, database):
    provider.script("Done.")
    await chat.ask("Casks")

    await ConversationLibrary(database).delete(chat.conversation.id)

    with pytest.raises(UllageError, match="has been deleted"):
        await chat.ask()
    assert select(database.path, "SELECT * FROM events") == []


async def test_exports_have_messages_calls_and_results(chat, provider):
    provider.script(reply("Looking.", call("terminal", command="echo '```'")), "It is **木**.")
    await chat.ask("What is it?")

    markdown = await exported(chat.agent.library, chat.conversation.id, "markdown")
    whole = json.loads(await exported(chat.agent.library, chat.conversation.id, "json"))

    assert markdown.startswith("# What is it?\n")
    assert "## You\n\nWhat is it?\n\n## fake\n\nLooking.\n" in markdown
    html = MarkdownIt().render(markdown)
    assert "<code>echo '```'</code>" in html
    assert html.endswith("</details>\n<p>It is <strong>木</strong>.</p>\n")
    assert whole["title"] == "What is it?"
    assert [(event["seq"], event["type"]) for event in whole["events"]] == [
        (entry.seq, entry.event.type) for entry in chat.entries
    ]


async def test_an_export_skips_what_was_rewound_and_keeps_markup_as_text(database):
    image = Attachment(name="a.png", image=Image(media_type="image/png", base64="UElYRUxT"))
    said = UserMessage(text="# <b>__x__</b> &amp;\n```", attachments=(image,))
    cut_off = AssistantMessage(text="```py\nx =", interrupted=True)
    await store(database, "a", said, cut_off, *["Regretted"] * 250, Rewound(to_seq=2), "Last")
    library = ConversationLibrary(database)

    html = MarkdownIt().render(await exported(library, "a", "markdown"))
    events = json.loads(await exported(library, "a", "json"))["events"]

    assert "<p># &lt;b&gt;__x__&lt;/b&gt; &amp;amp;<br />\n```</p>" in html
    assert "a.png" in html
    assert html.endswith("<p>Last</p>\n")
    assert not any(word in html for word in ("Regretted", "UElYRUxT"))
    assert [event["seq"] for event in events] == [1, 2, 253, 254]


async def test_an_export_that_cannot_be_saved_says_why(database, tmp_path):
    await store(database, "a", "Hello")

    with pytest.raises(UllageError, match="can't be written: Is a directory"):
        await ConversationLibrary(database).save("a", "json", tmp_path)

    assert list(tmp_path.parent.glob(".*.part")) == []
