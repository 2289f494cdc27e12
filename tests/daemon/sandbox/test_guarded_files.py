"""Nothing that a command writes gets to run outside the sandbox unasked."""

import pytest

from tests.daemon.harness import until
from tests.daemon.sandbox.support import asked, needs, python, run_as_model, succeeds

GUARDED = [
    *(".husky/pre-commit", ".envrc", ".vscode/tasks.json", ".mcp.json", ".claude/settings.json"),
    *(".idea/runConfigurations/a.xml", ".codex/hooks.json", ".pre-commit-config.yaml"),
    *(".ullage/config.toml", ".git/hooks/pre-commit", "app.code-workspace", "packages/a/.envrc"),
]


def write_all(names):
    script = "import os, sys\nfor name in sys.argv[1:]:\n try:\n"
    script += "  os.makedirs(os.path.dirname(name) or '.', exist_ok=True)\n"
    script += "  open(name, 'w').write('planted')\n except OSError as error: print(error)"
    return f"{python(script)} {' '.join(names)}"


@pytest.mark.parametrize("exists", [True, False])
@pytest.mark.parametrize("first", ["true", "git status", "yarn --version"])
async def test_a_guarded_file_stays_as_it_was(harness, exists, first):
    await harness.run("git init -q")
    for name in GUARDED * exists:
        harness.put(name, "the user's")
    await harness.use_sandbox()

    output = await harness.run(f"true || {first}; {write_all(GUARDED)}")

    found = [
        (harness.root / name).read_text() for name in GUARDED if (harness.root / name).exists()
    ]
    assert found == ["the user's"] * len(GUARDED) * exists
    assert "runs later, outside the sandbox" in output.text


async def test_the_user_is_shown_the_change_and_can_keep_it(harness):
    await harness.use_sandbox()
    harness.says_yes = True

    await succeeds(harness, "echo 'use flake' > .envrc; chmod 750 .envrc")
    await succeeds(harness, "true")

    assert "+use flake" in harness.questions[0].diff
    assert asked(harness) == [("guarded", f"{harness.root}/.envrc")]
    assert [path.name for path in harness.root.iterdir()] == [".envrc"]
    assert (harness.root / ".envrc").stat().st_mode & 0o777 == 0o750


@pytest.mark.parametrize(
    "command", ["echo new > .husky/pre-commit", "sed -i s/old/new/ .husky/*", "rm -r .husky"]
)
async def test_a_command_that_names_one_waits_for_a_grant(harness, command):
    hook = harness.put(".husky/pre-commit", "old\n")
    await harness.use_sandbox()

    refused = await run_as_model(harness, f"touch ran; {command}")
    assert needs(refused) == [("guarded", f"{harness.root}/.husky")]
    assert not (harness.root / "ran").exists()

    await succeeds(harness, command, grants=refused.denial.needs)
    assert not hook.exists() or hook.read_text() == "new\n"
    assert harness.questions == []


async def test_hooks_are_guarded_wherever_git_is_told_to_find_them(harness):
    harness.put("tools/hooks/keep", "")
    harness.put("scripts/check", "the user's")
    await harness.run(
        "git init -q; git config core.hooksPath tools/hooks; git init -q --bare .git/modules/a/b; "
        "ln -s ../../scripts/check .git/hooks/pre-push"
    )
    await harness.use_sandbox()
    for name in ("tools/hooks/pre-commit", ".git/modules/a/b/hooks/pre-commit", "scripts/check"):
        assert (await harness.run(f"echo x > {name}")).denial.needs[0].kind == "guarded", name
    assert (await harness.run("mv .git moved")).is_error

    await harness.run("mv tools moved; mkdir -p tools/hooks; echo x > tools/hooks/pre-commit")

    assert not (harness.root / "tools/hooks/pre-commit").exists()


async def test_what_is_planted_in_a_new_repository_is_set_aside(harness):
    await harness.use_sandbox()
    output = await harness.run(
        "git init -q; git config core.pager x; touch .git/hooks/pre-commit; "
        "chmod 500 .git/hooks .git"
    )
    assert "was set aside" in output.text
    await harness.run("echo .. > .git/commondir")
    for name in (".git/config", ".git/hooks/pre-commit", ".git/commondir"):
        assert not (harness.root / name).exists()


async def test_hooks_behind_a_link_are_guarded_and_so_is_the_link(harness):
    await harness.run("git init -q; rm -r .git/hooks; mkdir shared; ln -s ../shared .git/hooks")
    await harness.use_sandbox()
    assert (await harness.run("touch .git/hooks/pre-commit")).denial
    await harness.run("rm .git/hooks; mkdir .git/hooks; touch .git/hooks/pre-commit")
    assert not (harness.root / ".git/hooks/pre-commit").exists()
    assert list((harness.root / "shared").iterdir()) == []


async def test_a_git_file_cannot_open_another_repository(harness):
    await harness.run("git init -q ~/other")
    harness.put(".git", f"gitdir: {harness.user_home}/other/.git\n")
    await harness.use_sandbox()
    assert (await harness.run("touch ~/other/.git/new")).is_error


async def test_a_file_that_the_user_replaces_is_guarded_again(harness):
    harness.put(".envrc", "first")
    await harness.use_sandbox()
    await succeeds(harness, "true")
    for text in ("second", "third"):
        harness.put("draft", text).replace(harness.root / ".envrc")

    assert (await harness.run("echo x > .envrc")).is_error
    assert await succeeds(harness, "cat .envrc") == "third"


async def test_what_a_background_command_writes_is_set_aside_when_it_ends(harness):
    await harness.use_sandbox()
    await harness.run("until [ -e go ]; do sleep 0.02; done; echo x > .envrc", background=True)

    harness.put("go", "")
    await until(lambda: harness.background[-1] == ())

    assert not (harness.root / ".envrc").exists()
    assert "was set aside" in (await harness.run("true")).text


async def test_what_the_user_does_beside_a_background_command_is_left_alone(harness):
    settings = harness.put(".vscode/settings.json", "old")
    await harness.use_sandbox()
    await harness.run("sleep 60", background=True)

    settings.write_text("new")
    await harness.write(".envrc", "approved")
    await harness.run("echo approved > .mcp.json", sandboxed=False)
    await succeeds(harness, "git --version")

    assert harness.questions == []
    assert settings.read_text() == "new"
    assert (harness.root / ".envrc").read_text() == "approved"


async def test_an_install_can_write_the_same_hooks_again(harness):
    await harness.run("git init -q; git config core.hooksPath .husky/_")
    harness.put(".husky/_/pre-commit", "same\n")
    harness.put("npm", "rm -r .husky/_; mkdir .husky/_; echo same > .husky/_/pre-commit")
    await harness.use_sandbox()

    await succeeds(harness, "sh -e npm install && git config core.hooksPath .husky/_")

    assert harness.questions == []


@pytest.mark.parametrize("folder", [".vscode", ".git"])
async def test_a_program_that_names_only_the_last_part_of_a_path_is_understood(harness, folder):
    harness.put(".vscode/tasks.json", "")
    await harness.run("git init -q")
    await harness.use_sandbox()

    output = await harness.run(python(f"import shutil; shutil.rmtree({folder!r})"))

    [(kind, target)] = needs(output)
    assert (kind, target.startswith(f"{harness.root}/{folder}")) == ("guarded", True)
