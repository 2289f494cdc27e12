"""The variables for a program that the app starts on the user's behalf."""

import functools
import os
import sys

from ullage_daemon.protocol.shell_environment import after_login


def needs_profile() -> bool:
    """Whether to read the shell profile. A launch from a terminal has its variables already."""
    return sys.platform != "win32" and not (os.isatty(0) or os.isatty(2))


def user_environment() -> dict[str, str]:
    """The environment, with secrets. Call it on a thread, as it may wait for the shell profile."""
    return {**os.environ, **(_set_by_profile() if needs_profile() else {})}


@functools.cache
def _set_by_profile() -> dict[str, str]:
    return {name: value for name, value in after_login().items() if value != os.environ.get(name)}
