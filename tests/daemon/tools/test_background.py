"""Waiting for a background command, typing into one, and hearing of its exit."""

import asyncio
import os
import shutil
import sys

import pytest

from tests.daemon.harness import daemon_process, odd_seconds, sleepers, until
from ullage.executor.client import Interrupted
from ullage_daemon.protocol.secrets import MASK
from ullage_daemon.protocol.undo import ChangeSetState, PlanUndo

RUNNING = "[Running in the background, as id=1]"
AWAIT_GO = "until [ -e go ]; do sleep 0.02; done"
SHELL = "PS1='$ ' bash --norc"
# No test waits this long, unless a wait that should end early does not.
LONG_S = 600


@pytest.fixture(params=["unsandboxed", "sandboxed"])
async def anywhere(harness, request):
    if request.param == "sandboxed":
        await harness.use_sandbox()
    return harness


def answer(harness, text, **more):
    return asyncio.wait_for(harness.follow(1, input=text, **more), 30)


async def test_a_wait_ends_with_the_exit(harness):
    await harness.run(f"{AWAIT_GO}; echo one; sleep 0.3; echo two; exit 3", background=True)
    assert (await harness.follow(1, wait_s=0)).text == RUNNING
    assert (await harness.follow(1, wait_s=0.1)).text == RUNNING
    harness.put("go", "")
    output = await harness.follow(1, wait_s=LONG_S)
    assert (output.text, output.exit_code) == ("one\ntwo\n[exit 3]", 3)


async def test_a_wait_ends_when_the_text_appears_even_in_pieces_and_colours(harness):
    ready = r"printf '\033[1mListen'; sleep 0.2; printf 'ing\033[0m on 80\n'"
    await harness.run(f"{AWAIT_GO}; echo loading; sleep 0.3; {ready}; sleep 600", background=True)
    harness.put("go", "")
    shown = []
    output = await harness.follow(1, shown.append, until="Listening on")
    assert output.text == f"loading\nListening on 80\n{RUNNING}"
    assert "".join(shown) == "loading\nListening on 80\n"


async def test_text_that_came_with_the_start_counts_once(harness):
    await harness.run("echo Compiled; sleep 600", background=True)
    assert (await harness.follow(1, until="Compiled", wait_s=LONG_S)).text.endswith(RUNNING)
    again = await harness.follow(1, until="Compiled", wait_s=0.1)
    assert '"Compiled" did not appear in ' in again.text


async def test_text_is_found_in_the_middle_of_a_flood_and_in_a_redrawn_line(harness):
    flood = "seq 300000; echo needle; seq 300000"
    redraw = r"printf 'step 19'; until [ -e on ]; do sleep 0.02; done; printf '\rstep 20'"
    await harness.run(f"{AWAIT_GO}; {flood}; {redraw}; sleep 600", background=True)
    harness.put("go", "")
    assert (await harness.follow(1, until="needle")).text.endswith(RUNNING)
    await harness.follow(1, until="step 19", offset=0)
    await harness.follow(1, offset=3_977_797)
    harness.put("on", "")
    assert (await harness.follow(1, until="step 20")).text == f"step 20\n{RUNNING}"


async def test_a_wait_for_text_ends_with_the_exit_and_says_that_it_never_came(harness):
    await harness.run(f"{AWAIT_GO}; echo crashed; exit 1", background=True)
    harness.put("go", "")
    assert (
        await harness.follow(1, until="ready")
    ).text == 'crashed\n[exit 1; "ready" did not appear]'


async def test_stopping_a_wait_leaves_the_command_running(harness):
    seconds = odd_seconds()
    await harness.run(f"{AWAIT_GO}; echo tick; sleep {seconds}", background=True)
    shown = []
    waiting = asyncio.create_task(harness.follow(1, shown.append, wait_s=LONG_S))
    harness.put("go", "")
    await until(lambda: shown and sleepers(seconds))
    waiting.cancel()
    with pytest.raises(Interrupted) as stopped:
        await waiting
    assert stopped.value.output.text == f"tick\n{RUNNING}"
    assert sleepers(seconds)


