"""The asyncio loop that runs inside Qt's own."""

import asyncio
import math
import sys
from collections import deque
from collections.abc import Callable
from contextvars import Context
from typing import Any

import qasync
from PySide6.QtCore import QObject, Qt, QTimerEvent

_MAX_DELAY_MS = 2**31 - 1


class _Timers(QObject):
    def __init__(self) -> None:
        super().__init__()
        self.pending: dict[int, asyncio.Handle] = {}
        self.may_run = False
        self._due: deque[asyncio.Handle] = deque()

    def drop(self, timer_id: int) -> asyncio.Handle:
        self.killTimer(timer_id)
        return self.pending.pop(timer_id)

    def timerEvent(self, event: QTimerEvent) -> None:
        self._due.append(self.drop(event.timerId()))
        while self.may_run and self._due:
            if not (handle := self._due.popleft()).cancelled():
                self.may_run = False
                try:
                    handle._run()
                finally:
                    self.may_run = True


class _Timer(asyncio.Handle):
    __slots__ = ("timer_id", "timers")
    timer_id: int
    timers: _Timers

    def cancel(self) -> None:
        super().cancel()
        if self.timers.pending.get(self.timer_id) is self:
            self.timers.drop(self.timer_id)


class QtLoop(qasync.QEventLoop):  # type: ignore[misc]
    """qasync's loop, made to behave as asyncio's own does in three ways.

    - A cancelled timer goes away. Every read from a stream sets a long timeout and cancels it, so
      a fast reply would otherwise leave thousands behind, each slowing the loop a little.
    - A callback never runs inside another, or while the loop is stopped, though Qt may handle
      events then.
    - An abandoned async generator is closed.
    """

    def __init__(self) -> None:
        self._timers = _Timers()
        super().__init__()

    def call_later(
        self, delay: float, callback: Callable[..., Any], *args: Any, context: Context | None = None
    ) -> asyncio.Handle:
        timer = _Timer(callback, args, self, context)
        delay_ms = math.ceil(min(max(delay, 0) * 1000, _MAX_DELAY_MS))
        timer.timers = self._timers
        timer.timer_id = self._timers.startTimer(delay_ms, Qt.TimerType.PreciseTimer)
        self._timers.pending[timer.timer_id] = timer
        return timer

    def run_forever(self) -> None:
        hooks = sys.get_asyncgen_hooks()
        sys.set_asyncgen_hooks(self._asyncgen_firstiter_hook, self._asyncgen_finalizer_hook)
        self._timers.may_run = True
        self.call_soon(lambda: None)  # This runs what fell due while the loop was stopped.
        try:
            super().run_forever()
        finally:
            self._timers.may_run = False
            sys.set_asyncgen_hooks(*hooks)

    def close(self) -> None:
        super().close()
        for timer_id in list(self._timers.pending):
            self._timers.drop(timer_id)
