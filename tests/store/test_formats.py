"""A database that any released version wrote opens whole in this one."""

import json
import shutil
from typing import get_args

import pytest

from tests.fakes.provider import call
from tests.harness import text_of
from tests.store.logs import select
from tests.store.write_fixture import FOLDER
from ullage.domain.events import Event, Notice
from ullage.domain.live import Answer, Verdict
from ullage.domain.messages import ToolResult
from ullage.domain.modes import Mode
from ullage.domain.options import ConversationSpec
from ullage.store import records
from ullage.store.rows import type_name


@pytest.fixture(params=sorted(FOLDER.glob("format-*.db")), ids=lambda path: path.stem)
def written(request, home, project, provider):
    """Puts the database in the home folder, and gives the tables as they were written."""
    shutil.copy(request.param, home.database)
    for table in ("conversations", "permission_rules"):
        select(home.database, f"UPDATE {table} SET workspace = '{project}'")
    provider.configure(home, context_window=200_000)
    tables = ("events", "spend", "spend_by_day", "permission_rules", "calibrations")
    return {table: select(home.database, f"SELECT * FROM {table}") for table in tables}


async def test_it_opens_whole(written, start, home, project):
    newest_first = "SELECT id, title FROM conversations ORDER BY updated_at_s DESC LIMIT 2"
    listed = select(home.database, newest_first)
    agent = (await start()).agent
    fork, original = await agent.library.everything()

    assert [(row.id, row.title) for row in (fork, original)] == listed
    for row in (fork, original):
        conversation = await agent.open(ConversationSpec(resume=row.id))
        entries = await conversation.history.of_kinds(*get_args(Event))
        stored = [(seq, kind) for id_, seq, _, _, kind, _ in written["events"] if id_ == row.id]
        assert [(entry.seq, type_name(type(entry.event))) for entry in entries] == stored
        notices = [entry.event for entry in entries if isinstance(entry.event, Notice)]
        assert "storage" not in {notice.kind for notice in notices}
    for table, rows in written.items():
        assert rows
        now = select(home.database, f"SELECT * FROM {table}")
        assert [row[: len(rows[0])] for row in now] == rows  # A later format may add columns.
    assert (await agent.usage_reports.report()).total.requests == len(written["spend"])
    assert await records.permission_rules(conversation._state.log.database, str(project))


@pytest.mark.usefixtures("written")
async def test_it_can_be_searched(library):
    for query, count in [("COOPER", 2), ("桶匠", 2), ("touch stave", 2), ("firkins", 1)]:
        assert len(await library.search(query)) == count


async def test_an_upgrade_marks_forks_and_the_pauses_that_stand(home, database):
    shutil.copy(FOLDER / "format-2.db", home.database)
    later = "SELECT max(seq) + 2 FROM events WHERE type = 'paused'"
    original = "SELECT id FROM conversations WHERE parent IS NULL ORDER BY updated_at_s LIMIT 1"
    select(
        home.database, f"DELETE FROM events WHERE conversation = ({original}) AND seq >= ({later})"
    )

    await database.open()

    rows = await records.conversations(database, with_archived=True)
    assert [(row.is_fork, row.unfinished) for row in rows] == [(True, ""), (False, "paused")]


async def test_an_upgrade_does_not_wait_for_the_index(home, database):
    shutil.copy(FOLDER / "format-1.db", home.database)

    await database.open()

    assert await database.select("SELECT * FROM passages") == []


async def test_each_conversation_goes_on(written, start, provider, home):
    provider.respond_with(lambda _: "Nine gallons.")
    # The stored check is a command that PowerShell lacks. With no sandbox, it also needs approval.
    select(home.database, """UPDATE events SET body = replace(body, '"true"', '"exit 0"')""")

    for row in await (await start()).agent.library.everything():
        chat = await start(row.id)
        chat.answers.append(Answer(Verdict.ONCE))
        assert (await chat.ask("How large?")).outcome == "completed"
        assert "Who makes **casks**?" in text_of(provider.requests[-1])
    assert (len(provider.requests), provider.refusals) == (2, [])


@pytest.mark.parametrize("written", [FOLDER / "format-1.db", FOLDER / "format-2.db"], indirect=True)
async def test_a_file_that_an_earlier_version_knew_is_read_before_it_is_replaced(
    written, start, provider, home, project
):
    """Those versions noted a file as known after any read, however little of it that showed."""
    (project / "notes.txt").write_text("Cooper\n")
    (stored,) = {
        json.loads(row[-1])["path"] for row in written["events"] if "Wrote notes.txt" in row[-1]
    }
    moved = f"replace(body, '{json.dumps(stored)}', '{json.dumps(str(project / 'notes.txt'))}')"
    select(home.database, f"UPDATE events SET body = {moved}")
    write = call("write_file", path="notes.txt", content="Hooper\n")
    provider.script(write, call("read_file", path="notes.txt"), write, "Done.")
    original = (await (await start()).agent.library.everything())[-1]

    seen = await (await start(original.id, mode=Mode.FULL)).ask()

    assert [result.is_error for result in seen.all(ToolResult)] == [True, False, False]
