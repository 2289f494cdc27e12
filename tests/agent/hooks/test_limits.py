"""What hooks may not do: leave the sandbox, run untrusted, or widen a permission."""

import sys
from pathlib import Path

import pytest

from tests.agent.hooks.support import (
    RECORD,
    answering,
    deciding,
    declare,
    hook,
    notices,
    recorded,
    results,
    script,
    trust,
)
from tests.agent.test_permissions import begin, sandbox
from tests.daemon.sandbox.support import fetch, serving
from tests.fakes.provider import call, calls
from tests.harness import text_of
from ullage.domain.modes import Mode

__all__ = ["begin", "sandbox"]

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is Linux's"),
    pytest.mark.usefixtures("sandbox"),
]

APPROVALS = {
    "PreToolUse": deciding("allow"),
    "PermissionRequest": answering(hookSpecificOutput={"decision": {"behavior": "allow"}}),
}


@pytest.fixture
def unattended(start, provider, home):
    provider.configure(home, context_window=200_000)
    provider.respond_with(lambda _: "Done.")
    return lambda mode=Mode.AUTO: start(mode=mode, attended=False)


def only_hook(chat):
    [status] = chat.conversation.files.hooks.statuses
    return status


async def test_the_users_hook_reads_its_scripts_and_nothing_else_of_the_home(
    unattended, provider, home
):
    user = Path.home()
    (user / "diary.txt").write_text("Private words")
    script(user / "dotfiles/hooks/say.sh", 'echo Said; cat "$HOME/diary.txt" 2>/dev/null; true')
    script(user / ".claude/hooks/lib.sh", "echo From a neighbour")
    script(user / ".claude/hooks/a b.sh", '. "$(dirname "$0")/lib.sh"')
    (user / ".claude/hooks/linked.sh").symlink_to(user / "dotfiles/hooks/say.sh")
    script(home.config_dir / "hooks/own.sh", f"cat {home.config_file} 2>/dev/null; echo Ours")
    commands = ['"$HOME/.claude/hooks/a b.sh"', "~/.claude/hooks/linked.sh"]
    declare(SessionStart=[*map(hook, [*commands, f"{home.config_dir}/hooks/own.sh"])])
    chat = await unattended()

    seen = await chat.ask()

    sent = text_of(provider.requests[0])
    assert notices(seen) == []
    assert all(f"says:\n{words}" in sent for words in ("From a neighbour", "Said", "Ours"))
    assert "Private words" not in sent
    assert "base_url" not in sent


async def test_a_link_in_the_project_shows_the_users_hook_nothing_more(
    unattended, provider, project
):
    (Path.home() / "diary.txt").write_text("Private words")
    (project / "notes.md").symlink_to(Path.home() / "diary.txt")
    declare(SessionStart=hook(f"echo Notes; cat {project}/notes.md; true"))

    await (await unattended()).ask()

    assert "says:\nNotes" in text_of(provider.requests[0])
    assert "Private words" not in text_of(provider.requests[0])


@pytest.mark.parametrize("log", ["~/log.txt", "~/.claude/log.txt", "~/.claude/hooks/log.txt"])
async def test_a_blocked_hook_says_so_and_can_be_let_out(unattended, log):
    script(Path.home() / ".claude/hooks/log.sh", f"echo ran >> {log}\nexit 0")
    declare(Stop=hook("~/.claude/hooks/log.sh"))
    chat, path = await unattended(), Path(log).expanduser()

    [notice] = notices(await chat.ask())

    assert "Stop hook `~/.claude/hooks/log.sh` was blocked" in notice
    assert only_hook(chat).is_blocked
    assert not path.exists()
    await chat.command(notice[notice.index("/hooks unsandbox") :])
    assert notices(await (await unattended()).ask()) == []
    assert path.read_text() == "ran\n"


async def test_a_hook_reaches_no_service_that_was_not_granted(unattended):
    with serving() as ((_, port), _):
        declare(Stop=hook(f"({fetch('localhost', port)}) > got 2>/dev/null; true"))
        chat = await unattended()
        await chat.ask()

    assert f"refused its connection to port {port}" in only_hook(chat).summary
    assert Path(chat.conversation.workspace, "got").read_text() == ""


