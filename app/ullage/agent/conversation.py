"""One conversation, as a front end sees it: commands go in as calls, and updates come out."""

import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING

from ullage.agent.budget_guard import BudgetGuard
from ullage.agent.compaction.context_commands import ContextCommands
from ullage.agent.compaction.memory import Memory
from ullage.agent.config_store import ConfigStore
from ullage.agent.job_lock import JobLock
from ullage.agent.metered_model import MeteredModel
from ullage.agent.model_choice import ModelChoice
from ullage.agent.project import Project
from ullage.agent.queue import MessageQueue
from ullage.agent.rules.instruction_files import find_instruction_files
from ullage.agent.skills.loader import Skill, read_skills
from ullage.agent.state import ConversationState, Listener
from ullage.agent.tools.approvals import Approvals
from ullage.agent.tools.builtin.sub_agent import Delegate
from ullage.agent.tools.registry import ToolRegistry
from ullage.agent.turn_runner import TurnRunner
from ullage.domain import live
from ullage.domain.conversations import Plan, Status, When
from ullage.domain.effort import DEFAULT
from ullage.domain.errors import SetupError, UllageError
from ullage.domain.events import Dismissed, ModeSet, Notice, StopConditions
from ullage.domain.gauge import Gauge
from ullage.domain.live import Answer, ApprovalRequest, Update, Verdict
from ullage.domain.messages import UserMessage, as_message
from ullage.domain.modes import Mode
from ullage.domain.options import ConversationSpec
from ullage.domain.sub_agents import NamedAgent
from ullage.domain.window import Occupancy
from ullage.store.database import ConversationBusyError

if TYPE_CHECKING:
    from ullage.agent.billing import ConversationBilling
    from ullage.agent.changes.conversation_changes import ConversationChanges
    from ullage.agent.changes.history import ConversationHistory
    from ullage.agent.project_files import ProjectFiles
    from ullage.agent.slash.prompts import PromptCommand


