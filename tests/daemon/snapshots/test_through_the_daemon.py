"""Undo as the app asks for it: a real daemon, its real tools and the real sandbox."""

import asyncio

import pytest

from tests.daemon.snapshots.project import Project, tree
from ullage.executor.client import Executor, Interrupted
from ullage_daemon.protocol.tools import EditFile, Terminal, WriteFile
from ullage_daemon.protocol.undo import ChangeSetState, PlanUndo, Undo


@pytest.fixture
def project(tmp_path):
    with Project(tmp_path) as opened:
        yield opened


@pytest.fixture
async def executor(project, home):
    opened = Executor(
        str(project.root), home, allow_env=[], secrets=list, on_background=lambda _: None
    )
    yield opened
    await opened.close()


async def verdicts(executor, turn="turn"):
    return {
        item.path: item.verdict for item in await executor.call(PlanUndo([ChangeSetState(turn)]))
    }


async def undo(executor, turn="turn", overwrite=()):
    request = Undo([ChangeSetState(turn)], [f"undo {turn}"], list(overwrite))
    return (await executor.call(request)).restored[0]


@pytest.mark.parametrize("sandboxed", [True, False])
@pytest.mark.parametrize("start", ["true", "git init -q"])
async def test_a_turn_is_undone_and_redone_after_a_restart(project, executor, sandboxed, start):
    project.shell(f"{start}; printf 'one\\r\\ntwo' >edited; echo old | tee changed >deleted")
    if sandboxed and (reason := (await executor.initialize()).no_sandbox_reason):
        pytest.skip(reason)
    # The sandbox's first command makes a mount point in the git folder.
    await executor.call(Terminal(command="true", sandboxed=sandboxed, change_set="earlier"))
    before = tree(project.root)
    command = "echo new | tee changed >created; rm deleted"
    for request in (
        EditFile(path="edited", old_text="one", new_text="1", change_set="turn"),
        WriteFile(path="文档/new file", content="text", change_set="turn"),
        Terminal(command=command, sandboxed=sandboxed, change_set="turn"),
    ):
        assert not (await executor.call(request)).is_error
    await executor.close()
    after = tree(project.root)
    paths = ["changed", "created", "deleted", "edited", "文档", "文档/new file"]

    assert await verdicts(executor) == dict.fromkeys(paths, "restore")
    assert await undo(executor) == paths
    assert tree(project.root) == before
    assert await undo(executor, "undo turn") == paths
    assert tree(project.root) == after


async def test_the_user_decides_a_conflict(project, executor):
    await executor.call(WriteFile(path="a", content="agent", change_set="turn"))
    project.write("a", "user")

    assert await verdicts(executor) == {"a": "conflict"}
    assert await undo(executor) == []
    assert await undo(executor, overwrite=["a"]) == ["a"]
    await undo(executor, "undo turn")
    assert project.read("a") == "user"


async def test_what_a_stopped_command_did_is_undone(executor):
    started = asyncio.Event()
    request = Terminal(command="touch half; echo go; sleep 60", sandboxed=False, change_set="turn")
    call = asyncio.create_task(executor.call(request, lambda _: started.set()))
    await started.wait()
    call.cancel()
    with pytest.raises(Interrupted):
        await call

    assert await undo(executor) == ["half"]


async def test_a_background_command_is_recorded_until_it_ends(project, executor):
    project.shell("mkfifo ../go; mkdir data; echo only >data/a")
    command = "touch early; read line <../go; rm -r data; echo done >../go; sleep 60"
    await executor.call(Terminal(command=command, background=True, sandboxed=False, change_set="a"))
    await executor.call(Terminal(command="touch later", sandboxed=False, change_set="b"))
    await asyncio.to_thread(project.shell, "touch user; echo >../go; cat ../go")
    await executor.close()

    assert await verdicts(executor, "b") == {"later": "restore"}
    assert {"data/a", "early"} <= set(await undo(executor, "a"))
    assert project.read("data/a") == "only\n"
