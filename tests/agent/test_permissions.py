"""Modes and approvals, with the real daemon and its sandbox."""

import os
from pathlib import Path

import pytest

from tests.fakes.provider import call, calls
from tests.harness import text_of
from ullage.agent.api import Status
from ullage.domain.live import Answer, ApprovalRequest, Verdict
from ullage.domain.messages import ToolResult
from ullage.domain.modes import Mode

ONCE, ALWAYS, NO = Answer(Verdict.ONCE), Answer(Verdict.ALWAYS), Answer(Verdict.NO)


@pytest.fixture
def outside(tmp_path):
    folder = tmp_path / "outside"
    folder.mkdir()
    return folder


@pytest.fixture
def begin(start, provider, home):
    provider.configure(home)

    async def begin(mode, *steps, answers=(), **options):
        provider.script(*steps, "Done.")
        chat = await start(mode=mode, **options)
        chat.answers += answers
        return chat

    return begin


@pytest.fixture
async def sandbox(begin, start):
    reason = (await (await start()).conversation.files.connect()).no_sandbox_reason
    if reason:
        pytest.skip(reason)


async def test_the_default_mode_edits_and_runs_without_asking(begin, project, sandbox):
    chat = await begin(
        None, call("write_file", path="a", content="x"), call("terminal", command="cp a b")
    )

    seen = await chat.ask()

    assert (project / "b").read_text() == "x"
    assert seen.all(ApprovalRequest) == []


async def test_plan_mode_changes_nothing_and_the_model_knows_when_it_ends(begin, provider, project):
    work = calls(call("write_file", path="a", content="x"), call("terminal", command="touch b"))
    chat = await begin(Mode.PLAN, work, "A plan.")

    seen = await chat.ask()
    chat.conversation.set_mode(Mode.AUTO)
    await chat.ask()

    assert list(project.iterdir()) == []
    assert all("Plan mode" in result.text for result in seen.all(ToolResult))
    assert "Plan mode is on" in text_of(provider.requests[0])
    assert "Plan mode is off" in text_of(provider.requests[-1])


async def test_a_prompt_shows_the_diff_and_a_no_carries_its_reason(begin, provider, project):
    (project / "a.py").write_text("x = 1\n")
    edit = call("edit_file", path="a.py", old_text="1", new_text="2")
    chat = await begin(Mode.ASK, edit, answers=[Answer(Verdict.NO, "Make it 3.")])

    request = (await chat.ask()).last(ApprovalRequest)

    assert request.is_diff
    assert "-x = 1\n+x = 2" in request.subject
    assert (project / "a.py").read_text() == "x = 1\n"
    assert "Make it 3." in provider.requests[-1].messages[-1]["content"]


async def test_a_file_changed_while_the_prompt_waits_is_not_overwritten(begin, project):
    (project / "a").write_text("old")
    write = call("write_file", path="a", content="the model's")
    chat = await begin(Mode.ASK, call("read_file", path="a"), write)
    await chat.conversation.submit("Write.")
    request = await chat.until_seen(ApprovalRequest)
    assert chat.conversation.status is Status.WAITING

    (project / "a").write_text("the user's")
    chat.conversation.answer(request.call_id, ONCE)
    await chat.conversation.wait()

    assert (project / "a").read_text() == "the user's"
    assert chat.seen.last(ToolResult).is_error


async def test_a_file_changed_since_it_was_read_is_not_overwritten(begin, start, provider, project):
    (project / "a").write_text("old")
    chat = await begin(Mode.AUTO, call("read_file", path="a"))
    await chat.ask()
    await chat.agent.close()
    (project / "a").write_text("the user's")
    provider.script(call("write_file", path="./a", content="the model's"), "Oh.")

    await (await start(chat.conversation.id)).ask()

    assert (project / "a").read_text() == "the user's"


async def test_always_holds_for_the_project_and_for_no_added_command(begin, project):
    first = await begin(Mode.ASK, call("terminal", command="git status"), answers=[ALWAYS])
    await first.ask()
    commands = ["git status", "git status && touch marker"]
    later = await begin(Mode.ASK, *(call("terminal", command=c) for c in commands), answers=[NO])

    seen = await later.ask()

    assert [request.subject for request in seen.all(ApprovalRequest)] == commands[1:]
    assert not (project / "marker").exists()
    assert "git status" in await later.command("/permissions")
    assert "git status" not in await later.command("/permissions clear")


@pytest.mark.parametrize(
    "attempt",
    [
        call("read_file", path="link/note"),
        call("ripgrep", pattern="private", path="link"),
        call("write_file", path="link/new", content="x"),
        call("write_file", path="../outside/new", content="x"),
        call("edit_file", path="link/note", old_text="privat text", new_text="x"),
        call("edit_file", path="link/note", old_text="private", new_text="x"),
        call("read_file", path=".env"),
        call("ripgrep", pattern="private", path=".env"),
        call("edit_file", path=".env", old_text="privat text", new_text="x"),
        call("terminal", command="cat .env"),
        call("terminal", command="cat .en*"),
        call("terminal", command="cd . && grep -h text ./.env* | head"),
        call("write_file", path=".git/hooks/pre-commit", content="x"),
        call("terminal", command="cat link/note", unsandboxed=True),
        call("terminal", command="cat link/note", network=True),
    ],
)
async def test_unattended_what_would_ask_is_refused(begin, provider, project, outside, attempt):
    (project / "link").symlink_to(outside)
    (outside / "note").write_text("private text")
    (project / ".env").write_text("private text")
    chat = await begin(Mode.AUTO, attempt, attended=False)

    result = (await chat.ask()).last(ToolResult)

    assert "needs the user's approval" in result.text
    assert b"private text" not in provider.requests[-1].raw
    assert [path.read_text() for path in outside.iterdir()] == ["private text"]
    assert not (project / ".git").exists()


