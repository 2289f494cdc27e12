"""Starts a conversation's turns, passes on what is said during one, and follows each up."""

import asyncio
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from ullage.agent.attachments.texts import mask_attachments
from ullage.agent.budget_guard import BudgetGuard
from ullage.agent.check import Check
from ullage.agent.compaction.auto_compactor import AutoCompactor
from ullage.agent.compaction.compactor import Compactor
from ullage.agent.compaction.memory import Memory, facts_asked_for
from ullage.agent.config_store import ConfigStore
from ullage.agent.job_lock import JobLock, result_of
from ullage.agent.metered_model import MeteredModel
from ullage.agent.model_choice import ModelChoice
from ullage.agent.named_files import show_named_files
from ullage.agent.project import Project
from ullage.agent.resume_timer import ResumeTimer
from ullage.agent.rules.instruction_files import find_hooks
from ullage.agent.state import GO_ON, ConversationState
from ullage.agent.system_prompt import SystemPromptBuilder
from ullage.agent.tools.approvals import Approvals
from ullage.agent.tools.context import TurnChanges, change_set_name
from ullage.agent.tools.registry import ToolRegistry
from ullage.agent.tools.runner import ToolRunner
from ullage.agent.turn import StopGate, Turn
from ullage.context.token_features import measure_message, measure_preamble
from ullage.context.wording import system_text
from ullage.domain.errors import UllageError
from ullage.domain.events import Event, Notice, TurnStart
from ullage.domain.messages import Note, UserMessage
from ullage.domain.modes import Mode
from ullage.domain.rewrites import Instructions

if TYPE_CHECKING:
    from ullage.agent.hooks.conversation_hooks import ConversationHooks

_PLAN_BEGINS = "Plan mode is on: read and search only, then propose a plan."
_PLAN_ENDS = "Plan mode is off: you may edit files and run commands."


