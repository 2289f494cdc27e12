"""What the scripted provider can be told to answer, in no protocol's format."""

import json
from dataclasses import dataclass, field, replace

MEASURED = "measured"
HANG_UP = object()
"""A step that closes the connection without a word."""


@dataclass(frozen=True)
class Usage:
    input: int
    """The whole prompt, cached or not."""
    output: int
    cached: int = 0
    cache_write: int = 0
    reasoning: int = 0
    cost: float | None = None


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str
    id: str | None = None


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple[Call, ...] = ()
    reasoning: str = ""
    usage: Usage | tuple[int, int] | str | None = MEASURED
    """A `Usage`, a pair of input and output, or None for a server that reports nothing."""
    length: bool = False
    """End as a reply does that has reached the limit on output."""
    headers: dict = field(default_factory=dict)
    chunk_chars: int = 16
    delay_s: float = 0
    """The pause before each chunk."""
    interruption: str | None = None
    after_chunks: int | None = None
    error_body: object = None

    def but(self, **changes):
        return replace(self, **changes)

    def slow(self, delay_s, chunk_chars=4):
        return self.but(delay_s=delay_s, chunk_chars=chunk_chars)

    def broken(self, after=None):
        """Drop the connection after so many chunks of content, or else after all of them."""
        return self.but(interruption="break", after_chunks=after)

    def stalled(self, after=None):
        """Say nothing more until `provider.release()`."""
        return self.but(interruption="stall", after_chunks=after)

    def idling(self, keep_alive, after=None):
        """Send nothing more but these bytes, again and again, until the client hangs up."""
        return self.but(interruption="idle", after_chunks=after, error_body=keep_alive)

    def failing(self, body, after=None):
        """End with an error inside the stream."""
        return self.but(interruption="error", after_chunks=after, error_body=body)


@dataclass(frozen=True)
class Raw:
    """A response that is sent just as it stands. A body that is not text is sent as JSON."""

    status: int
    body: object
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Overflow:
    window: int | None


def reply(text="", *calls, **options):
    """Text, and then any `call`s. The options are `Reply`'s fields."""
    return Reply(text, tuple(each for step in calls for each in step.calls), **options)


def call(name, /, **arguments):
    return raw_call(name, json.dumps(arguments))


def raw_call(name, arguments, call_id=None):
    """A call whose arguments are this very text, which need not be JSON."""
    return Reply(calls=(Call(name, arguments, call_id),))


def calls(*steps, **options):
    """Several `call`s in one reply."""
    return reply("", *steps, **options)


def error(status, body="Something went wrong.", headers=None):
    """A refusal. Text becomes the message of an error object; use `Raw` for a bare body."""
    if isinstance(body, str):
        body = {"error": {"message": body}}
    return Raw(status, body, headers or {})


def overflow(window=None):
    """A refusal for size, which states the window if it is given one."""
    return Overflow(window)
