"""`web_fetch`, against sites on loopback."""

import gzip
import re
import socket
import ssl
from contextlib import ExitStack

import pytest
import trustme

from tests.fakes.provider import FakeProvider, Raw, call, calls
from tests.harness import until
from ullage.agent.tools import web_page
from ullage.domain.live import Answer, ApprovalRequest, ToolStarted, Verdict
from ullage.domain.messages import ToolResult
from ullage.domain.modes import Mode

PAGE = """<html><head><title>Guide</title><style>p {}</style><script>run()</script></head>
<body><nav>Menu</nav><h1>Caf&eacute;</h1><p>See <a href="../api">the_api</a>.</p>
<img alt="logo" src="data:image/png;base64,AAAA"><pre>a = 1 &lt; 2</pre></body></html>"""


def page(body, kind="text/html", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Raw(200, body, {"content-type": kind, **headers})


def moved(url):
    return Raw(302, "", {"location": url, "set-cookie": "id=1"})


@pytest.fixture
def serve():
    with ExitStack() as sites:

        def serve(tls=None, **routes):
            site = sites.enter_context(FakeProvider(tls=tls))
            site.routes = {f"/{name}": answer for name, answer in routes.items()}
            return site

        yield serve


async def fetch(chat, provider, *urls, **more):
    provider.script(calls(*(call("web_fetch", url=url, **more) for url in urls)), "Done.")
    return (await chat.ask()).all(ToolResult)


async def test_pages_become_text_however_they_are_sent(chat, provider, serve):
    pages = {
        "guide": page(PAGE),
        "zipped": page(gzip.compress(b"<b>Small</b>"), content_encoding="gzip"),
        "latin": page(b"Caf\xe9", "text/plain; charset=iso-8859-1"),
        "meta": page('<meta charset="shift_jis">日本語'.encode("shift_jis")),
        "odd": page("\ufeff<é>", "text/plain; charset=none"),
        "json": page('{"a": "<b>"}', "application/json"),
        "form": page("<form><h2>All in a form</h2></form>"),
        "empty": page("<script>draw()</script>"),
    }
    site = serve(**pages)

    results = await fetch(chat, provider, *(f"{site.root_url}/{name}" for name in pages))

    assert [result.text for result in results] == [
        f"# Café\n\nSee [the_api]({site.root_url}/api).\n\nlogo\n\n```\na = 1 < 2\n```",
        *("**Small**", "Café", "日本語", "<é>", '{"a": "<b>"}', "## All in a form"),
        "The page has no text. It may need JavaScript, which is not run.",
    ]


async def test_what_cannot_be_read_says_why(chat, provider, serve, project):
    site = serve(
        pdf=page(b"%PDF", "application/pdf"),
        blob=page(b"a\0b", "application/octet-stream"),
        brotli=page(b"x", content_encoding="br"),
        damaged=page(b"not gzip", content_encoding="gzip"),
        loop=moved("/loop"),
        escape=moved(project.as_uri()),
    )
    causes = {
        f"{site.root_url}/pdf": "application/pdf, not text",
        f"{site.root_url}/blob": "not text",
        f"{site.root_url}/brotli": "compressed as br",
        f"{site.root_url}/damaged": "could not be fetched",
        f"{site.root_url}/loop": "more than 10 times",
        f"{site.root_url}/escape": "not a whole http",
        f"{site.root_url}/missing": "answered 404",
        site.root_url.replace("//", "//me:word@"): "password",
        project.as_uri(): "not a whole http",
        "http://[": "not a whole http",
    }

    results = await fetch(chat, provider, *causes)

    for result, cause in zip(results, causes.values(), strict=True):
        assert result.is_error
        assert cause in result.text


async def test_a_long_page_comes_in_parts_from_one_download(chat, provider, serve):
    text = "\n".join(f"Line {number} of the naïve guide." for number in range(2_000))
    site, parts, offset = serve(long=page(text, "text/plain")), [], 0

    while offset is not None:
        [result] = await fetch(chat, provider, f"{site.root_url}/long", offset=offset)
        part, *rest = re.split(r"\n\[truncated: true. Go on with offset=(\d+)\]", result.text)
        parts.append(part)
        offset = int(rest[0]) if rest else None

    assert ("".join(parts), len(parts) > 1, len(site.lookups)) == (text, True, 1)


async def test_a_huge_page_is_cut_even_if_it_is_sent_small(chat, provider, serve):
    huge = b"a" * (web_page.MAX_BYTES * 4)
    site = serve(
        plain=page(huge, "text/plain"),
        zipped=page(gzip.compress(huge, 1), "text/plain", content_encoding="gzip"),
    )

    results = await fetch(chat, provider, f"{site.root_url}/plain", f"{site.root_url}/zipped")

    assert [result.text.startswith("[Only the first 4,194,304") for result in results] == [True] * 2


async def test_nesting_without_end_is_cut_and_the_model_is_told(chat, provider, serve):
    site = serve(deep=page("<blockquote>Words " * 5_000))

    [result] = await fetch(chat, provider, f"{site.root_url}/deep")

    assert "depth limit of 128" in result.text.splitlines()[0]
    assert "> > Words" in result.text


async def test_a_silent_site_is_given_up_on_or_stopped(chat, provider, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/"
        provider.script(call("web_fetch", url=url))
        await chat.conversation.submit("Go.")
        await until(lambda: chat.seen.all(ToolStarted))
        await chat.stop()
        assert chat.seen.outcome == "cancelled"

        monkeypatch.setattr(web_page, "TIMEOUT_S", 0.05)
        [result] = await fetch(chat, provider, url)

    assert "did not send the page within" in result.text


async def test_each_host_is_approved_before_it_hears_anything(start, provider, home, serve):
    provider.configure(home, context_window=32_000, api_key="sk-the-providers-key")
    other = serve(end=page("It is sk-the-providers-key."))
    first = serve(a=moved("/b"), b=moved(f"{other.root_url}/end"))
    chat = await start(mode=Mode.AUTO)

    chat.answers = [Answer(Verdict.ALWAYS), Answer(Verdict.NO)]
    [refused] = await fetch(chat, provider, f"{first.root_url}/a")
    assert (refused.is_error, other.lookups) == (True, [])
    chat.answers = [Answer(Verdict.ONCE)]
    [result] = await fetch(chat, provider, f"{first.root_url}/a")

    assert [request.title for request in chat.seen.all(ApprovalRequest)] == [
        f"Fetch from 127.0.0.1:{first.port}?",
        *[f"Follow a redirect to 127.0.0.1:{other.port}?"] * 2,
    ]
    assert result.text == f"[Redirected to {other.root_url}/end]\nIt is ~masked~."
    sent = {name for request in first.lookups + other.lookups for name in request.headers}
    assert sent == {"host", "user-agent", "accept", "accept-encoding"}
    assert f"fetch from 127.0.0.1:{first.port}" in await chat.command("/permissions")


async def test_always_settles_the_fetches_that_wait_beside_it(start, provider, home, serve):
    provider.configure(home, context_window=32_000)
    site, chat = serve(a=page("A")), await start(mode=Mode.PLAN)
    provider.script(calls(*[call("web_fetch", url=f"{site.root_url}/a")] * 3), "Done.")

    await chat.conversation.submit("Go.")
    request = await chat.until_seen(ApprovalRequest)
    chat.conversation.answer(request.call_id, Answer(Verdict.ALWAYS))
    await chat.conversation.wait()

    assert [result.text for result in chat.seen.all(ToolResult)] == ["A"] * 3


async def test_the_users_authority_and_proxy_are_used(chat, provider, serve, monkeypatch, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    private, proxy = serve(tls, a=page("Private")), serve()
    proxy.routes["http://docs.test/a"] = page("Proxied")  # A name that is reserved for tests.
    [untrusted] = await fetch(chat, provider, f"{private.root_url}/a")

    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    monkeypatch.setenv("http_proxy", proxy.root_url)
    monkeypatch.setenv("no_proxy", "")
    results = await fetch(chat, provider, f"{private.root_url}/a", "http://docs.test/a")

    assert "certificate" in untrusted.text
    assert [result.text for result in results] == ["Private", "Proxied"]
