"""What a sandboxed command can connect to, and who can connect to it."""

import asyncio
import base64
import contextlib
import os
import socket
import sys

import pytest

from tests.daemon.harness import until
from tests.daemon.sandbox.support import (
    asked,
    fetch,
    fetch_unix,
    free_port,
    is_free,
    needs,
    python,
    serving,
    succeeds,
    with_hosts,
    wrap_daemon,
)
from ullage_daemon.protocol.sandbox import Access
from ullage_daemon.protocol.tools import Terminal

HTTP_OK = b"HTTP/1.0 200 OK\r\n\r\nserved"


def web_server(port, address="127.0.0.1"):
    return python(
        "import http.server as s; "
        f"s.test(s.SimpleHTTPRequestHandler, port={port}, bind={address!r})"
    ).replace(" -I ", " -u -I ")


def get(url):
    return python(f"import urllib.request as r; print(r.urlopen({url!r}).read().decode())")


def browse(port):
    with contextlib.suppress(OSError), socket.create_connection(("localhost", port)) as browser:
        browser.sendall(b"GET / HTTP/1.0\r\n\r\n")
        return browser.makefile().read().splitlines()[-1:]
    return None


@pytest.fixture
def hosts(monkeypatch, tmp_path):
    with_hosts(monkeypatch, tmp_path, "registry.test", "other.test")


@pytest.mark.parametrize("address", ["127.0.0.1", "0.0.0.0", "::"])
async def test_a_dev_server_is_reached_by_the_browser_and_the_next_command(harness, address):
    harness.put("index.html", "served")
    port = free_port()
    await harness.use_sandbox()

    await harness.run(f"{web_server(port, address)} > log 2>&1 & echo $! > pid")
    await until(lambda: "Serving" in (harness.root / "log").read_text())

    assert browse(port) == ["served"]
    assert await succeeds(harness, get(f"http://localhost:{port}")) == "served"
    await succeeds(harness, "kill $(cat pid)")
    await until(lambda: harness.background[-1] == ())
    await until(lambda: is_free(port))
    assert harness.questions == []


async def test_a_dev_server_cannot_take_a_port_at_which_the_browser_finds_another(harness):
    await harness.use_sandbox()
    with serving(address=("127.0.0.1", free_port())) as ((_, port), _):
        output = await harness.run(web_server(port))

    assert "Address already in use" in output.text
    assert output.text.endswith(f"port {port} is taken by a program outside the sandbox]")


async def test_a_test_suites_own_servers_need_no_approval(harness):
    await harness.use_sandbox()
    await succeeds(
        harness,
        python(
            "import socket\nfor n in range(300):\n"
            " with socket.create_server(('localhost', 0)) as s:\n"
            "  socket.create_connection(s.getsockname()).close()\n"
            "for name in ('/tmp/own', 'own', '\\0own'):\n"
            " s = socket.socket(socket.AF_UNIX); s.bind(name); s.listen()\n"
            " socket.socket(socket.AF_UNIX).connect(name)"
        ),
    )
    assert harness.questions == []


@pytest.mark.parametrize("says_yes", [True, False])
@pytest.mark.parametrize("kind", ["port", "host", "socket", "socket in the project"])
async def test_a_connection_waits_for_one_answer(harness, hosts, monkeypatch, kind, says_yes):
    await harness.use_sandbox()
    harness.says_yes = says_yes
    monkeypatch.chdir(harness.root if "project" in kind else harness.user_home)
    is_unix = "socket" in kind
    with serving(*[socket.AF_UNIX, "s"] * is_unix) as (address, received):
        if is_unix:
            target = os.path.realpath("s")
            command = fetch_unix("s" if "project" in kind else "../user/s")
        elif kind == "port":
            target, command = str(address[1]), fetch("localhost", address[1])
        else:
            target, command = f"registry.test:{address[1]}", fetch("registry.test", address[1])
        output = await harness.run(f"echo ran >> log; ({command}); ({command})")

    assert asked(harness) == [(kind.split()[0], target)]
    assert (harness.root / "log").read_text() == "ran\n"
    assert output.text.count("served") == len(received) == 2 * says_yes
    assert ("the sandbox refused its connection" in output.text) == (not says_yes)
    assert output.denial is None


async def test_a_granted_host_opens_no_other_host_and_no_service(harness, hosts):
    await harness.use_sandbox()
    with serving() as ((_, port), received):
        grants = (Access("host", f"registry.test:{port}"),)
        assert await succeeds(harness, fetch("registry.test", port), grants=grants) == "served"
        for host in ("other.test", "127.0.0.1"):
            assert (await harness.run(fetch(host, port), grants=grants)).is_error

    assert asked(harness) == [("host", f"other.test:{port}"), ("port", str(port))]
    assert len(received) == 1


async def test_an_old_rule_for_the_network_opens_nothing_local(harness, hosts):
    await harness.use_sandbox()
    with serving() as ((_, port), received):
        for host in ("registry.test", "127.0.0.1"):
            await harness.run(fetch(host, port), network=True)

    assert (len(harness.questions), received) == (2, [])


