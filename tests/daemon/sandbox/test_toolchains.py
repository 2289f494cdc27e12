"""Commands find the user's programs, caches and settings, and can't change them.

`tests/toolchains` does whole jobs with the real tools.
"""

import os
import shutil
import sys
import tempfile
import time
import venv
from pathlib import Path

import pytest

from tests.daemon.harness import DaemonHarness
from tests.daemon.sandbox.support import (
    needs,
    plant,
    python,
    run_as_model,
    succeeds,
    with_mounts,
    without_overlays,
)
from ullage_daemon.protocol.sandbox import Access
from ullage_daemon.sandbox.sandbox import claimed_folder, remove_idle_folders


@pytest.fixture
async def overlays(harness):
    plant(harness.user_home, {".cache/uv/probe": ""})
    await harness.use_sandbox()
    if (await harness.run("rm ~/.cache/uv/probe")).is_error:
        pytest.skip("overlays can't be mounted here")


def program(path, text):
    plant(path.parent, {path.name: f"#!/bin/sh\n{text}\n"})
    path.chmod(0o755)


async def test_pytest_with_a_loopback_server(harness, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    harness.put(
        "test_server.py",
        "import multiprocessing, socket\n"
        "def test_it(tmp_path):\n"
        "    multiprocessing.Lock()\n"
        "    with socket.create_server(('localhost', 0)) as server:\n"
        "        socket.create_connection(server.getsockname()).close()\n",
    )
    await harness.use_sandbox()
    assert "1 passed" in await succeeds(harness, "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest -q")


async def test_a_program_on_the_path_runs_and_its_neighbours_stay_hidden(harness, monkeypatch):
    home = harness.user_home
    plant(home, {"sdk/lib/data": "sdk\n", "tools/app/lib/data": "app\n"})
    plant(home, dict.fromkeys(("work/lib/x", "work/.git/x", "work/x", "Documents/x"), "private"))
    program(home / "sdk/bin/one", 'cat "$(dirname "$0")/../lib/data"')
    program(home / "tools/app/bin/two", 'cat "$(dirname "$(realpath "$0")")/../lib/data"')
    program(home / "work/bin/three", "echo work")
    program(home / "Documents/bin/four", "echo documents")
    (home / "Documents/bin/two").symlink_to("../../tools/app/bin/two")
    folders = [home / "sdk/bin", home / "work/bin", home / "Documents/bin", home, home.parent]
    monkeypatch.setenv("PATH", os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    await harness.use_sandbox()

    assert (await succeeds(harness, "one; two; three; four")).split() == [
        *("sdk", "app", "work", "documents")
    ]
    assert (await harness.run("grep -rs private ~; true")).text == "[exit 0]"
    assert needs(await harness.run("touch ~/sdk/bin/new")) == [("outside", "")]


@pytest.mark.parametrize("way", ["usual", "variable", "setting", "link"])
async def test_a_cache_is_the_real_one_and_stays_as_it_was(harness, tmp_path, monkeypatch, way):
    cache = harness.user_home / ".m2/repository" if way == "usual" else tmp_path / "disk, a:b/cache"
    files = {"kept": "real", "changed": "real", "gone/a": "real"}
    plant(cache, files)
    named = harness.user_home / ".ccache" if way == "link" else cache
    if way == "variable":
        cache = named = cache.parent.rename(tmp_path / "disk, a") / "cache"
        monkeypatch.setenv("UV_CACHE_DIR", str(cache))
    elif way == "setting":
        plant(harness.user_home, {".npmrc": f"cache={cache}\n"})
    elif way == "link":
        named.symlink_to(cache)
    plant(harness.user_home, {".cache/pip/probe": ""})
    await harness.use_sandbox()
    if (await harness.run("rm ~/.cache/pip/probe")).is_error:
        pytest.skip("overlays can't be mounted here")

    await succeeds(harness, f"cd '{named}'; echo own | tee changed > new; rm -r gone")
    await harness.executor.close()

    assert await succeeds(harness, f"cd '{named}'; cat changed new kept") == "own\nown\nreal"
    found = {str(p.relative_to(cache)): p.read_text() for p in cache.rglob("*") if p.is_file()}
    assert found == files


async def test_what_the_user_installs_meanwhile_is_found(harness, overlays):
    plant(harness.user_home, {".cache/uv/index": "first"})
    await harness.run("cat ~/.cache/uv/new ~/.cargo/registry/new; echo own > ~/.cache/uv/index")
    time.sleep(0.02)  # File times are coarse.

    plant(harness.user_home, {".cache/uv/new": "a", ".cargo/registry/new": "b"})
    assert await succeeds(harness, "cat ~/.cache/uv/new ~/.cargo/registry/new") == "ab"

    plant(harness.user_home, {".cache/uv/index": "second"})
    await harness.executor.close()
    assert await succeeds(harness, "cat ~/.cache/uv/index") == "second"


async def test_two_daemons_of_one_project_both_have_the_caches(harness, overlays):
    plant(harness.user_home, {".cache/uv/real": "real"})
    second = DaemonHarness(harness.root, harness.user_home, harness.home)
    await second.use_sandbox()
    try:
        for each in (harness, second, harness):
            assert await succeeds(each, "touch ~/.cache/uv/own; cat ~/.cache/uv/real") == "real"
    finally:
        await second.executor.close()
    await harness.executor.close()
    shutil.rmtree(harness.home.cache_dir)  # Nothing in it is left unreadable.


async def test_pnpm_keeps_the_store_of_a_project_on_another_disk(
    harness, overlays, tmp_path, monkeypatch
):
    (root := tmp_path / "disk/code/app").mkdir(parents=True)
    with_mounts(monkeypatch, "--tmpfs", tmp_path / "disk", "--dir", root)
    await harness.reopen(root)
    await harness.run("mkdir ../../.pnpm-store; echo real > ../../.pnpm-store/a", sandboxed=False)

    assert await succeeds(harness, 'cat "$(sed -n s/store-dir=//p ~/.config/pnpm/rc)/a"') == "real"


def test_downloads_go_after_thirty_idle_days(tmp_path):
    plant(tmp_path, {"idle/sandbox/0/module/a": "", "recent/sandbox/0/a": "", "real/a": ""})
    idle = tmp_path / "idle/sandbox/0"
    (idle / "link").symlink_to(tmp_path / "real")
    (idle / "module").chmod(0o555)

    with claimed_folder(tmp_path / "open") as in_use:
        for folder in (idle, in_use):
            os.utime(folder, (0, time.time() - 31 * 86_400))
        remove_idle_folders(tmp_path / "open")

    assert sorted(p.parts[-3] for p in tmp_path.glob("*/sandbox/0")) == ["open", "recent"]
    assert (tmp_path / "real/a").exists()


async def test_without_overlays_environments_are_found_and_downloads_start_afresh(harness):
    plant(harness.user_home, {".cache/ms-playwright/browser": "real", ".cache/uv/wheel": "real"})
    without_overlays(harness.home, harness.root)
    await harness.use_sandbox()

    assert await succeeds(harness, "cat ~/.cache/ms-playwright/browser") == "real"
    assert await succeeds(harness, "echo own > ~/.cache/uv/wheel; cat ~/.cache/uv/wheel") == "own"
    assert needs(await harness.run("touch ~/.cache/ms-playwright/new")) == [("outside", "")]
    assert (harness.user_home / ".cache/uv/wheel").read_text() == "real"
    offline = await harness.run("echo 'npm error code ENOTCACHED'; exit 1")
    assert "can't show the user's package caches" in offline.text


async def test_settings_are_found_without_their_credentials_and_follow_the_real_ones(harness):
    plant(
        harness.user_home,
        {
            ".npmrc": "save-prefix=~\n//localhost/:_authToken=dummy-token\n",
            ".gitconfig": "[include]\npath = dotfiles/git\n[core]\nexcludesFile = ~/ignored\n",
            "dotfiles/git": "[user]\nname = Included\n[github]\ntoken = dummy-token\n",
            "ignored": "*.log\n",
        },
    )
    await harness.use_sandbox()

    assert await succeeds(harness, "cat ~/.npmrc") == "save-prefix=~"
    assert await succeeds(harness, "git init -q; git check-ignore a.log") == "a.log"
    assert await succeeds(harness, "git config --get-regexp 'user|github'") == "user.name Included"
    plant(harness.user_home, {".npmrc": "save-prefix=^\n"})
    assert await succeeds(harness, "cat ~/.npmrc") == "save-prefix=^"


async def test_a_link_left_where_a_cache_will_be_leads_nowhere(harness, overlays):
    await succeeds(harness, f"ln -s {harness.user_home}/made ~/.cache/pip; touch ~/.cache/yarn")
    plant(harness.user_home, {".cache/pip/a": "a", ".cache/yarn/b": "b"})

    assert await succeeds(harness, "cat ~/.cache/pip/a ~/.cache/yarn/b") == "ab"
    assert not (harness.user_home / "made").exists()


def environment(folder, files):
    venv.create(folder, symlinks=True)
    [site] = folder.glob("lib/*/site-packages")
    plant(site, files)


@pytest.mark.parametrize("way", ["pth", "finder", "PYTHONPATH", "activate", "npm link", "#!"])
async def test_a_dependency_that_lives_elsewhere_takes_one_grant(harness, monkeypatch, way):
    elsewhere = harness.user_home / "code/library"
    plant(elsewhere, {"src/mine/__init__.py": "print('works')", "index.js": "console.log('works')"})
    command, needed = ".venv/bin/python -c 'import mine'", elsewhere / "src"
    if way == "pth":
        environment(harness.root / ".venv", {"mine.pth": f"{needed}\n"})
    elif way == "finder":
        needed /= "mine"
        finder = f"import os, sys\nsys.path.append(os.path.dirname({str(needed)!r}))"
        files = {"__editable___mine.py": finder, "a.pth": "import __editable___mine"}
        environment(harness.root / ".venv", files)
    elif way == "PYTHONPATH":
        environment(harness.root / ".venv", {})
        monkeypatch.setenv("PYTHONPATH", str(needed))
    elif way == "activate":
        environment(needed := harness.user_home / "venvs/app", {"mine.py": "print('works')"})
        command = ". ~/venvs/app/bin/activate && python -m mine"
    elif way == "npm link":
        if not shutil.which("node"):
            pytest.skip("node is not installed")
        (harness.root / "node_modules/@me").mkdir(parents=True)
        (harness.root / "node_modules/@me/mine").symlink_to(needed := elsewhere)
        command = "node -r @me/mine -e 0"
    else:
        program(needed := elsewhere / "interpreter", "echo works")
        harness.put(command := "./script", f"#!{needed}\n").chmod(0o755)
    await harness.use_sandbox()

    refused = await run_as_model(harness, command)

    assert needs(refused) == [("read", str(needed))]
    assert await succeeds(harness, command, grants=refused.denial.needs) == "works"


async def test_the_model_is_told_once_of_a_dotenv_that_is_a_link_to_a_hidden_file(harness):
    plant(harness.user_home, {"shared/.env": "PORT=1\n"})
    (harness.root / ".env").symlink_to(harness.user_home / "shared/.env")
    await harness.use_sandbox()

    first = await harness.run("test -e .env || echo defaults")
    asking = await run_as_model(harness, f"{first.text.split('`')[1]} true")

    assert ".env is a link to" in first.text
    assert await succeeds(harness, "test -e .env || echo defaults") == "defaults"
    assert await succeeds(harness, ". ./.env; echo $PORT", grants=asking.denial.needs) == "1"


async def test_a_push_to_a_folder_takes_leaving_the_sandbox(harness):
    remote = harness.user_home / "remote.git"
    await harness.run(f"git init -q --bare {remote}; git init -q; git commit -qm a --allow-empty")
    await harness.run(f"git remote add origin {remote}")
    await harness.use_sandbox()

    for grants in ((), (Access("read", str(remote)),)):
        assert needs(await harness.run("git push origin HEAD", grants=grants)) == [("outside", "")]


async def test_a_rename_into_the_temporary_folder_is_explained(harness):
    if harness.put("a", "").stat().st_dev != Path(tempfile.gettempdir()).stat().st_dev:
        pytest.skip("it would fail outside the sandbox too")
    await harness.use_sandbox()

    output = await harness.run(python("import os; os.rename('a', '/tmp/a')"))

    assert "are mounted apart from the project" in output.text


async def test_the_model_is_told_that_a_package_was_installed_for_the_sandbox_only(
    harness, overlays
):
    site = ".cache/pypoetry/virtualenvs/app/lib/python3/site-packages"
    plant(harness.user_home, {f"{site}/old-1.dist-info/RECORD": ""})

    output = await harness.run(f"mkdir ~/{site}/new-1.dist-info")

    assert output.text.endswith("/new-1.dist-info was made in the sandbox's own home only]")


async def test_a_bubblewrap_from_before_overlays_has_the_caches_too(
    harness, overlays, tmp_path, monkeypatch
):
    refuse = 'case "$*" in *-overlay*) echo "bwrap: Unknown option" >&2; exit 1;; esac'
    program(tmp_path / "old/bwrap", f'{refuse}\nexec {shutil.which("bwrap")} "$@"')
    monkeypatch.setenv("PATH", f"{tmp_path}/old:{os.environ['PATH']}")
    plant(harness.user_home, {".cache/uv/wheel": "real", "notes": "private"})
    await harness.reopen(harness.root)

    assert await succeeds(harness, "cat ~/.cache/uv/wheel; rm ~/.cache/uv/wheel") == "real"
    assert "private" not in (await harness.run("cat ~/notes")).text
    assert (harness.user_home / ".cache/uv/wheel").exists()
