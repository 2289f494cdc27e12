"""Skips, on macOS and Windows, the tests that are written for a system that those are not.

A test is known by its place, if its fixtures need that system, or else by what its code uses.
"""

import ctypes
import inspect
import re
import shutil
import sys
from dataclasses import dataclass

import pytest

IS_WINE = sys.platform == "win32" and hasattr(ctypes.windll.ntdll, "wine_get_version")


@dataclass(frozen=True)
class System:
    name: str
    platforms: tuple[str, ...]
    places: tuple[str, ...]
    uses: str

    def is_needed_by(self, item):
        if item.path.name == "test_windows.py":
            return False
        is_there = item.nodeid.removeprefix("tests/").startswith(self.places)
        return is_there or re.search(self.uses, inspect.getsource(item.function))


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
    uses=r'"terminal"|harness\.run|printed\(|#!/|signal\.SIG|chmod|st_mode|symlink|mkfifo|geteuid',
)


def _wherever_is(program):
    """On Linux a missing program fails its tests, since `scripts/setup` installs it there."""
    return ("linux", sys.platform) if shutil.which(program) else ("linux",)


GIT = System(
    "git",
    platforms=_wherever_is("git"),
    places=("daemon/git/test_index.py", "ui/test_changes.py", "ui/test_git.py"),
    uses=r'"git"|\b(git|commit|make_repository)\(',
)
RIPGREP = System(
    "ripgrep",
    platforms=_wherever_is("rg"),
    places=("daemon/test_mentions.py", "daemon/tools/test_search.py"),
    uses=r'harness\.search|"ripgrep"|ok +ripgrep|many_bars|app\.(type|send)\("@|first_mention',
)


def pytest_collection_modifyitems(items):
    for system in (LINUX, POSIX, GIT, RIPGREP):
        if sys.platform not in system.platforms:
            for item in filter(system.is_needed_by, items):
                item.add_marker(pytest.mark.skip(reason=f"needs {system.name}"))
