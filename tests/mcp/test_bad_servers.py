"""Whatever a server does, there is one clear notice, and the conversation goes on."""

import asyncio
import base64
import json
import re
import subprocess
import tracemalloc

import psutil
import pytest

from tests.fakes.pictures import picture
from tests.fakes.provider import Raw, call, error
from tests.harness import ULLAGE, until
from tests.mcp.servers import add_servers, notices, offered, unruly, until_running, use
from ullage.domain.live import ToolStarted
from ullage.mcp.limits import MESSAGE_MAX_BYTES
from ullage_daemon.limits import READ_MAX_BYTES


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def test_each_server_that_cannot_start_is_reported_once(serve, provider):
    provider.routes["/page"] = Raw(200, "<html>Welcome</html>")
    chat = await serve(
        absent={"command": "no-such-program"},
        crashes=unruly("crashes"),
        empty={},
        good=unruly(),
        mute=unruly("mute", startup_timeout_sec=0.3),
        page={"url": f"{provider.root_url}/page"},
        unset=unruly(env={"A": "${NO_SUCH_VARIABLE}"}),
    )

    for _ in range(2):
        assert (await use(chat, provider, "mcp__good__echo", text="hi")).text == "echo: hi"

    absent, crashes, empty, mute, page, unset = notices(chat)
    assert "absent can't start, because there is no program 'no-such-program'" in absent
    assert re.search("exit status 1.*\nIt said: No module named cheese", crashes)
    assert "either a command or a url" in empty
    assert "did not start in 0.3 s" in mute
    assert "did not answer as an MCP server does" in page
    assert "needs the variable NO_SUCH_VARIABLE" in unset


async def test_noise_is_passed_over(serve, provider):
    chat = await serve(s=unruly("noisy"))

    for _ in range(2):
        assert (await use(chat, provider, "mcp__s__echo", text="hi")).text == "echo: hi"

    assert notices(chat) == [
        "The MCP server s prints text that is not MCP on its output, which is ignored."
    ]


async def test_a_call_that_goes_wrong_fails_alone(serve, provider):
    chat = await serve(s=unruly(), hasty=unruly(tool_timeout_sec=0.1))
    faults = {"s__die": "Out of cheese", "hasty__hang": "in 0.1 s", "s__flood": "limit of 16 MiB"}

    for tool, words in faults.items():
        if tool == "s__flood":
            tracemalloc.start()
        result = await use(chat, provider, f"mcp__{tool}")
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()

        assert result.is_error
        assert words in result.text
        assert (await use(chat, provider, "mcp__s__echo", text="again")).text == "echo: again"

    assert 0 < peak_bytes < 2 * MESSAGE_MAX_BYTES
    assert all(w in n for w, n in zip(faults.values(), notices(chat), strict=True))


@pytest.mark.parametrize("window", [1_000_000, 30_000])
async def test_a_long_result_keeps_its_ends_within_the_cap_and_the_window(serve, provider, window):
    chat = await serve(window=window, s=unruly())

    result = await use(chat, provider, "mcp__s__long")

    assert result.truncated
    assert len(result.text.encode()) <= min(READ_MAX_BYTES, window * 2)
    assert re.fullmatch(r"start é+\n\[truncated: true.*\]\né+ end", result.text)


async def test_stop_ends_a_call_and_tells_the_server(serve, provider):
    chat = await serve(s=unruly())
    provider.script(call("mcp__s__hang"))
    await chat.conversation.submit("Go.")
    await chat.until_seen(ToolStarted)
    await asyncio.sleep(0.05)

    await chat.stop()

    assert chat.seen.outcome == "cancelled"
    assert (await use(chat, provider, "mcp__s__peek")).text == '["cancelled"]'


async def test_awkward_names_become_ones_that_providers_take(serve, provider):
    awkward = ["a.b", "a_b", "x" * 80 + "1", "x" * 80 + "2", "读取", "写入", "read_file"]
    chat = await serve(s=unruly("plain", *awkward, enabled_tools=awkward))
    await use(chat, provider, "mcp__s__read_file")
    names = [name for name in offered(provider.requests[0]) if name.startswith("mcp__")]

    reached = {(await use(chat, provider, name)).text.partition(":")[0] for name in names}

    assert reached == set(awkward)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names)
    assert len(notices(chat)) == 1


@pytest.mark.parametrize(
    "words",
    [
        "Invalid schema for function 'mcp__s__image_rate_limit': In context=(), missing items.",
        "tools.{index}.custom.input_schema: JSON schema is invalid.",
        "* GenerateContentRequest.tools[0].function_declarations[{index}].parameters: empty",
    ],
)
async def test_a_tool_whose_schema_is_refused_is_dropped(serve, provider, words):
    bad = "mcp__s__image_rate_limit"
    chat = await serve(s=unruly("plain", "image_rate_limit"))
    provider.respond_with(
        lambda request: (
            error(400, words.format(index=offered(request).index(bad)))
            if bad in offered(request)
            else "Fine."
        )
    )

    assert [(await chat.ask()).outcome for _ in range(2)] == ["completed"] * 2

    first, second, third = map(offered, provider.requests)
    assert second == third == [name for name in first if name != bad]
    assert [bad in notice for notice in notices(chat)] == [True]


