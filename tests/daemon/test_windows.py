"""What is particular to Windows in the real daemon: PowerShell, names, locks and the console."""

import asyncio
import base64
import contextlib
import re
import sys

import pytest

from tests.daemon.harness import daemon_process, until
from tests.systems import RESIZES_A_CONSOLE, SENDS_CTRL_C
from ullage_daemon.protocol.browsing import LocateFile
from ullage_daemon.protocol.undo import ChangeSetState, PlanUndo, Undo
from ullage_daemon.protocol.user_shell import (
    CloseShell,
    OpenShell,
    ReadShell,
    ResizeShell,
    WriteShell,
)
from ullage_daemon.protocol.workspace import Resolve
from ullage_daemon.snapshots.blame import LATE

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")

PYTHON = f"& '{sys.executable}'"
# It starts a second sleeper. Each keeps a file open, which can't be deleted until it has ended.
SLEEPERS = """
import os, subprocess, sys, time
file = open(f"{os.getpid()}.open", "w")
if not sys.argv[1:]:
    subprocess.Popen([sys.executable, __file__, "second"])
time.sleep(99)
"""


def open_files(harness):
    return list(harness.root.glob("*.open"))


def have_ended(harness):
    for path in open_files(harness):
        with contextlib.suppress(PermissionError):
            path.unlink()
    return not open_files(harness)


async def undo(harness):
    """Where PowerShell takes seconds to start, undo asks about what it wrote. Agree to that."""
    sets = [ChangeSetState("t")]
    late = [
        item.path for item in await harness.executor.call(PlanUndo(sets)) if item.detail == LATE
    ]
    return await harness.executor.call(Undo(sets, ["undo t"], late))


async def test_a_command_keeps_its_quotes_lines_and_letters(harness):
    command = '$name = \'é 文 "q" %PATH% \\\'\n"<$name>"; (Get-Location).Path # a comment'
    expected = f'<é 文 "q" %PATH% \\>\n{harness.root}\n[exit 0]'
    assert (await harness.run(command)).text == expected


async def test_python_prints_any_letter(harness):
    harness.put("show.py", "print('é 文')")
    assert (await harness.run(f"{PYTHON} show.py")).text == "é 文\n[exit 0]"


@pytest.mark.parametrize(
    ("command", "code"),
    [("exit 3", 3), ("cmd /c exit 7", 7), ("Get-Item nothing", 1), ("if (", 1), ("throw 'x'", 1)],
)
async def test_a_failure_has_its_exit_code(harness, command, code):
    assert (await harness.run(command)).exit_code == code


async def test_a_script_runs_whatever_the_execution_policy(harness, monkeypatch):
    monkeypatch.setenv("PSExecutionPolicyPreference", "Restricted")
    harness.put("npm.ps1", "'installed'")
    assert (await harness.run("./npm.ps1")).text == "installed\n[exit 0]"


@pytest.mark.parametrize("ending", ["stop", "quit", "kill"])
async def test_all_that_a_command_started_ends_with_it(harness, ending):
    harness.put("sleepers.py", SLEEPERS)
    await harness.run(f"{PYTHON} sleepers.py", background=True)
    await until(lambda: len(open_files(harness)) == 2)
    assert not have_ended(harness)
    if ending == "stop":
        await harness.follow(1, stop=True)
    elif ending == "quit":
        await harness.executor.close()
    else:
        daemon_process().kill()
    await until(lambda: have_ended(harness))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("nul", "device"),
        ("src/CON", "device"),
        ("nul/a.txt", "device"),
        ("a.txt:hidden", "colon"),
        (".env::$DATA", "colon"),
        ("what?.txt", "not a name that Windows allows"),
    ],
)
async def test_a_name_that_is_no_files_is_refused(harness, name, cause):
    output = await harness.write(name, "text")
    assert (output.is_error, cause in output.text) == (True, True), output.text
    assert not [path for path in harness.root.rglob("*") if path.is_file()]


async def test_every_spelling_of_a_path_is_the_same_file(harness):
    path = harness.put("Src/.env", "PASSWORD=hunter2")
    spellings = [r"Src\.env", "src/.ENV", "Src/.env.", str(path).lower(), path.as_posix()]
    for spelling in spellings:
        found = await harness.executor.call(Resolve(spelling))
        assert (found.relative, found.holds_secrets) == ("Src/.env", True), spelling


