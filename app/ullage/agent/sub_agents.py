"""Runs a conversation's sub-agents, each in a conversation of its own."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass

from ullage.agent.conversation import Conversation
from ullage.agent.state import ConversationState
from ullage.agent.tools.builtin.catalog import describe_call
from ullage.domain.errors import SetupError
from ullage.domain.events import Delegated, Entry, Failure, Outcome, Paused, TurnEnd, Usage
from ullage.domain.live import ToolOutputDelta, ToolStarted, Update
from ullage.domain.messages import AssistantMessage
from ullage.domain.sub_agents import Delegation, NamedAgent
from ullage.domain.text import shorten
from ullage_daemon.protocol.tools import ToolOutput
from ullage_resources import read_text

Spawn = Callable[[str, str, int], AbstractAsyncContextManager[Conversation]]
"""Makes a sub-agent's conversation, and lets it go afterwards. It takes a call's id, a title, and
the `seq` up to which the parent's log is copied, or 0.
"""

# More sub-agents would mostly wait on the provider's rate limit. The rest start as these end.
MOST_AT_ONCE = 4

_LINE_CHARS = 80


class SubAgents:
    def __init__(self, state: ConversationState, spawn: Spawn) -> None:
        self._state, self._spawn = state, spawn
        self._slots = asyncio.Semaphore(MOST_AT_ONCE)

    async def delegate(self, work: Delegation) -> ToolOutput:
        assert self._state.turn_start
        call_id, task = work.call_id, work.task
        shared_seq = self._state.context.blocks[-1].seq - 1 if work.with_context else 0
        if work.with_context:  # The system prompt must stay the parent's, so the role comes here.
            task = f"{read_text('prompts/sub_agent.md')}\n{task}"
        async with self._spawn(call_id, shorten(work.title, _LINE_CHARS), shared_seq) as child:
            await child.switch_model(work.model or self._state.turn_start.model)
            if work.agent and work.agent.effort:
                with suppress(SetupError):  # The effort was chosen for another model.
                    await child.set_effort(work.agent.effort)
            await self._state.append(Delegated(call_id=call_id, conversation=child.id))
            async with self._slots:
                return await self._run(child, call_id, task, work.agent)

    async def _run(
        self, child: Conversation, call_id: str, task: str, agent: NamedAgent | None
    ) -> ToolOutput:
        listener = _SubAgentListener(self._state, call_id)
        self._state.publish(ToolStarted(call_id))
        unsubscribe = child.subscribe(listener.see)
        try:
            await child.run_task(task, agent)
        finally:
            await child.close()
            unsubscribe()
        return listener.report


@dataclass
class _SubAgentListener:
    """Passes a sub-agent's progress and spend to its parent, and keeps its last reply."""

    parent: ConversationState
    call_id: str
    last_reply: str = ""
    problem: str = "The user stopped it."
    has_finished: bool = False

    @property
    def report(self) -> ToolOutput:
        if self.has_finished:
            return ToolOutput(self.last_reply or "The sub-agent ended without a report.")
        quoted = f"\nIts last words: {self.last_reply}" if self.last_reply else ""
        text = f"The sub-agent did not finish. {self.problem}{quoted}"
        return ToolOutput(text, is_error=True)

    def see(self, update: Update) -> None:
        match update.event if isinstance(update, Entry) else None:
            case Usage() as usage:
                self.parent.defer(_as_delegated(usage))
            case AssistantMessage() as reply:
                self.last_reply = reply.text.strip() or self.last_reply
                for call in reply.tool_calls:
                    line = shorten(f"{call.name} {describe_call(call).subject}", _LINE_CHARS)
                    self.parent.publish(ToolOutputDelta(self.call_id, f"{line}\n"))
            case Failure(message=message) | Paused(message=message):
                self.problem = message
            case TurnEnd(outcome=outcome):
                self.has_finished = outcome is Outcome.COMPLETED


def _as_delegated(usage: Usage) -> Usage:
    """Copy a usage for the parent's log, with counts that don't change along with its purpose."""
    reported = usage.reported
    if reported and usage.is_estimated:
        reported = reported.model_copy(update={"output": 0})
    change = {"purpose": "delegated", "reported": reported, "reservation": None}
    return usage.model_copy(update=change)
