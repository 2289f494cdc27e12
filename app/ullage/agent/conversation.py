"""One conversation, as a front end sees it: commands go in as calls, and updates come out."""

import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from enum import Enum, auto
from typing import TypeVar

from ullage.agent.inspector import Inspector
from ullage.agent.journal import Journal, Listener
from ullage.agent.metered import MeteredModel
from ullage.agent.model_choice import ModelChoice
from ullage.agent.opening import as_message
from ullage.agent.owner import Owner
from ullage.agent.purse import Purse
from ullage.agent.queue import Queue
from ullage.agent.roster import Roster
from ullage.agent.runner import Runner
from ullage.agent.tools.approvals import Approvals
from ullage.agent.tools.bench import Bench, Spawn
from ullage.agent.upkeep.memory import Memory
from ullage.agent.workspace import Workspace
from ullage.domain.errors import UllageError
from ullage.domain.events import Entry
from ullage.domain.gauge import Gauge
from ullage.domain.live import Answer, Update
from ullage.domain.messages import UserMessage
from ullage.domain.modes import Mode
from ullage.domain.window import Occupancy
from ullage_daemon.protocol.tools import BackgroundCommand, ReadTerminal
from ullage_daemon.protocol.workspace import Welcome

T = TypeVar("T")


class Status(Enum):
    IDLE = auto()
    RUNNING = auto()
    WAITING = auto()
    """For the user to answer an `ApprovalRequest`."""


class Conversation:
    """Commands that change the log run one at a time, and raise `UllageError` while one does."""

    def __init__(
        self,
        journal: Journal,
        project: Workspace,
        roster: Roster,
        model_id: str | None,
        mode: Mode,
        spawn: Spawn,
        *,
        attended: bool,
    ) -> None:
        self.journal = journal
        self.project = project
        self.memory = Memory(roster.home, project.origin)
        self._choice = ModelChoice(journal, roster, model_id)
        self._owner = Owner(journal)
        self._approvals = Approvals(journal, project, mode, attended=attended)
        self._purse = Purse(journal, roster)
        self.bench = Bench(journal, project, roster, self._approvals, self._purse, spawn)
        self.runner = Runner(self.bench, self._owner, self._choice, self.memory, attended=attended)
        self.queue = Queue(journal, self._owner, self.send)
        project.watchers.append(journal.announce)

    @property
    def id(self) -> str:
        return self.journal.log.id

    @property
    def workspace(self) -> str:
        return self.project.location

    @property
    def title(self) -> str:
        return self.journal.title

    @property
    def status(self) -> Status:
        if self._approvals.waiting:
            return Status.WAITING
        return Status.RUNNING if self._owner.job else Status.IDLE

    @property
    def model_id(self) -> str | None:
        return self._choice.id

    @property
    def mode(self) -> Mode:
        return self._approvals.mode

    @property
    def occupancy(self) -> Occupancy | None:
        inspector = self.inspector
        return inspector.occupancy if inspector else None

    @property
    def inspector(self) -> Inspector | None:
        metered = self._choice.metered if self.journal.is_loaded else None
        return Inspector(self.journal, metered) if metered else None

    @property
    def gauges(self) -> list[Gauge]:
        """The turn's budgets, and the model's quotas."""
        metered = self._choice.metered
        return [*self._purse.gauges, *(metered.model.quotas if metered else ())]

    @property
    def steering(self) -> list[UserMessage]:
        """What was said during the turn, and waits for its next step."""
        turn = self.runner.turn
        return list(turn.steering) if turn and not turn.is_over else []

    @property
    def welcome(self) -> Welcome | None:
        return self.project.welcome

    @property
    def background(self) -> tuple[BackgroundCommand, ...]:
        return self.project.background

    @property
    def live(self) -> Sequence[Update]:
        """What has been shown and is not stored yet, for whoever starts to listen now."""
        return self.journal.live

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        return self.journal.subscribe(listener)

    async def page(self, before_seq: int | None = None, limit: int = 200) -> list[Entry]:
        return await self.journal.log.before(before_seq, limit)

    async def model(self) -> MeteredModel:
        """As the configuration now has it, or else a `SetupError` that says what to do."""
        return await self._choice.current()

    async def sync(self) -> None:
        """Take in what another process has added, and close a turn that one abandoned."""
        if not self._owner.job:
            try:
                async with self._owner.owning():
                    pass
            except UllageError:  # It is still at work there.
                await self.journal.catch_up()

    async def send(self, message: UserMessage | str, *, is_last: bool = False) -> None:
        """Start a turn, and return once the message is stored. After an error, it is not.

        With `is_last`, no summary is begun that only a later turn could use.
        """
        await self.runner.start(as_message(message), is_last=is_last)

    async def steer(self, message: UserMessage | str) -> None:
        """Give the running turn a message at its next step. With none running, start one.

        While the model waits for the answer to a question, plain words are that answer.
        """
        message = as_message(message)
        if message.attachments or not self._approvals.answer_question(message.text):
            await self.runner.steer(message)

    async def retry(self) -> None:
        """Start a turn with no new message, to go on after a failure or a pause."""
        await self.runner.start(None)

    def allow_unpriced(self) -> None:
        """Let this model run under a dollar limit without a price, until Ullage is closed."""
        self._purse.unpriced_allowed.add(self.model_id or "")

    def rendered(self) -> None:
        """The front end has put the first of the turn's reply on screen."""
        if turn := self.runner.turn:
            turn.rendered_at_s = turn.rendered_at_s or time.monotonic()

    async def do(self, job: Callable[[], Awaitable[T]]) -> T:
        """Run anything else that changes the log or the files, such as an undo or a compaction."""
        return await self._owner.do(job)

    async def wait(self) -> None:
        await self._owner.wait()

    def stop(self) -> None:
        self.queue.hold()
        self._owner.stop()

    def answer(self, call_id: str, answer: Answer) -> None:
        self._approvals.answer(call_id, answer)

    async def switch_model(self, model_id: str | None) -> None:
        """From the next turn on. None is the default model."""
        await self._choice.switch(model_id)

    def set_mode(self, mode: Mode) -> None:
        """From the next call on."""
        self._approvals.mode = mode
        self.journal.announce()

    async def set_window(self, tokens: int | None) -> None:
        await (await self.model()).model.set_window(tokens)

    async def stop_background(self, command_id: int) -> None:
        await self.project.executor.call(ReadTerminal(id=command_id, stop=True))

    def detach(self) -> None:
        """Stop following its project and its model, which would otherwise keep it in memory."""
        self.project.watchers.remove(self.journal.announce)
        self._choice.unwatch()

    async def close(self) -> None:
        self.stop()
        await self.wait()
        await self.runner.close()
        if self.journal.deferred and self.journal.last_seq:
            with suppress(UllageError):  # At exit there is no one left to tell.
                await self._owner.do(self.journal.flush)
