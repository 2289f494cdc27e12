"""What each protocol's module provides, and the JSON that they all read and write."""

import importlib
import json
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, Protocol, cast

from ullage.domain.messages import AssistantMessage, Image, ToolCall, ToolResult, ToolSchema
from ullage.providers.dialect import Dialect
from ullage.providers.interface import ModelRequest, RequestBody, StreamItem
from ullage.providers.reply import ReplyBuilder
from ullage.settings.schema import Backend
from ullage_daemon.protocol.records import record

Json = dict[str, Any]
BlockPosition = tuple[int, int]
"""The index of a message in an exchange, and of a block in that message."""

NOTE_START = "<ullage_note>"
OWN_IDS = "own_ids"
"""With this key in its provider state, a reply's call ids go back to its model unchanged."""

_MOST_CACHE_MARKS = 4
_CLAUDE_MARK = {"cache_control": {"type": "ephemeral"}}

_to_text = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


@record
class Exchange:
    """A reply and all that the model is told before its next one, made valid for any protocol."""

    reply: AssistantMessage | None
    """The model's reply, or None for what comes before the first reply."""
    calls: Sequence[ToolCall]
    results: Sequence[ToolResult]
    user_parts: Sequence[str | Image]
    """The user's messages and images, and the app's notes."""


@record
class EncodedExchange:
    """An exchange as one protocol's messages."""

    messages: Sequence[Json]
    cache_points: tuple[BlockPosition, ...] = ()
    """Where the prompt wants cache entries, each as the place of the last block before it."""

    @cached_property
    def data(self) -> bytes:
        return b",".join(map(to_bytes, self.messages))

    @property
    def end(self) -> BlockPosition:
        content = self.messages[-1].get("content")
        return len(self.messages) - 1, len(content) - 1 if isinstance(content, list) else 0

    def marked(self, places: Iterable[BlockPosition], mark: Json) -> "EncodedExchange":
        """Add `mark` to the blocks at these places. A bare text becomes a block for that."""
        messages = list(self.messages)
        for at, block_at in places:
            content = messages[at]["content"]
            blocks = [text_block(content)] if isinstance(content, str) else [*content]
            block_at = min(block_at, len(blocks) - 1)
            blocks[block_at] = blocks[block_at] | mark
            messages[at] = messages[at] | {"content": blocks}
        return EncodedExchange(messages)


class WireProtocol(Hashable, Protocol):
    """One protocol. Each is a module with these four names."""

    @property
    def reader(self) -> Callable[[ReplyBuilder], Callable[[Json], Iterator[StreamItem]]]:
        """The class whose instances read one stream's events into a reply."""

    def url(self, base_url: str) -> str: ...

    def encode(self, exchange: Exchange, dialect: Dialect) -> list[Json]: ...

    def body(
        self, request: ModelRequest, dialect: Dialect, history: Sequence[EncodedExchange]
    ) -> RequestBody: ...


@cache
def wire_of(backend: Backend) -> WireProtocol:
    """Import a protocol's module at its first use, since most runs need only one."""
    return cast(WireProtocol, importlib.import_module(f"ullage.providers.{backend}"))


def to_bytes(value: object) -> bytes:
    # A lone surrogate, as from a file name that is not UTF-8, would get the request refused.
    return _to_text(value).encode(errors="replace")


def assemble(
    fields: Mapping[str, Any], key: str, history: Iterable[EncodedExchange]
) -> RequestBody:
    """A request's body: the fields that have a value, and under `key` the messages."""
    pieces = [to_bytes(present(fields))[:-1], b',"%s":[' % key.encode()]
    for exchange in history:
        pieces += (exchange.data, b",")
    pieces[-1] = b"]}"
    return RequestBody(pieces)


def present(fields: Mapping[str, Any]) -> Json:
    return {key: value for key, value in fields.items() if value not in (None, [], {})}


def with_cache_marks(
    system: Sequence[EncodedExchange], history: Sequence[EncodedExchange]
) -> tuple[list[EncodedExchange], list[EncodedExchange]]:
    """Tell Claude where to keep cache entries, by the four marks that matter most.

    The last request's end comes last, as Claude finds it anyway unless it is over 20 blocks back.
    """
    marked, last = [*system, *history], len(system) + len(history) - 1
    wanted = [
        (last, marked[last].end),
        *((at, place) for at, each in enumerate(marked) for place in each.cache_points),
        *((at, marked[at].end) for at in (0, last - 1) if at >= 0),
    ]
    for at, place in list(dict.fromkeys(wanted))[:_MOST_CACHE_MARKS]:
        marked[at] = marked[at].marked([place], _CLAUDE_MARK)
    return marked[: len(system)], marked[len(system) :]


def system_message(text: str) -> list[EncodedExchange]:
    return [EncodedExchange([{"role": "system", "content": text}])] if text else []


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.base64}"


def function_of(tool: ToolSchema) -> Json:
    return {"name": tool.name, "description": tool.description, "parameters": dict(tool.parameters)}


def as_messages(user_parts: Sequence[str | Image]) -> list[Sequence[str | Image]]:
    """A message for each text or, where there are images, one that keeps all in order."""
    return [user_parts] if images_in(user_parts) else [[text] for text in user_parts]


def images_in(user_parts: Sequence[str | Image]) -> list[Image]:
    return [part for part in user_parts if isinstance(part, Image)]


def words_in(user_parts: Sequence[str | Image]) -> str:
    return "\n\n".join(part for part in user_parts if isinstance(part, str))
