"""Runs a command for as long as standard input stays open.

The system closes that pipe however the app ends, so the command never outlives it. This module is
run as a program, and imports nothing of ours.
"""

import os
import signal
import subprocess
import sys
import threading

_PR_SET_PDEATHSIG = 1


def main(command: list[str]) -> int:
    child = subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        preexec_fn=_die_with_parent if sys.platform == "linux" else None,
    )

    def kill_at_end_of_input() -> None:
        os.read(0, 1)
        child.kill()

    threading.Thread(target=kill_at_end_of_input, daemon=True).start()
    status = child.wait()
    return status if status >= 0 else 128 - status  # Shells report a signal this way.


def _die_with_parent() -> None:
    """Kill the child even if this watchdog is killed together with the app."""
    import ctypes

    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
