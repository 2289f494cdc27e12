"""Encodes a conversation as a protocol's messages, repairing invalid ones and caching the rest."""

import hashlib
import json
import operator
import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, compress, count, pairwise

from pydantic_core import from_json

from ullage.domain.messages import (
    AssistantMessage,
    Image,
    Message,
    Note,
    ToolCall,
    ToolResult,
    UserMessage,
)
from ullage.providers.dialect import Dialect, Quirk
from ullage.providers.wire import (
    NOTE_START,
    OWN_IDS,
    BlockPosition,
    EncodedExchange,
    Exchange,
    WireProtocol,
)
from ullage_daemon.protocol.records import record

_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_DOTTED_ID = re.compile(r"[A-Za-z0-9_.:-]{1,100}")
_OWN_ID = re.compile(r"[!-~]+")
_KIMI_ID = re.compile(r"(functions\.[\w-]+):\d+")
_SHORT_ID = re.compile(r"[A-Za-z0-9]{9}")
_CONTINUE = Note(text="Continue.")


@record
class _CachedExchange:
    begin: int
    end: int
    exchange: Exchange


class HistoryEncoder:
    """Encodes one conversation in one dialect, and caches the prefix that is unchanged."""

    def __init__(self, wire: WireProtocol, dialect: Dialect) -> None:
        self._wire = wire
        self._dialect = dialect
        self._messages: Sequence[Message] = ()
        self._kept: list[_CachedExchange] = []
        self._encoded: list[EncodedExchange] = []
        self._call_ids: set[str] = set()

    def encode(
        self, messages: Sequence[Message], cache_points: Sequence[int] = ()
    ) -> Sequence[EncodedExchange]:
        self._forget_what_changed(messages)
        start = self._kept[-1].end if self._kept else 0
        replies = [at for at in range(start, len(messages)) if _has_content(messages[at])]
        opening = [] if self._kept else [0]
        for begin, end in pairwise([*opening, *replies, len(messages)]):
            exchange = self._exchange(messages[begin:end])
            self._kept.append(_CachedExchange(begin, end, exchange))
            self._encoded.append(EncodedExchange(self._wire.encode(exchange, self._dialect)))
        self._messages = tuple(messages)
        encoded = list(self._encoded)
        for point in cache_points:
            at = bisect_left(self._kept, point, key=lambda kept: kept.end)
            if place := self._place(self._kept[at], point):
                encoded[at] = replace(encoded[at], cache_points=(*encoded[at].cache_points, place))
        return encoded

    def _place(self, kept: _CachedExchange, point: int) -> BlockPosition | None:
        """Find where the first `point` messages end, by encoding their exchange only that far."""
        user_parts = _all_user_parts(self._messages[kept.begin : point])
        start = replace(kept.exchange, user_parts=user_parts)
        if not (start.user_parts or start.results):
            return None
        return EncodedExchange(self._wire.encode(start, self._dialect)).end

    def _forget_what_changed(self, messages: Sequence[Message]) -> None:
        differing = compress(count(), map(operator.is_not, self._messages, messages))
        shared = next(differing, min(len(self._messages), len(messages)))
        while self._kept:
            end = self._kept[-1].end
            if 0 < end <= shared and (end == len(messages) or _has_content(messages[end])):
                return
            self._call_ids.difference_update(call.id for call in self._kept.pop().exchange.calls)
            self._encoded.pop()

    def _exchange(self, messages: Sequence[Message]) -> Exchange:
        first = messages[0] if messages else None
        reply = first if isinstance(first, AssistantMessage) and _has_content(first) else None
        originals = reply.tool_calls if reply else ()
        pattern = self._id_pattern(reply)
        calls = [self._valid(call, pattern) for call in originals]
        ids = {old.id: new.id for old, new in zip(originals, calls, strict=True)}
        results = [
            _renamed(result, ids.get(result.call_id, result.call_id))
            for result in messages
            if isinstance(result, ToolResult)
        ]
        user_parts = _all_user_parts(messages)
        # Most protocols refuse a reply that nothing precedes or follows.
        if not (user_parts or results):
            user_parts = _user_parts(_CONTINUE)
        return Exchange(reply, calls, results, user_parts)

    def _id_pattern(self, reply: AssistantMessage | None) -> re.Pattern[str]:
        """The call ids of this reply that the server will take as they are."""
        if Quirk.SHORT_IDS in self._dialect:
            return _SHORT_ID
        state = reply and self._dialect.state_of(reply)
        if isinstance(state, dict) and OWN_IDS in state:
            return _OWN_ID
        return _DOTTED_ID if Quirk.DOTTED_IDS in self._dialect else _ID

    def _valid(self, call: ToolCall, pattern: re.Pattern[str]) -> ToolCall:
        """Repair a call so that any server accepts it, even if another model made it badly."""
        call_id = call.id
        # Kimi numbers its calls by those that it sees, so after a fold it may repeat an id.
        if (kimi_id := _KIMI_ID.fullmatch(call_id)) and pattern.fullmatch(call_id):
            numbered = (f"{kimi_id[1]}:{number}" for number in count(len(self._call_ids)))
            call_id = next(id_ for id_ in chain([call_id], numbered) if id_ not in self._call_ids)
        while call_id in self._call_ids or not pattern.fullmatch(call_id):
            call_id = hashlib.sha256(f"{call_id!a} {len(self._call_ids)}".encode()).hexdigest()[:9]
        self._call_ids.add(call_id)
        return ToolCall(
            id=call_id,
            name=re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unnamed",
            arguments=call.arguments if _is_object(call.arguments) else "{}",
        )


def _has_content(message: Message) -> bool:
    """Whether this is a reply with anything in it. Providers refuse an empty one."""
    return isinstance(message, AssistantMessage) and bool(
        message.tool_calls or message.text.strip()
    )


def _all_user_parts(messages: Sequence[Message]) -> list[str | Image]:
    return [part for message in messages for part in _user_parts(message)]


def _user_parts(message: Message) -> list[str | Image]:
    """Split a message into parts. Models read best an image after its name and before the text."""
    if not isinstance(message, UserMessage | Note):
        return []
    words: list[str | Image] = [message.text] if message.text.strip() else []
    if isinstance(message, Note):
        # A note may quote a command's output, which must not be able to end the note.
        text = message.text.replace("</ullage_note", "<\\/ullage_note")
        return words and [f"{NOTE_START}\n{text}\n</ullage_note>"]
    images: list[str | Image] = []
    for each in message.attachments:
        images += [f"{each.name}:", each.image] if each.image else []
    return images + words


def _renamed(result: ToolResult, call_id: str) -> ToolResult:
    text = result.text if result.text.strip() else "(no output)"
    return result.model_copy(update={"call_id": call_id, "text": text})


def _is_object(arguments: str) -> bool:
    try:
        value = from_json(arguments.encode())  # This refuses deep nesting and lone surrogates.
        json.dumps(value, allow_nan=False)  # Servers read neither NaN nor 1e999.
    except ValueError:
        return False
    return isinstance(value, dict)
