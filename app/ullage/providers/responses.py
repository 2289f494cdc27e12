"""OpenAI's Responses protocol, which xAI also prefers. Nothing is stored on the server."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from ullage.domain.live import CallBegun
from ullage.domain.messages import AssistantMessage, Image, ToolCall, ToolResult
from ullage.domain.text import fix_surrogates
from ullage.providers import wire
from ullage.providers.dialect import Dialect, Quirk
from ullage.providers.interface import ModelRequest, RequestBody, StreamItem
from ullage.providers.reasoning import for_responses
from ullage.providers.reply import OpenCall, ReplyBuilder, StreamError, in_order, openai_usage
from ullage.providers.wire import EncodedExchange, Exchange, Json

_UNFINISHED = ("incomplete", "failed", "cancelled")
_ENDINGS = ("completed", "done", *_UNFINISHED)
_BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}
# GPT needs breakpoints from 5.6 on. These models find any unchanged prefix, and take none.
_CACHES_ANY_PREFIX = re.compile(r"grok|gpt-(?:[34]|oss|5(?!\.[6-9]))|(?:^|/)o\d", re.IGNORECASE)


def url(base_url: str) -> str:
    return f"{base_url}/responses"


def encode(exchange: Exchange, dialect: Dialect) -> list[Json]:
    items: list[Json] = []
    if reply := exchange.reply:
        layout = dialect.state_of(reply) or _phases_of(reply, dialect)
        parts = list(in_order(reply.text, exchange.calls, layout))
        while parts[-1][0] is None:  # Reasoning is refused without the item that it led to.
            parts.pop()
        items += [_item(part, fields) for part, fields in parts]
    items += map(_output, exchange.results)
    groups = wire.as_messages(exchange.user_parts)
    return items + [{"role": "user", "content": _content(parts)} for parts in groups]


def _phases_of(reply: AssistantMessage, dialect: Dialect) -> list[Json]:
    """The layout of a reply whose reasoning is not sent. Its ids are refused without that.

    Without its `phase`, GPT takes a remark between calls for a final answer, and learns to stop.
    """
    if not (reply.echo and dialect.is_same_server(reply.echo.origin)):
        return []
    return [
        slot | {"fields": wire.present({"phase": slot["fields"].get("phase")})}
        for slot in reply.echo.payload
        if "text_end" in slot or "call" in slot
    ]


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
    limit = None if Quirk.NO_OUTPUT_LIMIT in dialect else request.max_output_tokens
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
        "max_output_tokens": limit,
        "temperature": request.temperature,
        "top_p": request.top_p,
        **for_responses(request, dialect),
        "prompt_cache_key": None if Quirk.NO_CACHE_KEY in dialect else request.conversation_id,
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
        """Each call, by its `call_id`, its item's id and its index. A server may omit any."""
        self._layout: list[Json] = []
        self._ended: list[Json] = []
        self._has_deltas = False
        """Whether the open message's text has been streamed."""
        reply.state = self._layout

    def __call__(self, event: Json) -> Iterator[StreamItem]:
        reply = self._reply
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta" if event.get("delta"):
                self._has_deltas = True
                add = reply.add_refusal if "refusal" in event["type"] else reply.add_text
                yield from add(event["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                yield reply.add_reasoning(event.get("delta") or "")
            case "response.reasoning_summary_part.added" if reply.reasoning.length:
                yield reply.add_reasoning("\n\n")
            case "response.output_item.added" if event["item"].get("type") == "function_call":
                yield from self._take_call(event["item"], event.get("output_index"), is_new=True)
            case "response.function_call_arguments.delta" if call := self._call_of(event):
                call.add(event.get("delta") or "")
            case "response.function_call_arguments.done" if call := self._call_of(event):
                call.replace(event.get("arguments") or call.whole_arguments())
            case "response.output_item.done":
                yield from self._end_item(event["item"], event.get("output_index"))
                self._has_deltas = self._has_deltas and event["item"].get("type") != "message"
            case str(kind) if kind.removeprefix("response.") in _ENDINGS:
                yield from self._end(event.get("response") or {}, kind.removeprefix("response."))
            case None if "output" in event:  # The server has ignored `stream`.
                yield from self._end(event, "completed")

    def _call_of(self, event: Json) -> OpenCall | None:
        """The call that an event is about. One that was never announced comes whole later."""
        keys = [event[key] for key in ("item_id", "output_index") if event.get(key) is not None]
        calls = map(self._calls.get, keys) if keys else reversed(self._reply.calls)
        return next(filter(None, calls), None)

    def _take_call(self, item: Json, index: object, *, is_new: bool) -> Iterator[StreamItem]:
        call = None if is_new else self._calls.get(item.get("call_id"))
        if call is None and not is_new and (unnamed := self._calls.get(index)):
            call = None if unnamed.id and item.get("call_id") else unnamed
        if call is None:
            call = self._reply.begin_call(item.get("call_id") or item.get("id"), item.get("name"))
            yield CallBegun(call.name)
        call.name = call.name or fix_surrogates(item.get("name") or "")
        keys = item.get("call_id"), item.get("id"), index
        self._calls |= {key: call for key in keys if key is not None}
        if item.get("arguments"):
            call.replace(item["arguments"])

    def _end_item(self, item: Json, index: object) -> Iterator[StreamItem]:
        reply = self._reply
        self._ended.append(item := wire.present(item))
        fields = wire.present({key: item.get(key) for key in ("id", "phase")})
        match item.get("type"):
            case "function_call":
                yield from self._take_call(item, index, is_new=False)
                self._layout.append({"call": True, "fields": fields})
            case "message":
                for part in () if self._has_deltas else item.get("content", ()):
                    if part.get("refusal"):
                        yield from reply.add_refusal(part["refusal"])
                    yield from reply.add_text(part.get("text") or "")
                self._layout.append({"text_end": reply.text.length, "fields": fields})
            case "reasoning":
                parts = item.setdefault("summary", []) or item.get("content", ())
                if parts and not reply.reasoning.length:
                    yield reply.add_reasoning("\n\n".join(part.get("text") or "" for part in parts))
                self._layout.append({"fields": item})

    def _end(self, response: Json, ending: str) -> Iterator[StreamItem]:
        yield from openai_usage(response.get("usage") or {}, "input", "output")
        # Some servers name every last event `completed`, and tell the truth only in `status`.
        is_unfinished = response.get("status") in _UNFINISHED
        status = response["status"] if is_unfinished else ending.replace("done", "completed")
        if status == "failed" or response.get("error"):
            raise StreamError({"error": response.get("error")})
        if status == "incomplete":
            status = (response.get("incomplete_details") or {}).get("reason") or "length"
        self._reply.end(status)
        yield from self._catch_up(response.get("output") or ())
        self._drop_unsendable_reasoning()
        self._reply.closed = True

    def _catch_up(self, output: Sequence[Json]) -> Iterator[StreamItem]:
        """Take what only the last event holds: whole items, or on Azure the encrypted reasoning."""
        ended: dict[object, deque[Json]] = defaultdict(deque)
        for item in self._ended:
            ended[item.get("type")].append(item)
        for index, item in enumerate(output):
            if not (same_kind := ended[item.get("type")]):
                yield from self._end_item(item, index)
            elif not (known := same_kind.popleft()).get("encrypted_content"):
                known |= wire.present({"encrypted_content": item.get("encrypted_content")})

    def _drop_unsendable_reasoning(self) -> None:
        """Nothing is stored on the server, so it refuses a bare id, and the ids that follow one."""
        kept = [
            slot
            for slot in self._layout
            if (item := slot["fields"]).get("type") != "reasoning"
            or item.get("encrypted_content")
            or item.get("content")
        ]
        if len(kept) < len(self._layout):
            self._layout[:] = kept
            for slot in kept:
                if "type" not in slot["fields"]:
                    slot["fields"].pop("id", None)


reader = ResponsesReader