async def test_a_refusal_that_names_no_tool_puts_them_all_on_demand(serve, provider):
    chat = await serve(s=unruly())
    provider.script(error(500, "JSON schema conversion failed: Unrecognized schema"))

    result = await use(chat, provider, "use_tool", name="echo", arguments={"text": "hi"})

    assert result.text == "echo: hi"
    assert "mcp__s__echo" not in offered(provider.requests[1])


async def test_other_refusals_still_fail_the_turn(serve, provider):
    chat = await serve(s=unruly())
    provider.script(error(400, "temperature must be 1"))

    assert (await chat.ask()).outcome == "failed"
    assert notices(chat) == []


async def test_a_change_of_settings_ends_the_old_server_with_its_children(serve, provider, home):
    chat = await serve(s=unruly("stubborn"))
    pids = json.loads((await use(chat, provider, "mcp__s__family")).text)

    add_servers(home, s=unruly("plain", "newer"))

    assert (await use(chat, provider, "mcp__s__newer")).text == "newer: None"
    await until(lambda: all(map(is_gone, pids)))


async def test_nothing_outlives_an_app_that_is_killed(provider, home, project):
    provider.configure(home, context_window=200_000)
    add_servers(home, s=unruly("stubborn"))
    provider.script(call("mcp__s__family"), call("mcp__s__hang"))
    with subprocess.Popen([*ULLAGE, "--print", "--permissions", "full", "Go."], cwd=project) as app:
        try:
            await until(lambda: len(provider.requests) == 2)
            pids = json.loads(provider.requests[1].messages[-1]["content"])
            assert not any(map(is_gone, pids))
        finally:
            app.kill()

    await until(lambda: all(map(is_gone, pids)))


async def test_a_server_that_keeps_timing_out_is_started_again(serve, provider):
    chat = await serve(s=unruly(tool_timeout_sec=2))
    before = json.loads((await use(chat, provider, "mcp__s__family")).text)

    for _ in range(2):
        assert (await use(chat, provider, "mcp__s__hang")).is_error

    assert json.loads((await use(chat, provider, "mcp__s__family")).text)[0] != before[0]


async def test_a_malformed_result_still_reaches_the_model(serve, provider):
    chat = await serve(s=unruly("plain", "verbatim"))
    kept = {"type": "text", "text": "Kept."}
    image = {"type": "image", "data": base64.b64encode(picture()).decode()}
    cases = [
        ({"structuredContent": {"rows": 1}}, '{"rows": 1}'),
        ({"content": None, "structuredContent": [2], "isError": None}, '{"result": [2]}'),
        ({"content": "Bare."}, "Bare."),
        ({"content": [{"text": "No type."}]}, "No type."),
        ({"content": [kept, {"type": "table", "rows": 3}]}, 'Kept.\n{"type": "table", "rows": 3}'),
        ({"content": [kept, image]}, "Kept.\n[Image]"),
    ]

    for given, text in cases:
        result = await use(chat, provider, "mcp__s__verbatim", text=json.dumps(given))
        assert (result.text, result.is_error) == (text, False)


async def test_structured_content_and_a_root_of_alternatives_reach_the_model(serve, provider):
    chat = await serve(s=unruly("plain", "either", "rows"))

    result = await use(chat, provider, "mcp__s__rows", text="One row.")

    assert result.text == 'rows: One row.\n{"rows": [4711]}'
    tools = {
        tool["function"]["name"]: tool["function"] for tool in provider.requests[0].body["tools"]
    }
    properties = {"a": {"type": "string"}, "b": {"type": "string"}}
    assert tools["mcp__s__either"]["parameters"] == {"type": "object", "properties": properties}


@pytest.mark.parametrize("manner", ["exits", "ignores", "hangs"])
async def test_a_server_that_knows_only_the_older_handshake_works(
    serve, provider, monkeypatch, manner
):
    monkeypatch.setattr("ullage.mcp.sdk.connection.DISCOVER_WAIT_S", 0.05)
    chat = await serve(s=unruly(manner, startup_timeout_sec=4 if manner == "hangs" else 30))
    assert "s: Running" in await chat.command("/mcp restart s")

    assert (await use(chat, provider, "mcp__s__echo", text="hi")).text == "echo: hi"
    assert notices(chat) == []


async def test_the_handshake_that_worked_is_tried_first_at_the_next_launch(serve, start, tmp_path):
    starts = tmp_path / "starts"
    chat = await serve(s=unruly("exits", env={"STARTS": str(starts)}))
    await until_running(chat.conversation)
    assert starts.read_text() == ".."

    await until_running((await start()).conversation)

    assert starts.read_text() == "..."


async def test_a_bad_tool_is_mended_or_left_out_and_costs_no_other(serve, provider):
    chat = await serve(s=unruly("odd"))
    await until_running(chat.conversation)

    assert (await use(chat, provider, "mcp__s__typeless", text="hi")).text == "typeless: hi"

    tools = {t["function"]["name"]: t["function"] for t in provider.requests[0].body["tools"]}
    assert tools["mcp__s__typeless"]["parameters"] == {
        "type": "object",
        "properties": {"text": {"type": "string"}},
        "required": ["text"],
    }
    for name in ("bare", "cut"):
        assert tools[f"mcp__s__{name}"]["parameters"] == {"type": "object", "properties": {}}
    assert "mcp__s__echo" in tools
    assert notices(chat) == [
        "The MCP server s has tools that are left out: "
        "deep, because its schema is over 100 levels deep, and 2 more."
    ]
