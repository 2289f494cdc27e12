"""A conversation as Markdown, for people, or as JSON, for programs."""

import json
import re
from collections.abc import AsyncIterator, Iterator
from datetime import datetime
from typing import Any, Literal

from ullage.agent.tools.builtin.catalog import describe_call
from ullage.domain.conversations import ConversationRow
from ullage.domain.events import Entry, Event, Failure, Imported, Notice, QueueSet, TurnStart
from ullage.domain.messages import AssistantMessage, Attachment, ToolResult, UserMessage
from ullage.domain.rewrites import Compaction
from ullage.domain.text import backticks_around, code_block, shorten
from ullage.store.event_log import EventLog

ExportFormat = Literal["markdown", "json"]

_SUBJECT_CHARS = 200


def row_fields(row: ConversationRow) -> dict[str, Any]:
    return {
        "id": row.id,
        "title": row.title,
        "workspace": row.workspace,
        "project": row.project,
        "updated_at": _time(row.updated_at_s),
        "archived": bool(row.is_archived),
        "unread": bool(row.is_unread),
    }


def exported(row: ConversationRow, log: EventLog, form: ExportFormat) -> AsyncIterator[str]:
    return _as_json(row, log) if form == "json" else _as_markdown(row, log)


async def _pages(log: EventLog) -> AsyncIterator[list[Entry]]:
    seq = 0
    while entries := await log.after(seq):
        # A message that was queued and then taken out was never a part of the conversation.
        yield [entry for entry in entries if not isinstance(entry.event, QueueSet)]
        seq = entries[-1].seq


async def _as_json(row: ConversationRow, log: EventLog) -> AsyncIterator[str]:
    yield json.dumps(row_fields(row), ensure_ascii=False).removesuffix("}") + ', "events": ['
    comma = ""
    async for entries in _pages(log):
        if entries:
            yield comma + ",".join(f"\n{_record(entry)}" for entry in entries)
            comma = ","
    yield "\n]}\n"


def _record(entry: Entry) -> str:
    place = {"seq": entry.seq, "turn": entry.turn, "at": _time(entry.at_s)}
    return json.dumps(place | entry.event.model_dump(mode="json"), ensure_ascii=False)


def _time(at_s: float) -> str:
    return datetime.fromtimestamp(at_s).astimezone().isoformat(timespec="seconds")


async def _as_markdown(row: ConversationRow, log: EventLog) -> AsyncIterator[str]:
    yield f"# {_escaped(row.title)}\n\n{_code(row.workspace)}\n"
    model, source, speaker = "", "", ""
    async for entries in _pages(log):
        blocks = []
        for event in (entry.event for entry in entries):
            if isinstance(event, TurnStart):
                model = event.model or source
            elif isinstance(event, Imported):
                source = event.source
            elif isinstance(event, UserMessage | AssistantMessage) and event.type != speaker:
                speaker = event.type
                blocks.append(f"## {'You' if isinstance(event, UserMessage) else _escaped(model)}")
            blocks += filter(None, _blocks(event))
        yield "".join(f"\n{block}\n" for block in blocks)


def _blocks(event: Event) -> Iterator[str]:
    match event:
        case UserMessage():
            # A hard break for each line: what the user wrote was never Markdown.
            yield re.sub(r"(?<=\S)\n(?=[^\n])", "  \n", _escaped(event.text.strip()))
            yield from map(_attached, event.attachments)
        case AssistantMessage():
            yield _collapsed("Reasoning", event.reasoning)
            yield _with_fence_closed(event.text.strip())
            for call in event.tool_calls:
                subject = shorten(describe_call(call).subject, _SUBJECT_CHARS)
                yield f"- {_escaped(call.name)} {_code(subject) if subject else ''}".rstrip()
        case ToolResult(diff=str(diff)) if diff:
            yield code_block(diff.rstrip(), "diff")
        case ToolResult():
            yield _collapsed("Error" if event.is_error else "Output", event.text)
        case Compaction():
            yield _collapsed("The model was given this summary of earlier messages", event.summary)
        case Notice() | Failure():
            yield f"> {_escaped(' '.join(event.message.split()))}"


def _attached(attachment: Attachment) -> str:
    line = f"Attached: {_code(attachment.name)} ({attachment.extent})"
    return f"{line}\n\n{_collapsed('Text', attachment.text)}".rstrip()


def _escaped(text: str) -> str:
    text = re.sub(r"[\\`*<\[|~]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
    return re.sub(r"(?m)^( *)(#|>|[-=]+ *$)", r"\1\\\2", text)


def _collapsed(summary: str, text: str) -> str:
    if not text.strip():
        return ""
    return f"<details><summary>{summary}</summary>\n\n{code_block(text.rstrip())}\n\n</details>"


def _code(text: str) -> str:
    ticks = backticks_around(text)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def _with_fence_closed(markdown: str) -> str:
    """Close a code fence that a stopped reply left open, or it would swallow all that follows."""
    opening = ""
    for fence, rest in re.findall(r"(?m)^(`{3,}|~{3,})([^`\n]*)$", markdown):
        if not opening:
            opening = fence
        elif fence.startswith(opening) and not rest.strip():
            opening = ""
    return f"{markdown}\n{opening}" if opening else markdown
