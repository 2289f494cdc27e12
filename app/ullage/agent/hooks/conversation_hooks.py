"""When a conversation's hooks run, and what their answers do to its turn."""

import asyncio
from collections.abc import Coroutine, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from ullage.agent.hooks.answers import HookAnswer
from ullage.agent.hooks.definition import Hook, HookEvent
from ullage.agent.hooks.hook_runs import HookRuns
from ullage.agent.hooks.project_hooks import ProjectHooks
from ullage.agent.metered_model import MeteredModel
from ullage.agent.project import Project
from ullage.agent.state import ConversationState
from ullage.agent.tools.approvals import Approvals
from ullage.agent.tools.context import TurnChanges
from ullage.context.calibration import Calibration
from ullage.context.truncation import head_and_tail
from ullage.domain.errors import UllageError
from ullage.domain.events import Notice
from ullage.domain.messages import AssistantMessage, Note, UserMessage
from ullage.domain.text import shorten

# The notes of all hooks at one step share this many tokens, or a twentieth of a small window.
MAX_TOKENS = 2_500
MOST_STOP_REFUSALS = 8
CLOSING_S = 3
_IDLE_AFTER_S = 60
_MOST_AT_ONCE, _MOST_IN_BACKGROUND = 8, 32
_LEAST_NOTE_TOKENS = 50
_NOTICE_CHARS = 1_000
_GAP = "\n[The middle is cut]\n"
# A refusal at any other event has nothing to refuse, so it is only shown to the user.
_REFUSABLE = (
    *(HookEvent.USER_PROMPT_SUBMIT, HookEvent.PRE_TOOL_USE, HookEvent.PERMISSION_REQUEST),
    *(HookEvent.POST_TOOL_USE, HookEvent.POST_TOOL_USE_FAILURE),
    *(HookEvent.STOP, HookEvent.SUBAGENT_STOP),
)

Fields = dict[str, Any]


