import asyncio
import shutil
import sys

import psutil
import pytest

from tests.daemon.harness import daemon_process, odd_seconds, sleepers, until
from ullage.domain.errors import UllageError
from ullage.executor.client import Interrupted
from ullage_daemon import limits


async def test_callers_share_one_start_even_if_one_gives_up(harness):
    impatient, *others = [asyncio.create_task(harness.executor.initialize()) for _ in range(3)]
    await asyncio.sleep(0)
    impatient.cancel()
    assert {welcome.root for welcome in await asyncio.gather(*others)} == {str(harness.root)}
    assert daemon_process().is_running()


async def test_calls_run_side_by_side(harness):
    waiting = harness.run("until [ -e go ]; do sleep 0.02; done", timeout_s=20)
    waited, _ = await asyncio.gather(waiting, harness.write("go", ""))
    assert waited.exit_code == 0


async def test_the_workspaces_own_modules_are_not_imported(harness, monkeypatch):
    harness.put("json.py", "raise SystemExit")
    monkeypatch.chdir(harness.root)
    assert (await harness.run("echo ok")).exit_code == 0


async def test_a_daemon_that_died_starts_again(harness):
    await harness.run(f"sleep {odd_seconds()} &")
    daemon_process().kill()
    await until(lambda: harness.background[-1] == ())
    assert (await harness.run("echo ok")).text == "ok\n[exit 0]"


async def test_an_old_id_never_names_a_new_daemons_command(harness):
    await harness.run("sleep 60 &")
    await harness.executor.close()
    await harness.run("sleep 60 &")
    assert [each[0].id for each in harness.background if each] == [1, 2]


async def test_a_missing_folder_is_named_and_can_come_back(harness):
    harness.root.rmdir()
    with pytest.raises(UllageError, match="There is no folder at"):
        await harness.executor.initialize()
    harness.put("f", "back")
    assert (await harness.read("f")).text == "back"

    shutil.rmtree(harness.root)
    for output in (await harness.run("true"), await harness.write("f", "")):
        assert "There is no folder at" in output.text
    assert not harness.root.exists()


async def test_a_cancelled_write_says_whether_it_happened(harness):
    await harness.run("true")
    writing = asyncio.create_task(harness.write("f", "text"))
    await asyncio.sleep(0)
    writing.cancel()
    with pytest.raises(Interrupted) as stopped:
        await writing
    assert (stopped.value.output.text == "Wrote f.") == (harness.root / "f").exists()


async def test_an_oversized_request_is_refused_before_it_is_sent(harness):
    with pytest.raises(UllageError, match="smaller parts"):
        await harness.write("f", "x" * limits.MESSAGE_MAX_BYTES)
    assert not (await harness.write("f", "x")).is_error


async def test_closing_during_the_start_leaves_no_daemon(harness):
    before = psutil.Process().children()
    starting = asyncio.create_task(harness.executor.initialize())
    await until(lambda: psutil.Process().children() != before)
    await harness.executor.close()
    await asyncio.gather(starting, return_exceptions=True)
    assert psutil.Process().children() == before


APP = """
import asyncio, pathlib, sys
from tests.daemon.harness import DaemonHarness
from ullage.settings.home import Home
harness = DaemonHarness(pathlib.Path(sys.argv[1]), None, Home.find())
asyncio.run(harness.run(f"setsid sleep {sys.argv[2]} & sleep {sys.argv[2]}"))
"""


async def test_nothing_outlives_a_killed_app(harness):
    seconds = odd_seconds()
    app = await asyncio.create_subprocess_exec(sys.executable, "-c", APP, harness.root, seconds)
    await until(lambda: len(sleepers(seconds)) == 2)
    family = psutil.Process(app.pid).children(recursive=True)
    app.kill()
    await app.wait()

    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    await until(lambda: all(map(is_gone, family)))
