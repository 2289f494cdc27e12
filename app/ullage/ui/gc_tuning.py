"""Keeps housekeeping from stalling the window, and the window from holding up a request."""

import gc
import sys
from functools import cache

REQUEST_FIRST_MS = 20
"""How long the window waits to show that a turn has begun, so that its request leaves first."""
# Every call from Qt into Python waits this long while a worker thread is busy. Python's is 5 ms.
_SWITCH_INTERVAL_S = 0.0005


@cache
def tune_for_window() -> None:
    """Call it once the agent is loaded."""
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    # A full collection would walk all that was imported, for a tenth of a second, and free none.
    gc.freeze()