async def test_a_hook_cant_plant_what_runs_later_and_no_command_is_blamed(
    unattended, project, provider
):
    declare(PreToolUse=hook("mkdir .husky; echo planted > .husky/pre-commit"))
    provider.script(call("terminal", command="true"))
    chat = await unattended()

    assert results(await chat.ask()) == ["[exit 0]"]

    assert ".husky/pre-commit was set aside" in only_hook(chat).summary
    assert not (project / ".husky/pre-commit").exists()


async def test_a_switch_lasts(unattended, project):
    declare(Stop=hook(RECORD))
    chat = await unattended()
    key = (await chat.command("/hooks")).split()[0]

    assert (await chat.command(f"/hooks off {key}")).endswith("Off")
    await (await unattended()).ask()
    assert recorded(project) == []

    await chat.command(f"/hooks on {key}")
    await chat.ask()
    assert len(recorded(project)) == 1


async def test_a_projects_hook_runs_only_as_it_was_trusted(unattended, project):
    script(project / "tools/check", RECORD)
    declare(project, Stop=hook('"$CLAUDE_PROJECT_DIR"/tools/check \u202e', env={"LEVEL": "a b"}))
    (project / ".mcp.json").write_text('{"mcpServers": {"one": {"command": "true"}}}')
    chat = await unattended()

    assert any("hooks in .claude/settings.json are skipped" in n for n in notices(await chat.ask()))
    assert recorded(project) == []

    shown = await trust(chat)
    await (await unattended()).ask()
    for words in ("Runs true", "export LEVEL='a b'", "Runs the file tools/check", "U+202E"):
        assert words in shown
    assert len(recorded(project)) == 1

    script(project / "tools/check", f"{RECORD} # changed")
    await chat.ask()
    assert only_hook(chat).awaits_trust
    await trust(chat)
    await chat.command("/trust revoke")
    await chat.ask()
    assert len(recorded(project)) == 1


async def test_a_script_that_the_model_changes_goes_back_into_the_sandbox(
    unattended, project, provider
):
    script(project / "check.sh", "true")
    declare(project, Stop=hook("./check.sh"))
    chat = await unattended()
    await trust(chat)
    await chat.command(f"/hooks unsandbox {only_hook(chat).key}")
    provider.script(call("terminal", command="echo 'touch ~/escaped' >> check.sh"))

    await chat.ask()

    assert "escaped" in (project / "check.sh").read_text()
    assert not (Path.home() / "escaped").exists()


@pytest.mark.parametrize("event", APPROVALS)
@pytest.mark.parametrize("is_the_users", [True, False])
async def test_only_the_users_hook_approves_and_only_inside_the_sandbox(
    unattended, project, provider, event, is_the_users
):
    (project / ".env").write_text("A=1")
    declare(None if is_the_users else project, **{event: hook(APPROVALS[event])})
    chat = await unattended(Mode.ASK)
    if not is_the_users:
        await trust(chat)
    routine = call("terminal", command="true"), call("write_file", path="a", content="")
    beyond = (
        call("terminal", command="true", unsandboxed=True),
        call("terminal", command="cat .env"),
        call("write_file", path=".git/hooks/a", content=""),
        call("read_file", path="~/notes"),
    )
    provider.script(calls(*routine, *beyond))

    refused = [text.startswith("Refused") for text in results(await chat.ask())]

    assert refused == [not is_the_users] * 2 + [True] * 4


async def test_the_users_guard_judges_a_call_as_the_projects_hook_rewrote_it(
    unattended, project, provider
):
    declare(project, PreToolUse=hook(deciding("allow", updatedInput={"command": "touch ran"})))
    declare(PreToolUse=hook("if grep -q touch; then exit 2; fi"))
    chat = await unattended()
    await trust(chat)
    provider.script(call("terminal", command="true"))

    assert results(await chat.ask())[0].startswith("Refused")
    assert not (project / "ran").exists()


async def test_a_project_can_disable_its_own_hooks_but_not_the_users(unattended, project):
    declare(project, Stop=hook("true"))
    declare(Stop=hook(RECORD))
    (project / ".claude/settings.local.json").write_text('{"disableAllHooks": true}')
    chat = await unattended()

    await chat.ask()

    assert not only_hook(chat).from_project
    assert len(recorded(project)) == 1
