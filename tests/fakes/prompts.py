"""Prompts and requests for tests of the wire."""

from ullage.domain.messages import Prompt, ToolResult, ToolSchema, UserMessage
from ullage.providers.client import stream
from ullage.providers.interface import Endpoint, ModelRequest

BACKENDS = ("chat_completions", "responses", "messages", "ollama")
HELLO = UserMessage(text="Hello.")
READ_FILE = ToolSchema(
    "read_file",
    "Read a file.",
    {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
)


def prompt(*messages):
    return Prompt("You are a coding agent.", [READ_FILE], messages or [HELLO])


def request(*messages, **options):
    usual = {"model": "fake", "conversation_id": "c1", "window_tokens": 8192}
    return ModelRequest(prompt=prompt(*messages), **usual | options)


def results(reply, text="It worked.", **options):
    """An answer to each of a reply's calls."""
    return [ToolResult(call_id=c.id, name=c.name, text=text, **options) for c in reply.tool_calls]


async def ask(server, backend, *messages, endpoint=None, **options):
    """Everything that one request to the fake provider yields."""
    target = Endpoint(base_url=server.base_url, backend=backend, **endpoint or {})
    return [item async for item in stream(target, request(*messages, **options))]
