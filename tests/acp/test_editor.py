"""What an editor sees of `ullage acp`. It is slow to start, so each test does several things."""

import asyncio
import base64
import io
import json
import subprocess

import pytest
from acp import RequestError, schema
from PIL import Image

from tests.fakes.provider import Raw, call, error, reply
from tests.fakes.steps import raw_call
from tests.harness import ULLAGE, set_config, text_of, until
from tests.mcp.servers import unruly
from ullage.domain.events import TurnEnd


async def test_a_turn_is_streamed_and_can_be_loaded_again(connect, provider, project, start):
    (project / "a.py").write_text("one\ntwo\n")
    edit = json.dumps({"path": "a.py", "old_text": "two", "new_text": "2"})
    provider.script(
        reply("", call("plan", steps=["Read", "Edit"], done=1), reasoning="Hm.", usage=(1000, 10)),
        raw_call("read_file", '{"path": "gone.py"}', "same").but(usage=(1000, 10)),
        raw_call("edit_file", edit, "same").but(usage=(1000, 10)),
        reply("It is done, and this comes in pieces.", usage=(2000, 20)),
    )
    editor = await connect()
    await editor.new()

    assert await editor.ask("Fix it.") == "end_turn"

    assert editor.text() == "It is done, and this comes in pieces."
    assert len(editor.updates("agent_message_chunk")) > 1
    assert (editor.text("agent_thought_chunk"), editor.text("user_message_chunk")) == ("Hm.", "")
    _, read, edit = editor.calls()
    assert (read["title"], read["kind"], read["status"]) == ("Read gone.py", "read", "failed")
    assert (edit["kind"], edit["status"]) == ("edit", "completed")
    assert edit["content"] == [
        {
            "type": "diff",
            "path": str(project / "a.py"),
            "oldText": "one\ntwo\n",
            "newText": "one\n2\n",
        }
    ]
    steps = editor.updates("plan")[-1]["entries"]
    assert [step["status"] for step in steps] == ["completed", "in_progress"]
    usage = editor.updates("usage_update")[-1]
    assert usage["size"] == 200_000
    assert usage["cost"] == {"amount": pytest.approx(0.0055), "currency": "USD"}
    kinds = [
        "sessionId" in message.get("result", ()) or message.get("method") for message in editor.wire
    ]
    assert kinds.index(True) < kinds.index("session/update")

    window = await start(editor.session)
    provider.script("From the window.")
    await window.ask("And here?")
    other = await connect()
    (listed,) = (await other.agent.list_sessions(cwd=str(project))).sessions
    await other.load(listed.session_id)

    assert listed.title == "Fix it"
    assert other.text("user_message_chunk") == "Fix it.And here?"
    assert other.text() == editor.text() + "From the window."
    assert other.calls() == editor.calls()
    await until(lambda: other.updates("usage_update"))
    assert other.updates("usage_update")[-1]["cost"]["amount"] > 0.0055
    with pytest.raises(RequestError, match="Open that folder"):
        await other.agent.load_session(str(project.parent), listed.session_id, mcp_servers=[])


async def test_permissions_and_questions_go_through_the_editor(connect, provider, project):
    editor = await connect("--permissions", "ask")
    await editor.new()
    writes = (call("write_file", path=name, content="new\n") for name in "abcde")
    question = call("ask_user", question="Which?", choices=["Red", "Blue"])
    provider.script(*writes, question, call("ask_user", question="Why?"), "Done.")
    editor.choices = ["Allow once", "Refuse", "not an option", "Always", "Blue"]

    await editor.ask("Write.")

    assert [path.name for path in sorted(project.iterdir())] == ["a", "d", "e"]
    diff = editor.asked[0][0].content[-1]
    assert (diff.path, diff.old_text, diff.new_text) == (str(project / "a"), None, "new\n")
    assert "The user answered: Blue" in text_of(provider.requests[-1])
    assert "the next message will answer it" in text_of(provider.requests[-1])


async def test_the_effort_is_an_option_that_follows_the_command(connect, provider, home):
    provider.configure(home, "grok-4.7")
    provider.script("Done.")
    editor = await connect("--model", "grok-4.7")
    *_, effort = (await editor.new()).config_options
    assert [each.value for each in effort.options] == ["default", "low", "medium", "high", "xhigh"]

    await editor.agent.set_config_option(effort.id, editor.session, "xhigh")
    await editor.ask("Think.")
    await editor.ask("/effort low")

    assert provider.requests[-1].body["reasoning_effort"] == "xhigh"
    assert editor.updates("config_option_update")[-1]["configOptions"][-1]["currentValue"] == "low"


async def test_the_effort_can_be_given_at_the_start(connect, provider, home):
    provider.configure(home, "grok-4.7")
    provider.script("Done.")
    editor = await connect("--model", "grok-4.7", "--effort", "xhigh")
    await editor.new()

    await editor.ask("Think.")

    assert provider.requests[-1].body["reasoning_effort"] == "xhigh"


async def test_modes_models_and_commands(connect, provider, home, project):
    provider.configure(home, "other", context_window=100_000)
    editor = await connect("--model", "fake")
    opened = await editor.new()
    assert opened.modes.current_mode_id == "auto"
    assert {option.value for option in opened.config_options[1].options} == {"fake", "other"}

    await editor.agent.set_session_mode(session_id=editor.session, mode_id="plan")
    await editor.agent.set_config_option("model", editor.session, "other")
    provider.script(call("write_file", path="a", content=""), "The plan.", "Carried out.")
    await editor.ask("Plan it.")

    assert not (project / "a").exists()
    assert provider.requests[0].body["model"] == "other"
    assert "Send /approve" in editor.text()

    assert await editor.ask("/approve") == "end_turn"
    assert editor.text().endswith("Carried out.")
    assert editor.updates("current_mode_update")[-1]["currentModeId"] == "auto"
    await editor.ask("/context")
    assert "left before compaction" in editor.text()
    await until(lambda: editor.updates("available_commands_update"))
    commands = editor.updates("available_commands_update")[-1]["availableCommands"]
    assert "compact" in [command["name"] for command in commands]
    with pytest.raises(RequestError, match="no mode 'wild'"):
        await editor.agent.set_session_mode(session_id=editor.session, mode_id="wild")


