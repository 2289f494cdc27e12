"""The real command, in a process of its own."""

import json
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.fakes.provider import Usage, call, error, reply
from tests.harness import ULLAGE, set_config, text_of


@pytest.fixture(autouse=True)
def configured(provider, home):
    provider.configure(home, context_window=8_000)


def test_the_model_finds_and_fixes_a_bug(ullage, provider, project):
    (project / "shop.py").write_text("def total(price, count):\n    return price + count\n")
    (project / "test_shop.py").write_text(
        "import unittest, shop\n\nclass Shop(unittest.TestCase):\n"
        "    def test_total(self):\n        self.assertEqual(shop.total(3, 4), 12)\n"
    )
    provider.script(
        reply("Looking.", call("ripgrep", pattern="def total"), usage=(1000, 10)),
        call("read_file", path="shop.py").but(usage=(1050, 10)),
        call("edit_file", path="shop.py", old_text="+", new_text="*").but(usage=(1100, 10)),
        call("terminal", command=f"{sys.executable} -m unittest").but(usage=(1150, 10)),
        reply("Fixed.", usage=Usage(1200, 34, cached=1000)),
    )

    run = ullage("--print", "--permissions", "full", "Fix the total.")

    found, read, _, tested = (request.messages[-1]["content"] for request in provider.requests[1:])
    assert "shop.py" in found
    assert "price + count" in read
    assert "OK" in tested
    assert (run.status, run.out) == (0, "Fixed.\n")
    assert "\ntokens 1234/8000 (15%)\n" in run.err
    assert "total 5574 tokens in 5 requests: input 5500 (1000 cached), output 74" in run.err


def test_json_events_have_their_fixed_fields(ullage, provider):
    provider.script(call("read_file", path="gone"), reply("No.", usage=Usage(1200, 34, cached=900)))

    run = ullage("--print", "--json", "--context-window", "16000", "Read it.")

    usage = run.events("usage")[-1]
    expected = {"turn": 1, "input": 1200, "cached_input": 900, "output": 34, "total": 1234}
    expected |= {"source": "provider", "window": 16000, "window_source": "locked", "cost": None}
    assert usage.items() >= expected.items()
    assert usage["estimated_input"] == pytest.approx(provider.requests[-1].tokens, rel=0.05)
    assert [event["name"] for event in run.events("tool_call")] == ["read_file"]
    assert run.events("tool_result")[0].items() >= {"is_error": True, "truncated": False}.items()
    assert [event["text"] for event in run.events("assistant_message")] == ["No."]
    assert run.events()[-1].items() >= {"type": "turn_end", "outcome": "completed"}.items()


def test_json_lines_make_one_conversation_and_a_bad_line_is_named(ullage, provider):
    provider.script("One.", "Two.")
    lines = '\ufeff{"prompt": "第一"}\r\n\r\nnot json\r\n{"prompt": "Second"}'

    run = ullage("--print", "--json", stdin=lines.encode())

    assert [event["turn"] for event in run.events("turn_end")] == [1, 2]
    assert "第一" in text_of(provider.requests[-1])
    assert "Line 3" in run.events("error")[0]["message"]
    assert run.status == 2


def test_a_prompt_comes_from_standard_input(ullage, provider):
    provider.script(reply("Fine.", usage=None))

    run = ullage("--print", "-", stdin="\ufeffcafé\r\nau lait".encode())

    assert provider.requests[0].messages[-1]["content"] == "café\nau lait"
    assert re.search(r"tokens ~\d+/8000", run.err)


def test_continue_resume_and_fork(ullage, provider):
    provider.respond_with(lambda _: "Noted.")
    first_id = re.search(r"conversation (\w+)", ullage("--print", "Apples.").err)[1]
    ullage("--print", "Pears.")

    def remembered(*options):
        ullage("--print", *options)
        return re.findall("Apples|Pears|Plums", text_of(provider.requests[-1]))

    assert remembered("--continue", "And?") == ["Pears"]
    assert remembered("--resume", first_id, "--fork", "Plums.") == ["Apples", "Plums"]
    assert remembered("--resume", first_id, "And?") == ["Apples"]


