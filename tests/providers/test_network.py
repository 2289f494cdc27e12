"""Proxies, certificates and redirects, against servers on loopback."""

import os
import socket
import socketserver
import ssl
import threading
from contextlib import suppress
from types import SimpleNamespace

import pytest
import trustme

from tests.fakes.prompts import ask, request
from tests.fakes.provider import HANG_UP, FakeProvider, Raw
from ullage.providers.addresses import is_loopback, is_nearby
from ullage.providers.client import Client
from ullage.providers.connection import proxy_for
from ullage.providers.interface import Endpoint, ErrorCode, ProviderError

CHAT = "chat_completions"
# Reserved for tests, and reached only through the test's own proxy.
REMOTE = SimpleNamespace(base_url="https://models.test/v1")


@pytest.fixture(autouse=True)
def plain_network(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith(("_proxy", "_ca_bundle")) or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)


@pytest.fixture
def private(tmp_path):
    """A provider whose certificate comes from a company's own authority."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("models.test", "127.0.0.1").configure_cert(context)
    with FakeProvider(tls=context) as fake:
        fake.authority_file = str(tmp_path / "authority.pem")
        authority.cert_pem.write_to_path(fake.authority_file)
        fake.script("Hello.")
        yield fake


@pytest.fixture
def proxy(private, monkeypatch):
    """Leads every tunnel to the private provider, given the password."""
    heads = []

    def copy(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            heads.append(self.request.recv(65536))
            if b"Basic dXNlcjpzZWNyZXQ=" not in heads[-1]:
                self.request.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
                return
            self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            with socket.create_connection(("127.0.0.1", private.port)) as upstream:
                threading.Thread(target=copy, args=(upstream, self.request), daemon=True).start()
                copy(self.request, upstream)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"127.0.0.1:{server.server_address[1]}"
        for name in ("HTTPS_PROXY", "HTTP_PROXY"):
            monkeypatch.setenv(name, f"http://user:secret@{address}")
        yield SimpleNamespace(address=address, heads=heads)
        server.shutdown()


async def failure(server, **options):
    with pytest.raises(ProviderError) as caught:
        await ask(server, CHAT, **options)
    return caught.value


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
async def test_a_proxy_and_a_private_authority_work(private, proxy, monkeypatch, variable):
    monkeypatch.setenv(variable, private.authority_file)

    items = await ask(REMOTE, CHAT, endpoint={"key": "sk-0123456789"})

    assert items[-1].message.text == "Hello."
    assert proxy.heads[0].startswith(b"CONNECT models.test:443")
    assert b"sk-0123456789" not in proxy.heads[0]


async def test_an_unknown_authority_is_refused_and_the_fix_is_named(private):
    error = await failure(private)

    assert "SSL_CERT_FILE" in error.message
    assert not error.retryable
    assert private.requests == []


async def test_a_certificate_for_another_host_is_refused(private, proxy, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", private.authority_file)

    error = await failure(SimpleNamespace(base_url="https://other.test/v1"))

    assert "certificate" in error.message
    assert private.requests == []


async def test_a_missing_certificate_file_is_named(private, monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "gone.pem"))

    assert "gone.pem" in (await failure(private)).message


@pytest.mark.parametrize("scheme", ["http", "ftp"])
async def test_a_proxys_failure_names_it_but_not_its_password(proxy, monkeypatch, scheme):
    monkeypatch.setenv("HTTPS_PROXY", f"{scheme}://user:wrong@{proxy.address}")

    error = await failure(REMOTE)

    assert proxy.address in error.message
    assert "HTTPS_PROXY" in error.message
    assert "wrong" not in error.message + error.detail
    assert not error.retryable


async def test_loopback_is_reached_directly(provider, proxy):
    provider.script("Hello.")

    await ask(provider, CHAT)

    assert proxy.heads == []


def test_no_proxy_takes_names_and_ranges(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "proxy.test:8080")
    monkeypatch.setenv("NO_PROXY", ".inside.test, 10.0.0.0/8")
    hosts = ["gpu.inside.test:8000", "10.1.2.3:8000", "outside.test"]

    assert [proxy_for(f"http://{host}") for host in hosts] == [None, None, "http://proxy.test:8080"]


async def test_a_refused_connection_says_to_start_the_server():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        error = await failure(
            SimpleNamespace(base_url=f"http://127.0.0.1:{unheard.getsockname()[1]}")
        )

    assert error.code is ErrorCode.CONNECTION_FAILED
    assert "Start the server" in error.message


async def test_a_kept_connection_that_was_closing_costs_no_retry(provider):
    client, endpoint = Client(), Endpoint(base_url=provider.base_url)
    provider.script("One.", HANG_UP, "Two.")

    replies = [[item async for item in client.stream(endpoint, request())][-1] for _ in range(2)]
    await client.close()

    assert [finished.message.text for finished in replies] == ["One.", "Two."]


@pytest.mark.parametrize("status", [301, 302, 307, 308])
async def test_a_redirect_to_another_origin_is_not_followed(provider, status):
    with FakeProvider() as other:
        provider.script(Raw(status, "", {"location": f"{other.base_url}/chat/completions"}))
        error = await failure(provider, endpoint={"key": "sk-0123456789"})

    assert other.requests + other.lookups == []
    assert other.base_url in error.message


async def test_a_redirect_within_the_origin_keeps_the_key_and_the_body(provider):
    provider.key = "sk-0123456789"
    provider.routes["/chat/completions"] = Raw(308, "", {"location": "/v1/chat/completions"})
    provider.script("Hello.")

    items = await ask(
        SimpleNamespace(base_url=provider.root_url), CHAT, endpoint={"key": provider.key}
    )

    assert items[-1].message.text == "Hello."


@pytest.mark.parametrize("key", ["sk-01234\r\nx-evil: 56789", "sk-01234\u200b56789"])
async def test_a_key_that_can_not_be_a_header_is_explained_and_not_shown(provider, key):
    error = await failure(provider, endpoint={"key": key})

    assert "Copy it again" in error.message
    assert "01234" not in error.message + error.detail
    assert provider.requests == []


async def test_an_endless_error_is_read_only_in_part(provider):
    provider.script(Raw(500, "failed " * 1_000_000))

    assert len((await failure(provider)).detail) <= 4000


@pytest.mark.parametrize(
    ("host", "loopback", "nearby"),
    [
        ("localhost:1", True, True),
        ("[::1]", True, True),
        ("0.0.0.0", True, True),
        ("192.168.1.9", False, True),
        ("100.100.1.1", False, True),
        ("gpu-box", False, True),
        ("localhost.example.com", False, False),
        ("127.0.0.1@example.com", False, False),
    ],
)
def test_a_server_of_the_users_own_is_known_by_its_address(host, loopback, nearby):
    assert (is_loopback(f"http://{host}/v1"), is_nearby(f"http://{host}/v1")) == (loopback, nearby)


def test_only_a_hosted_server_is_timed_out_for_silence():
    urls = [
        "http://localhost:1/v1",
        "http://10.0.0.2",
        "https://example.test",
        "https://api.x.ai/v1",
    ]

    assert [Endpoint(base_url=url).effective_idle_timeout_s for url in urls] == [
        None,
        None,
        300,
        900,
    ]
