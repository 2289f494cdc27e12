"""Splits a response's bytes into server-sent events or JSON lines, and those into stream items.

Servers bend both formats. What has one clear meaning is read that way, and the rest is a failure.
"""

import codecs
import json
import re
from collections.abc import Callable, Iterator

from ullage.providers.interface import (
    ArgumentsGrew,
    ErrorCode,
    ProviderError,
    StreamItem,
)
from ullage.providers.reply import ReplyBuilder, StreamError
from ullage.providers.wire import Json, WireProtocol

_EXCERPT_BYTES = 300
_KEEP_ALIVE = r"ping|pong|keep[ _-]?alive|heartbeat"
_FILLER = re.compile(
    rf"\W*+(?:(?:null|none|true|ok|{_KEEP_ALIVE})\b)?[\W\dTZ]*+|:.*", re.IGNORECASE | re.DOTALL
)
_DONE = re.compile(r'"?\[DONE\]"?', re.IGNORECASE)
_BETWEEN_VALUES = re.compile(r"(?:\s|data:)*+")
_parse_at = json.JSONDecoder(strict=False).raw_decode

# A tool call that writes a large file can arrive as one event.
MAX_EVENT_BYTES = 16 * 2**20
# The longest replies are about 400,000 tokens, at some 300 bytes of framing each.
MAX_STREAM_BYTES = 512 * 2**20


class TooLongError(Exception):
    """A response passed a size limit. The argument says which."""


ServerEvent = tuple[str, bytes]
"""An event's name, which may be empty, and its data."""


class Framer:
    def __init__(self) -> None:
        self._line = bytearray()
        self._name = ""
        self._event = bytearray()
        self._after_cr = False
        self._total_bytes = 0
        self.has_fields = False
        """Whether any line has been a field of a server-sent event, or a comment."""
        self.opening = b""
        self.stray = bytearray()
        """Bytes outside any event, such as an error or a web page in place of the stream."""

    def feed(self, chunk: bytes) -> list[ServerEvent]:
        """Return each event that this chunk completes."""
        self.opening += chunk[: _EXCERPT_BYTES - len(self.opening)]
        self._total_bytes += len(chunk)
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        events: list[ServerEvent] = []
        lines = chunk.splitlines()
        unended = lines.pop() if lines and not chunk.endswith((b"\n", b"\r")) else b""
        if lines and self._line:
            lines[0] = bytes(self._line) + lines[0]
            self._line.clear()
        self._line += unended
        for line in lines:
            self._take(line.removeprefix(codecs.BOM_UTF8).lstrip(), events)
        if len(self._line) + len(self._event) + len(self.stray) > MAX_EVENT_BYTES:
            raise TooLongError(f"one piece of it is over {MAX_EVENT_BYTES >> 20} MiB")
        if self._total_bytes > MAX_STREAM_BYTES:
            raise TooLongError(f"it is over {MAX_STREAM_BYTES >> 20} MiB")
        return events

    def flush(self) -> list[ServerEvent]:
        """Return the last event, which a server may have left unterminated."""
        return self.feed(b"\n\n\n")

    def _take(self, line: bytes, events: list[ServerEvent]) -> None:
        field, colon, value = line.partition(b":")
        if self.stray.startswith((b"<", b"{", b"[")):  # The rest is a page or one JSON document.
            self.stray += line + b"\n"
        elif not line:
            self._dispatch(events)
        elif colon and field in (b"data", b"event", b"error", b"id", b"retry", b""):
            self.has_fields = True
            self._take_field(field, value.lstrip(), events)
        elif self._is_continued_by(line):
            self._event += b"\n" + line
        elif line == b"[DONE]" or (line.startswith(b"{") and line.rstrip().endswith(b"}")):
            self._dispatch(events)
            self._event += line
            self._dispatch(events)
        elif line.startswith((b"{", b"[")) or not _FILLER.fullmatch(line.decode(errors="replace")):
            self._dispatch(events)
            self.stray += line + b"\n"

    def _take_field(self, field: bytes, value: bytes, events: list[ServerEvent]) -> None:
        """Read a field, and end the last event if the blank line after it was left out."""
        if field == b"event":
            if self._name:
                self._dispatch(events)
            self._name = value.strip().decode(errors="replace")
        elif field == b"data" and self._is_continued_by(value):
            self._event += b"\n" + value
        elif field in (b"data", b"error"):
            self._dispatch(events)
            self._event += value
            if field == b"error":  # Older builds of llama.cpp report a failure this way.
                self._name = "error"
            elif value == b"[DONE]":
                self._dispatch(events)

    def _is_continued_by(self, line: bytes) -> bool:
        """Whether the event's JSON can go on with this line."""
        if not self._event.startswith((b"{", b"[")):
            return False
        may_be_whole = self._event[-8:].rstrip().endswith((b"}", b"]"))
        return not may_be_whole or line.startswith((b",", b"}", b"]"))

    def _dispatch(self, events: list[ServerEvent]) -> None:
        # A name outlasts a blank line, because some gateways put one between it and its data.
        if self._event:
            events.append((self._name, bytes(self._event)))
            self._name = ""
            self._event.clear()


