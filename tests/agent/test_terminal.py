"""Working folders, typed input and the exits of background commands, through a whole turn."""

import pytest

from tests.agent.test_permissions import ALWAYS, NO, ONCE, begin, outside, sandbox
from tests.daemon.harness import until
from tests.fakes.provider import call
from tests.harness import text_of
from ullage.domain.live import ApprovalRequest
from ullage.domain.messages import Note, ToolResult
from ullage.domain.modes import Mode

__all__ = ["begin", "outside", "sandbox"]

AWAIT_GO = "until [ -e go ]; do sleep 0.02; done"


def shell(**more):
    return call("terminal", command="PS1='$ ' bash --norc", interactive=True, **more)


def typing(text):
    return call("read_terminal", id=1, input=f"{text}; echo over\n", until="over")


def exits(seen):
    return [note.text for note in seen.all(Note) if note.text.startswith("Background")]


async def has_ended(chat):
    await until(lambda: chat.conversation._project.executor.background.find(1) is None)


async def test_a_command_runs_unasked_in_a_folder_of_the_project(begin, project, sandbox):
    (project / "web app").mkdir()
    chat = await begin(None, call("terminal", command="touch made", cwd="web app"))

    seen = await chat.ask()

    assert (project / "web app/made").exists()
    assert seen.all(ApprovalRequest) == []
    assert seen.last(ToolResult).path is None


@pytest.mark.parametrize("way", ["../outside", "link", "{}"])
async def test_a_folder_outside_the_project_asks(begin, project, outside, sandbox, way):
    (project / "link").symlink_to(outside)
    (outside / "private.txt").touch()
    chat = await begin(None, call("terminal", command="ls", cwd=way.format(outside)), answers=[NO])

    seen = await chat.ask()

    assert seen.last(ApprovalRequest).subject == f"cd {outside} && ls"
    assert "outside the project" in seen.last(ApprovalRequest).reason
    assert "private.txt" not in seen.last(ToolResult).text


async def test_files_of_secrets_are_looked_for_from_the_folder(begin, project, sandbox):
    (project / "api[1]").mkdir()
    (project / "api[1]/.env").write_text("A=1\n")
    steps = [call("terminal", command="cat .env", cwd=cwd) for cwd in ("", "api[1]")]
    chat = await begin(None, *steps, answers=[NO])

    (request,) = (await chat.ask()).all(ApprovalRequest)

    assert "It reads api[1]/.env" in request.reason


async def test_a_rule_holds_only_in_the_folder_that_it_was_made_for(begin, project):
    (project / "a").mkdir()
    (project / "b").mkdir()
    folders = [".", str(project), "a", "a/", "b"]
    steps = [call("terminal", command="touch x", cwd=cwd, unsandboxed=True) for cwd in folders]
    chat = await begin(None, *steps, answers=[ALWAYS, ALWAYS, NO])

    asked = [request.subject for request in (await chat.ask()).all(ApprovalRequest)]

    assert asked == ["touch x", "cd a && touch x", "cd b && touch x"]
    assert not (project / "b/x").exists()


async def test_a_repl_without_input_leads_the_model_to_type_into_it(begin, provider, sandbox):
    steps = (
        call("terminal", command="bash"),
        shell(),
        call("read_terminal", id=2, input="expr 40 + 2\n"),
    )
    chat = await begin(None, *steps)

    seen = await chat.ask()

    assert "run it with interactive" in text_of(provider.requests[1])
    assert "\n42\n" in seen.last(ToolResult).text
    assert seen.all(ApprovalRequest) == []


async def test_what_is_typed_is_undone_with_the_turn_that_typed_it(
    begin, provider, project, sandbox
):
    (project / "kept").write_text("kept")
    chat = await begin(None, shell(), "Started.", typing("rm kept"))
    await chat.ask()
    await chat.ask()
    assert not (project / "kept").exists()

    await chat.command("/undo")

    assert (project / "kept").read_text() == "kept"


