"""Branches, pushes and the review of uncommitted changes, with real git and a bare remote."""

import os

import pytest

from tests.harness import text_of
from tests.repositories import add_hook, add_remote, commit_file, git, make_repository
from ullage.domain.errors import UllageError
from ullage.domain.modes import Mode
from ullage_daemon.protocol.git import Branch, Head


@pytest.fixture
def actions(chat, project):
    make_repository(project, {"a": "1\n", ".gitignore": "*.db\n"})
    return chat.conversation.changes.git


@pytest.fixture
async def sandboxed(chat):
    if reason := (await chat.conversation.files.connect()).no_sandbox_reason:
        pytest.skip(reason)
    chat.conversation.set_mode(Mode.AUTO)


async def uncommitted(chat):
    review = chat.conversation.changes.review()
    await review.compare("uncommitted")
    return review, {file.path: file for file in await review.files()}


async def test_every_uncommitted_change_is_shown_reverts_and_comes_back(chat, actions, project):
    for name in ("gone/file", "moved", "script", "名 [x]"):
        commit_file(project, name, f"{name}\n")
    (project / "a").write_text("2\n")
    git(project, "add", "a")
    git(project, "rm", "-q", "gone/file")
    (project / "moved").rename(project / "here")
    (project / "script").chmod(0o755)
    (project / "名 [x]").unlink()
    (project / "名 [x]").symlink_to("a")
    for name in ("new", "ignored.db"):
        (project / name).write_text("mine\n")
    before = git(project, "status", "--short")

    review, files = await uncommitted(chat)

    assert {path: file.status for path, file in files.items()} == {
        **dict.fromkeys(["a", "script", "名 [x]"], "modified"),
        "gone/file": "deleted",
        "here": "renamed",
        "new": "added",
    }
    reverts = [await review.revert(file) for file in files.values()]
    assert (await uncommitted(chat))[1] == {}
    assert (project / "gone/file").read_text() == "gone/file\n"
    for reverted in reverts:
        await review.bring_back(reverted)
    assert git(project, "status", "--short") == before
    assert (project / "new").read_text() == "mine\n"


async def test_line_endings_that_git_converts_are_no_change(chat, actions, project):
    commit_file(project, "b", "1\n2\n3\n")
    git(project, "config", "core.autocrlf", "true")
    (project / "b").write_bytes(b"1\r\ntwo\r\n3\r\n")

    review, files = await uncommitted(chat)
    await review.revert(files["b"])

    assert (files["b"].added, files["b"].removed) == (1, 1)
    assert (project / "b").read_bytes() == b"1\r\n2\r\n3\r\n"


async def test_a_filtered_file_runs_no_filter_and_cannot_be_reverted(chat, actions, project):
    for key in ("filter.x.clean", "filter.x.smudge", "core.fsmonitor"):
        git(project, "config", key, f"touch '{project}/ran'; cat")
    add_hook(project, "post-index-change", f"touch '{project}/ran'")
    (project / ".git/info/attributes").write_text("a filter=x\n")
    (project / "a").write_text("2\n")

    review, files = await uncommitted(chat)

    assert not (await review.outline(files["a"])).can_revert
    assert not (project / "ran").exists()


async def test_a_repository_without_commits_has_a_branch_and_changes(chat, project):
    git(project, "init", "-q", "-b", "first")
    (project / "a").write_text("1\n")

    assert await chat.conversation.changes.git.head() == Head("first")
    assert list((await uncommitted(chat))[1]) == ["a"]


async def test_branches_are_created_and_switched_with_uncommitted_work(actions, project):
    add_remote(project)
    git(project, "push", "-q", "origin", "main:theirs")
    add_hook(project, "post-checkout", "touch ran")
    (project / "a").write_text("2\n")

    await actions.switch(Branch("fix/名"), is_new=True)
    assert set(await actions.branches()) == {
        *(Branch("fix/名", is_in_use=True), Branch("main"), Branch("theirs", "origin"))
    }
    await actions.switch(Branch("theirs", "origin"))

    assert git(project, "status", "-sb") == "## theirs...origin/theirs\n M a\n"


@pytest.mark.parametrize("name", ["-f", "a..b", "@{-1}", "a b", ""])
async def test_a_bad_name_is_refused(actions, name):
    with pytest.raises(UllageError, match="can't be a branch's name"):
        await actions.switch(Branch(name), is_new=True)


async def test_a_switch_loses_no_ignored_file_and_no_commit(actions, project):
    git(project, "switch", "-qc", "other")
    commit_file(project, "x.db", "theirs")
    git(project, "switch", "-q", "--detach", "main")
    (project / "x.db").write_text("only copy")

    with pytest.raises(UllageError, match=r"x\.db"):
        await actions.switch(Branch("other"))
    commit_file(project, "a", "2\n")
    with pytest.raises(UllageError, match="on no branch"):
        await actions.switch(Branch("main"))

    assert (project / "x.db").read_text() == "only copy"


