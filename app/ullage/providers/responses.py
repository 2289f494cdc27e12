"""OpenAI's Responses protocol, which xAI also prefers. Nothing is stored on the server."""

import re
from collections.abc import Iterator, Sequence

from ullage.domain.live import CallBegun
from ullage.domain.messages import Image, ToolCall, ToolResult
from ullage.providers import wire
from ullage.providers.dialect import Dialect, Quirk
from ullage.providers.interface import ModelRequest, RequestBody, StopReason, StreamItem
from ullage.providers.reasoning import for_responses
from ullage.providers.reply import (
    OpenCall,
    ReplyBuilder,
    StreamError,
    in_order,
    openai_usage,
    stop_reason,
)
from ullage.providers.wire import EncodedExchange, Exchange, Json

_BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}
# GPT needs breakpoints from 5.6 on. These models find any unchanged prefix, and take none.
_CACHES_ANY_PREFIX = re.compile(r"grok|gpt-(?:[34]|oss|5(?!\.[6-9]))|(?:^|/)o\d", re.IGNORECASE)


def url(base_url: str) -> str:
    return f"{base_url}/responses"


def encode(exchange: Exchange, dialect: Dialect) -> list[Json]:
    items: list[Json] = []
    if reply := exchange.reply:
        parts = list(in_order(reply.text, exchange.calls, dialect.state_of(reply)))
        while parts[-1][0] is None:  # Reasoning is refused without the item that it led to.
            parts.pop()
        items += [_item(part, fields) for part, fields in parts]
    items += map(_output, exchange.results)
    groups = wire.as_messages(exchange.user_parts)
    return items + [{"role": "user", "content": _content(parts)} for parts in groups]


def _content(parts: Sequence[str | Image]) -> str | list[Json]:
    """A note is always a list, so that it reads the same with a breakpoint and without."""
    if not (wire.images_in(parts) or wire.words_in(parts).startswith(wire.NOTE_START)):
        return wire.words_in(parts)
    return [
        {"type": "input_text", "text": part}
        if isinstance(part, str)
        else {"type": "input_image", "image_url": wire.data_url(part), "detail": "auto"}
        for part in parts
    ]


def _item(part: str | ToolCall | None, fields: Json) -> Json:
    match part:
        case ToolCall():
            call = {"call_id": part.id, "name": part.name, "arguments": part.arguments}
            return {"type": "function_call", **call, **fields}
        case str() if "id" in fields:
            content = [{"type": "output_text", "text": part, "annotations": []}]
            message = {"type": "message", "role": "assistant", "status": "completed"}
            return {**message, "content": content, **fields}
        case str():
            return {"type": "message", "role": "assistant", "content": part, **fields}
    return fields


def _output(result: ToolResult) -> Json:
    output = _content([result.text, result.image]) if result.image else result.text
    return {"type": "function_call_output", "call_id": result.call_id, "output": output}


def body(
    request: ModelRequest, dialect: Dialect, history: Sequence[EncodedExchange]
) -> RequestBody:
    prompt = request.prompt
    # The system text is an item, because xAI does not take `instructions`.
    system = wire.system_message(prompt.system)
    include = None if Quirk.NO_ENCRYPTED_REASONING in dialect else ["reasoning.encrypted_content"]
    if Quirk.NO_CACHE_CONTROL not in dialect and not _CACHES_ANY_PREFIX.search(request.model):
        history = [_with_breakpoints(each) if each.cache_points else each for each in history]
    fields = {
        "model": request.model,
        "stream": True,
        "store": False,
        "include": include,
        # Strict, the default here, would make every optional argument a required one.
        "tools": [
            {"type": "function", **wire.function_of(t), "strict": False} for t in prompt.tools
        ],
        "max_output_tokens": request.max_output_tokens,
        "temperature": request.temperature,
        "top_p": request.top_p,
        **for_responses(request, dialect),
        "prompt_cache_key": request.conversation_id,
    }
    if Quirk.CHATGPT_PLAN in dialect:
        system = _plan_preamble(prompt.system, fields["tools"])
        fields |= dict.fromkeys(("tools", "max_output_tokens", "temperature", "top_p"))
    return wire.assemble(fields, "input", [*system, *history])


