"""Skips, on macOS and Windows, the tests that are written for a system that those are not.

A test is known by its place, if its fixtures need that system, or else by what its code uses.
"""

import ctypes
import inspect
import re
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
        "daemon/tools/test_terminal.py",
        "executor/",
        "mcp/test_bad_servers.py",
        "real/",
    ),
    uses=r'"terminal"|harness\.run|#!/|signal\.SIG|chmod|st_mode|symlink|mkfifo|geteuid',
)


def pytest_collection_modifyitems(items):
    for system in (LINUX, POSIX):
        if sys.platform not in system.platforms:
            for item in filter(system.is_needed_by, items):
                item.add_marker(pytest.mark.skip(reason=f"needs {system.name}"))