async def test_a_switch_asks_before_it_writes_a_file_that_runs_later(actions, project):
    git(project, "switch", "-qc", "other")
    commit_file(project, ".vscode/tasks.json", "{}")
    await actions.switch(Branch("main"))

    guarded = await actions.switch(Branch("other"))

    assert (guarded, await actions.head()) == ([".vscode/tasks.json"], Head("main"))
    assert await actions.switch(Branch("other"), accepted=guarded) == []
    assert await actions.head() == Head("other")


async def test_a_push_sends_the_branch_that_was_shown_and_tracks_it(actions, project):
    remote = add_remote(project)
    git(project, "switch", "-qc", "work")
    commit_file(project, ".env", "KEY=1", "Add keys")
    shown = await actions.plan_push()
    assert (shown.subjects, shown.secret_paths, shown.base) == (["Add keys"], [".env"], "main")
    commit_file(project, "a", "2\n")

    with pytest.raises(UllageError, match="has changed since"):
        await actions.push(shown)
    assert git(remote, "branch", "--list", "work") == ""
    await actions.push(await actions.plan_push())

    assert git(remote, "rev-parse", "work") == git(project, "rev-parse", "HEAD")
    assert git(project, "status", "-sb") == "## work...origin/work\n"
    assert (await actions.plan_push()).is_pushed


async def test_a_push_is_never_forced(actions, project):
    remote = add_remote(project)
    git(project, "config", "remote.origin.push", "+refs/heads/*:refs/heads/*")
    git(project, "commit", "-q", "--amend", "-m", "Rewritten")

    with pytest.raises(UllageError, match="rejected"):
        await actions.push(await actions.plan_push())

    assert git(remote, "log", "--format=%s", "main") == "Start\n"


async def test_the_pre_push_hook_runs_in_the_sandbox(actions, sandboxed, project):
    remote = add_remote(project)
    commit_file(project, "a", "2\n")
    add_hook(project, "pre-push", f"touch '{project.parent}/escaped'; cat > refs")

    await actions.push(await actions.plan_push())

    assert (project / "refs").read_text().startswith("refs/heads/main ")
    assert not (project.parent / "escaped").exists()
    assert git(remote, "show", "main:a") == "2\n"


@pytest.mark.parametrize("address", ["inner.git", "inner", "file://{}/inn%65r.git", "../link"])
async def test_a_remote_that_commands_can_write_is_refused(actions, project, address):
    git(project, "init", "-q", "--bare", "inner.git")
    (project.parent / "link").symlink_to(project / "inner.git")
    git(project, "remote", "add", "origin", address.format(project))

    with pytest.raises(UllageError, match="the model can write to"):
        await actions.plan_push()


@pytest.fixture
def tools(project, monkeypatch):
    """Put a folder of the project's, and then one beside it, first on the PATH."""
    folders = project / "bin", project.parent / "tools"
    for folder in folders:
        folder.mkdir()
    monkeypatch.setenv("PATH", os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    return folders


def add_program(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


async def test_gh_opens_a_drafted_pull_request_and_runs_nothing_of_the_projects(
    tools, actions, project, provider
):
    planted, installed = tools
    commit_file(project, ".github/PULL_REQUEST_TEMPLATE.md", "## Why\n")
    add_remote(project, "git@github.test:team/shop.git")
    git(project, "switch", "-qc", "work")
    commit_file(project, "a", "2\n", "Count to two")
    git(project, "config", "core.fsmonitor", f"touch '{project}/ran'")
    for name in ("gh", "git"):
        add_program(planted / name, f"touch '{project}/ran'")
    script = 'git status > /dev/null; printf "%s\\n" "$@" > ../asked; echo https://github.test/1'
    add_program(installed / "gh", script)
    provider.script("# Count\n\n## Why\n```\n$(x)\n```")

    plan = await actions.plan_push()
    title, body = await actions.draft_pull_request(plan)
    await actions.push(plan)
    opened = await actions.open_pull_request(plan, plan.base, title, body, in_browser=False)

    assert (opened.url, opened.is_created) == ("https://github.test/1", True)
    assert (project.parent / "asked").read_text() == (
        "pr\ncreate\n--repo=https://github.test/team/shop\n--title=Count\n--base=main\n"
        "--head=work\n--body=## Why\n```\n$(x)\n```\n"
    )
    asked = text_of(provider.requests[-1])
    assert ("## Why" in asked, "Count to two" in asked, "Start" in asked) == (True, True, False)
    assert not (project / "ran").exists()