async def test_what_would_fail_outside_too_is_not_put_down_to_the_sandbox(harness, hosts):
    await harness.use_sandbox()
    port = free_port()
    grants = (Access("host", f"registry.test:{port}"), Access("host", "unknown.test"))

    for host in ("127.0.0.1", "registry.test"):
        output = await harness.run(fetch(host, port), grants=grants)
        assert output.text.endswith("Connection refused\n[exit 1]")
    unknown = await harness.run(fetch("unknown.test", 443), grants=grants)

    assert "unknown.test could not be resolved, outside the sandbox either" in unknown.text
    assert (harness.questions, unknown.denial) == ([], None)


async def test_ssh_and_udp_take_leaving_the_sandbox(harness, hosts):
    await harness.use_sandbox()
    for command in (fetch("registry.test", 22), "echo > /dev/udp/registry.test/123"):
        assert needs(await harness.run(command)) == [("outside", "")]
    assert harness.questions == []


async def test_an_abstract_socket_of_the_users_is_out_of_reach(harness):
    await harness.use_sandbox()
    address = f"\0ullage-test-{os.urandom(8).hex()}"
    with serving(socket.AF_UNIX, address):
        assert (await harness.run(fetch_unix(address))).is_error
        assert await succeeds(harness, fetch_unix(address), sandboxed=False) == "served"


async def test_the_time_that_the_user_takes_does_not_count(harness):
    async def slowly(question):
        await asyncio.sleep(2.5)
        return question.needs

    await harness.use_sandbox()
    with serving() as ((_, port), _):
        command = fetch("127.0.0.1", port)
        request = Terminal(command=command, change_set="t", sandboxed=True, timeout_s=2)
        assert (await harness.executor.call(request, None, slowly)).text == "served\n[exit 0]"


async def test_a_background_commands_question_goes_with_the_next_call(harness):
    await harness.use_sandbox()
    harness.says_yes = True
    with serving() as ((_, port), _):
        later = f"until [ -e go ]; do sleep 0.02; done; touch began; ({fetch('::1', 1)}) 2>&-"
        await harness.run(f"{later}; ({fetch('127.0.0.1', port)}) > got", background=True)
        harness.put("go", "")
        await until((harness.root / "began").exists)

        assert await succeeds(harness, "until [ -s got ]; do sleep 0.02; done; cat got") == "served"

    assert "touch began" in harness.questions[0].command


async def test_the_users_proxy_is_used_and_does_not_open_every_host(harness, monkeypatch):
    with serving(reply=HTTP_OK) as ((_, port), received):
        monkeypatch.setenv("http_proxy", f"http://me:pw@127.0.0.1:{port}")
        monkeypatch.delenv("no_proxy", raising=False)
        harness.allow_env = ["http_proxy"]
        await harness.use_sandbox()
        grants = (Access("host", "registry.test"),)

        assert await succeeds(harness, get("http://registry.test/a"), grants=grants) == "served"
        assert "403" in (await harness.run(get("http://other.test/"), grants=grants)).text

    (request,) = received
    assert request.startswith(b"GET http://registry.test/a ")
    assert base64.b64encode(b"me:pw") in request
    assert asked(harness) == [("host", "other.test")]


async def test_where_connections_cannot_be_watched_hosts_are_granted_by_proxy(
    harness, hosts, monkeypatch
):
    # A process can have only one listener, so this one keeps the daemon from making its own.
    take_listener = (
        "import os, sys; from ullage_daemon.sandbox.linux import seccomp as s; "
        "s._PROGRAM = s._PROGRAM[-16:-8] * len(s._STEPS); "
        "os.set_inheritable(s._install_filter(), True); os.execvp(sys.argv[1], sys.argv[1:])"
    )
    wrap_daemon(monkeypatch, sys.executable, "-c", take_listener)
    await harness.use_sandbox()
    harness.says_yes = True
    with serving(reply=HTTP_OK) as ((_, port), received):
        assert await succeeds(harness, get(f"http://registry.test:{port}/a?b")) == "served"
        tunnel = python(
            "import http.client as h, os; c = h.HTTPConnection(os.environ['https_proxy'][7:]); "
            f"c.set_tunnel('other.test', {port}); c.request('GET', '/'); "
            "print(c.getresponse().read().decode())"
        )
        assert await succeeds(harness, tunnel) == "served"
        assert [request.split(b" HTTP")[0] for request in received] == [b"GET /a?b", b"GET /"]
        assert needs(await harness.run(fetch("registry.test", port))) == [("outside", "")]
        local = fetch("127.0.0.1", port)
        assert "served" in await succeeds(
            harness, local, grants=(await harness.run(local)).denial.needs
        )

    assert asked(harness) == [("host", f"registry.test:{port}"), ("host", f"other.test:{port}")]
