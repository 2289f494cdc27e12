"""A scripted model provider on loopback, which speaks all four protocols and is strict in each.

provider.configure(home, context_window=8000)
provider.script(call("read_file", path="a"), reply("Done.", usage=(1200, 34)))
...
assert provider.requests[-1].messages[-1]["role"] == "tool"
"""

import itertools
import json
import re
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import tomlkit

from tests.fakes.efforts import check_effort
from tests.fakes.steps import (
    HANG_UP,
    MEASURED,
    Overflow,
    Raw,
    Reply,
    Usage,
    call,
    calls,
    error,
    overflow,
    raw_call,
    reply,
)
from tests.fakes.streams import CHUNK, ENDING, STREAMS, framed
from tests.fakes.strict import CHECKS, RefusalError, seal_of

__all__ = [
    "HANG_UP",
    "FakeProvider",
    "Raw",
    "Usage",
    "call",
    "calls",
    "error",
    "overflow",
    "raw_call",
    "reply",
]

_PROTOCOLS = {
    "/v1/chat/completions": "chat_completions",
    "/v1/responses": "responses",
    "/v1/messages": "messages",
    "/api/chat": "ollama",
}
_IMAGE = re.compile(rb'(?:;base64,|"data":"|"images":\[")[A-Za-z0-9+/=]+')


@dataclass
class Received:
    path: str
    query: str
    headers: dict
    """By lower-case name."""
    raw: bytes
    client_port: int

    @cached_property
    def body(self):
        return json.loads(self.raw)

    @property
    def messages(self):
        return self.body.get("messages") or self.body["input"]

    @cached_property
    def tokens(self):
        """The prompt's size as this server counts it: 4 bytes a token, and 1,000 an image."""
        if b"image" not in self.raw:
            return len(self.raw) // 4
        text, images = _IMAGE.subn(b"", self.raw)
        return len(text) // 4 + 1000 * images

    @property
    def output_limit(self):
        return _output_limit(self.body)


def _output_limit(body):
    names = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")
    fields = body | body.get("options", {})
    return next((fields[name] for name in names if name in fields), None)


