"""The daemon's handling of servers, with one that can be made late, broken or hostile."""

import contextlib
import socket
import subprocess

import psutil
import pytest

from tests.daemon.harness import daemon_process, until
from ullage_daemon import limits
from ullage_daemon.protocol.secrets import MASK
from ullage_daemon.protocol.tools import ApplyPatch, FilePatch, PatchHunk


def running_servers(harness):
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.cmdline()[1:] == ["fake_server"] and process.cwd() == str(harness.root):
                found.append(process)
    return found


async def test_errors_are_capped_and_counted(faked):
    lines = await faked.write("a.x", f"ERROR \x1b[1m{'long ' * 500}\n" + "ERROR more\n" * 999)

    assert lines[0].startswith("a.x:1: [1mlong long")
    assert len(lines[0]) < limits.EDIT_ERROR_MAX_CHARS + 10
    assert lines[1:] == [*(f"a.x:{line}: more" for line in range(2, 6)), "[and 995 more]"]


async def test_a_secret_is_masked_even_where_the_message_is_cut(faked, harness):
    harness.put(".env", "API_TOKEN=x7K2m9qP4vL8nR3tW6yB1cD5fG0hJ\n")

    (line,) = await faked.write("a.x", "LEAK\n")

    assert line.endswith(f"word {MASK}")


async def test_late_errors_go_once_to_the_conversation_that_made_them(faked, harness):
    output = await harness.write("a.x", "HOLD\nERROR late\n", **faked.options())
    assert (output.text, output.is_checking) == ("Wrote a.x.", True)
    other = await harness.write("b.x", "fine\n", **faked.options("other"))

    harness.put("go", "")

    assert await faked.errors(other, "other") == []
    assert await faked.errors() == ["a.x:2: late"]
    assert await faked.errors() == []


async def test_a_late_error_is_dropped_if_it_was_mended_meanwhile(faked, harness):
    await harness.write("a.x", "HOLD\nERROR one\nERROR two\n", **faked.options())
    await harness.write("b.x", "ERROR three\n", **faked.options())
    await harness.edit("a.x", "ERROR one\n", "", **faked.options())
    await harness.run("echo mended > b.x")

    harness.put("go", "")

    assert await faked.errors() == ["a.x:2: two"]


async def test_a_late_error_outlasts_a_formatter(faked, harness):
    await harness.write("a.x", "HOLD\nERROR still\n", **faked.options())
    harness.put("a.x", "HOLD\n\nERROR still\n")

    harness.put("go", "")

    assert await faked.errors() == ["a.x:3: still"]


async def test_a_patch_is_checked_whole_and_a_move_makes_no_error_new(faked, harness):
    harness.put("a.x", "top\nERROR old\n")
    hunk = PatchHunk(old_text="top\n", new_text="top\nERROR new\n")
    files = (
        FilePatch(action="update", path="a.x", move_to="b.x", hunks=(hunk,)),
        FilePatch(action="add", path="c.x", content="ERROR added\n"),
    )
    permitted = tuple(str(harness.root / name) for name in ("a.x", "b.x", "c.x"))
    patch = ApplyPatch(files=files, permitted=permitted, change_set="t", **faked.options())

    assert await faked.errors(await harness.executor.call(patch)) == ["b.x:2: new", "c.x:1: added"]


@pytest.mark.parametrize(
    ("word", "problem"),
    [
        ("DIE", 'exited with status 1 ("error: out of luck")'),
        ("FLOOD", "flooded"),
        ("SHOUT", "flooded"),
        ("HUGE", "too large"),
        ("GARBLE", "can't be read"),
    ],
)
async def test_a_server_that_fails_costs_one_notice(word, problem, faked, harness):
    assert await faked.write("a.x", f"{word}\nERROR unseen\n") == []
    assert await faked.write("b.x", f"{word}\n") == []

    (notice,) = faked.notices
    assert notice.startswith("The language server fake ")
    assert problem in notice
    await until(lambda: not running_servers(harness))


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ({"command": ["no-such-server"], "extensions": [".x"]}, "no-such-server: not found"),
        ({"command": ["true"]}, "needs both a command and extensions"),
        ({"extensions": [".x"]}, "needs both a command and extensions"),
    ],
)
async def test_a_mistake_in_the_settings_costs_one_notice(table, problem, faked):
    faked.settings["fake"] = table

    assert await faked.write("a.x", "one\n") == await faked.write("b.x", "two\n") == []

    (notice,) = faked.notices
    assert problem in notice


