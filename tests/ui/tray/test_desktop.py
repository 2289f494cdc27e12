"""The real command on a real X desktop, seen and used from outside."""

import os
import re
import shutil
import subprocess
import time
from contextlib import ExitStack

import pytest
from PySide6.QtGui import QImage

from tests.fakes.provider import reply
from tests.harness import ULLAGE
from ullage.settings.config_file import edit_config
from ullage.ui.tray.icon import TILES

NEEDS = ["Xvfb", "openbox", "trayer", "xdotool", "import"]
pytestmark = pytest.mark.skipif(not all(map(shutil.which, NEEDS)), reason=f"needs {NEEDS}")


def until(condition):
    give_up_s = time.monotonic() + 30
    while not (value := condition()):
        assert time.monotonic() < give_up_s, "It never happened."
        time.sleep(0.05)
    return value


class Desktop:
    def __init__(self, stack):
        self._stack = stack
        names = ("PATH", "HOME", "ULLAGE_HOME", "PYTHON_KEYRING_BACKEND", "PYTHONPATH")
        self._environ = {name: os.environ[name] for name in names if name in os.environ}
        # With no session bus, Qt uses this display's tray and draws its own notifications.
        self._environ |= {"LANG": "C.UTF-8", "DBUS_SESSION_BUS_ADDRESS": "disabled:"}
        server = self.start(
            *["Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", "1280x900x24"],
            stdout=subprocess.PIPE,
        )
        self._environ["DISPLAY"] = f":{int(server.stdout.readline())}"
        manager = self.start("openbox", "--startup", "echo ready", stdout=subprocess.PIPE)
        assert b"ready\n" in manager.stdout

    def start(self, *command, **options):
        process = self._stack.enter_context(subprocess.Popen(command, env=self._environ, **options))
        self._stack.callback(process.terminate)
        return process

    def add_tray(self):
        self.start("trayer", "--edge", "bottom", "--widthtype", "request", "--height", "32")
        self._tray = until(lambda: self.windows("--class", "trayer"))[-1]

    def output(self, *command):
        return subprocess.run(command, env=self._environ, capture_output=True, check=False).stdout

    def xdotool(self, *words):
        return self.output("xdotool", *words).decode()

    def windows(self, *query):
        return self.xdotool("search", "--onlyvisible", *query).split()

    def window(self, project):
        return self.windows("--name", f"^{project.name} .* Ullage$")

    def tray_shows(self, color):
        image = QImage.fromData(self.output("import", "-window", self._tray, "png:-"))
        pixels = ((x, y) for x in range(image.width()) for y in range(image.height()))
        return TILES[color] in {image.pixelColor(*at).name() for at in pixels}

    def close(self, window):
        """Click the last button of its title bar."""
        width = int(
            re.search(r"WIDTH=(\d+)", self.xdotool("getwindowgeometry", "--shell", window))[1]
        )
        self.xdotool("mousemove", "--window", window, "--", str(width - 10), "-10", "click", "1")


@pytest.fixture
def desktop(provider, home):
    provider.configure(home)
    with ExitStack() as stack:
        yield Desktop(stack)


def test_the_icon_changes_the_warning_arrives_and_a_click_leads_back(
    desktop, provider, home, project
):
    edit_config(home.config_file, {("budget", "token_budget_per_user"): 10_000})
    provider.script(reply("Nearly all of it.", usage=(2000, 6500)).stalled(after=1))
    desktop.add_tray()
    app = desktop.start(*ULLAGE, project)
    [window] = until(lambda: desktop.window(project))
    until(lambda: desktop.tray_shows("accent"))
    desktop.xdotool("windowactivate", "--sync", window, "key", "G", "o", "Return")
    until(lambda: provider.requests)
    desktop.close(window)
    until(lambda: not desktop.window(project))
    farewell = until(lambda: desktop.windows("--pid", str(app.pid)))

    provider.release()

    until(lambda: desktop.tray_shows("warning"))
    [warning] = until(lambda: {*desktop.windows("--pid", str(app.pid))} - {*farewell})
    desktop.xdotool("mousemove", "--window", warning, "60", "50", "click", "1")
    [window] = until(lambda: desktop.window(project))
    desktop.xdotool("windowactivate", "--sync", window, "key", "ctrl+q")
    assert app.wait(30) == 0


def test_another_launch_brings_the_hidden_window_back_on_its_folder(desktop, project, tmp_path):
    (other := tmp_path / "other").mkdir()
    desktop.add_tray()
    app = desktop.start(*ULLAGE, project)
    [window] = until(lambda: desktop.window(project))
    until(lambda: desktop.tray_shows("accent"))
    desktop.close(window)
    until(lambda: not desktop.window(project))

    assert desktop.start(*ULLAGE, other).wait(30) == 0

    assert until(lambda: desktop.window(other)) == [window]
    desktop.close(window)
    until(lambda: not desktop.window(other))
    app.terminate()
    assert app.wait(30) == 0


def test_with_no_tray_closing_quits_and_a_killed_app_blocks_no_launch(desktop, project):
    killed = desktop.start(*ULLAGE, project)
    until(lambda: desktop.window(project))
    killed.kill()
    killed.wait()
    until(lambda: not desktop.window(project))
    app = desktop.start(*ULLAGE, project)
    [window] = until(lambda: desktop.window(project))
    assert desktop.start(*ULLAGE).wait(30) == 0

    desktop.close(window)

    assert app.wait(30) == 0


def test_a_second_launch_shows_no_window_of_its_own(desktop, project):
    desktop.start(*ULLAGE, project)
    until(lambda: desktop.window(project))

    second = desktop.start(*ULLAGE)

    while second.poll() is None:
        assert not desktop.xdotool("search", "--pid", str(second.pid))
    assert second.returncode == 0


def test_in_the_background_it_waits_in_the_tray_or_shows_if_there_is_none(desktop, project):
    app = desktop.start(*ULLAGE, "--background", project)
    until(lambda: desktop.window(project))
    app.terminate()
    app.wait(30)
    desktop.add_tray()

    desktop.start(*ULLAGE, "--background", project)

    until(lambda: desktop.tray_shows("accent"))
    assert not desktop.window(project)
    desktop.start(*ULLAGE)
    until(lambda: desktop.window(project))


def test_a_task_made_in_the_window_runs_from_the_tray(desktop, provider, home, project, ullage):
    provider.configure(home, price={"input": 1.0, "output": 4.0})
    provider.script(reply("All is well.").stalled(after=1))
    desktop.add_tray()
    app = desktop.start(*ULLAGE, project)
    [window] = until(lambda: desktop.window(project))
    until(lambda: desktop.tray_shows("accent"))
    desktop.xdotool("windowactivate", "--sync", window, "key", "ctrl+k")
    desktop.xdotool("type", "New scheduled task\rLook\tin 2 seconds\t0.50\r")
    until(lambda: "Look" in ullage("schedule").out)
    desktop.close(window)
    until(lambda: not desktop.window(project))
    farewell = until(lambda: desktop.windows("--pid", str(app.pid)))

    provider.release()

    [result] = until(lambda: {*desktop.windows("--pid", str(app.pid))} - {*farewell})
    assert "All is well." in ullage("schedule").out
    desktop.xdotool("mousemove", "--window", result, "60", "50", "click", "1")
    until(lambda: desktop.window(project))
