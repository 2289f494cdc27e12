import asyncio
import re
import subprocess
import sys

import pytest

from tests.daemon.harness import daemon_process, odd_seconds, sleepers, until
from ullage.domain.errors import UllageError
from ullage.executor.client import Interrupted
from ullage_daemon import limits
from ullage_daemon.protocol.tools import BackgroundCommand


async def test_output_and_exit_code(harness):
    assert (await harness.run("echo ok")).text == "ok\n[exit 0]"
    failed = await harness.run("pwd; printf oops >&2; exit 3")
    assert (failed.text, failed.exit_code) == (f"{harness.root}\noops\n[exit 3]", 3)
    assert failed.is_error
    assert (await harness.run("yes | head -1; kill -9 $$")).text == "y\n[exit 137]"


async def test_output_streams_before_the_command_ends(harness):
    shown = []
    command = "echo first; until [ -e go ]; do sleep 0.02; done; echo second"
    running = asyncio.create_task(harness.run(command, shown.append))
    await until(lambda: shown == ["first\n"])
    harness.put("go", "")
    await running
    assert "".join(shown) == "first\nsecond\n"


async def test_control_codes_never_reach_the_model(harness):
    output = await harness.run(r"printf '\033[31mred\033[0m\a\r\n10%%\r100%%\n'")
    assert output.text == "red\n100%\n[exit 0]"


@pytest.mark.parametrize(
    ("frame", "last_frame"),
    [
        (r"\rstep %d of 5000", "step 5000 of 5000"),
        (r"step %d of 5000\r", "step 5000 of 5000\n"),
        (r"\033[2K\033[1Gstep %d of 5000", "step 5000 of 5000"),
        (r"\033[2Astep %d of 5000\033[K\nworking\n", "step 5000 of 5000\nworking\n"),
        (r"\b" * 17 + "step %4d of 5000", "step 5000 of 5000"),
    ],
)
async def test_redraws_leave_the_last_frame_and_the_error(harness, frame, last_frame):
    command = f"printf '{frame}' $(seq 5000); echo 'error: disk full' >&2; exit 1"
    output = await harness.run(command, max_bytes=300)
    assert (output.text, output.truncated) == (f"{last_frame}error: disk full\n[exit 1]", False)


@pytest.mark.parametrize("sandboxed", [False, True])
async def test_a_command_runs_in_its_working_folder(harness, sandboxed):
    if sandboxed:
        await harness.use_sandbox()
    name = "-a b/$(touch x)'é"
    harness.put(f"{name}/file", "")
    for cwd in (name, str(harness.root / name), f"{name}/../../{name}/"):
        output = await harness.run('echo "$PWD" $ULLAGE_FOLDER; ls', cwd=cwd)
        assert output.text == f"{harness.root / name}\nfile\n[exit 0]"
    for cwd, problem in [("nope", "does not exist"), (f"{name}/file", "is not a folder")]:
        assert problem in (await harness.run("touch ran", cwd=cwd)).text
    assert not list(harness.root.rglob("ran"))


async def test_a_folder_that_a_command_made_in_the_sandboxs_tmp_can_be_worked_in(harness):
    await harness.use_sandbox()
    folder = f"/tmp/work-{odd_seconds()}"
    await harness.run(f"mkdir {folder}")
    assert (await harness.run("pwd", cwd=folder)).text == f"{folder}\n[exit 0]"


PYTHON = sys.executable


@pytest.mark.parametrize(
    ("command", "is_hinted"),
    [
        (PYTHON, True),
        (f"cd . && A=1 {PYTHON} -q", True),
        ("bash", True),
        (f"""{PYTHON} -c 'input("Name: ")'""", True),
        (f"{PYTHON} -c 'import getpass; getpass.getpass()'", True),
        (f"{PYTHON} -c 'breakpoint(); pass'", True),
        ("printf 'Overwrite? (y/n) '; read a", True),
        ("echo 'Do you want to continue? [Y/n] Abort.'; exit 1", True),
        ("read -r -p 'Sure? ' a; echo cancelled", True),
        ("sh setup.sh", True),
        ("rm -i setup.sh", True),
        ("stty size", True),
        (f"echo 'print(1)' | {PYTHON}", False),
        (f"{PYTHON} <<EOF\nprint(1)\nEOF", False),
        (f"{PYTHON} --version", False),
        ("which bash", False),
        ("cat setup.sh", False),
        ("yes | bash setup.sh", False),
        ("echo 'Is it done?'", False),
        ("echo 'warning: stdout is not a terminal'", False),
        ("printf '[Y/n]\\n1\\n2\\n3\\n'", False),
    ],
)
async def test_a_command_that_wanted_input_says_how_to_type_into_it(harness, command, is_hinted):
    harness.put("setup.sh", '[ -t 0 ] && read -p "Install? [y/N] " answer\necho over\n')
    output = await harness.run(command)
    assert ("run it with interactive, then use read_terminal's input" in output.text) == is_hinted


