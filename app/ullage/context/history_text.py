"""History as plain text for a summariser, and what is made of its reply."""

import re
from collections.abc import Iterable, Iterator

from ullage.context.calibration import Calibration
from ullage.context.call_summaries import summarise_call
from ullage.context.state import Context
from ullage.context.truncation import head
from ullage.context.wording import as_sent, in_full
from ullage.domain.events import Entry, Event
from ullage.domain.messages import (
    AssistantMessage,
    Message,
    Note,
    ToolCall,
    ToolResult,
    UserMessage,
)
from ullage.domain.rewrites import Span
from ullage.domain.text import shorten

_FACTS_HEADING = re.compile(r"^[#*\s]*durable facts[:*\s]*$", re.IGNORECASE | re.MULTILINE)
_REQUEST_CHARS = 300
_LEAST_CLIP_CHARS, _MOST_CLIP_CHARS = 450, 3_000


class HistoryText:
    """Writes a span for a summariser, from the log's entries and the context as it is now.

    A folded call is given as it was, clipped. When those have used their room, newest first, the
    older ones are given as their lines. Nothing is given that the user left out.
    """

    def __init__(self, context: Context, span: Span, originals_chars: int) -> None:
        self._span, self._originals_chars = span, originals_chars
        self._describe_call = context.describe_call
        self._left_out = context.left_out.copy()
        self._whole = {seq for block in context.blocks for seq in block.whole}
        self._earlier_span = earlier = context.compaction and context.compaction.span
        # The earlier summary, and what was kept beside it, stand for that part of the log.
        self._earlier = [
            (block.seq, _text_as_sent(block.message, block.seq))
            for block in context.blocks
            if earlier and earlier.holds(block.seq) and self._is_wanted(block.seq)
        ]

    def of(self, entries: Iterable[Entry]) -> str:
        parts, calls, folded = [*self._earlier], dict[str, ToolCall](), []
        for entry in entries:
            message: Event | None = entry.event
            seq = entry.seq
            if isinstance(message, AssistantMessage):
                calls = {call.id: call for call in message.tool_calls}
                message = AssistantMessage(text=message.text) if message.text.strip() else None
            if not self._is_wanted(seq) or (self._earlier_span and self._earlier_span.holds(seq)):
                continue
            if isinstance(message, ToolResult):
                if (call := calls.get(message.call_id)) and seq in self._whole:
                    parts.append((seq, f"{_call_text(call)}\n{message_text(message)}"))
                elif call:
                    folded.append((seq, call, message))
            elif isinstance(message, Message):
                parts.append((seq, _text_as_sent(message, seq)))
        return "\n\n".join(text for _, text in sorted([*parts, *self._originals(folded)]))

    def _is_wanted(self, seq: int) -> bool:
        return self._span.holds(seq) and seq not in self._left_out

    def _originals(
        self, folded: list[tuple[int, ToolCall, ToolResult]]
    ) -> Iterator[tuple[int, str]]:
        left_chars = self._originals_chars
        share_chars = min(
            _MOST_CLIP_CHARS, max(_LEAST_CLIP_CHARS, left_chars // (len(folded) or 1))
        )
        for seq, call, result in reversed(folded):
            if left_chars > 0:
                asked = _clipped(_call_text(call), share_chars // 3)
                text = f"{asked}\n{_clipped(message_text(result), share_chars - len(asked))}"
                left_chars -= len(text)
            else:
                text = summarise_call(seq, self._describe_call(call).subject, result).line
            yield seq, text


def _text_as_sent(message: Message, seq: int) -> str:
    return message_text(as_sent(message, seq) if isinstance(message, UserMessage) else message)


def _clipped(text: str, max_chars: int) -> str:
    """Keep more of the end than of the start, since an error comes last."""
    if len(text) <= max_chars:
        return text
    return f"{text[: max_chars // 3]}\n[...]\n{text[-(max_chars * 2 // 3) :]}"


def _call_text(call: ToolCall) -> str:
    return f"[Call] {call.name} {call.arguments}"


def message_text(message: Message) -> str:
    match message:
        case UserMessage():
            return in_full(message)
        case Note():
            return f"[App]\n{message.text}"
        case ToolResult():
            return f"[Result of {message.name}]\n{message.text}"
        case AssistantMessage():
            calls = map(_call_text, message.tool_calls)
            return "\n".join(["[Assistant]", *filter(None, [message.text]), *calls])


def split_facts(reply: str) -> tuple[str, str]:
    """A summariser's reply as its summary and its durable facts, a list that may be empty."""
    summary, *rest = _FACTS_HEADING.split(reply, maxsplit=1)
    facts = [line for text in rest for line in text.splitlines() if line.startswith(("- ", "* "))]
    return summary.strip(), "\n".join(facts)


def without_a_model(context: Context, span: Span, calibration: Calibration, max_tokens: int) -> str:
    """Make a stand-in for a summary without a model: the last summary, and the requests since."""

    def lines() -> Iterator[str]:
        yield "No summary could be made. Use `recall` for what is missing."
        for block in reversed(context.blocks):
            is_included = span.holds(block.seq) and block.seq not in context.left_out
            if is_included and isinstance(block.message, UserMessage):
                yield f"{block.seq} The user asked: {shorten(block.message.gist, _REQUEST_CHARS)}"
        if context.compaction:
            yield f"Before that: {context.compaction.summary}"

    return head("\n".join(lines()), calibration, max_tokens)
