"""The sandbox's questions, from the model's call to the user's answer and back."""

import os
import sys

import pytest

from tests.agent.test_permissions import ALWAYS, NO, ONCE, begin, sandbox
from tests.daemon.sandbox.support import fetch, plant, serving
from tests.fakes.provider import call
from ullage.domain.live import Answer, ApprovalRequest, Verdict
from ullage.domain.messages import ToolResult
from ullage.domain.modes import Mode

__all__ = ["begin", "sandbox"]

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is Linux's"),
    pytest.mark.usefixtures("user_home", "sandbox"),
]


@pytest.fixture
def user_home(tmp_path, monkeypatch):
    plant(tmp_path / "user", {"notes/a.txt": "private text"})
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    return tmp_path / "user"


def run(command, **more):
    return call("terminal", command=command, **more)


@pytest.mark.parametrize(("answer", "questions"), [(ONCE, 2), (ALWAYS, 1)])
async def test_a_service_is_granted_while_the_command_waits(begin, project, answer, questions):
    with serving() as ((_, port), _):
        command = f"echo ran >> log; {fetch('localhost', port)}"
        steps = run(command, network=True), run(command), run(f"true; {command}")
        chat = await begin(Mode.AUTO, *steps, answers=[answer] * 2)

        seen = await chat.ask()

    assert [result.text for result in seen.all(ToolResult)] == ["served\n[exit 0]"] * 3
    assert (project / "log").read_text() == "ran\n" * 3
    titles = [request.title for request in seen.all(ApprovalRequest)]
    assert titles == [f"Connect to port {port} on this machine?"] * questions
    assert (f"port {port}" in await chat.command("/permissions")) == (answer is ALWAYS)


@pytest.mark.parametrize(
    ("attended", "why"), [(True, "Use the test database."), (False, "needs the user's approval")]
)
async def test_the_model_learns_why_a_connection_was_refused(begin, attended, why):
    with serving() as ((_, port), received):
        no = Answer(Verdict.NO, "Use the test database.")
        chat = await begin(
            Mode.AUTO, run(fetch("localhost", port)), answers=[no], attended=attended
        )

        result = (await chat.ask()).last(ToolResult)

    assert f"the sandbox refused its connection to port {port}" in result.text
    assert why in result.text
    assert received == []


async def test_stop_while_a_connection_waits_makes_no_connection(begin):
    with serving() as ((_, port), received):
        chat = await begin(Mode.AUTO, run(fetch("localhost", port)))
        await chat.conversation.submit("Run.")
        await chat.until_seen(ApprovalRequest)

        await chat.stop()

    assert (chat.seen.outcome, received) == ("cancelled", [])
    assert chat.seen.last(ToolResult).text.startswith("[Stopped")


@pytest.mark.parametrize("answer", [ONCE, NO])
async def test_reading_elsewhere_asks_before_the_command_runs(begin, provider, project, answer):
    chat = await begin(Mode.AUTO, run("echo ran >> log; cat ~/notes/a.txt"), answers=[answer])

    seen = await chat.ask()

    assert " ~/notes/a.txt is hidden in the sandbox" in seen.last(ApprovalRequest).reason
    assert (b"private text" in provider.requests[-1].raw) == (answer is ONCE)
    assert [path.read_text() for path in project.iterdir()] == ["ran\n"] * (answer is ONCE)


async def test_unattended_a_search_of_the_home_finds_nothing_and_says_why(begin, provider):
    chat = await begin(Mode.AUTO, run("grep -rs private ~; echo searched"), attended=False)

    result = (await chat.ask()).last(ToolResult)

    assert result.text.startswith("searched\n")
    assert "is hidden in the sandbox" in result.text
    assert b"private text" not in provider.requests[-1].raw


async def test_a_worktree_beside_the_project_asks_once_and_runs_once(begin, project, user_home):
    plant(user_home, {".gitconfig": "[user]\nname = Test\nemail = test@example.com\n"})
    steps = run("git init -q; git commit -qm a --allow-empty"), run("git worktree add -b x ../x")
    chat = await begin(Mode.AUTO, *steps, answers=[ONCE])

    seen = await chat.ask()

    assert "outside the sandbox" in seen.last(ApprovalRequest).reason
    assert not seen.last(ToolResult).is_error
    assert (project.parent / "x/.git").exists()


async def test_a_command_that_was_stopped_halfway_is_not_said_to_have_been_blocked(begin, project):
    plant(project, {".envrc": "", "a": ""})
    command = 'for name in a .envrc; do rm "$name"; done'
    chat = await begin(Mode.AUTO, run(command), answers=[NO])

    seen = await chat.ask()

    assert not (project / "a").exists()
    assert "It has already run once" in seen.last(ApprovalRequest).reason
    assert "All else that it did stands" in seen.last(ToolResult).text


@pytest.mark.parametrize("answer", [ONCE, NO])
async def test_a_new_guarded_file_is_shown_as_a_diff(begin, project, answer):
    chat = await begin(Mode.AUTO, run("echo 'use flake' > .envrc"), answers=[answer])

    request = (await chat.ask()).last(ApprovalRequest)

    assert (request.is_diff, request.always) == (True, None)
    assert request.subject.startswith("Index: .envrc\n")
    assert "+use flake" in request.subject
    assert (project / ".envrc").exists() == (answer is ONCE)


@pytest.mark.parametrize(
    "name",
    [
        *(".husky/pre-commit", ".envrc", ".vscode/tasks.json", ".mcp.json"),
        *(".Claude/settings.json", "app.code-workspace"),
        *("packages/a/.envrc", "vendor/a/.git/hooks/pre-commit", ".venv/bin/lint"),
    ],
)
async def test_an_edit_to_what_runs_later_asks(begin, project, name):
    chat = await begin(Mode.AUTO, call("write_file", path=name, content="x"), answers=[NO])

    seen = await chat.ask()

    assert "can run later" in seen.last(ApprovalRequest).reason
    assert list(project.iterdir()) == []


@pytest.mark.parametrize("answer", [ONCE, NO])
async def test_without_a_sandbox_a_command_asks(begin, project, tmp_path, monkeypatch, answer):
    plant(tmp_path, {"broken/bwrap": "#!/bin/sh\nexit 1\n"})
    (tmp_path / "broken/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/broken:{os.environ['PATH']}")
    chat = await begin(Mode.AUTO, run("touch ran"), answers=[answer])

    seen = await chat.ask()

    assert "The sandbox can't start" in seen.last(ApprovalRequest).reason
    assert (project / "ran").exists() == (answer is ONCE)


async def test_with_the_home_as_the_project_auto_mode_asks(begin, project, monkeypatch):
    monkeypatch.setenv("HOME", str(project))
    steps = [call("write_file", path=name, content="x") for name in ("a", "b", ".local/bin/ls")]
    chat = await begin(Mode.AUTO, *steps, run("touch .bash_aliases"), answers=[ALWAYS, NO, NO])

    seen = await chat.ask()

    assert len(seen.all(ApprovalRequest)) == 3
    assert "Open a narrower folder" in seen.last(ApprovalRequest).reason
    assert sorted(path.name for path in project.iterdir()) == ["a", "b"]
