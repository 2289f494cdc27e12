"""Splits a response's bytes into server-sent events or JSON lines, and those into stream items."""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from ullage.providers.interface import ArgumentsGrew, ErrorCode, ProviderError, StreamItem
from ullage.providers.reply import ReplyBuilder, StreamError
from ullage.providers.wire import WireProtocol

_EXCERPT_BYTES = 300
_FILLER = re.compile(r"\W*+(?:null|ping|pong|keep[ _-]?alive|heartbeat)?\W*", re.IGNORECASE)
_parse = json.JSONDecoder(strict=False).decode

# A tool call that writes a large file can arrive as one event.
MAX_EVENT_BYTES = 16 * 2**20
# The longest replies are about 400,000 tokens, at some 300 bytes of framing each.
MAX_STREAM_BYTES = 512 * 2**20


class TooLongError(Exception):
    """A response passed a size limit. The argument says which."""


class Framer:
    def __init__(self, *, json_lines: bool) -> None:
        self._json_lines = json_lines
        self._line = bytearray()
        self._event = bytearray()
        self._after_cr = False
        self._total_bytes = 0
        self.stray = bytearray()
        """Bytes outside any event, such as an error or a web page in place of the stream."""

    def feed(self, chunk: bytes) -> list[bytes]:
        """Return the data of each event that this chunk completes."""
        self._total_bytes += len(chunk)
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        events: list[bytes] = []
        lines = chunk.splitlines()
        unended = lines.pop() if lines and not chunk.endswith((b"\n", b"\r")) else b""
        if lines and self._line:
            lines[0] = bytes(self._line) + lines[0]
            self._line.clear()
        self._line += unended
        for line in lines:
            self._take(line.removeprefix(codecs.BOM_UTF8), events)
        if len(self._line) + len(self._event) + len(self.stray) > MAX_EVENT_BYTES:
            raise TooLongError(f"one piece of it is over {MAX_EVENT_BYTES >> 20} MiB")
        if self._total_bytes > MAX_STREAM_BYTES:
            raise TooLongError(f"it is over {MAX_STREAM_BYTES >> 20} MiB")
        return events

    def flush(self) -> list[bytes]:
        """Return the last event, which a server may have left unterminated."""
        return self.feed(b"\n\n\n")

    def _take(self, line: bytes, events: list[bytes]) -> None:
        if line.startswith(b"data:"):
            self._event += line[5:] + b"\n"
        elif not line:
            if data := bytes(self._event).strip():
                events.append(data)
            self._event.clear()
        elif self._json_lines and line.startswith(b"{") and line.endswith(b"}"):
            events.append(line)
        elif not line.startswith((b":", b"event:", b"id:", b"retry:")):
            self.stray += line + b"\n"


class Decoder:
    def __init__(
        self,
        wire: WireProtocol,
        reply: ReplyBuilder,
        framer: Framer,
        server: str,
        classify: Callable[[str], ProviderError],
    ) -> None:
        self._read = wire.reader(reply)
        self._reply = reply
        self._framer = framer
        self._server = server
        self._classify = classify
        self._got_event = False

    def feed(self, chunk: bytes) -> Iterator[StreamItem]:
        try:
            events = self._framer.feed(chunk)
        except TooLongError as error:
            raise ProviderError(
                ErrorCode.SERVER_FAILED,
                f"Ullage stopped reading the reply from {self._server}, because {error}. "
                "Check that base_url and api_backend in config.toml are right.",
            ) from error
        for data in events:
            yield from self._take(data)
        if arguments := self._reply.new_arguments():
            yield ArgumentsGrew(arguments)

    def finish(self) -> Iterator[StreamItem]:
        """At the response's end, yield what is left and the whole reply, or raise the failure."""
        for data in self._framer.flush():
            yield from self._take(data, last=True)
        stray, got_event = bytes(self._framer.stray).strip(), self._got_event
        if stray and not self._ended and not stray.startswith(b"<"):
            may_be_cut = got_event and b"error" not in stray
            yield from self._take(stray.removeprefix(b"error:"), last=may_be_cut)
        if self._ended:
            yield from self._reply.flush()
            yield self._reply.finished()
        elif stray and not got_event:
            raise self._not_understood(stray, retryable=False)
        else:
            raise ProviderError(
                ErrorCode.CONNECTION_FAILED,
                f"The reply from {self._server} broke off before its end. Send again.",
                retryable=True,
            )

    @property
    def _ended(self) -> bool:
        return self._reply.closed or self._reply.reason is not None

    def _take(self, data: bytes, *, last: bool = False) -> Iterator[StreamItem]:
        if self._reply.closed:
            return
        if data == b"[DONE]":
            self._reply.closed = True
            return
        text = data.decode(errors="replace")
        try:
            event: Any = _parse(text)
        except (ValueError, RecursionError):
            if last:  # The connection ended in the middle of this event.
                return
            event = text
        if not isinstance(event, dict):
            if _FILLER.fullmatch(text):
                return
            raise self._classify(text)
        self._got_event = True
        try:
            yield from self._read(event)
        except StreamError as error:
            raise self._classify(json.dumps(error.args[0])) from None
        except (AttributeError, LookupError, RecursionError, TypeError) as error:
            # Every field is the server's to get wrong, and checking each would halve the speed.
            raise self._not_understood(data, retryable=True) from error

    def _not_understood(self, data: bytes, *, retryable: bool) -> ProviderError:
        return ProviderError(
            ErrorCode.SERVER_FAILED,
            f"{self._server} answered with something other than a model's reply. Check base_url "
            "and api_backend in config.toml, and whether the network wants you to sign in.",
            data[:_EXCERPT_BYTES].decode(errors="replace"),
            retryable=retryable,
        )