async def test_each_way_that_a_turn_ends_is_told_apart(connect, provider, home, project):
    editor = await connect("--permissions", "ask")
    await editor.new()

    async def cancelled_once(condition):
        asking = asyncio.create_task(editor.ask("Go."))
        await until(condition)
        await editor.agent.cancel(session_id=editor.session)
        return await asking

    provider.script(reply("Half of a sentence").stalled(after=1))
    assert await cancelled_once(editor.text) == "cancelled"
    provider.script(call("terminal", command="touch made"))
    assert await cancelled_once(lambda: editor.asked) == "cancelled"
    assert editor.calls()[-1]["status"] == "failed"
    editor.choices = ["Allow once"]
    provider.script(call("terminal", command="expr 4700 + 11; sleep 600"))
    assert await cancelled_once(lambda: "4711" in str(editor.calls())) == "cancelled"
    assert not (project / "made").exists()

    filtered = {"choices": [{"index": 0, "delta": {}, "finish_reason": "content_filter"}]}
    stream = f"data: {json.dumps(filtered)}\n\ndata: [DONE]\n\n"
    provider.script(Raw(200, stream, {"content-type": "text/event-stream"}))
    assert await editor.ask("Go.") == "refusal"

    provider.script(error(401, "Incorrect API key provided"))
    with pytest.raises(RequestError, match="Incorrect API key"):
        await editor.ask("Go.")

    set_config(home, "budget", token_budget=1)
    assert await editor.ask("Go.") == "max_turn_requests"
    assert "budget" in editor.text()


async def test_what_the_editor_attaches_reaches_the_model(connect, provider, project):
    def embedded(name, text):
        contents = schema.TextResourceContents(uri=(project / name).as_uri() + "#L1:2", text=text)
        return schema.EmbeddedResourceContentBlock(resource=contents)

    Image.new("RGB", (8, 8)).save(png := io.BytesIO(), "PNG")
    image = schema.ImageContentBlock(data=base64.b64encode(png.getvalue()).decode(), mime_type="")
    link = schema.ResourceContentBlock(name="b", uri=(project / "my b.py").as_uri())
    editor = await connect()
    await editor.new([schema.McpServerStdio(name="s", env=[], **unruly("library"))])
    provider.script(call("mcp__s__echo", text="hi"), "Done.")
    editor.choices = ["Allow once"]

    await editor.ask("See", link, embedded("a.py", "unsaved = 1"), image, "@s:note://plan")

    sent = text_of(provider.requests[-1])
    for words in ("See `my b.py` `a.py#L1:2`", "unsaved = 1", "data:image/", "Friday", "echo: hi"):
        assert words in sent
    with pytest.raises(RequestError, match="holds secrets"):
        await editor.ask(embedded(".env", "PASSWORD=hunter2"))


async def test_bad_messages_get_errors_and_a_vanished_editor_ends_the_turn(
    provider, home, project, start
):
    provider.configure(home)
    provider.script(reply("Half of a sentence").stalled(after=1))
    pipe = asyncio.subprocess.PIPE
    agent = await asyncio.create_subprocess_exec(
        *ULLAGE, "acp", stdin=pipe, stdout=pipe, stderr=pipe
    )

    async def answer(line):
        agent.stdin.write(line + b"\n")
        while "method" in (message := json.loads(await agent.stdout.readline())):
            pass
        return message.get("result") or message["error"]["code"]

    def request(method, **params):
        return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()

    try:
        assert (await answer(request("initialize", protocolVersion=99)))["protocolVersion"] == 1
        session = (await answer(request("session/new", cwd=str(project), mcpServers=[])))[
            "sessionId"
        ]
        audio = {"type": "audio", "data": "", "mimeType": "audio/wav"}
        for line, code in (
            (b"{not json\xff", -32700),
            (b"7", -32600),
            (request("session/dance"), -32601),
            (request("session/new", cwd=7), -32602),
            (request("session/new", cwd="relative", mcpServers=[]), -32602),
            (request("session/prompt", sessionId=session, prompt=[]), -32602),
            (request("session/prompt", sessionId=session, prompt=[audio]), -32602),
            (request("session/prompt", sessionId="none", prompt=[]), -32002),
            (request("session/load", sessionId="none", cwd=str(project), mcpServers=[]), -32002),
        ):
            assert await answer(line) == code, line
        prompt = [{"type": "text", "text": "Go."}]
        agent.stdin.write(request("session/prompt", sessionId=session, prompt=prompt) + b"\n")
        await agent.stdout.readuntil(b"Half of")
    finally:
        agent.stdin.close()
        _, errors = await agent.communicate()

    assert (agent.returncode, errors) == (0, b"")
    (end,) = await (await start(session)).conversation.history.of_kinds(TurnEnd)
    assert end.event.outcome == "cancelled"


def test_without_an_editor_it_says_so():
    done = subprocess.run([*ULLAGE, "acp"], stdin=subprocess.DEVNULL, capture_output=True)

    assert (done.returncode, done.stdout) == (2, b"")
    assert b"An editor starts" in done.stderr
