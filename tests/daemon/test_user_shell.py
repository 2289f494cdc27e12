"""The user's own shell in the real daemon, and what undo makes of its changes."""

import asyncio
import base64
import socket
import subprocess
import sys
from subprocess import PIPE

import pytest

from tests.daemon.harness import daemon_process, odd_seconds, sleepers, until
from ullage_daemon.processes import dev_servers
from ullage_daemon.processes.dev_servers import DevServers
from ullage_daemon.protocol.undo import ChangeSetState, PlanUndo
from ullage_daemon.protocol.user_shell import CloseShell, OpenShell, ReadShell, WriteShell
from ullage_daemon.snapshots.terminal_activity import TerminalActivity


async def type_until(harness, command, marker):
    """Type a command into the shell, and return what it prints up to the marker."""
    await harness.executor.call(WriteShell("s", base64.b64encode(f"{command}\r".encode()).decode()))
    text = ""
    while marker not in text:
        output = await harness.executor.call(ReadShell("s"))
        assert output.exit_code is None, text
        text += output.text
    return text


@pytest.fixture
async def shell(harness):
    await harness.executor.call(OpenShell("s", 24, 80))
    await type_until(harness, "echo up-$((1 + 1))", "up-2")


async def verdicts(harness):
    plan = await harness.executor.call(PlanUndo([ChangeSetState("t")]))
    return {item.path: item.verdict for item in plan}


@pytest.mark.parametrize("background", [False, True])
async def test_the_users_changes_during_a_command_are_not_undone(harness, background):
    harness.put("old.txt", "old")
    await harness.write("model.txt", "the model's")
    await harness.executor.call(OpenShell("s", 24, 80))
    waiting = "touch ~/began; until [ -e ~/go ]; do sleep 0.02; done"
    command = asyncio.create_task(harness.run(waiting, background=background))
    await until((harness.user_home / "began").exists)
    if background:
        await command
    # The last program stays in front, so the terminal is seen to be at work however slow it is.
    await type_until(harness, "echo x > mine.txt; rm old.txt; echo ok-$((1 + 1)); cat", "ok-2")
    (harness.user_home / "go").touch()
    await command

    expected = {"model.txt": "restore", "mine.txt": "conflict", "old.txt": "conflict"}
    assert await verdicts(harness) == expected


@pytest.mark.usefixtures("shell")
async def test_the_users_changes_between_commands_are_no_part_of_the_turn(harness):
    await harness.write("model.txt", "the model's")
    await harness.run("true")
    await type_until(harness, "echo x > mine.txt; echo ok-$((1 + 1))", "ok-2")
    await harness.run("true")
    assert await verdicts(harness) == {"model.txt": "restore"}


def test_only_the_moments_when_the_terminal_was_at_work_are_in_doubt():
    activity, second = TerminalActivity(), 10**9
    for start, end in [(1, 3), (2, 4), (7, 8)]:
        activity.add(start * second, end * second)
    assert [at for at in range(1, 10) if activity.was_busy(at * second)] == [1, 2, 3, 4, 7, 8]
    activity.begin_scan()
    activity.begin_scan()
    assert not activity.was_busy(0)


@pytest.mark.usefixtures("shell")
@pytest.mark.parametrize("ending", ["close", "quit", "kill"])
async def test_what_runs_in_the_terminal_ends_with_it(harness, ending):
    seconds = odd_seconds()
    await type_until(harness, f"sleep {seconds}", seconds)
    await until(lambda: sleepers(seconds))
    if ending == "close":
        await harness.executor.call(CloseShell("s"))
    elif ending == "quit":
        await harness.executor.close()
    else:
        daemon_process().kill()
    await until(lambda: not sleepers(seconds))


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        ("  Local: http://localhost:\x1b[1m{port}\x1b[22m/\n", "http://localhost:{port}/"),
        ("(https://0.0.0.0:{port}).\n", "https://localhost:{port}/"),
        ("http://127.0.0.1:{port}/lab?token=ab12\r\n", "http://127.0.0.1:{port}/lab?token=ab12"),
        ("http://localhost:{port}@example.com/ http://example.com:{port}/\n", None),
    ],
)
def test_a_printed_address_is_shown_while_something_listens_there(printed, expected):
    servers = DevServers()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        for character in printed.format(port=port):
            servers.read(character)
        assert servers.addresses(list) == ((expected.format(port=port),) if expected else ())


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells what a process listens on.")
def test_a_server_that_prints_no_address_is_found_by_its_port(monkeypatch):
    monkeypatch.setattr(dev_servers, "_FIRST_EPHEMERAL_PORT", 2**16)
    code = (
        "import socket; server = socket.create_server(('127.0.0.1', 0)); "
        "print(server.getsockname()[1], flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdin=PIPE, stdout=PIPE) as server:
        port = int(server.stdout.readline())
        assert DevServers().addresses(lambda: [server.pid]) == (f"http://localhost:{port}/",)
        server.communicate(b"\n")
