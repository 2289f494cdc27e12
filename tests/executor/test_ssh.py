"""Against a real sshd on loopback, with keys and settings that the test makes."""

import asyncio
import base64
import contextlib
import getpass
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import pytest

from tests.agent.hooks.support import RECORD, declare, hook, notices, recorded, results, trust
from tests.daemon.harness import odd_seconds, sleepers, until
from tests.daemon.language_servers.checked_project import CheckedProject
from tests.fakes.documents import pdf
from tests.fakes.pictures import noise, opened
from tests.fakes.provider import call
from tests.harness import Chat
from ullage.domain.errors import SetupError, UllageError
from ullage.domain.locations import folder_of, ssh_destination
from ullage.domain.messages import ToolResult
from ullage.domain.options import ConversationSpec
from ullage.executor import ssh as ssh_module
from ullage.executor.client import Interrupted
from ullage_daemon.protocol.browsing import LocateFile, ViewFile
from ullage_daemon.protocol.secrets import MASK
from ullage_daemon.protocol.user_shell import OpenShell, ReadShell, WriteShell

SSHD = shutil.which("sshd", path=f"{os.defpath}:/usr/sbin")


@pytest.fixture
async def remote(harness, tmp_path, monkeypatch):
    """Gives the script that the other machine runs at each login."""
    if not SSHD:
        pytest.skip("sshd is not installed")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    folder = tmp_path / "ssh"
    folder.mkdir()
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qted25519", "-N", "", "-f", folder / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    login = folder / "login"
    login.write_text("printf 'Welcome, with no line end'\n")
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {folder}/user.pub\nPasswordAuthentication no\nAcceptEnv *\n"
        f"SetEnv HOME={harness.user_home}\n"
        f'ForceCommand . {login}; eval "$SSH_ORIGINAL_COMMAND"\n'
    )
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "config").write_text(
        f"IdentityFile {folder}/user\nIdentitiesOnly yes\nIdentityAgent none\n"
        f"UserKnownHostsFile {folder}/known\nSendEnv MY_*\n"
    )
    # ssh finds its settings through the password database, whatever HOME says.
    (folder / "ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {folder}/config "$@"\n')
    (folder / "ssh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    harness.location = f"ssh://{getpass.getuser()}@127.0.0.1:{port}{harness.root}"
    with subprocess.Popen([SSHD, "-Def", folder / "sshd_config"], stderr=subprocess.PIPE) as sshd:
        assert b"listening" in sshd.stderr.readline()
        yield login
        await harness.executor.close()
        sshd.terminate()


@pytest.mark.usefixtures("remote")
async def test_every_tool_works_on_another_machine_and_keys_stay_here(harness, monkeypatch):
    key = "sk-dummy-provider-0123456789"
    harness.keys.append(key)
    monkeypatch.setenv("MY_MODEL", key)
    monkeypatch.setenv("MY_COLOUR", "green")
    await harness.write("a.txt", f"one {key}\n")
    await harness.edit("a.txt", "one", "two")
    assert (await harness.read("a.txt")).text == f"two {MASK}\n"
    assert (await harness.search("two")).text == f"a.txt\n1:two {MASK}"
    output = await harness.run("echo ${SSH_CONNECTION%% *} $MY_COLOUR $MY_MODEL")
    assert output.text.startswith("127.0.0.1 green\n[exit 0; MY_MODEL is set for the user")
    assert len(list(harness.user_home.glob(".cache/ullage/daemon-*.pyz"))) == 1

    await harness.use_sandbox()
    assert (await harness.run("touch ~/new")).denial


@pytest.mark.usefixtures("remote")
async def test_a_language_server_checks_an_edit_on_the_other_machine(harness):
    await harness.use_sandbox()
    checked = CheckedProject(harness)
    checked.use_fake(command=["python3", "fake_server"])  # It runs on that machine's Python.

    assert await checked.write("a.x", "ERROR far away\n") == ["a.x:1: far away"]


@pytest.mark.usefixtures("remote")
async def test_stop_and_a_lost_connection_end_remote_commands(harness):
    seconds = odd_seconds()
    running = asyncio.create_task(harness.run(f"sleep {seconds}"))
    await until(lambda: sleepers(seconds))
    running.cancel()
    with pytest.raises(Interrupted):
        await running
    assert not sleepers(seconds)

    await harness.run(f"sleep {seconds} &")
    (ssh,) = [child for child in psutil.Process().children() if child.name() == "ssh"]
    ssh.kill()
    await until(lambda: not sleepers(seconds) and harness.background[-1] == ())
    assert (await harness.run("echo again")).text == "again\n[exit 0]"


class Link:
    """A relay in front of sshd. A silenced connection stays open, and passes nothing."""

    def __init__(self, port):
        self._port = port
        self._connections = []

    def silence(self):
        for flowing, *_ in self._connections:
            flowing.clear()

    def close(self):
        for flowing, *writers in self._connections:
            flowing.set()
            for writer in writers:
                writer.transport.abort()

    async def serve(self, from_client, to_client):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self._port)
        flowing = asyncio.Event()
        flowing.set()
        self._connections.append((flowing, to_client, to_server))

        async def carry(reader, writer):
            with contextlib.suppress(OSError):
                while (data := await reader.read(65_536)) and await flowing.wait():
                    if writer.is_closing():
                        break
                    writer.write(data)
            await flowing.wait()
            writer.close()

        await asyncio.gather(carry(from_client, to_server), carry(from_server, to_client))


@pytest.fixture
async def link(harness, remote):
    _, port = ssh_destination(harness.location)
    link = Link(port)
    async with await asyncio.start_server(link.serve, "127.0.0.1", 0) as relay:
        relay_port = relay.sockets[0].getsockname()[1]
        harness.location = harness.location.replace(f":{port}/", f":{relay_port}/")
        known = remote.with_name("known")
        known.write_text(known.read_text().replace(f":{port} ", f":{relay_port} "))
        yield link
        link.close()
        await harness.executor.close()


async def test_on_a_silent_link_both_sides_give_up_and_a_quiet_command_is_no_silence(
    harness, link, monkeypatch
):
    monkeypatch.setattr(ssh_module, "_SILENCE_LIMIT_S", 3)
    assert (await harness.run("sleep 4; echo done")).text == "done\n[exit 0]"
    seconds = odd_seconds()
    running = asyncio.create_task(harness.run(f"yes & sleep {seconds}"))
    await until(lambda: sleepers(seconds))
    link.silence()
    with pytest.raises(UllageError, match="may still be running there"):
        await running
    await until(lambda: not sleepers(seconds))


async def test_commands_behind_a_lost_link_are_ended_before_the_next_one_runs(harness, link):
    seconds = odd_seconds()
    harness.executor.background.note_start("me", await harness.run(f"sleep {seconds} &"))
    running = asyncio.create_task(harness.run(f"trap '' TERM; sleep {seconds}"))
    await until(lambda: len(sleepers(seconds)) == 2)
    link.silence()
    running.cancel()
    with pytest.raises(Interrupted) as stopped:
        await running
    assert "may still be running" in stopped.value.output.text

    (ssh,) = [child for child in psutil.Process().children() if child.name() == "ssh"]
    ssh.kill()
    (news,) = await harness.next_exit("me")
    assert "may still be running there" in news
    assert len(sleepers(seconds)) == 2
    await harness.executor.initialize()
    assert not sleepers(seconds)


async def test_what_the_other_machine_lacks_is_named(harness, remote, tmp_path):
    tools = tmp_path / "tools"
    tools.mkdir()
    (tools / "sh").symlink_to("/bin/sh")
    remote.write_text(f"export PATH={tools} SHELL=/bin/false\n")
    with pytest.raises(UllageError, match=r"has no Python 3\.10"):
        await harness.executor.initialize()

    (tools / "python3").symlink_to(psutil.Process().exe())
    welcome = await harness.executor.initialize()
    assert not welcome.has_ripgrep
    assert "needs bubblewrap" in welcome.no_sandbox_reason
    assert (await harness.run("echo ok")).text == "ok\n[exit 0]"


@pytest.mark.parametrize(("file", "advice"), [("known", "host key"), ("user.pub", "ssh-agent")])
async def test_a_refused_login_says_what_to_do(harness, remote, file, advice):
    remote.with_name(file).write_text("")
    with pytest.raises(UllageError, match=advice):
        await harness.executor.initialize()


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("ssh://Box/srv/app", ("Box", None, "/srv/app")),
        ("ssh://me@box:2222/~/my%20app", ("me@box", 2222, "~/my app")),
        ("ssh://[::1]:22/c#/x?", ("::1", 22, "/c#/x?")),
    ],
)
def test_locations(location, expected):
    assert (*ssh_destination(location), folder_of(location)) == expected


