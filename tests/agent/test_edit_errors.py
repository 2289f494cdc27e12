"""What the model and the user are told by language servers, through whole turns."""

import shutil
import sys

import pytest

from tests.fakes import language_server
from tests.fakes.provider import call
from tests.harness import set_config, text_of
from ullage.domain.events import Notice
from ullage.domain.messages import Note, ToolResult
from ullage.domain.modes import Mode
from ullage.settings.config_file import edit_config


@pytest.fixture
def begin(start, provider, home, project, monkeypatch):
    monkeypatch.delenv("ULLAGE_CHECK_EDITS")
    shutil.copy(language_server.__file__, project / "fake_server")
    provider.configure(home, context_window=200_000)
    server = {"command": [sys.executable, "fake_server"], "extensions": ["X"]}
    edit_config(home.config_file, {("language_servers", "fake", k): v for k, v in server.items()})

    async def begin():
        provider.script(call("terminal", command="true"), "Done.")
        chat = await start(mode=Mode.AUTO, attended=False)
        if (await chat.ask()).last(ToolResult).is_error:
            pytest.skip("There is no sandbox.")
        return chat

    return begin


def write_and_keep_working(provider, project, content, is_over):
    """Have the model write a file, release the server, and take steps until `is_over`."""
    first = len(provider.requests)

    def respond(request):
        step = len(provider.requests) - first
        if step == 1:
            return call("write_file", path="a.x", content=content)
        (project / "go").touch()
        return "Done." if is_over(request) else call("terminal", command=f"sleep 0.05 # {step}")

    provider.respond_with(respond)


async def test_a_late_error_reaches_the_model_with_a_later_step(begin, provider, project):
    chat = await begin()
    content = "HOLD\nERROR too late\n"
    write_and_keep_working(provider, project, content, lambda sent: "a.x:2" in text_of(sent))

    seen = await chat.ask()

    assert seen.all(ToolResult)[0].text == "Wrote a.x."
    assert [note.text for note in seen.all(Note) if "a.x" in note.text] == [
        "fake finds new errors after your recent edits:\n> a.x:2: too late"
    ]


async def test_the_user_hears_of_a_dead_server_and_the_model_does_not(begin, provider, project):
    chat = await begin()
    write_and_keep_working(provider, project, "DIE\n", lambda _: chat.seen.all(Notice))

    seen = await chat.ask()

    assert seen.outcome == "completed"
    assert [notice.kind for notice in seen.all(Notice)] == ["language_server"]
    assert "out of luck" in seen.last(Notice).message
    assert "out of luck" not in text_of(provider.requests[-1])


async def test_checks_can_be_switched_off(begin, provider, home):
    set_config(home, "context", check_edits=False)
    chat = await begin()
    write = call("write_file", path="a.x", content="ERROR unseen\n")
    provider.script(write, call("terminal", command="sleep 0.3"), "Done.")

    await chat.ask()

    assert "a.x:1" not in text_of(provider.requests[-1])
