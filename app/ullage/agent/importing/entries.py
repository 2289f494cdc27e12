"""Another agent's conversation as entries of our log. None is a `Usage`, so none is spend."""

import hashlib
from collections.abc import Iterator, Sequence

from ullage.agent.importing.foreign import (
    ForeignMessage,
    ForeignReply,
    ForeignResult,
    ForeignSummary,
    Item,
    user_text,
)
from ullage.agent.state import LogPosition
from ullage.agent.tools.aliases import tool_named
from ullage.agent.tools.builtin.catalog import describe_call
from ullage.context.calibration import Calibration
from ullage.domain.events import Entry, Event, Outcome, TurnEnd, TurnStart
from ullage.domain.messages import Message, ToolCall, ToolResult
from ullage.domain.modes import Mode
from ullage.domain.rewrites import Compaction, FileActivity, Span

_NO_RESULT = ForeignResult("The log has no result for this call.", is_error=True)
_FILE_TOOLS = ("read_file", "write_file", "edit_file")
# Ullage reads results of these tools back as the plan and as skills, which imported ones are not.
_READ_BACK = ("plan", "skill")


def finished_items(items: Sequence[Item]) -> Sequence[Item]:
    """Leave out a last reply that waits for results, since the other agent may be at work still."""
    match items[-1:]:
        case [ForeignReply(calls=calls, results=results)] if len(results) < len(calls):
            return items[:-1]
    return items


def messages_of(item: ForeignMessage | ForeignReply) -> list[Message]:
    if isinstance(item, ForeignMessage):
        return [item.message]
    reply = item.message
    if not (reply.text or reply.reasoning or reply.tool_calls):
        return []
    return [reply, *(_result(c, item.results.get(c.id, _NO_RESULT)) for c in reply.tool_calls)]


def _result(call: ToolCall, result: ForeignResult) -> ToolResult:
    tool = tool_named(call.name)
    return ToolResult(
        call_id=call.id,
        name="imported" if tool in _READ_BACK else tool or call.name,
        text=result.text,
        is_error=result.is_error,
        exit_code=result.exit_code,
        path=describe_call(call).path if tool in _FILE_TOOLS else None,
    )


def digest_of(items: Sequence[Item]) -> str:
    """A digest of what was said, by which a later import knows whether a log has only grown."""
    digest = hashlib.sha256()
    for item in items:
        for text in _texts(item):
            digest.update(f"{len(text)} {text}".encode())
    return digest.hexdigest()


def _texts(item: Item) -> Iterator[str]:
    if isinstance(item, ForeignReply):
        yield from (item.message.text, *item.calls, *item.results)
    else:
        yield item.message.text if isinstance(item, ForeignMessage) else item.text


def entries_of(items: Sequence[Item], position: LogPosition, mode: Mode) -> list[Entry]:
    """Number the items as whole turns that follow `position`."""
    entries: list[Entry] = []
    used_tokens, model = 0, ""

    def add(event: Event, at_s: float) -> None:
        nonlocal position
        entries.append(position.next_entry(event, at_s))
        position = position.after(entries[-1])

    for item in items:
        if entries and user_text(item):
            add(TurnEnd(outcome=Outcome.COMPLETED), entries[-1].at_s)
        if position.open_turn is None:
            add(TurnStart(model="", mode=mode), item.at_s)
        if isinstance(item, ForeignSummary):
            add(_compaction(item, position.last_seq, used_tokens, model), item.at_s)
            continue
        for message in messages_of(item):
            add(message, item.at_s)
        if isinstance(item, ForeignReply) and item.request:
            used_tokens, model = item.request.counts.total or used_tokens, item.request.model
    add(TurnEnd(outcome=Outcome.COMPLETED), entries[-1].at_s)
    return entries


def _compaction(summary: ForeignSummary, last_seq: int, used_tokens: int, model: str) -> Compaction:
    """Keep the other agent's summary, so that going on does not pay for a new one."""
    after_tokens = Calibration().text_tokens(summary.text)
    return Compaction(
        span=Span(after_seq=0, through_seq=last_seq),
        summary=summary.text,
        activity=FileActivity(),
        before=max(used_tokens, after_tokens),
        after=after_tokens,
        model=model or "another agent",
        strategy="threshold",
        waited_ms=0,
    )
