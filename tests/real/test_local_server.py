import asyncio
import os
import subprocess
import sys

import httpx
import psutil
import pytest

from ullage.domain.errors import UllageError
from ullage.models.local.server import EXECUTABLE, PACKAGE, LocalServer
from ullage.settings.programs import program_path


def servers_under(process):
    return [child for child in process.children(recursive=True) if child.name() == EXECUTABLE]


def props(endpoint, key):
    url = endpoint.base_url.removesuffix("/v1") + "/props"
    return httpx.get(url, headers={"Authorization": f"Bearer {key}"}, trust_env=False)


async def until_gone(process):
    while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
        await asyncio.sleep(0.02)


@pytest.fixture
async def server(home_with_llama, gguf):
    server = LocalServer(home_with_llama, gguf, 1_024)
    yield server
    await server.stop()


async def test_it_listens_on_loopback_behind_a_key_that_no_command_line_shows(server, monkeypatch):
    monkeypatch.setenv("LLAMA_ARG_API_PREFIX", "/for-my-own-server")
    endpoint = await server.start()

    [process] = servers_under(psutil.Process())
    assert {link.laddr.ip for link in process.net_connections()} == {"127.0.0.1"}
    assert endpoint.key not in " ".join(process.cmdline() + process.parent().cmdline())
    assert props(endpoint, "wrong").status_code == 401
    assert props(endpoint, endpoint.key).json()["default_generation_settings"]["n_ctx"] == 1_024


async def test_the_default_window_is_never_more_than_the_model_was_trained_on(
    home_with_llama, gguf
):
    server = LocalServer(home_with_llama, gguf, None)
    endpoint = await server.start()
    settings = props(endpoint, endpoint.key).json()["default_generation_settings"]
    await server.stop()

    assert settings["n_ctx"] == 8_192


async def test_starts_at_once_share_one_server_and_stop_ends_it(server):
    cancelled = asyncio.create_task(server.start())
    await asyncio.sleep(0)
    cancelled.cancel()
    first, second = await asyncio.gather(server.start(), server.start())

    assert first == second
    [process] = servers_under(psutil.Process())
    await server.stop()
    assert not process.is_running()


async def test_a_stop_while_loading_ends_the_wait(server):
    starting = asyncio.create_task(server.start())
    await asyncio.sleep(0)
    await server.stop()

    with pytest.raises(UllageError, match="was stopped"):
        await starting
    assert not servers_under(psutil.Process())


async def test_a_dead_server_is_started_anew(server):
    before = await server.start()
    [process] = servers_under(psutil.Process())
    watchdog = process.parent()
    process.kill()
    # Its main thread shows as a zombie a moment before the whole process can be reaped.
    await asyncio.to_thread(os.waitid, os.P_PID, watchdog.pid, os.WEXITED | os.WNOWAIT)

    after = await server.start()

    assert after.key != before.key
    assert props(after, after.key).is_success


APP = """
import asyncio, pathlib, sys
from ullage.models.local.server import LocalServer
from ullage.settings.home import Home
server = LocalServer(Home.find(), pathlib.Path(sys.argv[1]), 512)
asyncio.run(server.start())
print("ready", flush=True)
input()
"""


@pytest.mark.parametrize("with_watchdog", [False, True][: 1 + (sys.platform == "linux")])
async def test_it_does_not_outlive_a_killed_app(home_with_llama, gguf, with_watchdog):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with psutil.Popen([sys.executable, "-c", APP, gguf], **pipes) as app:
        assert app.stdout.readline().strip() == b"ready"
        [process] = servers_under(app)
        if with_watchdog:
            process.parent().kill()
        app.kill()

    await asyncio.wait_for(until_gone(process), timeout=20)


async def test_a_file_that_was_cut_short_is_named(home_with_llama, gguf, tmp_path):
    half = tmp_path / "half.gguf"
    with gguf.open("rb") as whole:
        half.write_bytes(whole.read(5_000_000))

    with pytest.raises(UllageError, match=r"half\.gguf.*cut short") as caught:
        await LocalServer(home_with_llama, half, 512).start()
    assert "not within the file bounds" in caught.value.detail


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")
async def test_too_little_memory_is_named(home, llama_program, gguf):
    limited = program_path(home, PACKAGE, EXECUTABLE)
    limited.parent.mkdir(parents=True)
    limited.write_text(f'#!/bin/sh\nulimit -v 8000000\nexec "{llama_program}" "$@"\n')
    limited.chmod(0o755)

    with pytest.raises(UllageError, match=r"too little memory.*1,000,000 tokens"):
        await LocalServer(home, gguf, 1_000_000).start()
