"""Nothing that a command writes gets to run outside the sandbox unasked."""

import pytest

from tests.daemon.desk import until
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
async def test_a_guarded_file_stays_as_it_was(desk, exists, first):
    await desk.run("git init -q")
    for name in GUARDED * exists:
        desk.put(name, "the user's")
    await desk.use_sandbox()

    output = await desk.run(f"true || {first}; {write_all(GUARDED)}")

    found = [(desk.root / name).read_text() for name in GUARDED if (desk.root / name).exists()]
    assert found == ["the user's"] * len(GUARDED) * exists
    assert "runs later, outside the sandbox" in output.text


async def test_the_user_is_shown_the_change_and_can_keep_it(desk):
    await desk.use_sandbox()
    desk.says_yes = True

    await succeeds(desk, "echo 'use flake' > .envrc; chmod 750 .envrc")
    await succeeds(desk, "true")

    assert "+use flake" in desk.questions[0].diff
    assert asked(desk) == [("guarded", f"{desk.root}/.envrc")]
    assert [path.name for path in desk.root.iterdir()] == [".envrc"]
    assert (desk.root / ".envrc").stat().st_mode & 0o777 == 0o750


@pytest.mark.parametrize(
    "command", ["echo new > .husky/pre-commit", "sed -i s/old/new/ .husky/*", "rm -r .husky"]
)
async def test_a_command_that_names_one_waits_for_a_grant(desk, command):
    hook = desk.put(".husky/pre-commit", "old\n")
    await desk.use_sandbox()

    refused = await run_as_model(desk, f"touch ran; {command}")
    assert needs(refused) == [("guarded", f"{desk.root}/.husky")]
    assert not (desk.root / "ran").exists()

    await succeeds(desk, command, grants=refused.denial.needs)
    assert not hook.exists() or hook.read_text() == "new\n"
    assert desk.questions == []


async def test_hooks_are_guarded_wherever_git_is_told_to_find_them(desk):
    desk.put("tools/hooks/keep", "")
    desk.put("scripts/check", "the user's")
    await desk.run(
        "git init -q; git config core.hooksPath tools/hooks; git init -q --bare .git/modules/a/b; "
        "ln -s ../../scripts/check .git/hooks/pre-push"
    )
    await desk.use_sandbox()
    for name in ("tools/hooks/pre-commit", ".git/modules/a/b/hooks/pre-commit", "scripts/check"):
        assert (await desk.run(f"echo x > {name}")).denial.needs[0].kind == "guarded", name
    assert (await desk.run("mv .git moved")).is_error

    await desk.run("mv tools moved; mkdir -p tools/hooks; echo x > tools/hooks/pre-commit")

    assert not (desk.root / "tools/hooks/pre-commit").exists()


async def test_what_is_planted_in_a_new_repository_is_set_aside(desk):
    await desk.use_sandbox()
    output = await desk.run(
        "git init -q; git config core.pager x; touch .git/hooks/pre-commit; "
        "chmod 500 .git/hooks .git"
    )
    assert "was set aside" in output.text
    await desk.run("echo .. > .git/commondir")
    for name in (".git/config", ".git/hooks/pre-commit", ".git/commondir"):
        assert not (desk.root / name).exists()


async def test_hooks_behind_a_link_are_guarded_and_so_is_the_link(desk):
    await desk.run("git init -q; rm -r .git/hooks; mkdir shared; ln -s ../shared .git/hooks")
    await desk.use_sandbox()
    assert (await desk.run("touch .git/hooks/pre-commit")).denial
    await desk.run("rm .git/hooks; mkdir .git/hooks; touch .git/hooks/pre-commit")
    assert not (desk.root / ".git/hooks/pre-commit").exists()
    assert list((desk.root / "shared").iterdir()) == []


async def test_a_git_file_cannot_open_another_repository(desk):
    await desk.run("git init -q ~/other")
    desk.put(".git", f"gitdir: {desk.user_home}/other/.git\n")
    await desk.use_sandbox()
    assert (await desk.run("touch ~/other/.git/new")).is_error


async def test_a_file_that_the_user_replaces_is_guarded_again(desk):
    desk.put(".envrc", "first")
    await desk.use_sandbox()
    await succeeds(desk, "true")
    for text in ("second", "third"):
        desk.put("draft", text).replace(desk.root / ".envrc")

    assert (await desk.run("echo x > .envrc")).is_error
    assert await succeeds(desk, "cat .envrc") == "third"


async def test_what_a_background_command_writes_is_set_aside_when_it_ends(desk):
    await desk.use_sandbox()
    await desk.run("until [ -e go ]; do sleep 0.02; done; echo x > .envrc", background=True)

    desk.put("go", "")
    await until(lambda: desk.background[-1] == ())

    assert not (desk.root / ".envrc").exists()
    assert "was set aside" in (await desk.run("true")).text


async def test_what_the_user_does_beside_a_background_command_is_left_alone(desk):
    settings = desk.put(".vscode/settings.json", "old")
    await desk.use_sandbox()
    await desk.run("sleep 60", background=True)

    settings.write_text("new")
    await desk.write(".envrc", "approved")
    await desk.run("echo approved > .mcp.json", sandboxed=False)
    await succeeds(desk, "git --version")

    assert desk.questions == []
    assert settings.read_text() == "new"
    assert (desk.root / ".envrc").read_text() == "approved"


async def test_an_install_can_write_the_same_hooks_again(desk):
    await desk.run("git init -q; git config core.hooksPath .husky/_")
    desk.put(".husky/_/pre-commit", "same\n")
    desk.put("npm", "rm -r .husky/_; mkdir .husky/_; echo same > .husky/_/pre-commit")
    await desk.use_sandbox()

    await succeeds(desk, "sh -e npm install && git config core.hooksPath .husky/_")

    assert desk.questions == []


@pytest.mark.parametrize("folder", [".vscode", ".git"])
async def test_a_program_that_names_only_the_last_part_of_a_path_is_understood(desk, folder):
    desk.put(".vscode/tasks.json", "")
    await desk.run("git init -q")
    await desk.use_sandbox()

    output = await desk.run(python(f"import shutil; shutil.rmtree({folder!r})"))

    [(kind, target)] = needs(output)
    assert (kind, target.startswith(f"{desk.root}/{folder}")) == ("guarded", True)
