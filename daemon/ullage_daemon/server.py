"""Reads requests from the app, runs each on a thread of its own, and writes the answers."""

import contextlib
import json
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from typing import Any, BinaryIO

from ullage_daemon import limits
from ullage_daemon.errors import RefusedError
from ullage_daemon.protocol import session, wire
from ullage_daemon.protocol.base import Request
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.sandbox import SandboxQuestion


@record
class RequestContext:
    """A handler's link to the app: cancellation, streamed output and the sandbox's questions."""

    cancelled: threading.Event
    show: Callable[[str], None]
    ask: Callable[[SandboxQuestion], None]


Handlers = Mapping[type[Request[Any]], Callable[[Any, RequestContext], object]]

RESTART_ADVICE = "That happens when Ullage is updated while it is open. Restart Ullage."

# Long enough for a write under way to land, short enough that quitting feels immediate.
_SHUTDOWN_WAIT_S = 2
_PIECE_BYTES = 32_768


class Server:
    def __init__(self, incoming: BinaryIO, outgoing: BinaryIO) -> None:
        self.last_received_s = time.monotonic()
        """When the app last sent anything, on the monotonic clock."""
        self._incoming = incoming
        self._outgoing = outgoing
        self._sending = threading.Lock()
        self._routes: dict[str, tuple[type, Callable[[Any, RequestContext], object]]] = {}
        self._lazy_handlers: Callable[[], Handlers] = dict
        self._running: dict[int | str, tuple[RequestContext, threading.Thread]] = {}

    def route(self, handlers: Handlers, lazy_handlers: Callable[[], Handlers] = dict) -> None:
        """Set the handlers. `lazy_handlers` is called when an unknown method is first asked for."""
        self._routes = {kind.method: (kind, handler) for kind, handler in handlers.items()}
        self._lazy_handlers = lazy_handlers

    def notify(self, method: str, **params: object) -> None:
        self._send(method=method, params=params)

    def send_heartbeat(self) -> None:
        self._write(b"\n")

    def serve(self) -> None:
        """Return once the input has closed and the requests under way have been ended."""
        try:
            for line in self._lines():
                if len(line) > limits.MESSAGE_MAX_BYTES:
                    message = f"A message may be at most {limits.MESSAGE_MAX_BYTES:,} bytes."
                    self._fail(None, wire.INVALID_REQUEST, message)
                elif not line.isspace():
                    self._receive(line)
        finally:
            running = list(self._running.values())
            for call, _ in running:
                call.cancelled.set()
            for _, thread in running:
                thread.join(_SHUTDOWN_WAIT_S)

    def _lines(self) -> Iterator[bytearray]:
        """Read in pieces, so that a long message on a slow link doesn't pass for silence."""
        line = bytearray()
        while piece := self._incoming.readline(_PIECE_BYTES):
            self.last_received_s = time.monotonic()
            if len(line) <= limits.MESSAGE_MAX_BYTES:
                line += piece
            if piece.endswith(b"\n"):
                yield line
                line = bytearray()

    def _receive(self, line: bytearray) -> None:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError) as error:
            self._fail(None, wire.PARSE_ERROR, f"The message is not JSON: {error}.")
            return
        match message:
            case {"method": session.CANCEL, "params": {"id": int() | str() as target}}:
                if running := self._running.get(target):
                    running[0].cancelled.set()
            case {"id": int() | str() as request_id, "method": str() as method}:
                self._start(request_id, method, message.get("params", {}))
            case _:
                self._fail(None, wire.INVALID_REQUEST, "A request needs an id and a method.")

    def _start(self, request_id: int | str, method: str, params: object) -> None:
        if method not in self._routes:
            self.route({**dict(self._routes.values()), **self._lazy_handlers()})
        if method not in self._routes:
            known = ", ".join(self._routes)
            self._fail(request_id, wire.METHOD_NOT_FOUND, f"The methods now are: {known}.")
            return
        kind, handler = self._routes[method]
        try:
            request = wire.decode(kind, params)
        except TypeError as error:
            message = f"Bad parameters for {method}: {error}. {RESTART_ADVICE}"
            self._fail(request_id, wire.INVALID_PARAMS, message)
            return
        call = RequestContext(
            threading.Event(),
            lambda text: self.notify(session.OUTPUT, id=request_id, text=text),
            lambda question: self.notify(session.QUESTION, id=request_id, question=question),
        )
        thread = threading.Thread(
            target=self._answer, args=(request_id, lambda: handler(request, call)), daemon=True
        )
        self._running[request_id] = call, thread
        thread.start()

    def _answer(self, request_id: int | str, work: Callable[[], object]) -> None:
        try:
            self._send(id=request_id, result=work())
        except (RefusedError, OSError) as error:
            self._fail(request_id, wire.REFUSED, str(error))
        except Exception as error:  # noqa: BLE001 - one request's fault must not end the others
            message = f"The exec daemon failed at this request: {error!r}."
            self._fail(request_id, wire.INTERNAL_ERROR, message, data=traceback.format_exc())
        finally:
            self._running.pop(request_id, None)

    def _fail(self, request_id: int | str | None, code: int, message: str, **more: str) -> None:
        self._send(id=request_id, error={"code": code, "message": message, **more})

    def _send(self, **members: object) -> None:
        self._write(wire.frame(**members))

    def _write(self, line: bytes) -> None:
        # If the app has gone, the closed input ends the daemon in a moment.
        with self._sending, contextlib.suppress(OSError):
            self._outgoing.write(line)
            self._outgoing.flush()
