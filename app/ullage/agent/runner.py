"""Starts a conversation's turns, passes on what is said during one, and follows each up."""

import asyncio
import time

from ullage.agent.attachments.texts import masked
from ullage.agent.instructions import SystemPromptBuilder
from ullage.agent.journal import GO_ON, ConversationState
from ullage.agent.metered import MeteredModel
from ullage.agent.owner import JobLock, result_of
from ullage.agent.purse import BudgetGuard
from ullage.agent.resumer import AutoResumer
from ullage.agent.roster import ConfigStore, ModelChoice
from ullage.agent.tools.approvals import Approvals
from ullage.agent.tools.context import TurnChanges, change_set_name
from ullage.agent.tools.registry import ToolRegistry
from ullage.agent.tools.runner import ToolRunner
from ullage.agent.turn import Turn
from ullage.agent.upkeep.compactor import Compactor
from ullage.agent.upkeep.housekeeper import AutoCompactor
from ullage.agent.upkeep.memory import Memory
from ullage.agent.workspace import Project
from ullage.context.measure import measure_message, measure_preamble
from ullage.context.wording import system_text
from ullage.domain.errors import UllageError
from ullage.domain.events import Event, TurnStart
from ullage.domain.messages import Note, UserMessage
from ullage.domain.modes import Mode
from ullage.domain.rewrites import Instructions

_PLAN_BEGINS = "Plan mode is on: read and search only, then propose a plan."
_PLAN_ENDS = "Plan mode is off: you may edit files and run commands."


class TurnRunner:
    def __init__(
        self,
        journal: ConversationState,
        workspace: Project,
        roster: ConfigStore,
        owner: JobLock,
        choice: ModelChoice,
        approvals: Approvals,
        purse: BudgetGuard,
        registry: ToolRegistry,
        memory: Memory,
    ) -> None:
        self.turn: Turn | None = None
        """The latest turn, which may be over."""
        self.changes = TurnChanges()
        self.parent_changes: TurnChanges | None = None
        """While a sub-agent works, the changes of the turn that it is a part of."""
        self.compactor = Compactor(journal, roster, memory, purse)
        self.resumer = AutoResumer(
            journal, roster, lambda: self.start(None), attended=approvals.is_attended
        )
        self._opening: list[asyncio.Future[None]] = []
        """The latest turn has been opened, or has failed to, once one of these is done."""
        self._journal, self._workspace, self._roster = journal, workspace, roster
        self._owner, self._choice, self._approvals, self._purse = owner, choice, approvals, purse
        self._registry = registry
        self._instructor = SystemPromptBuilder(journal, workspace, roster, registry, memory)
        self._housekeeper = AutoCompactor(journal, roster, owner, self._instructor, self.compactor)

    async def start(self, message: UserMessage | None, *, is_last: bool = False) -> None:
        """Return once the turn's opening is stored. The rest goes on as the conversation's job.

        With no message, the model is asked to go on from where the conversation stands.
        """
        if self._journal.log.parent and self.parent_changes is None:
            raise UllageError(
                "sub_agent_ended",
                "This sub-agent has ended. Write in the conversation that it worked for.",
            )
        stored, sent_at_s = asyncio.get_running_loop().create_future(), time.monotonic()

        async def job() -> None:
            self._housekeeper.more_turns_to_come = not is_last
            metered = await self._choice.current()
            await self._housekeeper.make_way_for_turn(metered)
            await self._open(metered, message and await self._masked(message))
            stored.set_result(None)
            await self._run(metered, sent_at_s)

        started = self._owner.start(job)
        self._opening = [started, stored]
        await self._opened()
        if not stored.done():
            result_of(started)

    async def steer(self, message: UserMessage) -> None:
        """Give the running turn a message at its next step. If it has just ended, start one."""
        await self._opened()
        if (turn := self.turn) and not turn.is_over:
            said = await self._masked(message)
            await self.check_size(said)
            if not turn.is_over:
                turn.steering.append(said)
                self._journal.announce()
                return
        await self._owner.wait()
        await self.start(message)

    async def check_size(
        self, message: UserMessage, instructions: Instructions | None = None
    ) -> None:
        """Refuse a message that could never be sent, however much history were summarised."""
        running = self.turn if self.turn and not self.turn.is_over else None
        metered = running.metered if running else await self._choice.current()
        instructions = instructions or self._journal.context.instructions
        if _too_large(message, instructions, metered):
            await metered.model.prepare()  # The server may list a larger window than is known yet.
            if refusal := _too_large(message, instructions, metered):
                raise refusal

    async def close(self) -> None:
        self.resumer.cancel()
        await self._housekeeper.close()

    async def _opened(self) -> None:
        if self._opening:
            await asyncio.wait(self._opening, return_when=asyncio.FIRST_COMPLETED)

    async def _open(self, metered: MeteredModel, message: UserMessage | None) -> None:
        journal, mode = self._journal, self._approvals.mode
        await self._workspace.prepare_for_turn(may_change_files=mode is not Mode.PLAN)
        instructions, changes = await self._instructor.for_new_turn(metered)
        events: list[Event] = [TurnStart(model=metered.model.id, mode=mode), *changes]
        was_planning = journal.turn_start is not None and journal.turn_start.mode is Mode.PLAN
        if was_planning != (mode is Mode.PLAN):
            events.append(Note(text=_PLAN_ENDS if was_planning else _PLAN_BEGINS))
        if message:
            await self.check_size(message, instructions)
            events.append(message)
        elif (blocks := journal.context.blocks) and blocks[-1].ends_with_a_reply:
            events.append(GO_ON)
        try:
            await journal.append(*events)
        except asyncio.CancelledError:
            # The message is stored all the same, so Stop is put off until the next await. That is
            # in `Turn.run`, which gives the turn its outcome.
            if task := asyncio.current_task():
                task.uncancel()
                task.cancel()

    async def _run(self, metered: MeteredModel, sent_at_s: float) -> None:
        journal = self._journal
        self.resumer.cancel()
        self._purse.renew()
        own_changes = TurnChanges(change_set_name(journal.log.id, journal.turn))
        self.changes = self.parent_changes or own_changes
        tools = ToolRunner(
            journal, self._workspace, self._approvals, self.changes, self._registry, metered
        )
        self.turn = Turn(journal, metered, self._housekeeper, tools, self._purse, sent_at_s)
        paused = await self.turn.run()
        await self._roster.save_calibration(metered)
        if paused:
            self.resumer.watch(paused)
        else:
            self._housekeeper.summarise_while_idle(metered)

    async def _masked(self, message: UserMessage) -> UserMessage:
        return await masked(message, self._workspace.executor, self._roster.catalog.secrets)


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