@pytest.mark.parametrize("location", ["ssh://box", "ssh:///a", "ssh://-oX=y/a", "ssh://box:p/a"])
def test_bad_locations(location):
    with pytest.raises(SetupError, match="Write it as"):
        ssh_destination(location)


async def test_documents_are_converted_here_and_masked_there(
    harness, remote, start, provider, home
):
    remote.write_text("export MY_TOKEN=known-only-over-there\n")
    harness.put("a.pdf", pdf("The token is known-only-over-there."))
    harness.put("a.png", noise((2000, 500)))
    provider.configure(home, context_window=200_000)
    provider.script(call("read_file", path="a.pdf"), call("read_file", path="a.png"), "Done.")
    agent = (await start()).agent

    text, image = (
        await Chat(agent, await agent.open(ConversationSpec(harness.location))).ask()
    ).all(ToolResult)

    assert text.text == f"[Page 1 of 1]\nThe token is {MASK}.\n"
    assert opened(image.image).size == (1568, 392)


@pytest.mark.usefixtures("remote")
async def test_hooks_run_on_the_other_machine(harness, start, provider, home):
    await harness.use_sandbox()
    declare(PreToolUse=hook("echo From ${SSH_CONNECTION%% *} >&2; exit 2"))
    declare(harness.root, Stop=hook(RECORD))
    provider.configure(home, context_window=200_000)
    provider.script(call("terminal", command="true"), "Done.")
    agent = (await start()).agent
    chat = Chat(agent, await agent.open(ConversationSpec(harness.location)))
    await trust(chat)

    seen = await chat.ask()

    assert results(seen)[0].endswith("says: From 127.0.0.1")
    assert notices(seen) == []
    assert [event["last_assistant_message"] for event in recorded(harness.root)] == ["Done."]


@pytest.mark.usefixtures("remote")
async def test_the_users_shell_its_files_and_its_server_are_reached_there(harness):
    ask = harness.executor.call
    harness.put("src/page.txt", "from afar\n")
    assert await ask(LocateFile("page.txt", [])) == ["src/page.txt"]
    assert (await ask(ViewFile("src/page.txt"))).text == "from afar\n"

    await ask(OpenShell("s", 24, 80))
    keys = f"{sys.executable} -m http.server -b 127.0.0.1 0\r".encode()
    await ask(WriteShell("s", base64.b64encode(keys).decode()))
    while not (output := await ask(ReadShell("s"))).addresses:
        assert output.exit_code is None
    # The server's own port is taken here, since the other machine is this one.
    address = await harness.executor.local_address(output.addresses[0])
    assert address != output.addresses[0]
    async with httpx.AsyncClient(trust_env=False) as client:
        assert (await client.get(f"{address}src/page.txt")).text == "from afar\n"

    [tunnel] = [each for each in psutil.Process().children() if "-L" in " ".join(each.cmdline())]
    await harness.executor.close()
    assert not tunnel.is_running()
