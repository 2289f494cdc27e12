"""Counts what tokenizers charge for, without one. A calibration turns the counts into tokens."""

import json
import operator
import string
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ullage.context.wording import as_sent
from ullage.domain.messages import (
    AssistantMessage,
    Message,
    Note,
    ToolCall,
    ToolResult,
    ToolSchema,
    UserMessage,
)


class TokenFeatures(NamedTuple):
    """Counts that add up, so that a prompt's measure is kept current one message at a time."""

    words: float = 0
    """Runs of letters, and each hump inside one, as in `camelCase`."""
    letters: float = 0
    long_runs: float = 0
    """This counts each 12 letters in a row, which no vocabulary holds as one word."""
    digits: float = 0
    symbols: float = 0
    symbol_runs: float = 0
    """Each 8 symbols in a row, as in a line of dashes, which is far cheaper than 8 apart."""
    spaces: float = 0
    line_ends: float = 0
    cjk_chars: float = 0
    other_chars: float = 0
    """Everything else beyond ASCII."""
    envelopes: float = 0
    """The template's markers around a message or a call."""
    images: float = 0
    reasoning_tokens: float = 0
    """This reasoning is sent back to the provider, which may or may not count it."""
    schema_bytes: float = 0
    prompts: float = 0
    """One for a whole prompt: the template's own preamble."""

    def plus(self, other: "TokenFeatures") -> "TokenFeatures":
        return TokenFeatures(*map(operator.add, self, other))

    def minus(self, other: "TokenFeatures") -> "TokenFeatures":
        return TokenFeatures(*map(operator.sub, self, other))


def total(measures: Iterable[TokenFeatures]) -> TokenFeatures:
    return TokenFeatures(*map(sum, zip(*measures, strict=True)))


def _classes() -> bytes:
    """A letter for each kind of byte. A character beyond ASCII is known by its first byte."""
    kinds = {
        "a": string.ascii_lowercase.encode(),
        "A": string.ascii_uppercase.encode(),
        "0": string.digits.encode(),
        " ": b" \t\r",
        "n": b"\n",
        "-": bytes(range(0x80, 0xC0)),
        "u": bytes(range(0xC0, 0x100)),
        "c": bytes(range(0xE3, 0xEE)),
    }
    table = bytearray(b"." * 256)
    for kind, members in kinds.items():
        for member in members:
            table[member] = ord(kind)
    return bytes(table)


_CLASSES = _classes()
_LETTERS_ONLY = bytes(ord("a" if chr(byte) in "aA" else " ") for byte in range(256))
_ENVELOPE = TokenFeatures(envelopes=1)

# The provider's module adds about this much to mark a note as the app's.
_NOTE_MARK = TokenFeatures(envelopes=1, words=4, letters=16, symbols=4)


def measure_text(text: str) -> TokenFeatures:
    classes = text.encode().translate(_CLASSES)
    letters = classes.translate(_LETTERS_ONLY)
    symbol_runs = classes.count(b"." * 8)
    return TokenFeatures(
        words=letters.count(b" a") + letters.startswith(b"a") + classes.count(b"aA"),
        letters=letters.count(b"a"),
        long_runs=letters.count(b"a" * 12),
        digits=classes.count(b"0"),
        symbols=classes.count(b".") - 8 * symbol_runs,
        symbol_runs=symbol_runs,
        spaces=classes.count(b" "),
        line_ends=classes.count(b"n"),
        cjk_chars=classes.count(b"c"),
        other_chars=classes.count(b"u"),
    )


def measure_call(call: ToolCall) -> TokenFeatures:
    return measure_text(f"{call.name} {call.arguments}")._replace(envelopes=3)


def measure_message(message: Message) -> TokenFeatures:
    """Measure a message without its reasoning, whose size only its request's usage can tell."""
    calls = message.tool_calls if isinstance(message, AssistantMessage) else ()
    return total([measure_words(message), *map(measure_call, calls)])


def measure_words(message: Message) -> TokenFeatures:
    """Measure a message without its tool calls."""
    if isinstance(message, UserMessage):
        sent = as_sent(message, 0)
        text = measure_text(" ".join([sent.text, *(image.name for image in sent.attachments)]))
        return text._replace(envelopes=1, images=len(sent.attachments))
    text = measure_text(message.text)
    if isinstance(message, ToolResult):
        return text._replace(envelopes=2, images=int(message.image is not None))
    return text.plus(_NOTE_MARK if isinstance(message, Note) else _ENVELOPE)


def measure_preamble(system: str, tools: Sequence[ToolSchema]) -> TokenFeatures:
    schemas = json.dumps([vars(tool) for tool in tools], separators=(",", ":")) if tools else ""
    return measure_text(system)._replace(envelopes=1, schema_bytes=len(schemas), prompts=1)
