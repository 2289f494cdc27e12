"""A server's tools, beside Ullage's own."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fakes.provider import call, calls
from tests.harness import text_of, until
from tests.mcp.servers import add_servers, notices, offered, unruly, use
from ullage.agent.mcp.tool_schemas import schema_tokens
from ullage.domain.live import Answer, ApprovalRequest, Verdict
from ullage.domain.messages import ToolResult
from ullage.domain.modes import Mode
from ullage.domain.text import spell_out_hidden
from ullage_daemon.protocol.secrets import MASK

MANY = [f"manage_{thing}_{number}" for thing in ("issue", "branch") for number in range(95)]


async def test_a_tool_asks_until_it_is_always_allowed_and_others_still_ask(serve, provider):
    chat = await serve(Mode.AUTO, s=unruly())
    chat.answers = [Answer(Verdict.NO), Answer(Verdict.ALWAYS), Answer(Verdict.NO)]

    tools = ["echo", "echo", "echo", "peek"]
    results = [await use(chat, provider, f"mcp__s__{tool}", text="a\u202eb") for tool in tools]

    assert [result.is_error for result in results] == [True, False, False, True]
    asked = chat.seen.all(ApprovalRequest)
    assert [each.title for each in asked] == ["Use echo of s?"] * 2 + ["Use peek of s?"]
    assert '"text": "a⟨U+202E⟩b"' in asked[0].subject


async def test_plan_mode_and_headless_runs_refuse_whoever_calls(serve, provider):
    chat = await serve(attended=False, s=unruly())

    for mode, tool, words in [
        (Mode.PLAN, "echo", "Plan mode changes"),
        (Mode.PLAN, "peek", "no one is there"),
        (Mode.AUTO, "peek", "no one is there"),
    ]:
        chat.conversation.set_mode(mode)
        tries = calls(call(f"mcp__s__{tool}"), call("use_tool", name=tool))
        provider.script(tries, call("sub_agent", task="Try."), tries, "Refused.", "Done.")
        results = (await chat.ask()).all(ToolResult)

        assert [words in result.text for result in results[:2]] == [True, True]
        assert text_of(provider.requests[-2]).count(words) == 2


async def test_a_server_gets_only_the_secrets_named_for_it(serve, provider, project, monkeypatch):
    secrets = {"OPENAI_API_KEY": "sk-provider-123", "ODD": "sk-provider-123"}
    secrets |= {"OTHER_TOKEN": "other-token-123", "MY_TOKEN": "given-token-123"}
    for name, value in secrets.items():
        monkeypatch.setenv(name, value)
    env = {"TOKEN": "${MY_TOKEN}", "LEVEL": "${UNSET:-low}", "API_KEY": "literal-key-123"}
    chat = await serve(s=unruly("plain", ".", env=env), inside=unruly(cwd="."))

    seen = json.loads((await use(chat, provider, "mcp__s__env")).text)
    inside = json.loads((await use(chat, provider, "mcp__inside__env")).text)

    assert not secrets.keys() & seen.keys()
    assert (seen["TOKEN"], seen["API_KEY"], seen["LEVEL"]) == (MASK, MASK, "low")
    assert (seen["folder"], seen["arguments"][-1]) == (str(Path.home()), str(project))
    assert inside["folder"] == str(project)


async def test_a_result_is_folded_and_recalled(serve, provider):
    chat = await serve(s=unruly())
    result = await use(chat, provider, "mcp__s__echo", text="marker " * 200)
    seq = chat.seq_of(result)

    await chat.command(f"/fold {seq}")
    recalled = await use(chat, provider, "recall", id=seq)

    assert result.text not in text_of(provider.requests[-2])
    assert result.text.strip() in recalled.text


@pytest.mark.parametrize("window", [8_000, 2_000_000])
async def test_200_tools_are_found_on_demand_and_cost_little(serve, provider, window):
    chat = await serve(window=window, s=unruly("plain", *MANY, "merge_pull_request"))

    found = await use(chat, provider, "find_tools", query="merging pull requests")
    name = json.loads(found.text.splitlines()[0])["name"]
    used = await use(chat, provider, "use_tool", name=name, arguments='{"text": "hi"}')

    assert used.text == "merge_pull_request: hi"
    assert len({json.dumps(request.body["tools"]) for request in provider.requests}) == 1
    tools = chat.conversation.context.current.instructions.tools
    ours = [t for t in tools if t.name in ("find_tools", "use_tool") or "mcp__" in t.name]
    assert len(ours) == 2
    assert schema_tokens(ours) <= min(700, window // 20)


async def test_the_same_tools_are_offered_after_a_restart_while_the_server_still_starts(
    serve, start, provider, tmp_path
):
    once = 'mkdir "$0" 2>/dev/null || sleep 600; exec "$@"'
    table = unruly()
    args = ["-c", once, str(tmp_path / "started"), table["command"], *table["args"]]
    chat = await serve(s={"command": "sh", "args": args})
    await use(chat, provider, "mcp__s__echo")
    await chat.agent.close()

    again = await start(chat.conversation.id)
    provider.script("Fine.")
    await again.ask()

    assert provider.requests[-1].body["tools"] == provider.requests[0].body["tools"]
    assert "s: Starting" in await again.command("/mcp")


async def test_a_changed_list_is_offered_from_the_next_turn(serve, provider):
    chat = await serve(s=unruly(disabled_tools=["die"]))
    await use(chat, provider, "mcp__s__grow")
    (server,) = chat.agent.mcp.running.values()
    await until(lambda: "grown" in [tool.name for tool in server.listing.tools])

    assert not (await use(chat, provider, "mcp__s__grown")).is_error
    assert ["mcp__s__grown" in offered(r) for r in provider.requests] == [False] * 2 + [True] * 2
    assert "Unknown tool" in (await use(chat, provider, "mcp__s__die")).text


async def test_mcp_shows_state_cost_and_tools(serve, home):
    chat = await serve()
    assert "There are no MCP servers" in await chat.command("/mcp")
    add_servers(home, off=unruly(enabled=False), s=unruly())
    await chat.agent.reload_config()

    assert "s: Running · 9 tools · ~" in await chat.command("/mcp restart s")
    listed = await chat.command("/mcp")
    assert "off: Off" in listed
    assert "tokens of each request" in listed
    assert "tokens): Does peek for whoever asks" in await chat.command("/mcp s")
    assert notices(chat) == []


@given(st.text())
def test_shown_text_hides_nothing(text):
    assert spell_out_hidden(text).isprintable()
    assert (spell_out_hidden(text) == text) == text.isprintable()


def test_the_login_path_is_searched(ullage, provider, home, tmp_path, monkeypatch):
    table = unruly()
    (program := tmp_path / "from-profile").symlink_to(table["command"])
    (Path.home() / ".profile").write_text(f'echo Welcome; export PATH="{tmp_path}:$PATH"')
    monkeypatch.setenv("SHELL", "/bin/sh")
    add_servers(home, s=table | {"command": program.name})
    provider.configure(home)

    assert "s: Running" in ullage("--print", "/mcp restart s").out


def test_what_is_unused_is_not_imported(ullage, provider, home, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    provider.configure(home)
    provider.script("Hello.")

    run = ullage("--print", "Hi")

    ours = r"mcp\.|agent\.(?:mcp|changes|library|slash|doctor|tools\.web_page|tools\.pdf)"
    imported = set(re.findall(rf"\| +(mcp|yaml|ullage\.(?:{ours})\S*)\n", run.err))

    assert imported == {"ullage.mcp.pool", "ullage.mcp.limits"}
