"""The app and the daemon are each killed at 100 seeded moments of a busy conversation."""

import asyncio
import itertools
import json
import os
import random
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from tests.agent.scripts import SUMMARY, printing
from tests.fakes.provider import call, calls, reply
from tests.harness import ULLAGE, is_summary, until
from ullage.domain.events import Failure
from ullage.domain.messages import AssistantMessage, ToolResult
from ullage.domain.modes import Mode

SEEDS, KILLS_A_SEED = range(4), 25
FILES, LINES = ["a.txt", "b.txt", "c.txt"], 300
WORDS = ["type", "text", "summary", "outcome"]
MARK = "ULLAGE_TEST_PROCESS"


@pytest.fixture
def busy(provider, home, project, monkeypatch):
    """A model that never stops working, in a window small enough for folds."""
    monkeypatch.setenv(MARK, str(project))
    provider.window = 24_000
    provider.configure(home, context_window=provider.window)
    chance, versions = random.Random(0), itertools.count()

    def write():
        content = f"version {next(versions)}\n" * LINES
        return call("write_file", path=chance.choice(FILES), content=content)

    def run(command):
        return call("terminal", command=f"{command} #{next(versions)}")

    def search():
        return call("ripgrep", pattern=f"version|absent{next(versions)}")

    # No call is like an earlier one, since a model that repeats itself is stopped.
    steps = [
        write,
        lambda: calls(write(), write(), call("read_file", path=chance.choice(FILES))),
        lambda: printing(1_500),
        lambda: run("(trap '' TERM; sleep 600) & echo started"),
        lambda: run("sleep 0.02 | cat"),
        lambda: reply("Let me look at that.", search()).slow(0.001, 8),
    ]

    def respond(request):
        provider.requests.clear()
        step = reply(SUMMARY) if is_summary(request) else chance.choice(steps)()
        return step if step.delay_s else step.but(chunk_chars=2_000)

    provider.respond_with(respond)
    yield
    assert provider.refusals == []


def descendants(project):
    """Whatever their parent is now."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and process.environ().get(MARK) == str(project):
                found.append(process)
    return found


def daemons():
    found = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if "ullage_daemon" in child.cmdline():
                found.append(child)
    return found


def assert_files_are_whole(project):
    for path in filter(Path.exists, map(project.joinpath, FILES)):
        lines = path.read_text().splitlines()
        assert lines == lines[:1] * LINES


async def assert_nothing_is_left(project):
    """Of any kill so far. A stubborn process gets a second, so no kill waits for this."""
    await until(lambda: not descendants(project))
    assert {path.name for path in project.iterdir()} <= set(FILES)


def stored_events(home):
    with closing(sqlite3.connect(home.database)) as database:
        assert database.execute("PRAGMA quick_check").fetchall() == [("ok",)]
        rows = database.execute("SELECT seq, type, body FROM events")
        return {seq: json.loads(body) | {"type": kind} for seq, kind, body in rows}


def assert_is_stored(shown, stored):
    if shown["type"] == "tool_call":
        assert shown["arguments"] in [each["arguments"] for each in stored["tool_calls"]]
    else:
        assert [shown.get(key) for key in WORDS] == [stored.get(key) for key in WORDS]
    assert shown.get("code", "interrupted") == "interrupted"


@pytest.mark.parametrize("seed", SEEDS)
async def test_a_killed_app_loses_nothing_that_it_showed(
    busy, provider, ullage, home, project, seed
):
    mode = Mode.AUTO if seed % 2 else Mode.FULL  # With the sandbox, and without.
    chance, command = random.Random(seed), ["--print", "--json", "--permissions", mode]
    provider.script("Ready.")
    ullage(*command, "Begin.")
    for _ in range(KILLS_A_SEED):
        with subprocess.Popen(
            [*ULLAGE, *command, "--continue", "Go on."],
            cwd=project,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as app:
            lines = [app.stdout.readline() for _ in range(chance.randrange(1, 30))]
            await asyncio.sleep(chance.uniform(0, 0.01))
            assert app.poll() is None, lines
            app.kill()
            lines += app.stdout.readlines()

        stored = stored_events(home)
        for event in (json.loads(line) for line in lines if line.endswith(b"\n")):
            assert_is_stored(event, stored[event["id"]])
        assert_files_are_whole(project)

    await assert_nothing_is_left(project)
    assert "fold" in {event["type"] for event in stored.values()}
    provider.respond_with(lambda _: "Done.")
    assert ullage(*command, "--continue", "Finish.").status == 0


@pytest.mark.parametrize("seed", SEEDS)
async def test_the_turn_outlives_a_killed_daemon(busy, provider, start, project, seed):
    chance, chat = random.Random(seed), await start(mode=Mode.FULL)
    await chat.conversation.submit("Begin.")
    for _ in range(KILLS_A_SEED):
        # A result of the last daemon may still be on its way, so the new one must be there first.
        await until(daemons)
        chat.seen.clear()
        await until(lambda: any(not result.is_error for result in chat.seen.all(ToolResult)))
        await asyncio.sleep(chance.uniform(0, 0.06))
        [daemon] = daemons()
        daemon.kill()

        await until(lambda daemon=daemon: not daemon.is_running())
        assert_files_are_whole(project)
        assert not chat.seen.all(Failure)

    provider.respond_with(lambda _: "Done.")
    await chat.conversation.wait()
    await chat.agent.close()
    assert chat.seen.outcome == "completed"
    assert chat.seen.last(AssistantMessage).text == "Done."
    await assert_nothing_is_left(project)
