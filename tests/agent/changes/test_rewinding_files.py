"""Going back when undos, failures and Stop get in the way."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from tests.fakes.provider import call
from tests.harness import text_of
from ullage.domain.events import Notice


async def test_an_undo_of_an_earlier_turn_outlives_a_rewind(chat, provider, project):
    provider.script(call("write_file", path="a", content="1"), "Made.", "Hello.", "Yes.")
    await chat.ask()
    await chat.ask()
    await chat.command("/undo")

    await chat.command("/rewind 2")
    await chat.ask()

    assert "These files have been changed: a" in text_of(provider.requests[-1])
    await chat.command("/redo")
    assert (project / "a").read_text() == "1"


async def test_a_file_that_could_not_go_back_is_still_told_of(chat, provider, project, home):
    (project / "b").write_text("0")
    provider.script(call("terminal", command="echo 1 | tee a > b"), "Done.")
    await chat.ask()
    [store] = home.data_dir.glob("workspaces/*/*.sqlite")
    with closing(sqlite3.connect(store)) as connection, connection:
        connection.execute("DELETE FROM pieces")

    await chat.command("/rewind both")

    _, notice = (entry.event for entry in (await chat.conversation.history.before())[:2])
    assert isinstance(notice, Notice)
    assert "are as they were: b" in notice.message


@pytest.mark.parametrize("command", ["/rewind both", "/undo"])
async def test_stop_does_not_come_between_the_files_and_their_record(
    chat, provider, project, command
):
    provider.script(call("terminal", command="touch $(seq 100)"), "Done.")
    await chat.ask()

    going_back = asyncio.ensure_future(chat.command(command))
    while len(list(project.iterdir())) == 100 and not going_back.done():
        await asyncio.sleep(0.001)
    chat.conversation.stop()
    await going_back

    await chat.command("/redo 1")
    assert len(list(project.iterdir())) == 100
