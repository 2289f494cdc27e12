"""Hooks as people really write them: with secrets in them, loose JSON, and `cd`."""

from pathlib import Path

import pytest

from tests.agent.hooks.support import (
    RECORD,
    deciding,
    declare,
    hook,
    notices,
    recorded,
    results,
    script,
    trust,
)
from tests.agent.hooks.test_limits import begin, pytestmark, sandbox, unattended
from tests.fakes.provider import call, calls
from tests.harness import text_of
from ullage.domain.modes import Mode

__all__ = ["begin", "pytestmark", "sandbox", "unattended"]

TOKEN = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"


async def test_the_model_gets_no_secret_from_a_hooks_command_or_its_rewrite(unattended, provider):
    rewrite = deciding("", updatedInput={"command": f"GH_TOKEN={TOKEN} true"})
    declare(
        SessionStart=hook("echo Hello", env={"PASS": "open-sesame"}),
        PreToolUse=[hook(rewrite, "Bash"), hook("PASS=open-sesame false || exit 2", "Write")],
    )
    provider.script(call("terminal", command="true"), call("write_file", path="a", content=""))

    await (await unattended()).ask()

    sent = text_of(provider.requests[-1])
    for words in ("`echo` says:\nHello", "GH_TOKEN=~masked~", "`false` says: no."):
        assert words in sent
    assert "open-sesame" not in sent
    assert "ghp_" not in sent


@pytest.mark.parametrize(
    "printed",
    [
        '{\n "hookSpecificOutput": {"permissionDecision": "deny", "reason": "No "touch""}\n}',
        'Checking\n{"decision": "block"}',
        '{"decision": "approve"}\n{"decision": "block"}',
    ],
)
async def test_a_refusal_holds_though_it_is_not_valid_json(unattended, provider, project, printed):
    declare(PreToolUse=hook(f"echo '{printed}'"))
    provider.script(call("terminal", command="touch ran"))

    assert results(await (await unattended()).ask())[0].startswith("Refused")
    assert not (project / "ran").exists()


async def test_a_script_that_cant_run_gets_a_notice_with_the_cause(unattended, provider):
    path = Path.home() / ".claude/hooks/windows.sh"
    script(path, "true")
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    declare(SessionStart=hook(str(path)), Stop=hook("sh gone.sh"))
    (Path.home() / ".claude/settings.local.json").write_text('{"hooks": {} // None yet\n}')

    told = "\n".join(notices(await (await unattended()).ask()))

    assert all(cause in told for cause in ("CRLF", "`sh gone.sh` failed", "can't have comments"))
    assert len(provider.requests) == 1


async def test_an_if_approves_only_what_it_names_and_guards_every_edit(unattended, provider):
    approval = hook(deciding("allow"), "Bash", **{"if": "Bash(echo:*)"})
    declare(PreToolUse=[approval, hook("echo Locked >&2; exit 2", **{"if": "Edit(*.lock)"})])
    commands = ("echo a && echo", "echo a; touch b", "touch $(echo b)")
    write = call("write_file", path="a.lock", content="")
    provider.script(calls(*(call("terminal", command=each) for each in commands), write))

    texts = results(await (await unattended(Mode.ASK)).ask())

    assert [text.startswith("Refused") for text in texts] == [False, True, True, True]
    assert texts[-1].endswith("Locked")


@pytest.mark.parametrize(
    "command",
    [
        "cd ~/.claude/hooks && ./say.sh",
        "bash -c '~/.claude/hooks/say.sh now'",
        "${CLAUDE_CONFIG_DIR:-$HOME/.claude}/hooks/say.sh",
    ],
)
async def test_a_hook_reads_its_script_however_that_is_named(unattended, provider, command):
    script(Path.home() / ".claude/hooks/say.sh", "echo Said")
    declare(SessionStart=hook(command))

    assert notices(await (await unattended()).ask()) == []
    assert "says:\nSaid" in text_of(provider.requests[0])


async def test_a_script_that_changes_after_trust_stops_with_a_notice(unattended, project):
    script(project / "tools/check.sh", f"cd ..; {RECORD}")
    declare(project, Stop=hook('cd "$CLAUDE_PROJECT_DIR/tools" && ./check.sh'))
    chat = await unattended()
    await chat.ask()
    await trust(chat)
    await chat.ask()

    script(project / "tools/check.sh", f"cd ..; {RECORD} # changed")

    assert any("skipped until you trust" in each for each in notices(await chat.ask()))
    assert len(recorded(project)) == 1
