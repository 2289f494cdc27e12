"""OpenAI's Chat Completions, which nearly every provider and local server speaks."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from ullage.domain.live import CallBegun
from ullage.domain.messages import AssistantMessage, Image, ToolCall
from ullage.domain.text import fix_surrogates
from ullage.providers import wire
from ullage.providers.dialect import Dialect, Quirk
from ullage.providers.interface import ModelRequest, RequestBody, StreamItem
from ullage.providers.reasoning import for_chat_completions
from ullage.providers.reply import (
    OpenCall,
    ReplyBuilder,
    StreamError,
    count,
    merge_usage,
    openai_usage,
)
from ullage.providers.wire import EncodedExchange, Exchange, Json

# Gemini's own placeholder, for calls that another model made.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_REASONING_KEYS = ("reasoning_content", "reasoning", "reasoning_text")
# Kimi stops calling tools without its own ids, and LiteLLM keeps Gemini's signature inside one.
_MEANINGFUL_ID = re.compile(r"functions\.[\w-]+:\d+$|[\w-]+__thought__", re.ASCII)


def url(base_url: str) -> str:
    return f"{base_url}/chat/completions"


def encode(exchange: Exchange, dialect: Dialect) -> list[Json]:
    messages = [_assistant(exchange.reply, exchange.calls, dialect)] if exchange.reply else []
    images: list[str | Image] = []
    for result in exchange.results:
        messages.append({"role": "tool", "tool_call_id": result.call_id, "content": result.text})
        if result.image:  # A tool's message can hold only text.
            images += [f"The image from tool call {result.call_id}:", result.image]
    groups = wire.as_messages(exchange.user_parts)
    if images:
        groups.insert(0, images)
    if groups and Quirk.ALTERNATE_ROLES in dialect:
        groups = [[*images, *exchange.user_parts]]
        if exchange.results:
            messages.append({"role": "assistant", "content": "I have the results."})
    return messages + [{"role": "user", "content": _content(parts)} for parts in groups]


def _content(parts: Sequence[str | Image]) -> str | list[Json]:
    if not wire.images_in(parts):
        return wire.words_in(parts)
    return [
        wire.text_block(part)
        if isinstance(part, str)
        else {"type": "image_url", "image_url": {"url": wire.data_url(part)}}
        for part in parts
    ]


def _assistant(reply: AssistantMessage, calls: Sequence[ToolCall], dialect: Dialect) -> Json:
    state = dialect.state_of(reply) or {}
    content = reply.text if reply.text.strip() else None
    message: Json = {"role": "assistant", "content": content, **state.get("fields", {})}
    if Quirk.ALWAYS_REASONING in dialect:
        message["reasoning_content"] = " "  # Some refuse an empty one.
    key = state.get("reasoning_key") if reply.reasoning else None
    if key == "content":
        thinking = {"type": "thinking", "thinking": [wire.text_block(reply.reasoning)]}
        thinking |= wire.present({"signature": state.get("signature")})
        message["content"] = [thinking, wire.text_block(content)] if content else [thinking]
    elif key and "reasoning_details" not in message:
        message[key] = reply.reasoning
    placeholder = {"0": _UNSIGNED} if Quirk.THOUGHT_SIGNATURES in dialect else {}
    extras = state.get("extra_content") or placeholder
    for number, call in enumerate(calls):
        function = {"name": call.name, "arguments": call.arguments}
        entry: Json = {"id": call.id, "type": "function", "function": function}
        if extra := extras.get(str(number)):
            entry["extra_content"] = extra
        message.setdefault("tool_calls", []).append(entry)
    return message


def body(
    request: ModelRequest, dialect: Dialect, history: Sequence[EncodedExchange]
) -> RequestBody:
    prompt = request.prompt
    system = wire.system_message(prompt.system)
    if "claude" in request.model.lower() and Quirk.NO_CACHE_CONTROL not in dialect:
        system, history = wire.with_cache_marks(system, history)
    cache_key = None if Quirk.NO_CACHE_KEY in dialect else request.conversation_id
    limit_key = "max_completion_tokens" if Quirk.MAX_COMPLETION_TOKENS in dialect else "max_tokens"
    fields = {
        "model": request.model,
        "stream": True,
        "stream_options": None if Quirk.NO_STREAM_OPTIONS in dialect else {"include_usage": True},
        "tools": [
            {"type": "function", "function": wire.function_of(tool)} for tool in prompt.tools
        ],
        limit_key: None if Quirk.NO_OUTPUT_LIMIT in dialect else request.max_output_tokens,
        "temperature": request.temperature,
        "top_p": request.top_p,
        **for_chat_completions(request, dialect),
        "prompt_cache_key": cache_key if Quirk.CACHE_KEY in dialect else None,
        "session_id": cache_key if Quirk.SESSION_ID in dialect else None,
    }
    return wire.assemble(fields, "messages", [*system, *history])


class ChatCompletionsReader:
    def __init__(self, reply: ReplyBuilder) -> None:
        self._reply = reply
        self._numbers: dict[str, int] = {}
        """Each call's place in the reply, by the server's index."""
        self._usage: Json = {}
        self._state: Json = {}
        self._has_streamed = False
        reply.may_omit_reason = True
        reply.state = self._state

    def __call__(self, event: Json) -> Iterator[StreamItem]:
        groq = event.get("x_groq") or {}
        if groq.get("error"):
            raise StreamError(groq)
        choices = (event.get("choices") or ())[:1]
        usage = event.get("usage") or groq.get("usage") or (choices and choices[0].get("usage"))
        if usage := usage or _usage_from_timings(event):
            self._usage = merge_usage(self._usage, usage)
            yield from openai_usage(self._usage, "prompt", "completion")
        for choice in choices:
            delta = choice.get("delta") or wire.present({"content": choice.get("text")})
            # A server that ignores `stream` sends the whole message, and some repeat it at the end.
            if choice.get("message") and not self._has_streamed and not _has_content(delta):
                delta = choice["message"]
            self._has_streamed = self._has_streamed or _has_content(delta)
            yield from self._delta(delta)
            reason = choice.get("finish_reason")
            if reason == "error" or choice.get("error"):
                raise StreamError(choice)
            if reason:
                self._reply.end(reason)

    def _delta(self, delta: Json) -> Iterator[StreamItem]:
        yield from self._reasoning(delta)
        content = delta.get("content")
        if isinstance(content, list | dict):
            yield from self._parts(_as_list(content))
        elif content:
            yield from self._reply.add_text(content)
        if refusal := delta.get("refusal"):
            yield from self._reply.add_refusal(refusal)
        if pieces := delta.get("tool_calls"):
            for piece in _as_list(pieces):
                yield from self._call(piece)
        elif function := delta.get("function_call"):  # This is the protocol's older form.
            yield from self._call({"index": 0, "function": function})

    def _reasoning(self, delta: Json) -> Iterator[StreamItem]:
        for key in _REASONING_KEYS:
            if reasoning := delta.get(key):
                self._state["reasoning_key"] = key
                yield self._reply.add_reasoning(reasoning)
                break
        for key in ("reasoning_details", "thinking_blocks"):
            for block in delta.get(key) or ():
                _merge_reasoning(self._state.setdefault("fields", {}).setdefault(key, []), block)

    def _parts(self, parts: list[Json]) -> Iterator[StreamItem]:
        """Mistral sends text and reasoning as a list of parts."""
        for part in parts:
            if part.get("text"):
                yield from self._reply.add_text(part["text"])
            for thought in _as_list(part.get("thinking") or []):
                self._state["reasoning_key"] = "content"
                text = thought if isinstance(thought, str) else thought.get("text")
                yield self._reply.add_reasoning(text or "")
            if part.get("signature"):
                self._state["signature"] = part["signature"]

    def _call(self, piece: Json) -> Iterator[StreamItem]:
        calls, function = self._reply.calls, piece.get("function") or {}
        name = fix_surrogates(function.get("name") or "")
        if not (name or piece.get("id") or function.get("arguments") or piece.get("extra_content")):
            return
        number = self._number_of(piece, name)
        if number is None:
            number = len(calls)
            self._reply.begin_call(piece.get("id"), None)
        call = calls[number]
        self._numbers[str(piece.get("index"))] = number
        call.id = call.id or fix_surrogates(str(piece.get("id") or ""))
        if piece.get("id") and _MEANINGFUL_ID.match(call.id):
            self._state[wire.OWN_IDS] = True
        if name and not call.name:
            yield CallBegun(name)
        if name.startswith(call.name):
            call.name = name
        elif not call.arguments:  # The name too may come in pieces.
            call.name += name
        if arguments := function.get("arguments"):
            call.add(arguments)
        if extra := piece.get("extra_content"):
            self._state.setdefault("extra_content", {})[str(number)] = extra

    def _number_of(self, piece: Json, name: str) -> int | None:
        """Find the call that a piece belongs to. None means that it begins another.

        Some servers give every call the same index, or none, and some each piece a new id or index.
        """
        calls, index, call_id = self._reply.calls, piece.get("index"), piece.get("id")
        number = None if index is None else self._numbers.get(str(index))
        if number is None and call_id and (index is None or not name):
            number = next((at for at, call in enumerate(calls) if call.id == call_id), None)
        if number is None and calls and not name:
            # A nameless piece needs two signs to begin a call, or else it continues the last.
            signs = bool(call_id) + (index is not None) + calls[-1].is_whole
            number = None if signs > 1 else len(calls) - 1
        if number is None or not name or not (call := calls[number]).name:
            return number
        if call_id and call.id and call_id != call.id:
            return None
        # A name after whole arguments begins another call, unless the piece only repeats this one.
        repeats = name == call.name and (call_id or not _has_other_arguments(call, piece))
        return None if not repeats and call.is_whole else number


def _has_other_arguments(call: OpenCall, piece: Json) -> bool:
    arguments = piece["function"].get("arguments")
    return bool(arguments) and call.is_whole and call.whole_arguments() not in ("{}", arguments)


def _has_content(delta: Json) -> bool:
    return any(value for key, value in delta.items() if key != "role")


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _merge_reasoning(blocks: list[Json], piece: Json) -> None:
    """Join the streamed pieces of a reasoning block, which is whole once it is signed."""
    last = blocks[-1] if blocks else {}
    key = next((key for key in ("text", "summary", "thinking") if key in last), None)
    same = all(piece.get(name) == last.get(name) for name in ("type", "index"))
    if key is None or not same or last.get("signature"):
        blocks.append(dict(piece))
        return
    text = (last[key] or "") + (piece.get(key) or "")
    last.update({name: value for name, value in piece.items() if value}, **{key: text})


def _usage_from_timings(event: Json) -> Json | None:
    """llama.cpp's own counts, for a build that sends no usage."""
    if not (timings := event.get("timings")):
        return None
    return {
        "prompt_tokens": count(timings, "cache_n") + count(timings, "prompt_n"),
        "prompt_cache_hit_tokens": count(timings, "cache_n"),
        "completion_tokens": count(timings, "predicted_n"),
    }


reader = ChatCompletionsReader
