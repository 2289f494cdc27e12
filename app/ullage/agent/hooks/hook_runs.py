"""Runs one hook for one conversation: what it is given, and what is kept of how it went."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from ullage.agent.hooks.answers import HookAnswer, read_answer
from ullage.agent.hooks.call_views import absolute_path
from ullage.agent.hooks.definition import Hook, HookEvent
from ullage.agent.hooks.project_hooks import ProjectHooks
from ullage.agent.project import Project
from ullage.agent.state import ConversationState
from ullage.agent.tools.builtin.catalog import read_call
from ullage.domain.errors import ToolError, UllageError
from ullage.domain.events import Notice
from ullage.domain.hooks import FAILED
from ullage.domain.messages import AssistantMessage, Message, ToolResult
from ullage.domain.modes import Mode
from ullage.domain.text import map_strings, printable, shorten
from ullage.permissions.policy import stored_grants
from ullage_daemon.protocol.hooks import HookOutput, RunHook
from ullage_daemon.protocol.secrets import Masker

_MODES = {
    Mode.PLAN: "plan",
    Mode.ASK: "default",
    Mode.AUTO: "acceptEdits",
    Mode.FULL: "bypassPermissions",
}
# Writing the transcript for every call would slow each step, and only these events' hooks read it.
_WITH_TRANSCRIPT = (
    HookEvent.STOP,
    HookEvent.SUBAGENT_STOP,
    HookEvent.PRE_COMPACT,
    HookEvent.SESSION_END,
)
_RESULTS = {"deny": "Refused", "ask": "Asked you", "allow": "Approved", "": "Ran"}
_RESULT_CHARS = 300


@dataclass
class HookRuns:
    state: ConversationState
    project: Project
    hooks: ProjectHooks
    mode: Callable[[], Mode]

    def __post_init__(self) -> None:
        self.timed_out: set[str] = set()
        """These hooks are skipped for the rest of the turn."""
        self._reported: set[str] = set()

    async def run(self, hook: Hook, fields: dict[str, Any], change_set: str | None) -> HookAnswer:
        """This raises nothing: whatever goes wrong is the hook's failure."""
        if hook.key in self.timed_out:
            return HookAnswer(hook=hook)
        try:
            output = await self.project.executor.call(await self._request(hook, fields, change_set))
            answer = await self._masked(read_answer(hook, output))
        except UllageError as error:
            output, answer = HookOutput(), HookAnswer(hook=hook, failure=error.message.rstrip("."))
        failure = shorten(answer.failure, _RESULT_CHARS).rstrip(".")
        if output.problem:
            self.timed_out.add(hook.key)
        if output.blocked:
            result = f"Blocked: {output.blocked}"
            advice = f"Let it out in Settings, under Hooks, or with /hooks unsandbox {hook.key}"
            message = f"The {hook.label} was blocked: {output.blocked}. {advice}"
            self.report(message, about=f"blocked {hook.key}")
        elif failure:
            result = f"{FAILED}: {failure}"
            rest = " It is skipped for the rest of this turn." if output.problem else ""
            message = f"The {hook.label} failed, and decided nothing: {failure}.{rest}"
            self.report(message, about=f"failed {hook.key} {output.exit_code}")
        else:
            outcome = "Ended the turn" if answer.ends_turn else _RESULTS[answer.decision]
            result = ": ".join(filter(None, [outcome, shorten(answer.reason, _RESULT_CHARS)]))
        await self.hooks.note_result(hook, result, was_blocked=bool(output.blocked))
        return answer

    def report(self, message: str, kind: str = "hook", *, about: str = "") -> None:
        """Give the user a notice, unless this conversation has had it, or one `about` the same."""
        if (about or message) not in self._reported:
            self._reported.add(about or message)
            self.state.defer(Notice(kind=kind, message=message))

    async def _request(self, hook: Hook, fields: dict[str, Any], change_set: str | None) -> RunHook:
        host, log, mode = await self.project.connect(), self.state.log, self.mode()
        folder = absolute_path(hook.source.folder, host)
        session = log.parent or log.id
        event = {
            "session_id": session,
            "cwd": host.root,
            "hook_event_name": hook.event.value,
            "permission_mode": _MODES[mode],
            "model": self.state.turn_start.model if self.state.turn_start else "",
            "turn_id": str(self.state.turn),
            **fields,
        }
        env = {"CLAUDE_PROJECT_DIR": folder}
        if hook.source.dialect == "grok":
            name = re.sub(r"\B([A-Z])", r"_\1", hook.event).lower()
            event |= {_camel_case(key): value for key, value in event.items()}
            event |= {"hookEventName": name, "workspaceRoot": folder}
            env |= {"GROK_HOOK_EVENT": name, "GROK_SESSION_ID": session}
            env |= {"GROK_WORKSPACE_ROOT": folder}
        keys = Masker(self.project.secrets())  # No daemon gets a key.
        messages = self.state.context.prompt().messages if hook.event in _WITH_TRANSCRIPT else ()
        return RunHook(
            command=hook.command,
            folder=folder,
            env=env,
            input=json.dumps(map_strings(event, keys.text)),
            transcript=keys.text("".join(_transcript_line(each) for each in messages)),
            timeout_s=hook.timeout_s,
            sandboxed=mode is not Mode.FULL and not await self.hooks.may_leave_sandbox(hook),
            grants=tuple(stored_grants(self.project.rules)),
            readable=() if hook.from_project else tuple(hook.paths),
            change_set=change_set,
        )

    async def _masked(self, answer: HookAnswer) -> HookAnswer:
        texts = dict[str, Any]()
        for name in ("reason", "context", "message", "failure"):
            if text := getattr(answer, name):
                texts[name] = await self.project.masked(printable(text))
        return replace(answer, **texts)


def _camel_case(key: str) -> str:
    name = re.sub(r"_(\w)", lambda found: found[1].upper(), key)
    return "toolResult" if name == "toolResponse" else name


def _transcript_line(message: Message) -> str:
    """Write a message as Claude Code's logs have it."""
    role = "assistant" if isinstance(message, AssistantMessage) else "user"
    content = list(_blocks(message)) if isinstance(message, AssistantMessage | ToolResult) else None
    line = {"type": role, "message": {"role": role, "content": content or message.text}}
    return json.dumps(line, ensure_ascii=False) + "\n"


def _blocks(message: AssistantMessage | ToolResult) -> Iterator[dict[str, Any]]:
    if isinstance(message, ToolResult):
        yield {"type": "tool_result", "tool_use_id": message.call_id, "content": message.text}
        return
    if message.text:
        yield {"type": "text", "text": message.text}
    for call in message.tool_calls:
        try:
            name, values = read_call(call)
        except ToolError:
            name, values = call.name, {}
        yield {"type": "tool_use", "id": call.id, "name": name, "input": values}