class ConversationHooks:
    def __init__(
        self,
        state: ConversationState,
        project: Project,
        hooks: ProjectHooks,
        approvals: Approvals,
        agent_type: str,
    ) -> None:
        self.of = hooks.of
        self.changes: TurnChanges | None = None
        """While a turn runs, what its hooks change is undone with it."""
        self.ends_turn = False
        self._state, self._project, self._hooks = state, project, hooks
        self._approvals = approvals
        self._runs = HookRuns(state, project, hooks, lambda: approvals.mode)
        self._agent = (
            {"agent_id": state.log.id, "agent_type": agent_type} if state.log.parent else {}
        )
        self._has_started = False
        self._stop_refusals = 0
        self._for_model: dict[str, None] = {}
        self._calibration, self._max_tokens = Calibration(), MAX_TOKENS
        self._slots = asyncio.Semaphore(_MOST_AT_ONCE)
        self._background: set[asyncio.Task[Any]] = set()
        self._idle: asyncio.TimerHandle | None = None

    async def open_turn(self, metered: MeteredModel, message: UserMessage | None) -> list[Note]:
        """Return the notes that go before the message, or raise if a hook refuses that."""
        self._cancel_idle()
        self.ends_turn, self._stop_refusals = False, 0
        self._runs.timed_out.clear()
        self._calibration = metered.calibration
        self._max_tokens = min(MAX_TOKENS, metered.room.window_tokens // 20)
        if self._agent:
            await self._fire(HookEvent.SUBAGENT_START, {}, self._agent["agent_type"])
            return self.take_notes()
        self._report_files()
        if not self._has_started:
            source = "resume" if self._state.turn else "startup"
            await self._fire(HookEvent.SESSION_START, {"source": source}, source)
        self._has_started = True
        if message:
            await self.check(message)
        return self.take_notes()

    async def check(self, message: UserMessage) -> None:
        before = dict(self._for_model)
        answers = await self._fire(HookEvent.USER_PROMPT_SUBMIT, {"prompt": message.text})
        if refusal := next((a for a in answers if a.decision == "deny" or a.ends_turn), None):
            self._for_model = before
            reason = shorten(refusal.reason, _NOTICE_CHARS)
            text = (
                f"The message was not sent, because the {refusal.hook.label} refused it. {reason}"
            )
            raise UllageError("hook_refused", text.strip())

    async def objection(self) -> Note | None:
        """Run the hooks for the end of a turn, and return what they send the model back with."""
        messages = (block.message for block in reversed(self._state.context.blocks))
        reply = next((each.text for each in messages if isinstance(each, AssistantMessage)), "")
        event = HookEvent.SUBAGENT_STOP if self._agent else HookEvent.STOP
        fields = {"stop_hook_active": self._stop_refusals > 0, "last_assistant_message": reply}
        names = [self._agent["agent_type"]] if self._agent else []
        refusals = [a for a in await self._fire(event, fields, *names) if a.decision == "deny"]
        if self.ends_turn or not refusals:
            return None
        label, reason = refusals[0].hook.label, shorten(refusals[0].reason, _NOTICE_CHARS // 4)
        if self._stop_refusals == MOST_STOP_REFUSALS:
            self._tell(
                f"The {label} has sent the model back {MOST_STOP_REFUSALS} times, so the turn ends "
                f"without its consent. {reason}"
            )
            return None
        self._stop_refusals += 1
        self._tell(f"The {label} sent the model back to work. {reason}")
        for each in refusals:
            self.add_note(each.hook, each.reason or "The work is not done yet. Go on.")
        return Note(text="\n\n".join(note.text for note in self.take_notes()))

    def close_turn(self) -> None:
        self.changes = None
        if self.of(HookEvent.NOTIFICATION) and not self._agent:
            notify = partial(self.notify, "idle_prompt", "Ullage is waiting for your input")
            self._idle = asyncio.get_running_loop().call_later(_IDLE_AFTER_S, notify)

    def notify(self, kind: str, message: str) -> None:
        if self._approvals.is_attended and self._project.executor.is_running:
            fields = {"notification_type": kind, "title": "Ullage", "message": message}
            self._in_background(self._fire(HookEvent.NOTIFICATION, fields, kind))

    async def before_compaction(self, trigger: str, focus: str) -> None:
        fields = {"trigger": trigger, "custom_instructions": focus}
        await self._fire(HookEvent.PRE_COMPACT, fields, trigger)

    async def after_compaction(self, trigger: str, summary: str) -> None:
        fields = {"trigger": trigger, "compact_summary": summary}
        await self._fire(HookEvent.POST_COMPACT, fields, trigger)
        if not self._agent:
            await self._fire(HookEvent.SESSION_START, {"source": "compact"}, "compact")
        await self._state.append(*self.take_notes())

    async def close(self) -> None:
        self._cancel_idle()
        if self._has_started:
            self._has_started = False
            self._in_background(self._fire(HookEvent.SESSION_END, {"reason": "other"}, "other"))
        with suppress(TimeoutError):
            async with asyncio.timeout(CLOSING_S):
                while self._background:
                    await asyncio.wait(self._background)
        if left := [task for task in self._background if task.cancel()]:
            await asyncio.wait(left)

    async def run(self, runs: Iterable[tuple[Hook, Fields]]) -> list[HookAnswer]:
        """Run hooks side by side, and do what their answers ask at any event."""
        waited, seen = [], list[tuple[str, str, Fields]]()
        for hook, fields in runs:
            # Two matchers of one command may both match.
            if (run := (hook.source.folder, hook.command, fields)) in seen:
                continue
            seen.append(run)
            if hook.is_async:
                self._in_background(self._run_one(hook, fields))
            else:
                waited.append(self._run_in_turn(hook, fields))
        return list(await asyncio.gather(*waited))

    def add_note(self, hook: Hook, text: str) -> None:
        self._for_model[f"The {hook.label_for_model} says:\n{text}"] = None

    def take_notes(self) -> list[Note]:
        """What hooks have had to say to the model since it was last told, cut to share the room."""
        texts = [*self._for_model][: max(1, self._max_tokens // _LEAST_NOTE_TOKENS)]
        self._for_model.clear()
        return [Note(text=self.capped(text, len(texts))) for text in texts]

    def capped(self, text: str, among: int = 1) -> str:
        return head_and_tail(text, _GAP, self._calibration, self._max_tokens // among)

    async def _fire(self, event: HookEvent, fields: Fields, *names: str) -> Sequence[HookAnswer]:
        return await self.run((hook, fields) for hook in self.of(event) if hook.matches(names))

    async def _run_in_turn(self, hook: Hook, fields: Fields) -> HookAnswer:
        async with self._slots:
            answer = await self._run_one(hook, fields)
        reason = shorten(answer.reason, _NOTICE_CHARS)
        if answer.ends_turn and hook.event is not HookEvent.USER_PROMPT_SUBMIT and self.changes:
            self.ends_turn = True
            self._tell(f"The {hook.label} ended the turn. {reason}")
        elif answer.decision == "deny" and hook.event not in _REFUSABLE:
            self._tell(f"The {hook.label} says: {reason}")
        return answer

    async def _run_one(self, hook: Hook, fields: Fields) -> HookAnswer:
        change_set = self.changes.begin() if self.changes else None
        answer = await self._runs.run(hook, fields | self._agent, change_set)
        if answer.context:
            self.add_note(hook, answer.context)
        if answer.message:
            self._tell(f"The {hook.label} says: {shorten(answer.message, _NOTICE_CHARS)}")
        return answer

    def _in_background(self, work: Coroutine[Any, Any, Any]) -> None:
        if len(self._background) >= _MOST_IN_BACKGROUND:
            work.close()
            self._runs.report(
                f"{_MOST_IN_BACKGROUND} hooks are still running, so more are skipped."
            )
            return
        self._background.add(task := asyncio.create_task(work))
        task.add_done_callback(self._background.discard)

    def _report_files(self) -> None:
        for problem in self._hooks.problems:
            self._runs.report(problem)
        if untrusted := self._hooks.untrusted:
            files = ", ".join(dict.fromkeys(hook.source.name for hook in untrusted))
            skipped = f"The hooks in {files} are skipped until you trust them."
            # A hook that was trusted and has changed since must not stop running unannounced.
            digests = " ".join(hook.digest for hook in untrusted)
            self._runs.report(f"{skipped} /trust shows what they would do.", "trust", about=digests)

    def _tell(self, message: str) -> None:
        self._state.defer(Notice(kind="hook", message=message.strip()))

    def _cancel_idle(self) -> None:
        if self._idle:
            self._idle.cancel()
