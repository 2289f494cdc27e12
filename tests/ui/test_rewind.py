"""Edit and resend, retry, fork and rewind, by clicks."""

import pytest

from tests.fakes.provider import call
from tests.harness import text_of
from ullage.ui.conversations import open_conversation


@pytest.fixture
async def app(launch, provider, home):
    """After two turns, the second of which made a file."""
    provider.configure(home, context_window=32_000)
    provider.configure(home, "other", context_window=32_000)
    app = await launch()
    provider.script("First answer.", call("write_file", path="new.txt", content="x"), "Made it.")
    await app.ask("Say something.")
    await app.ask("Make a file.")
    return app


async def test_an_edited_message_replaces_its_turn_and_its_files(app, provider, project):
    provider.script("Nothing made.")
    await app.choose_from_menu("Make a file.", "Edit and resend")
    await app.sees("Restore 1 file changed since")
    app.type(" No, don't.")
    await app.click("Resend")

    await app.sees("Nothing made.")
    assert "Made it." not in app.text
    assert provider.requests[-1].messages[-1]["content"] == "Make a file. No, don't."
    assert "Made it." not in text_of(provider.requests[-1])
    assert not (project / "new.txt").exists()


async def test_a_turn_is_retried_with_another_model(app, provider, project):
    provider.script("Another try.")
    await app.click("Retry…")
    await app.choose("Models", "other")
    await app.click("Restore 1 file")
    await app.click("Retry")

    await app.sees("Another try.")
    assert provider.requests[-1].body["model"] == "other"
    assert (project / "new.txt").exists()


async def test_a_rewind_returns_the_message(app, project):
    await app.choose_from_menu("Make a file.", "Rewind to here…")
    await app.sees("Restore 1 file")
    await app.click("Rewind")

    await app.until(lambda: app.draft == "Make a file.")
    await app.until(lambda: "Made it." not in app.text)
    assert not (project / "new.txt").exists()


async def test_a_file_that_the_user_edited_is_counted_only_once_it_is_ticked(app, project):
    (project / "new.txt").write_text("mine")
    await app.choose_from_menu("Make a file.", "Rewind to here…")
    await app.sees("Restore 0 files")
    await app.choose("Files", "new.txt")
    await app.sees("Restore 1 file")
    await app.click("Rewind")
    await app.until(lambda: not (project / "new.txt").exists())

    await app.click("Open the earlier version")
    await app.click("Redo")
    await app.click("Redo 1 file")

    await app.until(lambda: (project / "new.txt").exists())
    assert (project / "new.txt").read_text() == "mine"


async def test_the_earlier_version_is_made_once(app):
    parent = app.state.conversation
    await app.choose_from_menu("Make a file.", "Rewind to here…")
    await app.sees("Restore 1 file")
    await app.click("Rewind")

    for _ in range(2):
        button = await app.ready("Open the earlier version")
        button.click()
        button.click()
        await app.sees("Made it.")
        await open_conversation(app.state, parent.id)

    assert len(await app.state.agent.library.everything()) == 2


async def test_files_alone_can_be_rewound(app, project):
    await app.choose_from_menu("Make a file.", "Rewind to here…")
    await app.click("Take back this message")
    await app.click("Rewind")

    await app.until(lambda: not (project / "new.txt").exists())
    await app.sees("Redo")
    assert "Made it." in app.text


async def test_a_fork_from_a_message_starts_with_it_in_the_composer(app):
    parent = app.state.conversation
    await app.choose_from_menu("Make a file.", "Fork from here")

    await app.until(lambda: app.draft == "Make a file.")
    await app.sees("First answer.")
    await app.sees("(fork)")
    assert app.state.conversation is not parent
    assert "Made it." not in app.text


async def test_there_is_no_going_back_during_a_turn(app, provider):
    provider.script(call("terminal", command="sleep 30"))
    app.send("Wait.")
    await app.sees("sleep 30")

    await app.choose_from_menu("Make a file.", "Rewind to here…")

    await app.sees("can't go back during a turn")
