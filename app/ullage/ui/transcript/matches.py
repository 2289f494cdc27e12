"""Counts where a text occurs in a whole conversation, without making a row of any of it."""

import re
from collections.abc import Iterator

from ullage.agent.api import describe_call
from ullage.context.wording import summary_note
from ullage.domain.events import Event, Failure, Notice, Paused
from ullage.domain.messages import AssistantMessage, ToolResult, UserMessage
from ullage.domain.rewrites import Compaction
from ullage.ui.transcript.calls import output_of
from ullage.ui.transcript.inline import plain
from ullage.ui.transcript.pieces import pieces

_FENCE = re.compile(r"^[ >]{0,20}(?:```|~~~).*$", re.MULTILINE)
_LINE_MARKUP = re.compile(r"^[ >]{0,20}(?:#{1,6} |[-*+] |\d{1,9}[.)] |[-|: ]+$)", re.MULTILINE)


def count_in(text: str, sought: str) -> int:
    return text.lower().count(sought.lower())


def count_in_event(event: Event, sought: str) -> int:
    """For Markdown it is an estimate, which its rows correct once they are looked at."""
    return sum(count_in(text, sought) for text in _texts(event))


def _texts(event: Event) -> Iterator[str]:
    match event:
        case UserMessage(text=text) | Notice(message=text) | Paused(message=text):
            yield text
        case AssistantMessage():
            yield from map(_shown, [event.reasoning, event.text])
            yield from (
                each.detail or each.subject for each in map(describe_call, event.tool_calls)
            )
        case ToolResult():
            yield output_of(event)
        case Failure():
            yield from (event.message, event.detail)
        case Compaction():
            yield summary_note(event).text


def _shown(markdown: str) -> str:
    """A piece at a time, because a pattern that runs on a thread still holds up the window."""
    parts, is_code = [], False
    for piece in pieces(markdown):
        for index, part in enumerate(_FENCE.split(piece)):
            is_code ^= index > 0
            parts.append(part if is_code else plain(_LINE_MARKUP.sub("", part)))
    return "".join(parts)