def test_commands_work_as_prompts(ullage, provider):
    provider.respond_with(lambda _: "Noted.")
    prompts = ["/usr/bin is a path.", "Two.", "Three.", "/compact", "/CONTEXT"]

    run = ullage(
        "-p", "--json", stdin="\n".join(json.dumps({"prompt": p}) for p in prompts).encode()
    )

    assert run.events("compaction")[0].keys() >= {
        "before",
        "after",
        "model",
        "strategy",
        "waited_ms",
    }
    assert "tool schemas" in run.events("command_result")[-1]["text"]
    assert re.search(r"compacted \d+ → \d+", run.err)


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["--print"], "needs a prompt"),
        (["--print", "  "], "prompt is empty"),
        (["--print", "--context-window", "0", "Hi"], "not a number of tokens"),
        (["--print", "--model", "faek", "Hi"], "fake"),
        (["--print", "--resume", "nope", "Hi"], "no conversation 'nope'"),
        (["--print", "--continue", "Hi"], "to continue"),
        (["--print", "/pin this"], "takes an item's id"),
        (["no such folder"], "not a folder"),
    ],
)
def test_bad_arguments_exit_with_2(ullage, provider, arguments, told):
    run = ullage(*arguments)

    assert (run.status, run.out, provider.requests) == (2, "", [])
    assert told in run.err


@pytest.mark.parametrize(
    ("config", "told"),
    [
        ("", "No model is set up"),
        ('[model.a]\n\ncontext_window = "big"', "config.toml, line 3: model.a.context_window"),
        (
            '[model.a]\nbase_url = "http://127.0.0.1:{port}/v1"\nenv_key = "NO_SUCH_KEY"',
            "NO_SUCH_KEY",
        ),
    ],
)
def test_a_mistake_in_the_set_up_exits_with_2(ullage, home, provider, config, told):
    home.config_file.write_text(config.format(port=provider.port))

    run = ullage("--print", "Hi")

    assert run.status == 2
    assert told in run.err


def test_a_wrong_key_fails_once_and_keeps_the_prompt(ullage, provider):
    provider.script(error(401, "Incorrect API key provided."), "Hello.")

    failed = ullage("--print", "--json", "My prompt.")
    ullage("--print", "--continue", "Again.")

    assert (failed.status, failed.events("error")[0]["code"]) == (1, "provider_401_auth_rejected")
    assert "My prompt." in text_of(provider.requests[1])


def test_a_refused_connection_names_the_address(ullage, provider, home):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        provider.configure(home, base_url=f"http://{address}/v1", max_retries=0)

        run = ullage("--print", "Hi")

    assert run.status == 1
    assert address in run.err


@pytest.fixture
def mid_reply(provider, project):
    """A run whose model has said something, and then stalled."""
    provider.script(reply("Said before the end. " * 8).slow(0.1, chunk_chars=21).stalled(), "Yes.")
    with subprocess.Popen(
        [*ULLAGE, "--print", "Talk."], cwd=project, stdout=subprocess.PIPE
    ) as run:
        assert provider.stalling.wait(20)
        yield run
        run.kill()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_exits_with_130_and_keeps_the_reply(mid_reply, how):
    mid_reply.send_signal(how)

    assert b"Said before the end." in mid_reply.communicate()[0]
    assert mid_reply.returncode == 130


def test_a_killed_run_can_be_continued_with_what_had_streamed(mid_reply, ullage, provider):
    mid_reply.kill()
    mid_reply.wait()

    run = ullage("--print", "--continue", "Still there?")

    assert (run.status, run.out) == (0, "Yes.\n")
    assert "Said before the end." in text_of(provider.requests[-1])


def test_a_run_killed_inside_a_command_can_be_continued(ullage, provider, project):
    provider.script(call("terminal", command="mkdir begun; sleep 60"), "Yes.")
    with subprocess.Popen([*ULLAGE, "-p", "--permissions", "full", "Go."], cwd=project) as run:
        while not (project / "begun").exists() and run.poll() is None:
            time.sleep(0.01)
        run.kill()

    assert ullage("--print", "--continue", "Still there?").out == "Yes.\n"
    assert provider.refusals == []