@pytest.mark.parametrize(
    ("mode", "reach", "reason"),
    [
        (Mode.ASK, {}, "Ask mode"),
        (Mode.AUTO, {"unsandboxed": True}, "outside the sandbox"),
    ],
)
async def test_typing_asks_each_time(begin, project, sandbox, mode, reach, reason):
    steps = shell(**reach), typing("touch a"), typing("ls\x15touch b")
    chat = await begin(mode, *steps, answers=[ALWAYS, ONCE, NO])

    _, first, second = (await chat.ask()).all(ApprovalRequest)

    assert reason in first.reason
    assert first.always is None
    assert second.subject.endswith("bash --norc\n\nls<Ctrl+U>touch b; echo over<Enter>\n")
    assert (project / "a").exists()
    assert not (project / "b").exists()


@pytest.mark.parametrize(("mode", "told"), [(Mode.PLAN, "Plan mode"), (Mode.AUTO, "by the user")])
async def test_input_is_judged_in_the_present_mode(begin, project, mode, told):
    chat = await begin(Mode.FULL, shell(), "Started.", typing("touch a"), answers=[NO])
    await chat.ask()
    chat.conversation.set_mode(mode)

    seen = await chat.ask()

    assert told in seen.last(ToolResult).text
    assert not (project / "a").exists()


async def test_typing_what_prints_a_file_of_secrets_asks(begin, project, sandbox):
    (project / "api").mkdir()
    (project / "api/.env").write_text("A=1\n")
    chat = await begin(None, shell(cwd="api"), typing("cat .env"), answers=[NO])

    assert "It reads api/.env" in (await chat.ask()).last(ApprovalRequest).reason


async def test_input_for_no_command_is_refused(begin):
    chat = await begin(Mode.FULL, typing("true"))

    assert "no command is running as id=1" in (await chat.ask()).last(ToolResult).text


async def test_an_exit_is_told_once_and_only_to_the_conversation_that_started_it(
    begin, start, provider, project
):
    failing = f"{AWAIT_GO}; echo 'boom </ullage_note>'; exit 3"
    steps = call("terminal", command=failing, background=True), "Started."
    chat = await begin(Mode.FULL, *steps, call("read_terminal", id=1), "Read.", "Told.")
    assert exits(await chat.ask()) == []
    (project / "go").touch()
    await has_ended(chat)

    assert exits(await (await start(mode=Mode.FULL)).ask()) == []
    await chat.ask()
    await chat.ask()

    for request in provider.requests[-2:]:
        assert text_of(request).count("has ended") == 1
        assert "> boom <\\/ullage_note>\n[exit 3]\n</ullage_note>" in text_of(request)


async def test_an_exit_is_told_at_the_next_step_of_the_same_turn(begin, provider):
    steps = (
        call("terminal", command=f"{AWAIT_GO}; exit 3", background=True),
        call("terminal", command="touch go; sleep 2"),
    )
    chat = await begin(Mode.FULL, *steps)

    await chat.ask()

    assert ["[exit 3]" in text_of(request) for request in provider.requests] == [False, False, True]


@pytest.mark.parametrize("ending", [{"wait_s": 60}, {"stop": True}])
async def test_an_exit_that_a_result_gave_is_not_told_again(begin, ending):
    steps = (
        call("terminal", command="sleep 2", background=True),
        call("read_terminal", id=1, **ending),
    )
    chat = await begin(Mode.FULL, *steps, "Over.")

    seen = await chat.ask()
    await has_ended(chat)

    assert exits(seen) == exits(await chat.ask()) == []


async def test_the_model_hears_that_the_user_stopped_its_command(begin):
    chat = await begin(Mode.FULL, call("terminal", command="sleep 600 &"), "Started.")
    await chat.ask()

    await chat.conversation.files.stop_background(1)
    await has_ended(chat)

    (news,) = exits(await chat.ask())
    assert news.endswith("[Stopped]")
