"""`/undo` and `/redo`, with the real daemon."""

import pytest

from ullage.domain.errors import UllageError
from ullage.domain.events import Notice, Undone


def files(project):
    return {path.name: path.read_text() for path in project.iterdir() if path.is_file()}


@pytest.fixture
async def partly_undone(chat, turn, project):
    await turn("printf 1 | tee a b > first")
    await turn("printf 2 | tee a b > new")
    (project / "b").write_text("mine")
    return await chat.command("/undo")


async def test_an_undo_names_its_turn_what_it_did_and_how_to_finish(partly_undone):
    assert partly_undone.splitlines() == [
        "Turn 2 was partly undone.",
        "restored: a",
        "deleted: new",
        "left as it is: b: It was also changed by you or by another turn. "
        "Restoring it discards that.",
        "To overwrite the conflicts, use /undo 2 force.",
    ]


@pytest.mark.usefixtures("partly_undone")
@pytest.mark.parametrize("command", ["/undo force", "/undo 2 force"])
async def test_force_takes_only_what_was_left_and_redo_brings_back_all(chat, project, command):
    (project / "new").write_text("also mine")
    assert await chat.command(command) == "Turn 2 was undone.\nrestored: b"
    assert files(project) == {"a": "1", "b": "1", "first": "1", "new": "also mine"}
    with pytest.raises(UllageError, match="Turn 2 has nothing to undo"):
        await chat.command("/undo 2 force")

    (project / "new").unlink()
    await chat.command("/redo")

    assert files(project) == {"a": "2", "b": "mine", "first": "1", "new": "2"}
    assert [each.redo for each in chat.seen.all(Undone)] == [False, False, True]


@pytest.mark.usefixtures("partly_undone")
async def test_the_windows_button_goes_back_and_forth_and_forgets_no_conflict(chat, project):
    assert await chat.conversation.changes.undo(2) == ["a", "new"]
    assert files(project) == {"a": "2", "b": "mine", "first": "1", "new": "2"}

    plan = {item.path: item.verdict for item in await chat.conversation.changes.plan_undo(2)}
    assert plan == {"a": "restore", "b": "conflict", "new": "restore"}
    await chat.conversation.changes.undo(2, ["b"])
    assert files(project) == {"a": "1", "b": "1", "first": "1"}


async def test_a_turn_with_nothing_restorable_is_passed_over(chat, turn, project):
    (project / "package.json").touch()
    (project / "node_modules").mkdir()
    await turn("printf 1 > a")
    await turn("rmdir node_modules")

    lines = (await chat.command("/undo")).splitlines()

    assert lines[0].startswith("Turn 2 can't undo node_modules")
    assert "deleted: a" in lines
    assert files(project) == {"package.json": ""}


async def test_a_turn_with_only_conflicts_says_both_ways_on(chat, turn, project):
    await turn("printf 1 > a")
    await turn("mkdir d; printf 2 > d/b")
    (project / "d/b").write_text("mine")

    lines = (await chat.command("/undo")).splitlines()

    assert lines[0] == "Turn 2 was not undone."
    assert lines[-2:] == [
        "To overwrite the conflicts, use /undo 2 force.",
        "To keep them and go on, use /undo 1.",
    ]
    assert files(project) == {"a": "1"}
    assert [notice for notice in chat.seen.all(Notice) if notice.kind == "undo"] == []
