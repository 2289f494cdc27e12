"""Writes a `--print` run, as text for a person or as one JSON event a line for a program.

As text, the answer goes to standard output, and all else to standard error.
"""

import json
import os
import sys
import time
from collections.abc import Iterator
from typing import Any, TextIO

from ullage.agent.api import (
    Conversation,
    Spend,
    compaction_label,
    describe_call,
    spend_label,
    total,
    turn_label,
)
from ullage.domain.events import (
    Checked,
    Entry,
    Event,
    Failure,
    Notice,
    Outcome,
    Paused,
    TurnEnd,
    Usage,
)
from ullage.domain.live import Checking, Queued, Retrying, Summarising, TextDelta, Update
from ullage.domain.messages import AssistantMessage, ToolResult
from ullage.domain.rewrites import Compaction, Instructions
from ullage.domain.text import printable, shorten
from ullage.domain.window import Occupancy

_LINE_CHARS = 160


class TextOutput:
    """A terminal sees text as it streams. A pipe gets only whole answers: it can't take back
    what a retry makes void, and has no use for the remarks between calls.
    """

    def __init__(self) -> None:
        self.outcome = Outcome.FAILED
        self.failure_code: str | None = None
        self.has_lost_output = False
        self._conversation: Conversation | None = None
        self._streams = sys.stdout.isatty()
        self._mid_line = False
        self._last_request: Occupancy | None = None
        self._spend = Spend()

    def follow(self, conversation: Conversation) -> None:
        self._conversation = conversation
        conversation.subscribe(self.show)

    def show(self, update: Update) -> None:
        match update:
            case Entry(event=event):
                self._tally(event)
                self.show_event(event, update)
            case TextDelta(text) if self._streams:
                self._mid_line = True
                self._write(sys.stdout, text)
            case Retrying():
                self._progress(update.message)
            case Queued():
                self._progress("waiting for another request, which has reserved the budget…")
            case Checking(command):
                self._progress(shorten(f"checking: {command}", _LINE_CHARS))
            case Summarising():
                self._progress("summarising…")

    def show_event(self, event: Event, entry: Entry | None = None) -> None:
        match event:
            case AssistantMessage():
                self._show_message(event)
            case ToolResult(is_error=True):
                self._progress(f"  ✗ {shorten(event.text, _LINE_CHARS)}")
            case Notice():
                self._progress(f"warning: {event.message}")
            case Failure():
                detail = f"\n{event.detail}" if event.detail else ""
                self._progress(f"error: {event.message} [{event.code}]{detail}")
            case Paused(frees_at_s=float() as at_s):
                lifts = time.strftime("%Y-%m-%d %H:%M", time.localtime(at_s))
                self._progress(f"The limit lifts at {lifts}. Go on with --continue.")
            case Checked():
                self._progress(f"{event.message}\n{event.output}".strip())
            case Compaction():
                self._progress(compaction_label(event.before, event.after))
            case TurnEnd() if self._last_request:
                self._progress(turn_label(self._last_request))
                self._last_request = None

    def show_reply(self, text: str) -> None:
        if text:
            self._write(sys.stdout, f"{text}\n")

    def finish(self) -> None:
        if self._spend.requests:
            self._progress(spend_label(self._spend))
        if self._conversation and self._conversation.turn:
            self._progress(f"conversation {self._conversation.id}")

    def _tally(self, event: Event) -> None:
        if isinstance(event, Usage):
            self._spend = total([self._spend, Spend.of(event)])
            if event.purpose in ("reply", "failed"):
                self._last_request = event.occupancy
        elif isinstance(event, Failure):
            self.failure_code = event.code
        elif isinstance(event, TurnEnd):
            self.outcome = event.outcome

    def _show_message(self, message: AssistantMessage) -> None:
        if self._streams:
            self._end_line()
        elif message.text and message.tool_calls:
            self._progress(message.text)
        else:
            self.show_reply(message.text)
        for call in message.tool_calls:
            self._progress(shorten(f"→ {call.name} {describe_call(call).subject}", _LINE_CHARS))

    def _progress(self, line: str) -> None:
        self._end_line()
        self._write(sys.stderr, f"{line}\n")

    def _end_line(self) -> None:
        if self._mid_line:
            self._mid_line = False
            self._write(sys.stdout, "\n")

    def _write(self, stream: TextIO, text: str) -> None:
        try:
            stream.write(printable(text) if stream.isatty() else text)
            stream.flush()
        except OSError as error:
            # No one is reading any more, so nothing more should be spent.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            if self._conversation:
                self._conversation.stop()
            # A reader that closes its pipe, as `head` does, has what it wanted.
            if stream is sys.stdout and not isinstance(error, BrokenPipeError):
                self.has_lost_output = True
                self._progress(f"error: The output could not be written: {error.strerror}.")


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
        "in_plan": usage.in_plan,
    }
