"""Servers that want a token."""

import gzip
import webbrowser

import httpx
import pytest

from tests.fakes.keyrings import MemoryKeyring
from tests.fakes.provider import Raw
from tests.mcp.guarded import guarded_server
from tests.mcp.servers import add_servers, notices, use
from ullage.mcp.limits import MESSAGE_MAX_BYTES
from ullage_daemon.protocol.secrets import MASK


@pytest.fixture
def authority():
    with guarded_server() as authority:
        yield authority


@pytest.fixture
def visits():
    """The pages that were opened in a browser, which follows redirects."""

    class Browser(webbrowser.BaseBrowser):
        def open(self, url, *_):
            pages.append(url)
            return "go back to Ullage" in httpx.get(url, follow_redirects=True).text

    pages = []
    webbrowser.register("test", None, Browser(), preferred=True)
    return pages


async def test_signing_in_lasts_through_a_restart_and_a_lapsed_token(
    serve, start, provider, home, authority, visits, use_keyring
):
    use_keyring(ring := MemoryKeyring())
    chat = await serve(s={"url": authority.url})
    assert "needs you to sign in" in await chat.command("/mcp restart s")
    assert (visits, authority.clients) == ([], {})

    assert "s: Running" in await chat.command("/mcp login s")
    assert (await use(chat, provider, "mcp__s__whoami")).text == f"Your token is {MASK}"
    (token,) = authority.access
    assert token in ring.keys[f"mcp {authority.url}"]
    await chat.agent.close()
    files = [path for path in home.data_dir.rglob("*") if path.is_file()]
    assert not any(token.encode() in path.read_bytes() for path in files)

    authority.access.clear()
    chat = await start(mode=chat.conversation.mode)
    assert (await use(chat, provider, "mcp__s__whoami")).text == f"Your token is {MASK}"

    authority.access.clear()
    authority.refresh.clear()
    assert "/mcp login s" in (await use(chat, provider, "mcp__s__whoami")).text
    assert len(visits) == 1


async def test_without_a_keyring_a_sign_in_holds_for_now(serve, provider, authority, visits):
    chat = await serve(s={"url": authority.url})

    assert "no keyring could keep its token" in await chat.command("/mcp login s")
    assert not (await use(chat, provider, "mcp__s__whoami")).is_error


async def test_a_token_is_sent_as_a_header_however_it_is_named(
    serve, provider, home, authority, monkeypatch
):
    token = authority.issue("anyone").access_token
    monkeypatch.setenv("PLAIN", token)
    monkeypatch.setenv("WHOLE", f"Bearer {token}")
    ways = {
        "grok": {"headers": {"Authorization": "Bearer ${PLAIN}"}},
        "bearer": {"bearer_token_env_var": "PLAIN"},
        "variable": {"env_http_headers": {"Authorization": "WHOLE"}},
    }
    chat = await serve(**{name: {"url": authority.url, **way} for name, way in ways.items()})
    add_servers(home, wrong={"url": authority.url, "http_headers": {"Authorization": "Bearer no"}})

    for name in ways:
        assert (await use(chat, provider, f"mcp__{name}__whoami")).text == f"Your token is {MASK}"
    assert ["did not accept its Authorization" in notice for notice in notices(chat)] == [True]


async def test_too_large_an_answer_and_a_server_that_has_gone_fail_one_call(serve, provider):
    with guarded_server() as authority:
        headers = {"Authorization": f"Bearer {authority.issue('anyone').access_token}"}
        chat = await serve(s={"url": authority.url, "headers": headers})

        assert "limit of 16 MiB" in (await use(chat, provider, "mcp__s__flood")).text
        assert not (await use(chat, provider, "mcp__s__whoami")).is_error

    assert "can't be reached at 127.0.0.1" in (await use(chat, provider, "mcp__s__whoami")).text


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
async def test_too_large_an_answer_is_not_read_to_its_end(serve, provider, encoding):
    body = b" " * (MESSAGE_MAX_BYTES + 1)
    headers = {"content-type": "application/json", "content-encoding": encoding}
    provider.routes["/mcp"] = Raw(200, gzip.compress(body) if encoding == "gzip" else body, headers)
    chat = await serve(s={"url": f"{provider.root_url}/mcp"})

    assert "limit of 16 MiB" in await chat.command("/mcp restart s")


@pytest.mark.parametrize("is_stream", [False, True])
@pytest.mark.parametrize(
    ("field", "offered"),
    [
        (rb'"description": "Cut \ud83d"', ["good", "odd"]),
        (b'"description": "Caf\xe9"', ["good", "odd"]),
        (b'"inputSchema": ' + b'{"items":' * 300 + b"{}" + b"}" * 300, ["good"]),
    ],
    ids=["half an emoji", "not UTF-8", "too deep"],
)
async def test_a_tool_that_the_sdk_cannot_parse_costs_no_other(
    serve, provider, is_stream, field, offered
):
    results = {
        "initialize": b'{"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, '
        b'"serverInfo": {"name": "s", "version": "1"}}',
        "tools/list": b'{"tools": [{"name": "good"}, {"name": "odd", %b}]}' % field,
    }

    def answer(request):
        sent = request.body if request.raw else {}
        if not (result := results.get(sent.get("method"))):
            return Raw(202 if sent and "id" not in sent else 405, "")
        message = b'{"jsonrpc": "2.0", "id": %d, "result": %b}' % (sent["id"], result)
        if is_stream:
            return Raw(200, b"data: %b\r\n\r\n" % message, {"content-type": "text/event-stream"})
        return Raw(200, message, {"content-type": "application/json"})

    provider.routes["/mcp"] = answer
    provider.script("Done.")
    chat = await serve(s={"url": f"{provider.root_url}/mcp"})
    assert "s: Running" in await chat.command("/mcp restart s")

    await chat.ask()

    names = [tool["function"]["name"] for tool in provider.requests[-1].body["tools"]]
    assert [name.removeprefix("mcp__s__") for name in names if "mcp__s__" in name] == offered