async def test_a_repl_is_typed_into_interrupted_and_ended(anywhere):
    started = await anywhere.run(f"{os.path.realpath(sys.executable)} -q", interactive=True)
    assert started.text.startswith(">>> \n[Running in the background, as id=1; type into it")
    assert (await answer(anywhere, "6 * 7\n")).text == f">>> 6 * 7\n42\n>>> \n{RUNNING}"
    await answer(anywhere, "import time; print('asleep'); time.sleep(600)\n", until="asleep")
    interrupted = await answer(anywhere, "\x03", until="KeyboardInterrupt")
    assert "KeyboardInterrupt\n" in interrupted.text
    assert (await answer(anywhere, "exit(4)\n", until="never")).exit_code == 4


async def test_a_question_is_answered_and_a_password_is_not_echoed(anywhere):
    script = 'read -p "Go on? [y/N] " a; read -sp "Password: " b </dev/tty; echo; echo $a ${#b}'
    assert (await anywhere.run(script, interactive=True)).text.startswith("Go on? [y/N] \n[")
    assert (await answer(anywhere, "y\r\n")).text == f"Go on? [y/N] y\nPassword: \n{RUNNING}"
    assert (await answer(anywhere, "hunter2\n")).text == "Password: \ny 7\n[exit 0]"


async def test_control_characters_end_input_and_programs(anywhere):
    await anywhere.run("echo 'name?' | tr -d '\\n'; wc -l; sleep 600", interactive=True)
    assert "\n2\n" in (await answer(anywhere, "a\nb\n\x04", until="2\n")).text
    assert (await answer(anywhere, "\x03", wait_s=LONG_S)).exit_code == 130


async def test_a_shell_has_job_control_and_all_that_it_starts_ends_with_it(anywhere):
    seconds = odd_seconds()
    started = await anywhere.run(SHELL, interactive=True)
    assert started.text.startswith("$ \n[")
    await answer(anywhere, f"sleep {seconds} &\n")
    await until(lambda: sleepers(seconds))
    assert (await anywhere.follow(1, stop=True)).text.endswith("[Stopped]")
    assert not sleepers(seconds)


async def test_the_sandbox_reaches_no_terminal_but_its_own(harness):
    await harness.use_sandbox()
    controller, device = os.openpty()
    try:
        os.set_blocking(controller, False)
        output = await harness.run(
            f"echo mine >/dev/tty; echo x >{os.ttyname(device)}", interactive=True
        )
        assert output.text.startswith("mine\n")
        assert output.is_error
        with pytest.raises(BlockingIOError):
            os.read(controller, 10)
    finally:
        os.close(controller)
        os.close(device)


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
async def test_a_menu_that_reads_single_keys_gets_arrows_and_enter(harness):
    harness.put(
        "menu.js",
        "require('readline').emitKeypressEvents(process.stdin); process.stdin.setRawMode(true);"
        "process.stdout.write('Pick: '); process.stdin.on('keypress', (_, key) => {"
        "console.log(key.name); if (key.name != 'down') process.exit()})",
    )
    await harness.run("node menu.js", interactive=True)
    output = await answer(harness, "\x1b[B\n", wait_s=LONG_S)
    assert output.text == "Pick: down\nreturn\n[exit 0]"


async def test_a_program_that_asks_where_the_cursor_is_gets_an_answer(harness):
    asking = r"stty -echo; printf 'a\nbc\033[6n'; read -rd R at; echo; echo ${at#*[}"
    assert (await harness.run(asking, interactive=True)).text == "a\nbc\n2;3\n[exit 0]"


@pytest.mark.parametrize("waiting", [{}, {"wait_s": LONG_S}, {"until": "got"}])
async def test_a_forgotten_newline_is_pointed_out_and_can_be_sent_after(harness, waiting):
    await harness.run('read -p "Sure? " a; echo got $a', interactive=True)
    assert "Enter was not pressed" in (await answer(harness, "yes", **waiting)).text
    assert (await answer(harness, "\n")).text == "Sure? yes\ngot yes\n[exit 0]"


async def test_the_echo_of_the_input_is_not_the_text_waited_for(harness):
    await harness.run(SHELL, interactive=True)
    output = await answer(harness, "sleep 0.5; echo finished\n", until="finished")
    assert "\nfinished\n" in output.text