async def test_a_stand_in_for_a_missing_server_gives_way_without_a_notice(faked, harness):
    faked.settings["ty"] = {}
    faked.settings["ruff"] = {"command": faked.settings["fake"]["command"]}
    stand_in = "#!/bin/sh\necho 'pyenv: ty: command not found' >&2; exit 127\n"
    harness.put(".venv/bin/ty", stand_in).chmod(0o755)

    assert await faked.write("a.py", "first\n") == []
    assert await faked.write("a.py", "ERROR found\n") == ["a.py:1: found"]
    assert faked.notices == []


async def test_a_server_can_neither_write_nor_read_the_home_nor_connect(faked, harness):
    subprocess.run(["git", "init", "-q"], cwd=harness.root, check=True)
    (private := harness.user_home / "notes").write_text("private")
    with socket.create_server(("127.0.0.1", 0)) as service:
        lines = await faked.write("a.x", f"PROBE {service.getsockname()[1]} {private}")

    outcomes = [line.partition(": ")[2] for line in lines]
    assert outcomes == ["can't write", "can't write to git", "can't read", "can't connect"]
    assert (await harness.run("touch mine")).text == "[exit 0]"
    assert harness.questions == harness.background == []


async def test_a_running_server_is_not_blamed_for_the_users_guarded_file(faked, harness):
    await faked.write("a.x", "fine\n")
    harness.put(".envrc", "export A=1\n")

    assert (await harness.run("true")).text == "[exit 0]"
    assert (harness.root / ".envrc").exists()


async def test_an_idle_server_ends_and_the_next_edit_starts_it_again(faked, harness):
    faked.use_fake(idle_timeout_sec=0.05)
    output = await harness.write("a.x", "HOLD\n", **faked.options())
    await until(lambda: running_servers(harness))
    harness.put("go", "")
    await faked.errors(output)

    await until(lambda: not running_servers(harness))

    assert await faked.write("a.x", "ERROR again\n") == ["a.x:1: again"]
    assert faked.notices == []


@pytest.mark.parametrize("is_killed", [False, True])
async def test_a_stuck_server_ends_with_its_daemon(is_killed, faked, harness):
    await harness.write("a.x", "HOLD\n", **faked.options())
    await until(lambda: running_servers(harness))

    if is_killed:
        daemon_process().kill()
    await harness.executor.close()

    await until(lambda: not running_servers(harness))


async def test_some_changes_start_no_server(faked, harness, tmp_path):
    for output in [
        await harness.write("other.y", "HOLD", **faked.options()),
        await harness.write("large.x", "HOLD" + "x" * 2**20, **faked.options()),
        await harness.write(".env.x", "HOLD", **faked.options()),
        await harness.write(str(tmp_path / "outside.x"), "HOLD", **faked.options()),
        await harness.write("preview.x", "HOLD", preview=True, **faked.options()),
        await harness.write("unchecked.x", "HOLD"),
    ]:
        assert (output.is_error, output.is_checking) == (False, False)


async def test_no_server_runs_without_a_sandbox(checked, harness, monkeypatch):
    monkeypatch.setenv("PATH", "/nonexistent")  # So there is no bwrap.
    checked.use_fake()
    assert (await harness.executor.initialize()).no_sandbox_reason

    assert await checked.write("a.x", "ERROR unseen\n") == []
    assert checked.notices == []


@pytest.mark.parametrize(
    ("own", "users", "chosen"),
    [
        ([], ["ruff", "pyright-langserver", "ty"], "ty"),
        ([".venv/bin/pyright-langserver"], ["ty"], "pyright-langserver"),
        ([".venv/bin/ruff"], ["ty"], "ty"),
        ([".venv/bin/ty", "api/node_modules/.bin/pyright-langserver"], [], "pyright-langserver"),
    ],
)
async def test_the_nearest_type_checker_is_chosen(
    own, users, chosen, checked, harness, monkeypatch
):
    for program in [*own, *(f"../user/bin/{name}" for name in users)]:
        harness.put(program, '#!/bin/sh\necho "I am ${0##*/}." >&2\n').chmod(0o755)
    monkeypatch.setenv("PATH", f"{harness.user_home}/bin:/usr/bin:/bin")
    await harness.use_sandbox()
    checked.settings = {}

    await checked.write("api/a.py", "x = 1\n")

    (notice,) = checked.notices
    assert f"I am {chosen}." in notice
