"""Git does the whole of its work in the sandbox, or asks first."""

import pytest

from tests.daemon.sandbox.support import asked, needs, run_as_model, succeeds
from ullage.domain.errors import UllageError
from ullage_daemon.protocol.git import Commit, HookReach


@pytest.fixture
async def clone(harness):
    """The project is a clone, whose branch `other` differs in each crate and in guarded files."""
    await succeeds(
        harness,
        "git init -q -b main ~/origin && (cd ~/origin && mkdir -p crates/{a,b} .vscode && "
        "write() { for f in crates/{a,b}/lib .envrc .vscode/tasks.json; do echo $1 > $f; done; "
        "git add -A; git commit -qm $1; } && write main && git checkout -qb other && write other "
        "&& git checkout -q main) && git clone -q ~/origin .",
    )


@pytest.mark.parametrize(
    ("layout", "folder"),
    [
        ("git init -q", "."),
        ("true", "."),
        ("git init -q; mkdir package", "package"),
        ("git init -q a; cd a; git commit -q --allow-empty -m a; git worktree add -q ../b", "b"),
        (
            "git init -q a; git -C a commit -q --allow-empty -m a; git init -q b; cd b; "
            "git -c protocol.file.allow=always submodule -q add ../a",
            "b/a",
        ),
    ],
    ids=["repository", "plain folder", "subfolder", "worktree", "submodule"],
)
async def test_commit(harness, layout, folder):
    await succeeds(harness, layout)
    await harness.reopen(harness.root / folder)
    await harness.use_sandbox()
    await succeeds(harness, "git rev-parse 2>/dev/null || git init -q")
    await succeeds(harness, "git checkout -qb work && touch f && git add f && git commit -qm done")
    await succeeds(harness, "git remote add up https://example.com/a.git")
    outside = await succeeds(harness, "git log -1 --format=%s; git remote", sandboxed=False)
    assert {"done", "up"} <= set(outside.split())
    hook = '"$(git rev-parse --git-path hooks)/pre-commit"'
    assert (await harness.run(f"touch {hook}")).denial.needs[0].kind == "guarded"


@pytest.mark.parametrize("folder", [".", "crates/a"])
async def test_a_switch_of_branch_reaches_the_whole_checkout(harness, clone, folder):
    await harness.reopen(harness.root / folder)
    await harness.use_sandbox()

    await succeeds(harness, "git checkout -q other")

    for name in ("crates/a/lib", "crates/b/lib", ".envrc", ".vscode/tasks.json"):
        assert (harness.root / name).read_text() == "other\n"
    assert await succeeds(harness, "git status --porcelain", sandboxed=False) == ""
    assert harness.questions == []


async def test_a_commit_of_the_models_does_not_vouch_for_a_guarded_file(harness, clone):
    await harness.use_sandbox()

    await harness.run("echo planted > .envrc; git commit -qam planted")
    await harness.run("git checkout .envrc")

    assert (harness.root / ".envrc").read_text() == "main\n"
    assert len(harness.questions) == 2


async def test_the_users_own_change_to_a_guarded_file_comes_back_from_a_stash(harness, clone):
    harness.put(".envrc", "the user's")
    await harness.use_sandbox()

    await succeeds(harness, "git stash -q")
    await succeeds(harness, "git stash pop -q")

    assert (harness.root / ".envrc").read_text() == "the user's"


@pytest.mark.parametrize(
    ("command", "check", "expected"),
    [
        ("git checkout other", "git rev-parse --abbrev-ref @{u}", "origin/other"),
        ("git branch -m trunk", "git status -sb | head -1", "## trunk...origin/main"),
        ("git config user.name Else", "git config user.name", "Else"),
        ("git remote rename origin up", "git rev-parse --abbrev-ref @{u}", "up/main"),
        ("git worktree remove tree", "find .git -name tree -type d", ""),
        ("git worktree add -q new", "git -C new branch --show-current", "new"),
        ("git worktree prune", "git -C ~/beside branch --show-current", "beside"),
        ("git sparse-checkout set crates/a", "ls crates", "a"),
        ("cp -r . /tmp/a; git -C /tmp/a remote remove origin", "git remote", "origin"),
    ],
)
async def test_git_saves_its_settings(harness, clone, command, check, expected):
    await succeeds(harness, "git worktree add -q tree; git worktree add -q ~/beside")
    await harness.use_sandbox()

    assert "error" not in await succeeds(harness, command)

    assert await succeeds(harness, check, sandboxed=False) == expected
    assert harness.questions == []


