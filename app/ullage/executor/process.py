"""Starts the process that is, or leads to, a daemon. A local one can be started ahead of need.

`--print` imports this before the agent, so it imports little.
"""

import asyncio
import os
import subprocess
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress

from ullage.settings.bundle import daemon_command
from ullage_daemon import limits

# These are the variables that Python and the system's loader read as a process starts.
_START_UP_NAMES = ("PATH", "HOME", "LANG", "TZ", "SYSTEMROOT", "TEMP", "__PYVENV_LAUNCHER__")
_START_UP_PREFIXES = ("PYTHON", "LC_", "LD_", "DYLD_")

_started_early: list[asyncio.subprocess.Process] = []


def start_up_environment() -> dict[str, str]:
    """Return what a local daemon needs to start. The handshake brings the other variables.

    So a daemon can start before the settings have said which variables hold keys.
    """
    return {
        name: value
        for name, value in os.environ.items()
        if name in _START_UP_NAMES or name.startswith(_START_UP_PREFIXES)
    }


async def start_process(arguments: list[str], env: Mapping[str, str]) -> asyncio.subprocess.Process:
    if _started_early and arguments == daemon_command():
        return _started_early.pop()
    return await asyncio.create_subprocess_exec(
        *arguments,
        env=env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        limit=limits.MESSAGE_MAX_BYTES,
        # Ctrl+C in the terminal is for the app, which then stops the daemon in order.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


@asynccontextmanager
async def daemon_started_early() -> AsyncIterator[None]:
    """Start a local daemon for the first project to take. It then loads while the app does."""
    with suppress(OSError):  # The project tries again, and can say what is wrong.
        _started_early.append(await start_process(daemon_command(), start_up_environment()))
    try:
        yield
    finally:
        while _started_early:
            await _started_early.pop().communicate(b"")
