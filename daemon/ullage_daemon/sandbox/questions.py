"""Puts the sandbox's questions to the app, as part of a request that is under way."""

import contextlib
import itertools
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ullage_daemon.protocol.sandbox import Access, AnswerQuestion, SandboxQuestion
from ullage_daemon.server import RequestContext

# A background command may connect between two calls. It waits this long for the next one.
_UNATTENDED_S = 60
_POLL_S = 0.05


@dataclass
class _OpenQuestion:
    question: SandboxQuestion
    asker: object
    call: RequestContext | None = None
    granted: tuple[Access, ...] = ()
    answered: threading.Event = field(default_factory=threading.Event)


class QuestionBroker:
    """Sends each question through a call about the command that asks, or else any other."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._numbers = itertools.count(1)
        self._calls: dict[RequestContext, object] = {}
        self._open: dict[int, _OpenQuestion] = {}

    @contextlib.contextmanager
    def asking_through(self, call: RequestContext, asker: object) -> Iterator[None]:
        with self._lock:
            self._calls[call] = asker
            self._send_waiting()
        try:
            yield
        finally:
            with self._lock:
                del self._calls[call]
                for each in self._open.values():
                    each.call = None if each.call is call else each.call

    def is_waiting(self, call: RequestContext) -> bool:
        with self._lock:
            return any(each.call is call for each in self._open.values())

    def ask(
        self,
        asker: object,
        command: str,
        needs: tuple[Access, ...],
        *,
        is_withdrawn: Callable[[], bool],
        diff: str = "",
    ) -> tuple[Access, ...] | None:
        """Wait, and return what was granted. None if nobody answered."""
        with self._lock:
            number = next(self._numbers)
            asked = _OpenQuestion(SandboxQuestion(number, command, needs, diff), asker)
            self._open[number] = asked
            self._send_waiting()
        deadline_s = time.monotonic() + _UNATTENDED_S
        try:
            while not asked.answered.wait(_POLL_S):
                if asked.call:
                    deadline_s = time.monotonic() + _UNATTENDED_S
                if is_withdrawn() or time.monotonic() > deadline_s:
                    return None
            return asked.granted
        finally:
            with self._lock:
                del self._open[number]

    def answer(self, request: AnswerQuestion) -> bool:
        if asked := self._open.get(request.id):
            asked.granted = request.granted
            asked.answered.set()
        return asked is not None

    def _send_waiting(self) -> None:
        for each in self._open.values():
            if each.call is None and self._calls:
                each.call = max(self._calls, key=lambda call: self._calls[call] is each.asker)
                each.call.ask(each.question)