async def test_a_wait_for_the_exit_ends_at_a_question(harness):
    await harness.run('read -p "First? " a; read -p "Second? (y/n) " b', interactive=True)
    assert (await answer(harness, "y\n", wait_s=LONG_S)).text.endswith(f"Second? (y/n) \n{RUNNING}")


async def test_input_that_cant_arrive_is_refused_with_the_reason(harness):
    await harness.run("read -p 'Line: ' a", interactive=True)
    for text, reason in [
        ("x" * 5000 + "\n", "lines of at most"),
        ("x\n" * 70_000, "at most 120,000 bytes"),
        (f"echo {MASK}\n", MASK),
    ]:
        output = await answer(harness, text)
        assert output.is_error
        assert reason in output.text
    assert (await answer(harness, "ok\n")).text == "Line: ok\n[exit 0]"
    assert "nothing was typed, since it had already exited" in (await answer(harness, "x\n")).text
    await harness.run("sleep 600", background=True)
    assert "has no input. To end it, set stop" in (await harness.follow(2, input="\x03")).text


async def test_long_input_arrives_whole_or_says_how_much_did(harness):
    lines = "0123456789\n" * 10_000
    await harness.run(
        "stty -echo; printf '> '; head -c 110000 | wc -c; sleep 600", interactive=True
    )
    assert (await answer(harness, lines, until="110000")).text == f"> 110000\n{RUNNING}"
    assert "it stopped reading, so only" in (await answer(harness, lines, wait_s=0.1)).text


async def test_what_is_typed_can_be_undone_and_plants_no_hook(harness):
    await harness.use_sandbox()
    harness.put("kept.txt", "kept")
    await harness.run(SHELL, interactive=True)
    typed = "rm kept.txt; git init -q; echo x > .git/hooks/pre-commit; echo finished\n"
    await answer(harness, typed, until="finished", change_set="typed")
    plan = await harness.executor.call(PlanUndo(sets=[ChangeSetState("typed")]))
    assert ("kept.txt", "restore") in [(item.path, item.verdict) for item in plan]
    assert not (harness.root / ".git/hooks/pre-commit").exists()


async def test_terminals_leave_no_descriptor_open(harness):
    await harness.run("true", interactive=True)
    before = daemon_process().num_fds()
    for _ in range(5):
        await harness.run("true", interactive=True)
    await until(lambda: daemon_process().num_fds() <= before)


async def start(harness, command, **more):
    harness.executor.background.note_start("me", await harness.run(command, **more))


async def test_an_exit_is_told_once_to_its_owner_with_masked_last_lines(harness):
    harness.keys.append("sk-provider-0123456789")
    harness.put("out", "key sk-provider-0123456789\n")
    await start(harness, f"{AWAIT_GO}; seq 5000; cat out; exit 3", background=True)
    assert harness.executor.take_exits("me") == []
    harness.put("go", "")
    (news,) = await harness.next_exit("me")
    assert news.startswith("Background command id=1 (until [ -e go ]")
    assert news.endswith(f"\n> 5000\n> key {MASK}\n[exit 3]")
    assert len(news) < 300
    assert harness.executor.take_exits("me") == harness.executor.take_exits("another") == []


async def test_the_end_of_what_a_command_left_running_is_told(harness):
    await start(harness, f"({AWAIT_GO}; echo crashed) &")
    harness.put("go", "")
    (news,) = await harness.next_exit("me")
    assert news.endswith("crashed\n[What it left running has ended; its shell gave exit 0]")


async def test_an_exit_is_told_while_a_helper_goes_on(harness):
    await start(harness, f"sleep 600 & {AWAIT_GO}; exit 2", background=True)
    harness.put("go", "")
    (news,) = await harness.next_exit("me")
    assert news.endswith("[exit 2; what it started is still running, as id=1]")


async def test_commands_that_went_with_the_daemon_are_told(harness):
    await start(harness, "sleep 600 &")
    daemon_process().kill()
    (news,) = await harness.next_exit("me")
    assert "id=1 is lost" in news
