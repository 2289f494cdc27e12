"""Translates what happens in a conversation into the protocol's session updates."""

import uuid
from collections.abc import Callable

from acp import schema

from ullage.acp.tool_calls import ToolCalls, fenced
from ullage.agent.api import Spend, compaction_label, total
from ullage.domain import live
from ullage.domain.conversations import Plan
from ullage.domain.events import Checked, Entry, Failure, Notice, Paused, Usage
from ullage.domain.messages import AssistantMessage, ToolResult, UserMessage
from ullage.domain.rewrites import Compaction
from ullage.domain.text import fix_surrogates
from ullage.domain.window import Occupancy

SessionUpdate = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
    | schema.AvailableCommandsUpdate
    | schema.CurrentModeUpdate
    | schema.ConfigOptionUpdate
    | schema.SessionInfoUpdate
    | schema.UsageUpdate
)


class UpdateTranslator:
    """Takes stored entries as well as live updates, so a history is shown as it first was."""

    def __init__(self, workspace: str, send: Callable[[SessionUpdate], None]) -> None:
        self.calls = ToolCalls(workspace, send)
        self.spend = Spend()
        self._send = send
        self._message_id = _new_id()
        self._has_streamed = self._ends_in_text = False
        self._occupancy: Occupancy | None = None
        self._plan: Plan | None = None

    def show(self, update: live.Update) -> None:
        match update:
            case Entry():
                self._show_entry(update)
            case live.TextDelta(text):
                self._write(text)
                self._has_streamed = True
            case live.ReasoningDelta(text):
                self._think(text)
                self._has_streamed = True
            case live.Retrying():
                self.say(update.message)
                self._has_streamed = False
            case live.ToolStarted(call_id):
                self.calls.start(call_id)
            case live.ToolOutputDelta(call_id, text):
                self.calls.add_output(call_id, text)
            case live.OccupancyChanged(occupancy):
                self._occupancy = occupancy
                self._show_usage()
            case live.PlanChanged(plan) if plan != self._plan:
                self._plan = plan
                self._send(schema.AgentPlanUpdate(entries=_plan_entries(plan or Plan())))

    def say(self, text: str, *, is_verbatim: bool = False) -> None:
        """Show Ullage's own words as a message. Some editors join it to its neighbours."""
        self._message_id = _new_id()
        before = "\n\n" if self._ends_in_text else ""
        self._write(f"{before}{fenced(text) if is_verbatim else text}\n\n")
        self._message_id, self._ends_in_text = _new_id(), False

    def _show_entry(self, entry: Entry) -> None:
        match event := entry.event:
            case UserMessage():
                names = (f"[{each.name}]" for each in event.attachments)
                content = _text("\n".join([event.text, *names]).strip())
                self._send(schema.UserMessageChunk(content=content, message_id=_new_id()))
                self._ends_in_text = False
            case AssistantMessage():
                self._end_message(event, entry.seq)
            case ToolResult():
                self.calls.finish(event)
            case Usage():
                self.spend = total([self.spend, Spend.of(event)])
                self._show_usage()
            case Notice():
                self.say(f"Warning: {event.message}")
            case Failure():
                self.say(f"Error: {event.message}")
            case Paused() | Checked():
                self.say(event.message)
            case Compaction():
                self.say(compaction_label(event.before, event.after))

    def _end_message(self, message: AssistantMessage, seq: int) -> None:
        if not self._has_streamed:
            self._think(message.reasoning)
            self._write(message.text)
        self._message_id, self._has_streamed = _new_id(), False
        for call in message.tool_calls:
            self.calls.announce(call, seq)

    def _write(self, text: str) -> None:
        if text:
            self._send(schema.AgentMessageChunk(content=_text(text), message_id=self._message_id))
            self._ends_in_text = True

    def _think(self, text: str) -> None:
        if text:
            self._send(schema.AgentThoughtChunk(content=_text(text), message_id=self._message_id))

    def _show_usage(self) -> None:
        if occupancy := self._occupancy:
            dollars = self.spend.known_cost if self.spend.requests else None
            cost = None if dollars is None else schema.Cost(amount=dollars, currency="USD")
            size = occupancy.window.tokens
            self._send(schema.UsageUpdate(used=occupancy.used_tokens, size=size, cost=cost))


def _plan_entries(plan: Plan) -> list[schema.PlanEntry]:
    def status(index: int) -> schema.PlanEntryStatus:
        if index == plan.done:
            return "in_progress"
        return "completed" if index < plan.done else "pending"

    return [
        schema.PlanEntry(content=step, priority="medium", status=status(index))
        for index, step in enumerate(plan.steps)
    ]


def _text(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=fix_surrogates(text))


def _new_id() -> str:
    return str(uuid.uuid4())
