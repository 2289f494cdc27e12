"""Turns the bytes of one accepted response into stream items, and judges how it ended."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from ullage.providers.framing import Framer, TooLongError
from ullage.providers.interface import ArgumentsGrew, ErrorCode, ProviderError, StreamItem
from ullage.providers.reply import ReplyBuilder, StreamError
from ullage.providers.wire import WireProtocol

_EXCERPT_BYTES = 300
_parse = json.JSONDecoder(strict=False).decode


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
        self._heard = False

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
        """What is left once the response has ended: the whole reply, or else the failure."""
        for data in self._framer.flush():
            yield from self._take(data, last=True)
        stray, heard = bytes(self._framer.stray).strip(), self._heard
        if stray and not self._ended and not stray.startswith(b"<"):
            yield from self._take(
                stray.removeprefix(b"error:"), last=heard and b"error" not in stray
            )
        if self._ended:
            yield from self._reply.flush()
            yield self._reply.finished()
        elif stray and not heard:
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
            raise self._classify(text)
        self._heard = True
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
