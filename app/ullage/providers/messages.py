"""Anthropic's Messages protocol: encodes its requests and reads its streams."""

import json
from collections.abc import Iterator, Sequence

from ullage.domain.live import CallBegun
from ullage.domain.messages import Image, ToolCall, ToolResult
from ullage.domain.tokens import TokenCounts
from ullage.providers import wire
from ullage.providers.addresses import versioned
from ullage.providers.dialect import Dialect, Quirk
from ullage.providers.interface import ModelRequest, Reported, RequestBody, StreamItem
from ullage.providers.reasoning import for_messages
from ullage.providers.reply import OpenCall, ReplyBuilder, count, in_order, merge_usage
from ullage.providers.wire import EncodedExchange, Exchange, Json

# The protocol requires a limit, and every model allows this one.
_SAFE_OUTPUT_TOKENS = 4096


def url(base_url: str) -> str:
    return f"{versioned(base_url)}/messages"


def encode(exchange: Exchange, dialect: Dialect) -> list[Json]:
    # An error's result may hold only text, so its image follows the results.
    images = [result.image for result in exchange.results if result.is_error and result.image]
    blocks = [*map(_result, exchange.results), *map(_user_block, [*images, *exchange.user_parts])]
    messages = [{"role": "user", "content": blocks}]
    if reply := exchange.reply:
        parts = list(in_order(reply.text, exchange.calls, dialect.state_of(reply)))
        while parts[-1][0] is None:  # A reply may not end with thinking.
            parts.pop()
        messages.insert(0, {"role": "assistant", "content": [_block(*part) for part in parts]})
    return messages


def _block(part: str | ToolCall | None, fields: Json) -> Json:
    if isinstance(part, ToolCall):
        arguments = json.loads(part.arguments)
        return {"type": "tool_use", "id": part.id, "name": part.name, "input": arguments}
    return fields if part is None else wire.text_block(part)


def _user_block(part: str | Image) -> Json:
    if isinstance(part, str):
        return wire.text_block(part)
    source = {"type": "base64", "media_type": part.media_type, "data": part.base64}
    return {"type": "image", "source": source}


def _result(result: ToolResult) -> Json:
    block: Json = {"type": "tool_result", "tool_use_id": result.call_id, "content": result.text}
    if result.image and not result.is_error:
        block["content"] = [_user_block(result.text), _user_block(result.image)]
    return block | {"is_error": True} if result.is_error else block


def body(
    request: ModelRequest, dialect: Dialect, history: Sequence[EncodedExchange]
) -> RequestBody:
    prompt, limit = request.prompt, request.max_output_tokens or _SAFE_OUTPUT_TOKENS
    content = [wire.text_block(prompt.system)]
    system = [EncodedExchange([{"content": content}])] if prompt.system.strip() else []
    if Quirk.NO_CACHE_CONTROL not in dialect:
        system, history = wire.with_cache_marks(system, history)
    fields = {
        "model": request.model,
        "stream": True,
        "max_tokens": limit,
        "system": system and system[0].messages[0]["content"],
        "tools": [
            {"name": t.name, "description": t.description, "input_schema": dict(t.parameters)}
            for t in prompt.tools
        ],
        "temperature": request.temperature,
        "top_p": request.top_p,
        **for_messages(request, dialect, limit),
    }
    return wire.assemble(fields, "messages", history)


class MessagesReader:
    def __init__(self, reply: ReplyBuilder) -> None:
        self._reply = reply
        self._blocks: dict[object, Json] = {}
        self._calls: dict[object, OpenCall] = {}
        self._thoughts: list[str] = []
        self._thinking: Json = {}
        """The last thinking block, whose signature may come after its end."""
        self._layout: list[Json] = []
        self._usage: Json = {}

    def __call__(self, event: Json) -> Iterator[StreamItem]:
        match event.get("type"):
            case "content_block_delta":
                yield from self._add(event.get("index"), event["delta"])
            case "content_block_start":
                yield from self._begin(event.get("index"), event["content_block"])
            case "content_block_stop":
                self._end(event.get("index"))
            case "message_start":
                yield from self._count(event["message"].get("usage"))
            case "message" if "content" in event:  # The server has ignored `stream`.
                yield from self._take_message(event)
            case "message_delta":
                yield from self._count(event.get("usage"))
                yield from self._stop(event.get("delta") or {})
            case "message_stop":
                yield from self._stop({"stop_reason": "end_turn"})
                self._reply.closed = True

    def _take_message(self, message: Json) -> Iterator[StreamItem]:
        yield from self._count(message.get("usage"))
        for index, block in enumerate(message.get("content") or ()):
            yield from self._begin(index, block)
        yield from self._stop(message)

    def _stop(self, ending: Json) -> Iterator[StreamItem]:
        if reason := ending.get("stop_reason"):
            self._end_open_blocks()
            self._reply.end(reason)
        if reason == "refusal" and (why := (ending.get("stop_details") or {}).get("explanation")):
            yield from self._reply.add_refusal(f"\n\n{why}" if self._reply.text.length else why)

    def _end_open_blocks(self) -> None:
        """End the blocks for which the server sent no `content_block_stop`."""
        for index in list(self._blocks):
            self._end(index)

    def _begin(self, index: object, block: Json) -> Iterator[StreamItem]:
        self._end_open_blocks()
        self._blocks[index] = block
        if block.get("type") == "tool_use":
            self._calls[index] = self._reply.begin_call(block.get("id"), block.get("name"))
            if block.get("input"):
                self._calls[index].add(block["input"])
            yield CallBegun(self._calls[index].name)
        opening = wire.present({key: block.get(key) for key in ("text", "thinking")})
        yield from self._add(index, opening)

    def _add(self, index: object, delta: Json) -> Iterator[StreamItem]:
        if text := delta.get("text"):
            yield from self._reply.add_text(text)
        elif thought := delta.get("thinking"):
            self._thoughts.append(thought)
            yield self._reply.add_reasoning(thought)
        elif signature := delta.get("signature"):
            block = self._blocks.get(index) or self._thinking
            block["signature"] = (block.get("signature") or "") + signature
        elif delta.get("partial_json") and index in self._calls:
            self._calls[index].add(delta["partial_json"])

    def _end(self, index: object) -> None:
        block = self._blocks.pop(index, {})
        match block.get("type"):
            case "text":
                self._layout.append({"text_end": self._reply.text.length, "fields": {}})
            case "tool_use":
                self._layout.append({"call": True, "fields": {}})
            case "thinking" | "redacted_thinking" as kind:
                if kind == "thinking":
                    block["thinking"] = "".join(self._thoughts)
                    block["signature"] = block.get("signature") or ""
                self._thoughts.clear()
                self._thinking = block
                self._layout.append({"fields": block})
                self._reply.state = self._layout

    def _count(self, usage: Json | None) -> Iterator[Reported]:
        self._usage = merge_usage(self._usage, usage)
        counts = TokenCounts(
            fresh_input=count(self._usage, "input_tokens"),
            cache_read=count(self._usage, "cache_read_input_tokens"),
            cache_write=count(self._usage, "cache_creation_input_tokens"),
            output=count(self._usage, "output_tokens"),
            reasoning=count(self._usage, "output_tokens_details", "thinking_tokens"),
        )
        # With nonsense for the fresh input, the cached part would pass for the whole prompt.
        if counts.fresh_input or (counts.input and self._usage.get("input_tokens") == 0):
            yield Reported(counts)


reader = MessagesReader