def test_an_interrupt_does_not_wait_for_input(provider, project):
    provider.script("One.")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*ULLAGE, "--print", "--json"], cwd=project, **pipes) as run:
        run.stdin.write(b'{"prompt": "Hi"}\n')
        run.stdin.flush()
        next(line for line in run.stdout if b"turn_end" in line)

        run.send_signal(signal.SIGINT)

        assert run.wait(20) == 130


def test_qt_is_never_imported(provider, project):
    provider.script("Hello.")
    command = [sys.executable, "-X", "importtime", *ULLAGE[1:], "--print", "Hi"]

    run = subprocess.run(command, cwd=project, capture_output=True, text=True)

    assert (run.stdout, "pydantic" in run.stderr, "PySide6" in run.stderr) == (
        "Hello.\n",
        True,
        False,
    )


def test_models_are_listed_with_their_windows(ullage):
    rows = json.loads(ullage("models", "--json").out)

    assert {"id": "fake", "context_window": 8000, "window_source": "config"} in rows
    assert re.search(r"fake +8,000  config  \(default\)", ullage("models").out)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_what_is_piped_in_goes_with_the_prompt(ullage, provider, encoding):
    provider.script("A timeout.")

    run = ullage("-p", "Explain", stdin="ERROR Zeitüberschreitung\r\n".encode(encoding))

    assert run.out == "A timeout.\n"
    assert "ERROR Zeitüberschreitung" in text_of(provider.requests[0])
    assert "Explain" in text_of(provider.requests[0])


def test_a_silent_standard_input_is_not_waited_for(provider, project):
    provider.script("Hello.")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)

    with subprocess.Popen([*ULLAGE, "-p", "Hi"], cwd=project, **pipes) as process:
        assert process.wait(timeout=30) == 0
        assert process.stdout.read() == b"Hello.\n"
        assert b"Standard input was silent" in process.stderr.read()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has /dev/full.")
@pytest.mark.parametrize("arguments", [["-p", "Hi"], ["-p", "--json", "Hi"], ["usage"]])
def test_output_that_is_lost_is_a_failure(provider, project, arguments):
    provider.script("Hello.")

    with Path("/dev/full").open("wb") as full:
        run = subprocess.run(
            [*ULLAGE, *arguments], cwd=project, input=b"", stdout=full, stderr=subprocess.PIPE
        )

    assert run.returncode == 1
    assert b"could not be written: No space left" in run.stderr
    assert b"Traceback" not in run.stderr


def test_a_stuck_turn_is_a_paused_event_and_a_failure(ullage, provider):
    provider.respond_with(lambda _: call("read_file", path="gone"))

    run = ullage("--print", "--json", "--context-window", "32000", "Read it.")

    assert ([event["cause"] for event in run.events("paused")], run.status) == (["stuck"], 1)


@pytest.mark.parametrize("source", ["option", "config", "conversation"])
def test_a_check_is_refused_in_plan_mode_wherever_that_comes_from(ullage, provider, home, source):
    provider.respond_with(lambda _: "A plan.")
    options = {"option": ["--permissions", "plan"], "config": [], "conversation": ["--continue"]}
    if source == "config":
        set_config(home, "permissions", mode="plan")
    elif source == "conversation":
        ullage("--print", "--permissions", "plan", "Plan it.")
    requests = len(provider.requests)

    run = ullage("--print", "--check", "false", *options[source], "Do it.")

    assert (run.status, len(provider.requests)) == (2, requests)
    assert "Plan mode runs no commands" in run.err


def test_a_check_can_be_given_with_the_approval_of_a_plan(ullage, provider, project):
    provider.script("A plan.", "Done.")
    ullage("--print", "--permissions", "plan", "Plan it.")

    run = ullage("--print", "--continue", "--check", "touch checked", "/approve")

    assert run.status == 0
    assert (project / "checked").exists()
