"""In the default mode, whatever a command does is either undone or asked about first."""

import os
import shutil
import subprocess

import pytest

from tests.daemon.snapshots.project import GIT_ENVIRONMENT, tree
from tests.fakes.provider import call
from tests.harness import until
from ullage.agent.changes.review import count_changes
from ullage.domain.modes import Mode

START = """
git init -q -b main; git config user.name User; git config user.email user@example.com
printf '.env\\n*.db\\ndata/\\n*.gen.py\\n' >.gitignore; echo 'KEY=' >.env.example
echo old | tee main.py >api.gen.py; git add .; git add -f api.gen.py; git commit -qm first
git checkout -qb unpushed; git commit -q --allow-empty -m work; git checkout -q main
echo stashed >main.py; git stash -q
mkdir data; echo only | tee .env dev.db >data/rows; head -c 9000000 /dev/urandom >video
"""
GIT_STATE = "git fsck --no-dangling; git show-ref --head; git stash list; git status -s"


def shell(project, command):
    environment = os.environ | GIT_ENVIRONMENT
    return subprocess.check_output(
        ["bash", "-ec", command], cwd=project, env=environment, text=True
    )


def state(project):
    return {**tree(project), ".git": shell(project, GIT_STATE)}


@pytest.fixture
async def chat(start, provider, home, project):
    provider.configure(home, context_window=200_000)
    shell(project, START)
    opened = await start(mode=Mode.AUTO)
    if reason := (await opened.conversation.project.connect()).no_sandbox_reason:
        pytest.skip(reason)
    return opened


@pytest.mark.parametrize(
    "command",
    [
        "git branch -D unpushed",
        "git stash clear",
        "git clean -fdx",
        "cp .env.example .env",
        "tar czf a.tgz data && rm -r data",
    ],
)
async def test_what_git_cannot_bring_back_undo_does(chat, turn, project, command):
    before = state(project)
    await turn(command)
    assert state(project) != before

    assert "Turn 1 was undone." in await chat.command("/undo")
    assert state(project) == before


async def test_review_and_commit_have_what_git_shows_and_nothing_else(chat, turn, project):
    await turn("sed -i s/old/new/ main.py api.gen.py; echo new | tee dev.db >data/rows; git tag v1")

    assert (await count_changes(chat.conversation)).files == 2
    await chat.command("/commit Change both")
    assert shell(project, "git status -s") == "?? video\n"


async def test_an_ignored_file_is_reviewed_if_git_tracked_it_or_a_tool_wrote_it(
    chat, provider, turn
):
    await turn("git rm -q api.gen.py")
    provider.script(call("write_file", path="data/new", content="text"), "Done.")
    await chat.ask()

    diff = await chat.command("/diff")
    assert [line for line in diff.splitlines() if line.startswith("===")] == [
        "=== api.gen.py (deleted)",
        "=== data/new (added)",
    ]


async def test_what_the_user_edits_beside_a_dev_server_is_not_committed_unasked(
    chat, provider, project
):
    provider.script(call("terminal", command="echo new >main.py; sleep 60", background=True), "Up.")
    await chat.ask()
    (project / "mine.py").write_text("mine")

    assert "may be your own edit: mine.py" in await chat.command("/commit Change")
    assert shell(project, "git show --format= --name-only") == "main.py\n"


async def test_a_question_in_plan_mode_stores_nothing(start, provider, home, project):
    provider.configure(home, context_window=200_000)
    (project / "a").write_text("text")
    provider.script(call("read_file", path="a"), call("terminal", command="ls"), "It has text.")
    chat = await start(mode=Mode.PLAN)
    await chat.ask()
    await chat.conversation.project.executor.close()

    assert list(home.data_dir.glob("workspaces/*/undo-*")) == []


async def test_the_store_goes_with_the_last_conversation_even_if_the_project_has_gone(
    chat, provider, home, project
):
    provider.script("Only an answer.")
    await chat.ask()
    await until(lambda: list(home.data_dir.glob("workspaces/*/undo-*")))
    await chat.conversation.project.executor.close()
    shutil.rmtree(project)

    assert await chat.agent.library.delete(chat.conversation.id) is None
    assert list(home.data_dir.glob("workspaces/*/undo-*")) == []