async def test_the_files_pane_is_given_forward_slashes(harness):
    inside = harness.put("src/a.py", "")
    (outside := harness.root.parent / "b.py").touch()
    for name, expected in [(inside, "src/a.py"), (outside, outside.as_posix())]:
        assert await harness.executor.call(LocateFile(str(name), [])) == [expected]


async def test_a_file_that_another_program_has_open_is_edited_and_restored(harness):
    path = harness.put("a.txt", "one\r\ntwo\r\n")
    with path.open("rb"):
        assert not (await harness.edit("a.txt", "one\ntwo", "1\n2\n3")).is_error
        assert path.read_bytes() == b"1\r\n2\r\n3\r\n"
        await undo(harness)
    assert path.read_bytes() == b"one\r\ntwo\r\n"
    assert list(harness.root.iterdir()) == [path]


async def test_a_locked_file_is_left_whole_and_the_cause_is_named(harness):
    import _winapi

    path = harness.put("a.txt", "one")
    share_for_reading = 1
    access = _winapi.GENERIC_READ, share_for_reading, 0, _winapi.OPEN_EXISTING, 0, 0
    # Before Python 3.12 this call takes only names in the ANSI code page.
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(harness.root)
        handle = _winapi.CreateFile("a.txt", *access)
    output = await harness.edit("a.txt", "one", "two")
    _winapi.CloseHandle(handle)
    assert "locked by another program" in output.text
    assert path.read_bytes() == b"one"


async def test_what_a_command_did_is_undone(harness):
    files = {"kept.txt": b"a\r\nb\x1a\r\n", "sub/gone.bin": bytes(range(256)), "Case.txt": b"c"}
    for name, content in files.items():
        harness.put(name, content)
    changes = "'x' > kept.txt; 'y' > new.txt; rm -Recurse sub; Rename-Item Case.txt other.txt"
    assert (await harness.run(changes)).exit_code == 0

    assert (await undo(harness)).failed == []

    paths = filter(lambda path: path.is_file(), harness.root.rglob("*"))
    assert {p.relative_to(harness.root).as_posix(): p.read_bytes() for p in paths} == files


async def type_in(harness, keys):
    await harness.executor.call(WriteShell("s", base64.b64encode(keys.encode()).decode()))


async def shown(harness, marker):
    text = ""
    while marker not in re.sub(r"\x1b\[[0-?]*[@-~]", "", text):
        output = await harness.executor.call(ReadShell("s"))
        assert output.exit_code is None, text
        text += output.text


async def drain(harness):
    """Read as the pane does, and return the shell's exit code."""
    while (output := await harness.executor.call(ReadShell("s"))).exit_code is None:
        pass
    return output.exit_code


@pytest.fixture
async def shell(harness):
    assert await harness.executor.call(OpenShell("s", 24, 200)) in ("pwsh", "powershell")
    await shown(harness, "项目>")


@pytest.mark.usefixtures("shell")
async def test_the_users_shell_takes_keys_and_gives_its_exit_code(harness):
    await type_in(harness, "'é' + (6 * 7)\r")
    await shown(harness, "é42")
    await type_in(harness, "exit 5\r")
    assert await drain(harness) == 5


@RESIZES_A_CONSOLE
@pytest.mark.usefixtures("shell")
async def test_the_users_shell_follows_the_panes_size(harness):
    await harness.executor.call(ResizeShell("s", 30, 150))
    await type_in(harness, "while ([Console]::WindowWidth -ne 150) {}; 'wide' + 150\r")
    await shown(harness, "wide150")


@pytest.mark.usefixtures("shell")
@pytest.mark.parametrize(
    "ending", [pytest.param("interrupt", marks=SENDS_CTRL_C), "close", "quit", "kill"]
)
async def test_what_runs_in_the_users_shell_ends_with_it(harness, ending):
    harness.put("sleepers.py", SLEEPERS)
    await type_in(harness, f"{PYTHON} sleepers.py\r")
    reading = asyncio.create_task(drain(harness))
    await until(lambda: len(open_files(harness)) == 2)
    assert not have_ended(harness)
    if ending == "interrupt":
        await type_in(harness, "\x03")
    elif ending == "close":
        await harness.executor.call(CloseShell("s"))
    elif ending == "quit":
        await harness.executor.close()
    else:
        daemon_process().kill()
    await until(lambda: have_ended(harness))
    reading.cancel()
    await asyncio.gather(reading, return_exceptions=True)