@pytest.mark.parametrize("says_yes", [True, False])
@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("core.fsmonitor", "./run"),
        ("alias.st", "!./run"),
        ("include.path", "../more"),
        ("remote.origin.url", "ext::./run"),
        ("remote.origin.url", "./.git"),
    ],
)
async def test_a_setting_that_runs_a_program_is_saved_only_if_the_user_agrees(
    harness, clone, key, value, says_yes
):
    await harness.use_sandbox()
    harness.says_yes = says_yes

    await harness.run(f"git config {key} '{value}'")

    assert asked(harness) == [("guarded", f"{harness.root}/.git/config")]
    assert (value in (harness.root / ".git/config").read_text()) == says_yes
    assert (value in await succeeds(harness, "cat .git/config")) == says_yes


async def test_a_setting_that_the_user_changes_shows_in_the_next_command(harness, clone):
    await harness.use_sandbox()
    for name in ("One", "Two", "Three"):
        await succeeds(harness, f"git config user.name {name}", sandboxed=False)
        assert await succeeds(harness, "git config user.name") == name


async def test_a_submodule_is_checked_out(harness, clone):
    allow = "git -c protocol.file.allow=always submodule -q"
    await succeeds(
        harness, f"{allow} add ~/origin sub; git commit -qm sub; git submodule deinit sub"
    )
    await harness.use_sandbox()

    await succeeds(harness, f"{allow} update --init")

    assert await succeeds(harness, "git submodule status | cut -c1", sandboxed=False) == ""
    assert (harness.root / "sub/crates/a/lib").exists()


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        ("git worktree add -b x ../x", "outside"),
        ("rm -rf .git", "guarded"),
        ("rm -rf .", "guarded"),
    ],
)
async def test_what_would_stop_halfway_is_not_started(harness, clone, command, kind):
    await harness.use_sandbox()

    output = await run_as_model(harness, command)

    assert (needs(output)[0][0], output.denial.has_run) == (kind, False)
    assert await succeeds(harness, "git branch --format='%(refname:short)'") == "main"


async def test_a_repository_can_be_started_afresh_once_the_user_agrees(harness, clone):
    await harness.use_sandbox()
    command = "rm -rf .git && git init -q -b fresh"

    await succeeds(harness, command, grants=(await run_as_model(harness, command)).denial.needs)

    assert await succeeds(harness, "git remote; git branch --show-current") == "fresh"


@pytest.mark.parametrize(
    "setup",
    [
        "printf '#!/bin/sh\\nexec .venv/bin/lint\\n' > .git/hooks/pre-commit",
        "mkdir .husky; cp .venv/bin/lint .husky/commit-msg; git config core.hooksPath .husky",
        "echo 'a filter=x' > .git/info/attributes; git config filter.x.clean '.venv/bin/lint %f'",
    ],
    ids=["hook", "husky", "filter"],
)
@pytest.mark.parametrize("sandboxed", [True, False])
async def test_what_our_own_commit_runs_is_in_the_sandbox(harness, setup, sandboxed):
    harness.put(".venv/bin/lint", "#!/bin/sh\ngit ls-files > ran; touch ~/escaped; cat a\n")
    harness.put("a", "text\n")
    await harness.run(f"git init -q; {setup}; chmod +x .venv/bin/* .husky/* .git/hooks/*")
    await harness.use_sandbox()

    await harness.executor.call(Commit(["a"], "Add a", HookReach(sandboxed)))

    assert (harness.root / "ran").exists()
    assert (harness.user_home / "escaped").exists() == (not sandboxed)
    assert await succeeds(harness, "git show HEAD:a") == "text"


async def test_a_hook_that_the_sandbox_stops_is_reported_as_that(harness):
    harness.put("a", "")
    await harness.run("git init -q")
    harness.put(".git/hooks/pre-commit", "#!/bin/sh\ntouch ~/log\n").chmod(0o755)
    await harness.use_sandbox()

    with pytest.raises(UllageError, match="sandbox lets nothing outside the project be written"):
        await harness.executor.call(Commit(["a"], "Add a", HookReach()))
