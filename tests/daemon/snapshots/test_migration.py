"""Snapshots that a released version stored still undo."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.daemon.snapshots.project import Project
from tests.daemon.snapshots.write_fixture import FIRST_TURN, ROOT, SECOND_TURN, START
from ullage_daemon.protocol.undo import ChangeSetState


def install(project):
    project.state_dir.mkdir(exist_ok=True)
    file = shutil.copy(Path(__file__).with_name("stores") / "undo-1.sqlite", project.state_dir)
    with closing(sqlite3.connect(file)) as store, store:
        store.create_function(
            "moved", 1, lambda p: p and p.replace(bytes(ROOT), bytes(project.root))
        )
        for table in ("calls", "changes", "gaps"):
            store.execute(f"UPDATE {table} SET path = moved(path)")


@pytest.fixture
def project(tmp_path):
    with Project(tmp_path, keep_days=100_000) as opened:
        opened.shell(START)
        opened.before = opened.tree()
        opened.shell(f"sed -i s/2/agent/ edited; {FIRST_TURN}; {SECOND_TURN}")
        install(opened)
        opened.history.prepare()
        yield opened


def test_an_old_turn_is_undone_exactly(project):
    project.shell("rm archive; echo old >.env")
    project.undo("first", overwrite=["created"])

    assert project.tree() == project.before
    assert not list(project.state_dir.glob("undo-1*"))


def test_an_old_edit_is_merged_with_later_ones_and_an_old_undo_is_redone(project):
    project.shell("sed -i s/8/user/ edited")

    assert "edited" in project.undo("first")
    assert project.read("edited").split() == [*"1234567", "user", "9"]
    assert project.redo("third") == ["undone"]
    assert project.read("undone") == "new\n"


def test_what_the_old_version_kept_no_copy_of_is_called_lost(project):
    assert [item.path for item in project.plan("second") if item.is_lost] == [".env"]
    assert project.verdicts("second")["archive"] == "conflict"


def test_an_old_store_that_outlives_its_migration_is_not_taken_twice(project, tmp_path):
    verdicts = project.verdicts("first")
    install(project)

    with Project(tmp_path) as again:
        assert again.verdicts("first") == verdicts
        assert (
            len(again.history.recorder().applied_changes([ChangeSetState("third")])[0].popitem()[1])
            == 1
        )
