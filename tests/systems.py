"""Skips, on macOS and Windows, the tests that are written for a system that those are not.

A test is known by its place, by the names of its fixtures, or by what its code uses.
"""

import ctypes
import inspect
import re
import shutil
import sys
from dataclasses import dataclass

import pytest

IS_WINE = sys.platform == "win32" and hasattr(ctypes.windll.ntdll, "wine_get_version")
RESIZES_A_CONSOLE = pytest.mark.skipif(IS_WINE, reason="Wine 8 can't resize a pseudoconsole")
SENDS_CTRL_C = pytest.mark.skipif(IS_WINE, reason="Wine 8 closes a pseudoconsole on Ctrl+C")


def for_shell(posix, powershell):
    """Choose the spelling of a command that this system's shell understands."""
    return powershell if sys.platform == "win32" else posix


def wait_for_file(path):
    """Return a command that ends when the file exists."""
    return for_shell(
        f"until [ -e {path} ]; do sleep 0.05; done",
        f"while (!(Test-Path {path})) {{ sleep -Milliseconds 50 }}",
    )


@dataclass(frozen=True)
class System:
    name: str
    platforms: tuple[str, ...]
    places: tuple[str, ...] = ()
    uses: str | None = None
    fixtures: tuple[str, ...] = ()
    exempt_places: tuple[str, ...] = ()

    def is_needed_by(self, item):
        place = item.nodeid.removeprefix("tests/")
        if item.path.name == "test_windows.py" or place.startswith(self.exempt_places):
            return False
        if place.startswith(self.places) or not {*self.fixtures}.isdisjoint(item.fixturenames):
            return True
        return self.uses and re.search(self.uses, inspect.getsource(item.function))


LINUX = System(
    "Linux",
    platforms=("linux",),
    places=(
        "daemon/sandbox/test_confinement.py",
        "daemon/sandbox/test_git.py",
        "daemon/sandbox/test_guarded_files.py",
        "daemon/sandbox/test_network.py",
        "daemon/sandbox/test_toolchains.py",
        "agent/test_sandbox.py",
        "toolchains/",
        "executor/test_ssh.py",
        "faults/",
        "ui/tray/test_desktop.py",
    ),
    uses=r"/proc/|/dev/full|unshare|bwrap|setpriv|setsid|prlimit|DISPLAY|XDG_",
)
POSIX = System(
    "a POSIX shell, signals and file modes",
    platforms=("linux", "darwin"),
    places=(
        "agent/hooks/",
        "ui/settings/test_hooks.py",
        "agent/test_permissions.py",
        "daemon/sandbox/",
        "daemon/snapshots/",
        "daemon/test_environment.py",
        "daemon/test_user_shell.py",
        "daemon/tools/test_background.py",
        "daemon/tools/test_terminal.py",
        "executor/",
        "mcp/test_bad_servers.py",
        "real/",
        "ui/terminal/test_terminal_pane.py",
    ),
    uses=r"harness\.run|printed\(|#!/|signal\.SIG|chmod|\.st_mode|symlink|mkfifo|geteuid",
)
# In the exempt places, the model's commands are written so that PowerShell runs them too.
POSIX_COMMANDS = System(
    "a POSIX shell for the model's commands",
    platforms=POSIX.platforms,
    uses='"terminal"',
    exempt_places=("cli/", "store/", "ui/"),
)
SANDBOX = System(
    "a sandbox, without which each command waits for approval",
    platforms=POSIX.platforms,
    places=(
        "cli/test_print.py::test_a_check_can_be_given_with_the_approval",
        "ui/schedules/test_schedules.py::test_a_run_at_its_limit",
        "ui/schedules/test_schedules.py::test_a_task_starts_from_a_conversation",
        "ui/schedules/test_schedules.py::test_the_limit_is_raised",
    ),
)


def _wherever_is(program):
    """On Linux a missing program fails its tests, since `scripts/setup` installs it there."""
    return ("linux", sys.platform) if shutil.which(program) else ("linux",)


GIT = System(
    "git",
    platforms=_wherever_is("git"),
    places=(
        "daemon/git/test_index.py",
        "ui/schedules/test_schedules.py::test_approval_waits",
        "ui/test_changes.py",
        "ui/test_git.py",
    ),
    uses=r'"git"|\b(git|commit|make_repository)\(',
)
RIPGREP = System(
    "ripgrep",
    platforms=_wherever_is("rg"),
    places=(
        "daemon/language_servers/test_sources.py::test_users_name",
        "daemon/test_mentions.py",
        "daemon/tools/test_search.py",
        "ui/files/test_files_pane.py::test_quick_open",
        "ui/files/test_files_pane.py::test_a_bare_name",
    ),
    uses=r'harness\.search|"ripgrep"|ok +ripgrep|app\.(type|send)\("@|first_mention',
)
SOUND = System(
    "PulseAudio and eSpeak",
    platforms=_wherever_is("pulseaudio"),
    uses=r"SoundServer\(|synthesise\(",
    fixtures=("recording", "sound", "speech"),
)


def pytest_collection_modifyitems(items):
    for system in (LINUX, POSIX, POSIX_COMMANDS, SANDBOX, GIT, RIPGREP, SOUND):
        if sys.platform not in system.platforms:
            for item in filter(system.is_needed_by, items):
                item.add_marker(pytest.mark.skip(reason=f"needs {system.name}"))