async def test_only_showing_a_secret_file_that_exists_asks(begin, project, sandbox):
    (project / ".env.example").write_text("PORT=1\n")
    commands = ["cat .env", "cp .env.example .env; echo .env >> .gitignore; cat *", "cat .env"]
    chat = await begin(Mode.AUTO, *(call("terminal", command=c) for c in commands), answers=[NO])

    seen = await chat.ask()

    assert ["Refused" in result.text for result in seen.all(ToolResult)] == [False, False, True]
    assert seen.last(ApprovalRequest).reason.startswith("It reads .env.")


async def test_the_sandboxs_tmp_needs_no_approval_and_the_real_one_does(begin, outside, sandbox):
    own = f"/tmp/note-{os.urandom(8).hex()}"
    (outside / "real").write_text("private text")
    steps = [
        call("terminal", command=f"echo hi > {own}; ln -s {outside}/real {own}-link"),
        call("edit_file", path=own, old_text="hi", new_text="ho"),
        call("read_file", path=own),
        call("read_file", path=f"{own}-link"),
        call("read_file", path=f"{outside}/real"),
        call("write_file", path=f"{own}-new", content="x"),
    ]
    chat = await begin(Mode.AUTO, *steps, attended=False)

    texts = [result.text for result in (await chat.ask()).all(ToolResult)]

    assert texts[1:3] == [f"Edited {own}.", "ho\n"]
    assert ["outside the project" in text for text in texts[3:]] == [True] * 3
    assert not Path(f"{own}-new").exists()


async def test_rules_that_link_out_of_the_project_are_not_sent(begin, provider, project, outside):
    (outside / "diary").write_text("private text")
    (project / "AGENTS.md").symlink_to(outside / "diary")

    await (await begin(Mode.FULL)).ask()

    assert b"private text" not in provider.requests[0].raw


@pytest.mark.parametrize(("answer", "runs"), [(ONCE, 2), (NO, 1)])
async def test_a_blocked_command_runs_again_only_with_the_user_knowing(
    begin, project, sandbox, answer, runs
):
    (project / ".git/hooks").mkdir(parents=True)
    command = "echo ran >> log; touch $(echo .git/hooks/new)"
    chat = await begin(Mode.AUTO, call("terminal", command=command), answers=[answer])

    seen = await chat.ask()

    assert "already run once" in seen.last(ApprovalRequest).reason
    assert (project / "log").read_text() == "ran\n" * runs
    assert (project / ".git/hooks/new").exists() == (runs == 2)


async def test_stop_while_a_prompt_waits_runs_nothing(begin, project):
    chat = await begin(Mode.ASK, call("terminal", command="touch a"))
    await chat.conversation.submit("Run.")
    await chat.until_seen(ApprovalRequest)

    await chat.stop()

    assert (chat.conversation.status, chat.seen.outcome) == (Status.IDLE, "cancelled")
    assert list(project.iterdir()) == []


async def test_keys_reach_neither_commands_nor_the_log(start, provider, home, project, monkeypatch):
    keys = ["sk-from-the-settings-0123456789", "ghp-from-the-environment-0123456789"]
    provider.configure(home, api_key=keys[0])
    monkeypatch.setenv("GITHUB_TOKEN", keys[1])
    (project / "notes").write_text(" ".join(keys))
    provider.script(call("terminal", command=f"env; cat notes {home.config_file}"), "Done.")
    chat = await start(mode=Mode.FULL)

    assert "PATH=" in (await chat.ask()).last(ToolResult).text

    stored = b"".join(path.read_bytes() for path in home.data_dir.glob("ullage.db*"))
    for key in keys:
        assert key not in repr(chat.seen)
        assert key.encode() not in provider.requests[-1].raw + stored


async def test_a_projects_own_secrets_are_masked_however_they_are_reached(begin, project, sandbox):
    dotenv = '\ufeffAPI_KEY="sk-live-0123456789"\r\nexport DB_URL=pg://me:pa55w0rd-42@db\r\nPORT=80801234\r\n'
    (project / ".env.local").write_bytes(dotenv.encode())
    chat = await begin(Mode.AUTO, call("terminal", command="grep -rh = . # not process.env"))

    seen = await chat.ask()

    assert seen.last(ToolResult).text.count("~masked~") == 2
    assert "PORT=80801234" in seen.last(ToolResult).text
    assert seen.all(ApprovalRequest) == []


async def test_undo_and_redo_step_through_turns_and_tell_the_model(begin, provider, project):
    (project / "a").write_text("0")
    chat = await begin(Mode.FULL, call("edit_file", path="a", old_text="0", new_text="1"))
    await chat.ask()
    provider.script(call("terminal", command="printf 2 > a; touch b"), "Done.", "I see.")
    await chat.ask()

    states = []
    for command in ("/undo preview", "/undo", "/undo", "/redo", "/redo"):
        await chat.command(command)
        states.append(((project / "a").read_text(), (project / "b").exists()))
    await chat.ask()

    assert states == [("2", True), ("1", False), ("0", False), ("1", False), ("2", True)]
    assert "The user undid your changes to: a, b" in text_of(provider.requests[-1])