def _plan_preamble(system: str, tools: object) -> list[EncodedExchange]:
    """A ChatGPT plan takes no `system` item, and takes functions only inside an item."""
    items: list[Json] = []
    if tools:
        items.append({"type": "additional_tools", "role": "developer", "tools": tools})
    if system:
        items.append({"role": "developer", "content": system})
    return [EncodedExchange([item]) for item in items]


def _with_breakpoints(exchange: EncodedExchange) -> EncodedExchange:
    """Mark the note at or before each cache point. GPT finds earlier requests' ends itself."""
    notes = [
        at
        for at, item in enumerate(exchange.messages)
        if item.get("role") == "user" and _ends_in_text(item["content"])
    ]
    marked = {max((n for n in notes if n <= at), default=None) for at, _ in exchange.cache_points}
    return exchange.marked([(at, -1) for at in marked if at is not None], _BREAKPOINT)


def _ends_in_text(content: str | list[Json]) -> bool:
    return isinstance(content, list) and content[-1]["type"] == "input_text"


class ResponsesReader:
    def __init__(self, reply: ReplyBuilder) -> None:
        self._reply = reply
        self._calls: dict[object, OpenCall] = {}
        self._layout: list[Json] = []
        self._text_end = 0
        self._has_refused = False
        reply.state = self._layout

    def __call__(self, event: Json) -> Iterator[StreamItem]:
        reply = self._reply
        match event.get("type", "error" if event.get("error") else None):
            case "response.output_text.delta" | "response.refusal.delta" as kind:
                self._has_refused = self._has_refused or "refusal" in kind
                yield from reply.add_text(event["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                yield reply.add_reasoning(event["delta"])
            case "response.reasoning_summary_part.added" if reply.reasoning.length:
                yield reply.add_reasoning("\n\n")
            case "response.output_item.added" if event["item"].get("type") == "function_call":
                yield self._begin(event)
            case "response.function_call_arguments.delta":
                self._calls.get(event.get("output_index"), reply.calls[-1]).add(event["delta"])
            case "response.output_item.done":
                yield from self._end_item(event)
            case "response.completed" | "response.incomplete" | "response.failed":
                yield from self._end(event)
            case "error":
                raise StreamError(event)

    def _begin(self, event: Json) -> CallBegun:
        item = event["item"]
        call = self._reply.begin_call(item.get("call_id"), item.get("name"))
        self._calls[event.get("output_index")] = self._calls[item.get("call_id")] = call
        return CallBegun(call.name)

    def _end_item(self, event: Json) -> Iterator[StreamItem]:
        item, reply = event["item"], self._reply
        fields = wire.present({key: item.get(key) for key in ("id", "phase")})
        match item.get("type"):
            case "function_call":
                if item.get("call_id") not in self._calls:
                    yield self._begin(event)
                if item.get("arguments"):
                    call = self._calls[item.get("call_id")]
                    call.arguments.clear()
                    call.add(item["arguments"])
                self._layout.append({"call": True, "fields": fields})
            case "message":
                if reply.text.length == self._text_end:  # It came whole, with no deltas.
                    parts = item.get("content") or ()
                    yield from reply.add_text("".join(part.get("text") or "" for part in parts))
                self._text_end = reply.text.length
                self._layout.append({"text_end": self._text_end, "fields": fields})
            case "reasoning" if item.get("encrypted_content") or item.get("content"):
                kept = {key: value for key, value in item.items() if value is not None}
                self._layout.append({"fields": kept})

    def _end(self, event: Json) -> Iterator[StreamItem]:
        response = event.get("response") or {}
        yield from openai_usage(response.get("usage") or {}, "input", "output")
        if event["type"] == "response.failed":
            raise StreamError({"error": response.get("error")})
        self._reply.closed = True
        if "incomplete" in (event["type"].removeprefix("response."), response.get("status")):
            given = (response.get("incomplete_details") or {}).get("reason")
            self._reply.reason = stop_reason(given or "length")
        elif self._has_refused:
            self._reply.reason = StopReason.REFUSED


reader = ResponsesReader
