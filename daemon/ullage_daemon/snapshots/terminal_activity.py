"""Remembers when the user's own terminal may have been changing files."""

import threading
import time
from collections import deque
from collections.abc import Callable

# Snapshots come about once a second while a command runs, so older spans are never asked for.
_SPANS_KEPT = 256
# A file's times come from a clock that lags by up to a timer tick.
_CLOCK_LAG_NS = 20_000_000


class TerminalActivity:
    def __init__(self) -> None:
        self.samplers: set[Callable[[], None]] = set()
        """Each open terminal has one, which adds what it has been doing since it last looked."""
        self._spans: deque[tuple[int, int]] = deque(maxlen=_SPANS_KEPT)
        self._lock = threading.Lock()
        self._last_scan_ns = self._scan_ns = 0

    def add(self, start_ns: int, end_ns: int) -> None:
        start_ns -= _CLOCK_LAG_NS
        with self._lock:
            while self._spans and start_ns <= self._spans[-1][1]:
                earlier = self._spans.pop()
                start_ns, end_ns = min(start_ns, earlier[0]), max(end_ns, earlier[1])
            self._spans.append((start_ns, end_ns))

    def begin_scan(self) -> None:
        self._last_scan_ns, self._scan_ns = self._scan_ns, time.time_ns()
        for sampler in self.samplers.copy():
            sampler()

    def was_busy(self, at_ns: int) -> bool:
        """A deletion leaves no time, so 0 stands for any moment since the scan before this one."""
        start_ns, end_ns = (at_ns, at_ns) if at_ns else (self._last_scan_ns, time.time_ns())
        with self._lock:
            for first_ns, last_ns in reversed(self._spans):
                if first_ns <= end_ns:
                    return start_ns <= last_ns
        return False
