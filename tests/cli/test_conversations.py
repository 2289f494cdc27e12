import json

import pytest

from tests.fakes.agent_logs import ClaudeLog, CodexLog
from tests.store.logs import files_with, store
from ullage.cli import arguments
from ullage.store.database import Database


@pytest.fixture
async def conversations(ullage, home, tmp_path):
    """Runs the command, on two conversations whose folder has gone."""
    database = Database(home.database)
    await store(database, "aa", "Oak \x1b[31m木桶", title="Casks", workspace=tmp_path / "gone")
    await store(database, "bb", "Iron", title="Hoops", workspace=tmp_path / "gone")
    await database.close()
    return lambda *words: ullage("conversations", *words)


def test_list_search_and_export(conversations):
    assert [line.split()[0] for line in conversations().out.splitlines()] == ["bb", "aa"]
    assert conversations("search", "桶").out.splitlines()[1] == "    Oak [31m木桶"
    [hit] = json.loads(conversations("--json", "search", "OAK").out)
    assert (hit["id"], hit["title"], hit["seq"]) == ("aa", "Casks", 1)
    assert conversations("export", "bb").out.endswith("## You\n\nIron\n")
    assert json.loads(conversations("export", "bb", "--json").out)["events"][0]["text"] == "Iron"


def test_rename_archive_and_delete(conversations, home):
    assert conversations("rename", "aa", "Oak", "casks").out == "Renamed: Oak casks\n"
    assert json.loads(conversations("archive", "aa", "--json").out)["archived"] is True
    [archived] = json.loads(conversations("list", "--archived", "--json").out)
    assert archived["title"] == "Oak casks"

    unconfirmed = conversations("delete", "aa")
    assert (unconfirmed.status, "--yes" in unconfirmed.err) == (2, True)
    assert conversations("delete", "aa", "--yes").status == 0

    assert files_with(home.data_dir, "木桶") == []
    missing = conversations("export", "aa")
    assert (missing.status, missing.out, "no conversation 'aa'" in missing.err) == (2, "", True)


def test_a_folder_named_conversations_can_still_be_opened(tmp_path, monkeypatch):
    (tmp_path / "conversations").mkdir()
    monkeypatch.chdir(tmp_path)

    spec = arguments.parse(["./conversations"]).options.conversation
    assert spec.folder == str(tmp_path / "conversations")


def test_import_reads_the_named_homes_and_can_be_tried_first(
    ullage, project, tmp_path, monkeypatch
):
    assert "There are no conversations in" in ullage("conversations", "import").out
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "a"))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "b"))
    ClaudeLog(project, home=tmp_path / "a").user("Oak \x1b[31mcasks").reply("Yes.")
    CodexLog(project, home=tmp_path / "b").user("Iron hoops").reply("No.").used()

    tried = ullage("conversations", "import", "--dry-run", "--from", "claude").out
    done = json.loads(ullage("conversations", "import", "--json").out)

    assert "Would import 1 of 1 conversation: 1 new.\nCost there, at API prices: $0.0150" in tried
    assert ("Estimate for the same work here: ~$" in tried, "\x1b" in tried) == (True, False)
    statuses = [(each["source"], each["status"]) for each in done["conversations"]]
    assert statuses == [("claude", "new"), ("codex", "new")]
