"""Starts a conversation's turns, passes on what is said during one, and follows each up."""

import asyncio
import time

from ullage.agent.changes.names import change_set_name
from ullage.agent.instructions import Instructor
from ullage.agent.metered import MeteredModel
from ullage.agent.model_choice import ModelChoice
from ullage.agent.opening import check_size, open_turn
from ullage.agent.owner import Owner, result_of
from ullage.agent.resumer import Resumer
from ullage.agent.tools.bench import Bench
from ullage.agent.tools.runner import ToolRunner
from ullage.agent.turn import Turn
from ullage.agent.upkeep.compactor import Compactor
from ullage.agent.upkeep.housekeeper import Housekeeper
from ullage.agent.upkeep.idle import IdleWork
from ullage.agent.upkeep.memory import Memory
from ullage.domain.messages import UserMessage
from ullage.domain.modes import Mode


class Runner:
    def __init__(
        self, bench: Bench, owner: Owner, choice: ModelChoice, memory: Memory, *, attended: bool
    ) -> None:
        journal, roster = bench.journal, bench.roster
        self.turn: Turn | None = None
        """The latest, which may be over."""
        self.compactor = Compactor(journal, roster, memory, bench.purse)
        self.resumer = Resumer(journal, roster, lambda: self.start(None), attended=attended)
        self._opening: list[asyncio.Future[None]] = []
        """The first of these to be done ends the latest turn's opening."""
        self._bench = bench
        self._owner = owner
        self._choice = choice
        self._instructor = Instructor(bench, memory)
        self._housekeeper = Housekeeper(journal, roster, self._instructor, self.compactor)
        self._idle = IdleWork(owner, self._housekeeper, self.compactor)

    async def start(self, message: UserMessage | None, *, is_last: bool = False) -> None:
        """Return once the turn's opening is stored. The rest goes on as the owner's job."""
        stored, sent_at_s = asyncio.get_running_loop().create_future(), time.monotonic()

        async def job() -> None:
            journal, mode = self._bench.journal, self._bench.approvals.mode
            self._housekeeper.more_turns_to_come = not is_last
            metered = await self._choice.current()
            await self._idle.make_way(metered)
            said = message and await self._masked(message)
            if mode is not Mode.PLAN:
                await self._bench.workspace.prepare_undo()
            await open_turn(journal, metered, self._instructor, mode, said)
            stored.set_result(None)
            await self._run(metered, sent_at_s)

        started = self._owner.start(job)
        self._opening = [started, stored]
        await self._opened()
        if not stored.done():
            result_of(started)

    async def steer(self, message: UserMessage) -> None:
        await self._opened()
        if turn := self.turn:
            said = await self._masked(message)
            await check_size(said, turn.journal.context.instructions, turn.metered)
            if not turn.is_over:
                turn.steering.append(said)
                turn.journal.announce()
                return
        await self._owner.wait()
        await self.start(message)

    async def close(self) -> None:
        self.resumer.cancel()
        await self._idle.end()

    async def _opened(self) -> None:
        if self._opening:
            await asyncio.wait(self._opening, return_when=asyncio.FIRST_COMPLETED)

    async def _run(self, metered: MeteredModel, sent_at_s: float) -> None:
        bench, journal = self._bench, self._bench.journal
        self.resumer.cancel()
        bench.purse.renew()
        bench.begin_turn(change_set_name(journal.log.id, journal.turn))
        tools = ToolRunner(bench, self._instructor.registry, metered)
        self.turn = Turn(journal, metered, self._housekeeper, tools, bench.purse, sent_at_s)
        paused = await self.turn.run()
        await bench.roster.save_calibration(metered)
        if paused:
            self.resumer.watch(paused)
        else:
            self._idle.begin(metered)

    async def _masked(self, message: UserMessage) -> UserMessage:
        if not message.attachments:
            return message
        from ullage.agent.attachments.sending import masked  # Seldom needed.

        bench = self._bench
        return await masked(message, bench.workspace.executor, bench.roster.catalog.secrets())
