"""Commands find the user's programs, caches and settings, and can't change them.

`tests/toolchains` does whole jobs with the real tools.
"""

import os
import shutil
import sys
import time
from pathlib import Path

import pytest

from tests.daemon.desk import Desk
from tests.daemon.sandbox.support import needs, plant, succeeds
from ullage_daemon.workspace import state_name


@pytest.fixture
async def overlays(desk):
    plant(desk.user_home, {".cache/uv/probe": ""})
    await desk.use_sandbox()
    if (await desk.run("rm ~/.cache/uv/probe")).is_error:
        pytest.skip("overlays can't be mounted here")


def program(path, text):
    plant(path.parent, {path.name: f"#!/bin/sh\n{text}\n"})
    path.chmod(0o755)


async def test_pytest_with_a_loopback_server(desk, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    desk.put(
        "test_server.py",
        "import multiprocessing, socket\n"
        "def test_it(tmp_path):\n"
        "    multiprocessing.Lock()\n"
        "    with socket.create_server(('localhost', 0)) as server:\n"
        "        socket.create_connection(server.getsockname()).close()\n",
    )
    await desk.use_sandbox()
    assert "1 passed" in await succeeds(desk, "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest -q")


async def test_a_program_on_the_path_runs_and_its_neighbours_stay_hidden(desk, monkeypatch):
    home = desk.user_home
    plant(home, {"sdk/lib/data": "sdk\n", "tools/app/lib/data": "app\n"})
    plant(home, dict.fromkeys(("work/lib/x", "work/.git/x", "work/x", "Documents/x"), "private"))
    program(home / "sdk/bin/one", 'cat "$(dirname "$0")/../lib/data"')
    program(home / "tools/app/bin/two", 'cat "$(dirname "$(realpath "$0")")/../lib/data"')
    program(home / "work/bin/three", "echo work")
    program(home / "Documents/bin/four", "echo documents")
    (home / "Documents/bin/two").symlink_to("../../tools/app/bin/two")
    folders = [home / "sdk/bin", home / "work/bin", home / "Documents/bin", home, home.parent]
    monkeypatch.setenv("PATH", os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    await desk.use_sandbox()

    assert (await succeeds(desk, "one; two; three; four")).split() == [
        *("sdk", "app", "work", "documents")
    ]
    assert (await desk.run("grep -rs private ~; true")).text == "[exit 0]"
    assert needs(await desk.run("touch ~/sdk/bin/new")) == [("outside", "")]


@pytest.mark.parametrize("way", ["usual", "variable", "setting", "link"])
async def test_a_cache_is_the_real_one_and_stays_as_it_was(desk, tmp_path, monkeypatch, way):
    cache = desk.user_home / ".m2/repository" if way == "usual" else tmp_path / "disk, a:b/cache"
    files = {"kept": "real", "changed": "real", "gone/a": "real"}
    plant(cache, files)
    named = desk.user_home / ".ccache" if way == "link" else cache
    if way == "variable":
        cache = named = cache.parent.rename(tmp_path / "disk, a") / "cache"
        monkeypatch.setenv("UV_CACHE_DIR", str(cache))
    elif way == "setting":
        plant(desk.user_home, {".npmrc": f"cache={cache}\n"})
    elif way == "link":
        named.symlink_to(cache)
    plant(desk.user_home, {".cache/pip/probe": ""})
    await desk.use_sandbox()
    if (await desk.run("rm ~/.cache/pip/probe")).is_error:
        pytest.skip("overlays can't be mounted here")

    await succeeds(desk, f"cd '{named}'; echo own | tee changed > new; rm -r gone")
    await desk.executor.close()

    assert await succeeds(desk, f"cd '{named}'; cat changed new kept") == "own\nown\nreal"
    found = {str(p.relative_to(cache)): p.read_text() for p in cache.rglob("*") if p.is_file()}
    assert found == files


async def test_what_the_user_installs_meanwhile_is_found(desk, overlays):
    plant(desk.user_home, {".cache/uv/index": "first"})
    await desk.run("cat ~/.cache/uv/new ~/.cargo/registry/new; echo own > ~/.cache/uv/index")
    time.sleep(0.02)  # File times are coarse.

    plant(desk.user_home, {".cache/uv/new": "a", ".cargo/registry/new": "b"})
    assert await succeeds(desk, "cat ~/.cache/uv/new ~/.cargo/registry/new") == "ab"

    plant(desk.user_home, {".cache/uv/index": "second"})
    await desk.executor.close()
    assert await succeeds(desk, "cat ~/.cache/uv/index") == "second"


async def test_two_daemons_of_one_project_both_have_the_caches(desk, overlays):
    plant(desk.user_home, {".cache/uv/real": "real"})
    second = Desk(desk.root, desk.user_home, desk.home)
    await second.use_sandbox()
    try:
        for each in (desk, second, desk):
            assert await succeeds(each, "touch ~/.cache/uv/own; cat ~/.cache/uv/real") == "real"
    finally:
        await second.executor.close()
    await desk.executor.close()
    shutil.rmtree(desk.home.cache_dir)  # Nothing in it is left unreadable.


async def test_without_overlays_environments_are_found_and_downloads_start_afresh(desk):
    plant(desk.user_home, {".cache/ms-playwright/browser": "real", ".cache/uv/wheel": "real"})
    # This makes the trial of an overlay fail, as an older kernel would.
    plant(desk.home.cache_dir / "workspaces" / state_name(desk.root), {"sandbox/0/trial": ""})
    await desk.use_sandbox()

    assert await succeeds(desk, "cat ~/.cache/ms-playwright/browser") == "real"
    assert await succeeds(desk, "echo own > ~/.cache/uv/wheel; cat ~/.cache/uv/wheel") == "own"
    assert needs(await desk.run("touch ~/.cache/ms-playwright/new")) == [("outside", "")]
    assert (desk.user_home / ".cache/uv/wheel").read_text() == "real"


async def test_settings_are_found_without_their_credentials_and_follow_the_real_ones(desk):
    plant(
        desk.user_home,
        {
            ".npmrc": "save-prefix=~\n//localhost/:_authToken=dummy-token\n",
            ".gitconfig": "[include]\npath = dotfiles/git\n[core]\nexcludesFile = ~/ignored\n",
            "dotfiles/git": "[user]\nname = Included\n[github]\ntoken = dummy-token\n",
            "ignored": "*.log\n",
        },
    )
    await desk.use_sandbox()

    assert await succeeds(desk, "cat ~/.npmrc") == "save-prefix=~"
    assert await succeeds(desk, "git init -q; git check-ignore a.log") == "a.log"
    assert await succeeds(desk, "git config --get-regexp 'user|github'") == "user.name Included"
    plant(desk.user_home, {".npmrc": "save-prefix=^\n"})
    assert await succeeds(desk, "cat ~/.npmrc") == "save-prefix=^"


async def test_a_link_left_where_a_cache_will_be_leads_nowhere(desk, overlays):
    await succeeds(desk, f"ln -s {desk.user_home}/made ~/.cache/pip; touch ~/.cache/yarn")
    plant(desk.user_home, {".cache/pip/a": "a", ".cache/yarn/b": "b"})

    assert await succeeds(desk, "cat ~/.cache/pip/a ~/.cache/yarn/b") == "ab"
    assert not (desk.user_home / "made").exists()
