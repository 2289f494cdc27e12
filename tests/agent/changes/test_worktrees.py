"""Conversations in git worktrees."""

import asyncio
from pathlib import Path

import pytest

from tests.fakes.provider import call
from tests.harness import Chat
from tests.mcp.servers import declare
from tests.repositories import add_hook, commit_file, git, make_repository
from ullage.domain.errors import UllageError
from ullage.domain.messages import ToolResult
from ullage.domain.modes import Mode
from ullage.domain.options import ConversationSpec
from ullage.permissions.rules import CommandRule, SandboxLevel
from ullage_daemon.protocol.git import MergeOutcome, MissingFiles


@pytest.fixture
def apart(chat, project):
    make_repository(project, {"a": "0\n", ".gitignore": "*.db\n__pycache__/\n"})

    async def apart():
        spec = ConversationSpec(str(project), worktree=True, mode=chat.conversation.mode)
        conversation = await chat.agent.open(spec)
        return Chat(chat.agent, conversation), Path(conversation.workspace)

    return apart


async def test_two_conversations_edit_one_file_and_do_not_collide(apart, project, provider):
    add_hook(project, "post-checkout", "touch ran")
    (one, first), (two, second) = await apart(), await apart()
    provider.script(*(call("terminal", command=f"sleep 0.2; echo {n} >> a") for n in (1, 2)))
    provider.script("Done.", "Done.")

    await asyncio.gather(one.ask(), two.ask())

    assert {(first / "a").read_text(), (second / "a").read_text()} == {"0\n1\n", "0\n2\n"}
    assert git(project, "status", "--short") == ""
    assert not (first / "ran").exists()
    assert await one.command("/undo") == "Turn 1 was undone.\nrestored: a"
    assert (second / "a").read_text() != "0\n"
    assert {row.project for row in await one.agent.library.everything()} == {str(project)}


async def test_memory_and_rules_are_the_projects(apart, chat):
    other, _ = await apart()
    await chat.conversation.context.memory.accept("Use tabs.")
    await other.conversation._project.allow_always(
        [CommandRule(words=("make",), any_arguments=True, reach=SandboxLevel.SANDBOX)]
    )

    assert "Use tabs." in await other.command("/memory")
    assert "make" in await chat.command("/permissions")
    await chat.command("/permissions clear")
    assert "make" not in await other.command("/permissions")


async def test_trust_is_the_projects_until_the_servers_differ(apart, chat, project):
    declare(project, s={"command": "true"})
    git(project, "add", ".")
    git(project, "commit", "-qm", "Servers")
    (same, _), (changed, folder) = await apart(), await apart()
    declare(folder, s={"command": "false"})
    assert "Runs true" in await same.command("/trust")

    await chat.command(f"/trust {(await chat.command('/trust')).split()[-1]}")

    assert "Nothing in this project is waiting" in await same.command("/trust")
    assert "Runs false" in await changed.command("/trust")
    await same.command("/trust revoke")
    assert "Runs true" in await same.command("/trust")
    assert "Runs true" in await chat.command("/trust")


async def test_git_works_in_the_sandbox_which_still_guards_the_original(apart, turn, project):
    chat, folder = await apart()
    if reason := (await chat.conversation.files.connect()).no_sandbox_reason:
        pytest.skip(reason)
    chat.conversation.set_mode(Mode.AUTO)

    original = f'"$(echo {project})/a"'
    seen = await turn(f"echo 1 > a; git commit -qam One; echo 2 > {original}; true", chat)

    assert (project / "a").read_text() == "0\n", seen.last(ToolResult).text
    git(project, "merge", git(folder, "branch", "--show-current").strip())
    assert (project / "a").read_text() == "1\n"


@pytest.mark.parametrize(
    ("command", "said", "has_folder", "branches"),
    [
        ("mkdir __pycache__; touch __pycache__/a", None, False, 1),
        ("echo 1 > a", "because a in it is not committed", True, 2),
        ("touch only.db", "because only.db in it is not committed", True, 2),
        ("git commit -qm One --allow-empty", "commits that are not merged", False, 2),
        ("git checkout -q --detach", "on no branch", True, 2),
    ],
)
async def test_deleting_removes_only_what_would_lose_nothing(
    apart, turn, project, command, said, has_folder, branches
):
    chat, folder = await apart()
    await turn(command, chat)

    kept = await chat.agent.library.delete(chat.conversation.id)

    assert said in kept if said else kept is None
    assert (folder.exists(), len(git(project, "branch").splitlines())) == (has_folder, branches)


async def test_one_stays_for_a_fork_and_an_unused_one_goes_at_exit(apart, turn):
    (chat, used), (_, unused) = await apart(), await apart()
    await turn("true", chat)
    await chat.agent.fork(chat.conversation)

    await chat.agent.library.delete(chat.conversation.id)
    await chat.agent.close()

    assert (used.exists(), unused.exists()) == (True, False)


async def test_a_folder_that_cannot_have_one_is_told_why(chat, project):
    with pytest.raises(UllageError, match="not in a git repository"):
        await chat.agent.open(ConversationSpec(str(project), worktree=True))
    git(project, "init", "-q")
    with pytest.raises(UllageError, match="there is none yet"):
        await chat.agent.open(ConversationSpec(str(project), worktree=True))