class FakeProvider:
    def __init__(self, *, window=None, listed_window=None, key=None, tls=None):
        self.window = window
        """If set, a request that does not fit is refused without using a step."""
        self.listed_window = listed_window
        self.key = key
        """If set, a request without this key is refused."""
        self.workspace = None
        """If set, a request must name this Anthropic workspace."""
        self.routes = {}
        """Other paths' answers: JSON, a `Raw`, or a function of the request that gives either."""
        self.requests = []
        """Those for a reply."""
        self.lookups = []
        """All others, such as for the list of models."""
        self.refusals = []
        """Why each invalid request was refused."""
        self.stalling = threading.Event()
        self._steps, self._respond = deque(), None
        self._released = threading.Semaphore(0)
        self._call_numbers = itertools.count(1)
        self._sockets = set()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.root_url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.base_url = f"{self.root_url}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._released.release(1000)
        self._server.shutdown()
        self._server.server_close()
        for connection in list(self._sockets):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def script(self, *steps):
        """Add steps, each of which answers one request. Text is short for `reply(text)`."""
        self._steps.extend(steps)

    def respond_with(self, respond):
        """Once the script has run out, ask `respond(request)` for each step."""
        self._respond = respond

    def release(self):
        """Let one stalled reply go on."""
        self.stalling.clear()
        self._released.release()

    def configure(self, home, model_id="fake", **model_keys):
        """Add a model on this server to config.toml. The first one added is the default."""
        path = home.config_file
        document = tomlkit.parse(path.read_text() if path.exists() else "")
        document.setdefault("models", {}).setdefault("default", model_id)
        document.setdefault("model", {})[model_id] = {"base_url": self.base_url} | model_keys
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(tomlkit.dumps(document))

    def _look_up(self, request):
        self.lookups.append(request)
        entry = {"id": "fake", "object": "model"}
        if self.listed_window:
            entry["context_window"] = self.listed_window
        routes = {"/v1/models": {"object": "list", "data": [entry]}} | self.routes
        answer = self._check_key(request) or routes.get(request.path, error(404, "No such path."))
        answer = answer(request) if callable(answer) else answer
        return answer if isinstance(answer, Raw) else Raw(200, answer)

    def _answer(self, request, protocol, body):
        self.requests.append(request)
        step = self._check_key(request) or self._check(request, protocol, body)
        if step is None and self._steps:
            step = self._steps.popleft()
        elif step is None:
            step = self._respond(request) if self._respond else error(400, "The script ran out.")
        match step:
            case Overflow(window):
                return _overflow(window, max(request.tokens, (window or 0) + 1), 0)
            case str():
                return self._completed(reply(step), request)
            case Reply():
                return self._completed(step, request)
        return step

    def _check_key(self, request):
        given = request.headers.get("x-api-key") or request.headers.get("authorization", "")
        if self.key and given.removeprefix("Bearer ") != self.key:
            return error(401, "Incorrect API key provided.")
        if self.workspace and request.headers.get("anthropic-workspace-id") != self.workspace:
            return error(400, "anthropic-workspace-id is required with this API key.")
        return None

    def _check(self, request, protocol, body):
        try:
            CHECKS[protocol](body)
            check_effort(body)
        except RefusalError as refusal:
            self.refusals.append(str(refusal))
            return error(400, str(refusal))
        output = _output_limit(body) or 0
        if self.window and request.tokens + output > self.window:
            return _overflow(self.window, request.tokens, output)
        return None

    def _completed(self, step, request):
        usage = step.usage
        if usage == MEASURED:
            written = step.text + step.reasoning + "".join(each.arguments for each in step.calls)
            usage = Usage(request.tokens, len(written) // 4 + 1, reasoning=len(step.reasoning) // 4)
        named = [
            replace(each, id=f"call_{next(self._call_numbers)}") if each.id is None else each
            for each in step.calls
        ]
        return step.but(calls=named, usage=Usage(*usage) if isinstance(usage, tuple) else usage)


def _overflow(window, prompt, output):
    message = "Your input exceeds the context window of this model."
    if window:
        message = (
            f"This model's maximum context length is {window} tokens. However, you requested "
            f"{prompt + output} tokens ({prompt} in the messages, {output} in the completion)."
        )
    return error(400, {"error": {"message": message, "code": "context_length_exceeded"}})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = 65536

    def handle(self):
        self.provider = self.server.provider
        self.provider._sockets.add(self.connection)
        with suppress(OSError):  # The client may hang up at any moment.
            super().handle()
        self.provider._sockets.discard(self.connection)

    def finish(self):
        with suppress(OSError):
            super().finish()

    def log_message(self, *_):
        pass

    def do_POST(self):
        path, _, query = self.path.partition("?")
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Received(path, query, headers, raw, self.client_address[1])
        protocol = _PROTOCOLS.get(path)
        if protocol is None:
            self._send(self.provider._look_up(request))
            return
        body = json.loads(raw)  # Not kept: a long replay would hold every request twice.
        step = self.provider._answer(request, protocol, body)
        if step is HANG_UP:
            self.close_connection = True
        elif isinstance(step, Raw):
            self._send(step)
        else:
            self._stream(step, protocol, body)

    do_GET = do_POST  # noqa: N815

    def _begin(self, status, headers):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _send(self, step):
        body = step.body if isinstance(step.body, str | bytes) else json.dumps(step.body)
        data = body.encode() if isinstance(body, str) else body
        headers = {"content-type": "application/json", "content-length": len(data)}
        self._begin(step.status, headers | step.headers)
        self.wfile.write(data)

    def _stream(self, step, protocol, body):
        kind = "application/x-ndjson" if protocol == "ollama" else "text/event-stream"
        self._begin(200, {"content-type": kind, "transfer-encoding": "chunked"} | step.headers)
        interruption, sent = step.interruption, 0
        for event in STREAMS[protocol](step, body, lambda: seal_of(protocol, body)):
            sent += event is CHUNK
            if interruption and (event is ENDING or sent == step.after_chunks):
                if not self._interrupt(step, protocol):
                    return
                interruption = None
            if event is CHUNK and step.delay_s:
                self.wfile.flush()
                time.sleep(step.delay_s)
            elif event is not CHUNK and event is not ENDING:
                self._write(framed(protocol, event))
        self._write(b"")

    def _interrupt(self, step, protocol):
        """Whether the stream goes on afterwards."""
        self.wfile.flush()
        match step.interruption:
            case "stall":
                self.provider.stalling.set()
                return self.provider._released.acquire()
            case "error":
                self._write(framed(protocol, step.error_body))
                self._write(b"")
            case "idle":
                while not self.provider._released.acquire(timeout=0.01):
                    self._write(step.error_body)
                    self.wfile.flush()
            case "break":
                self.close_connection = True
        return False

    def _write(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))


@pytest.fixture
def provider():
    with FakeProvider() as fake:
        yield fake
