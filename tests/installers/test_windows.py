"""The Windows installer, from installing to removing. It changes the user's own registry."""

import ctypes
import json
import os
import subprocess
import sys
import time

import pytest

from tests.fakes.provider import call
from tests.installers.making import run
from ullage import __version__
from ullage.settings.config_file import edit_config
from ullage.settings.home import Home

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")

_LISTED = r"Software\Microsoft\Windows\CurrentVersion\Uninstall\Ullage"
_KEY_DOWN, _CHARACTER, _ENTER = 0x100, 0x102, 0x0D


def until(condition):
    give_up_s = time.monotonic() + 40
    while not (value := condition()):
        assert time.monotonic() < give_up_s, "It never happened."
        time.sleep(0.1)
    return value


def in_registry(key_name, value_name):
    import winreg

    try:
        with winreg.OpenKey(winreg.HKEY_CURRENT_USER, key_name) as key:
            return winreg.QueryValueEx(key, value_name)[0]
    except FileNotFoundError:
        return None


def listed_version():
    """What Windows' list of apps has for Ullage."""
    return in_registry(_LISTED, "DisplayVersion")


def users_path():
    return [folder for folder in (in_registry("Environment", "Path") or "").split(";") if folder]


def window_of(project):
    user32, title, window = ctypes.windll.user32, ctypes.create_unicode_buffer(200), 0
    while window := user32.FindWindowExW(None, window, None, None):
        user32.GetWindowTextW(window, title, len(title))
        if title.value.startswith(project.name) and title.value.endswith("Ullage"):
            return window
    return None


@pytest.fixture
def installer(request):
    if not (folder := request.config.option.installers):
        pytest.skip("needs --installers")
    assert listed_version() is None, "Ullage is installed, and this test would remove it."
    [path] = folder.glob("*-setup.exe")
    return path


def test_it_is_installed_used_upgraded_and_removed(
    installer, provider, project, tmp_path, monkeypatch
):
    folder, home = tmp_path / "Zoë’s programs" / "Ullage", Home.find()
    provider.configure(home)
    edit_config(home.config_file, {("permissions", "mode"): "full"})
    provider.script(
        call("write_file", path="cask.txt", content="oak\n"),
        call("terminal", command="(Get-Content cask.txt).ToUpper() + ' é'"),
        "It is of oak.",
    )
    monkeypatch.delenv("QT_QPA_PLATFORM")
    # The bundle must find nothing of the Python that runs these tests.
    paths = os.environ["PATH"].split(os.pathsep)
    monkeypatch.setenv("PATH", os.pathsep.join(p for p in paths if not p.startswith(sys.prefix)))

    def install(*options):  # NSIS takes the folder without quotes.
        return subprocess.run(" ".join([f'"{installer}"', "/S", *options])).returncode

    def ullage(*words):
        return run(folder / "ullage.exe", *words, cwd=project, env=os.environ)

    path_before = users_path()
    assert install(f"/D={folder}") == 0
    assert listed_version() == __version__
    assert users_path() == [*path_before, str(folder)]

    with subprocess.Popen([folder / "ullagew.exe", project]) as app:
        try:
            window, post = until(lambda: window_of(project)), ctypes.windll.user32.PostMessageW
            for letter in "Which wood?":
                post(window, _CHARACTER, ord(letter), 0)
            post(window, _KEY_DOWN, _ENTER, 0)
            until(lambda: len(provider.requests) >= 3)
            [conversation] = [each["id"] for each in json.loads(ullage("conversations", "--json"))]
            until(lambda: "It is of oak." in ullage("conversations", "export", conversation))
            assert "OAK é\n[exit 0]" in provider.requests[2].messages[-1]["content"]
            assert install() != 0, "It was replaced while it ran."
        finally:
            app.kill()

    (left_over := folder / "_internal" / "old.dll").touch()
    until(lambda: install() == 0)  # The daemon ends a moment after the window.
    assert not left_over.exists()
    assert users_path() == [*path_before, str(folder)]
    assert "Which wood?" in ullage("conversations", "export", conversation)

    subprocess.run([folder / "uninstall.exe", "/S"], check=True)
    until(lambda: listed_version() is None and not folder.exists())
    assert users_path() == path_before
    assert home.database.exists()
    assert home.config_file.exists()
