"""Ollama's own chat. Its OpenAI endpoint can't be given a window, and truncates in silence."""

import json
from collections.abc import Iterator, Sequence

from ullage.domain.live import CallBegun
from ullage.domain.tokens import TokenCounts
from ullage.providers import wire
from ullage.providers.addresses import root_of
from ullage.providers.dialect import Dialect
from ullage.providers.interface import ModelRequest, Reported, RequestBody, StreamItem
from ullage.providers.reply import ReplyBuilder, count
from ullage.providers.wire import EncodedExchange, Exchange, Json


def url(base_url: str) -> str:
    return f"{root_of(base_url)}/api/chat"


def encode(exchange: Exchange, dialect: Dialect) -> list[Json]:
    messages = []
    if reply := exchange.reply:
        calls = [
            {"id": c.id, "function": {"name": c.name, "arguments": json.loads(c.arguments)}}
            for c in exchange.calls
        ]
        thinking = reply.reasoning if reply.reasoning and dialect.state_of(reply) else None
        message = {"role": "assistant", "content": reply.text}
        messages.append(wire.present({**message, "thinking": thinking, "tool_calls": calls}))
    names = {call.id: call.name for call in exchange.calls}
    for result in exchange.results:
        answered = {"tool_call_id": result.call_id, "tool_name": names.get(result.call_id, "")}
        images = result.image and [result.image.base64]
        message = {"role": "tool", "content": result.text}
        messages.append(wire.present({**message, **answered, "images": images}))
    for parts in wire.as_messages(exchange.user_parts):
        shown = [image.base64 for image in wire.images_in(parts)]
        message = {"role": "user", "content": wire.words_in(parts)}
        messages.append(wire.present({**message, "images": shown}))
    return messages


def body(
    request: ModelRequest, dialect: Dialect, history: Sequence[EncodedExchange]
) -> RequestBody:
    prompt, effort = request.prompt, request.reasoning_effort
    system = wire.system_message(prompt.system)
    options = {
        "num_ctx": request.window_tokens,
        "num_predict": request.max_output_tokens,
        "temperature": request.temperature,
        "top_p": request.top_p,
    }
    fields = {
        "model": request.model,
        "stream": True,
        # Refuse what does not fit, rather than drop the start of the conversation.
        "truncate": False,
        "shift": False,
        "think": False if effort == "none" else effort,
        "tools": [
            {"type": "function", "function": wire.function_of(tool)} for tool in prompt.tools
        ],
        "options": wire.present(options),
    }
    return wire.assemble(fields, "messages", [*system, *history])


class OllamaReader:
    def __init__(self, reply: ReplyBuilder) -> None:
        self._reply = reply

    def __call__(self, event: Json) -> Iterator[StreamItem]:
        reply, message = self._reply, event.get("message") or {}
        if thought := message.get("thinking"):
            reply.state = {"thinking": True}
            yield reply.add_reasoning(thought)
        if text := message.get("content"):
            yield from reply.add_text(text)
        for entry in message.get("tool_calls") or ():
            function = entry["function"]
            call = reply.begin_call(entry.get("id"), function.get("name"))
            call.add(function.get("arguments") or {})
            yield CallBegun(call.name)
        if event.get("done"):
            reply.closed = True
            reply.end(event.get("done_reason") or "stop")
            if prompt := count(event, "prompt_eval_count"):
                yield Reported(TokenCounts(fresh_input=prompt, output=count(event, "eval_count")))


reader = OllamaReader
