import socket
import sys
from functools import partial

import pytest

from tests.models.local.hosts import FileHost
from ullage.agent.api import run_checks
from ullage.cli.doctor import run_doctor
from ullage.settings.config_file import edit_config
from ullage.settings.programs import program_path


@pytest.fixture
def channel():
    with FileHost() as channel:
        yield channel


@pytest.fixture
def doctor(home, channel, capsys, monkeypatch):
    """Gives the exit status, and each line with its columns closed up."""

    async def run(*, fix=False):
        monkeypatch.setattr(
            "ullage.cli.doctor.run_checks", partial(run_checks, channel=channel.url)
        )
        status = await run_doctor(fix=fix)
        return status, [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]

    return run


@pytest.fixture
def bare_system(monkeypatch, tmp_path):
    """No programs on the PATH, and no shell profile to add any."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("SHELL", str(tmp_path / "none"))


async def test_a_sound_set_up_passes_with_warnings_and_spends_nothing(home, provider, doctor):
    provider.configure(home, contxt_window=8_000)

    status, lines = await doctor()

    assert status == 0
    assert "Did you mean context_window?" in lines[1]
    assert lines[2] == "ok ripgrep Installed."
    assert lines[3].split()[1] == "sandbox"
    assert lines[4].startswith("ok undo")
    assert lines[5].startswith("warning keyring There is none.")
    assert lines[6].startswith("warning tray This desktop has none.")
    assert lines[7:] == [f"ok model fake: 127.0.0.1:{provider.port} lists it."]
    assert not provider.requests


async def test_the_undo_stores_are_counted_and_sized(home, doctor):
    for name in ("one", "two"):
        (home.data_dir / "workspaces" / name).mkdir(parents=True)
        (home.data_dir / "workspaces" / name / "undo-2.sqlite").write_bytes(bytes(6_000_000))

    _, lines = await doctor()

    assert f"ok undo 12 MB for 2 projects, in {home.data_dir / 'workspaces'}" in lines


async def test_each_model_gets_its_own_verdict(home, provider, doctor):
    provider.key = "the-right-key"
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        provider.configure(home, "off", base_url=f"http://127.0.0.1:{silent.getsockname()[1]}")
        provider.configure(home, "locked", api_key="the-wrong-key")
        provider.configure(home, "keyless", env_key="NOT_SET_ANYWHERE")
        provider.configure(home, "typo", api_key="the-right-key", model="fkae")

        status, lines = await doctor()

    assert status == 1
    assert lines[-4].startswith("problem model off: Nothing answers")
    assert "did not accept the key" in lines[-3]
    assert "NOT_SET_ANYWHERE" in lines[-2]
    assert lines[-1].endswith("does not list fkae. Did you mean fake?")
    assert "the-wrong-key" not in "".join(lines)


async def test_a_default_that_names_no_model_is_pointed_out(home, provider, doctor):
    provider.configure(home)
    edit_config(home.config_file, {("models", "default"): "fkae"})

    _, lines = await doctor()

    assert lines[-1] == "warning model The default, fkae, has no table. Did you mean fake?"


async def test_a_bad_config_is_named_and_the_rest_is_still_checked(home, doctor):
    home.config_file.write_text("[model.a]\ncontext_window = 'big'\n")

    status, lines = await doctor()

    assert status == 2
    assert "line 2: model.a.context_window" in lines[0]
    assert [line.split()[1] for line in lines[1:]] == [
        "ripgrep",
        "sandbox",
        "undo",
        "keyring",
        "tray",
    ]


async def test_no_model_and_a_window_that_cannot_open_are_problems(doctor, monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "no-such-platform")

    status, lines = await doctor()

    assert status == 1
    assert lines[-2].startswith("problem tray The window can't open.")
    assert "no-such-platform" in lines[-2]
    assert lines[-1] == "problem model None is set up. Run `ullage` to choose one."


@pytest.mark.skipif(sys.platform == "win32", reason="the packages hold shell scripts")
async def test_fix_fetches_what_is_missing(home, doctor, channel, bare_system, tmp_path):
    channel.add_packages(ripgrep="rg", **{"llama.cpp": "llama-server"})
    (tmp_path / "m.gguf").write_bytes(b"GGUF")
    home.config_file.write_text(f"[model.m]\ngguf = '{tmp_path / 'm.gguf'}'\n")

    status, lines = await doctor()
    assert status == 1
    assert [line.split()[1] for line in lines if "--fix" in line] == ["ripgrep", "llama.cpp"]
    assert not channel.starts

    assert (await doctor(fix=True))[0] == 0
    assert program_path(home, "ripgrep", "rg").exists()
    assert (await doctor())[0] == 0