class Conversation:
    """Commands that change the log run one at a time, and raise `UllageError` while one does."""

    def __init__(
        self,
        state: ConversationState,
        project: Project,
        config_store: ConfigStore,
        spec: ConversationSpec,
        delegate: Delegate,
        find_command: Callable[[str], Callable[["Conversation"], Awaitable[str]] | None],
    ) -> None:
        assert spec.mode
        self._state, self._project, self._config_store = state, project, config_store
        self._find_command = find_command
        self._job_lock = JobLock(state)
        self.choice = ModelChoice(state, config_store, self._job_lock, spec.model)
        self._approvals = Approvals(state, project, spec.mode, attended=spec.attended)
        self._budget_guard = BudgetGuard(state, config_store)
        memory = Memory(config_store.home, project.origin)
        self._tools = ToolRegistry(state, project, config_store, delegate, memory, self.is_command)
        self._runner = TurnRunner(
            state,
            project,
            config_store,
            self._job_lock,
            self.choice,
            self._approvals,
            self._budget_guard,
            self._tools,
            memory,
        )
        self.is_detached = False
        """The agent has let go of this object. To go on, open the conversation again."""
        self._published: dict[type, live.Change] = {}
        self.context = ContextCommands(
            state, self._job_lock, self.choice, self._runner.compactor, memory
        )
        """This lets a front end inspect and compact the prompt, and pin or leave out items."""
        self.queue = MessageQueue(state, self._job_lock, self._runner)
        state.announce = self._publish_changes
        project.watchers.append(self._publish_changes)

    @cached_property
    def billing(self) -> "ConversationBilling":
        """The itemised bill, and what a change of model would cost."""
        from ullage.agent.billing import ConversationBilling

        return ConversationBilling(self._state, self._config_store, self.choice)

    @cached_property
    def changes(self) -> "ConversationChanges":
        """The changes that this conversation's turns made to files, to review, undo and commit."""
        from ullage.agent.changes.conversation_changes import ConversationChanges

        return ConversationChanges(
            self._state,
            self._project,
            self._job_lock,
            self.choice,
            self._approvals,
            self._budget_guard,
        )

    @cached_property
    def files(self) -> "ProjectFiles":
        """The project's files, background commands, standing permissions and MCP servers."""
        from ullage.agent.project_files import ProjectFiles

        return ProjectFiles(self._project)

    @cached_property
    def history(self) -> "ConversationHistory":
        """The conversation's stored entries, to read and to rewind."""
        from ullage.agent.changes.history import ConversationHistory

        return ConversationHistory(self._state, self._project, self._job_lock, self._runner)

    @property
    def id(self) -> str:
        return self._state.log.id

    @property
    def parent_id(self) -> str | None:
        """For a sub-agent, the conversation that it works for."""
        return self._state.log.parent

    @property
    def workspace(self) -> str:
        return self._project.location

    @property
    def title(self) -> str:
        return self._state.title

    @title.setter
    def title(self, title: str) -> None:
        self._state.title = title

    @property
    def turn(self) -> int:
        """The latest turn's number. A conversation is not stored until it has had a turn."""
        return self._state.turn

    @property
    def status(self) -> Status:
        if self._approvals.waiting:
            return Status.WAITING
        return Status.RUNNING if self._job_lock.job else Status.IDLE

    @property
    def approval(self) -> ApprovalRequest | None:
        """The request for approval that the turn waits on."""
        return self._approvals.request

    @property
    def will_resume(self) -> bool:
        """Whether the turn is paused, and is to go on by itself once time lifts the limit."""
        return self._runner.resume_timer.is_set

    @property
    def has_work(self) -> bool:
        """Whether a turn runs or is about to, or a command goes on in the background."""
        return bool(self._job_lock.job or self.queue.is_sending or self._project.background)

    @property
    def model_id(self) -> str | None:
        """The model in use. `choice.chosen` has the next turn's, which may be another."""
        return self.choice.id

    @property
    def effort(self) -> str | None:
        """The effort in use, or None for the model's default."""
        return self.choice.effort

    @property
    def mode(self) -> Mode:
        return self._approvals.mode

    @property
    def stop_conditions(self) -> StopConditions:
        """Its limit and its check. An old conversation's are known once it has been read."""
        return self._state.stop_conditions

    @property
    def is_attended(self) -> bool:
        return self._approvals.is_attended

    @property
    def working_mode(self) -> Mode:
        """The mode in which an approved plan is carried out."""
        mode = self._approvals.working_mode or self._config_store.config.permissions.mode
        return Mode.ASK if mode is Mode.PLAN else mode

    @property
    def occupancy(self) -> Occupancy | None:
        inspector = self.context.inspector
        return inspector.occupancy if inspector else None

    @property
    def plan(self) -> Plan | None:
        """The model's checklist. One that is all done is of interest only until the next turn."""
        return self._state.current_plan

    @property
    def awaits_approval(self) -> bool:
        """Whether the model has proposed a plan in plan mode, for `approve_plan`."""
        return self._state.ends_with_a_proposal and self.parent_id is None

    @property
    def gauges(self) -> list[Gauge]:
        """The turn's budgets, and the model's quotas."""
        metered = self.choice.metered
        return [*self._budget_guard.gauges, *(metered.model.quotas if metered else ())]

    @property
    def live(self) -> Sequence[Update]:
        """The updates that are shown but not stored yet, for a listener that starts now."""
        return self._state.live

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Return the function that ends the subscription."""
        return self._state.subscribe(listener)

    def is_command(self, text: str) -> bool:
        return self._find_command(text) is not None

    async def submit(
        self, content: UserMessage | str, when: When = When.NOW, *, is_last: bool = False
    ) -> str | None:
        """Run a slash command and return its answer, or take a message and return None.

        A message starts a turn, and this returns once it is stored. During a turn, it answers the
        open question or approval, steers the turn or joins the queue. With `is_last`, no summary is
        begun that only a later turn could use.
        """
        message = as_message(content) if isinstance(content, str) else content
        if command := self._find_command(message.text):
            return await command(self)
        if self.status is Status.IDLE:
            await self._runner.start(message, is_last=is_last)
        elif when is When.AFTER_TURN:
            self.queue.add(message)
        elif when is When.NOW and (request := self.approval):
            await self._answer_in_words(request, message)
        elif message.attachments or not self._approvals.answer_question(message.text):
            await self._runner.steer(message)
        return None

    async def run_shell(self, command: str) -> str:
        """Run the user's own command, outside the sandbox, and return its output.

        `submit` never does this, because a script may hand it text that someone else wrote.
        """
        from ullage.agent.user_command import run_user_command

        tokens = self.occupancy.window.tokens if self.occupancy else None
        return await run_user_command(command, self._state, self._project, self._job_lock, tokens)

    async def retry(self) -> None:
        """Start a turn with no new message, to go on after a failure or a pause."""
        await self._runner.start(None)

    async def resume_when_freed(self, is_wanted: bool) -> None:
        """Choose whether the paused turn goes on by itself. The choice is for this pause alone."""
        if is_wanted:
            await self._runner.resume_timer.set_for_open_pause()
        else:
            self._runner.resume_timer.cancel()

    async def dismiss(self) -> None:
        """Give up the last turn, which paused or failed. A new message still goes on from it."""
        self._runner.resume_timer.cancel()
        await self._job_lock.do(lambda: self._state.append(Dismissed()))

    async def approve_plan(self, remarks: str = "") -> None:
        """Leave plan mode and start the work."""
        await self.sync()
        if not self.awaits_approval:
            message = "There is no plan to approve. Ask for one in plan mode first."
            raise SetupError("bad_command", message)
        mode = self.mode
        self.set_mode(self.working_mode)
        try:
            text = f"The plan is approved. Carry it out. {remarks}".strip()
            await self._runner.start(as_message(text))
        except UllageError:
            self.set_mode(mode)
            raise

    def answer(self, call_id: str, answer: Answer) -> None:
        self._approvals.answer(call_id, answer)

    def stop(self) -> None:
        self._runner.resume_timer.cancel()
        self.queue.hold()
        self._job_lock.stop()

    async def wait(self) -> None:
        """Return when the turn, or whatever else is under way, has ended."""
        await self._job_lock.wait()

    async def sync(self) -> None:
        """Take in what another process has added, and close a turn that one abandoned."""
        await self._job_lock.sync()

    async def model(self) -> MeteredModel:
        """The model as the configuration now has it, or a `SetupError` that says what to do."""
        return await self.choice.current()

    async def skills(self) -> list[Skill]:
        """The skills of the user and of the project, as their files are now."""
        found, _ = await read_skills((await find_instruction_files(self._project)).skills)
        return list(found.values())

    async def command_files(self) -> "list[PromptCommand]":
        return await self._tools.command_files()

    async def switch_model(self, model_id: str | None, effort: str | None = None) -> None:
        """Use this model from the next turn on. None is the default model."""
        await self.choice.switch(model_id, effort)

    async def set_effort(self, effort: str | None) -> None:
        """Use this effort from the next turn on. Raises `SetupError` if the model lacks it."""
        await self.choice.switch(self.choice.chosen.model or None, effort or DEFAULT)

    def set_mode(self, mode: Mode) -> None:
        """Use this mode from the next call on."""
        if mode is not self.mode:
            self._approvals.mode = mode
            self._job_lock.store_soon(ModeSet(mode=mode))
            self._publish_changes()

    async def set_stop_conditions(self, **changes: float | str | None) -> None:
        """Change these fields of `stop_conditions`, from the next request on."""
        await self._state.load()
        conditions = self.stop_conditions.model_copy(update=changes)
        if conditions != self.stop_conditions:
            self._state.defer(conditions)
            self._publish_changes()
            with suppress(ConversationBusyError):  # They are then stored with the next events.
                await self._job_lock.store_deferred()

    async def set_window(self, tokens: int | None) -> None:
        await (await self.model()).model.set_window(tokens)

    def allow_unpriced(self) -> None:
        """Let this model run under a dollar limit without a price, until Ullage is closed."""
        self._budget_guard.unpriced_allowed.add(self.model_id or "")

    def rendered(self) -> None:
        """Record that the front end has put the first of the turn's reply on screen."""
        if turn := self._runner.turn:
            turn.rendered_at_s = turn.rendered_at_s or time.monotonic()

    # The methods from here on are for the agent, and not for a front end.

    @property
    def budget_guard(self) -> BudgetGuard:
        return self._budget_guard

    async def restore(self) -> None:
        """Load the queue that a stored conversation was left with."""
        await self.queue.load()

    @contextmanager
    def working_for(self, parent: "Conversation", call_id: str) -> Iterator[None]:
        """Work as part of another's turn: in its mode, under its budgets, and undone with it."""
        self._budget_guard.payer = parent._budget_guard
        self._runner.parent_changes = parent._runner.changes
        self._approvals.asker = (parent._approvals, call_id)
        try:
            yield
        finally:
            self._budget_guard.payer = self._budget_guard
            self._runner.parent_changes = self._approvals.asker = None

    async def run_task(self, task: str, agent: NamedAgent | None = None) -> None:
        """Take the one turn of a sub-agent or a scheduled run. It is never a slash command."""
        self._tools.agent = agent
        await self._job_lock.wait()
        await self._runner.start(as_message(task), is_last=True)
        await self.wait()

    async def stop_background(self) -> None:
        """End the background commands that this conversation started."""
        for command_id in self._project.executor.background.started_by(self.id):
            await self.files.stop_background(command_id)

    async def note_worktree_removed(self) -> None:
        """Store a notice that the worktree is gone. The caller holds the conversation's lease."""
        message = (
            "This run changed nothing, so its worktree was removed. "
            f"If you go on from here, the work is done in {self._project.origin} itself."
        )
        if self._state.is_stored:
            await self._state.append(Notice(kind="worktree", message=message))

    def detach(self) -> None:
        """Stop following its project and its model, which would otherwise keep it in memory."""
        self._project.watchers.remove(self._publish_changes)
        self.choice.unwatch()
        self.is_detached = True

    async def close(self) -> None:
        self.stop()
        await self.wait()
        await self._runner.close()
        with suppress(UllageError):  # At exit there is no one left to tell.
            await self._job_lock.store_deferred()
        await self._job_lock.wait_for_lease()

    async def _answer_in_words(self, request: ApprovalRequest, message: UserMessage) -> None:
        """A plain verdict answers. "No, do this" refuses and steers, and other words only steer."""
        from ullage.permissions.typed_answers import starts_with_no, verdict_in

        verdict = None if message.attachments else verdict_in(message.text)
        if verdict is None:
            await self._runner.steer(message)
            verdict = Verdict.NO if starts_with_no(message.text) else None
        if verdict and self.approval is request:
            self.answer(request.call_id, Answer(verdict))

    def _publish_changes(self) -> None:
        """Tell the listeners of each part of the state that differs from what they last heard."""
        self.queue.store_if_changed()
        project, hooks = self._project, self._project.hooks
        for change in (
            live.StatusChanged(self.status, self.will_resume),
            live.ModeChanged(self.mode),
            live.ModelChanged(self.model_id, tuple(self.gauges), self.effort, self.choice.waiting),
            live.StopConditionsChanged(self.stop_conditions),
            live.OccupancyChanged(self.occupancy),
            live.PlanChanged(self.plan, self.awaits_approval),
            live.QueueChanged(self.queue.items, self.queue.steering),
            live.ProjectChanged(
                project.daemon_info, project.background, hooks.listing if hooks else None
            ),
        ):
            if self._published.get(type(change)) != change:
                self._published[type(change)] = change
                self._state.publish(change)
