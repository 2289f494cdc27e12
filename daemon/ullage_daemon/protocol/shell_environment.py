"""The user's variables as their shell profile sets them, which a desktop launch has missed.

The daemon needs them for commands, and the app for the servers that it starts.
"""

import contextlib
import itertools
import os
import subprocess
import tempfile
from collections.abc import Mapping

from ullage_daemon import limits
from ullage_daemon.protocol.base import Request
from ullage_daemon.protocol.records import record

_MARK = "ULLAGE-ENVIRONMENT"
_PRINT = f"printf {_MARK}; /usr/bin/env -0; printf {_MARK}"
# A profile that is killed midway leaves locks, such as pyenv's, which hang the user's every shell.
# So it may finish even after the daemon has gone, and a timer of its own hangs up on a stuck one.
_WITH_TIMER = (
    f"(trap 'kill $!; exit' TERM; /bin/sleep {limits.PROFILE_TIMEOUT_S} & wait; kill -HUP 0) & "
    '"$@"; kill $!; wait'
)


@record(kw_only=True)
class SetEnvRules(Request[bool]):
    """Replaces the handshake's fields of the same names, for later commands and results."""

    method = "set_env_rules"
    allow_env: list[str]
    withhold_env: list[str]
    deny_env: list[str]
    key_digests: list[str]


def after_login() -> Mapping[str, str]:
    """Run the shell profile and return its variables, or this process's own if that fails."""
    with contextlib.suppress(OSError):
        if login := _login_environment():
            return login | {"PATH": merge_paths(os.environ.get("PATH", ""), login.get("PATH", ""))}
    return os.environ


def merge_paths(inherited: str, login: str) -> str:
    """Merge two PATHs. A profile may reset PATH, but a leading venv must stay first."""
    current, profile = inherited.split(os.pathsep), login.split(os.pathsep)
    leading = itertools.takewhile(lambda folder: folder not in profile, current)
    return os.pathsep.join(dict.fromkeys(filter(None, (*leading, *profile, *current))))


def _login_environment() -> dict[str, str]:
    """Return a login shell's variables, or none if the profile fails or hangs."""
    shell = os.environ.get("SHELL", "/bin/sh")
    # A file, unlike a pipe, can't be held open by something that the profile leaves running.
    with tempfile.TemporaryFile() as printed:
        subprocess.run(
            ["/bin/sh", "-c", _WITH_TIMER, "sh", shell, "-l", "-i", "-c", _PRINT],
            stdin=subprocess.DEVNULL,
            stdout=printed,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            check=False,
        )
        printed.seek(0)
        listing = os.fsdecode(printed.read()).partition(_MARK)[2].rpartition(_MARK)[0]
    pairs = (entry.partition("=") for entry in listing.split("\0"))
    return {name: value for name, _, value in pairs if name}