class Decoder:
    def __init__(
        self,
        wire: WireProtocol,
        reply: ReplyBuilder,
        server: str,
        classify: Callable[[str], ProviderError],
    ) -> None:
        self._read = wire.reader(reply)
        self._reply = reply
        self._framer = Framer()
        self._server = server
        self._classify = classify

    def feed(self, chunk: bytes) -> Iterator[StreamItem]:
        try:
            events = self._framer.feed(chunk)
        except TooLongError as error:
            raise ProviderError(
                ErrorCode.SERVER_FAILED,
                f"Ullage stopped reading the reply from {self._server}, because {error}. "
                "Check that base_url and api_backend in config.toml are right.",
            ) from error
        for name, data in events:
            yield from self._take(name, data)
        if arguments := self._reply.new_arguments():
            yield ArgumentsGrew(arguments)

    def finish(self) -> Iterator[StreamItem]:
        """At the response's end, yield what is left and the whole reply, or raise the failure."""
        framer, reply = self._framer, self._reply
        for name, data in framer.flush():
            yield from self._take(name, data, may_be_cut=True)
        stray = bytes(framer.stray).strip()
        has_begun = framer.has_fields or any(reply.progress)
        if has_begun and b"error" in stray.lower() and not reply.reason:
            raise self._classify(stray.decode(errors="replace"))
        if not (has_begun or stray.startswith(b"<")):
            yield from self._take("", stray)
        if reply.reason or (reply.closed and reply.may_omit_reason):
            yield from reply.flush()
            yield reply.finished()
        elif framer.opening.strip() and not has_begun:
            raise self._not_understood(framer.opening.strip(), retryable=False)
        else:
            raise ProviderError(
                ErrorCode.CONNECTION_FAILED,
                f"The reply from {self._server} broke off before its end. Send again.",
                retryable=True,
            )

    def _take(self, name: str, data: bytes, *, may_be_cut: bool = False) -> Iterator[StreamItem]:
        """Read an event, which may hold several JSON values with or without `data:` between."""
        text, at = data.decode(errors="replace"), 0
        if name == "error" and not self._reply.closed:
            raise self._classify(text)
        while at < len(text) and not self._reply.closed:
            if gap := _BETWEEN_VALUES.match(text, at):
                at = gap.end()
            if _DONE.match(text, at):
                self._reply.closed = True
                return
            try:
                value, end = _parse_at(text, at)
            except (ValueError, RecursionError):
                value, end = None, len(text)
            values = value if isinstance(value, list) else [value]
            if values and all(isinstance(each, dict) for each in values):
                for event in values:
                    yield from self._take_json(name, event, data)
            elif not (may_be_cut or _is_filler(name, text[at:end])):
                raise self._classify(text[at:])
            at = end

    def _take_json(self, name: str, event: Json, data: bytes) -> Iterator[StreamItem]:
        if name:
            event.setdefault("type", name)
        try:
            if _is_error(event):
                raise StreamError(event)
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


def _is_filler(name: str, text: str) -> bool:
    if text.startswith("{"):  # This is an event that was cut short.
        return False
    return bool(_FILLER.fullmatch(text) or re.fullmatch(_KEEP_ALIVE, name))


def _is_error(event: Json) -> bool:
    """Whether the event reports a failure, in any protocol's shape or in a web framework's."""
    if event.get("error") or "error" in (event.get("type"), event.get("object")):
        return True
    if event.get("choices") or "type" in event:
        return False
    status = event.get("base_resp") or event
    return bool(event.get("detail")) or any(
        status.get(key) not in (None, 0, 200, "0", "200") for key in ("code", "status_code")
    )