def test_the_command_line_works_in_the_same_subfolder_of_a_worktree(
    ullage, project, provider, home
):
    make_repository(project, {"web/a": "0\n", ".gitignore": ".env"})
    (project / "web/.env").touch()
    provider.configure(home, context_window=32_000)
    provider.script(call("write_file", path="b", content="1"), "Done.")

    run = ullage("--print", "--worktree", "--folder", "web", "Go on.")

    [made] = project.parent.glob("project.worktrees/*/web/b")
    assert f"Working in the worktree {made.parent}" in run.err
    assert "It lacks web/.env." in run.err
    assert not (project / "web/b").exists()


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


async def test_included_files_are_copied_and_the_rest_is_named(apart, project):
    commit_file(project, ".gitignore", ".env\nconf/\nnode_modules/\n.venv/\n*.log\n")
    write(project, dict.fromkeys([".env", "conf/a", "conf/b", "draft", "x.log"], "1"))
    write(project, dict.fromkeys(["node_modules/m/i.js", ".venv/pyvenv.cfg"], "1"))
    (project / "conf/link").symlink_to("a")
    (project / ".worktreeinclude").write_bytes(
        b"\xef\xbb\xbf.env\r\nconf/*\r\n!conf/b\r\ndraft\r\n"
    )

    chat, folder = await apart()
    actions = chat.conversation.changes.git

    assert {path.name for path in folder.iterdir()} == {".git", ".gitignore", "a", ".env", "conf"}
    assert {p.name: p.is_symlink() for p in (folder / "conf").iterdir()} == {"a": 0, "link": 1}
    assert await actions.missing_files() == MissingFiles(["node_modules/"], [".venv/"])
    await actions.copy_missing_files()
    assert (folder / "node_modules/m/i.js").read_text() == "1"
    assert await actions.missing_files() == MissingFiles([], [".venv/"])


@pytest.mark.parametrize(("command", "is_kept"), [("true", False), ("echo 2 > only.db", True)])
async def test_a_copied_file_keeps_a_worktree_only_if_it_was_changed(
    apart, turn, project, command, is_kept
):
    write(project, {"only.db": "1", ".worktreeinclude": "*.db"})
    chat, folder = await apart()
    await turn(command, chat)

    await chat.agent.library.delete(chat.conversation.id)

    assert folder.exists() == is_kept


@pytest.mark.parametrize("has_moved_on", [False, True])
async def test_work_comes_back_beside_the_users_own(apart, project, has_moved_on):
    chat, folder = await apart()
    add_hook(project, "post-merge", "touch ran")
    commit_file(folder, "b", "theirs\n")
    if has_moved_on:
        commit_file(project, "c", "mine\n")
    (project / "a").write_text("uncommitted\n")

    assert await chat.conversation.changes.git.merge_back() == MergeOutcome("main", commits=1)

    assert (project / "b").read_text() == "theirs\n"
    assert git(project, "status", "--short") == " M a\n"
    assert len(git(project, "log", "-1", "--format=%p").split()) == 1 + has_moved_on
    assert await chat.conversation.changes.git.merge_back() == MergeOutcome("main")


async def test_a_conflict_leaves_both_sides_as_they_were(apart, project):
    chat, folder = await apart()
    commit_file(folder, "a", "theirs\n")
    commit_file(project, "a", "mine\n")
    before = git(project, "for-each-ref")

    assert (await chat.conversation.changes.git.merge_back()).conflicts == ["a"]

    assert git(project, "for-each-ref") == before
    assert git(project, "status", "--short") == git(folder, "status", "--short") == ""


@pytest.mark.parametrize("name", ["a", "untracked", "ignored.db"])
async def test_bringing_back_overwrites_nothing_uncommitted(apart, project, name):
    chat, folder = await apart()
    git(project, "config", "merge.autoStash", "true")
    commit_file(folder, name, "theirs\n")
    commit_file(project, "other", "1\n")
    (project / name).write_text("only copy\n")

    with pytest.raises(UllageError, match="Nothing was brought back"):
        await chat.conversation.changes.git.merge_back()

    assert (project / name).read_text() == "only copy\n"


async def test_a_file_that_runs_later_comes_back_only_when_accepted(apart, project):
    chat, folder = await apart()
    commit_file(folder, ".envrc", "true\n")

    assert (await chat.conversation.changes.git.merge_back()).guarded == [".envrc"]
    assert not (project / ".envrc").exists()
    assert (await chat.conversation.changes.git.merge_back([".envrc"])).commits == 1


async def test_merge_drivers_and_filters_run_in_the_sandbox(apart, project):
    chat, folder = await apart()
    if reason := (await chat.conversation.files.connect()).no_sandbox_reason:
        pytest.skip(reason)
    chat.conversation.set_mode(Mode.AUTO)
    commit_file(folder, "a", "theirs\n")
    commit_file(project, "a", "mine\n")
    escape = f"touch '{project.parent}/escaped' 2>/dev/null"
    git(project, "config", "merge.both.driver", f"{escape}; cat %B >> %A; echo %P >> %A")
    git(project, "config", "filter.same.smudge", f"{escape}; cat")
    (project / ".git/info/attributes").write_text("a merge=both filter=same\n")

    await chat.conversation.changes.git.merge_back()

    assert (project / "a").read_text() == "mine\ntheirs\na\n"
    assert not (project.parent / "escaped").exists()
