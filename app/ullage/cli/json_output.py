"""A run, written for a program: one JSON event a line."""

import json
import sys
from collections.abc import Iterator
from typing import Any

from ullage.cli.text_output import TextOutput
from ullage.domain.events import Entry, Event, Usage
from ullage.domain.messages import AssistantMessage, ToolResult
from ullage.domain.rewrites import Compaction, Instructions


class JsonOutput(TextOutput):
    """Writes events to standard output as JSON. Standard error still shows the progress."""

    def __init__(self) -> None:
        super().__init__()
        self._streams = False

    def show_event(self, event: Event, entry: Entry | None = None) -> None:
        place: dict[str, object] = {"id": entry.seq, "turn": entry.turn} if entry else {}
        if self._conversation:
            place |= {"conversation": self._conversation.id}
        for fields in _objects(event):
            self._write(sys.stdout, json.dumps(fields | place) + "\n")
        if not isinstance(event, AssistantMessage):
            super().show_event(event)

    def show_reply(self, text: str) -> None:
        self._write(sys.stdout, json.dumps({"type": "command_result", "text": text}) + "\n")


def _objects(event: Event) -> Iterator[dict[str, Any]]:
    match event:
        case AssistantMessage():
            if event.text:
                yield event.model_dump(include={"type", "text", "reasoning", "interrupted"})
            for call in event.tool_calls:
                yield {
                    "type": "tool_call",
                    "call_id": call.id,
                    "name": call.name,
                    "arguments": call.arguments,
                }
        case ToolResult():
            yield event.model_dump(exclude={"image", "seen"})
        case Usage():
            yield _usage(event)
        case Compaction():
            yield event.model_dump(mode="json", exclude={"kept", "seen"})
        case Instructions():
            pass
        case _:
            yield event.model_dump(mode="json")


def _usage(usage: Usage) -> dict[str, Any]:
    counts = usage.counts
    return {
        "type": usage.type,
        "model": usage.model,
        "purpose": usage.purpose,
        "input": counts.input,
        "cached_input": counts.cache_read,
        "cache_write": counts.cache_write,
        "output": counts.output,
        "reasoning": counts.reasoning,
        "total": counts.total,
        "source": "estimate" if usage.is_estimated else "provider",
        "estimated_input": usage.estimated_input,
        "window": usage.window.tokens,
        "window_source": usage.window.source,
        "cost": usage.cost,
    }