async def test_nobody_is_at_the_keyboard(harness):
    await harness.run(
        "git init -q; git config core.pager 'sleep 60'; git config core.editor 'sleep 60'"
    )
    await harness.run("git commit -q --allow-empty -m one")
    codes = {"git -p log": 0, "git commit --allow-empty": 1, "cat": 0, "read x </dev/tty": 1}
    for command, code in codes.items():
        assert (await harness.run(command, timeout_s=20)).exit_code == code


async def test_a_clean_cut_keeps_both_ends_and_the_rest_can_be_read(harness):
    harness.put("out", b"START" + "😀".encode() * 50_000 + b"\xff" * 50_000 + b"END")
    for max_bytes in (10**9, 300):
        output = await harness.run("cat out", max_bytes=max_bytes)
        assert output.truncated
        assert len(output.text.encode()) <= min(max_bytes, limits.TERMINAL_MAX_BYTES)
        assert re.fullmatch(r"START😀*\n\[truncated: true.*\]\n\ufffd+END\n\[exit 0\]", output.text)

    output = await harness.run("seq 60000")
    pattern = r"\[truncated: true. ([\d,]+) bytes omitted: read_terminal id=3, offset=(\d+)\]\n"
    head, omitted, offset, tail = re.split(pattern, output.text.removesuffix("[exit 0]"))
    whole = "".join(f"{n}\n" for n in range(1, 60001))
    assert len(head) + int(omitted.replace(",", "")) + len(tail) == len(whole)
    while (page := await harness.follow(3, offset=int(offset))).truncated:
        text, offset = re.fullmatch(
            r"(?s)(.*)\n\[truncated: true.*offset=(\d+)\]", page.text
        ).groups()
        head += text
    assert head + page.text == whole + "[exit 0]"


async def test_output_past_the_spools_limit_says_what_was_not_kept(harness):
    await harness.run(f"yes | head -c {limits.SPOOL_MAX_BYTES + 2_000_000}")
    page = await harness.follow(1, offset=1_000_000)
    assert page.text.startswith("[1,000,000 bytes were not kept]\ny\n")


@pytest.mark.parametrize("child", ["sleep 60", "(while sleep 0.01; do echo tick; done)"])
async def test_a_command_is_over_when_its_shell_exits(harness, child):
    output = await harness.run(f"{child} & echo done")
    assert "done\n" in output.text
    assert output.text.endswith("[exit 0; what it started is still running, as id=1]")
    assert harness.background == [(BackgroundCommand(1, f"{child} & echo done"),)]
    assert (await harness.follow(1, stop=True)).text.endswith("[Stopped]")
    assert harness.background[-1] == ()


async def test_a_background_command_is_followed_to_its_end(harness):
    command = "echo up; until [ -e go ]; do sleep 0.02; done; echo down; exit 2"
    started = await harness.run(command, background=True)
    assert started.text == "up\n[Running in the background, as id=1]"
    harness.put("go", "")
    await until(lambda: harness.background[-1] == ())
    assert (await harness.follow(1)).text == "down\n[exit 2]"
    assert (await harness.follow(1, offset=0)).text == "up\ndown\n[exit 2]"
    assert "No output is kept" in (await harness.follow(99)).text


async def test_commands_that_cant_run_are_refused(harness):
    for output in (
        await harness.run("echo \0"),
        await harness.run("echo " + "x" * limits.COMMAND_MAX_BYTES),
        await harness.run("echo", timeout_s=-1),
        await harness.run("echo \ud800"),
    ):
        assert output.is_error
        assert output.exit_code is None


@pytest.mark.parametrize("sandboxed", [False, True])
@pytest.mark.parametrize("ending", ["stop", "timeout", "quit", "daemon killed"])
async def test_no_orphans(harness, ending, sandboxed):
    if sandboxed:
        await harness.use_sandbox()
    seconds = odd_seconds()
    stubborn = f"trap '' TERM HUP; (env -i setsid sleep {seconds} >/dev/null 2>&1 &)"
    command = f"echo partial; {stubborn}; sleep {seconds}"
    bystander = subprocess.Popen(["sleep", "60"])
    running = asyncio.create_task(
        harness.run(command, timeout_s=1.5 if ending == "timeout" else 50)
    )
    try:
        await until(lambda: len(sleepers(seconds)) == 2)
        if ending == "stop":
            running.cancel()
            with pytest.raises(Interrupted) as stopped:
                await running
            assert stopped.value.output.text == "partial\n[Stopped]"
        elif ending == "timeout":
            assert (await running).text.startswith("partial\n[Timed out after 1.5 s.")
        elif ending == "quit":
            await harness.executor.close()
            assert (await running).text == "partial\n[Stopped]"
        else:
            daemon_process().kill()
            with pytest.raises(UllageError, match="stopped before it answered"):
                await running
            await until(lambda: not sleepers(seconds))
        assert not sleepers(seconds)
        assert bystander.poll() is None
    finally:
        bystander.kill()
        bystander.wait()


async def test_stopping_one_command_leaves_another_running(harness):
    first, second = odd_seconds(), odd_seconds()
    await harness.run(f"sleep {first} &")
    await harness.run(f"sleep {second} &")
    await harness.follow(1, stop=True)
    assert (len(sleepers(first)), len(sleepers(second))) == (0, 1)
