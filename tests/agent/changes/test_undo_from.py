"""Taking back several turns as one, and a fork's inherited turns."""

from tests.harness import Chat


def files(project):
    return {path.name: path.read_text() for path in project.iterdir() if path.is_file()}


async def verdicts(chat, first_turn):
    return {i.path: i.verdict for i in await chat.conversation.changes.plan_from(first_turn)}


async def undo_from(chat, first_turn, overwrite=()):
    done = await chat.conversation.changes.undo_from(first_turn, overwrite)
    await chat.conversation._state.append(*done.events)
    return done


async def test_a_file_of_three_turns_is_no_conflict_and_each_can_be_redone(chat, turn, project):
    await turn("printf 1 > a")
    for number in "234":
        await turn(f"printf {number} | tee a > made{number}")
    await chat.command("/undo")
    assert await verdicts(chat, 2) == {"a": "restore", "made2": "restore", "made3": "restore"}

    done = await undo_from(chat, 2)

    assert files(project) == {"a": "1"}
    assert [(event.target_turn, event.paths) for event in done.events] == [
        (3, ("a", "made3")),
        (2, ("a", "made2")),
    ]
    assert [note.text for note in done.notes] == ["The user undid your changes to: a, made2, made3"]
    assert await verdicts(chat, 2) == {}
    await chat.command("/redo")
    assert files(project) == {"a": "2", "made2": "2"}
    await chat.command("/redo")
    assert files(project) == {"a": "3", "made2": "2", "made3": "3"}
    await undo_from(chat, 1)
    assert files(project) == {}


async def test_the_users_edits_are_kept_and_one_overwritten_comes_back(chat, turn, project):
    (project / "a").write_text("0\n-\n-\n-\n")
    (project / "b").write_text("0")
    await turn("sed -i s/0/1/ a b")
    await turn("sed -i s/1/2/ a b")
    (project / "a").write_text("2\n-\n-\nmine\n")
    (project / "b").write_text("mine")
    assert await verdicts(chat, 1) == {"a": "restore", "b": "conflict"}

    await undo_from(chat, 1, ["b"])
    assert files(project) == {"a": "0\n-\n-\nmine\n", "b": "0"}

    await chat.command("/redo")
    assert files(project) == {"a": "1\n-\n-\nmine\n", "b": "1"}
    await chat.command("/redo")
    assert files(project) == {"a": "2\n-\n-\nmine\n", "b": "mine"}


async def test_a_fork_undoes_and_redoes_the_turns_that_it_inherited(chat, turn, project):
    await turn("printf 1 > a")
    await turn("printf 2 > b")
    await chat.command("/undo")
    child = Chat(chat.agent, await chat.agent.fork(chat.conversation))
    await turn("printf 3 > a", child)
    grandchild = Chat(chat.agent, await chat.agent.fork(child.conversation))

    await grandchild.command("/redo 2")
    assert files(project) == {"a": "3", "b": "2"}
    await undo_from(grandchild, 1)
    assert files(project) == {}