class TurnRunner:
    def __init__(
        self,
        state: ConversationState,
        project: Project,
        config_store: ConfigStore,
        job_lock: JobLock,
        choice: ModelChoice,
        approvals: Approvals,
        budget_guard: BudgetGuard,
        registry: ToolRegistry,
        memory: Memory,
    ) -> None:
        self.turn: Turn | None = None
        """The latest turn, which may be over."""
        self.changes = TurnChanges()
        self.parent_changes: TurnChanges | None = None
        """While a sub-agent works, the changes of the turn that it is a part of."""
        self.compactor = Compactor(state, config_store, memory, budget_guard, self._find_hooks)
        self.resume_timer = ResumeTimer(state, lambda: self.start(None))
        self._hooks: ConversationHooks | None = None
        self._opening: list[asyncio.Future[None]] = []
        """The latest turn's job, and a future that is done once that turn's start is stored."""
        self._state, self._project, self._config_store = state, project, config_store
        self._job_lock, self._choice = job_lock, choice
        self._approvals, self._budget_guard = approvals, budget_guard
        self._registry, self._memory = registry, memory
        self._prompt_builder = SystemPromptBuilder(state, project, config_store, registry, memory)
        self._auto_compactor = AutoCompactor(
            state, config_store, job_lock, self._prompt_builder, self.compactor
        )

    async def start(self, message: UserMessage | None, *, is_last: bool = False) -> None:
        """Return once the turn's opening is stored. The rest goes on as the conversation's job.

        With no message, the model is asked to go on from where the conversation stands.
        """
        if self._state.log.parent and self.parent_changes is None:
            raise UllageError(
                "sub_agent_ended",
                "This sub-agent has ended. Write in the conversation that it worked for.",
            )
        stored, sent_at_s = asyncio.get_running_loop().create_future(), time.monotonic()

        async def job() -> None:
            self._auto_compactor.more_turns_to_come = not is_last
            with self._choice.held():
                metered = await self._choice.current()
                await self._auto_compactor.make_way_for_turn(metered)
                await self._open(metered, message and await self._masked(message))
                stored.set_result(None)
                await self._run(metered, sent_at_s)

        started = self._job_lock.start(job)
        self._opening = [started, stored]
        await self._opened()
        if not stored.done():
            result_of(started)

    async def steer(self, message: UserMessage) -> None:
        """Give the running turn a message at its next step. If it has just ended, start one."""
        await self._opened()
        if (turn := self.turn) and not turn.is_over:
            masked = await self._masked(message)
            await self.check_size(masked)
            if self._hooks:
                await self._hooks.check(masked)
            if not turn.is_over:
                turn.steering.append(masked)
                self._state.announce()
                return
        await self._job_lock.wait()
        await self.start(message)

    async def check_size(
        self, message: UserMessage, instructions: Instructions | None = None
    ) -> None:
        """Refuse a message that could never be sent, however much history were summarised."""
        running = self.turn if self.turn and not self.turn.is_over else None
        metered = running.metered if running else await self._choice.current()
        instructions = instructions or self._state.context.instructions
        if _too_large(message, instructions, metered):
            await metered.model.prepare()  # The server may list a larger window than is known yet.
            if refusal := _too_large(message, instructions, metered):
                raise refusal

    async def close(self) -> None:
        self.resume_timer.cancel()
        await self._auto_compactor.close()
        if self._hooks:
            await self._hooks.close()

    async def _find_hooks(self) -> "ConversationHooks | None":
        """Return the hooks of the latest turn. If there has been none, look for them."""
        if self.turn is None:
            with suppress(UllageError):  # A conversation can be compacted without its project.
                await find_hooks(self._project)
        return self._hooks_of_project()

    def _hooks_of_project(self) -> "ConversationHooks | None":
        if (hooks := self._project.hooks) and not self._hooks:
            from ullage.agent.hooks.conversation_hooks import ConversationHooks

            kind = self._registry.agent.name if self._registry.agent else "general-purpose"
            self._hooks = ConversationHooks(
                self._state, self._project, hooks, self._approvals, kind
            )
        return self._hooks

    async def _opened(self) -> None:
        if self._opening:
            await asyncio.wait(self._opening, return_when=asyncio.FIRST_COMPLETED)

    async def _open(self, metered: MeteredModel, message: UserMessage | None) -> None:
        state, mode = self._state, self._approvals.mode
        await self._project.prepare_for_turn(may_change_files=mode is not Mode.PLAN)
        instructions, changes = await self._prompt_builder.for_new_turn(metered)
        start = TurnStart(model=metered.model.id, mode=mode, effort=self._choice.effort)
        events: list[Event] = [start, *changes]
        was_planning = state.turn_start is not None and state.turn_start.mode is Mode.PLAN
        if was_planning != (mode is Mode.PLAN):
            events.append(Note(text=_PLAN_ENDS if was_planning else _PLAN_BEGINS))
        if message:
            await self.check_size(message, instructions)
        await self._project.load_hooks(may_have_any=self._registry.may_have_hooks)
        if hooks := self._hooks_of_project():
            events += await hooks.open_turn(metered, message)
        if message:
            # A hook may forbid a read, so with hooks a file is read only by a call.
            if metered.room.is_small and self._registry.find("read_file") and not hooks:
                events += await show_named_files(message, self._project, metered.room)
            events.append(message)
            if self._config_store.config.context.memory and not state.log.parent:
                events += await self._memory.propose(facts_asked_for(message.text))
        elif (blocks := state.context.blocks) and blocks[-1].ends_with_a_reply:
            events.append(GO_ON)
        try:
            await state.append(*events)
        except asyncio.CancelledError:
            # The message is stored all the same, so Stop is put off until the next await. That is
            # in `Turn.run`, which gives the turn its outcome.
            if task := asyncio.current_task():
                task.uncancel()
                task.cancel()

    async def _run(self, metered: MeteredModel, sent_at_s: float) -> None:
        state = self._state
        self.resume_timer.cancel()
        self._budget_guard.renew()
        own_changes = TurnChanges(change_set_name(state.log.id, state.turn))
        self.changes = self.parent_changes or own_changes
        if hooks := self._hooks:
            hooks.changes = self.changes
        tools = ToolRunner(
            state, self._project, self._approvals, self.changes, self._registry, metered, hooks
        )
        check = Check(state, self._project, self._approvals, self.changes, metered)
        gates: list[StopGate] = [check, hooks] if hooks else [check]
        self.turn = Turn(
            state, metered, self._auto_compactor, tools, self._budget_guard, sent_at_s, gates
        )
        paused = await self.turn.run()
        if hooks:
            hooks.close_turn()
        await self._config_store.save_calibration(metered)
        if paused is None:
            self._auto_compactor.summarise_while_idle(metered)
        elif paused.cause == "quota" and paused.frees_at_s and self._waits_out_quotas:
            self.resume_timer.set(paused.frees_at_s)

    @property
    def _waits_out_quotas(self) -> bool:
        """Whether a paused turn resumes by itself. Neither a sub-agent nor `--print` does."""
        is_own = self._approvals.is_attended and self._state.log.parent is None
        return is_own and self._config_store.config.budget.auto_resume

    async def _masked(self, message: UserMessage) -> UserMessage:
        """Attach the prompt and the MCP resources that the user names, and mask attachments."""
        is_command = message.text.lstrip().startswith("/")
        may_name_any = is_command or "@" in message.text
        is_the_users = self._state.log.parent is None
        if is_command and is_the_users:
            from ullage.agent.slash.prompts import attach_prompt, command_in

            commands = await self._registry.command_files()
            if (command := command_in(message, commands)) and command.warning:
                self._state.defer(Notice(kind="command", message=command.warning))
            message = await attach_prompt(message, commands)
        if may_name_any and is_the_users and (servers := await self._project.mcp_servers()):
            from ullage.agent.mcp.references import attach_references

            message = await attach_references(message, servers)
        return await mask_attachments(message, self._project.executor, self._project.secrets)


def _too_large(
    message: UserMessage, instructions: Instructions, metered: MeteredModel
) -> UllageError | None:
    tokens, room = metered.calibration.tokens, metered.room
    fixed_tokens = tokens(measure_preamble(system_text(instructions), instructions.tools))
    message_tokens = tokens(measure_message(message))
    if room.fits(fixed_tokens + message_tokens):
        return None
    rules = "project rules, " if instructions.rules else ""
    return UllageError(
        "message_too_large",
        f"The message was not sent. It is about {message_tokens:,} tokens, and the window is "
        f"{room.window_tokens:,}, of which {rules}tool definitions and the system prompt take "
        f"{fixed_tokens:,} and the reply needs {room.reply_tokens:,}. Shorten it, put it in a file "
        "for the model to read, or use a model with a larger window.",
    )
